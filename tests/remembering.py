"""Remembered pages: switching them on, and holding them to the same pages worked out afresh."""

import re
import sys
import threading
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from unittest.mock import patch

import pytest
from django.contrib.humanize.templatetags.humanize import NaturalTimeFormatter
from django.core.cache import caches
from django.db import connection
from django.template import defaultfilters
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from labeller.accounts import access
from labeller.db.remembering import remembered_page

# The session, its user, the member, the dimensions, the user's projects, and two for the stamp.
QUERIES_TO_RECALL = 7
CLOCKS = [
    (timezone, "now"),
    (NaturalTimeFormatter, "string_for"),
    (defaultfilters, "timesince"),
    (defaultfilters, "timeuntil"),
]
_in_remembered_view = ContextVar("in_remembered_view", default=False)


@pytest.fixture
def remembering(settings):
    settings.CACHES = settings.CACHES | {
        "pages": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache", "LOCATION": "pages"}
    }
    yield
    caches["pages"].clear()


def _forbidden(clock):
    def read(*arguments, **options):
        # A row that the view records may have a time of its own. `exposure._record` writes its rows in SQL.
        caller = sys._getframe(1).f_code.co_name
        dates_a_row = caller in ("pre_save", "_record")
        assert dates_a_row or not _in_remembered_view.get(), f"A remembered page read the clock in {caller}."
        return clock(*arguments, **options)

    return read


class _WatchedClocks:
    """A live server's threads open pages at once, so the first in patches the clocks and the last out restores them."""

    def __init__(self):
        self.lock, self.patches, self.views = threading.Lock(), ExitStack(), 0

    @contextmanager
    def forbidden(self):
        with self.lock:
            self.views += 1
            if self.views == 1:
                for owner, name in CLOCKS:
                    self.patches.enter_context(patch.object(owner, name, _forbidden(getattr(owner, name))))
        token = _in_remembered_view.set(True)
        try:
            yield
        finally:
            _in_remembered_view.reset(token)
            with self.lock:
                self.views -= 1
                if not self.views:
                    self.patches.close()


@pytest.fixture(scope="session", autouse=True)
def no_clock_in_remembered_pages():
    """No stamp tells of time passing, so any test that opens a remembered page fails if its view goes by the clock."""

    clocks = _WatchedClocks()

    def checked(request, *arguments):
        with clocks.forbidden() if request.method == "GET" else nullcontext():
            return remembered_page(request, *arguments)

    with patch.object(access, "remembered_page", checked):
        yield


def shown(client, url):
    """A page's status and text, without its forms' tokens, which are masked anew each time."""
    response = client.get(url)
    return response.status_code, re.sub(r'(?<="csrfmiddlewaretoken" value=")\w+', "", response.text)


def shown_afresh(client, url):
    with patch.object(access, "stamp_of", return_value=None):
        return shown(client, url)


def is_recalled(client, url):
    with CaptureQueriesContext(connection) as queries:
        assert client.get(url).status_code == 200
    return len(queries) <= QUERIES_TO_RECALL
