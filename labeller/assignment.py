"""The labelling queue: which item a person gets next."""

import secrets
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import F, QuerySet
from django.utils import timezone

from labeller.batches import batches
from labeller.locking import locked
from labeller.models import Assignment, Item, Member, Project, Queue
from labeller.rounds import current_round
from labeller.scale import AB, BA
from labeller.settling import settle

State = Assignment.State
LEASE = timedelta(minutes=30)
# A label that took longer than this was given after a break.
LONGEST_PAUSE = 300
# More than any position. It keeps a position's last digits, which say how many labels the item needs.
HEAD_START = 10**15


def draw_order(project: Project) -> str:
    return secrets.choice((AB, BA)) if project.scale.is_pair else AB


def hand_over(assignment: Assignment) -> Assignment:
    """Open an assignment with a fresh lease."""
    assignment.state, assignment.handed_at = State.OPEN, timezone.now()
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
        if held := _mine(member).filter(state=State.OPEN).order_by().first():
            return hand_over(held)
        _lapse_leases(project)
        assignment = _offered(member) or _skipped(member).order_by("answered_at").first()
        if assignment is not None:
            settle(project, [hand_over(assignment).item_id])
        return assignment


def put_first(project: Project, item_ids: list[int]) -> None:
    """Move items ahead of the other untouched ones. Among themselves they stay in random order."""
    with locked(project):
        for batch in batches(item_ids):
            project.items.filter(pk__in=batch, position__gte=0).update(position=F("position") - HEAD_START)


def _lapse_leases(project: Project) -> None:
    expired = Assignment.objects.filter(state=State.OPEN, handed_at__lt=timezone.now() - LEASE)
    expired = expired.filter(queue=Queue.LABEL, annotator__in=project.annotators.all())
    if item_ids := list(expired.values_list("item", flat=True)):
        expired.filter(item__in=item_ids).update(state=State.LAPSED)
        settle(project, item_ids)


def _offered(member: Member) -> Assignment | None:
    """The index keeps items with the same holders together, so all that this person has had are passed in one step."""
    project = member.project
    queue = project.items.filter(offered=True).order_by("-holders", "position").values_list("pk", "holders", "round")
    found = queue.first()
    while found and _mark(member) in found[1]:
        found = queue.filter(holders__lt=found[1]).first()
    if found is None:
        return None
    item_id, _, round_id = found
    place = {"annotator": member.annotator, "item_id": item_id, "queue": Queue.LABEL}
    lapsed = Assignment.objects.filter(**place, round=round_id, case=None).first() if round_id else None
    return lapsed or Assignment(**place, round_id=round_id or current_round(project).pk, order=draw_order(project))


def _skipped(member: Member) -> QuerySet[Assignment]:
    return _mine(member).filter(state=State.SKIPPED, item__offered=True, item__round=F("round"))


def previous(*, member: Member, before: Assignment | None) -> Assignment | None:
    """What this person answered before `before`, or last of all."""
    answered = _mine(member).filter(state__in=[State.LABELLED, State.SKIPPED, State.DECLINED])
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
        offered = Item.objects.filter(project=member.project, offered=True).exclude(holders__contains=_mark(member))
        left = offered.count() + mine.filter(state=State.OPEN).count() + _skipped(member).count()
    recent = member.annotator.labels.filter(seconds__lt=LONGEST_PAUSE).order_by("-pk")[:21]
    times = sorted(seconds or 0 for seconds in recent.values_list("seconds", flat=True))
    return Progress(mine.filter(state=State.LABELLED).count(), left, times[len(times) // 2] if times[2:] else None)
