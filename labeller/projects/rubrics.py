"""Rubric versions and the rounds that are labelled under them."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field

from django.db.models import QuerySet

from labeller.db.batches import batches
from labeller.db.locking import locked
from labeller.db.prepared import prepared
from labeller.errors import InvalidInput
from labeller.items.rounds import current_round, new_round, queued_again
from labeller.items.settling import settle
from labeller.models import Assignment, Item, Project, Queue, Round, Rubric, Ruling
from labeller.models.items import USABLE
from labeller.scale import Scale

DEFAULT_GUIDELINES = "Length and polish earn nothing.\n\nJudge whether an answer is correct and does what was asked."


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
            raise InvalidInput("Each criterion needs a name of its own.")

    @classmethod
    def of(cls, rubric: Rubric) -> "RubricText":
        return cls(rubric.instruction, rubric.guidelines, rubric.criteria, rubric.reference)


def default_rubric(scale: Scale) -> RubricText:
    if scale.is_pair:
        instruction = "Which answer is better?"
    elif scale.is_pass_fail:
        instruction = "Does this answer pass?"
    elif scale.ordinal:
        return RubricText("How good is this answer?", f"{worst_to_best(scale)} {DEFAULT_GUIDELINES}")
    else:
        instruction = "Which label fits this answer?"
    return RubricText(instruction, DEFAULT_GUIDELINES)


def worst_to_best(scale: Scale) -> str:
    return f"{scale.labels[0]} is the worst and {scale.labels[-1]} the best."


def names_the_ends(rubric: Rubric, scale: Scale) -> bool:
    """Only the rubric knows which end is good: the same 1 to 5 may measure harm."""
    return scale.ordinal and worst_to_best(scale) in rubric.guidelines


def current_rubric(project: Project) -> Rubric:
    return project.rubrics.latest("version")


@prepared
def _rubric_of(round_id: int) -> QuerySet[Rubric]:
    return Rubric.objects.filter(pk__in=Round.objects.filter(pk=round_id).values("rubric"))


def rubric_for(project: Project, assignment: Assignment | None) -> Rubric:
    """The version to label by: an annotation's round pins one, and review uses the newest."""
    if assignment is None or assignment.queue == Queue.REVIEW:
        return current_rubric(project)
    return _rubric_of(assignment.round_id)[0]


def first_rubric(project: Project, text: RubricText) -> None:
    rubric = Rubric.objects.create(project=project, version=1, **asdict(text))
    Round.objects.create(project=project, kind=Round.Kind.ANNOTATION, number=1, rubric=rubric)
    Round.objects.create(project=project, kind=Round.Kind.REVIEW, number=0, rubric=rubric)


def edit_starts_a_round(project: Project) -> bool:
    return current_round(project).labels.filter(source_import=None).exists()


def edit_rubric(*, project: Project, text: RubricText) -> Rubric:
    """Save a new version. Untouched items are labelled under it, in a new round once people have labelled in this one.

    Part-labelled items finish under the version they began with, so that no agreement figure mixes two.
    """
    with locked(project):
        rubric = current_rubric(project)
        if RubricText.of(rubric) == text:
            return rubric
        rubric = Rubric.objects.create(project=project, version=rubric.version + 1, **asdict(text))
        project.rounds.filter(kind=Round.Kind.REVIEW, number=0).update(rubric=rubric)
        if edit_starts_a_round(project):
            new_round(project, Round.Kind.ANNOTATION)
        else:
            Round.objects.filter(pk=current_round(project).pk).update(rubric=rubric)
    return rubric


def _used(round: Round, item_ids: list[int]) -> bool:
    """Whether any of these items has been labelled in this round, or ruled on since it began."""
    rulings = Ruling.objects.filter(case__item__in=item_ids, created_at__gt=round.created_at)
    return round.labels.filter(item__in=item_ids).exists() or rulings.exists()


def being_relabelled(project: Project) -> set[int]:
    again = queued_again(current_round(project))
    unfinished = again.filter(USABLE, state=Item.State.WAITING)
    return set(again.values_list("pk", flat=True)) if unfinished.exists() else set()


def relabel(*, project: Project, item_ids: Iterable[int]) -> Round:
    """Queue chosen items again under the newest rubric. Their gold stands until they have their new labels.

    Until a round has all its labels, asking for the items that it took opens no other, so a repeat changes nothing.
    """
    asked = list(item_ids)
    with locked(project):
        target = current_round(project)
        taken = being_relabelled(project)
        ids = [item_id for item_id in asked if item_id not in taken]
        if any(_used(target, batch) for batch in batches(ids)):
            target, ids = new_round(project, Round.Kind.ANNOTATION), asked
    for batch in batches(ids):
        with locked(project):
            items = project.items.filter(pk__in=batch)
            items.update(round=target)
            waiting = [Assignment.State.OPEN, Assignment.State.SKIPPED]
            earlier = Assignment.objects.filter(item__in=items, queue=Queue.LABEL, state__in=waiting)
            earlier.exclude(round=target).update(state=Assignment.State.LAPSED)
            settle(project, batch)
    return target
