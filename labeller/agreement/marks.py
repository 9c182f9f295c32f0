"""Whether people, or people and a judge, mark the same places. Only items that both sides marked or quoted count."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from django.db.models import F

from labeller.agreement.ratings import counted_labels
from labeller.content.marks import Mark, as_shown
from labeller.content.units import ItemUnits
from labeller.content.view import View
from labeller.db.batches import batches
from labeller.models import Content, Label
from labeller.models.projects import Dimension
from labeller.scale import AB
from metrics.figure import Figure

if TYPE_CHECKING:
    from metrics.arrays import Ints

Marks = list[Mark]
# Each item's sets of marks to compare.
MarkPairs = Mapping[int, Sequence[tuple[Marks, Marks]]]
_EVERY_TYPE = ""


class AgreementOnWhere(NamedTuple):
    """`by_type` has a figure for each of the dimension's types."""

    overall: Figure
    by_type: dict[str, Figure]


def marks_by_item(dimension: Dimension) -> dict[int, list[Marks]]:
    """The marks of the labels that count for agreement, by item."""
    marks_of: dict[int, list[Marks]] = defaultdict(list)
    marked = Label.objects.filter(dimension=dimension, marks__isnull=False)
    # Finding the labels that count is slow, and most dimensions have no marks.
    if marked.exists():
        for item_id, marks in (
            counted_labels(dimension).filter(pk__in=marked).order_by("pk").values_list("item", "marks")
        ):
            marks_of[item_id].append(marks or [])
    return marks_of


def agreement_on_where(dimension: Dimension, pairs: MarkPairs) -> AgreementOnWhere:
    """The first of each pair is people's.

    The second may touch nothing that people can mark, as an invented quotation does. It then earns what chance does.
    So does a type that only one side gave on an item, which is how a dispute about the type lowers its figure.
    """
    import numpy as np

    sides = {item_id: list(chain.from_iterable(on_item)) for item_id, on_item in pairs.items()}
    return _agreement(dimension, sides, lambda count: np.arange(count).reshape(-1, 2))


class _MarkedUnits:
    """What each side of each item touches, in all and by type.

    Two sides are compared by step if either marked a step, and otherwise by sentence. An item that has pairs of both
    kinds is therefore here twice, as two texts. For each text, `items` has its item's primary key and group, and
    `pairs` has the rows to compare.
    """

    def __init__(self, types: Sequence[str]) -> None:
        self.touched: dict[str, list[set[int]]] = {name: [] for name in (_EVERY_TYPE, *types)}
        self.types_given: list[Collection[str]] = []
        self.text_of_row: list[int] = []
        self.graded: list[set[int]] = []
        self.items: list[tuple[int, str]] = []
        self.pairs: list[Ints] = []

    def add(self, item_id: int, group: str, units: ItemUnits, sides: list[Marks], pairs: Ints) -> None:
        import numpy as np

        has_step = np.array([any("step" in mark for mark in marks) for marks in sides])[pairs].any(axis=1)
        for by_step in map(bool, np.unique(has_step)):
            self.pairs.append(pairs[has_step == by_step] + len(self.text_of_row))
            self.text_of_row += [len(self.items)] * len(sides)
            self.graded.append(units.graded(by_step=by_step))
            self.items.append((item_id, group))
            for marks in sides:
                self.types_given.append(typed := _by_type(marks))
                for name, touched in self.touched.items():
                    named = marks if name == _EVERY_TYPE else typed.get(name, [])
                    touched.append(units.touched(named, by_step=by_step))


def _agreement(
    dimension: Dimension, sides: Mapping[int, list[Marks]], paired: Callable[[int], Ints]
) -> AgreementOnWhere:
    """`sides` has each item's sets of marks. Given their number, `paired` lists which two to compare."""
    marked, paired = _MarkedUnits(dimension.mark_types), cache(paired)
    for batch in batches([item_id for item_id in sorted(sides) if len(sides[item_id]) > 1], 100):
        contents = Content.objects.filter(item__in=batch).annotate(item_id=F("item"), group=F("item__group"))
        for content in contents.order_by("item"):
            shown = [as_shown(marks, AB) for marks in sides[content.item_id]]
            units = ItemUnits(View(content, dimension.project))
            marked.add(content.item_id, content.group, units, shown, paired(len(shown)))
    figures = dict(_kappas(dimension, marked))
    return AgreementOnWhere(figures.pop(_EVERY_TYPE), figures)


def _kappas(dimension: Dimension, marked: _MarkedUnits) -> Iterator[tuple[str, Figure]]:
    """The figure for all the marks, and for each type. A side that named no type says nothing about types."""
    import numpy as np

    from labeller.items.basis import basis_of
    from metrics.spans import span_counts, span_kappa

    text = np.array(marked.text_of_row, dtype=np.int64)
    pairs = np.concatenate([np.zeros((0, 2), dtype=np.int64), *marked.pairs])
    overall = span_counts(marked.touched[_EVERY_TYPE], text, marked.graded, pairs)
    pairs, overall = pairs[overall[:, 0] > 0], overall[overall[:, 0] > 0]
    texts, text_of_pair = np.unique(text[pairs[:, 0]], return_inverse=True)
    compared, numbers = [marked.items[place] for place in texts.tolist()], dict[str, int]()
    items = np.array([pk for pk, _ in compared], dtype=np.int64)[text_of_pair]
    groups = np.array([numbers.setdefault(group, len(numbers)) for _, group in compared], np.int64)[text_of_pair]
    basis = basis_of(dimension)
    yield _EVERY_TYPE, span_kappa(overall, items, basis.design(items, groups))

    both_typed = np.array([bool(types) for types in marked.types_given], dtype=bool)[pairs].all(axis=1)
    for name in dimension.mark_types:
        keep = both_typed & np.array([name in types for types in marked.types_given], dtype=bool)[pairs].any(axis=1)
        counts = span_counts(marked.touched[name], text, marked.graded, pairs[keep])
        # Chance is reckoned over the same units for every type.
        counts[:, -1] = overall[keep, -1]
        yield name, span_kappa(counts, items[keep], basis.design(items[keep], groups[keep]))


def _by_type(marks: Marks) -> dict[str, Marks]:
    typed: dict[str, Marks] = {}
    for mark in marks:
        if "type" in mark:
            typed.setdefault(mark["type"], []).append(mark)
    return typed


def people_on_where(dimension: Dimension) -> AgreementOnWhere:
    import numpy as np

    sides = {item_id: list(filter(None, marks)) for item_id, marks in marks_by_item(dimension).items()}
    return _agreement(dimension, sides, lambda count: np.column_stack(np.triu_indices(count, 1)))
