"""Cohen's kappa between two columns of labels, plain or quadratic-weighted."""

import numpy as np
from numpy.typing import ArrayLike

from metrics.arrays import Floats, aligned, answered, as_columns, group_numbers, ratio, scored, tally
from metrics.codes import INCONSISTENT, INVALID, Scale
from metrics.figure import Figure
from metrics.intervals import blocks, gamma_draws, jackknife_margin, lifted, percentiles
from metrics.rates import share

NO_ITEMS = "No item has both labels yet."
ONE_LABEL = "Every label is the same, so agreement cannot be told from chance."

Table = tuple[tuple[int, ...], ...]


def distances(scale: Scale, width: int | None = None) -> Floats:
    """What each cell costs: ``[i != j]``, or ``(i - j)^2`` on an ordered scale. Extra columns match no label."""
    steps = np.subtract.outer(np.arange(scale.size), np.arange(width or scale.size))
    return np.asarray(steps**2 if scale.ordered else steps != 0, dtype=np.float64)


def kappa_of_margins(observed: Floats, rows: Floats, columns: Floats, costs: Floats) -> Floats:
    """The formula itself, from a table's summed cost and its margins, for any stack of tables. NaN where undefined."""
    expected = np.einsum("...j,...j->...", rows @ costs, columns)
    return 1 - ratio(observed * np.einsum("...i->...", rows), expected)


def kappa_of_tables(tables: Floats, costs: Floats) -> Floats:
    observed = np.einsum("...ij,ij->...", tables, costs)
    return kappa_of_margins(observed, np.einsum("...ij->...i", tables), np.einsum("...ij->...j", tables), costs)


def table_kappa(table: ArrayLike, *, ordered: bool = False, seed: int = 0) -> Figure:
    """Kappa of a table of counts: ``1 - sum(d * p) / sum(d * outer(rows, columns))``, from -1 to 1.

    Columns past the last row are outcomes that never match; an ordered scale ignores them. The interval is the
    middle 95% of kappas from Gamma draws of the cells. Undefined for an empty table, or when both sides only ever
    gave the same one label.
    """
    counts = np.asarray(table, dtype=np.float64)
    if counts.ndim != 2 or counts.shape[1] < counts.shape[0] or (counts < 0).any():
        raise ValueError("A table needs counts, with a column for each row.")
    scale = Scale(len(counts), ordered)
    counts = counts[:, (np.arange(counts.shape[1]) < scale.size) | (counts.any(axis=0) & (not ordered))]
    costs, n = distances(scale, counts.shape[1]), round(counts.sum())
    value = float(kappa_of_tables(counts, costs))
    if np.isnan(value):
        return Figure.missing(ONE_LABEL if n else NO_ITEMS, n)
    draws = kappa_of_tables(gamma_draws(counts, seed), costs)
    low, high = lifted(draws, value) if ordered else percentiles(draws)
    return Figure.of(value, low, min(1.0, high), n)


def kappa(
    reference: ArrayLike, other: ArrayLike, scale: Scale, *, groups: ArrayLike | None = None, seed: int = 0
) -> Figure:
    """Kappa of ``other`` (a person's labels or a judge's outcomes) against ``reference``; see ``table_kappa``.

    Missing and failed rows are left out. Inconsistent and invalid outcomes count as misses, except on an ordered
    scale, where they are left out too. Where rows share a group, the interval also spans the jackknife's over groups.
    """
    first, second = aligned(reference, other, scale=scale)
    keep = (first >= 0) & scored(second, scale)
    group = group_numbers(groups, len(first))[keep]
    rows, (columns, width) = first[keep], as_columns(second[keep], scale)
    table = tally((rows, columns), (scale.size, width))
    figure = table_kappa(table, ordered=scale.ordered, seed=seed)
    if figure.value is None or figure.low is None or figure.high is None or np.bincount(group).max() == 1:
        return figure
    block, count = blocks(group, seed)
    left_out = table - tally((block, rows, columns), (count, *table.shape))
    margin = jackknife_margin(kappa_of_tables(left_out, distances(scale, width)))
    low, high = max(-1.0, figure.value - margin), min(1.0, figure.value + margin)
    return Figure.of(figure.value, min(figure.low, low), max(figure.high, high), figure.n)


def agreement(reference: ArrayLike, other: ArrayLike) -> Figure:
    """The share of rows with the same label. Inconsistent and invalid are misses; missing and failed are left out."""
    first, second = aligned(reference, other)
    return share((first == second)[(first >= 0) & answered(second)], undefined=NO_ITEMS)


def confusion(reference: ArrayLike, other: ArrayLike, scale: Scale, *, extra: bool = False) -> Table:
    """Counts by reference label (rows) and other label; with ``extra``, then columns for inconsistent and invalid."""
    first, second = aligned(reference, other, scale=scale)
    keep = (first >= 0) & answered(second)
    columns = np.select([second == INCONSISTENT, second == INVALID], [scale.size, scale.size + 1], second)
    table = tally((first[keep], columns[keep]), (scale.size, scale.size + 2))
    return tuple(tuple(int(count) for count in row[: None if extra else scale.size]) for row in table)
