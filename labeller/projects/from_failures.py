"""Turning a failure mode into a dimension of its own."""

from django.db.models import Exists, OuterRef, QuerySet

from labeller.db.batches import batches
from labeller.db.locking import locked
from labeller.errors import InvalidInput
from labeller.items.rounds import current_round
from labeller.items.settling import settle
from labeller.models import FailureMode, Label, Tag
from labeller.models.projects import Dimension
from labeller.projects.dimensions import add_dimension, dimension_named, plan_dimension
from labeller.projects.rubrics import RubricText
from labeller.scale import FAIL, PASS, Scale


def draft_rubric(mode: FailureMode) -> RubricText:
    """It quotes no note, since one may be about a held-out item."""
    project = mode.project
    what, described = "conversation" if project.grades_whole else "answer", f"{mode.description}\n\n".lstrip()
    alone = "Judge this alone, and ignore every other merit or fault."
    if project.is_pair:
        rule = f"Choose a tie if neither {what} shows this failure, or both show it as much."
        return RubricText(f"Which {what} better avoids “{mode.name}”?", f"{described}{rule} {alone}")
    rule = f"FAIL if the {what} shows this failure, and PASS if it does not."
    return RubricText(f"Is this {what} free of “{mode.name}”?", f"{rule}\n\n{described}{alone}")


def carried_tags(mode: FailureMode) -> QuerySet[Tag]:
    """Those that say a person found this failure in an answer.

    A model's tag does not, nor does the cause of a ruling that let the answer pass. A pair's names neither answer.
    """
    tags = mode.tags.standing().filter(by__isnull=False, item__redacted=False).exclude(ruling__value=PASS)
    return tags.none() if mode.project.is_pair else tags


def make_dimension(*, mode: FailureMode, name: str = "", rubric: RubricText | None = None) -> Dimension:
    """Each person's tags become their FAIL labels, which are not blind. Doing it again carries over newer tags."""
    with locked(project := mode.project):
        mode.refresh_from_db(fields=["dimension"])
        if mode.dimension_id:
            dimension = project.dimension_with(mode.dimension_id)
        else:
            if dimension_named(project, name or mode.name):
                raise InvalidInput(f"There is a dimension named {name or mode.name!r} already. Choose another name.")
            plan = plan_dimension(name or mode.name, Scale.declare(project.kind), rubric or draft_rubric(mode))
            dimension = add_dimension(project=project, plan=plan)
            mode.dimension, mode.proposed = dimension, False
            mode.save(update_fields=["dimension", "proposed"])
        _carry_over(mode, dimension)
    return dimension


def uncarried_tags(mode: FailureMode) -> QuerySet[Tag]:
    """A label that its author has given on the dimension is never overruled by their tag."""
    own = Label.objects.filter(item=OuterRef("item"), annotator=OuterRef("by"), dimension=mode.dimension_id or 0)
    return carried_tags(mode).filter(~Exists(own))


def _carry_over(mode: FailureMode, dimension: Dimension) -> None:
    usual = current_round(dimension).pk
    for batch in batches(sorted(set(uncarried_tags(mode).values_list("item", "by")))):
        rounds = dict(dimension.items.filter(pk__in=[item for item, _ in batch]).values_list("pk", "round"))
        said = {"dimension": dimension, "value": FAIL, "blind": False}
        Label.objects.bulk_create(
            Label(item_id=item, annotator_id=by, round_id=rounds[item] or usual, **said) for item, by in batch
        )
        settle(mode.project, rounds)
