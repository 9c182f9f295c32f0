"""Turning a failure mode into a dimension of its own."""

from labeller.db.locking import locked
from labeller.errors import InvalidInput
from labeller.items.tag_labels import follow_tags
from labeller.models import FailureMode
from labeller.models.projects import Dimension
from labeller.projects.dimensions import add_dimension, dimension_named, plan_dimension
from labeller.projects.rubrics import RubricText
from labeller.scale import Scale


def draft_rubric(mode: FailureMode) -> RubricText:
    """It quotes no note, since one may be about a held-out item."""
    project = mode.project
    what, described = "conversation" if project.grades_whole else "answer", f"{mode.description}\n\n".lstrip()
    alone = "Judge this alone, and ignore every other merit or fault."
    if project.is_pair:
        rule = f"Choose a tie if neither {what} shows this failure, or both show it as much."
        return RubricText(f"Which {what} better avoids “{mode.name}”?", f"{described}{rule} {alone}")
    rule = f"FAIL if the {what} shows the failure “{mode.name}”, and PASS if it does not."
    return RubricText(f"Is this {what} free of “{mode.name}”?", f"{rule}\n\n{described}{alone}")


def make_dimension(*, mode: FailureMode, name: str = "", rubric: RubricText | None = None) -> Dimension:
    """Each person's tags become their FAIL labels, which are not blind. It is safe to repeat."""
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
        follow_tags(mode)
    return dimension
