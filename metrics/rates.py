"""Rates, their Wilson intervals, and the sign test."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, betaincinv

from metrics.arrays import Floats, group_numbers, ratio
from metrics.figure import Figure
from metrics.intervals import Bounds, Z, design_effect, design_effects, percentiles
from metrics.looks import USUAL_TAIL
from metrics.sampling.design import Design, design_draws, design_of, is_weighted, weights_of
from metrics.sampling.many_samples import ManySamples

NOTHING = "There is nothing to count yet."


def share(
    hits: ArrayLike, *, among: ArrayLike = True, groups: ArrayLike | None = None, undefined: str = NOTHING
) -> Figure:
    """The rate of true values ``among`` some of the rows; see ``clustered_rate``."""
    flags = np.asarray(hits, dtype=bool)
    counted = np.broadcast_to(np.asarray(among, dtype=bool), flags.shape)
    return clustered_rate(flags & counted, counted, groups=groups, undefined=undefined)


def clustered_rate(
    hits: ArrayLike, trials: ArrayLike, *, groups: ArrayLike | None = None, undefined: str = NOTHING
) -> Figure:
    """``sum(hits) / sum(trials)``, where a row may hold several trials, such as the two calls on one pair, or none.

    Wilson's interval is taken at the number of independent trials that would vary as much as these rows and their
    groups do, from one to as many as there are. With one trial in each group it is the plain Wilson interval.
    """
    won, tried = np.asarray(hits, dtype=float), np.asarray(trials, dtype=float)
    if is_weighted(groups):
        return _weighted_rate(won, tried, design_of(groups, len(tried)), undefined)
    n, group = int(tried.sum()), group_numbers(groups, len(tried))[tried > 0]
    if not n:
        return Figure.missing(undefined)
    rate, count = float(won.sum()) / n, len(np.unique(group))
    if rate in (0, 1) or count == 1:
        effective = float(count)
    else:
        effective = max(1.0, n / design_effect((won - rate * tried)[tried > 0], group, squares=n * rate * (1 - rate)))
    return Figure.of(rate, *_wilson_bounds(rate, effective), n)


def closed_form_rates(hits: ArrayLike, trials: ArrayLike, samples: ManySamples) -> list[Figure]:
    """Each sample's ``clustered_rate``, where every row has a trial.

    Rows with weights get Wilson's interval too, at no more than the number of equal trials that would say as much. On
    a few items that holds a high rate less often than their draws do, so it is widened to hold Jeffreys's as well.
    """
    won, tried, weights = np.asarray(hits, dtype=float), np.asarray(trials, dtype=float), samples.weights
    totals, squares = samples.total(weights * tried), samples.total(weights**2 * tried)
    rates = samples.total(weights * won) / totals
    effects = design_effects(weights * (won - rates[samples.sample] * tried), squares * rates * (1 - rates), samples)
    effective = np.where(np.isnan(effects), samples.groups_worth, np.maximum(1, totals**2 / squares / effects))
    lows, highs = np.array(list(map(_wilson_bounds, rates.tolist(), effective.tolist()))).T
    if is_weighted(samples.design):
        shape = effective * rates + 0.5, effective * (1 - rates) + 0.5
        lows = np.minimum(lows, betaincinv(*shape, USUAL_TAIL))
        highs = np.maximum(highs, betaincinv(*shape, 1 - USUAL_TAIL))
    return [Figure.of(*figure) for figure in np.column_stack([rates, lows, highs, samples.total(tried)]).tolist()]


def _weighted_rate(won: Floats, tried: Floats, design: Design, undefined: str) -> Figure:
    """Rows without a trial stay in: how many of a stratum have one is itself only known from its sample."""
    counted = weights_of(design) > 0
    won, tried, design = won[counted], tried[counted], design[counted]
    if not tried.any():
        return Figure.missing(undefined)
    weights = weights_of(design)
    rate = float(weights @ won / (weights @ tried))
    usual = [(0, 1), (1, 1)]
    if not tried.all():
        usual.append((0, 0))
    kinds, cells = np.unique(np.vstack([np.column_stack([won, tried]), usual]), axis=0, return_inverse=True)
    prior = np.bincount(cells.ravel()[len(won) :], minlength=len(kinds)) / len(usual)
    effect = design_effect((weights * (won - rate * tried))[tried > 0], design[tried > 0])
    totals = design_draws(cells.ravel()[: len(won)], design, prior, 0, 1 / effect) @ kinds
    return Figure.of(rate, *percentiles(ratio(totals[:, 0], totals[:, 1])), int(tried.sum()))


def rate_difference(first: Figure, second: Figure) -> Figure:
    """``first - second`` for rates on separate items, from -1 to 1, by Newcombe's method. Undefined if either is."""
    n = first.n + second.n
    if first.value is None or first.low is None or first.high is None:
        return Figure.missing(first.undefined or NOTHING, n)
    if second.value is None or second.low is None or second.high is None:
        return Figure.missing(second.undefined or NOTHING, n)
    value = first.value - second.value
    below = math.hypot(first.value - first.low, second.high - second.value)
    above = math.hypot(first.high - first.value, second.value - second.low)
    return Figure.of(value, value - below, value + above, n)


def sign_test(first: int, second: int) -> float | None:
    """The exact two-sided p-value that two counts are equally likely. None when both are 0."""
    if not first + second:
        return None
    return min(1.0, 2 * float(bdtr(min(first, second), first + second, 0.5)))


def grouped_sign_test(first: ArrayLike, second: ArrayLike, *, groups: ArrayLike | None = None) -> float | None:
    """The sign test between the groups with more ``first`` rows than ``second`` ones, and those with fewer.

    Groups with weights are counted by them, as so many groups of equal weight as would vary as much.
    """
    lead = np.subtract(first, second, dtype=float)
    design = design_of(groups, len(lead))
    group, weights = group_numbers(design, len(lead)), weights_of(design)
    leads = np.bincount(group, lead * weights)
    weight = (np.bincount(group, weights) / np.bincount(group)) * (np.abs(leads) > 1e-9)
    if not weight.any():
        return None
    worth = weight * weight.sum() / (weight @ weight)
    return sign_test(round(worth[leads > 0].sum()), round(worth[leads < 0].sum()))


def _wilson_bounds(rate: float, n: float) -> Bounds:
    centre = rate + Z**2 / (2 * n)
    margin = Z * math.sqrt(rate * (1 - rate) / n + Z**2 / (4 * n**2))
    scale = 1 + Z**2 / n
    return max(0.0, (centre - margin) / scale), min(1.0, (centre + margin) / scale)
