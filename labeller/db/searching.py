"""Looking for text in columns, whatever its case."""

import re

from django.db import connection
from django.db.models import Q

from labeller.fields import storable

MAX_SEARCH_LENGTH = 200


def containing(text: str, *fields: str) -> Q:
    if not text:
        return Q()
    # SQLite's LIKE ignores case in ASCII letters alone.
    if connection.vendor == "sqlite" and any(not letter.isascii() and letter != letter.swapcase() for letter in text):
        return Q(*((f"{name}__iregex", re.escape(storable(text))) for name in fields), _connector=Q.OR)
    return Q(*((f"{name}__icontains", storable(text)) for name in fields), _connector=Q.OR)
