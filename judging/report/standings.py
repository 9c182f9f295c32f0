"""Every judge's kappa on the same items, best first. `compare` adds their gates, costs and differences."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Generic, TypeVar

import numpy as np
from django.db.models import prefetch_related_objects

from judging.gate.checks import is_half_run
from judging.models import Run
from judging.report.chart import Chart, interval_chart
from judging.results.evaluations import newest_evaluations
from judging.results.holdout import holdout_use
from judging.results.outcomes import Outcomes
from judging.results.scores import CURRENT, ORIGINAL, Scores, kappa_of
from judging.results.thresholds import thresholds_of
from labeller.db.together import together
from labeller.errors import InvalidInput
from labeller.gold.versions import find_version, version_title
from labeller.models.projects import Dimension
from labeller.text.wording import counted
from metrics.arrays import Ints
from metrics.figure import Figure


@dataclass(frozen=True)
class RankedJudge:
    """`shared` holds the items that all the compared judges share, with their original gold. `kappa` is on those.

    `unranked` says why it has no figures, if the run or the shared items rule them out.
    """

    scores: Scores
    shared: Outcomes
    kappa: Figure
    unranked: str


Entry = TypeVar("Entry", bound=RankedJudge)


@dataclass(frozen=True)
class Standings(Generic[Entry]):
    """`entries` are best first. An unfinished run has no figures here, so that it cannot shrink the shared items.

    Judges are ranked without the `corrections` that any of them prompted, which would favour whoever prompted most.
    """

    entries: list[Entry]
    shared_items: Ints
    corrections: int
    ceiling: Figure

    @property
    def items(self) -> int:
        return len(self.shared_items)

    @property
    def kappa_used(self) -> str:
        return ORIGINAL if self.corrections else CURRENT

    @property
    def gold(self) -> str:
        return "original gold" if self.corrections else "gold"

    @property
    def byline(self) -> str:
        scores = self.entries[0].scores
        parts = [counted(len(self.entries), "judge"), f"{counted(self.items, scores.unit)} in common"]
        parts += filter(None, [scores.split_text])
        return " · ".join([*parts, version_title(scores.dimension, scores.outcomes.gold_version)])

    @property
    def best(self) -> Entry:
        """A simulated judge is the best only where no real one has a kappa."""
        real = [entry for entry in self.entries if entry.kappa.defined and not entry.scores.run.version.simulated]
        return (real or self.entries)[0]

    @property
    def simulated_judges(self) -> list[str]:
        return [entry.scores.name for entry in self.entries if entry.scores.run.version.simulated]

    @property
    def chart(self) -> Chart:
        return interval_chart(
            [(entry.scores.name, entry.kappa, True) for entry in self.entries],
            ceiling=self.ceiling,
            threshold=thresholds_of(self.entries[0].scores.dimension).kappa,
        )


def rank_judges(
    dimension: Dimension,
    *,
    runs: Sequence[Run] | None = None,
    gold_version: str | None = None,
    split: str | None = None,
) -> Standings[RankedJudge]:
    """Rank these runs, or else each judge's newest evaluation."""
    compared_runs = [run.on(dimension) for run in runs or ()] or list(newest_evaluations(dimension, split))
    if not compared_runs:
        raise InvalidInput("No judge has been run yet. Run one first: the built-in keyword judge needs no key.")
    prefetch_related_objects(compared_runs, "version__endpoint", "version__example_rows", "version__limits")
    for run in compared_runs:
        run.project = run.version.judge.project = dimension.project
    with together(compared_runs):
        version = find_version(dimension, gold_version)
        everyone = [Scores(run, gold_version=version, split=split or "") for run in compared_runs]
        _share_readings(dimension, everyone)
        return _ranked(everyone)


def _share_readings(dimension: Dimension, everyone: list[Scores]) -> None:
    for scores in everyone[1:]:
        if scores.split == everyone[0].split:
            scores.people = everyone[0].people
    if on_holdout := [scores for scores in everyone if scores.holdout_use]:
        use = holdout_use(
            dimension.project, showing=[scores.run for scores in on_holdout if scores.outcomes.tells_of_holdout]
        )
        for scores in on_holdout:
            scores.holdout_use = use


def _ranked(everyone: list[Scores]) -> Standings[RankedJudge]:
    whole = [scores for scores in everyone if not is_half_run(scores)]
    scored = [scores.original.outcomes.items[scores.original.outcomes.scored] for scores in whole]
    shared = reduce(np.intersect1d, scored) if scored else np.zeros(0, dtype=np.int64)
    entries = [_entry(scores, shared, is_whole=scores in whole) for scores in everyone]
    entries.sort(key=lambda entry: (not entry.kappa.defined, -(entry.kappa.value or 0), entry.scores.name))
    best = entries[0]
    corrections = int(best.shared.among(best.shared.restored or ()).sum())
    return Standings(entries, shared, corrections, best.scores.people.ceiling.figure)


def _entry(scores: Scores, shared: Ints, *, is_whole: bool) -> RankedJudge:
    rows = scores.original.outcomes.where(np.isin(scores.original.outcomes.items, shared))
    if is_whole and len(shared):
        return RankedJudge(scores, rows, kappa_of(rows), unranked="")
    cause = "No item has gold and a reply from every judge." if is_whole else "The run is incomplete."
    return RankedJudge(scores, rows, Figure.missing(cause), unranked=cause)
