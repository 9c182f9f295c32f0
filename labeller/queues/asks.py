"""What an assignment asks: its dimensions, their rubrics, and what its holder has answered so far."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import QuerySet

from labeller.db.prepared import prepared
from labeller.models import Assignment, Label, Member, Queue, Rubric
from labeller.models.labels import IN_ORDER
from labeller.models.projects import Dimension
from labeller.projects.rubrics import current_rubrics, rubrics_of
from labeller.queues.review_queue import to_label


@prepared
def _own_labels(item_id: int, annotator_id: int) -> QuerySet[Label]:
    return Label.objects.filter(item=item_id, annotator=annotator_id).order_by(IN_ORDER)


class Ask(NamedTuple):
    """One dimension of an assignment. In review each has its own case, and so its own assignment."""

    dimension: Dimension
    round_id: int
    assignment: Assignment


def asks_of(member: Member, assignment: Assignment, *, retired: bool = False) -> list[Ask]:
    """What its page asks. With `retired`, also what it did before a dimension was retired."""
    known = {one.pk: one for one in member.project.every_dimension}
    if assignment.queue == Queue.REVIEW:
        asks = [Ask(known[one.case.dimension_id], one.case.round_id, one) for one in to_label(assignment) if one.case]
    else:
        asks = [Ask(known[pk], round_id, assignment) for pk, round_id in assignment.rounds.items() if pk in known]
    return asks if retired else [ask for ask in asks if not ask.dimension.retired] or asks


def latest_labels(assignment: Assignment, asks: Sequence[Ask]) -> dict[int, Label]:
    """This person's newest answer to each, by dimension."""
    wanted = {(ask.dimension.pk, ask.assignment.case_id or 0): ask for ask in asks}
    return {
        label.dimension_id: label
        for label in _own_labels(assignment.item_id, assignment.annotator_id)
        if (ask := wanted.get((label.dimension_id, label.case_id or 0)))
        and (label.case_id or label.round_id == ask.round_id)
    }


def rubrics_for(asks: Sequence[Ask]) -> list[Rubric]:
    """The versions to label by: an annotation's round pins one, and review uses the newest."""
    if asks[0].assignment.queue == Queue.REVIEW:
        return current_rubrics([ask.dimension for ask in asks])
    pinned = rubrics_of([ask.round_id for ask in asks])
    return [pinned[ask.dimension.pk] for ask in asks]
