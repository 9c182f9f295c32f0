"""The sentences, or steps, of an item, and which of them a set of marks touches."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

from labeller.content.marks import Mark
from labeller.content.messages import ASSISTANT, TEXT
from labeller.content.steps import ConversationStep, steps_of
from labeller.content.view import View

# Between two sentences. The labelling page uses it too, so it must mean the same in JavaScript.
BOUNDARY = (
    r"\n\s*|(?<=[。！？])|(?:(?<=[.!?…])|(?<=[.!?…][\"'”’)*]))"
    r"(?<!^\d\.)(?<!^\d\d\.)(?<!e\.g\.)(?<!i\.e\.)(?<!\b[DM]r\.)(?<!\bMrs\.)(?<!\bvs\.)\s+"
)
_BOUNDARY = re.compile(BOUNDARY, re.MULTILINE)


class Unit(NamedTuple):
    """`graded` is whether it is among what the labels are about."""

    field: str
    start: int
    end: int
    step: ConversationStep | None
    graded: bool


def sentences(text: str) -> Iterator[tuple[int, int]]:
    edges = [(0, 0), *(boundary.span() for boundary in _BOUNDARY.finditer(text)), (len(text), len(text))]
    return ((start, end) for (_, start), (end, _) in pairwise(edges) if text[start:end].strip())


class ItemUnits:
    """An item's text is cut into units once, however many sets of marks are compared on it."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._indexes: dict[bool, _UnitIndex] = {}

    def touched(self, marks: Iterable[Mark], *, by_step: bool) -> set[int]:
        """The numbers of the units under these marks. Units are steps, or else sentences, a tool call being one."""
        return self._index(by_step).touched(marks)

    def graded(self, *, by_step: bool) -> set[int]:
        return self._index(by_step).graded

    def _index(self, by_step: bool) -> "_UnitIndex":
        if by_step not in self._indexes:
            self._indexes[by_step] = _UnitIndex(_units(self._view, by_step=by_step))
        return self._indexes[by_step]


class _UnitIndex:
    """Finds the units under a mark without looking at the others."""

    def __init__(self, units: Iterable[Unit]) -> None:
        self._units = sorted(units, key=lambda unit: (unit.field, unit.start))
        self.graded = {place for place, unit in enumerate(self._units) if unit.graded}
        self._by_step: dict[int, list[int]] = defaultdict(list)
        for place, unit in enumerate(self._units):
            for number in range(unit.step.number, unit.step.last + 1) if unit.step else ():
                self._by_step[number].append(place)

    @cached_property
    def _starts(self) -> list[tuple[str, int]]:
        return [(unit.field, unit.start) for unit in self._units]

    @cached_property
    def _furthest_ends(self) -> list[tuple[str, int]]:
        return list(accumulate(((unit.field, unit.end) for unit in self._units), max))

    def touched(self, marks: Iterable[Mark]) -> set[int]:
        return {place for mark in marks for place in self._near(mark) if _touches(mark, self._units[place])}

    def _near(self, mark: Mark) -> Iterable[int]:
        if "step" in mark:
            return self._by_step.get(mark["step"], ())
        if "start" not in mark:
            return ()
        first = bisect_right(self._furthest_ends, (mark["field"], mark["start"]))
        return range(first, bisect_left(self._starts, (mark["field"], mark["end"])))


def _units(view: View, *, by_step: bool) -> Iterable[Unit]:
    steps = steps_of(view.turns, "question")
    for side in view.sides:
        steps += steps_of(side.messages, side.field, side.first_number)
    for step in steps:
        graded = step.speaker == ASSISTANT and (view.whole or step.field != "question")
        if by_step:
            end = max((piece.result or piece).end for piece in step.pieces)
            yield Unit(step.field, step.pieces[0].start, end, step, graded)
            continue
        for piece in step.pieces:
            spans = sentences(piece.text) if piece.kind == TEXT else [(0, piece.end - piece.start)]
            yield from (Unit(step.field, piece.start + start, piece.start + end, step, graded) for start, end in spans)
            if piece.result:
                yield Unit(step.field, piece.result.start, piece.result.end, step, False)
    yield from (Unit("context", start, end, None, False) for start, end in sentences(view.content.context))


def _touches(mark: Mark, unit: Unit) -> bool:
    if mark.get("field", unit.field) != unit.field:
        return False
    if "step" in mark:
        return unit.step is not None and unit.step.number <= mark["step"] <= unit.step.last
    return bool(mark["start"] < unit.end and unit.start < mark["end"])
