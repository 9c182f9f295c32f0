"""How well people agree: the ceiling, each pair of annotators, and each annotator against the rest."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from metrics.arrays import Ints, numbered, tally
from metrics.figure import Figure
from metrics.intervals import stretched
from metrics.kappa import ONE_LABEL, Table, agreement, confusion, distances, kappa, kappa_of_tables
from metrics.pairwise import Pairwise
from metrics.rates import clustered_rate
from metrics.ratings import NO_OVERLAP, Ratings


@dataclass(frozen=True)
class Ceiling:
    """``pairs`` counts the pairs of annotators who share an item, ``undefined_pairs`` those of them left out.

    ``thin`` means that most pairs share too few items for a kappa, which drags the mean towards 0: read alpha instead.
    """

    figure: Figure
    pairs: int
    undefined_pairs: int
    thin: bool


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
    """The mean of the pairwise kappas, weighted by shared items, from -1 to 1. ``n`` counts the items compared.

    With one pair it is that pair's kappa, interval included. Undefined when no pair has a defined kappa.
    """
    rows, scale = ratings.comparisons, ratings.scale
    if not len(rows):
        return Ceiling(Figure.missing(NO_OVERLAP), 0, 0, False)
    pairwise, costs = Pairwise(rows, seed), distances(scale)
    values, without = pairwise.kappas(rows.first, rows.second, costs)
    used = rows if pairwise.thin else rows.where(pairwise.rows_of(values))
    defined = int(np.isfinite(values).sum())
    if not defined:
        figure = Figure.missing(ONE_LABEL, rows.items)
    elif defined == 1 and not pairwise.thin:
        figure = kappa(used.first, used.second, scale, groups=used.group, seed=seed)
    else:
        value, left_out = pairwise.mean(values, without)
        figure = stretched(
            value,
            used.items,
            statistic=lambda tables: kappa_of_tables(tables, costs),
            counts=tally((used.first, used.second), costs.shape) * used.worth / len(used),
            left_out=left_out,
            seed=seed,
            biased=pairwise.thin,
        )
    return Ceiling(figure, len(values), len(values) - defined, pairwise.thin)


def raw_agreement(ratings: Ratings) -> Figure:
    """Of every two labels on the same item, the share that match. ``n`` counts items; undefined with no overlap."""
    rows = ratings.comparisons
    return _matches(rows.item, rows.first, rows.second)


def pair_agreements(ratings: Ratings, *, limit: int | None = None, seed: int = 0) -> list[PairAgreement]:
    """Each pair of annotators who share an item, in the order of their keys.

    A pair costs a millisecond or two and a crowd has thousands: ``limit`` keeps those who share the most items.
    """
    rows, names = ratings.comparisons, ratings.annotator_ids.tolist()
    order = np.argsort(rows.pair, kind="stable")
    pairs, starts, shared = np.unique(rows.pair[order], return_index=True, return_counts=True)
    results = []
    for chosen in np.sort(np.argsort(-shared, kind="stable")[:limit]):
        own = rows.where(order[starts[chosen] : starts[chosen] + shared[chosen]])
        first, second = divmod(int(pairs[chosen]), len(names))
        results.append(
            PairAgreement(
                (names[first], names[second]),
                kappa(own.first, own.second, ratings.scale, groups=own.group, seed=seed),
                agreement(own.first, own.second),
                confusion(own.first, own.second, ratings.scale),
            )
        )
    return results


def annotator_agreements(
    ratings: Ratings, *, only: Collection[Any] | None = None, seed: int = 0
) -> list[AnnotatorAgreement]:
    """Each annotator (or those in ``only``) against every other label on the items they labelled.

    The others are pooled into one table, so it holds up when each colleague shares only a few items. Nobody is
    compared with their own label. ``n`` counts the person's items that someone else labelled too.
    """
    rows, names = ratings.comparisons, ratings.annotator_ids.tolist()
    who = np.concatenate(np.divmod(rows.pair, max(len(names), 1)))
    own, others = np.concatenate([rows.first, rows.second]), np.concatenate([rows.second, rows.first])
    item, group = np.tile(rows.item, 2), np.tile(rows.group, 2)
    order = np.argsort(who, kind="stable")
    edges = np.searchsorted(who[order], np.arange(len(names) + 1))
    results = []
    for position, name in enumerate(names):
        if only is None or name in only:
            mine = order[edges[position] : edges[position + 1]]
            matches = _matches(item[mine], own[mine], others[mine])
            figure = kappa(own[mine], others[mine], ratings.scale, groups=group[mine], seed=seed)
            results.append(AnnotatorAgreement(name, replace(figure, n=matches.n), matches))
    return results


def _matches(item: Ints, first: Ints, second: Ints) -> Figure:
    items, index = numbered(item)
    figure = clustered_rate(np.bincount(index, first == second), np.bincount(index), undefined=NO_OVERLAP)
    return replace(figure, n=len(items))
