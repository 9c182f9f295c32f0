"""Answering an assignment, in either queue: a label, a skip or a flag."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import Http404
from django.utils import timezone

from labeller.content import checklists
from labeller.content.corrections import checked_correction
from labeller.content.marks import Mark, as_stored, checked, with_known_types
from labeller.db.locking import locked
from labeller.db.prepared import first, insert_all, prepared, set_fields
from labeller.errors import InvalidInput, Stale
from labeller.items import notes
from labeller.items.cases import raise_cases
from labeller.items.exposure import expose
from labeller.items.reservations import refuse_if_taken, withdraw_twins
from labeller.items.rounds import is_finished_for
from labeller.items.settling import settle
from labeller.models import Assignment, Case, Exercise, Exposure, Item, Label, Member, Queue, Skip
from labeller.models.labels import stored_token
from labeller.models.projects import Dimension
from labeller.queues.adjudication import take_blind_label
from labeller.queues.asks import Ask, asks_of, latest_labels
from labeller.queues.assignment import next_item
from labeller.queues.checks import review_if_most_miss
from labeller.queues.review_queue import next_case, put_off
from labeller.queues.shown import shown
from labeller.scale import NOT_APPLICABLE, PASS, Scale

State = Assignment.State
# A label, or for a checklist the answer to each criterion.
Choice = str | Sequence[bool | None]


@prepared
def _assignment(token: str, annotator_id: int) -> QuerySet[Assignment]:
    return Assignment.objects.filter(token=token, annotator=annotator_id)


@prepared
def _holder(token: str, user_id: int) -> QuerySet[Member]:
    members = Member.objects.select_related("project", "annotator")
    return members.filter(user=user_id, annotator__assignments__token=token)


@prepared
def _exposure(annotator_id: int, item_id: int) -> QuerySet[Exposure, Any]:
    """Whoever has seen an experiment's answer knows it in every other experiment that gives that answer too."""
    answers = Item.objects.filter(experiment__isnull=False)
    same_text = answers.filter(digest__in=answers.filter(pk=item_id).values("digest"))
    seen = Item.objects.filter(pk=item_id).values("pk").union(same_text.values("pk"), all=True)
    return Exposure.objects.filter(annotator=annotator_id, item__in=seen).order_by("-through").values_list("through")


def assignment_of(member: Member, token: str) -> Assignment:
    """Find this member's assignment by the token that their browser or script holds."""
    assignment = first(_assignment(stored_token(token), member.annotator_id))
    if assignment is None or (assignment.queue == Queue.REVIEW and not member.adjudicates):
        raise Http404("You have no such assignment. Its item may have been removed from the project.")
    assignment.annotator = member.annotator
    return assignment


def member_holding(user: User, token: str) -> Member:
    """Find the membership under which this user was handed an assignment, in whichever project."""
    member = first(_holder(stored_token(token), user.pk))
    if member is None:
        raise Http404("You have no such assignment.")
    return member


def next_in(*, member: Member, queue: str) -> Assignment | None:
    """The next thing for this person to label in a queue."""
    return next_case(member=member, unlabelled=True) if queue == Queue.REVIEW else next_item(member=member)


class Answer(NamedTuple):
    """What a person chose on one dimension. In a pair, the choice and the marks go by the order that they saw."""

    choice: Choice
    failed_criteria: Sequence[str] = ()
    marks: Sequence[Mark] = ()


def give_label(
    *,
    member: Member,
    assignment: Assignment,
    choice: Choice,
    note: str = "",
    failed_criteria: Sequence[str] = (),
    marks: Sequence[Mark] = (),
    correction: str = "",
    seconds: float | None = None,
    revision: int | None = None,
) -> Label:
    """Store the answer to an assignment that asks about one dimension. `give_labels` has the rules."""
    with locked(member.project):
        ask, *further_asks = asks_of(member, assignment)
        if further_asks:
            names = _names([ask, *further_asks])
            raise InvalidInput(f"This item takes an answer for each of these dimensions: {names}.")
        answers = {ask.dimension.pk: Answer(choice, failed_criteria, marks)}
        return give_labels(
            member=member,
            assignment=assignment,
            answers=answers,
            note=note,
            correction=correction,
            seconds=seconds,
            revision=revision,
        )[0]


def give_labels(
    *,
    member: Member,
    assignment: Assignment,
    answers: Mapping[int, Answer],
    note: str = "",
    correction: str = "",
    seconds: float | None = None,
    revision: int | None = None,
) -> list[Label]:
    """Store an answer for each dimension, by its primary key: all or none, however late they come.

    The same one sent again is not stored twice. A change is a new label, and is refused once its round is finished.
    It is refused too if the sender gives the `revision` that they saw, and the labels have moved on from it.
    """
    note = notes.checked(note)
    with locked(project := member.project):
        refuse_if_taken(member, assignment)
        asks = asks_of(member, assignment, retired=True)
        stored = latest_labels(assignment, asks)
        reading = _reading(member, assignment, note, correction, seconds)
        answered = _answered(member, assignment, asks, answers, stored)
        labels = [_label(ask, answers[ask.dimension.pk], stored.get(ask.dimension.pk), reading) for ask in answered]
        new_labels = [label for label in labels if label.pk is None]
        if new_labels:
            _refuse_if_stale(assignment, (stored[pk] for pk in answers if pk in stored), revision)
        # An import may have brought this person's label while they held the assignment, which is then still open.
        still_open = {ask.assignment for ask in answered if not _given_here(stored.get(ask.dimension.pk))}
        if still_open and assignment.state == State.LAPSED and assignment.purpose == Label.Purpose.ANNOTATION:
            withdraw_twins(assignment)
        for open_assignment in still_open:
            _close(open_assignment, State.LABELLED)
        insert_all(new_labels)
        if assignment.queue == Queue.REVIEW:
            for label in new_labels:
                take_blind_label(member, label)
        elif new_labels or still_open:
            settle(project, [assignment.item_id])
        if assignment.exercise == Exercise.CHECK and new_labels:
            review_if_most_miss(project, new_labels)
        elif assignment.exercise == Exercise.PRACTICE:
            expose(member=member, item_ids=[assignment.item_id], how=Exposure.How.PRACTICE)
    return labels


class _Reading(NamedTuple):
    """What all the labels of one save share.

    `exposed_through` is the primary key of the newest dimension that existed when this person was last shown the
    item's labels or verdicts, or 0. Their labels on later dimensions are still blind.
    """

    order: str
    note: str
    correction: str | None
    seconds: float
    at: datetime
    exposed_through: int


def _reading(member: Member, assignment: Assignment, note: str, correction: str, seconds: float | None) -> _Reading:
    now = timezone.now()
    if seconds is None or not math.isfinite(seconds) or seconds < 0:
        seconds = (now - assignment.handed_at).total_seconds()
    (exposed_through,) = first(_exposure(member.annotator_id, assignment.item_id)) or (0,)
    if correction := notes.unless_redacted(assignment.item_id, correction):
        correction = checked_correction(correction, shown(assignment, member.project))
    note = notes.unless_redacted(assignment.item_id, note)
    return _Reading(assignment.order, note, correction or None, seconds, now, exposed_through)


def _given_here(label: Label | None) -> bool:
    """Whether a label answered an assignment. One from a file or a tag has no order."""
    return label is not None and bool(label.order)


def _names(asks: Iterable[Ask]) -> str:
    return ", ".join(ask.dimension.name for ask in asks)


def revision_of(labels: Iterable[Label]) -> int:
    """A number that rises whenever an assignment's labels change. It is 0 before there is any."""
    return max((label.pk for label in labels), default=0)


def _refuse_if_stale(assignment: Assignment, stored: Iterable[Label], revision: int | None) -> None:
    if revision is not None and assignment.answered_at and revision_of(stored) > revision:
        raise Stale("You have labelled this item elsewhere, such as in another tab, and that label stands.")


def _answered(
    member: Member, assignment: Assignment, asks: list[Ask], answers: Mapping[int, Answer], stored: Mapping[int, Label]
) -> list[Ask]:
    """The asks that these answers are for. It refuses any that leave one open, unless that has a `stored` label."""
    if unasked := answers.keys() - {ask.dimension.pk for ask in asks}:
        late = _closed_meanwhile(member, assignment, unasked)
        if unasked - {ask.dimension.pk for ask in late}:
            raise InvalidInput(f"You were asked about these alone: {_names(asks)}.")
        asks = asks + late
    has_answer = {*answers, *stored}
    if lacking := [ask for ask in asks if ask.dimension.pk not in has_answer and not ask.dimension.retired]:
        raise InvalidInput(f"An item's answers are saved together, and these are missing: {_names(lacking)}.")
    if not answers:
        raise InvalidInput("No answer was given.")
    return [ask for ask in asks if ask.dimension.pk in answers]


def _closed_meanwhile(member: Member, assignment: Assignment, dimension_ids: Iterable[int]) -> list[Ask]:
    """The asks of cases that someone closed while this page was open. Their answers are kept all the same."""
    if assignment.queue != Queue.REVIEW:
        return []
    siblings = Assignment.objects.filter(
        item=assignment.item_id, annotator=member.annotator, case__dimension__in=dimension_ids
    )
    newest = {}
    for sibling in siblings.order_by("pk"):
        if case := sibling.case:
            newest[case.dimension_id] = Ask(member.project.dimension_with(case.dimension_id), case.round_id, sibling)
    return list(newest.values())


def _label(ask: Ask, answer: Answer, stored: Label | None, reading: _Reading) -> Label:
    """Check an answer, and give it as an unsaved label. If it only repeats the `stored` label, give that."""
    dimension, assignment = ask.dimension, ask.assignment
    scale = dimension.scale
    if stored and stored.value == NOT_APPLICABLE:
        # That choice may have been switched off since, and its note must still be open to editing.
        scale = replace(scale, optional=True)
    try:
        value = _stored_value(scale, answer.choice, ask, reading.order)
        criteria = _checked_criteria(dimension, value, answer.failed_criteria)
        marks = _checked_marks(dimension, assignment, answer.marks) if answer.marks else None
    except InvalidInput as rejection:
        raise InvalidInput(dimension.about(str(rejection)), code=rejection.code) from None
    if stored and (stored.value, stored.failed_criteria, stored.marks) == (value, criteria, marks):
        if (stored.note, stored.correction) == (reading.note, reading.correction):
            return stored
    elif stored and assignment.exercise == Exercise.PRACTICE:
        raise InvalidInput("You have seen this item's gold, so your answer stays as it is.", code="gold_was_shown")
    elif _given_here(stored) and is_finished_for(assignment, dimension.pk):
        raise InvalidInput(
            dimension.about("That label's round is finished, so it cannot be changed."), code="round_finished"
        )
    return Label(
        item_id=assignment.item_id,
        annotator_id=assignment.annotator_id,
        dimension_id=dimension.pk,
        round_id=ask.round_id,
        purpose=assignment.purpose,
        case_id=assignment.case_id,
        value=value,
        order=reading.order,
        # It is blind unless this dimension already existed when they were last shown the item's labels.
        blind=dimension.pk > reading.exposed_through,
        failed_criteria=criteria,
        marks=marks,
        note=reading.note,
        correction=reading.correction,  # type: ignore[misc]
        seconds=reading.seconds,
        created_at=reading.at,
    )


def _stored_value(scale: Scale, choice: Choice, ask: Ask, order: str) -> str:
    if scale.checklist:
        return checklists.stored_answer(scale, choice, len(shown(ask.assignment, ask.dimension.project).checklist))
    return scale.stored(checklists.one_label(choice), order)


def _checked_marks(dimension: Dimension, assignment: Assignment, marks: Sequence[Mark]) -> list[Mark] | None:
    if notes.is_redacted(assignment.item_id):
        return None
    in_view = checked(marks, shown(assignment, dimension.project))
    return as_stored(with_known_types(in_view, dimension.mark_types), assignment.order)


def skip(
    *,
    member: Member,
    assignment: Assignment,
    flag: bool = False,
    note: str = "",
    token: str = "",
    revision: int | None = None,
) -> None:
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
            _refuse_if_stale(assignment, latest_labels(assignment, asks_of(member, assignment)).values(), revision)
            keep_note(member=member, assignment=assignment, note=note)
            return
        # One that was never answered can hold only a note.
        skipped_before = assignment.answered_at is not None and assignment.skips.exists()
        asks = asks_of(member, assignment)
        together = list(dict.fromkeys([assignment, *(ask.assignment for ask in asks)]))
        Skip.objects.bulk_create(Skip(assignment=sibling, flagged=flag, note=note) for sibling in together)
        if assignment.queue == Queue.REVIEW and not flag:
            put_off(member=member, assignment=assignment)
            return
        for sibling in together:
            if sibling.state != State.LABELLED:
                _close(sibling, State.DECLINED if flag or skipped_before else State.SKIPPED)
        if assignment.queue == Queue.LABEL:
            if flag and not notes.is_redacted(assignment.item_id):
                raise_cases(
                    member.project, {(assignment.item_id, ask.dimension.pk): Case.Reason.FLAGGED for ask in asks}
                )
            settle(member.project, [assignment.item_id])


def revise_note(
    *,
    member: Member,
    assignment: Assignment,
    note: str,
    beside: Mapping[int, Answer],
    correction: str = "",
    revision: int | None = None,
) -> list[Label]:
    """Save what was written and marked beside earlier answers, by dimension. Their choices stay as they are.

    Gives the labels as they then stand.
    """
    with locked(project := member.project):
        asks = asks_of(member, assignment)
        labels = latest_labels(assignment, asks)
        if len(labels) < len(asks):
            keep_note(member=member, assignment=assignment, note=note)
            return list(labels.values())
        answers = {}
        for pk, label in labels.items():
            choice = project.dimension_with(pk).scale.shown(label.value, assignment.order)
            answers[pk] = beside.get(pk, Answer(""))._replace(choice=choice)
        seconds = next(iter(labels.values())).seconds
        return give_labels(
            member=member,
            assignment=assignment,
            answers=answers,
            note=note,
            correction=correction,
            seconds=seconds,
            revision=revision,
        )


def keep_note(*, member: Member, assignment: Assignment, note: str) -> None:
    """Store a new note whose step changes nothing else, such as a second skip or a label that found its place taken."""
    with locked(member.project):
        note = notes.unless_redacted(assignment.item_id, notes.checked(note))
        written = [label.note for label in latest_labels(assignment, asks_of(member, assignment)).values()]
        if note and note not in written and not assignment.skips.filter(note=note).exists():
            Skip.objects.create(assignment=assignment, note=note)


def _close(assignment: Assignment, state: State) -> None:
    assignment.state, assignment.answered_at, assignment.ahead = state, timezone.now(), False
    set_fields(Assignment, [assignment.pk], state=state, answered_at=assignment.answered_at, ahead=False)


def _checked_criteria(dimension: Dimension, value: str, failed: Sequence[str]) -> list[str]:
    """The failed criteria in order. Any version's will do, since the rubric may be edited while a page is open."""
    if not failed:
        return []
    if value == PASS:
        raise InvalidInput("An answer that passes has no failed criteria.", code="criteria_on_pass")
    rubrics = dimension.rubrics.order_by("-version")
    criteria = list(dict.fromkeys(name for rubric in rubrics for name in rubric.criterion_names))
    if unknown := [name for name in failed if name not in criteria]:
        raise InvalidInput(
            f"{unknown[0]!r} is not one of the rubric's criteria: {', '.join(criteria) or 'it has none'}."
        )
    return [name for name in criteria if name in failed]
