"""Rates, their Wilson intervals, and the sign test."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr

from metrics.figure import Figure
from metrics.intervals import Bounds, Z

NOTHING = "There is nothing to count yet."


def wilson(hits: int, n: int, *, undefined: str = NOTHING) -> Figure:
    """``hits / n``, from 0 to 1, with Wilson's score interval. Undefined, for the reason given, when n is 0."""
    if not 0 <= hits <= n:
        raise ValueError("A rate needs between 0 and n hits.")
    return Figure.of(hits / n, *_wilson_bounds(hits / n, n), n) if n else Figure.missing(undefined)


def share(hits: ArrayLike, *, undefined: str = NOTHING) -> Figure:
    """The Wilson rate of true values."""
    flags = np.asarray(hits, dtype=bool)
    return wilson(int(flags.sum()), flags.size, undefined=undefined)


def clustered_rate(hits: ArrayLike, trials: ArrayLike, *, undefined: str = NOTHING) -> Figure:
    """``sum(hits) / sum(trials)`` where trials come in clusters, such as the two calls on one pair.

    Wilson's interval is taken at the number of independent trials that would vary as much as these clusters do, and
    never more than there are. With one trial in each cluster it is the plain Wilson interval.
    """
    won, tried = np.asarray(hits, dtype=float), np.asarray(trials, dtype=float)
    n = int(tried.sum())
    if not n:
        return Figure.missing(undefined)
    rate = float(won.sum()) / n
    if rate in (0, 1):
        effective = float(np.count_nonzero(tried))
    else:
        effective = n / max(1.0, float(((won - rate * tried) ** 2).sum()) / (n * rate * (1 - rate)))
    return Figure.of(rate, *_wilson_bounds(rate, effective), n)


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


def _wilson_bounds(rate: float, n: float) -> Bounds:
    centre = rate + Z**2 / (2 * n)
    margin = Z * math.sqrt(rate * (1 - rate) / n + Z**2 / (4 * n**2))
    scale = 1 + Z**2 / n
    return max(0.0, (centre - margin) / scale), min(1.0, (centre + margin) / scale)
