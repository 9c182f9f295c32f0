"""Agreement on where in a text a fault lies."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from metrics.arrays import Ints, numbered
from metrics.figure import Figure
from metrics.intervals import blocks, jackknife_margin
from metrics.sampling.design import weights_of


def span_counts(marked: Sequence[set[int]], texts: ArrayLike, graded: Sequence[set[int]], pairs: Ints) -> Ints:
    """The row that ``span_kappa`` takes for each of the ``pairs``, which are rows of two positions in ``marked``.

    Each set of marked units is on one of the ``texts``, which are positions in ``graded``, and so are both of a pair.
    Units that are not graded count only where marked, or a long question would make any two marks in the answer look
    close.
    """
    text, (left, right) = np.asarray(texts, dtype=np.int64), pairs.T
    if not len(pairs):
        return np.zeros((0, 4), dtype=np.int64)
    ungraded = [units - graded[place] for units, place in zip(marked, text.tolist(), strict=True)]
    (sizes, in_both), (extra, extra_in_both) = (_overlaps(sets, text, left, right) for sets in (marked, ungraded))
    differing = sizes[left] + sizes[right] - 2 * in_both
    length = np.array(list(map(len, graded)))[text[left]] + extra[left] + extra[right] - extra_in_both
    return np.column_stack([sizes[left], sizes[right], differing, length]).astype(np.int64)


def _overlaps(sets: Sequence[set[int]], text: Ints, left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """Each set's size, and how many units each pair has in common."""
    sizes = np.array(list(map(len, sets)), dtype=np.int64)
    rows, units = np.repeat(np.arange(len(sets)), sizes), np.fromiter(chain.from_iterable(sets), np.int64)
    # Each text has columns of its own, so only the sets on one text meet in the product.
    distinct, columns = numbered(text[rows] * (units.max(initial=0) + 1) + units)
    grid = csr_array((np.ones(len(rows), dtype=np.int64), (rows, columns)), shape=(len(sets), len(distinct) + 1))
    in_both = grid @ grid.T
    in_both.sort_indices()
    return sizes, in_both[left, right]


def span_kappa(counts: ArrayLike, items: ArrayLike, groups: ArrayLike) -> Figure:
    """``1 - sum(d) / sum(a + b - 2ab/L)``, from rows of (a, b, d, L).

    In a row two sides mark a and b of an item's L sentences, and d are marked by one side only. Chance is reckoned
    within the item, so marks placed at random score 0. An item's rows share its weight. The interval is the jackknife
    over groups. Undefined where no mark could have been placed elsewhere.
    """
    first, second, differing, length = np.asarray(counts, float).reshape(-1, 4).T
    expected = first + second - 2 * first * second / np.maximum(length, 1)
    telling = (expected > 1e-9) & (weights_of(np.asarray(groups)) > 0)
    if not telling.any():
        return Figure.missing("No item has marks from both sides that could have been placed elsewhere.")
    _, item, rows = np.unique(np.asarray(items)[telling], return_inverse=True, return_counts=True)
    block, count = blocks(np.asarray(groups)[telling], 0)
    weights = weights_of(np.asarray(groups))[telling] / rows[item]
    observed, chance = (np.bincount(block, per_item[telling] * weights) for per_item in (differing, expected))
    value = 1 - observed.sum() / chance.sum()
    left_out = 1 - (observed.sum() - observed) / (chance.sum() - chance) if count > 1 else np.array([])
    # Where every group says the same, the rule of three stands in for a spread of nothing.
    margin = round(jackknife_margin(left_out), 12) or 3 / count
    return Figure.of(value, max(-1, value - margin), min(1, value + margin), len(rows))
