"""The labelling queue: which item a person gets next."""

import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import F, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from labeller.db.batches import batches
from labeller.db.locking import locked
from labeller.db.prepared import first, insert, prepared, set_fields
from labeller.items.rounds import current_round
from labeller.items.settling import settle
from labeller.models import Annotator, Assignment, Item, Member, Project, Queue
from labeller.scale import AB, BA

State = Assignment.State
LEASE = timedelta(minutes=30)
AT_WORK = timedelta(minutes=2)
# A label that took longer than this was given after a break.
MAX_PAUSE = 300
# More than any position. It keeps a position's last digits, which say how many labels the item needs.
HEAD_START = 10**15


def draw_order(project: Project) -> str:
    return secrets.choice((AB, BA)) if project.scale.is_pair else AB


def hand_over(assignment: Assignment) -> Assignment:
    """Open an assignment with a fresh lease."""
    assignment.state, assignment.handed_at = State.OPEN, timezone.now()
    if assignment.pk is None:
        return insert(assignment)
    assignment.save()
    return assignment


def _mine(member: Member) -> QuerySet[Assignment]:
    return Assignment.objects.filter(annotator=member.annotator, queue=Queue.LABEL)


def _mark(member: Member) -> str:
    return f",{member.annotator_id},"


def next_item(*, member: Member) -> Assignment | None:
    """This person's open assignment, or a new one: part-labelled items, untouched ones, then those they skipped."""
    if not member.takes_items:
        return None
    project = member.project
    with locked(project):
        if held := first(_held(member.annotator_id)):
            return hand_over(held)
        _lapse_leases(project)
        # Ordered by the bare column, SQLite would walk this person's whole history to find what they skipped.
        assignment = _offered(member) or _skipped(member).order_by(Coalesce("answered_at", "handed_at")).first()
        if assignment is not None:
            settle(project, [hand_over(assignment).item_id])
        return assignment


def put_first(project: Project, item_ids: list[int]) -> None:
    """Move items ahead of the other untouched ones. Among themselves they stay in random order."""
    with locked(project):
        for batch in batches(item_ids):
            project.items.filter(pk__in=batch, position__gte=0).update(position=F("position") - HEAD_START)


@prepared
def _held(annotator_id: int) -> QuerySet[Assignment]:
    return Assignment.objects.filter(annotator=annotator_id, queue=Queue.LABEL, state=State.OPEN)


@prepared
def _open_since(project_id: int, moment: datetime) -> QuerySet[Assignment]:
    people = Annotator.objects.filter(project=project_id)
    return Assignment.objects.filter(state=State.OPEN, handed_at__lt=moment, queue=Queue.LABEL, annotator__in=people)


def someone_is_labelling() -> bool:
    """Whether anyone, in any project, has just been handed something."""
    return Assignment.objects.filter(state=State.OPEN, handed_at__gt=timezone.now() - AT_WORK).exists()


def _lapse_leases(project: Project) -> None:
    for expired in batches(_open_since(project.pk, timezone.now() - LEASE)):
        set_fields(Assignment, [assignment.pk for assignment in expired], state=State.LAPSED)
        settle(project, {assignment.item_id for assignment in expired})


@prepared
def _front_of_queue(project_id: int, holders_below: str | None) -> QuerySet[Item, Any]:
    queue = Item.objects.filter(project=project_id, offered=True).order_by("-holders", "position")
    if holders_below is not None:
        queue = queue.filter(holders__lt=holders_below)
    return queue.values_list("pk", "holders", "round")[:1]


@prepared
def _earlier(annotator_id: int, item_id: int, round_id: int) -> QuerySet[Assignment]:
    return Assignment.objects.filter(annotator=annotator_id, item=item_id, round=round_id, case=None)


def _offered(member: Member) -> Assignment | None:
    """The index keeps items with the same holders together, so all that this person has had are passed in one step."""
    project = member.project
    found = first(_front_of_queue(project.pk, None))
    while found and _mark(member) in found[1]:
        found = first(_front_of_queue(project.pk, found[1]))
    if found is None:
        return None
    item_id, _, round_id = found
    if round_id and (lapsed := first(_earlier(member.annotator_id, item_id, round_id))):
        return lapsed
    place = {"annotator": member.annotator, "item_id": item_id, "queue": Queue.LABEL}
    return Assignment(**place, round_id=round_id or current_round(project).pk, order=draw_order(project))


def _skipped(member: Member) -> QuerySet[Assignment]:
    return _mine(member).filter(state=State.SKIPPED, item__offered=True, item__round=F("round"))


def previous(*, member: Member, before: Assignment | None) -> Assignment | None:
    """What this person answered before `before`, or last of all."""
    answered = _mine(member).exclude(state__in=[State.OPEN, State.LAPSED])
    if before and before.answered_at and before.state not in (State.OPEN, State.LAPSED):
        answered = answered.filter(answered_at__lt=before.answered_at)
    return answered.filter(answered_at__isnull=False).order_by("-answered_at").first()


@dataclass(frozen=True)
class Progress:
    done: int
    left: int
    pace: float | None

    @property
    def total(self) -> int:
        return self.done + self.left


def progress(member: Member) -> Progress:
    """How many items this person has labelled, how many they could still be given, and their usual seconds for one."""
    mine = _mine(member)
    left = 0
    if member.takes_items:
        # Counted apart, both are read from the queue's index alone, and the many untouched items need no comparing.
        offered = Item.objects.filter(project=member.project, offered=True)
        begun = offered.filter(holders__gt="").exclude(holders__contains=_mark(member))
        left = offered.filter(holders="").count() + begun.count()
        left += mine.filter(state=State.OPEN).count() + _skipped(member).count()
    recent = member.annotator.labels.filter(seconds__lt=MAX_PAUSE).order_by("-pk")[:21]
    times = sorted(seconds or 0 for seconds in recent.values_list("seconds", flat=True))
    return Progress(mine.filter(state=State.LABELLED).count(), left, times[len(times) // 2] if times[2:] else None)
