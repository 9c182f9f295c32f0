from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def batches(values: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """Lists short enough for one query, and for one short hold of the write lock."""
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch
