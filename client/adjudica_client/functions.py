"""Calling the user's function: plain or async, several at once, with one failure costing one call."""

import asyncio
import functools
import hashlib
import inspect
import json
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from types import CodeType
from typing import Any

from adjudica_client.transport import Json, plain

Function = Callable[[Json], Any]
STORE_SECONDS = 2


def name_of(function: Function) -> str:
    return str(getattr(function, "__qualname__", type(function).__qualname__))


def revision_of(function: Function) -> str:
    """A digest of its code, and of the texts, numbers and functions of its own module that it names."""
    return hashlib.sha256(repr(list(_parts(function, set()))).encode()).hexdigest()[:16]


def _parts(value: Any, seen: set[int]) -> Iterator[object]:
    if isinstance(value, (str, float)):
        yield value
    elif id(value) not in seen:
        seen.add(id(value))
        if isinstance(value, CodeType):
            yield value.co_code, value.co_names, [one for one in value.co_consts if isinstance(one, (int, tuple))]
            inner = list(value.co_consts)
        elif isinstance(value, functools.partial):
            inner = [value.func, *value.args, *value.keywords.values()]
        elif inspect.isfunction(value):
            named = inspect.getclosurevars(value)
            used = [one for _, one in sorted({**named.globals, **named.nonlocals}.items())]
            own = [one for one in used if not callable(one) or getattr(one, "__module__", "") == value.__module__]
            inner = [value.__code__, *(value.__defaults__ or ()), *own]
        elif callable(value):
            texts = [
                one
                for one in getattr(getattr(value, "__self__", value), "__dict__", {}).values()
                if isinstance(one, (str, float))
            ]
            inner = [getattr(value, "__func__", None) or type(value).__call__, *texts]
        else:
            inner = []
        for one in inner:
            yield from _parts(one, seen)


class Caller:
    """Coroutines share one event loop in a thread of its own, so this also works inside a notebook's."""

    def __init__(self, function: Function, concurrency: int | None) -> None:
        self.most = concurrency or (8 if inspect.iscoroutinefunction(function) else 1)
        self._function, self._loop, self._pool = function, asyncio.new_event_loop(), ThreadPoolExecutor(self.most)
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def answer(self, calls: list[Json], store: Callable[[list[Json]], bool]) -> None:
        """`store` takes answers as they come, and says whether to go on. An interruption stores those in hand."""
        waiting = {self._pool.submit(self._answer, call) for call in calls}
        try:
            while waiting:
                done, rest = wait(waiting, STORE_SECONDS)
                going, waiting = not done or store([one.result() for one in done]), rest
                if not going:
                    break
        finally:
            if finished := [one.result() for one in waiting if not one.cancel() and one.done()]:
                store(finished)

    def _answer(self, call: Json) -> Json:
        began = time.monotonic()
        try:
            returned = self._function(call["item"])
            if inspect.iscoroutine(returned):
                returned = asyncio.run_coroutine_threadsafe(returned, self._loop).result()
            said = {"returned": json.loads(json.dumps(returned, default=plain), parse_constant=str)}
        except Exception as error:
            said = {"error": f"{type(error).__name__}: {error}"}
        return {"call": call["call"], "seconds": time.monotonic() - began, **said}

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._loop.call_soon_threadsafe(self._loop.stop)
