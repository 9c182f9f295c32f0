"""Django's SQLite backend, with a queue for the write lock.

SQLite has no queue. A writer that finds the lock taken sleeps for longer and longer, so newcomers overtake it, and on a
busy site it can time out while hundreds of others write. Here a process's threads line up, and only the first asks.
"""

import threading
import time
from functools import lru_cache
from typing import Any

from django.db import OperationalError
from django.db.backends.sqlite3 import base

KEPT_PLANS = 500
_first_in_line = threading.Lock()


@lru_cache(maxsize=KEPT_PLANS)
def _with_question_marks(query: str) -> str | None:
    """Django's own pattern takes a tenth of a save, and only SQL that holds "%%" needs it."""
    return None if "%%" in query else query.replace("%s", "?")


class Cursor(base.SQLiteCursorWrapper):
    def convert_query(self, query: str, *, param_names: Any = None) -> str:
        if param_names is None and (converted := _with_question_marks(query)):
            return converted
        return super().convert_query(query, param_names=param_names)  # type: ignore[misc,no-any-return]


class DatabaseWrapper(base.DatabaseWrapper):
    def get_connection_params(self) -> dict[str, Any]:
        """SQLite takes longer to plan most queries than to answer them, and by default keeps only 128 plans."""
        return {"cached_statements": KEPT_PLANS} | super().get_connection_params()

    def prepare_database(self) -> None:
        """Django's `migrate` command calls this. SQLite cannot make a table anew while a trigger names it."""
        from labeller.db.stamps import stop_watching

        stop_watching()

    def create_cursor(self, name: str | None = None) -> Any:
        return self.connection.cursor(factory=Cursor)

    def _start_transaction_under_autocommit(self) -> None:
        timeout, arrived = self.settings_dict["OPTIONS"]["timeout"], time.monotonic()
        queued = not _first_in_line.acquire(blocking=False)
        if queued and not _first_in_line.acquire(timeout=timeout):
            raise OperationalError("database is locked")
        try:
            if queued:
                # One timeout covers both waits, because the labelling page counts on it.
                self._wait_at_most(timeout - (time.monotonic() - arrived))
            super()._start_transaction_under_autocommit()  # type: ignore[misc]
        finally:
            _first_in_line.release()
            if queued:
                self._wait_at_most(timeout)

    def _wait_at_most(self, seconds: float) -> None:
        self.connection.execute(f"PRAGMA busy_timeout = {int(seconds * 1000)}")
