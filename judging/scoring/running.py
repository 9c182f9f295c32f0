"""The run that gives a score the verdicts that it lacks."""

from django.db.models import QuerySet

from judging.models import Run
from judging.runs.control import resume_run, start_run
from judging.scoring.score import Score
from judging.selection import among
from labeller.locking import locked
from labeller.models import Item


def items_to_judge(score: Score) -> QuerySet[Item]:
    """The pool's, and any labelled ones that this version has not judged under this rubric."""
    return score.project.items.filter(among(score.pool.stock.items[score.lacking]))


def unfinished_scoring(score: Score) -> Run | None:
    """The run to carry on with: one that is going, or a stopped one that holds all that is lacking."""
    runs = score.version.runs.filter(purpose=Run.Purpose.SCORING, rubric=score.rubric)
    run = runs.exclude(state=Run.State.FINISHED).order_by("pk").last()
    if run is None or not score.lacking.any():
        return None
    held = items_to_judge(score).filter(pk__in=run.calls.values("item")).count()
    return run if held == score.lacking.sum() or (held and run.is_running) else None


def start_scoring(*, score: Score, cap: float | None = None, here: bool = False) -> Run | None:
    """Start a scoring run or take up the unfinished one, so that nothing is paid twice. None when nothing lacks."""
    if not score.lacking.any():
        return None
    with locked(score.project):
        if run := unfinished_scoring(score):
            return resume_run(run=run, cap=run.cap if cap is None else cap, here=here)
        return start_run(
            version=score.version,
            purpose=Run.Purpose.SCORING,
            items=items_to_judge(score),
            cap=cap,
            options={"pool": score.pool.query | {"label": score.label}},
            here=here,
        )
