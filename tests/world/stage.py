"""What makes a history quick and repeatable: seeded chance, calls in this thread, and a clean site."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

from django.db import connection, transaction

from judging.provider.client import Provider
from judging.provider.replies import classify
from judging.runs import chunk
from tests.chance import seeded_chance
from tests.world.models import Vendor


class _InlineThread:
    """Does its work as it is started, so that replies arrive in the order of their calls."""

    def __init__(self, target: Callable, args: tuple = (), daemon: bool = True) -> None:
        self.start = lambda: target(*args)


def _raise_again(*message: object) -> None:
    """Stands in for logging an unexpected error, which would otherwise look like a failed call."""
    raise


@contextmanager
def staged(seed: int, vendor: Vendor) -> Iterator[None]:
    """All that the product stores inside it is rolled back. Only HTTP and the waits between calls are left out."""

    def send(provider: Provider, request: dict) -> object:
        assert str(provider.sdk.base_url).rstrip("/") == vendor.address, "A call went to an address no longer in use."
        status, body = vendor.respond(request)
        return classify(status, json.dumps(body), {})

    patches = [
        seeded_chance(f"product {seed}"),
        patch.object(Provider, "_send", send),
        patch.object(chunk, "threading", SimpleNamespace(**vars(threading) | {"Thread": _InlineThread})),
        patch.multiple(chunk, POLL_SECONDS=0, GATHER_SECONDS=0),
        patch.object(chunk.log, "exception", _raise_again),
    ]
    with ExitStack() as stack, transaction.atomic():
        for replacement in patches:
            stack.enter_context(replacement)
        if connection.vendor == "sqlite":
            # Primary keys seed some of the product's choices, so they start at 1 whatever ran before.
            connection.cursor().execute("DELETE FROM sqlite_sequence")
        yield
        transaction.set_rollback(True)
