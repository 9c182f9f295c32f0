"""Links from a count to the items behind it."""

from collections.abc import Mapping

from django.urls import reverse

from labeller.models.projects import Dimension
from labeller.text.markup import printable


def items_url(dimension: Dimension, query: Mapping[str, str | int] | None = None, /, **more: str | int) -> str:
    parameters = {name: printable(str(value)) for name, value in {**(query or {}), **more}.items()}
    return reverse("items", args=[dimension.path], query=parameters)
