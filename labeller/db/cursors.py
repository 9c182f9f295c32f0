"""One cursor for all the small queries of a transaction, since Django takes as long to open one as to run them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db import connection
from django.db.backends.utils import CursorWrapper

_shared: ContextVar[CursorWrapper | None] = ContextVar("shared_cursor", default=None)


@contextmanager
def sharing_a_cursor() -> Iterator[None]:
    with connection.cursor() as cursor:
        before = _shared.set(cursor)
        try:
            yield
        finally:
            _shared.reset(before)


def quick_cursor() -> CursorWrapper:
    """A cursor that may be shared, so fetch all its rows before the next query, and do not close it."""
    return _shared.get() or connection.cursor()
