"""How often a pair's closed-form intervals hold the truth: `python -m benchmarks.pair_intervals [STUDIES]`."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from metrics.arrays import Floats, Ints
from metrics.codes import CodedScale
from metrics.figure import Figure
from metrics.kappa import agreement, closed_form_kappas, kappa, kappa_of_tables, table_kappa
from metrics.rates import closed_form_rates, clustered_rate
from metrics.sampling.design import Design, stratified
from metrics.sampling.many_samples import ManySamples

SHARED_ITEMS = (3, 10, 30, 200)
KAPPAS = (0.2, 0.6, 0.9)
# Each label's share, and whether the labels are ordered.
SCALES = {
    "Two labels, even": ([0.5, 0.5], False),
    "Two labels, 90 to 10": ([0.9, 0.1], False),
    "Three labels": ([0.45, 0.45, 0.1], False),
    "Five in order": ([0.1, 0.15, 0.25, 0.3, 0.2], True),
}
STUDIES_WITH_DRAWS = 100
CRITERIA = 8


def population(shares: list[float], kappa: float) -> Floats:
    """Two people agree outright on `kappa` of the items, and label the rest independently."""
    return kappa * np.diag(shares) + (1 - kappa) * np.outer(shares, shares)


def held(figures: list[Figure], truth: float) -> tuple[float, float]:
    """Of the intervals that are defined, the share that hold the truth, and their mean width."""
    low, high = np.array([(figure.low, figure.high) for figure in figures if figure.defined]).T
    return float(np.mean((low <= truth) & (truth <= high))), float(np.mean(high - low))


def side_by_side(design: Design) -> ManySamples:
    """The design has a row for each study, and a column for each of its items."""
    return ManySamples(np.indices(design.shape)[0].ravel(), len(design), design.ravel())


def independent_items(studies: int) -> None:
    random = np.random.default_rng(0)
    print("| Scale | Items | Coverage at kappa 0.2, 0.6, 0.9 | By draws | Width against draws |\n|---|---|---|---|---|")
    for title, (shares, ordered) in SCALES.items():
        scale = CodedScale(len(shares), ordered)
        for items in SHARED_ITEMS:
            closed, drawn, samples = [], [], side_by_side(np.indices((studies, items))[1])
            for true_kappa in KAPPAS:
                cells = population(shares, true_kappa)
                tables = random.multinomial(items, cells.ravel(), studies).reshape(-1, *cells.shape)
                labels = np.divmod(np.repeat(np.arange(tables.size) % cells.size, tables.ravel()), scale.size)
                truth = float(kappa_of_tables(cells, scale))
                closed.append(held(closed_form_kappas(labels, samples, scale), truth))
                drawn.append(
                    held([table_kappa(table, ordered=ordered) for table in tables[:STUDIES_WITH_DRAWS]], truth)
                )
            coverages = (", ".join(f"{share:.0%}" for share, _ in results) for results in (closed, drawn))
            width = sum(width for _, width in closed) / sum(width for _, width in drawn)
            print(f"| {title} | {items} | {' | '.join(coverages)} | {width:.2f} |", flush=True)


@dataclass(frozen=True)
class Sampling:
    """The second of two strata is drawn `denser` times as densely. What puts an item in it is `by`."""

    denser: int = 1
    by: str = "chance"
    of_a_question: int = 1

    def in_second(self, size: int) -> Floats:
        """The chance of that stratum for each cell of a table."""
        first, second = np.indices((size, size))
        verdict = 0.05 + 0.4 * (first == size - 1) + 0.4 * (second == size - 1)
        chances = {"chance": np.full((size, size), 0.25), "verdict": verdict, "conflict": 0.1 + 0.5 * (first != second)}
        return chances[self.by].ravel()

    def draw(self, random: np.random.Generator, cells: Floats, shape: tuple[int, int]) -> tuple[Ints, Design]:
        """Each study's items, as cells. Half of the later items of a question repeat its first."""
        in_second = self.in_second(len(cells))
        chances = np.concatenate([cells.ravel() * (1 - in_second), cells.ravel() * in_second * self.denser])
        drawn = random.choice(len(chances), shape, p=chances / chances.sum())
        question = np.indices(shape)[1] // self.of_a_question
        firsts = np.take_along_axis(drawn, question * self.of_a_question, axis=1)
        stratum, cell = np.divmod(np.where(random.random(shape) < 0.5, firsts, drawn), cells.size)
        if self.denser == 1:
            return cell, question
        # A pair has only a small part of each stratum's sample.
        return cell, stratified(question, stratum + 1, np.where(stratum, 1, self.denser), 1_000_000, 10_000)


SAMPLINGS = {
    "Weights of 3 to 1, by chance": Sampling(3),
    "3 to 1, by a judge's verdict": Sampling(3, "verdict"),
    "10 to 1, by a judge's verdict": Sampling(10, "verdict"),
    "5 to 1, by conflict": Sampling(5, "conflict"),
    "Two items of each question": Sampling(of_a_question=2),
    "Two of each, and 3 to 1 by verdict": Sampling(3, "verdict", 2),
}
# For one population: each figure's truth, and its studies' intervals in closed form and by draws.
Compared = dict[str, tuple[float, list[Figure], list[Figure]]]


def compared(random: np.random.Generator, sampling: Sampling, shape: tuple[int, int]) -> Iterator[Compared]:
    for (shares, ordered), true_kappa in product(SCALES.values(), KAPPAS):
        scale, cells = CodedScale(len(shares), ordered), population(shares, true_kappa)
        cell, design = sampling.draw(random, cells, shape)
        (first, second), samples = np.divmod(cell, scale.size), side_by_side(design)
        studies = list(zip(first, second, design, strict=True))
        # On a checklist, people differ on more criteria where their first answers differ.
        matches = (first == second) + random.binomial(CRITERIA - 1, np.where(first == second, 0.95, 0.6))
        trials = np.full(shape, CRITERIA)
        yield {
            "Kappa": (
                float(kappa_of_tables(cells, scale)),
                closed_form_kappas((first.ravel(), second.ravel()), samples, scale),
                [kappa(*labels, scale, groups=groups) for *labels, groups in studies],
            ),
            "Agreement": (
                cells.trace(),
                closed_form_rates((first == second).ravel(), np.ones(cell.size), samples),
                [agreement(*labels, groups=groups) for *labels, groups in studies],
            ),
            "On a checklist": (
                (cells.trace() + (CRITERIA - 1) * (0.6 + 0.35 * cells.trace())) / CRITERIA,
                closed_form_rates(matches.ravel(), trials.ravel(), samples),
                [
                    clustered_rate(*counts, groups=groups)
                    for *counts, groups in zip(matches, trials, design, strict=True)
                ],
            ),
        }


def summary(populations: list[tuple[float, list[Figure], list[Figure]]]) -> str:
    """The mean coverage and the worst population's, in closed form and then by draws, and the ratio of widths."""
    results = np.array([[held(figures, truth) for figures in both] for truth, *both in populations])
    closed, drawn = (f"{shares.mean():.0%} ({shares.min():.0%})" for shares in results[:, :, 0].T)
    return f"{closed}, {drawn}, {results[:, 0, 1].sum() / results[:, 1, 1].sum():.2f}"


def weights_and_questions(studies: int) -> None:
    random = np.random.default_rng(0)
    print("| Sample | Items | Kappa | Agreement | Agreement on a checklist |\n|---|---|---|---|---|")
    for (title, sampling), items in product(SAMPLINGS.items(), SHARED_ITEMS):
        populations = list(compared(random, sampling, (studies, items)))
        cells = (summary([figures[name] for figures in populations]) for name in populations[0])
        print(f"| {title} | {items} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 2000
    independent_items(count)
    print()
    weights_and_questions(count // 20)
