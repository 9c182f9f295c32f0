"""The figures of a great many pairs of people, worked out together and without draws."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from metrics.arrays import numbered, tally
from metrics.figure import Figure
from metrics.kappa import Table, as_tables, closed_form_kappas, in_whole_numbers
from metrics.people.checklists import between_people
from metrics.people.ratings import Comparisons, Ratings
from metrics.rates import closed_form_rates
from metrics.sampling.many_samples import ManySamples

PairFigures = tuple[Figure, Figure, Table]


def figures_in_a_crowd(ratings: Ratings, rows: Comparisons) -> Iterator[PairFigures]:
    """The kappa, agreement and table of each pair that has any of these rows, in the order of their numbers."""
    distinct, pair = numbered(rows.pair)
    pairs = ManySamples(pair, len(distinct), rows.group)
    if ratings.checklists:
        return _on_checklists(ratings, rows, pairs)
    scale = ratings.scale
    tables = tally((pair, rows.first, rows.second), (pairs.count, scale.size, scale.size), pairs.weights)
    return zip(
        closed_form_kappas((rows.first, rows.second), pairs, scale),
        closed_form_rates(rows.first == rows.second, np.ones(len(rows)), pairs),
        as_tables(in_whole_numbers(tables, pairs.total())),
        strict=True,
    )


def _on_checklists(ratings: Ratings, rows: Comparisons, pairs: ManySamples) -> Iterator[PairFigures]:
    ticks = between_people(ratings, rows)
    spread = ticks.checklists.spread(ratings.item_ids[rows.item])
    of_ticks = ManySamples(pairs.sample[spread.row], pairs.count, ticks.design)
    rates = closed_form_rates(spread.total(ticks.first == ticks.second), spread.lengths, pairs)
    for kappa, rate, table in zip(ticks.kappas(of_ticks), rates, ticks.tables(of_ticks), strict=True):
        yield kappa, replace(rate, n=kappa.n), tuple(row[:2] for row in table)
