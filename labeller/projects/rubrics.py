"""Rubric versions and the rounds that are labelled under them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace

from django.db.models import Max, QuerySet

from labeller.db.batches import batches
from labeller.db.bulk import upsert
from labeller.db.locking import locked
from labeller.db.prepared import prepared
from labeller.db.slices import Step
from labeller.db.together import shared
from labeller.errors import InvalidInput
from labeller.items.reservations import leave_round
from labeller.items.rounds import current_round, new_round, queued_again
from labeller.items.settling import settle
from labeller.models import Assignment, ItemState, Project, Round, Rubric, Ruling
from labeller.models.items import STATE_KEYS, USABLE
from labeller.models.labels import asks_about, asks_in
from labeller.models.projects import Dimension
from labeller.scale import Scale

DEFAULT_GUIDELINES = "Length and polish earn nothing.\n\nJudge whether an answer is correct and does what was asked."
CHECKLIST_GUIDELINES = (
    "Take each criterion by itself.\n\nAnswer yes if the answer does what the criterion describes, even where that "
    "is a fault. If a criterion has several parts, answer yes only when all of them hold."
)

WHOLE_WORDING = {
    usual: usual.replace("answer", "conversation")
    for usual in (
        "Which answer is better",
        "Does this answer pass",
        "How good is this answer",
        "Which label fits this answer",
        "Does the answer do this",
    )
}


@dataclass(frozen=True)
class RubricText:
    instruction: str
    guidelines: str = ""
    criteria: list[dict[str, str]] = field(default_factory=list)
    reference: str = ""

    def __post_init__(self) -> None:
        if not self.instruction.strip():
            raise InvalidInput("The rubric needs its instruction, such as 'Which answer is more correct?'.")
        names = [criterion["name"].strip().casefold() for criterion in self.criteria]
        if "" in names or len(set(names)) < len(names):
            raise InvalidInput("Each criterion needs a name of its own.", code="unnamed_criterion")

    @classmethod
    def of(cls, rubric: Rubric) -> "RubricText":
        return cls(rubric.instruction, rubric.guidelines, rubric.criteria, rubric.reference)


def default_rubric(scale: Scale) -> RubricText:
    if scale.is_pair:
        instruction = "Which answer is better?"
    elif scale.checklist:
        return RubricText("Does the answer do this?", CHECKLIST_GUIDELINES)
    elif scale.is_pass_fail:
        instruction = "Does this answer pass?"
    elif scale.ordinal:
        return RubricText("How good is this answer?", f"{worst_to_best(scale)} {DEFAULT_GUIDELINES}")
    else:
        instruction = "Which label fits this answer?"
    return RubricText(instruction, DEFAULT_GUIDELINES)


def typed_rubric(scale: Scale, instruction: str, guidelines: str = "") -> RubricText:
    """The rubric that someone gave a new dimension. A checklist's criteria say what is asked, so it needs none."""
    if not scale.checklist:
        return RubricText(instruction, guidelines)
    usual = default_rubric(scale)
    return RubricText(instruction or usual.instruction, guidelines or usual.guidelines)


def named_rubric(name: str, scale: Scale) -> RubricText:
    """For a dimension of which only the name is known."""
    usual = default_rubric(scale)
    if scale.checklist:
        return usual
    instruction = f"{usual.instruction.removesuffix('?')} on “{name.replace('_', ' ')}”?"
    return RubricText(instruction)


def worded(rubric: RubricText, project: Project) -> RubricText:
    """A default instruction speaks of what the project grades. Any other stays as it is."""
    for usual, whole in WHOLE_WORDING.items():
        old, new = (usual, whole) if project.grades_whole else (whole, usual)
        if re.fullmatch(rf"{old}(?: on “.*”)?\?", rubric.instruction):
            return replace(rubric, instruction=new + rubric.instruction.removeprefix(old))
    return rubric


def worst_to_best(scale: Scale) -> str:
    return f"{scale.labels[0]} is the worst and {scale.labels[-1]} the best."


def names_the_ends(rubric: Rubric, scale: Scale) -> bool:
    """Only the rubric knows which end is good: the same 1 to 5 may measure harm."""
    return scale.ordinal and worst_to_best(scale) in rubric.guidelines


@shared
def current_rubric(dimension: Dimension) -> Rubric:
    return dimension.rubrics.latest("version")


@prepared
def _rubrics_of(round_ids: list[int]) -> QuerySet[Rubric]:
    return Rubric.objects.filter(pk__in=Round.objects.filter(pk__in=round_ids).values("rubric"))


def rubrics_of(round_ids: list[int]) -> dict[int, Rubric]:
    """What these annotation rounds pin, by dimension."""
    return {rubric.dimension_id: rubric for rubric in _rubrics_of(round_ids)}


def current_rubrics(dimensions: Sequence[Dimension]) -> list[Rubric]:
    """These dimensions' current rubrics, in the same order and in one query."""
    newest = Rubric.objects.filter(dimension__in=dimensions).values("dimension").annotate(last=Max("pk")).values("last")
    by_dimension = {rubric.dimension_id: rubric for rubric in Rubric.objects.filter(pk__in=newest)}
    for dimension in dimensions:
        by_dimension[dimension.pk].dimension = dimension
    return [by_dimension[dimension.pk] for dimension in dimensions]


def first_rubric(dimension: Dimension, text: RubricText) -> None:
    rubric = Rubric.objects.create(dimension=dimension, version=1, **asdict(worded(text, dimension.project)))
    Round.objects.create(dimension=dimension, kind=Round.Kind.ANNOTATION, number=1, rubric=rubric)
    Round.objects.create(dimension=dimension, kind=Round.Kind.REVIEW, number=0, rubric=rubric)


def edit_starts_a_round(dimension: Dimension) -> bool:
    """Whether the current round has been labelled, and so keeps the rubric that it has.

    Imported labels count too, unless most of their items still wait for labels. That round has yet to be labelled,
    and its owner is writing the rubric for it.
    """
    labels = current_round(dimension).labels
    if labels.filter(source_import=None).exists():
        return True
    imported = dimension.items.filter(pk__in=labels.values("item"))
    return imported.count() > 2 * imported.filter(state=ItemState.State.WAITING).count()


def edit_rubric(*, dimension: Dimension, text: RubricText) -> Rubric:
    """Save a new version. Untouched items are labelled under it, in a new round once this one is labelled.

    Part-labelled items finish under the version they began with, so that no agreement figure mixes two.
    """
    with locked(dimension):
        rubric = current_rubric(dimension)
        if RubricText.of(rubric) == text:
            return rubric
        rubric = Rubric.objects.create(dimension=dimension, version=rubric.version + 1, **asdict(text))
        dimension.rounds.filter(kind=Round.Kind.REVIEW, number=0).update(rubric=rubric)
        round_id = current_round(dimension).pk
        if edit_starts_a_round(dimension):
            new_round(dimension, Round.Kind.ANNOTATION)
            leave_round(dimension, round_id)
        else:
            Round.objects.filter(pk=round_id).update(rubric=rubric)
    return rubric


def _used(round: Round, item_ids: list[int]) -> bool:
    """Whether any of these items has been labelled in this round, or ruled on since it began."""
    rulings = Ruling.objects.filter(
        case__item__in=item_ids, case__dimension=round.dimension_id, created_at__gt=round.created_at
    )
    return round.labels.filter(item__in=item_ids).exists() or rulings.exists()


def being_relabelled(dimension: Dimension) -> set[int]:
    again = queued_again(dimension, current_round(dimension))
    unfinished = again.filter(USABLE, state=ItemState.State.WAITING)
    return set(again.values_list("pk", flat=True)) if unfinished.exists() else set()


def relabel(*, dimension: Dimension, item_ids: Iterable[int]) -> Round:
    """Queue chosen items again under the newest rubric. Their gold stands until they have their new labels.

    Until a round has all its labels, asking for the items that it took opens no other, so a repeat changes nothing.
    """
    requested = list(item_ids)
    with locked(dimension):
        target = current_round(dimension)
        taken = being_relabelled(dimension)
        ids = [item_id for item_id in requested if item_id not in taken]
        if any(_used(target, batch) for batch in batches(ids)):
            target, ids = new_round(dimension, Round.Kind.ANNOTATION), requested
        RELABELLING.apply(dimension.project, ids, dimension_id=dimension.pk, round_id=target.pk)
    return target


def _relabel_slice(project: Project, item_ids: list[int], dimension_id: int, round_id: int) -> None:
    if not Round.objects.filter(pk=round_id).exists():
        raise InvalidInput("The round was cancelled meanwhile.")
    items = list(project.items.filter(pk__in=item_ids).values_list("pk", flat=True))
    upsert(ItemState, STATE_KEYS, ["round_id"], [(pk, dimension_id, round_id) for pk in items])
    waiting = [Assignment.State.OPEN, Assignment.State.SKIPPED]
    earlier = Assignment.objects.filter(asks_about(dimension_id), item__in=items, state__in=waiting)
    earlier.exclude(asks_in(round_id)).update(state=Assignment.State.LAPSED)
    settle(project, items)


RELABELLING = Step("relabel", "Queueing items again", _relabel_slice)
