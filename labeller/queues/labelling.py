"""Answering an assignment, in either queue: a label, a skip or a flag."""

import math
from collections.abc import Sequence

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import Http404
from django.utils import timezone

from labeller.db.locking import locked
from labeller.db.prepared import first, insert, prepared, set_fields
from labeller.errors import InvalidInput
from labeller.items import notes
from labeller.items.cases import raise_cases
from labeller.items.rounds import is_finished_for
from labeller.items.settling import settle
from labeller.models import Assignment, Case, Exposure, Label, Member, Queue, Skip
from labeller.models.labels import stored_token
from labeller.queues.adjudication import take_blind_label
from labeller.queues.assignment import next_item
from labeller.queues.review_queue import next_case, put_off
from labeller.scale import PASS

State = Assignment.State


@prepared
def _assignment(token: str, annotator_id: int) -> QuerySet[Assignment]:
    return Assignment.objects.filter(token=token, annotator=annotator_id)


@prepared
def _holder(token: str, user_id: int) -> QuerySet[Member]:
    members = Member.objects.select_related("project", "annotator")
    return members.filter(user=user_id, annotator__assignments__token=token)


@prepared
def _newest_label(item_id: int, annotator_id: int, round_id: int, case_id: int | None) -> QuerySet[Label]:
    return Label.objects.filter(item=item_id, annotator=annotator_id, round=round_id, case=case_id).order_by("-pk")[:1]


@prepared
def _exposure(annotator_id: int, item_id: int) -> QuerySet[Exposure]:
    return Exposure.objects.filter(annotator=annotator_id, item=item_id)


def assignment_of(member: Member, token: str) -> Assignment:
    assignment = first(_assignment(stored_token(token), member.annotator_id))
    if assignment is None or (assignment.queue == Queue.REVIEW and not member.adjudicates):
        raise Http404("You have no such assignment.")
    assignment.annotator = member.annotator
    return assignment


def member_holding(user: User, token: str) -> Member:
    member = first(_holder(stored_token(token), user.pk))
    if member is None:
        raise Http404("You have no such assignment.")
    return member


def next_in(*, member: Member, queue: str) -> Assignment | None:
    """The next thing for this person to label in a queue."""
    return next_case(member=member, unlabelled=True) if queue == Queue.REVIEW else next_item(member=member)


def latest_label(assignment: Assignment) -> Label | None:
    return first(_newest_label(assignment.item_id, assignment.annotator_id, assignment.round_id, assignment.case_id))


def give_label(
    *,
    member: Member,
    assignment: Assignment,
    choice: str,
    note: str = "",
    failed_criteria: Sequence[str] = (),
    seconds: float | None = None,
) -> Label:
    """Store a label, however late it comes. The same one sent again is not stored twice.

    A change is a new label, and is refused once its round is finished.
    """
    project = member.project
    value = project.scale.stored(choice, assignment.order)
    note, criteria = notes.checked(note), _checked_criteria(assignment, value, failed_criteria)
    with locked(project):
        note = notes.unless_redacted(assignment.item_id, note)
        last = latest_label(assignment)
        # An import may have brought this person's label while they held the assignment, which is then still open.
        if last is None or not last.order:
            _answer(assignment, State.LABELLED)
        if last and (last.value, last.note, last.failed_criteria) == (value, note, criteria):
            return last
        if (
            last
            and last.order
            and (last.value, last.failed_criteria) != (value, criteria)
            and is_finished_for(assignment)
        ):
            raise InvalidInput("That label's round is finished, so it cannot be changed.")
        now = timezone.now()
        timed = seconds is not None and math.isfinite(seconds) and seconds >= 0
        label = Label(
            item_id=assignment.item_id,
            annotator=member.annotator,
            round_id=assignment.round_id,
            case_id=assignment.case_id,
            value=value,
            order=assignment.order,
            blind=not _exposure(member.annotator_id, assignment.item_id),
            seconds=seconds if timed else (now - assignment.handed_at).total_seconds(),
            failed_criteria=criteria,
            note=note,
        )
        insert(label)
        if assignment.queue == Queue.REVIEW:
            take_blind_label(member, label)
        else:
            settle(project, [assignment.item_id])
    return label


def skip(*, member: Member, assignment: Assignment, flag: bool = False, note: str = "", token: str = "") -> None:
    """Pass an item by. Skipped once, it may come back; skipped twice or flagged, it does not. A flag opens a case.

    `token` is the one that was sent. The last item comes back at once, so its state cannot tell that a skip is resent.
    """
    note = notes.checked(note)
    with locked(member.project):
        note = notes.unless_redacted(assignment.item_id, note)
        assignment.refresh_from_db(fields=["state", "answered_at"])
        unanswered = assignment.state in (State.OPEN, State.LAPSED) and token in ("", assignment.handed_token)
        if flag and assignment.skips.filter(flagged=True, note=note).exists():
            return
        if not (flag or unanswered):
            _keep_note(assignment, note)
            return
        skipped_before = assignment.skips.exists()
        Skip.objects.create(assignment=assignment, flagged=flag, note=note)
        if assignment.queue == Queue.REVIEW and not flag:
            put_off(member=member, assignment=assignment)
            return
        if assignment.state != State.LABELLED:
            _answer(assignment, State.DECLINED if flag or skipped_before else State.SKIPPED)
        if assignment.queue == Queue.LABEL:
            if flag and not notes.is_redacted(assignment.item_id):
                raise_cases(member.project, {assignment.item_id: Case.Reason.FLAGGED})
            settle(member.project, [assignment.item_id])


def revise_note(*, member: Member, assignment: Assignment, note: str, failed_criteria: Sequence[str]) -> None:
    """Save what was written beside an earlier answer, which itself stays as it is."""
    with locked(member.project):
        if label := latest_label(assignment):
            choice = member.project.scale.shown(label.value, assignment.order)
            give_label(
                member=member,
                assignment=assignment,
                choice=choice,
                note=note,
                failed_criteria=failed_criteria,
                seconds=label.seconds,
            )
        else:
            _keep_note(assignment, notes.unless_redacted(assignment.item_id, notes.checked(note)))


def _keep_note(assignment: Assignment, note: str) -> None:
    """Skipping what was answered already changes nothing, but a new note is not thrown away."""
    label = latest_label(assignment)
    if note and note != (label and label.note) and not assignment.skips.filter(note=note).exists():
        Skip.objects.create(assignment=assignment, note=note)


def _answer(assignment: Assignment, state: State) -> None:
    assignment.state, assignment.answered_at = state, timezone.now()
    set_fields(Assignment, [assignment.pk], state=state, answered_at=assignment.answered_at)


def _checked_criteria(assignment: Assignment, value: str, failed: Sequence[str]) -> list[str]:
    """The failed criteria in order. Any version's will do, since the rubric may be edited while a page is open."""
    if not failed:
        return []
    if value == PASS:
        raise InvalidInput("An answer that passes has no failed criteria.")
    rubrics = assignment.annotator.project.rubrics.order_by("-version")
    known = list(dict.fromkeys(name for rubric in rubrics for name in rubric.criterion_names))
    if unknown := [name for name in failed if name not in known]:
        raise InvalidInput(f"{unknown[0]!r} is not one of the rubric's criteria: {', '.join(known) or 'it has none'}.")
    return [name for name in known if name in failed]
