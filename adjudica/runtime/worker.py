"""A Celery worker and the jobs that it repeats. The embedded worker and `adjudica worker` are the same thing."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from functools import partial

from celery.worker import WorkController
from django.conf import settings
from django.db import close_old_connections, connection
from django.utils.module_loading import import_string

from adjudica.celery import app
from adjudica.workflows import periodic
from judging.runs import chunk, dispatch

log = logging.getLogger(__name__)

THREADS = 12
TICK_SECONDS = 0.25
# A thread lets go of the interpreter at every query. Beside a busy thread it would wait 5 ms to get it back.
SWITCH_SECONDS = 0.0002


class Worker:
    """Runs in threads of its own from `start` until `stop`."""

    def __init__(self, threads: int = THREADS) -> None:
        self.name = f"adjudica-{os.getpid()}@{socket.gethostname()}"[:200]
        self._stopping = threading.Event()
        self._celery = WorkController(
            app=app,
            hostname=self.name,
            pool_cls="threads",
            concurrency=threads,
            without_heartbeat=True,
            without_mingle=True,
            without_gossip=True,
        )
        self._consumer = threading.Thread(target=self._celery.start, name="celery", daemon=True)
        self._clock = threading.Thread(target=self._repeat_jobs, name="periodic jobs", daemon=True)

    def start(self) -> None:
        chunk.closing.clear()
        self._consumer.start()
        self._clock.start()

    def is_alive(self) -> bool:
        return self._consumer.is_alive()

    def stop(self) -> None:
        """Start no more calls, and wait for those in flight. Their runs carry on under the next worker."""
        self._stopping.set()
        chunk.closing.set()
        self._clock.join()
        self._celery.stop(in_sighandler=False)
        chunk.closing.clear()

    def _repeat_jobs(self) -> None:
        jobs: list[tuple[float, Callable[[], object]]] = [
            (dispatch.HEARTBEAT_SECONDS, partial(dispatch.beat, self.name))
        ]
        jobs += [(seconds, import_string(path)) for seconds, path in periodic.UNHELD]
        jobs += [(work.seconds, partial(periodic.sweep, kind)) for kind, work in periodic.WORK.items()]
        due = [0.0] * len(jobs)
        while self.is_alive() and not self._stopping.is_set():
            for index, (seconds, job) in enumerate(jobs):
                if time.monotonic() >= due[index]:
                    due[index] = time.monotonic() + seconds
                    _attempt(job)
            self._stopping.wait(TICK_SECONDS)
        _attempt(partial(dispatch.sign_off, self.name))
        connection.close()


def start_embedded() -> Callable[[], None]:
    """Start the worker in this process, unless a broker is set. Gives the function that stops it."""
    if settings.ADJUDICA_BROKER_URL:
        return lambda: None
    worker = Worker()
    worker.start()
    return worker.stop


def _attempt(job: Callable[[], object]) -> None:
    try:
        close_old_connections()
        job()
    except Exception:
        log.exception("A periodic job failed, and will be tried again")
