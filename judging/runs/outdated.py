"""Whether a run's verdicts are those of its judge as it now is, and whether two runs heard the same model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from judging.judges.ready import environment_blocks
from judging.judges.sameness import behaviour_of, edits
from judging.judges.versions import current_versions
from judging.models import Call, JudgeVersion, Run, RunOnDimension
from judging.results.on_experiments import MAY_HOLD_ANSWERS, bearing_on, experiments_in
from judging.results.origins import ModelChange, Sign, can_change_unseen, model_change, origins_of, replaced
from labeller.db.together import for_each_whole
from labeller.models import Dimension, Rubric
from labeller.projects.rubrics import current_rubric


@dataclass(frozen=True)
class Change:
    """Why a run's verdicts are not those of its judge as it now is.

    `edits` are what people changed, such as "its prompt" or "the rubric". `models` say what the servers did.
    """

    edits: list[str]
    models: list[str]

    @property
    def cause(self) -> str:
        if self.edits:
            return f"Since this run, {' and '.join(self.edits)} changed."
        return f"This run's verdicts are an older model's: {'; '.join(self.models)}."

    @property
    def sentence(self) -> str:
        return f"{self.cause} Run the judge as it now is."


def change_since(run: RunOnDimension) -> Change | None:
    """None while the run's verdicts on its dimension are those of its judge as it now is."""
    rubric, edited, models = current_rubric(run.dimension), [], []
    if run.version.members and _current_version(run).member_names != run.version.member_names:
        edited.append("its list of members")
    for part in _asking([run]):
        changed, change = list(_edits(part, rubric)), replaced(part)
        if change and change.sign == Sign.ADDRESS:
            changed.append("endpoint")
        elif change:
            models.append(clause_of(part, change))
        member = part.version.judge.name
        edited += [f"the {what} of its member {member}" if part != run else f"its {what}" for what in changed]
    if rubric != run.rubric and behaviour_of(run.version, run.rubric) != behaviour_of(run.version, rubric):
        edited.append("the rubric")
    return Change(list(dict.fromkeys(edited)), models) if edited or models else None


def current_runs_on_answers(dimension: Dimension, judge: str = "") -> list[RunOnDimension]:
    """The runs that hold what each judge, or the one named, now says of experiments' answers. The oldest is first."""
    runs = dimension.project.runs.on(dimension).filter(purpose__in=MAY_HOLD_ANSWERS)
    if judge:
        runs = runs.filter(version__judge__name=judge)
    experiment_ids = list(dimension.project.every_experiment.values_list("pk", flat=True))
    related = bearing_on(experiment_ids, runs.select_related("version__judge", "version__endpoint").order_by("pk"))
    return [run for run in related if not change_since(run)]


def changes_between(
    earlier: Sequence[Run], later: Sequence[Run], *, earlier_calls: Q | None = None, later_calls: Q | None = None
) -> list[tuple[Run, ModelChange]]:
    """Where some runs heard another model than earlier ones of the same judge, though they asked for the same.

    Each comes with the later run, or its member's, that heard it. The filters keep some of each side's calls.
    """
    before, changes = _asking(earlier), []
    by_model: dict[tuple[int, int | None, str], list[Run]] = {}
    for part in _asking(later):
        by_model.setdefault(_model_asked(part), []).append(part)
    for model, parts in by_model.items():
        if can_change_unseen(parts[0].version):
            old = origins_of(_calls(earlier_calls), [part for part in before if _model_asked(part) == model])
            if change := model_change(old, origins_of(_calls(later_calls), parts)):
                changes.append((parts[0], change))
    return changes


def clause_of(part: Run, change: ModelChange) -> str:
    return f"for its member {part.version.judge.name}, {change.clause}" if part.parent_id else change.clause


def _calls(condition: Q | None) -> QuerySet[Call]:
    return Call.objects.filter(condition or Q())


def _model_asked(run: Run) -> tuple[int, int | None, str]:
    return run.version.judge_id, run.version.endpoint_id, run.version.model


def _asking(runs: Sequence[Run]) -> list[Run]:
    """The runs whose calls went to a judge with no members."""
    ensembles = [run for run in runs if run.version.members]
    if not ensembles:
        return list(runs)
    children = Run.objects.filter(parent__in=ensembles).select_related("version__judge", "version__endpoint")
    return [*(run for run in runs if run not in ensembles), *children.order_by("pk")]


def _edits(run: Run, rubric: Rubric) -> Iterator[str]:
    version = run.version
    changed = edits(version, _current_version(run), rubric)
    yield from ["code or threshold"] if changed and version.backend.scores else changed
    if not version.backend.runnable and run.parent_id and _has_newer_file(run, rubric):
        yield "file of verdicts"
    # A JUDGE_ block makes its new version only when the judge is next run or changed.
    if version.endpoint and version.judge.from_environment and (block := environment_blocks().get(version.judge.name)):
        if block.model != version.model:
            yield "model"
        if block.base_url.rstrip("/").removesuffix("/chat/completions") != version.endpoint.base_url:
            yield "endpoint"


def _has_newer_file(child: Run, rubric: Rubric) -> bool:
    """Whether a recorded member has been given verdicts that its run would copy now, and did not."""
    newer = child.version.runs.filter(pk__gt=child.pk, pins__dimension=rubric.dimension_id)
    if experiment_ids := experiments_in(child):
        return bool(bearing_on(experiment_ids, newer.filter(purpose__in=MAY_HOLD_ANSWERS)))
    return newer.filter(purpose=Run.Purpose.EVALUATION).exists()


@for_each_whole
def reported_models(runs: Sequence[Run]) -> dict[int, set[str]]:
    """The ids that servers answered a run under."""
    by_run: dict[int, set[str]] = {run.pk: set() for run in runs}
    with_model = Call.objects.filter(run__in=[run for run in runs if run.version.backend.runnable]).exclude(
        reported_model=""
    )
    for run_id, model in with_model.values_list("run", "reported_model").distinct():
        by_run[run_id].add(model)
    return by_run


@for_each_whole
def _current_version(runs: Sequence[Run]) -> dict[int, JudgeVersion]:
    versions = current_versions(runs[0].project).filter(judge__in={run.version.judge_id for run in runs})
    by_judge = {version.judge_id: version for version in versions.prefetch_related("example_rows")}
    return {run.pk: by_judge[run.version.judge_id] for run in runs}
