"""A dimension's main figures, for the overview and for the project's card on the front page.

Each is read from what its own page reads. Both pages fetch them once they have opened, so that neither waits.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from judging.results.evaluations import newest_evaluations
from judging.review.errors_left import errors_left_after, last_random_round
from labeller.accounts.access import dimension_page
from labeller.agreement.ratings import people_of
from labeller.gold import history
from labeller.items.reading import noted_items
from labeller.items.tags import counted_modes
from labeller.models import FailureMode, Member, Role
from labeller.models.projects import Dimension
from labeller.text.wording import counted, decimal, interval, percent

if TYPE_CHECKING:
    from judging.production.trend import TrendPoint
    from judging.report.chart import Chart
    from judging.report.standings import RankedJudge, Standings
    from judging.report.time_chart import TimeChart

MOST_MODES = 5
# A tag is its words and its tone.
SIMULATED_JUDGE = ("Simulated judge", "blue")
SIMULATED_PEOPLE = ("Simulated annotators", "blue")


@dataclass(frozen=True)
class GlanceFigure:
    """`url` is the page that gives the same figure in full. `aside` is the words and the address of another link."""

    title: str
    value: str
    detail: str
    url: str
    tags: list[tuple[str, str]]
    tone: str = ""
    aside: tuple[str, str] | None = None


class Glance:
    """A part that has nothing to say is None or empty. Judges are read on dev, so the hold-out stays unseen."""

    def __init__(self, dimension: Dimension) -> None:
        self.dimension = dimension

    def _url(self, name: str) -> str:
        return reverse(name, args=[self.dimension.path])

    @cached_property
    def figures(self) -> list[GlanceFigure]:
        return [figure for figure in (self._gold(), self._people(), self._best_judge(), self._product()) if figure]

    @property
    def simulated(self) -> list[str]:
        """What is simulated behind any of the figures, for a card that has room to say it only once."""
        tags = [tag for figure in self.figures for tag in figure.tags]
        return [tag[0] for tag in (SIMULATED_PEOPLE, SIMULATED_JUDGE) if tag in tags]

    def _gold(self) -> GlanceFigure | None:
        totals = history.standing(self.dimension)
        if not totals.with_gold and not totals.unresolved:
            return None
        detail = counted(totals.unresolved, "conflict") if totals.unresolved else "No conflict"
        if totals.waiting:
            detail += f" · {totals.waiting:,} waiting for labels"
        tags = [SIMULATED_PEOPLE] if self.dimension.project.has_simulated_annotators() else []
        value, errors = f"{totals.with_gold:,} of {totals.items:,}", self._errors_in_gold(totals.with_gold)
        return GlanceFigure("Gold", value, detail, self._url("gold"), tags, aside=errors)

    def _errors_in_gold(self, with_gold: int) -> tuple[str, str] | None:
        """Only a random round gives an estimate, and it speaks only for the items that the round could draw."""
        review = last_random_round(self.dimension)
        if review is None:
            return None
        errors = errors_left_after(review)
        if not errors.value:
            return None
        covered = sum(stratum["size"] for stratum in review.strata)
        among = f" of {covered:,}" if covered < with_gold else ""
        url = reverse("review-round", args=[self.dimension.path, review.round.number])
        return f"about {errors.value:,.0f}{among} may be wrong", url

    def _people(self) -> GlanceFigure | None:
        people = people_of(self.dimension)
        kappa, annotators = people.ceiling.figure, people.annotators.values()
        if not kappa.defined:
            return None
        name = "Kappa over criteria" if self.dimension.checklist else "Kappa"
        detail = f"{name}, {interval(kappa)} · {counted(len(annotators), 'annotator')}"
        tags = [SIMULATED_PEOPLE] if any(annotator.simulated for annotator in annotators) else []
        return GlanceFigure("People agree", decimal(kappa.value), detail, self._url("agreement"), tags, "gold")

    @cached_property
    def comparison(self) -> Standings[RankedJudge] | None:
        from judging.report.standings import rank_judges

        runs = list(newest_evaluations(self.dimension))
        if not runs:
            return None
        standings = rank_judges(self.dimension, runs=runs)
        return standings if standings.best.kappa.defined else None

    def _best_judge(self) -> GlanceFigure | None:
        from judging.gate.checks import gate_of

        if self.comparison is None:
            return None
        best = self.comparison.best
        version, verdict = best.scores.run.version, gate_of(best.scores).of_judge.verdict
        detail = f"{best.scores.name} v{version.number} · {interval(best.kappa)}"
        if self.comparison.corrections:
            detail += " · on original gold"
        if best.scores.split:
            detail += f" · split {best.scores.split}"
        tags = [(f"Gate {verdict}", verdict.tone)]
        if version.simulated:
            tags.append(SIMULATED_JUDGE)
        return GlanceFigure("Best judge", decimal(best.kappa.value), detail, self._url("compare"), tags)

    @property
    def judges_chart(self) -> Chart | None:
        return self.comparison.chart if self.comparison else None

    @cached_property
    def points(self) -> list[TrendPoint]:
        from judging.production.trend import trend_of, usual_judge

        judge = usual_judge(self.dimension)
        return trend_of(judge, self.dimension) if judge else []

    def _product(self) -> GlanceFigure | None:
        """The newest period that has a rate. Until people's labels correct it, it is marked as the judge's word."""
        point = next((point for point in reversed(self.points) if point.score.overall.raw.defined), None)
        if point is None:
            return None
        rates, tags = point.score.overall, []
        rate = rates.corrected if rates.corrected.defined else rates.raw
        if not rates.corrected.defined:
            tags.append(("Not corrected by people", "gold"))
        if point.dropped:
            tags.append(("Fell", "bad"))
        if point.score.version.simulated:
            tags.append(SIMULATED_JUDGE)
        title, detail = f"Your product's {point.score.rate_name}", f"{interval(rate, 'percent')} · {point.judged_by}"
        tone = "bad" if point.dropped else ""
        return GlanceFigure(title, percent(rate.value), detail, self._url("production"), tags, tone)

    @property
    def trend_chart(self) -> TimeChart | None:
        from judging.production.chart import rate_chart

        return rate_chart(self.points) if len(self.points) > 1 else None

    @cached_property
    def modes(self) -> list[FailureMode]:
        return list(counted_modes(self.dimension.project).filter(proposed=False, item_count__gt=0)[:MOST_MODES])  # type: ignore[misc]

    @cached_property
    def noted(self) -> int:
        return noted_items(self.dimension.project).count()


@require_GET
@never_cache
@dimension_page(Role.ADJUDICATOR, switches=False, remembered=True)
def glance(request: HttpRequest, member: Member, dimension: Dimension, template: str) -> HttpResponse:
    return render(request, template, {"glance": Glance(dimension)})
