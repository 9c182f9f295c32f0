"""Every judge on the same items: against the ceiling, against each other, and against what it costs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np

from judging.costs import dollars
from judging.gate.checks import gate_of
from judging.gate.result import Gate, Verdict, worst
from judging.models import Run
from judging.report import schema
from judging.report.cautions import sample_cautions, simulated_people
from judging.report.layout import Card, CardTable, Cell, Query, count_cell, figure_cells, in_kappa, items_link, page_url
from judging.report.record import RunFacts, record_of
from judging.report.standings import RankedJudge, Standings, rank_judges
from judging.results.evaluations import newest_evaluations
from judging.results.scored import unflattered
from judging.results.scores import agreement_of, kappa_of
from labeller.db.together import together
from labeller.gold.versions import check_shared_version
from labeller.models.projects import Dimension
from labeller.projects.dimensions import with_each
from labeller.text.wording import counted, decimal, percent
from metrics.arrays import Ints
from metrics.changes.difference import KappaDifference
from metrics.figure import Figure
from metrics.multiplicity import clear_gains

# Past this many judges, each is set against the best alone.
MAX_FOR_ALL_PAIRS = 6


@dataclass(frozen=True)
class Contender(RankedJudge):
    """`agreement` and `corrected`, which is kappa on current gold, are on the shared items. The gate is on all."""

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
class Comparison(Standings[Contender]):
    duels: list[Duel]
    simulated: str
    warnings: list[str]

    @property
    def verdict(self) -> Verdict:
        return worst(entry.gate.verdict for entry in self.entries)

    def count_shown(self) -> None:
        for entry in self.entries:
            entry.scores.count_shown()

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
    with together():
        standings = rank_judges(dimension, runs=runs, gold_version=gold_version, split=split)
        with together([entry.scores.run for entry in standings.entries]):
            return _compared(standings, confident)


def _compared(standings: Standings[RankedJudge], confident: bool) -> Comparison:
    entries = [_contender(entry, standings.shared_items, confident) for entry in standings.entries]
    best = entries[0]
    warnings = sample_cautions(best.shared)
    warnings += best.scores.holdout_use.cautions if best.scores.holdout_use else []
    if examples := {item for entry in entries for item in entry.scores.run.version.example_item_ids}:
        warnings.append(f"Every judge's kappa leaves out {counted(len(examples), 'item')} given to any as examples.")
    ranking = vars(standings) | {"entries": entries}
    return Comparison(**ranking, duels=_duels(entries), simulated=simulated_people(best.scores), warnings=warnings)


def _contender(entry: RankedJudge, shared: Ints, confident: bool) -> Contender:
    scores, corrected = entry.scores, entry.kappa
    if not entry.unranked and scores.original is not scores:
        corrected = kappa_of(scores.outcomes.where(np.isin(scores.outcomes.items, shared)))
    return Contender(
        **vars(entry),
        corrected=corrected,
        agreement=Figure.missing(entry.unranked) if entry.unranked else agreement_of(entry.shared),
        gate=gate_of(scores, confident=confident),
        record=record_of(scores.run),
    )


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
