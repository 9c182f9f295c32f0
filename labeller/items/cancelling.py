"""Taking back a round that nobody has worked in. Each function is safe to repeat."""

from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.utils import timezone

from labeller.db.batches import among
from labeller.db.locking import locked
from labeller.db.slices import Step
from labeller.errors import InvalidInput
from labeller.items.cases import DRAWING, SAMPLED, release_drawn
from labeller.items.rounds import current_round, queued_again, standing_reviews
from labeller.items.settling import SETTLING, settle
from labeller.models import Assignment, Case, Comment, Draw, Label, Member, Project, Round, Ruling, Skip
from labeller.models.labels import asks_in
from labeller.models.projects import Dimension

BEGUN = "Someone has begun this round, so it stays."


def is_untouched(round: Round, member: Member) -> bool:
    """Anyone else who holds one of its items has begun: they may be writing a note. A reserved one is unread."""
    in_hand = Assignment.objects.filter(state=Assignment.State.OPEN, ahead=False).exclude(annotator=member.annotator)
    if round.kind == Round.Kind.ANNOTATION:
        skips = Skip.objects.filter(asks_in(round.pk, "assignment__asks"))
        return not (round.labels.exists() or skips.exists() or in_hand.filter(asks_in(round.pk)).exists())
    cases = round.draws.values("case")
    work: list[QuerySet[Assignment | Comment | Label | Ruling | Skip]] = [
        in_hand.filter(case__in=cases),
        Label.objects.filter(case__in=cases),
        Ruling.objects.filter(case__in=cases),
        Comment.objects.filter(case__in=cases),
        Skip.objects.filter(assignment__case__in=cases),
    ]
    return not any(rows.exists() for rows in work)


def cancel_review_round(*, member: Member, dimension: Dimension, number: int) -> None:
    with locked(dimension):
        round = dimension.rounds.filter(kind=Round.Kind.REVIEW, number=number, number__gt=0).first()
        if round is None:
            return
        if not is_untouched(round, member):
            raise InvalidInput(BEGUN)
        DRAWING.abandon(dimension.project, round_id=round.pk)
        _close_cases(round)
        CANCELLING.apply(dimension.project, list(round.draws.values_list("case__item", flat=True)), round_id=round.pk)


def _close_cases(round: Round) -> None:
    """Leave a round no open case, so that nobody can do work in it that its deletion would take away."""
    other_draws = Draw.objects.filter(case=OuterRef("pk")).exclude(round=round)
    # A later round that drew one of its cases keeps it.
    round.cases.filter(Exists(other_draws)).update(round=Subquery(other_draws.order_by("-pk").values("round")[:1]))
    still_open = round.cases.filter(state=Case.State.OPEN)
    # One that has been flagged since, or is in conflict, is wanted all the same.
    still_open.exclude(reason__in=SAMPLED).update(round=standing_reviews(round.dimension.project)[round.dimension_id])
    still_open.update(state=Case.State.DROPPED, closed_at=timezone.now())


def _cancel_slice(project: Project, item_ids: list[int], round_id: int) -> None:
    cases = Case.objects.filter(among(Case.objects.filter(item__in=item_ids).values_list("pk", flat=True)))
    drawn = Case.objects.filter(among(cases.filter(draws__round=round_id).values_list("pk", flat=True)))
    Draw.objects.filter(round=round_id, case__in=drawn).delete()
    drawn.filter(round=round_id).delete()
    release_drawn(drawn.filter(state=Case.State.OPEN))
    settle(project, item_ids)


def _delete_round(project: Project, round_id: int) -> None:
    Round.objects.filter(pk=round_id).delete()


CANCELLING = Step("cancel review", "Cancelling a review round", _cancel_slice, _delete_round)


def cancel_relabelling(*, member: Member, dimension: Dimension, number: int) -> None:
    """Take the items that were queued again out of the queue. A round that began with a new rubric stays."""
    with locked(dimension):
        round = current_round(dimension)
        if round.number != number or number == 1:
            return
        if not is_untouched(round, member):
            raise InvalidInput(BEGUN)
        item_ids = list(dimension.states.filter(round=round).values_list("item", flat=True))
        Assignment.objects.filter(asks_in(round.pk), annotator__project=dimension.project).delete()
        dimension.states.filter(round=round).update(round=None)
        if dimension.rounds.filter(kind=round.kind, number=number - 1, rubric=round.rubric_id).exists():
            round.delete()
        SETTLING.apply(dimension.project, item_ids)


def relabelling_to_cancel(member: Member, dimension: Dimension) -> Round | None:
    round = current_round(dimension)
    return round if queued_again(dimension, round).exists() and is_untouched(round, member) else None
