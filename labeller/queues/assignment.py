"""The labelling queue: which item a person gets next."""

import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Exists, ExpressionWrapper, F, Max, Min, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Coalesce
from django.utils import timezone

from labeller.db.batches import batches
from labeller.db.locking import locked
from labeller.db.prepared import first, insert, prepared, set_fields
from labeller.errors import InvalidInput
from labeller.items.choosing import record_taken
from labeller.items.facts import load
from labeller.items.reservations import has_its_place, in_the_way_of
from labeller.items.rounds import current_rounds
from labeller.items.settling import Settler, settle
from labeller.models import Annotator, Assignment, Exercise, Item, ItemState, Member, Project, Queue
from labeller.models.labels import asks_in, asks_text
from labeller.queues.checks import return_turn, take_turn, with_checks
from labeller.queues.practice import HELD_BACK, is_held_back, next_practice, practice_left
from labeller.scale import AB, BA

State = Assignment.State
LEASE = timedelta(minutes=30)
AT_WORK = timedelta(minutes=2)
# A label that took longer than this was given after a break.
MAX_PAUSE = 300
# Someone may keep one skipped item for the end for every so many that they label. Beyond that the labels would be of
# the easy items alone, so the oldest comes back, once they have labelled a few others.
LABELS_A_SKIP, LABELS_BEFORE_ITS_RETURN = 20, 10
# A check that is skipped comes back, as any other item does.
_SKIPPED_CHECK = Q(exercise=Exercise.CHECK.value, item__redacted=False)


def draw_order(project: Project) -> str:
    return secrets.choice((AB, BA)) if project.is_pair else AB


def hand_over(assignment: Assignment, *, ahead: bool = False) -> Assignment:
    """Open an assignment with a fresh lease. With `ahead`, it is only reserved."""
    assignment.state, assignment.handed_at, assignment.ahead = State.OPEN, timezone.now(), ahead
    if assignment.pk is None:
        return insert(assignment)
    set_fields(Assignment, [assignment.pk], state=State.OPEN, handed_at=assignment.handed_at, ahead=ahead)
    return assignment


def _mine(member: Member) -> QuerySet[Assignment]:
    return Assignment.objects.filter(annotator=member.annotator, queue=Queue.LABEL)


def _mark(member: Member) -> str:
    return f",{member.annotator_id},"


class Hand(NamedTuple):
    """The item that a person is to label now, and the one that is reserved to follow it."""

    current: Assignment | None = None
    ahead: Assignment | None = None


def next_item(*, member: Member) -> Assignment | None:
    """This person's open assignment, or a new one.

    A skipped item that is overdue comes first. Then come part-labelled items, untouched ones, those that others have
    only reserved, and the other skips. Hidden checks come in between, and a newcomer's practice before all.
    """
    if not member.takes_items:
        return None
    with locked(member.project):
        return _fill_hand(member, ready="").current


def next_two(*, member: Member, ready: str = "") -> Hand:
    """`next_item`, and a reservation of the item that is to follow it, unless that is practice or a skip coming back.

    `ready` is the token of the reservation that their page holds, and may be showing already.
    """
    if not member.takes_items:
        return Hand()
    with locked(member.project):
        current, reserved = _fill_hand(member, ready=ready)
        if reserved and reserved.exercise and has_its_place(member, reserved):
            return Hand(current, reserved)
        if reserved:
            # The queue may have another front by now, such as a new sample.
            _give_back(member, reserved)
        if current is None or current.exercise == Exercise.PRACTICE or _skip_is_overdue(member):
            return Hand(current)
        return Hand(current, _offered(member, ahead=True))


def _fill_hand(member: Member, *, ready: str) -> Hand:
    """Hand this person an item unless they hold one. A reservation is left only beside an item that they held."""
    project = member.project
    candidates = _held_or_expired(project.pk, member.annotator_id, timezone.now() - LEASE)
    held = {assignment.ahead: assignment for assignment in candidates if assignment.annotator_id == member.annotator_id}
    in_hand, reserved = held.get(False), held.get(True)
    if in_hand:
        return Hand(hand_over(in_hand), reserved)
    _lapse(project, [assignment for assignment in candidates if assignment is not reserved])
    held_back = is_held_back(member)
    if reserved:
        # A check is always kept, or opening the page again would be a way round it.
        is_awaited = reserved.exercise or reserved.handed_token == ready
        if is_awaited and not held_back and has_its_place(member, reserved):
            return Hand(hand_over(reserved))
        _give_back(member, reserved)
    return Hand(_from_the_queue(member, held_back=held_back))


def _from_the_queue(member: Member, *, held_back: bool) -> Assignment | None:
    if held_back:
        if item_id := next_practice(member):
            return _assign_exercise(member, item_id, Exercise.PRACTICE)
        if member.practice in HELD_BACK:
            return None
    if _skip_is_overdue(member) and (skipped := _skipped_earlier(member)):
        return skipped
    if assignment := _offered(member):
        return assignment
    if in_the_way := in_the_way_of(member):
        _lapse(member.project, in_the_way[0])
        assignment = _offered(member)
    return assignment or _skipped_earlier(member)


def _give_back(member: Member, reservation: Assignment) -> None:
    _lapse(member.project, [reservation])
    if not reservation.exercise:
        return_turn(member)


@prepared
def _put_first(item_id: int) -> QuerySet[Item, Any]:
    return Item.objects.filter(pk=item_id, priority__gt=0).values_list("priority")


def ends_the_sample(member: Member, answered: Assignment, following: Assignment | None) -> bool:
    """Whether that was the last, for this person, of the items that were put first."""
    if answered.exercise or not _put_first(answered.item_id):
        return False
    if following and not following.exercise and _put_first(following.item_id):
        return False
    if _mine(member).filter(state=State.OPEN, exercise="", item__priority__gt=0).exclude(pk=answered.pk).exists():
        return False
    return not _on_offer(member).filter(priority__gt=0).exclude(holders__contains=_mark(member)).exists()


def _on_offer(member: Member) -> QuerySet[Item]:
    return Item.objects.filter(member.within_limit(), project=member.project, offered=True)


@prepared
def _held_or_expired(project_id: int, annotator_id: int, moment: datetime) -> QuerySet[Assignment]:
    people = Annotator.objects.filter(project=project_id)
    in_hand = Assignment.objects.filter(state=State.OPEN, queue=Queue.LABEL, annotator__in=people)
    return in_hand.filter(Q(annotator=annotator_id) | Q(handed_at__lt=moment))


def someone_is_labelling() -> bool:
    """Whether anyone, in any project, has just been handed something."""
    return Assignment.objects.filter(state=State.OPEN, handed_at__gt=timezone.now() - AT_WORK).exists()


def _lapse(project: Project, assignments: list[Assignment]) -> None:
    for expired in batches(assignments):
        set_fields(Assignment, [assignment.pk for assignment in expired], state=State.LAPSED)
        settle(project, {assignment.item_id for assignment in expired})


@prepared
def _front_of_queue(project_id: int, audience: str | None, holders_below: str | None) -> QuerySet[Item, Any]:
    queue = Item.objects.filter(project=project_id, offered=True).order_by("-holders", "-priority", "position")
    if audience is not None:
        queue = queue.filter(audience=audience)
    if holders_below is not None:
        queue = queue.filter(holders__lt=holders_below)
    return queue.values_list("holders", "priority", -F("position"), "pk")[:1]


@prepared
def _earlier(annotator_id: int, item_id: int) -> QuerySet[Assignment]:
    return Assignment.objects.filter(annotator=annotator_id, item=item_id, case=None, exercise="")


def _assignment_for(member: Member, item_id: int, asks: str, *, had_it: bool) -> Assignment:
    """An earlier one that asks the same, or else an unsaved one.

    That keeps the order of a reservation which it replaces, since their page may be showing the item already.
    """
    order = draw_order(member.project)
    for earlier in _earlier(member.annotator_id, item_id) if had_it else ():
        if earlier.asks == asks:
            return earlier
        if earlier.ahead:
            order = earlier.order
    return Assignment(annotator=member.annotator, item_id=item_id, queue=Queue.LABEL, asks=asks, order=order)


def replaces(assignment: Assignment, token: str) -> bool:
    """Whether this shows the item of that reservation in the same way, but asks something else of it."""
    reserved = (earlier for earlier in _earlier(assignment.annotator_id, assignment.item_id) if earlier.ahead)
    return any(earlier.handed_token == token and earlier.order == assignment.order for earlier in reserved)


def _next_offered(member: Member) -> int | None:
    """The index keeps items with the same holders together, so all that this person has had are passed in one step."""
    audiences: list[str | None] = [*member.audiences] if member.only else [None]
    fronts = []
    for audience in audiences:
        front = first(_front_of_queue(member.project_id, audience, None))
        while front and _mark(member) in front[0]:
            front = first(_front_of_queue(member.project_id, audience, front[0]))
        if front:
            fronts.append(front)
    return max(fronts)[-1] if fronts else None


def _offered(member: Member, *, ahead: bool = False) -> Assignment | None:
    """A check comes only in place of another item, so a queue ends when its real work does."""
    item_id = _next_offered(member)
    if item_id and (check_id := take_turn(member)):
        return _assign_exercise(member, check_id, Exercise.CHECK, ahead=ahead)
    while item_id:
        if assignment := _assign(member, item_id, ahead=ahead):
            return assignment
        item_id = _next_offered(member)
    return None


def _assign_exercise(member: Member, item_id: int, exercise: Exercise, *, ahead: bool = False) -> Assignment:
    """It asks what an untouched item would, under the same rubrics."""
    project = member.project
    dimensions = project.dimensions
    if any(dimension.checklist for dimension in dimensions) and load(project, [item_id])[item_id].lacks_checklist:
        dimensions = [dimension for dimension in dimensions if not dimension.checklist]
    asks = asks_text(current_rounds([dimension.pk for dimension in dimensions]))
    place = {"annotator": member.annotator, "item_id": item_id, "queue": Queue.LABEL}
    assignment = Assignment(**place, asks=asks, order=draw_order(project), exercise=exercise.value)
    hand_over(assignment, ahead=ahead)
    settle(project, [item_id])
    return assignment


def _assign(member: Member, item_id: int, *, ahead: bool = False) -> Assignment | None:
    """It asks about each dimension on which the item has a place for this person."""
    project, settler, assignment = member.project, Settler(member.project), None
    items = load(project, [item_id])
    if rounds := settler.open_to(items[item_id], member.annotator_id):
        untouched = current_rounds(list(rounds)) if None in rounds.values() else {}
        asks = asks_text({pk: round_id or untouched[pk] for pk, round_id in rounds.items()})
        had_it = member.annotator_id in items[item_id].handed_to
        assignment = hand_over(_assignment_for(member, item_id, asks, had_it=had_it), ahead=ahead)
        items[item_id].note(asks, member.annotator_id, State.OPEN)
    # With no place, the queue has not caught up yet with a change of rules or dimensions.
    settler.settle(items)
    return assignment


def take_item(*, member: Member, item_id: int) -> Assignment | None:
    """Someone who works alone goes straight to an item that they have found. It then counts as picked by hand."""
    if not member.alone:
        raise InvalidInput("In a team, the queue chooses each person's items.")
    with locked(project := member.project):
        _lapse(project, list(_mine(member).filter(state=State.OPEN)))
        if skipped := _skipped(member).filter(item=item_id).first():
            settle(project, [hand_over(skipped).item_id])
            return skipped
        if not member.takes_items:
            return None
        record_taken(project, item_id)
        return _assign(member, item_id)


@prepared
def _times_of_skips(annotator_id: int) -> QuerySet[Assignment, Any]:
    skipped = Assignment.objects.filter(annotator=annotator_id, queue=Queue.LABEL, state=State.SKIPPED)
    return skipped.filter(Q(item__offered=True, exercise="") | _SKIPPED_CHECK).values_list("answered_at")


def _skip_is_overdue(member: Member) -> bool:
    """Whether this person has skipped too many items to keep them all for the end, so that the first comes back."""
    skipped_at = [at for (at,) in _times_of_skips(member.annotator_id)]
    if not skipped_at:
        return False
    labelled = _mine(member).filter(state=State.LABELLED)
    if labelled[LABELS_A_SKIP * len(skipped_at) - 1 :].exists():
        return False
    return labelled.filter(answered_at__gt=min(skipped_at))[LABELS_BEFORE_ITS_RETURN - 1 :].exists()


def _skipped_earlier(member: Member) -> Assignment | None:
    # Ordered by the bare column, SQLite would walk this person's whole history to find what they skipped.
    assignment = _skipped(member).order_by(Coalesce("answered_at", "handed_at")).first()
    if assignment is not None:
        settle(member.project, [hand_over(assignment).item_id])
    return assignment


def _skipped(member: Member) -> QuerySet[Assignment]:
    free = ItemState.objects.filter(item=OuterRef("item"), offered=True, dimension__retired=False)
    free = free.alias(asks=ExpressionWrapper(OuterRef("asks"), TextField())).filter(asks_in(F("round")))
    wanted = Q(Exists(free), item__offered=True, exercise="") | _SKIPPED_CHECK
    return _mine(member).filter(wanted, member.within_limit("item__"), state=State.SKIPPED)


def previous(*, member: Member, before: Assignment | None) -> Assignment | None:
    """What this person answered before `before`, or last of all. Practice cannot be gone back to."""
    answered = _mine(member).exclude(state__in=[State.OPEN, State.LAPSED]).exclude(exercise=Exercise.PRACTICE)
    if before and before.answered_at and before.state not in (State.OPEN, State.LAPSED):
        answered = answered.filter(answered_at__lt=before.answered_at)
    return answered.filter(answered_at__isnull=False).order_by("-answered_at").first()


@dataclass(frozen=True)
class LabellingProgress:
    done: int
    left: int
    pace: float | None
    sample: bool = False
    has_picks: bool = False

    @property
    def total(self) -> int:
        return self.done + self.left


def progress(member: Member) -> LabellingProgress:
    """How many items this person has labelled, how many they could still be given, and their usual seconds for one."""
    assignments = _mine(member)
    left = 0
    if member.takes_items and not member.failed_practice:
        # Counted apart, both are read from the queue's index alone, and the many untouched items need no comparing.
        offered = _on_offer(member)
        begun = offered.filter(holders__gt="").exclude(holders__contains=_mark(member))
        left = with_checks(member, offered.filter(holders="").count() + begun.count() + len(in_the_way_of(member)))
        left += assignments.filter(state=State.OPEN).exclude(exercise=Exercise.PRACTICE).count()
        left += _skipped(member).count() + (practice_left(member) if member.project.practice_items else 0)
    return LabellingProgress(assignments.filter(state=State.LABELLED).count(), left, _pace(member))


def sample_progress(member: Member) -> LabellingProgress | None:
    """The same among the items that were put first, while this person can be given any of them."""
    assignments = _mine(member)
    ahead = Item.objects.filter(member.within_limit(), project=member.project, priority__gt=0)
    # The bound on holders, which all meet, has SQLite read the queue's index alone.
    offered = ahead.filter(offered=True, holders__gte="").exclude(holders__contains=_mark(member))
    in_hand = assignments.filter(state=State.OPEN)
    of_a_sample = in_hand.filter(exercise="", item__priority__gt=0).values_list("item__priority", flat=True)
    priorities = [offered.aggregate(lowest=Min("priority"))["lowest"], *of_a_sample]
    if not member.takes_items or member.failed_practice or not any(priorities):
        return None
    # Samples that this person finished earlier have a lower priority than any of what is left.
    lowest = min(filter(None, priorities))
    labelled = assignments.filter(state=State.LABELLED)
    of_sample = labelled.filter(exercise="", item__priority__gte=lowest)
    done, left = of_sample.count(), with_checks(member, offered.count()) + len(of_a_sample)
    if member.project.check_share:
        # A check that left the counts as they were would give itself away.
        since = assignments.filter(exercise="").exclude(item__priority__gte=lowest).aggregate(last=Max("pk", default=0))
        done += labelled.filter(exercise=Exercise.CHECK, pk__gt=since["last"]).count()
        checks = in_hand.filter(exercise=Exercise.CHECK)
        # One that is reserved beyond the sample's end is no part of it.
        left += (checks if priorities[0] else checks.filter(ahead=False)).count()
    has_picks = ahead.filter(priority__gte=lowest, drawn=False).exists()
    return LabellingProgress(done, left, _pace(member), sample=True, has_picks=has_picks)


def _pace(member: Member) -> float | None:
    recent = member.annotator.labels.filter(seconds__lt=MAX_PAUSE).order_by("-pk")[:21]
    times = sorted(seconds or 0 for seconds in recent.values_list("seconds", flat=True))
    return times[len(times) // 2] if times[2:] else None
