"""Every judge on the same items: against the ceiling, against each other, and against what it costs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from math import comb
from typing import Any

import numpy as np
from django.db.models import prefetch_related_objects

from judging.costs import dollars
from judging.gate.checks import gate_of
from judging.gate.result import Gate, Verdict, worst
from judging.models import Run
from judging.report import schema
from judging.report.cautions import sample_cautions, simulated_people
from judging.report.chart import Chart, interval_chart
from judging.report.layout import Card, CardTable, Cell, Query, count_cell, figure_cells, in_kappa, items_link, page_url
from judging.report.record import RunFacts, record_of
from judging.results.evaluations import newest_evaluations
from judging.results.holdout import holdout_use
from judging.results.outcomes import Outcomes
from judging.results.scored import unflattered
from judging.results.scores import CURRENT, ORIGINAL, Scores, agreement_of, kappa_of
from labeller.db.together import together
from labeller.errors import InvalidInput
from labeller.gold.versions import check_shared_version, find_version, version_title
from labeller.models.projects import Dimension
from labeller.projects.dimensions import with_each
from labeller.text.wording import counted, decimal, percent
from metrics.changes.difference import KappaDifference
from metrics.figure import Figure
from metrics.multiplicity import clear_gains

# Past this many judges, each is set against the best alone.
MAX_FOR_ALL_PAIRS = 6


@dataclass(frozen=True)
class Contender:
    """`shared` holds the items that all the compared judges share, with their original gold.

    `kappa` and `agreement` are on those, and `corrected` is kappa on current gold. The gate is on the whole run.
    """

    scores: Scores
    shared: Outcomes
    kappa: Figure
    corrected: Figure
    agreement: Figure
    gate: Gate
    record: RunFacts


@dataclass(frozen=True)
class Duel:
    """`clear` says that the first is better, after allowing for how many judges are compared."""

    first: Contender
    second: Contender
    difference: KappaDifference
    clear: bool


@dataclass(frozen=True)
class Comparison:
    """`entries` are best first. An unfinished run has no figures here, so that it cannot shrink the shared items.

    Judges are ranked without the `corrections` that any of them prompted, which would favour whoever prompted most.
    """

    entries: list[Contender]
    duels: list[Duel]
    items: int
    corrections: int
    ceiling: Figure
    simulated: str
    warnings: list[str]

    @property
    def verdict(self) -> Verdict:
        return worst(entry.gate.verdict for entry in self.entries)

    def count_shown(self) -> None:
        for entry in self.entries:
            entry.scores.count_shown()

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
    def best(self) -> Contender:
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
            threshold=self.entries[0].gate.checks[0].least,
        )

    @property
    def summary(self) -> str:
        best = self.best
        if not best.kappa.defined:
            return f"The judges cannot be compared yet. {best.kappa.undefined}"
        name, score = (
            best.scores.title,
            f"a kappa of {decimal(best.kappa.value)} on {counted(self.items, best.scores.unit)}",
        )
        rivals = [duel for duel in self.duels if duel.first is best]
        if best is not self.entries[0]:
            return f"Of the judges that are not simulated, {name} agrees best with {self.gold}, with {score}."
        if not rivals:
            against = " against original gold" if self.corrections else ""
            return f"{name} has {score}{against}. Run another judge to compare it with."
        level = [duel.second.scores.title for duel in rivals if not duel.clear]
        lead = f"It is not clearly ahead of {', '.join(level)}." if level else "It is clearly ahead of every other."
        return f"{name} agrees best with {self.gold}, with {score}. {lead}"


def compare_judges(
    dimension: Dimension,
    *,
    runs: Sequence[Run] | None = None,
    gold_version: str | None = None,
    split: str | None = None,
    confident: bool = False,
) -> Comparison:
    """Compare these runs, or else each judge's newest evaluation."""
    compared_runs = [run.on(dimension) for run in runs or ()] or list(newest_evaluations(dimension, split))
    if not compared_runs:
        raise InvalidInput("No judge has been run yet. Run one first: the built-in keyword judge needs no key.")
    prefetch_related_objects(compared_runs, "version__endpoint", "version__example_rows", "version__limits")
    for run in compared_runs:
        run.project = run.version.judge.project = dimension.project
    with together(compared_runs):
        version = find_version(dimension, gold_version)
        return _compared(
            dimension, [Scores(run, gold_version=version, split=split or "") for run in compared_runs], confident
        )


def _compared(dimension: Dimension, everyone: list[Scores], confident: bool) -> Comparison:
    for scores in everyone[1:]:
        if scores.split == everyone[0].split:
            scores.people = everyone[0].people
    if on_holdout := [scores for scores in everyone if scores.holdout_use]:
        use = holdout_use(
            dimension.project, showing=[scores.run for scores in on_holdout if scores.outcomes.tells_of_holdout]
        )
        for scores in on_holdout:
            scores.holdout_use = use
    gates = [gate_of(scores, confident=confident) for scores in everyone]
    whole = [scores for scores, gate in zip(everyone, gates, strict=True) if not gate.half_run]
    scored = [scores.original.outcomes.items[scores.original.outcomes.scored] for scores in whole]
    shared = reduce(np.intersect1d, scored).tolist() if scored else []
    entries = [_entry(scores, gate, shared) for scores, gate in zip(everyone, gates, strict=True)]
    entries.sort(key=lambda entry: (not entry.kappa.defined, -(entry.kappa.value or 0), entry.scores.name))
    best = entries[0]
    ceiling, warnings = best.scores.people.ceiling.figure, sample_cautions(best.shared)
    warnings += best.scores.holdout_use.cautions if best.scores.holdout_use else []
    if examples := {item for scores in everyone for item in scores.run.version.example_item_ids}:
        warnings.append(f"Every judge's kappa leaves out {counted(len(examples), 'item')} given to any as examples.")
    corrections = int(best.shared.among(best.shared.restored or ()).sum())
    simulated = simulated_people(best.scores)
    return Comparison(entries, _duels(entries), len(shared), corrections, ceiling, simulated, warnings)


def _entry(scores: Scores, gate: Gate, shared: list[int]) -> Contender:
    rows, current = (variant.outcomes.where(variant.outcomes.among(shared)) for variant in (scores.original, scores))
    kappa, same = kappa_of(rows), agreement_of(rows)
    corrected = kappa if scores.original is scores else kappa_of(current)
    if gate.half_run:
        kappa = corrected = same = Figure.missing("The run is incomplete.")
    elif not shared:
        kappa = corrected = same = Figure.missing("No item has gold and a reply from every judge.")
    return Contender(scores, rows, kappa, corrected, same, gate, record_of(scores.run))


def _duels(entries: list[Contender]) -> list[Duel]:
    ranked = [entry for entry in entries if entry.kappa.defined]
    pairs = []
    differences = []
    fair = [unflattered(entry.shared) for entry in ranked]
    for index, first in enumerate(ranked if len(ranked) <= MAX_FOR_ALL_PAIRS else ranked[:1]):
        rows = fair[index]
        for second, second_rows in zip(ranked[index + 1 :], fair[index + 1 :], strict=True):
            pairs.append((first, second))
            differences.append(rows.kappa_difference(rows.outcome, second_rows.outcome))
    gains = clear_gains([difference.figure for difference in differences], family=comb(len(ranked), 2))
    return [Duel(*pair, difference, clear) for pair, difference, clear in zip(pairs, differences, gains, strict=True)]


def comparison_cards(comparison: Comparison, *, linked: bool) -> list[Card]:
    chart = comparison.chart
    note = (
        f"Each line is the 95% interval of a judge's kappa against {comparison.gold}. "
        "The ceiling is how well your annotators agree."
    )
    cards = [Card("ceiling", "Beside the ceiling", chart=chart, notes=[note]), _quality_card(comparison, linked)]
    return cards + ([_duels_card(comparison, linked)] if comparison.duels else [])


def _link(comparison: Comparison, entry: Contender, linked: bool, query: Query) -> str:
    """To one judge's items, among those that the comparison was made on."""
    runs = ",".join(str(entry.scores.run.pk) for entry in comparison.entries if not entry.gate.half_run)
    review = {"review": "original"} if comparison.corrections else {}
    return items_link(entry.scores)({**query, **review, "shared": runs}) if linked else ""


def _quality_card(comparison: Comparison, linked: bool) -> Card:
    def row(entry: Contender) -> list[Cell]:
        scores, cost, gate = entry.scores, entry.record.cost_per_thousand_items, entry.gate.of_judge
        verdict, rate = gate.verdict, entry.gate.of_product
        url = page_url("report", scores) if linked else ""
        missed = [] if verdict == Verdict.INCOMPLETE else gate.failures
        obstacles = [check.title for check in missed] + [blocker.title for blocker in gate.blockers]
        obstacles += [f"{check.title} unsettled" for check in gate.unsettled]
        return [
            Cell(scores.title, url),
            *figure_cells(entry.kappa),
            count_cell(entry.kappa.n, _link(comparison, entry, linked, in_kappa())),
            *([Cell(decimal(entry.corrected.value))] if comparison.corrections else []),
            Cell(percent(entry.agreement.value)),
            Cell(percent(scores.counts.invalid_rate.value)),
            Cell("–" if cost is None else dollars(cost)),
            Cell(verdict.capitalize(), tone=verdict.tone),
            Cell(" · ".join(obstacles), quiet=True),
            *([Cell(rate.verdict.capitalize(), tone=rate.verdict.tone)] if rate else []),
        ]

    headings = (
        "Judge",
        "Kappa on original gold" if comparison.corrections else "Kappa",
        "95% interval",
        "Out of",
        *(["On corrected gold"] if comparison.corrections else []),
        "Same as gold",
        "Invalid",
        "Cost of 1,000 items",
        "Gate",
        "Held back by",
        *(["Product's rate"] if comparison.entries[0].gate.of_product else []),
    )
    notes = [
        f"Kappa and agreement are on the {counted(comparison.items, comparison.entries[0].scores.unit)} with gold and "
        "a reply from every judge. The gate is on each judge's whole run. Cost is at its prices, without the cache."
    ]
    if comparison.corrections:
        notes.append(
            f"Judges' verdicts may have prompted {counted(comparison.corrections, 'correction')} to gold, "
            "which favour those judges. The ranking, agreement and differences are on the gold from before."
        )
    return Card(
        "judges", "Quality and cost", tables=[CardTable(headings, list(map(row, comparison.entries)))], notes=notes
    )


def _duels_card(comparison: Comparison, linked: bool) -> Card:
    def wins(winner: Contender, loser: Contender, count: int) -> Cell:
        return count_cell(count, _link(comparison, winner, linked, {"beats": loser.scores.run.pk}))

    def row(duel: Duel) -> list[Cell]:
        difference = duel.difference
        return [
            Cell(duel.first.scores.title),
            Cell(duel.second.scores.title),
            *figure_cells(difference.figure, "signed"),
            wins(duel.first, duel.second, len(difference.fixed)),
            wins(duel.second, duel.first, len(difference.broken)),
            Cell("First is better", tone="good") if duel.clear else Cell("Too close to call", tone="gold"),
        ]

    wins_of = ("Only first right", "Only second right")
    if comparison.entries[0].scores.scale.checklist:
        wins_of = ("First is closer", "Second is closer")
    headings = ("First", "Second", "Difference", "95% interval", *wins_of, "Result")
    note = "Setting two judges side by side on each item shows a real difference sooner than their two intervals do."
    if len(comparison.duels) > 1:
        note += " Among many judges some pair differs by luck, so the result asks for more than an interval above zero."
    return Card(
        "duels", "One against another", tables=[CardTable(headings, list(map(row, comparison.duels)))], notes=[note]
    )


def compare_on_each(
    dimensions: Sequence[Dimension], *, runs: Sequence[Run] = (), **how: Any
) -> dict[Dimension, Comparison]:
    """On each of these that some judge, or one of the `runs`, has been measured on."""
    check_shared_version(dimensions, how.get("gold_version"))
    comparisons = {}
    if len(dimensions) > 1:
        for dimension in dimensions:
            dimension_runs = (
                [run for run in runs if dimension in run.dimensions]
                if runs
                else list(newest_evaluations(dimension, how.get("split")))
            )
            if dimension_runs:
                comparisons[dimension] = compare_judges(dimension, runs=dimension_runs, **how)
    return comparisons or {dimensions[0]: compare_judges(dimensions[0], runs=list(runs), **how)}


def verdict_on_all(dimensions: Sequence[Dimension], comparisons: Mapping[Dimension, Comparison]) -> Verdict:
    """A judge that has yet to be run on a dimension that it judges cannot pass."""
    compared = {
        (entry.scores.name, dimension) for dimension, comparison in comparisons.items() for entry in comparison.entries
    }
    versions = {entry.scores.run.version for comparison in comparisons.values() for entry in comparison.entries}
    lacks = any(
        (version.judge.name, dimension) not in compared
        for version in versions
        for dimension in version.dimensions
        if dimension in dimensions
    )
    verdicts = [comparison.verdict for comparison in comparisons.values()]
    if lacks:
        verdicts.append(Verdict.INCONCLUSIVE)
    return worst(verdicts)


def comparisons_json(
    dimensions: Sequence[Dimension], comparisons: Mapping[Dimension, Comparison], name: str | None
) -> dict[str, Any]:
    by_dimension = {
        dimension: schema.ComparisonSerializer(comparison).data for dimension, comparison in comparisons.items()
    }
    return with_each(by_dimension, name) | {"verdict": str(verdict_on_all(dimensions, comparisons))}
