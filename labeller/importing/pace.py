"""An import gives way to people. SQLite has one write lock, and a save that finds it taken sleeps and tries again."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from labeller.db.bulk import is_postgresql
from labeller.queues.assignment import someone_is_labelling

SMALLER = 8


class Pace:
    """While anyone is labelling, batches are smaller, and after each the lock is left free for as long as it took."""

    def __init__(self, usual_rows: int) -> None:
        self._usual = usual_rows
        self._look()

    def _look(self) -> None:
        self._gentle = not is_postgresql() and someone_is_labelling()
        self.rows = max(1, self._usual // SMALLER) if self._gentle else self._usual

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Around the transaction that writes a batch."""
        start = time.monotonic()
        yield
        if self._gentle:
            time.sleep(min(time.monotonic() - start, 0.1))
        self._look()
