"""The run that gives a score the verdicts that it lacks.

It bypasses the cache and judges the labelled items again, so that its errors are measured on the model that made them.
"""

from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
from django.db.models import QuerySet

from judging.models import Run
from judging.runs.control import items_left, launch, stop_run
from judging.runs.estimate import Estimate, estimate_run
from judging.runs.pauses import at_work_lately
from judging.runs.specs import RunSpec
from judging.runs.starting import take_up_slices
from judging.scoring.calibration import Method
from judging.scoring.score import PoolScore
from judging.scoring.verdicts import own_rows
from labeller.db.batches import among
from labeller.db.locking import locked
from labeller.errors import InvalidInput
from labeller.models import Item, Project
from metrics.arrays import Mask


@dataclass(frozen=True, kw_only=True)
class ScoringSpec(RunSpec):
    """The spec of a scoring run. `begun` is from `unfinished_scoring`, which reads whole runs and so is asked once."""

    begun: Run | None = None

    def unfinished(self) -> Run | None:
        return self.begun


def scoring(score: PoolScore, *, fresh: bool = False) -> ScoringSpec:
    """The run that would judge what this score lacks, or with `fresh` its whole pool."""
    scored, measured = _to_judge(score, fresh=fresh)
    options = {
        "pool": score.pool.query | {"label": score.label},
        "calibration": score.pool.stock.items[measured & ~scored].tolist(),
    } | ({"on": score.dimension.pk} if score.project.has_dimensions else {})
    items = _items(score, scored | measured)
    return ScoringSpec(score.version, items, Run.Purpose.SCORING, fresh=True, options=options)


def estimate_scoring(score: PoolScore, *, fresh: bool = False) -> Estimate:
    """What `start_scoring` would pay."""
    if score.recorded:
        return Estimate(0, 0)
    return estimate_run(replace(scoring(score, fresh=fresh), begun=unfinished_scoring(score, fresh=fresh)))


def unfinished_scoring(score: PoolScore, *, fresh: bool = False) -> Run | None:
    """The run to carry on with: one at work on this pool, or a recent one that holds all that is wanted."""
    # Which items a run holds is unknown while it is starting, so it goes by what was asked for.
    for run in _runs(score).filter(starting=True):
        if run.options == scoring(score, fresh=fresh).options:
            return run
    to_judge = _wanted(score, fresh=fresh)
    for run in _runs(score).filter(at_work_lately()).distinct().order_by("-pk"):
        if not _is_needed(score, run, to_judge, fresh=fresh):
            continue
        in_run = _rows_scored_by(score, run)
        if in_run[score.counted].any() and (run.is_running or in_run[to_judge].all()):
            return run
    return None


def _is_needed(score: PoolScore, run: Run, to_judge: Mask, *, fresh: bool) -> bool:
    """Whether a run has calls left that the score waits for."""
    if fresh:
        return not run.is_finished
    left = score.pool.stock.among(list(items_left(run).values_list("pk", flat=True)))
    return bool((left & (score.lacking | to_judge)).any())


def start_scoring(
    *,
    score: PoolScore,
    fresh: bool = False,
    cap: float | None = None,
    shown_at: datetime | None = None,
    here: bool = False,
) -> Run | None:
    """Start a scoring run or take up the unfinished one, so that nothing is paid twice. None when nothing lacks.

    With `fresh` it judges the whole pool again. The score stays as it is until that run has finished.
    """
    if score.recorded and not fresh and not score.lacking.any():
        return None
    if score.recorded:
        raise InvalidInput(f"The verdicts of {score.version.judge.name!r} are recorded elsewhere. Import them instead.")
    spec = scoring(score, fresh=fresh)
    take_up_slices(score.project)
    with locked(score.project):
        run = unfinished_scoring(score, fresh=fresh)
        if starting := _runs(score).filter(starting=True).exclude(pk=run.pk if run else 0).first():
            raise InvalidInput(
                f"Run {starting.pk} is being started, and may score some of these items. Try again shortly."
            )
        if run and fresh and not run.starting and not _rows_scored_by(score, run)[score.counted].all():
            raise InvalidInput(f"Run {run.pk} is scoring some of these items now. Let it finish, or stop it.")
        if run is None and not spec.items.exists():
            return None
        for abandoned in _runs(score).filter(state=Run.State.RUNNING).exclude(at_work_lately()):
            stop_run(run_id=abandoned.pk, reason="Nothing worked on it for over a day, so a new run took its place.")
        return launch(replace(spec, begun=run), cap=cap, shown_at=shown_at, here=here)


def _runs(score: PoolScore) -> QuerySet[Run]:
    return score.version.runs.filter(purpose=Run.Purpose.SCORING, pins__rubric=score.rubric, fresh=True)


def _rows_scored_by(score: PoolScore, run: Run) -> Mask:
    return own_rows(run, score.pool, score.pool.stock.among(list(run.calls.values_list("item", flat=True))))


def _wanted(score: PoolScore, *, fresh: bool) -> Mask:
    return score.counted if fresh else score.unscored | score.uncorrectable


def _to_judge(score: PoolScore, *, fresh: bool) -> tuple[Mask, Mask]:
    """The items that a new run would score, and the labelled ones on which it would measure its errors."""
    stock, to_judge = score.pool.stock, _wanted(score, fresh=fresh)
    if not to_judge.any():
        return to_judge, to_judge
    # Labelled items that do not count yet will if they are recorded as a random sample. They go with their import.
    whole = np.setdiff1d(stock.imports[to_judge], stock.imports[score.counted & ~to_judge])
    scored = to_judge | (score.pool.rows & stock.labelled & np.isin(stock.imports, whole))
    undecided = score.calibration.method == Method.NONE and score.project.sampling != Project.Sampling.PICKED
    measured = stock.labelled if undecided else score.calibration.rows
    return scored & score.not_examples, measured & score.not_examples


def _items(score: PoolScore, rows: Mask) -> QuerySet[Item]:
    return score.project.items.filter(among(score.pool.stock.items[rows]))
