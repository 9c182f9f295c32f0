"""What the chart of a product's rate shows: the raw and the corrected rate of each period."""

import math

from django.utils import timezone

from judging.production.trend import TrendPoint
from judging.report.time_chart import Date, PlottedFigure, TimeChart
from labeller.text.wording import figure_text

MOST_DATES = 4


def rate_chart(points: list[TrendPoint]) -> TimeChart:
    """The periods stand evenly apart, each with its raw rate on the left of its corrected one."""
    # Half the distance between a period's two dots, where 1 is that between two periods.
    aside = min(0.3, len(points) / 40) / 2
    estimates = []
    for place, point in enumerate(points):
        raw, corrected = point.score.overall.raw, point.score.overall.corrected
        if raw.defined:
            title = f"{point.start:%Y-%m-%d}, raw: {figure_text(raw, 'percent')}"
            estimates.append(PlottedFigure(_across(place - aside, len(points)), raw, title, main=False))
        if corrected.defined:
            title = f"{point.start:%Y-%m-%d}, corrected: {figure_text(corrected, 'percent')}"
            estimates.append(
                PlottedFigure(_across(place + aside, len(points)), corrected, title, dropped=point.dropped)
            )
    lowest = min((estimate.figure.low or 0 for estimate in estimates), default=0)
    floor = min(9, math.floor(10 * lowest)) / 10
    ticks = [(tick / 100, f"{tick}%") for tick in range(100, round(100 * floor) - 1, -_points_between_ticks(floor))]
    return TimeChart("The raw and the corrected rate of each period.", estimates, floor, ticks, _dates(points))


def _across(place: float, periods: int) -> float:
    return 100 * (place + 0.5) / periods


def _points_between_ticks(floor: float) -> int:
    if floor >= 0.8:
        return 5
    return 10 if floor >= 0.5 else 20


def _dates(points: list[TrendPoint]) -> list[Date]:
    """A few periods' days, counted back from the newest, with their times if two would read the same.

    Of periods that began in one minute, only the oldest has its date written.
    """
    places = range(len(points) - 1, -1, -math.ceil(len(points) / MOST_DATES))
    starts = [timezone.localtime(points[place].start) for place in places]
    texts = [f"{start.day} {start:%b}" for start in starts]
    if len(set(texts)) < len(texts):
        texts = [f"{day}, {start:%H:%M}" for day, start in zip(texts, starts, strict=True)]
    place_of = dict(zip(texts, places, strict=True))
    return [Date(_across(place, len(points)), text) for text, place in place_of.items()]
