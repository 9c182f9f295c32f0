"""A new project from an old one: the same items, perhaps under another rubric."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from django.contrib.auth.models import User

from labeller.db.batches import batches
from labeller.errors import InvalidInput
from labeller.exporting.items import item_sheet
from labeller.files.table import Row
from labeller.importing.imports import add_rows
from labeller.importing.lease import Progress
from labeller.importing.mapping.carried import CARRIED, Declared
from labeller.importing.mapping.columns import ANNOTATOR_MARKS, of_a_dimension, personal
from labeller.items.exposure import expose
from labeller.models import Annotator, Exposure, Item, Project, Role
from labeller.models.items import USABLE
from labeller.models.projects import UNNAMED, Dimension
from labeller.projects.members import join, set_labelling
from labeller.projects.rubrics import RubricText, current_rubric, current_rubrics, default_rubric
from labeller.projects.setup import DimensionPlan, Rules, create_project
from labeller.scale import Scale
from labeller.text.wording import counted


@dataclass(frozen=True)
class Copy:
    project: Project
    sentence: str


@dataclass(frozen=True)
class Rows:
    """Rows that an import can read several times, without all being held in memory."""

    read: Callable[[], Iterator[Row]]

    def __iter__(self) -> Iterator[Row]:
        return self.read()


def rubric_for_copy(source: Dimension, *, criterion: str = "", instruction: str = "") -> RubricText:
    """The source's rubric narrowed to one criterion, or with another instruction. Its reference text comes along."""
    rubric = RubricText.of(current_rubric(source))
    if criterion:
        found = next((c for c in rubric.criteria if c["name"].casefold() == criterion.strip().casefold()), None)
        if found is None:
            names = ", ".join(c["name"] for c in rubric.criteria) or "none yet"
            raise InvalidInput(f"The rubric has no criterion {criterion!r}. Its criteria are: {names}.")
        asked = default_rubric(source.scale).instruction.removesuffix("?")
        guidelines = (
            f"Judge this criterion alone, and ignore every other merit or fault. {found.get('description', '')}"
        )
        rubric = RubricText(f"{asked} on “{found['name']}”?", guidelines.strip(), reference=rubric.reference)
    elif instruction.strip():
        rubric = RubricText(instruction, reference=rubric.reference)
    return replace(rubric, instruction=instruction.strip() or rubric.instruction)


def copy_items(
    *,
    dimensions: Sequence[Dimension],
    name: str,
    rubric: RubricText | None = None,
    scale: Scale | None = None,
    with_labels: bool = False,
    original_gold: Mapping[Dimension, Mapping[int, str]] | None = None,
    by: User | None = None,
    progress: Progress | None = None,
) -> Copy:
    """Labels and gold answer the old rubric's question, so they stay behind unless `with_labels` is set.

    With them goes `original_gold`: what items had before judges prompted a change. Another `rubric` or `scale` is for
    a copy of one dimension.
    """
    source, several = dimensions[0].project, len(dimensions) > 1
    if several and (rubric or scale):
        raise InvalidInput("Another rubric or scale is for a copy of one dimension. Name it (--dimension NAME).")
    if scale and (scale.kind != source.kind or (with_labels and scale != replace(dimensions[0].scale, optional=False))):
        raise InvalidInput("A copy holds the same kind of item, and keeps labels and gold only on the same scale.")
    plans = [
        replace(plan, name=plan.name if several else UNNAMED, rubric=rubric or RubricText.of(own))
        for plan, own in zip(Declared.of(dimensions, named=True).plans, current_rubrics(dimensions), strict=True)
    ]
    if scale and not with_labels and scale != plans[0].scale:
        rule = plans[0].gold_rule.replace(Dimension.GoldRule.MEDIAN, Dimension.GoldRule.MAJORITY)
        plans = [DimensionPlan(UNNAMED, scale, plans[0].rubric, rule)]
    sheet = item_sheet({one: (original_gold or {}).get(one, {}) for one in dimensions}, named=several)
    item_ids = sorted({pk for one in dimensions for pk in one.items.filter(USABLE).values_list("pk", flat=True)})
    if not item_ids:
        raise InvalidInput("This project has no items to copy. Import some first.")
    answers = {"gold", "gold_source", "not_blind", *ANNOTATOR_MARKS, *CARRIED}
    answers |= {column for column in sheet.columns if personal(column) or of_a_dimension(column)}

    def rows() -> Iterator[Row]:
        for batch in batches(item_ids):
            for row in sheet.rows(batch):
                yield row if with_labels else {column: row[column] for column in row if column not in answers}

    project = filled(source, name, plans, Rows(rows), by, progress)
    if with_labels:
        Project.objects.filter(pk=project.pk).update(sampling=source.sampling)
    bring_members(source, project, lambda key: [key])
    left_out = source.items.count() - len(item_ids)
    rest = f" Left out as excluded or redacted: {counted(left_out, 'item')}." if left_out else ""
    return Copy(project, f"Copied {counted(len(item_ids), 'item')} to {project.slug}.{rest}")


def filled(
    source: Project, name: str, plans: list[DimensionPlan], rows: Rows, by: User | None, progress: Progress | None
) -> Project:
    project = create_project(
        name=name, scale=plans[0].scale, rules=Rules.of(source.dimension), dimensions=plans, grade=source.graded
    )
    try:
        # Ahead of any labels, which then belong to the same accounts.
        people = source.annotators.filter(member__isnull=False).values("name", "user_id", "simulated", "set_aside")
        Annotator.objects.bulk_create(Annotator(project=project, **person) for person in people)
        add_rows(project=project, rows=rows, by=by, name=f"Items of {source.name}", progress=progress)
    except BaseException:
        if not project.items.exists():
            project.delete()
        raise
    return project


def bring_members(source: Project, project: Project, copies_of: Callable[[str], list[str]]) -> None:
    """Whoever has seen an item's labels and metadata has seen its copy's: the id, models and defect are the same."""
    for old in source.members.select_related("user").order_by("pk"):
        member = join(project=project, user=old.user, role=Role(old.role))
        seen = Exposure.objects.filter(annotator=old.annotator_id)
        for how in Exposure.How:
            keys = {
                key for known in seen.filter(how=how).values_list("item__key", flat=True) for key in copies_of(known)
            }
            for batch in batches(keys):
                copies = Item.objects.filter(project=project, key__in=batch)
                expose(member=member, item_ids=copies.values_list("pk", flat=True), how=how)
        if not old.labels:
            set_labelling(member=member, labels=False)
