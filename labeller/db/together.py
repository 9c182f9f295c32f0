"""Reading each thing once, and reading about many records in as many queries as about one.

Inside `together`, a `shared` function is worked out once for the same arguments, and a `for_each` function once for
all the records. Outside it both are plain calls, and so they are in a transaction that begins inside it, which must
see what its lock protects. A write forgets all that was read.
"""

import inspect
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from django.db import connection
from django.db.models import Model

P = ParamSpec("P")
T = TypeVar("T")
M = TypeVar("M", bound=Model)
WRITES = ("INSERT", "UPDATE", "DELETE")


@dataclass
class _SharedReads:
    """`depth` is the number of transactions and savepoints that were open when it began."""

    depth: int
    records: Sequence[Model] = ()
    known: dict[Hashable, Any] = field(default_factory=dict)

    def forget_on_a_write(self, execute: Callable[..., Any], sql: str, *arguments: Any) -> Any:
        if sql.lstrip().startswith(WRITES):
            self.known.clear()
        return execute(sql, *arguments)


_reading: ContextVar[_SharedReads | None] = ContextVar("reading", default=None)


def _current() -> _SharedReads | None:
    reading = _reading.get()
    return reading if reading and reading.depth == len(connection.atomic_blocks) else None


@contextmanager
def together(records: Sequence[Model] = ()) -> Iterator[None]:
    """One inside another shares what either has read."""
    outer = _current()
    reading = _SharedReads(len(connection.atomic_blocks), records, outer.known if outer else {})
    token = _reading.set(reading)
    try:
        with connection.execute_wrapper(reading.forget_on_a_write):
            yield
    finally:
        _reading.reset(token)


def shared(read: Callable[P, T]) -> Callable[P, T]:
    """Its arguments must be hashable, and nobody may change what it gives."""
    signature = inspect.signature(read)

    @wraps(read)
    def once(*args: P.args, **options: P.kwargs) -> T:
        if (reading := _current()) is None or any(map(_is_unsaved, (*args, *options.values()))):
            return read(*args, **options)
        given = signature.bind(*args, **options)
        given.apply_defaults()
        if (key := (read, *map(_key_of, given.arguments.values()))) not in reading.known:
            reading.known[key] = read(*args, **options)
        return cast(T, reading.known[key])

    return once


def for_each(read: Callable[[Sequence[M]], Mapping[int, T]]) -> Callable[[M], T]:
    """`read` gives something for each of some records, by primary key. The result asks about one."""
    return _for_each(read, _key_of)


def for_each_whole(read: Callable[[Sequence[M]], Mapping[int, T]]) -> Callable[[M], T]:
    """The same for what is true of a whole run, which is then read once for all its dimensions."""
    return _for_each(read, lambda record: record)


def _for_each(read: Callable[[Sequence[M]], Mapping[int, T]], key_of: Callable[[Model], Hashable]) -> Callable[[M], T]:
    def for_one(record: M) -> T:
        if (reading := _current()) is None or _is_unsaved(record):
            return read([record])[record.pk]
        if (key := (read, key_of(record))) not in reading.known:
            is_listed = key_of(record) in map(key_of, reading.records)
            records = cast(Sequence[M], reading.records if is_listed else [record])
            results = read(records)
            reading.known |= {(read, key_of(listed)): results[listed.pk] for listed in records}
        return cast(T, reading.known[key])

    return for_one


def _is_unsaved(argument: Any) -> bool:
    """Such as the version that a judge would get when it is next run. Django cannot hash it."""
    return isinstance(argument, Model) and argument.pk is None


def _key_of(argument: Any) -> Hashable:
    """A run on one dimension equals the same run on another, so its dimension is part of its key."""
    return (argument, getattr(argument, "dimension_id", None)) if isinstance(argument, Model) else argument
