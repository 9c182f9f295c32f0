from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from labeller.errors import InvalidInput


class InvalidInputMiddleware(MiddlewareMixin):
    """A refusal that no form caught is shown as a page, with its message."""

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if isinstance(exception, InvalidInput):
            return render(request, "400.html", {"refusal": str(exception)}, status=400)
        return None
