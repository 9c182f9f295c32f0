"""Django's templates, with output that can always be encoded, whatever text users and models have stored."""

from typing import Any

from django.http import HttpRequest
from django.template.backends import django
from django.utils.safestring import SafeString

from labeller.text.markup import one_page, printable


class Template(django.Template):
    def render(self, context: Any = None, request: HttpRequest | None = None) -> SafeString:
        with one_page():
            return SafeString(printable(super().render(context, request)))


class Templates(django.DjangoTemplates):
    def get_template(self, template_name: str) -> Template:
        return Template(self.engine.get_template(template_name), self)
