"""The sources of every interval: Gamma draws of a table's cells, and how much whole groups of rows vary."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import ndtri, stdtrit

from metrics.arrays import Floats, Ints, numbered, ratio
from metrics.figure import Figure
from metrics.looks import USUAL_TAIL
from metrics.sampling.design import DRAWS, Design, design_draws, is_weighted
from metrics.sampling.many_samples import ManySamples

MAX_BLOCKS = 2000
Z = float(ndtri(0.975))

Bounds = tuple[float, float]


def gamma_draws(counts: Floats, seed: int, prior: Floats | None = None) -> Floats:
    """Tables that could have given these counts: ``Gamma(count + 1/cells)`` in each cell, stacked on a first axis.

    The prior adds one item in all, which keeps an empty cell possible and so an interval from shrinking to a point.
    """
    shape = counts + (1 / counts.size if prior is None else prior)
    return np.random.default_rng(seed).standard_gamma(shape, size=(DRAWS, *counts.shape))


def table_draws(
    cells: tuple[Ints, ...], shape: tuple[int, ...], design: Design, seed: int, worth: float = 1
) -> Floats | None:
    """The same for rows in these cells, if they have weights."""
    if not is_weighted(design):
        return None
    size = math.prod(shape)
    return design_draws(np.ravel_multi_index(cells, shape), design, np.full(size, 1 / size), seed, worth).reshape(
        -1, *shape
    )


def percentiles(draws: Floats, tail: float = USUAL_TAIL) -> Bounds:
    """The limits that leave out this share of the draws on each side."""
    low, high = np.percentile(draws[np.isfinite(draws)], [100 * tail, 100 - 100 * tail])
    return float(low), float(high)


def lifted(draws: Floats, value: float, tail: float = USUAL_TAIL) -> Bounds:
    """Percentiles, the upper one raised by as much as the prior dragged the draws' median below the estimate.

    The prior's imaginary item is labelled at random. On a long ordered scale that is a wild miss, outweighing many
    real near misses, and plain percentiles would lie below the truth too often.
    """
    low, high = percentiles(draws, tail)
    return low, high + max(0.0, value - float(np.nanmedian(draws)))


def blocks(groups: Ints, seed: int) -> tuple[Ints, int]:
    """The unit left out with each row, and the number of units.

    A unit is a group. Past MAX_BLOCKS, groups are dealt at random into that many, which fixes the cost and moves
    the standard error by about 2%.
    """
    distinct, index = numbered(groups)
    if len(distinct) <= MAX_BLOCKS:
        return index, len(distinct)
    return np.random.default_rng(seed).permutation(len(distinct))[index] % MAX_BLOCKS, MAX_BLOCKS


def jackknife_margin(left_out: Floats, tail: float = USUAL_TAIL) -> float:
    """Half an interval's width: ``t(G-1) * sqrt((G-1) * var(left_out))``. Zero with fewer than two defined values."""
    values = left_out[np.isfinite(left_out)]
    freedom = len(values) - 1
    return float(stdtrit(freedom, 1 - tail) * np.sqrt(freedom * values.var())) if freedom > 0 else 0.0


def jackknife_margins(left_out: Floats, sample: Ints, count: int, tail: float = USUAL_TAIL) -> Floats:
    """The same for each of ``count`` samples. ``sample`` is the one that each value is of."""
    defined = np.isfinite(left_out)
    values, sample = left_out[defined], sample[defined]
    sizes = np.maximum(1, np.bincount(sample, minlength=count))
    means = np.bincount(sample, values, count) / sizes
    variances = np.bincount(sample, (values - means[sample]) ** 2, count) / sizes
    return _t_quantiles(sizes - 1, 1 - tail) * np.sqrt((sizes - 1) * variances)


def _t_quantiles(freedoms: Ints, level: float) -> Floats:
    """Each is slow to find, and many samples have the same size. No freedom at all is taken as one degree."""
    distinct, place = numbered(np.maximum(1, freedoms))
    return np.asarray(stdtrit(distinct, level)[place], dtype=np.float64)


def design_effect(residuals: Floats, groups: Ints, *, squares: float | None = None) -> float:
    """How many rows say as much as one independent row would: at least 1, and 1 where no two share a group.

    For residuals e in G groups it is ``max(1, G/(G-1) * sum((a group's sum of e)^2) / sum(e^2)) * (t(G-1)/z)^2``.
    Where nothing varies, or there is one group, each group counts once. A row that sums several trials brings the
    sum of their own ``squares``.
    """
    sums = np.bincount(numbered(groups)[1], residuals)
    count = len(sums)
    squares = float(residuals @ residuals) if squares is None else squares
    if count < 2 or squares < 1e-12:
        return len(residuals) / count
    spread = round(float(sums @ sums) / squares, 12)
    if count == len(residuals):
        return max(1.0, spread)
    return max(1.0, count / (count - 1) * spread) * (float(stdtrit(count - 1, 0.975)) / Z) ** 2


def design_effects(residuals: Floats, squares: Floats, samples: ManySamples) -> Floats:
    """The same for each of many samples. NaN where nothing varies, or there is one group."""
    (group, sample), counts = samples.groups, samples.group_counts
    spreads = ratio(np.bincount(sample, np.bincount(group, residuals) ** 2, samples.count), squares).round(12)
    shared = np.maximum(1, ratio(counts, counts - 1) * spreads) * (_t_quantiles(counts - 1, 0.975) / Z) ** 2
    return np.where((counts == samples.total()) & (counts > 1), np.maximum(1, spreads), shared)


def stretched(
    value: float,
    n: int,
    *,
    statistic: Callable[[Floats], Floats],
    counts: Floats,
    left_out: Floats,
    seed: int,
    prior: Floats | None = None,
    bounds: Bounds = (-1.0, 1.0),
    draws: Floats | None = None,
) -> Figure:
    """The figure for a statistic over several raters.

    Gamma draws of the raters' pooled ``counts`` give the interval its shape and its least width. They take rows to
    be independent, so it is stretched about the estimate wherever leaving out groups shows a wider spread. Rows with
    weights bring their own ``draws``.
    """
    pooled = float(statistic(counts))
    errors = statistic(gamma_draws(counts, seed, prior) if draws is None else draws) - pooled
    stretch = max(1.0, jackknife_margin(left_out) / max(Z * float(np.nanstd(errors)), 1e-12))
    below, above = lifted(errors, 0.0)
    low, high = value + stretch * below, value + stretch * above
    return Figure.of(value, max(bounds[0], low), min(bounds[1], high), n)
