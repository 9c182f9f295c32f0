"""Showing a page again without working it out, for as long as its project's stamp stays the same.

The stamp is read first, so a page is kept under a state no newer than any that it shows. If something commits
meanwhile, that stamp never comes back and the page is never shown again. The same goes for a view that itself records
something, such as a look at the hold-out: its page is reused only once opening it has nothing left to record.

A remembered view may go by its address, its user, which projects they can open, and its own project's rows. It must
not go by the session, a file or another project's rows, and it reads the clock only through `clock`.
"""

import base64
import hashlib
import pickle
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from django.contrib.messages import get_messages
from django.core.cache import caches
from django.db import connection
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.csrf import get_token

from labeller.db.stamps import UNWATCHED

# Of one page, packed. The settings limit the number of pages.
MAX_BYTES = 100_000
_UNWATCHED_TABLE = re.compile(rf"\b(?:{'|'.join(UNWATCHED)})\b")
_read_the_clock = ContextVar("read_the_clock", default=False)


def clock() -> datetime:
    """The time, for a rule that a remembered view may meet. No stamp tells of time passing, so its page is not kept."""
    _read_the_clock.set(True)
    return datetime.now(UTC)


def remembered_page(request: HttpRequest, stamp: str, view: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    """The page is encrypted with its stamp, which only the database keeps.

    A redaction in another process cannot reach this one's memory, but it replaces the stamp, and with it the key.
    """
    from cryptography.fernet import Fernet, InvalidToken

    if request.method != "GET" or _has_messages(request):
        return view()
    name, seal = _name_of(request), Fernet(base64.urlsafe_b64encode(hashlib.sha256(stamp.encode()).digest()))
    if sealed := caches["pages"].get(name):
        with suppress(InvalidToken):
            page: HttpResponse = pickle.loads(zlib.decompress(seal.decrypt(sealed)))
            return page
    reads = _UnwatchedReads()
    _read_the_clock.set(False)
    with connection.execute_wrapper(reads):
        response = view()
    is_stamped = not (reads.tables or _read_the_clock.get())
    if is_stamped and _is_plain_page(response) and not _has_messages(request):
        packed = zlib.compress(pickle.dumps(response))
        if len(packed) <= MAX_BYTES:
            caches["pages"].set(name, seal.encrypt(packed))
    return response


def _name_of(request: HttpRequest) -> str:
    """Each person has their own pages, and so has each browser, since forms hold a token that suits only its cookie."""
    get_token(request)
    user: Any = request.user
    htmx_headers = sorted(header for header in request.headers.items() if header[0].startswith("Hx-"))
    viewer = ([field.value_from_object(user) for field in user._meta.concrete_fields], request.META["CSRF_COOKIE"])
    return hashlib.sha256(repr((viewer, request.build_absolute_uri(), htmx_headers)).encode()).hexdigest()


def _has_messages(request: HttpRequest) -> bool:
    """Counting them leaves them to be shown."""
    messages: Any = get_messages(request)
    return len(messages) > 0


def _is_plain_page(response: HttpResponseBase) -> bool:
    return isinstance(response, HttpResponse) and response.status_code == 200 and not response.cookies


class _UnwatchedReads:
    """Notes the tables that a view's queries name, and whose changes leave the stamp as it is."""

    def __init__(self) -> None:
        self.tables: set[str] = set()

    def __call__(self, execute: Callable[..., Any], sql: str, *arguments: Any) -> Any:
        self.tables.update(_UNWATCHED_TABLE.findall(sql))
        return execute(sql, *arguments)
