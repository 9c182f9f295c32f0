"""Whether a period's rate calls for a notice. It loads numpy, so import it where it is needed."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Literal

from django.db.models import Max

from judging.models import Period
from judging.production.trend import TrendPoint, pool_of, trend_of
from judging.schedules.notices import Finding
from judging.scoring.pool import Pool
from judging.scoring.score import PoolScore
from labeller.db.together import together
from labeller.text.wording import interval, percent
from metrics.changes.drops import BASELINE, LATEST, fall_from, slide_in
from metrics.figure import Figure

Which = Literal["raw", "corrected"]


@together()
def fall_in(period: Period, pool: Pool, which: Which) -> Finding | None:
    """A sudden fall from the periods just before, or else a slow one from the first periods."""
    points = trend_of(period.judge, pool.dimension)
    current = next((point for point in points if point.score.pool.import_id == pool.import_id), None)
    if current is None:
        return None
    earlier = [
        _rate(point, which) for point in points[: points.index(current)] if _is_comparable(point, current, which)
    ]
    rate, name = _rate(current, which), f"The {which} {current.score.rate_name}"
    if (before := fall_from(earlier, rate)) is not None:
        fell = f"{name} fell to {percent(rate.value)} ({interval(rate, 'percent')})"
        return Finding("rate", pool.dimension.about(f"{fell}, from {percent(before)} in the periods before."))
    if means := slide_in([*_first_and_latest(period, current, which), rate]):
        first, latest = map(percent, means)
        slid = f"{name} has slid to {latest} in the latest periods, from {first} in the first ones."
        return Finding("rate", pool.dimension.about(slid))
    return None


def _rate(point: TrendPoint, which: Which) -> Figure:
    overall = point.score.overall
    return overall.raw if which == "raw" else overall.corrected


def _is_comparable(point: TrendPoint, current: TrendPoint, which: Which) -> bool:
    """Raw rates are set only against the same version's, and corrected ones only where their own labels did it."""
    return point.score.version == current.score.version if which == "raw" else point.own_sample


def _first_and_latest(period: Period, current: TrendPoint, which: Which) -> list[Figure]:
    """The rates before this period's that a slide is measured on, oldest first.

    They start after the last notice, so that a level that has been reported is not reported every week.
    """
    earlier = Period.objects.filter(dimension=period.dimension_id, pk__lt=period.pk)
    noticed = earlier.filter(dropped=True).aggregate(last=Max("pk", default=0))["last"]
    earlier = earlier.filter(pk__gt=noticed).select_related("run__version").order_by("pk")
    if which == "raw":
        earlier = earlier.filter(run__version=current.score.version)
    first = dict(islice(_rates(earlier, current, which), BASELINE))
    latest = dict(islice(_rates(earlier.filter(pk__gt=max(first, default=0)).reverse(), current, which), LATEST - 1))
    return [rate for _, rate in sorted((first | latest).items())]


def _rates(periods: Iterable[Period], current: TrendPoint, which: Which) -> Iterator[tuple[int, Figure]]:
    """The comparable rates, each with its period's primary key. A rate is worked out only when it is asked for."""
    for period in periods:
        pool = pool_of(period, current.score.pool.stock, current.score.dimension)
        if pool is None or period.run is None:
            continue
        run = period.run.on(pool.dimension)
        point = TrendPoint(period.start, PoolScore(run.version, pool, rubric=run.rubric), run, period)
        if _is_comparable(point, current, which) and _rate(point, which).defined:
            yield period.pk, _rate(point, which)
