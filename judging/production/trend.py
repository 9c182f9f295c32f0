"""The raw and corrected rate, period by period. It loads numpy, so import it where it is needed."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any

from django.db.models import Exists, OuterRef

from judging.models import Call, Judge, Period, Routine, Run, RunOnDimension
from judging.scoring.calibration import Method
from judging.scoring.pool import Pool, Stock, imports_with_items
from judging.scoring.score import PoolScore
from labeller.db.together import together
from labeller.models.projects import Dimension
from labeller.text.item_links import items_url
from labeller.text.wording import figure_text

RECENT = 26


@dataclass(frozen=True)
class _Span:
    start: datetime
    pool: Pool
    period: Period | None = None
    name: str = ""


@dataclass(frozen=True)
class TrendPoint:
    start: datetime
    score: PoolScore
    run: Run
    period: Period | None = None
    name: str = ""

    @property
    def dropped(self) -> bool:
        return bool(self.period and self.period.dropped)

    @property
    def judged_by(self) -> str:
        return f"{self.score.version.judge.name} v{self.score.version.number}"

    @property
    def sample_url(self) -> str:
        """The list of the items that people label for it, if a sample was drawn."""
        calibration = self.score.calibration
        sample = calibration.under_way or (calibration.sample if self.own_sample else None)
        return items_url(self.score.dimension, sample=sample.record.pk) if sample else ""

    @property
    def own_sample(self) -> bool:
        """Whether its own labels correct it, and not another period's."""
        return self.score.calibration.method == Method.RANDOM

    @property
    def standing(self) -> str:
        score, overlap = self.score, self.score.pool.project.overlap
        labelled = f"{score.overall.labelled:,} labels" if self.own_sample else "Labels of other items"
        basis = labelled if score.overall.corrected.defined else "Nothing yet"
        if sample := score.calibration.under_way:
            by_people = f" by {overlap} people" if overlap > 1 else ""
            return f"{basis}; its sample has {sample.size - sample.waiting:,} of {sample.size:,} labelled{by_people}"
        return basis

    @property
    def texts(self) -> list[str]:
        rates = (self.score.overall.raw, self.score.overall.corrected)
        return [figure_text(rate, "percent") if rate.defined else "–" for rate in rates]

    def as_json(self) -> dict[str, Any]:
        score, rate = self.score, self.score.overall
        return {
            "start": self.start.isoformat(timespec="seconds"),
            "items": int(score.counted.sum()),
            "raw": rate.raw.as_dict(),
            "corrected": rate.corrected.as_dict(),
            "labelled": rate.labelled,
            "method": str(score.calibration.method),
            "import": score.pool.query.get("import"),
            "judge": score.version.judge.name,
            "judge_version": score.version.number,
            "dropped": self.dropped,
        }


def pool_of(period: Period, stock: Stock | None = None, dimension: Dimension | None = None) -> Pool | None:
    """The items of a period, or None once its imports have been undone."""
    dimension = dimension or period.judge.project.dimension_with(period.dimension_id)
    first = imports_with_items(dimension.project).filter(pk__range=(period.first_import, period.last_import)).last()
    if first is None:
        return None
    last_import = period.last_import if period.last_import > first.pk else None
    return Pool(dimension, first, "", last_import, stock)


def watchers_of(dimension: Dimension) -> set[int]:
    """The judges that the routine has had."""
    past = Period.objects.filter(dimension=dimension).values_list("judge", flat=True)
    return {*past, *Routine.objects.filter(project=dimension.project_id).values_list("judge", flat=True)}


def usual_judge(dimension: Dimension) -> Judge | None:
    """Whose trend is shown unless another is named: the routine's judge, or else the last to have scored items."""
    project = dimension.project
    if routine := Routine.objects.filter(project=project).first():
        return project.judges.get(pk=routine.judge_id)
    if last := Period.objects.filter(dimension=dimension).order_by("pk").last():
        return project.judges.get(pk=last.judge_id)
    newest = project.runs.filter(purpose=Run.Purpose.SCORING).order_by("pk").last()
    return project.judges.get(pk=newest.version.judge_id) if newest else None


@together()
def trend_of(judge: Judge, dimension: Dimension, *, label: str = "") -> list[TrendPoint]:
    """Oldest first: the routine's periods, and each other import that was scored as a period of its own.

    Production is one history. All the judges that the routine has had share it, and each period keeps the version that
    judged it. Any other judge has only the imports that it scored.
    """
    judges, periods = watchers_of(dimension), list(Period.objects.filter(dimension=dimension))
    if judge.pk not in judges:
        judges, periods = {judge.pk}, []
    stock = Stock(dimension)
    runs = dimension.project.runs.on(dimension).filter(version__judge__in=judges, purpose__in=["scoring", "evaluation"])
    spans = [_Span(period.start, pool, period) for period in periods if (pool := pool_of(period, stock, dimension))]
    judged = Call.objects.filter(run__in=runs.values("pk"), item__source_import=OuterRef("pk"))
    for record in imports_with_items(dimension.project).filter(Exists(judged))[: RECENT + len(periods)]:
        if not any(period.first_import <= record.pk <= period.last_import for period in periods):
            spans.append(_Span(record.created_at, Pool(dimension, record, share=stock), name=record.name))
    spans.sort(key=lambda span: (span.start, span.pool.import_id), reverse=True)
    # Prefetched, the runs share their versions, whose dimensions and examples are then read once.
    newest_first = list(runs.prefetch_related("version__judge", "pins__rubric").order_by("-pk"))
    points = (_point(span, newest_first, label) for span in spans)
    return list(islice(filter(None, points), RECENT))[::-1]


def _point(span: _Span, runs: list[RunOnDimension], label: str) -> TrendPoint | None:
    """A period's own run speaks for it. If that gave no verdict, a later run of its items does."""
    period = span.period
    for run in _runs_for(span, runs):
        score = PoolScore(run.version, span.pool, label=label, rubric=run.rubric)
        if score.started and (period or _is_production(score, run)):
            return TrendPoint(span.start, score, run, period, span.name)
    return None


def _runs_for(span: _Span, runs: list[RunOnDimension]) -> Iterator[RunOnDimension]:
    yield from (run for run in runs if span.period and run.pk == span.period.run_id)
    if later := _scored_by(span.pool, runs):
        yield later


def _is_production(score: PoolScore, run: Run) -> bool:
    """Whether an import is mostly output that was put to the judge, and not the set on which it was measured."""
    scored = score.counted
    if run.purpose != Run.Purpose.SCORING:
        scored = scored & ~score.pool.stock.labelled
    return bool(2 * scored.sum() >= score.pool.rows.sum())


def _scored_by(pool: Pool, runs: list[RunOnDimension]) -> RunOnDimension | None:
    """The newest run that judged the pool for its own sake, so that a later version leaves the past as it was."""
    stock = pool.stock
    unlabelled = pool.rows & ~stock.labelled
    items = stock.items[unlabelled if unlabelled.any() else pool.rows][:1].tolist()
    covering = set(Call.objects.filter(item__in=items).values_list("run", flat=True))
    return next(
        (run for run in runs if run.pk in covering and items[0] not in run.options.get("calibration", ())), None
    )


def trend_json(judge: Judge, dimension: Dimension, points: list[TrendPoint]) -> dict[str, Any]:
    label = points[-1].score.label if points else None
    return {
        "project": dimension.project.slug,
        "judge": judge.name,
        "label": label,
        "periods": [point.as_json() for point in points],
    }
