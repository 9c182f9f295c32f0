"""Carrying a new link or token across one redirect, so that reloading the page does not make another."""

from collections.abc import Iterable
from typing import NamedTuple

from django.http import HttpRequest


class Secret(NamedTuple):
    title: str
    value: str
    note: str


def show_once(request: HttpRequest, page: str, secrets: Iterable[Secret]) -> None:
    request.session[f"secrets:{page}"] = list(secrets)


def take_secrets(request: HttpRequest, page: str) -> list[Secret]:
    return [Secret(*fields) for fields in request.session.pop(f"secrets:{page}", [])]
