"""The one shape of an error."""

from collections.abc import Iterator, Mapping
from typing import Any

from django.core.exceptions import SuspiciousOperation
from rest_framework import exceptions, views
from rest_framework.response import Response

from labeller.errors import InvalidInput
from labeller.importing.mapping.problems import without_flags


def problem(error: Exception, context: dict[str, Any]) -> Response | None:
    """Every error is `{"detail": a sentence}`."""
    if isinstance(error, InvalidInput | SuspiciousOperation):
        error = exceptions.ParseError(without_flags(str(error)))
    elif isinstance(error, exceptions.ValidationError):
        error = exceptions.ParseError(" ".join(list(_faults(error.detail))[:10]))
    elif isinstance(error, exceptions.UnsupportedMediaType):
        error.detail = exceptions.ErrorDetail("Send the body as JSON, with `Content-Type: application/json`.")
    return views.exception_handler(error, context)


def _faults(detail: Any, place: str = "") -> Iterator[str]:
    if isinstance(detail, Mapping):
        for name, inner in detail.items():
            yield from _faults(inner, place if name == "non_field_errors" else f"{place}.{name}".lstrip("."))
    elif isinstance(detail, list):
        for index, inner in enumerate(detail):
            yield from _faults(inner, place if isinstance(inner, str) else f"{place}.{index}")
    else:
        yield f"{place}: {detail}" if place else str(detail)
