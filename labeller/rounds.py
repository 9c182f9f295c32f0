"""Finding and numbering a project's rounds."""

from labeller.models import Project, Round


def current_round(project: Project) -> Round:
    """The annotation round that untouched items join."""
    return project.rounds.filter(kind=Round.Kind.ANNOTATION).latest("number")


def standing_review(project: Project) -> Round:
    """The review round of cases that open by themselves."""
    return project.rounds.get(kind=Round.Kind.REVIEW, number=0)


def new_round(project: Project, kind: Round.Kind) -> Round:
    """The next round, under the newest rubric. Call it with the project locked."""
    number = project.rounds.filter(kind=kind).latest("number").number + 1
    return Round.objects.create(project=project, kind=kind, number=number, rubric=project.rubrics.latest("version"))
