"""Finding and numbering a project's rounds."""

from django.db.models import QuerySet

from labeller.models import Project, Round
from labeller.prepared import prepared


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
