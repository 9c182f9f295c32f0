"""Which labels count for agreement, and those labels in the form that the statistics take.

A label counts if it is a person's last blind annotation of an item in a round, and that person is not set aside.
Across the project an item speaks through its first round. A second try counts only once every item has had one: items
are sent back for their labels or verdicts, and a second try for those alone would lift the ceiling by luck.
Items that can have no second try are not waited for, and then leave the ceiling with the rest of their round.
An answer of "not applicable" is no label.
Rulings never move the ceiling, so labels given in review stay out and excluded items stay in their round.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from django.db.models import Count, Exists, ExpressionWrapper, F, OuterRef, Q, QuerySet, Subquery, TextField
from django.db.models.functions import Least

from labeller.db.columns import read_columns
from labeller.db.together import shared
from labeller.gold.consensus import CONFLICT, state_of
from labeller.models import Annotator, Assignment, Label, Round
from labeller.models.items import USABLE
from labeller.models.labels import LabelQuerySet, asks_in
from labeller.models.projects import Dimension
from labeller.scale import Scale
from metrics import codes
from metrics.figure import Figure

if TYPE_CHECKING:
    from labeller.items.basis import Basis
    from metrics.people.raters import Ceiling
    from metrics.people.ratings import Ratings

# A label's group as stored. Groups are only compared, so unescaping each one would be wasted.
GROUP = ExpressionWrapper(F("item__group"), TextField())
PASSED_BY = (Assignment.State.SKIPPED, Assignment.State.DECLINED)
# The share of a round's items that may have been skipped when they were asked again.
MOST_SKIPPED = 0.1


@dataclass(frozen=True)
class People:
    """`ratings.item_ids` and `ratings.annotator_ids` are primary keys. `annotators` holds those with a label in it."""

    ratings: Ratings
    annotators: dict[int, Annotator]
    basis: Basis

    @cached_property
    def ceiling(self) -> Ceiling:
        from metrics.people.raters import ceiling

        return ceiling(self.ratings)

    def on(self, item_ids: Sequence[int]) -> Ratings:
        """The ratings of some of the items."""
        import numpy as np

        return self.ratings.on(np.isin(self.ratings.item_ids, item_ids))

    @property
    def simulated(self) -> list[str]:
        return [annotator.name for annotator in self.annotators.values() if annotator.simulated]


def labels_by_round(dimension: Dimension) -> LabelQuerySet:
    """Each person's last blind annotation of an item in each round."""
    return answers_by_round(dimension).applicable()


def answers_by_round(dimension: Dimension, *, with_set_aside: bool = False) -> LabelQuerySet:
    """The labels of `labels_by_round`, and the answers of "not applicable" too."""
    answers = Label.objects.current(by_round=True, blind=True, with_set_aside=with_set_aside)
    answers = answers.on_regular_items(dimension.project)
    return answers.filter(annotator__project=dimension.project_id, dimension=dimension)


def counted_labels(dimension: Dimension, *, round: Round | None = None) -> QuerySet[Label]:
    """The labels behind the project's figures, or one round's. A person has at most one of them on an item."""
    return counted_answers(dimension, round=round).applicable()


def counted_answers(dimension: Dimension, *, round: Round | None = None, with_set_aside: bool = False) -> LabelQuerySet:
    """The labels of `counted_labels`, and the answers of "not applicable" too."""
    labels = answers_by_round(dimension, with_set_aside=with_set_aside)
    if round is not None:
        return labels.filter(round=round)
    *earlier, newest = dimension.rounds.filter(kind=Round.Kind.ANNOTATION).order_by("pk").values_list("pk", flat=True)
    if not earlier:
        return labels
    heeded = Label.objects.heeded(with_set_aside=with_set_aside)
    on_item = heeded.filter(item=OuterRef("item"), dimension=dimension, blind=True)
    rounds = on_item.values("round").annotate(people=Least(Count("annotator", distinct=True), 2))
    last_tries = labels.filter(round=Subquery(rounds.order_by("-people", "-round_id").values("round")[:1]))
    since = next((pk for pk in earlier if not _is_replaced(dimension, pk, labels, last_tries)), newest)
    return labels.filter(~Exists(on_item.filter(round__gte=since, round__lt=OuterRef("round"))), round__gte=since)


def _is_replaced(dimension: Dimension, round_id: int, labels: LabelQuerySet, last_tries: LabelQuerySet) -> bool:
    """Whether later rounds have labelled a round's items again. `last_tries` are the labels that none has replaced.

    An item that is excluded or redacted cannot be labelled again. Nor can one that people skipped the second time, but
    they choose what to skip, so only a few of those are let off.
    """
    left = last_tries.filter(round=round_id)
    if not left.exists():
        return True
    usable = Exists(dimension.items.filter(USABLE, pk=OuterRef("item")))
    later = dimension.rounds.filter(kind=Round.Kind.ANNOTATION, pk__gt=round_id).values_list("pk", flat=True)
    asked_later = Q(*map(asks_in, later), _connector=Q.OR)
    skipped = Exists(Assignment.objects.filter(asked_later, item=OuterRef("item"), state__in=PASSED_BY, exercise=""))
    if left.filter(usable, ~skipped).exists():
        return False
    total, remaining, passed_by = (
        rows.values("item").distinct().count() for rows in (labels.filter(round=round_id), left, left.filter(usable))
    )
    return remaining < total and passed_by <= max(1, MOST_SKIPPED * total)


def conflicts_among(dimension: Dimension, ratings: Ratings) -> list[int]:
    """The items whose counted labels the gold rule cannot settle."""
    import numpy as np

    from metrics.arrays import tally

    if dimension.checklist:
        return _checklist_conflicts(dimension, ratings)
    votes = tally((ratings.item, ratings.code), (len(ratings.item_ids), ratings.scale.size)).astype(int)
    # As bytes, rows sort several times faster than along an axis.
    rows = votes.view(f"V{votes.itemsize * ratings.scale.size}").ravel()
    _, firsts, kind_of = np.unique(rows, return_index=True, return_inverse=True)
    kinds = votes[firsts]
    labels_wanted = max(2, dimension.project.overlap)
    split = [
        state_of(dimension, np.repeat(dimension.labels, kind).tolist(), labels_wanted) == CONFLICT.state
        for kind in kinds
    ]
    return list(map(int, ratings.item_ids[np.array(split, dtype=bool)[kind_of]]))


def _checklist_conflicts(dimension: Dimension, ratings: Ratings) -> list[int]:
    from metrics.checklists.values import value_of

    values = defaultdict(list)
    for item_id, code in zip(ratings.item_ids[ratings.item].tolist(), ratings.code.tolist(), strict=True):
        values[item_id].append(value_of(code))
    labels_wanted = max(2, dimension.project.overlap)
    return [pk for pk, labels in values.items() if state_of(dimension, labels, labels_wanted) == CONFLICT.state]


def labels_not_blind(dimension: Dimension) -> QuerySet[Label]:
    """Annotations that would count, had they not been given or changed after the person's exposure to the item."""
    labels = Label.objects.heeded().on_regular_items(dimension.project)
    return labels.filter(annotator__project=dimension.project_id, dimension=dimension, blind=False)


def ceiling_with_set_aside(dimension: Dimension, *, split: str = "") -> Figure | None:
    """The ceiling as it would be if nobody were set aside, or None if nobody is.

    Leaving out whoever agrees least raises the ceiling even where they are right, so reports give both.
    """
    if not dimension.project.annotators.filter(set_aside=True).exists():
        return None
    return people_of(dimension, split=split, with_set_aside=True).ceiling.figure


@shared
def people_of(dimension: Dimension, *, split: str = "", with_set_aside: bool = False) -> People:
    """The labels that count: in the whole project, or on one split's items."""
    from labeller.items.basis import basis_of

    labels = counted_answers(dimension, with_set_aside=with_set_aside).applicable()
    if split:
        labels = labels.filter(item__split=split)
    columns = read_columns(labels, "item", "annotator", "value", GROUP)
    ratings = _from_columns(columns, dimension.scale, basis := basis_of(dimension))
    present = set(ratings.annotator_ids.tolist())
    return People(
        ratings,
        {
            annotator.pk: annotator
            for annotator in dimension.project.annotators.order_by("pk")
            if annotator.pk in present
        },
        basis,
    )


def as_ratings(rows: Sequence[tuple[Any, ...]], scale: Scale, basis: Basis) -> Ratings:
    """From rows of item, annotator, a value on this scale, and the item's group."""
    return _from_columns([list(map(itemgetter(place), rows)) for place in range(4)], scale, basis)


def _from_columns(columns: list[list[Any]], scale: Scale, basis: Basis) -> Ratings:
    import numpy as np

    from labeller.agreement.criteria import checklists_of
    from metrics.checklists.values import ANY_VALUE, code_of
    from metrics.people.ratings import Ratings

    items, annotators, labels, groups = columns

    def numbered(cells: list[Any], among: Sequence[Any]) -> Any:
        return np.fromiter(map(dict(zip(among, count())).__getitem__, cells), np.int64, len(cells))

    item, annotator = np.array([items, annotators], dtype=np.int64)
    item_ids, firsts, of_item = np.unique(item, return_index=True, return_inverse=True)
    groups = list(map(groups.__getitem__, firsts.tolist()))
    # Numbered in sorted order, so that seeded intervals do not depend on the order in which rows arrive.
    group = basis.design(item_ids.tolist(), numbered(groups, sorted(set(groups))))[of_item]
    if not scale.checklist:
        return Ratings.from_labels(item, annotator, numbered(labels, scale.labels), scale.coded, groups=group)
    checklists = checklists_of(item_ids)
    # A redaction may have taken an item's criteria.
    values = np.where(np.isin(item, checklists.items), list(map(code_of, labels)), codes.MISSING)
    return replace(Ratings.from_labels(item, annotator, values, ANY_VALUE, groups=group), checklists=checklists)
