"""Which items an evaluation covers, and which run speaks for a judge."""

from django.db.models import Exists, Max, OuterRef, Q, QuerySet

from judging.judges.versions import find_judge
from judging.models import Judge, JudgeVersion, Run
from labeller.errors import InvalidInput
from labeller.items.splits import HOLDOUT, chosen_split
from labeller.models import Item, Label, Project
from labeller.text.record_numbers import record_number


def covered_items(project: Project, split: str = "") -> QuerySet[Item]:
    """Every item with a label or gold, unresolved conflicts included, or all of them while nothing is labelled.

    Once there is a hold-out, only those in dev unless another split is named.
    """
    split = chosen_split(project, split)
    items = project.items.usable()
    known = items.filter(~Q(gold="") | Exists(Label.objects.filter(item=OuterRef("pk"))))
    items = known if known.exists() else items
    return items.filter(split=split) if split else items


def evaluations(project: Project, split: str | None = None) -> QuerySet[Run]:
    """Full evaluations, newest first: those that cover `split`, or all but the hold-out's when none is named."""
    runs = project.runs.filter(purpose=Run.Purpose.EVALUATION).select_related("version__judge", "rubric")
    runs = runs.filter(split__in=["", chosen_split(project, split)]) if split else runs.exclude(split=HOLDOUT)
    return runs.order_by("-pk")


def find_run(project: Project, run_id: str) -> Run:
    runs = project.runs.select_related("version__judge", "rubric")
    run = runs.filter(pk=record_number(run_id) or 0).first()
    if run is None:
        raise InvalidInput(f"{project.slug} has no run {run_id!r}. A report gives its run's id.")
    return run


def newest_evaluation(judge: Judge, split: str | None = None) -> Run:
    """Finished or not: falling back to an older run would let an old prompt pass the gate for a new one."""
    run = evaluations(judge.project, split).filter(version__judge=judge).first()
    if run is None:
        command = f"adjudica run {judge.project.slug} --judge {judge.name}" + (f" --split {split}" if split else "")
        raise InvalidInput(f"The judge {judge.name!r} has no evaluation yet. Start one with `{command}`.")
    return run


def choose_run(project: Project, *, judge: str | None, run: int | str | None, split: str | None = None) -> Run:
    """The run that is named, or else the judge's newest evaluation."""
    if run is None:
        if not judge:
            raise InvalidInput("Name a judge or a run.")
        return newest_evaluation(find_judge(project, judge), split or None)
    found = find_run(project, str(run))
    if judge and judge != found.version.judge.name:
        raise InvalidInput(f"Run {found.pk} is a run of {found.version.judge.name!r}, not of {judge!r}.")
    return found


def newest_evaluations(project: Project, split: str | None = None) -> QuerySet[Run]:
    """The newest evaluation of each judge that has one, in one query."""
    runs = evaluations(project, split)
    return runs.filter(pk__in=runs.order_by().values("version__judge").annotate(newest=Max("pk")).values("newest"))


# The share of items that may lack gold, a reply or a second order before the rest stop speaking for the whole.
MAX_MISSING = 0.05


def refuse_to_score(run: Run) -> None:
    if run.purpose == Run.Purpose.OPINION:
        raise InvalidInput(
            f"Run {run.pk} is a second opinion on another judge's disagreements, so it is never scored. "
            "Its verdicts are in the triage workbench, under Review."
        )


def stored_runs(member: JudgeVersion, rubric_id: int) -> list[Run]:
    """Those that speak for a member, newest first. Recorded verdicts hold under any rubric, being all it has."""
    runs = member.runs.filter(purpose__in=[Run.Purpose.EVALUATION, Run.Purpose.SCORING]).order_by("-pk")
    return list(runs.filter(rubric=rubric_id) if member.backend.runnable else runs[:1])
