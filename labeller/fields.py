"""Fields that store any text at all.

PostgreSQL refuses NUL, and neither database takes a lone surrogate. Both are stored as an escape character (the
noncharacter U+FDD0) followed by four hex digits, and come back unchanged.
"""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from django.db import models

ESCAPE = "\ufdd0"
UNSTORABLE = re.compile(f"[\x00\ud800-\udfff{ESCAPE}]")
ESCAPED = re.compile(f"{ESCAPE}([0-9a-f]{{4}})")


def storable(text: str) -> str:
    if text.isascii() and "\x00" not in text:
        return text
    return UNSTORABLE.sub(lambda match: f"{ESCAPE}{ord(match[0]):04x}", text)


def restored(text: str) -> str:
    return ESCAPED.sub(lambda match: chr(int(match[1], 16)), text) if ESCAPE in text else text


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """Apply `change` to every string in a JSON value."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {map_text(key, change): map_text(inner, change) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [map_text(inner, change) for inner in value]
    return value


if TYPE_CHECKING:
    TextField = models.TextField[str, str]
else:
    TextField = models.TextField


class AnyTextField(TextField):
    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> Any:
        value = super().get_db_prep_value(value, connection, prepared)
        return storable(value) if isinstance(value, str) else value

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> str | None:
        return value and restored(value)


class AnyJSONField(models.JSONField):
    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> Any:
        return super().get_db_prep_value(map_text(value, storable), connection, prepared)

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        if value == "{}":  # Most items have no other columns.
            return {}
        decoded = super().from_db_value(value, expression, connection)
        escaped = isinstance(value, str) and (ESCAPE in value or "\\ufdd0" in value)
        return map_text(decoded, restored) if escaped else decoded
