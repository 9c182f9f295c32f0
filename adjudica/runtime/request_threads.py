"""The web server's threads, of which the one that worked last takes the next request.

Each has its own connection to the database. SQLite empties a connection's cache whenever another has written, so a
person's saves are quicker on one thread than on each in turn, which is how Waitress would share them out.
"""

import threading

from waitress.task import ThreadedTaskDispatcher


class _IdleThreads:
    """What Waitress uses of a `threading.Condition`, except that the newest waiter is woken first."""

    def __init__(self, lock: threading.Lock) -> None:
        self._lock = lock
        self._waiters: list[threading.Condition] = []

    def wait(self) -> None:
        waiter = threading.Condition(self._lock)
        self._waiters.append(waiter)
        waiter.wait()

    def notify(self) -> None:
        if self._waiters:
            self._waiters.pop().notify()

    def notify_all(self) -> None:
        while self._waiters:
            self.notify()


def start_threads(count: int) -> ThreadedTaskDispatcher:
    dispatcher = ThreadedTaskDispatcher()
    dispatcher.queue_cv = _IdleThreads(dispatcher.lock)  # type: ignore[assignment]
    dispatcher.set_thread_count(count)
    return dispatcher
