"""How well people agree: the ceiling, each pair of annotators, and each annotator against the rest."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from metrics.arrays import Ints, Mask, tally
from metrics.checklists.agreement import Ticks
from metrics.figure import Figure
from metrics.intervals import stretched, table_draws
from metrics.kappa import ONE_LABEL, Table, agreement, confusion, distances, kappa, kappa_of_tables
from metrics.people.checklists import between_people
from metrics.people.crowd import PairFigures, figures_in_a_crowd
from metrics.people.pairwise import Pairwise, kappas
from metrics.people.ratings import NO_OVERLAP, Comparisons, Ratings
from metrics.rates import clustered_rate
from metrics.sampling.design import Design, weights_of

# Ten people make this many pairs.
MOST_PAIRS_WITH_DRAWS = 45


@dataclass(frozen=True)
class Ceiling:
    """``pairs`` counts the pairs of annotators who share an item."""

    figure: Figure
    pairs: int


@dataclass(frozen=True)
class PairAgreement:
    """``annotators`` are the caller's keys; the first one's labels are the rows of ``table``."""

    annotators: tuple[Any, Any]
    kappa: Figure
    agreement: Figure
    table: Table


@dataclass(frozen=True)
class AnnotatorAgreement:
    annotator: Any
    kappa: Figure
    agreement: Figure


def ceiling(ratings: Ratings, *, seed: int = 0) -> Ceiling:
    """``1 - sum(cost(h's label, g's label)) / sum(p_h . Cost . p_g)`` over every two labels on one item, up to 1.

    ``p_h`` is h's label shares over all their items that someone else labelled, so it holds up when each pair shares
    only a few. With one pair it is that pair's kappa, interval included. ``n`` counts the items compared. Undefined
    with no overlap, or when everyone gave one label throughout, the same as those they are compared with.
    """
    rows, scale = ratings.comparisons, ratings.scale
    if not len(rows):
        return Ceiling(Figure.missing(NO_OVERLAP), 0)
    pairs = len(np.unique(rows.pair))
    if ratings.checklists:
        return Ceiling(between_people(ratings, rows).kappa(), pairs)
    if pairs == 1:
        return Ceiling(kappa(rows.first, rows.second, scale, groups=rows.group, seed=seed), pairs)
    pairwise = Pairwise(ratings, seed)
    values = kappas(pairwise.disagreement(pairwise.ratings.code, pairwise.ratings.code, distances(scale)))
    if np.isnan(values[0]):
        return Ceiling(Figure.missing(ONE_LABEL, rows.items), pairs)
    cells, shape, worth = (rows.first, rows.second), (scale.size, scale.size), rows.worth / len(rows)
    figure = stretched(
        values[0],
        rows.items,
        statistic=lambda tables: kappa_of_tables(tables, scale),
        counts=tally(cells, shape, weights_of(rows.group)) * worth,
        draws=table_draws(cells, shape, rows.group, seed, worth),
        left_out=values[1:],
        seed=seed,
    )
    return Ceiling(figure, pairs)


def raw_agreement(ratings: Ratings) -> Figure:
    """Of every two labels on the same item, the share that match. ``n`` counts items; undefined with no overlap."""
    rows = ratings.comparisons
    if ratings.checklists and len(rows):
        return between_people(ratings, rows).agreement()
    return _matches(rows.item, rows.group, rows.first == rows.second)


def pair_agreements(ratings: Ratings, *, limit: int | None = None, seed: int = 0) -> list[PairAgreement]:
    """Each pair of annotators who share an item, in the order of their keys.

    ``limit`` keeps those who share the most items. Draws cost a millisecond or two and a crowd has thousands of pairs,
    so there a pair's intervals are closed-form. The limit has no bearing on that.
    """
    rows, names = ratings.comparisons, ratings.annotator_ids.tolist()
    pairs, shared = np.unique(rows.pair, return_counts=True)
    chosen = np.sort(pairs[np.argsort(-shared, kind="stable")[:limit]])
    if len(pairs) > MOST_PAIRS_WITH_DRAWS and len(chosen):
        figures = figures_in_a_crowd(ratings, rows.where(np.isin(rows.pair, chosen)))
    else:
        figures = (_with_draws(ratings, rows.where(rows.pair == pair), seed) for pair in chosen)
    return [
        PairAgreement((names[pair // len(names)], names[pair % len(names)]), *of_pair)
        for pair, of_pair in zip(chosen.tolist(), figures, strict=True)
    ]


def _with_draws(ratings: Ratings, rows: Comparisons, seed: int) -> PairFigures:
    if ratings.checklists:
        ticks = between_people(ratings, rows)
        return ticks.kappa(), ticks.agreement(), tuple(row[:2] for row in ticks.table())
    return (
        kappa(rows.first, rows.second, ratings.scale, groups=rows.group, seed=seed),
        agreement(rows.first, rows.second, groups=rows.group),
        confusion(rows.first, rows.second, ratings.scale, groups=rows.group),
    )


def annotator_agreements(ratings: Ratings, *, seed: int = 0) -> list[AnnotatorAgreement]:
    """Each annotator against every other label on the items they labelled.

    The others are pooled into one table, so it holds up when each colleague shares only a few items. Nobody is
    compared with their own label. ``n`` counts the person's items that someone else labelled too.
    """
    rows, names = ratings.comparisons, ratings.annotator_ids.tolist()
    who = np.concatenate(np.divmod(rows.pair, max(len(names), 1)))
    own_labels, peer_labels = np.concatenate([rows.first, rows.second]), np.concatenate([rows.second, rows.first])
    item, group = np.tile(rows.item, 2), np.tile(rows.group, 2)
    order = np.argsort(who, kind="stable")
    edges = np.searchsorted(who[order], np.arange(len(names) + 1))
    results = []
    for position, name in enumerate(names):
        compared = order[edges[position] : edges[position + 1]]
        first, second = own_labels[compared], peer_labels[compared]
        if ratings.checklists:
            ticks = Ticks.of(ratings.checklists, ratings.item_ids[item[compared]], first, second, group[compared])
            results.append(AnnotatorAgreement(name, ticks.kappa(), ticks.agreement()))
            continue
        matches = _matches(item[compared], group[compared], first == second)
        figure = kappa(first, second, ratings.scale, groups=group[compared], seed=seed)
        results.append(AnnotatorAgreement(name, replace(figure, n=matches.n), matches))
    return results


def _matches(item: Ints, group: Design, same: Mask) -> Figure:
    _, firsts, index = np.unique(item, return_index=True, return_inverse=True)
    figure = clustered_rate(np.bincount(index, same), np.bincount(index), groups=group[firsts], undefined=NO_OVERLAP)
    return replace(figure, n=len(firsts))
