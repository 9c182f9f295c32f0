"""The index that spares a search most of a big project's text. It is the same on both databases.

Items are taken in blocks of about 16 kB, and each block's signature is stored. A search reads only the blocks whose
signatures hold its own, and all items that no segment covers. So the index changes how fast a search is, never what
it finds. Whatever adds or removes items, or changes their text or ids, calls `forget` in the same transaction.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from django.db.models import BigIntegerField, BinaryField, F, Func, IntegerField, Max, Min, Q, QuerySet, Value
from django.db.models.functions import Cast, Greatest
from django.db.models.lookups import Exact

from labeller.db import bulk
from labeller.db.batches import among
from labeller.db.locking import locked
from labeller.fields import storable
from labeller.models import Item, Project, TextPage, TextSegment

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

TEXTS = ("content__question", "content__context", "content__answer_a", "content__answer_b")
# A smaller project has no index, and fewer new items than a tail are not worth a segment.
MIN_ITEMS, MIN_TAIL = 20_000, 2000
BLOCK_CHARACTERS, SEGMENT_BLOCKS = 16_000, 1024
HASHES_A_PAGE = 32
READ_AT_ONCE = 100
# A search goes by this many of its hashes at most, since each is a page to read from every segment.
MAX_HASHES = 24
# Up to this many items are named in the SQL. More are marked in a mask of at most this many bytes.
MAX_NAMED, MASK_BYTES = 20_000, 250_000
ANY_ITEM = 2**63 - 1


def forget(project: Project, item_ids: Iterable[int]) -> None:
    """Delete the segments that cover these items. A query for them is made only if the project has an index."""
    segments = list(project.text_segments.values_list("pk", "after", "last"))
    if not segments:
        return
    ordered = sorted(item_ids)
    stale = [pk for pk, after, last in segments if bisect_right(ordered, after) < bisect_right(ordered, last)]
    TextSegment.objects.filter(pk__in=stale).only("pk").delete()


def _gaps(bounds: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """The ranges of primary keys that lie outside these segments, each as `after` and `last`."""
    covered = 0
    for after, last in sorted(bounds):
        if after > covered:
            yield covered, after
        covered = last
    yield covered, ANY_ITEM


def next_gap(project: Project) -> tuple[int, int] | None:
    """The first range of primary keys that wants a segment."""
    after, last = next(_gaps(project.text_segments.values_list("after", "last")))
    tail = project.items.filter(pk__gt=after)
    if (last < ANY_ITEM or tail[MIN_TAIL - 1 :].exists()) and project.items.all()[MIN_ITEMS - 1 :].exists():
        return after, last
    return None


@dataclass
class _Block:
    """`items` has the primary key and id of each, and whether it is redacted."""

    items: list[tuple[int, str, bool]] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    characters: int = 0


def _blocks(items: QuerySet[Item], after: int, last: int) -> Iterator[_Block]:
    block = _Block()
    rows = items.order_by("pk").values_list("pk", "key", "redacted", *TEXTS)
    while batch := list(rows.filter(pk__gt=after, pk__lte=last)[:READ_AT_ONCE]):
        for pk, key, redacted, *texts in batch:
            block.items.append((pk, key, redacted))
            block.texts += texts
            block.characters += len(key) + sum(map(len, texts))
            if block.characters >= BLOCK_CHARACTERS:
                yield block
                block = _Block()
        after = batch[-1][0]
    if block.items:
        yield block


def add_segment(project: Project, *, go_on: Callable[[], bool] = lambda: True) -> bool:
    """Index some items of the next gap, and say whether that was done. `go_on` is asked after each block."""
    import numpy as np

    from labeller.db.signatures import HASHES, signature

    gap = next_gap(project)
    if gap is None:
        return False
    after, last = gap
    if last == ANY_ITEM:
        last = project.items.aggregate(last=Max("pk", default=after))["last"]
    bits = np.zeros(((SEGMENT_BLOCKS + 7) // 8, HASHES), np.uint8)
    ends, indexed = list[tuple[int, int]](), list[tuple[int, str, bool]]()
    for number, block in enumerate(_blocks(project.items.all(), after, last)):
        of_text = signature(storable("\n".join(block.texts)))
        of_ids = signature(storable("\n".join(key for _, key, _ in block.items)), of_ids=True)
        bits[number // 8, np.concatenate([of_text, of_ids])] |= 1 << number % 8
        ends.append((block.items[0][0], block.items[-1][0]))
        indexed += block.items
        if not go_on():
            return False
        if len(ends) == SEGMENT_BLOCKS:
            last = block.items[-1][0]
            break
    by_hash = bits[: (len(ends) + 7) // 8].T
    pages = [by_hash[start : start + HASHES_A_PAGE].tobytes() for start in range(0, HASHES, HASHES_A_PAGE)]
    with locked(project):
        # Items may have been added, removed, renamed or redacted while they were read.
        covered = project.items.filter(pk__gt=after, pk__lte=last).order_by("pk")
        if list(covered.values_list("pk", "key", "redacted")) != indexed:
            return False
        if project.text_segments.filter(after__lt=last, last__gt=after).exists():
            return False
        segment = project.text_segments.create(after=after, last=last, blocks=np.array(ends, "<i8").tobytes())
        rows = [(segment.pk, number, page) for number, page in enumerate(pages) if page]
        bulk.insert(TextPage, ("segment_id", "number", "bits"), rows)
    return True


@dataclass(frozen=True)
class Candidates:
    """Cheap tests on a project's items. Every item that holds a search passes, and few others do."""

    in_id: Q
    in_id_or_text: Q


def candidates_for(project: Project, text: str) -> Candidates:
    segments = list(project.text_segments.values_list("pk", "after", "last", "blocks"))
    if not segments:
        return Candidates(Q(), Q())
    import numpy as np

    # Asked apart, since SQLite finds a single extreme without reading the rows between.
    lowest = project.items.aggregate(pk=Min("pk", default=0))["pk"]
    highest = project.items.aggregate(pk=Max("pk", default=0))["pk"]
    gaps = _gaps((after, last) for _, after, last, _ in segments)
    uncovered = np.array([(max(after + 1, lowest), min(last, highest)) for after, last in gaps], np.int64)
    blocks = {pk: packed for pk, _, _, packed in segments}
    in_id = np.concatenate([uncovered[uncovered[:, 0] <= uncovered[:, 1]], _passing(blocks, text, in_id=True)])
    in_text = _passing(blocks, text, in_id=False)
    return Candidates(_within(in_id), _within(np.concatenate([in_id, in_text])))


def _passing(blocks: dict[int, bytes | memoryview], text: str, *, in_id: bool) -> "NDArray[np.int64]":
    """The first and last item of each block that may hold a text.

    A segment that is deleted meanwhile has no pages, and so rules nothing out.
    """
    import numpy as np

    from labeller.db.signatures import signature

    hashes = signature(storable(text), of_ids=in_id)
    wanted: dict[int, list[int]] = {}
    # Those of the longer runs tell most, and they are spread over the whole search.
    for number in hashes[:: max(1, len(text) // MAX_HASHES)][:MAX_HASHES].tolist():
        wanted.setdefault(number // HASHES_A_PAGE, []).append(number % HASHES_A_PAGE)
    passing = dict.fromkeys(blocks, -1)
    pages = TextPage.objects.filter(segment__in=list(blocks), number__in=list(wanted))
    for segment_id, number, bits in pages.values_list("segment", "number", "bits").iterator():
        width = len(bits) // HASHES_A_PAGE
        for place in wanted[number]:
            passing[segment_id] &= int.from_bytes(bits[place * width : (place + 1) * width], "little")
    passed = []
    for segment_id, packed in blocks.items():
        ends = np.frombuffer(packed, "<i8").reshape(-1, 2)
        flags = (passing[segment_id] % 2 ** len(ends)).to_bytes((len(ends) + 7) // 8, "little")
        passed.append(ends[np.flatnonzero(np.unpackbits(np.frombuffer(flags, np.uint8), bitorder="little"))])
    return np.concatenate(passed)


def _within(ranges: "NDArray[np.int64]") -> Q:
    """The test of a primary key in any of these ranges, which include both ends. Some neighbours may pass too."""
    import numpy as np

    if (ranges[:, 1] - ranges[:, 0] + 1).sum() <= MAX_NAMED:
        return among(pk for first, last in ranges.tolist() for pk in range(first, last + 1))
    low, high = int(ranges.min()), int(ranges.max())
    step = (high - low) // MASK_BYTES + 1
    size = (high - low) // step + 2
    places = (ranges - low) // step
    depth = np.bincount(places[:, 0], minlength=size) - np.bincount(places[:, 1] + 1, minlength=size)
    mask = Value((depth.cumsum() > 0).astype(np.uint8).tobytes(), BinaryField())
    # PostgreSQL may work this out before the bounds, and takes only a small integer.
    place = Cast(Greatest(F("pk") - low, 0, output_field=BigIntegerField()) / step + 1, IntegerField())
    return Q(Exact(Func(mask, place, 1, function="substr", output_field=BinaryField()), b"\1"), pk__range=(low, high))
