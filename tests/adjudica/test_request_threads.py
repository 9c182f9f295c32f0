"""Which of the web server's threads takes a request."""

import threading
import time
from types import SimpleNamespace

import pytest

from adjudica.runtime.request_threads import start_threads

THREADS = 4


@pytest.fixture
def dispatcher():
    dispatcher = start_threads(THREADS)
    yield dispatcher
    dispatcher.shutdown(timeout=30)
    assert not dispatcher.threads


def wait_until_idle(dispatcher):
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        with dispatcher.lock:
            if not dispatcher.queue and not dispatcher.active_count:
                return
        time.sleep(0.001)
    pytest.fail("The threads are still at work.")


def test_requests_that_come_one_after_another_are_taken_by_one_thread(dispatcher):
    takers = []
    wait_until_idle(dispatcher)
    for _ in range(2 * THREADS):
        dispatcher.add_task(SimpleNamespace(service=lambda: takers.append(threading.get_ident())))
        wait_until_idle(dispatcher)
    assert takers == [takers[0]] * 2 * THREADS


def test_requests_that_come_at_once_use_every_thread_and_the_rest_wait_their_turn(dispatcher):
    all_at_work, arrivals = threading.Barrier(THREADS, timeout=30), []
    wait_until_idle(dispatcher)
    for _ in range(3 * THREADS):
        dispatcher.add_task(SimpleNamespace(service=lambda: arrivals.append(all_at_work.wait())))
    wait_until_idle(dispatcher)
    assert sorted(arrivals) == sorted([*range(THREADS)] * 3)
