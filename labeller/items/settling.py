"""What follows from an item's labels: its place in the queue, its gold and its case.

Whatever changes labels, assignments or the rules calls `settle`, which works everything out afresh from those records.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet

from labeller import gold
from labeller.db.batches import batches
from labeller.db.locking import locked
from labeller.db.prepared import prepared, set_fields
from labeller.gold.consensus import CONFLICT, WAITING, Consensus, consensus, labels_wanted, wants_third_opinion
from labeller.items.cases import drop_cases, raise_cases
from labeller.models import Assignment, Case, Item, Label, Project, Queue, Role, Ruling, Source

State = Assignment.State


class Place(NamedTuple):
    """The fields of an item that this module owns."""

    state: str
    label_count: int
    offered: bool
    holders: str
    round_id: int | None


@dataclass
class Facts:
    position: int
    gold: str
    gold_source: str
    redacted: bool
    upheld: bool
    place: Place
    # By round, then by annotator: the newest label, or None where that person is set aside.
    labels: dict[int, dict[int, str | None]] = field(default_factory=dict)
    labelled_at: dict[int, datetime] = field(default_factory=dict)
    declined_at: list[datetime] = field(default_factory=list)
    assignments: list[tuple[int, int, str]] = field(default_factory=list)
    ruling: tuple[str, datetime] | None = None

    def values(self, round_id: int | None) -> list[str]:
        return [value for value in self.labels.get(round_id or 0, {}).values() if value]


def settle(project: Project, item_ids: Iterable[int], *, same_version: bool = False) -> None:
    """Bring these items up to date in one transaction, and in one gold version at most."""
    with locked(project):
        settler = Settler(project, same_version)
        for batch in batches(item_ids):
            settler.settle(batch)


def settle_all(project: Project, items: QuerySet[Item]) -> None:
    """Settle many items without holding the write lock for long."""
    for batch in batches(list(items.values_list("pk", flat=True))):
        settle(project, batch)


@prepared
def _items(item_ids: list[int]) -> QuerySet[Item, Any]:
    columns = ("pk", "project", "position", "gold", "gold_source", "redacted", "upheld", *Place._fields)
    return Item.objects.filter(pk__in=item_ids).values_list(*columns)


@prepared
def _labels(item_ids: list[int]) -> QuerySet[Label, Any]:
    columns = ("item", "case", "round", "annotator", "annotator__set_aside", "value", "created_at")
    return Label.objects.filter(item__in=item_ids).order_by("pk").values_list(*columns)


@prepared
def _assignments(item_ids: list[int]) -> QuerySet[Assignment, Any]:
    assignments = Assignment.objects.filter(item__in=item_ids, queue=Queue.LABEL)
    return assignments.values_list("item", "round", "annotator", "state", "answered_at")


@prepared
def _rulings(item_ids: list[int]) -> QuerySet[Ruling, Any]:
    return (
        Ruling.objects.filter(case__item__in=item_ids).order_by("pk").values_list("case__item", "outcome", "created_at")
    )


def _load(project: Project, item_ids: list[int]) -> dict[int, Facts]:
    rows = _items(item_ids)
    items = {
        row[0]: Facts(row[2], row[3], row[4], row[5], row[6], Place(*row[7:])) for row in rows if row[1] == project.pk
    }
    for item_id, case_id, round_id, annotator_id, aside, value, at in _labels(list(items)):
        if case_id is None:
            items[item_id].labels.setdefault(round_id, {})[annotator_id] = None if aside else value
            items[item_id].labelled_at[round_id] = at
    for item_id, round_id, annotator_id, state, at in _assignments(list(items)):
        if state == State.DECLINED:
            items[item_id].declined_at.append(at)
        if state != State.LAPSED:
            items[item_id].assignments.append((round_id, annotator_id, state))
    # A ruling matters only where labels could contradict it.
    if touched := [item_id for item_id, facts in items.items() if facts.labels or facts.declined_at or facts.gold]:
        for item_id, outcome, at in _rulings(touched):
            items[item_id].ruling = (outcome, at)
    return items


class Settler:
    def __init__(self, project: Project, same_version: bool) -> None:
        self.project = project
        self.same_version = same_version

    @cached_property
    def people(self) -> set[int]:
        """Who may yet label: annotators, and anyone else who has taken an item here."""
        started = Exists(Assignment.objects.filter(annotator=OuterRef("annotator"), queue=Queue.LABEL))
        members = self.project.members.filter(Q(role=Role.ANNOTATOR) | started, labels=True, annotator__set_aside=False)
        return set(members.values_list("annotator", flat=True))

    def settle(self, item_ids: list[int]) -> None:
        moved: dict[Place, list[int]] = defaultdict(list)
        changes: list[gold.Change] = []
        reasons: dict[int, str] = {}
        calm: list[int] = []
        for item_id, facts in _load(self.project, item_ids).items():
            place, stranded = self._place(facts)
            if place != facts.place:
                moved[place].append(item_id)
            if facts.gold_source == Source.EXCLUDED:
                continue
            agreed, labelled_at = self._newest_consensus(facts, place)
            if change := _gold_change(item_id, facts, agreed):
                changes.append(change)
            if reason := _reason(facts, agreed, labelled_at, stranded):
                reasons[item_id] = reason
            elif facts.labels or facts.declined_at:
                calm.append(item_id)
        for place, ids in moved.items():
            set_fields(Item, ids, **place._asdict())
        gold.record(self.project, changes, same_version=self.same_version)
        self.same_version |= bool(changes)
        raise_cases(self.project, reasons)
        if calm:
            drop_cases(calm)

    def _place(self, facts: Facts) -> tuple[Place, bool]:
        """The item's place in the queue, and whether nobody is left to label it."""
        rounds = [facts.place.round_id or 0, *facts.labels, *(round_id for round_id, _, _ in facts.assignments)]
        round_id = max(rounds) or None
        labelled = set(facts.labels.get(round_id or 0, ()))
        handed = {who: state for at, who, state in facts.assignments if at == round_id and who not in labelled}
        declined = {who for who, state in handed.items() if state == State.DECLINED}
        values = facts.values(round_id)
        wanted = labels_wanted(self.project, facts.position)
        if (
            wants_third_opinion(self.project, values, wanted)
            and not _ruled(facts)
            and self.people - labelled - declined
        ):
            wanted += 1
        state = consensus(self.project, values, wanted).state
        waiting = state == Item.State.WAITING and facts.gold_source != Source.EXCLUDED and not facts.redacted
        taken = len(values) + list(handed.values()).count(State.OPEN)
        holders = sorted(labelled | set(handed))
        place = Place(
            state=state,
            label_count=len({who for by in facts.labels.values() for who, value in by.items() if value}),
            offered=waiting and taken < wanted,
            holders=f",{','.join(map(str, holders))}," if holders else "",
            round_id=round_id,
        )
        return place, waiting and bool(declined) and not self.people - labelled - declined

    def _newest_consensus(self, facts: Facts, place: Place) -> tuple[Consensus, list[datetime]]:
        """What the labels come to in the newest round that has them all, and when that round last got one."""
        wanted = labels_wanted(self.project, facts.position)
        for round_id in sorted(facts.labels, reverse=True):
            if round_id == place.round_id and place.state == Item.State.WAITING:
                continue
            if (agreed := consensus(self.project, facts.values(round_id), wanted)) != WAITING:
                return agreed, [facts.labelled_at[round_id]]
        return WAITING, []


def _ruled(facts: Facts) -> bool:
    upheld = facts.ruling[0] == Ruling.Outcome.STANDS if facts.ruling else facts.upheld
    return upheld or facts.gold_source in (Source.ADJUDICATED, Source.CORRECTED)


def _pinned(facts: Facts) -> bool:
    """Imported and ruled gold stands until a ruling changes it."""
    return _ruled(facts) or facts.gold_source == Source.IMPORTED


def _gold_change(item_id: int, facts: Facts, agreed: Consensus) -> gold.Change | None:
    if _pinned(facts):
        return None
    if not agreed.value:
        return gold.Change(item_id, "", Source.WITHDRAWN) if facts.gold else None
    same = (facts.gold, facts.gold_source) == (agreed.value, agreed.source)
    return None if same else gold.Change(item_id, agreed.value, agreed.source)


def _since_ruling(facts: Facts, moments: list[datetime]) -> bool:
    return facts.ruling is None or any(moment > facts.ruling[1] for moment in moments)


def _reason(facts: Facts, agreed: Consensus, labelled_at: list[datetime], stranded: bool) -> str:
    """Why the labels call for a case, if they do. What an adjudicator has already weighed does not."""
    if _since_ruling(facts, labelled_at):
        if agreed.value and _pinned(facts) and agreed.value != facts.gold:
            # Gold that arrives already ruled on was weighed against these labels elsewhere.
            return Case.Reason.AGAINST_GOLD if facts.ruling or not _ruled(facts) else ""
        if agreed == CONFLICT and not _ruled(facts):
            return Case.Reason.CONFLICT
    if stranded and not _ruled(facts) and _since_ruling(facts, [*facts.labelled_at.values(), *facts.declined_at]):
        return Case.Reason.STRANDED
    return ""
