"""All that settling needs to know of some items, read in a few queries however many dimensions they have."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, QuerySet

from labeller.db.prepared import prepared
from labeller.models import Assignment, Case, Item, ItemState, Label, Project, Queue
from labeller.models.labels import rounds_asked


class QueuePlace(NamedTuple):
    """Where an item stands in the queue, on one dimension. These are the fields of `ItemState` that settling owns."""

    state: str = ItemState.State.WAITING.value
    label_count: int = 0
    offered: bool = True
    round_id: int | None = None
    chosen: str = ""


class LastRuling(NamedTuple):
    """The newest ruling on an item, on one dimension."""

    outcome: str
    at: datetime


@dataclass
class Facts:
    """What is stored of an item on one dimension."""

    gold: str = ""
    gold_source: str = ""
    upheld: bool = False
    place: QueuePlace = QueuePlace()  # noqa: RUF009
    # By round, then by annotator: the newest label, or None where that person is set aside.
    labels: dict[int, dict[int, str | None]] = field(default_factory=dict)
    labelled_at: dict[int, datetime] = field(default_factory=dict)
    declined_at: list[datetime] = field(default_factory=list)
    # The state of each assignment, by its round and annotator.
    assignments: dict[tuple[int, int], str] = field(default_factory=dict)
    # For each person who has had it as a check or for practice, the round of that time.
    exercised: dict[int, int] = field(default_factory=dict)
    ruling: LastRuling | None = None
    has_case: bool = False

    def values(self, round_id: int | None) -> list[str]:
        """The labels that count in this round: each person's newest, unless they are set aside."""
        return [value for value in self.labels.get(round_id or 0, {}).values() if value]


@dataclass
class ItemFacts:
    """What is stored of an item. `on` has its `Facts` by the primary key of each dimension."""

    position: int
    redacted: bool
    offered: bool
    holders: str
    drawn: bool
    picked: str
    key: str
    experiment: int | None
    audience: str | None
    on: dict[int, Facts] = field(default_factory=lambda: defaultdict(Facts))
    # Everyone who has an assignment for it, even a lapsed one.
    handed_to: set[int] = field(default_factory=set)
    # Read only where the project asks a checklist.
    lacks_checklist: bool = False

    @property
    def wants_labels(self) -> bool:
        """An experiment's answer is put to people only once a sample has drawn it."""
        return not self.redacted and (self.experiment is None or self.drawn)

    def note(
        self, asks: str, annotator_id: int, state: str, answered_at: datetime | None = None, exercise: str = ""
    ) -> None:
        """Record that the item was handed to someone. A lapsed assignment holds no place, and nor does an exercise."""
        if exercise:
            for dimension_id, round_id in rounds_asked(asks).items():
                self.on[dimension_id].exercised[annotator_id] = round_id
            return
        self.handed_to.add(annotator_id)
        if state == Assignment.State.LAPSED:
            return
        for dimension_id, round_id in rounds_asked(asks).items():
            self.on[dimension_id].assignments[round_id, annotator_id] = state
            if answered_at and state == Assignment.State.DECLINED:
                self.on[dimension_id].declined_at.append(answered_at)

    def release(self, asks: str, annotator_id: int) -> None:
        """Leave out an assignment, as if it had lapsed."""
        for dimension_id, round_id in rounds_asked(asks).items():
            self.on[dimension_id].assignments.pop((round_id, annotator_id), None)


_OF_THE_ITEM = ("position", "redacted", "offered", "holders", "drawn", "picked", "key", "experiment", "audience")


@prepared
def _items(item_ids: list[int]) -> QuerySet[Item, Any]:
    """A row for each item and dimension. It says which items have labels, assignments or cases, since most lack
    some of these, and each would cost a query.
    """
    has = (Exists(model.objects.filter(item=OuterRef("pk"))) for model in (Label, Assignment, Case))
    states = (f"states__{name}" for name in ("dimension", "gold", "gold_source", "upheld", *QueuePlace._fields))
    return Item.objects.filter(pk__in=item_ids).values_list("pk", "project", *has, *_OF_THE_ITEM, *states)


@prepared
def _labels(item_ids: list[int]) -> QuerySet[Label, Any]:
    columns = ("item", "dimension", "round", "annotator", "annotator__set_aside", "value", "created_at")
    return Label.objects.annotations().filter(item__in=item_ids).order_by("pk").values_list(*columns)


@prepared
def _assignments(item_ids: list[int]) -> QuerySet[Assignment, Any]:
    assignments = Assignment.objects.filter(item__in=item_ids, queue=Queue.LABEL).order_by("handed_at")
    return assignments.values_list("item", "asks", "annotator", "state", "answered_at", "exercise")


@prepared
def _cases(item_ids: list[int]) -> QuerySet[Case, Any]:
    cases = Case.objects.filter(item__in=item_ids).order_by("rulings__pk")
    return cases.values_list("item", "dimension", "state", "rulings__outcome", "rulings__created_at")


@prepared
def _without_checklist(item_ids: list[int]) -> QuerySet[Item, Any]:
    return Item.objects.filter(pk__in=item_ids, redacted=False, content__checklist__isnull=True).values_list("pk")


def load(project: Project, item_ids: list[int]) -> dict[int, ItemFacts]:
    """Read the facts of these items, by primary key. Another project's items are left out."""
    items: dict[int, ItemFacts] = {}
    labelled, handed_out, reviewed = [], [], []
    for item_id, project_id, has_labels, has_assignments, has_cases, *columns in _items(item_ids):
        if project_id != project.pk:
            continue
        if item_id not in items:
            items[item_id] = ItemFacts(*columns[: len(_OF_THE_ITEM)])
            if has_labels:
                labelled.append(item_id)
            if has_assignments:
                handed_out.append(item_id)
            if has_cases:
                reviewed.append(item_id)
        dimension_id, gold, gold_source, upheld, *place = columns[len(_OF_THE_ITEM) :]
        if dimension_id:
            items[item_id].on[dimension_id] = Facts(gold, gold_source, upheld, QueuePlace(*place))
    if items and any(dimension.checklist for dimension in project.every_dimension):
        for (item_id,) in _without_checklist(list(items)):
            items[item_id].lacks_checklist = True
    if labelled:
        _add_labels(items, labelled)
    if handed_out:
        for item_id, *assignment in _assignments(handed_out):
            items[item_id].note(*assignment)
    if reviewed:
        _add_cases(items, reviewed)
    return items


def _add_labels(items: dict[int, ItemFacts], item_ids: list[int]) -> None:
    for item_id, dimension_id, round_id, annotator_id, set_aside, value, at in _labels(item_ids):
        facts = items[item_id].on[dimension_id]
        facts.labels.setdefault(round_id, {})[annotator_id] = None if set_aside else value
        facts.labelled_at[round_id] = at


def _add_cases(items: dict[int, ItemFacts], item_ids: list[int]) -> None:
    for item_id, dimension_id, state, outcome, at in _cases(item_ids):
        facts = items[item_id].on[dimension_id]
        if state == Case.State.OPEN:
            facts.has_case = True
        if outcome:
            facts.ruling = LastRuling(outcome, at)
