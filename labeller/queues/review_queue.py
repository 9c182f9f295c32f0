"""The review queue: which case an adjudicator gets next. Two adjudicators never hold the same one."""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Exists, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from labeller.db.locking import locked
from labeller.errors import InvalidInput
from labeller.items.cases import open_cases
from labeller.items.exposure import annotated_by, exposed_to, needs_label_from
from labeller.models import Assignment, Case, Label, Member, Queue, Role, Skip
from labeller.queues.assignment import LEASE, draw_order, hand_over

State = Assignment.State
# After the blind label a case waits this long for its ruling before it goes to someone else.
RULING_LEASE = timedelta(hours=24)


def free_for(member: Member) -> QuerySet[Case]:
    """The open cases that nobody else holds."""
    unheld = Q(holder=None) | Q(holder=member.annotator) | Q(held_until__lt=timezone.now())
    return open_cases(member.project).filter(unheld)


def _seen_by(annotator_id: int) -> Q:
    return Q(exposed_to(annotator_id, "item")) | Q(annotated_by(annotator_id, "item"))


def better_left_to_others(member: Member) -> Q:
    """On cases: this member has labelled or seen the item, and another adjudicator has done neither."""
    others = member.project.members.exclude(pk=member.pk).exclude(role=Role.ANNOTATOR)
    fresh_eyes = Q(pk__in=[])
    for other in others.values_list("annotator", flat=True):
        fresh_eyes |= ~_seen_by(other)
    return _seen_by(member.annotator_id) & fresh_eyes


def _mine(member: Member) -> QuerySet[Assignment]:
    return Assignment.objects.filter(annotator=member.annotator, queue=Queue.REVIEW)


def _had(member: Member, *states: State) -> Exists:
    return Exists(_mine(member).filter(case=OuterRef("pk"), state__in=states))


def next_case(*, member: Member, unlabelled: bool = False, leave_to_others: bool = False) -> Assignment | None:
    """The case this person is on, or a new one: ranked ones, those they have never seen, and last those put off.

    `unlabelled` keeps to cases that lack their blind label, for a client that labels and does not rule.
    """
    with locked(member.project):
        cases = free_for(member).order_by("position")
        if unlabelled:
            answered = _had(member, State.LABELLED, State.DECLINED)
            cases = cases.filter(needs_label_from(member.annotator), ~answered, blind_label=None)
        begun = _had(member, State.OPEN), _had(member, State.LABELLED, State.DECLINED)
        new = cases.filter(~_had(member, State.SKIPPED))
        theirs = better_left_to_others(member)
        choices = [
            *(cases.filter(had) for had in begun),
            new.filter(position__lt=0),
            new.filter(~_seen_by(member.annotator_id)),
            new.filter(~theirs),
            *([] if leave_to_others else [new]),
            cases.filter(assignments__in=_mine(member).filter(state=State.SKIPPED)).order_by(
                "assignments__answered_at"
            ),
        ]
        case = next((case for choice in choices if (case := choice.first())), None)
        if case is None:
            _put_down(member)
            return None
        return _take(member, case)


def take_case(*, member: Member, case_id: int) -> Assignment:
    """Take a chosen case out of turn."""
    with locked(member.project):
        case = free_for(member).filter(pk=case_id).first()
        if case is None:
            raise InvalidInput("That case is closed, or another adjudicator is working on it.")
        return _take(member, case)


def _put_down(member: Member, keep: Case | None = None) -> None:
    held = _mine(member).filter(state=State.OPEN).exclude(case=keep)
    Case.objects.filter(pk__in=held.values("case"), holder=member.annotator).update(holder=None, held_until=None)
    held.update(state=State.LAPSED)


def _take(member: Member, case: Case) -> Assignment:
    _put_down(member, keep=case)
    assignment = assignment_for(member, case)
    if awaits_label(assignment):
        hold(case, member, LEASE)
        return hand_over(assignment)
    hold(case, member, RULING_LEASE)
    if assignment.state != State.DECLINED:
        assignment.state = State.LABELLED
    assignment.save()
    return assignment


def assignment_for(member: Member, case: Case) -> Assignment:
    """This person's assignment, unsaved if new. Going straight to the reveal keeps the order they labelled in."""
    if assignment := _mine(member).filter(case=case).first():
        assignment.case = case
        return assignment
    assignment = Assignment(
        annotator=member.annotator,
        item_id=case.item_id,
        round_id=case.round_id,
        case=case,
        queue=Queue.REVIEW,
        order=draw_order(member.project),
        handed_at=timezone.now(),
    )
    if not awaits_label(assignment) and (label := own_label(assignment)) and label.order:
        assignment.order = label.order
    return assignment


def hold(case: Case, member: Member, lease: timedelta) -> None:
    case.holder, case.held_until = member.annotator, timezone.now() + lease
    case.save(update_fields=["holder", "held_until"])


def own_label(assignment: Assignment) -> Label | None:
    """This person's label in the case, or failing that their last annotation of its item."""
    labels = Label.objects.filter(item=assignment.item_id, annotator=assignment.annotator_id).order_by("-pk")
    return labels.filter(case=assignment.case_id).first() or labels.filter(case=None).first()


def awaits_label(assignment: Assignment) -> bool:
    """Whether the reveal is still closed to this person. Flagging an item that cannot be labelled opens it too."""
    me = assignment.annotator
    labelled = Exists(Label.objects.filter(case=OuterRef("pk"), annotator=me))
    flagged = Exists(Skip.objects.filter(assignment=assignment.pk or 0, flagged=True))
    return Case.objects.filter(needs_label_from(me), ~labelled, ~flagged, pk=assignment.case_id or 0).exists()


def put_off(*, member: Member, assignment: Assignment) -> None:
    """Give a case back. It goes to someone else, or returns at the end."""
    with locked(member.project):
        Case.objects.filter(pk=assignment.case_id or 0, holder=member.annotator).update(holder=None, held_until=None)
        in_hand = Assignment.objects.filter(pk=assignment.pk).exclude(state=State.SKIPPED)
        in_hand.update(state=State.SKIPPED, answered_at=timezone.now())


@dataclass(frozen=True)
class ReviewProgress:
    done: int
    left: int

    @property
    def total(self) -> int:
        return self.done + self.left

    @property
    def number(self) -> int:
        return min(self.done + 1, self.total)


def review_progress(member: Member) -> ReviewProgress:
    """The open cases, and those decided since the oldest of them was opened."""
    waiting = open_cases(member.project)
    since = waiting.aggregate(since=Min("created_at"))["since"] or timezone.now()
    decided = member.project.cases.filter(state__in=[Case.State.RULED, Case.State.CONFIRMED], closed_at__gte=since)
    return ReviewProgress(decided.count(), waiting.count())
