"""Finding and numbering a project's rounds, and when one is finished."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from labeller.db.prepared import prepared
from labeller.models import Assignment, Item, Label, Project, Queue, Round


@prepared
def _newest(project_id: int, kind: str) -> QuerySet[Round]:
    return Round.objects.filter(project=project_id, kind=kind).order_by("-number")[:1]


def current_round(project: Project) -> Round:
    """The annotation round that untouched items join."""
    return _newest(project.pk, Round.Kind.ANNOTATION.value)[0]


def standing_review(project: Project) -> Round:
    """The review round of cases that open by themselves."""
    return project.rounds.get(kind=Round.Kind.REVIEW, number=0)


def new_round(project: Project, kind: Round.Kind) -> Round:
    """The next round, under the newest rubric. Call it with the project locked."""
    number = _newest(project.pk, kind.value)[0].number + 1
    return Round.objects.create(project=project, kind=kind, number=number, rubric=project.rubrics.latest("version"))


def queued_again(round: Round) -> QuerySet[Item]:
    """The items that are in this round after being labelled in an earlier one."""
    earlier = Label.objects.annotations().filter(item=OuterRef("pk"), round__lt=round.pk)
    return Item.objects.filter(Exists(earlier), project=round.project_id, round=round)


def is_finished_for(assignment: Assignment) -> bool:
    """Whether an answered annotation is fixed, because a later round has begun since, or has its item or its author.

    A part-labelled item finishes in its own round, so a slip on one can be mended until its author moves on.
    """
    if assignment.queue != Queue.LABEL or assignment.answered_at is None:
        return False
    since = Assignment.objects.filter(
        annotator=assignment.annotator_id, queue=Queue.LABEL, answered_at__gt=assignment.answered_at
    )
    moved_on = (
        Q(created_at__gt=assignment.answered_at)
        | Q(Exists(since.filter(round=OuterRef("pk"))))
        | Q(Exists(Item.objects.filter(pk=assignment.item_id, round=OuterRef("pk"))))
    )
    rounds = Round.objects.filter(project=assignment.annotator.project_id, kind=Round.Kind.ANNOTATION)
    return rounds.filter(moved_on, pk__gt=assignment.round_id).exists()
