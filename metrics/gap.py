"""The ceiling gap: a judge given the same test as the annotators."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from metrics.arrays import Floats, as_columns, scored
from metrics.figure import Figure
from metrics.intervals import stretched
from metrics.kappa import ONE_LABEL, distances
from metrics.pairwise import Pairwise
from metrics.ratings import Ratings
from metrics.triples import Triples

TOLERANCE = 0.10

Reading = Literal["worse than a person", "as good as a person", "too early to tell"]


@dataclass(frozen=True)
class CeilingGap:
    """``thin`` is as for the ceiling: pairs of annotators share too few items, so nothing is read into the gap."""

    figure: Figure
    reading: Reading
    thin: bool = False


def read_gap(gap: Figure) -> Reading:
    """Worse if the interval lies wholly below 0; else as good if it lies above -0.10; else too early."""
    if gap.high is not None and gap.high < 0:
        return "worse than a person"
    if gap.low is not None and gap.low > -TOLERANCE:
        return "as good as a person"
    return "too early to tell"


def ceiling_gap(ratings: Ratings, items: ArrayLike, outcomes: ArrayLike, *, seed: int = 0) -> CeilingGap:
    """``(kappa(J, h) + kappa(J, g)) / 2 - kappa(h, g)``, averaged over pairs of annotators by shared items.

    ``items`` are the keys, as in ``ratings``, of the judge's ``outcomes``. Each term uses the items that all three
    labelled, with gold or without. From -2 to 2, and 0 for a judge as good as the people. A pair with an undefined
    term is left out, and the gap is undefined when no pair remains.
    """
    figure, thin = _gap(ratings, items, outcomes, seed)
    return CeilingGap(figure, "too early to tell" if thin else read_gap(figure), thin)


def _gap(ratings: Ratings, items: ArrayLike, outcomes: ArrayLike, seed: int) -> tuple[Figure, bool]:
    scale, said = ratings.scale, ratings.by_item(items, outcomes)
    rows = ratings.comparisons.where(scored(said, scale)[ratings.comparisons.item])
    if not len(rows):
        return Figure.missing("No item has a verdict and labels from two people."), False
    judge, width = as_columns(said[rows.item], scale)
    people, against, pairwise = distances(scale), distances(scale, width), Pairwise(rows, seed)
    terms = (
        pairwise.kappas(rows.first, judge, against),
        pairwise.kappas(rows.second, judge, against),
        pairwise.kappas(rows.first, rows.second, people),
    )
    values, without = (_combine(*kappas) for kappas in zip(*terms, strict=True))
    value, left_out = pairwise.mean(values, without)
    if np.isnan(value):
        return Figure.missing(ONE_LABEL, rows.items), pairwise.thin
    keep = pairwise.rows_of(values) | pairwise.thin
    used = rows.where(keep)
    triples = Triples((used.first, used.second, judge[keep]), (scale.size, scale.size, width), seed)
    figure = stretched(
        value,
        used.items,
        statistic=lambda weights: _combine(
            triples.kappa(weights, 0, 2, against),
            triples.kappa(weights, 1, 2, against),
            triples.kappa(weights, 0, 1, people),
        ),
        counts=triples.counts * used.worth / len(used),
        prior=triples.prior,
        left_out=left_out,
        seed=seed,
        bounds=(-2.0, 2.0),
        biased=pairwise.thin,
    )
    return figure, pairwise.thin


def _combine(with_first: Floats, with_second: Floats, between: Floats) -> Floats:
    return (with_first + with_second) / 2 - between
