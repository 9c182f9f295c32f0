"""Cohen's kappa between two columns of labels, plain or quadratic-weighted."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from metrics.arrays import Floats, Ints, aligned, answered, as_columns, numbered, ratio, tally
from metrics.codes import INCONSISTENT, INVALID, CodedScale
from metrics.figure import Figure
from metrics.intervals import blocks, gamma_draws, jackknife_margin, jackknife_margins, lifted, percentiles, table_draws
from metrics.looks import USUAL_TAIL
from metrics.rates import share
from metrics.sampling.design import Design, design_of, is_weighted, weights_of
from metrics.sampling.many_samples import ManySamples

NO_ITEMS = "No item has both labels yet."
ONE_LABEL = "Every label is the same, so agreement cannot be told from chance."

Table = tuple[tuple[int, ...], ...]


def distances(scale: CodedScale, margins: Floats | None = None) -> Floats:
    """What each cell costs: ``[i != j]``, or ``(i - j)^2`` on an ordered scale.

    ``given`` counts a judge's outcomes by column, and may be a stack. A column past the labels matches none of them.
    On an ordered scale it has no distance, so it costs what a guess by the judge's own label shares would.
    """
    steps = np.subtract.outer(np.arange(scale.size), np.arange(scale.size if margins is None else margins.shape[-1]))
    if not scale.ordered:
        return np.asarray(steps != 0, dtype=np.float64)
    costs = np.asarray(steps**2, dtype=np.float64)
    if margins is None or margins.shape[-1] == scale.size:
        return costs
    labels = margins[..., : scale.size]
    shares = np.nan_to_num(ratio(labels, labels.sum(axis=-1, keepdims=True)), nan=1 / scale.size)
    guess = shares @ costs[:, : scale.size]
    return np.where(np.arange(margins.shape[-1]) < scale.size, costs, guess[..., None])


def kappa_of_tables(tables: Floats, scale: CodedScale) -> Floats:
    """The formula itself, for any stack of tables. NaN where undefined."""
    rows, columns = np.einsum("...ij->...i", tables), np.einsum("...ij->...j", tables)
    costs = distances(scale, columns)
    observed = np.einsum("...ij,...ij->...", tables, costs)
    expected = np.einsum("...j,...j->...", (rows[..., None, :] @ costs)[..., 0, :], columns)
    return 1 - ratio(observed * np.einsum("...i->...", rows), expected)


def widened(
    figure: Figure,
    cells: tuple[Ints, Ints],
    groups: Ints,
    scale: CodedScale,
    seed: int,
    weights: Floats | None = None,
    tail: float = USUAL_TAIL,
) -> Figure:
    """The kappa of rows in these ``cells``, its interval widened to hold the jackknife's where they share groups."""
    if figure.value is None or figure.low is None or figure.high is None or np.bincount(numbered(groups)[1]).max() == 1:
        return figure
    block, count = blocks(groups, seed)
    tables = tally((block, *cells), (count, scale.size, max(scale.size, int(cells[1].max()) + 1)), weights)
    margin = jackknife_margin(kappa_of_tables(tables.sum(axis=0) - tables, scale), tail)
    low, high = max(-1.0, figure.value - margin), min(1.0, figure.value + margin)
    return Figure.of(figure.value, min(figure.low, low), max(figure.high, high), figure.n)


def table_kappa(table: ArrayLike, *, ordered: bool = False, seed: int = 0, tail: float = USUAL_TAIL) -> Figure:
    """Kappa of a table of counts: ``1 - sum(d * p) / sum(d * outer(rows, columns))``, from -1 to 1.

    Columns past the last row are outcomes that are not labels; see ``distances``. The interval is the
    middle 95% of kappas from Gamma draws of the cells, or all but the ``tail`` on each side. Undefined for an empty
    table, or when both sides only ever gave the same one label.
    """
    counts = np.asarray(table, dtype=np.float64)
    if counts.ndim != 2 or counts.shape[1] < counts.shape[0] or (counts < 0).any():
        raise ValueError("A table needs counts, with a column for each row.")
    scale = CodedScale(len(counts), ordered)
    counts = counts[:, (np.arange(counts.shape[1]) < scale.size) | counts.any(axis=0)]
    value, n = float(kappa_of_tables(counts, scale)), round(counts.sum())
    if np.isnan(value):
        return Figure.missing(ONE_LABEL if n else NO_ITEMS, n)
    draws = kappa_of_tables(gamma_draws(counts, seed), scale)
    low, high = lifted(draws, value, tail) if ordered else percentiles(draws, tail)
    return Figure.of(value, low, min(1.0, high), n)


def closed_form_kappas(cells: tuple[Ints, Ints], samples: ManySamples, scale: CodedScale) -> list[Figure]:
    """Each sample's kappa of the rows in these cells of a square table, with an interval that needs no draws.

    Where a sample's rows share a group, its interval also spans the jackknife's, as in ``widened``.
    """
    places, shape = (samples.sample, *cells), (samples.count, scale.size, scale.size)
    tables, sizes = tally(places, shape, samples.weights), samples.total()
    values = kappa_of_tables(tables, scale)
    # The draws of a weighted sample have an imaginary item in each of two strata.
    imaginary = 2 if is_weighted(samples.design) else 1
    lows, highs = _beta_limits(tables, tally(places, shape, samples.weights**2), scale, imaginary)
    if (shared := samples.group_counts < sizes).any():
        margins = jackknife_margins(_without_each_group(cells, samples, scale), samples.groups[1], samples.count)
        lows = np.minimum(lows, np.maximum(-1, values - margins * shared))
        highs = np.maximum(highs, np.minimum(1, values + margins * shared))
    return [
        Figure.missing(ONE_LABEL, n) if math.isnan(value) else Figure.of(value, low, high, n)
        for value, low, high, n in np.column_stack([values, lows, highs, sizes]).tolist()
    ]


def _beta_limits(tables: Floats, squares: Floats, scale: CodedScale, imaginary: int) -> tuple[Floats, Floats]:
    """For a stack of tables of independent rows' weights, and of the ``squares`` of those.

    A table is scaled to the number of equal rows that would say as much, and gains ``imaginary`` items like that of
    ``gamma_draws``. The interval is the middle 95% of the Beta distribution on -1 to 1 that has that table's kappa as
    its mean, and the delta method's variance. Its upper end is raised by as much as the imaginary items lowered kappa.
    """
    worth = (tables.sum(axis=(1, 2)) / squares.sum(axis=(1, 2)))[:, None, None]
    sizes, costs = (tables * worth).sum(axis=(1, 2)), distances(scale)
    shares, squared_shares = (
        (counts + imaginary / scale.size**2) / (sizes + imaginary)[:, None, None]
        for counts in (tables * worth, squares * worth**2)
    )
    centres = kappa_of_tables(shares, scale)
    row_costs, column_costs = shares.sum(axis=1) @ costs, shares.sum(axis=2) @ costs
    expected = (shares.sum(axis=2) * row_costs).sum(axis=1)[:, None, None]
    chance = row_costs[:, :, None] + column_costs[:, None, :] - expected
    influence = ((1 - centres)[:, None, None] * chance - costs) / expected
    variances = (squared_shares * influence**2).sum(axis=(1, 2)) / sizes
    # At 2 the Beta is as spread out as a uniform one. The delta method can ask for more than any Beta has.
    strength = np.maximum(2, (1 - centres**2) / variances - 1)
    shape = strength * (1 + centres) / 2, strength * (1 - centres) / 2
    lows, highs = (2 * betaincinv(*shape, level) - 1 for level in (USUAL_TAIL, 1 - USUAL_TAIL))
    return lows, np.minimum(1, highs + np.maximum(0, kappa_of_tables(tables, scale) - centres))


def _without_each_group(cells: tuple[Ints, Ints], samples: ManySamples, scale: CodedScale) -> Floats:
    """The kappa of each group's sample without it. It goes by margins, since a table for each would be too large."""
    (group, sample), costs, weights = samples.groups, distances(scale), samples.weights
    rows, columns = (
        tally((samples.sample, side), (samples.count, scale.size), weights)[sample]
        - tally((group, side), (len(sample), scale.size), weights)
        for side in cells
    )
    missed = weights * costs[cells]
    observed = samples.total(missed)[sample] - np.bincount(group, missed)
    return 1 - ratio(observed * rows.sum(axis=1), (rows @ costs * columns).sum(axis=1))


def kappa(
    reference: ArrayLike,
    compared: ArrayLike,
    scale: CodedScale,
    *,
    groups: ArrayLike | None = None,
    seed: int = 0,
    tail: float = USUAL_TAIL,
) -> Figure:
    """Kappa of ``other`` (a person's labels or a judge's outcomes) against ``reference``; see ``table_kappa``.

    Missing and failed rows are left out. Inconsistent and invalid outcomes count as misses, or on an ordered
    scale as guesses. Where rows share a group, the interval also spans the jackknife's over groups.
    """
    first, second = aligned(reference, compared, scale=scale)
    design = design_of(groups, len(first))
    keep = (first >= 0) & answered(second) & (weights_of(design) > 0)
    rows, (columns, width), design = first[keep], as_columns(second[keep], scale), design[keep]
    return cells_kappa((rows, columns), width, design, scale, seed, tail=tail)


def cells_kappa(
    cells: tuple[Ints, Ints],
    width: int,
    design: Design,
    scale: CodedScale,
    seed: int,
    worth: float = 1,
    tail: float = USUAL_TAIL,
) -> Figure:
    """The kappa of the rows in these cells of a table. Each is `worth` so much of an item."""
    weights, shape = weights_of(design) * worth, (scale.size, width)
    figure = table_kappa(tally(cells, shape, weights), ordered=scale.ordered, seed=seed, tail=tail)
    if figure.value is None and is_weighted(design) and weights.any():
        return Figure.missing(ONE_LABEL, round(len(design) * worth))
    if figure.value is not None and (tables := table_draws(cells, shape, design, seed, worth)) is not None:
        draws = kappa_of_tables(tables, scale)
        low, high = lifted(draws, figure.value, tail) if scale.ordered else percentiles(draws, tail)
        figure = Figure.of(figure.value, low, min(1.0, high), round(len(design) * worth))
    shared = len(design) and np.bincount(numbered(design)[1]).max() * worth > 1 + 1e-9
    return widened(figure, cells, design, scale, seed, weights, tail) if shared else figure


def agreement(reference: ArrayLike, compared: ArrayLike, *, groups: ArrayLike | None = None) -> Figure:
    """The share of rows with the same label. Inconsistent and invalid are misses; missing and failed are left out."""
    first, second = aligned(reference, compared)
    return share(first == second, among=(first >= 0) & answered(second), groups=groups, undefined=NO_ITEMS)


def confusion(
    reference: ArrayLike,
    compared: ArrayLike,
    scale: CodedScale,
    *,
    extra: bool = False,
    groups: ArrayLike | None = None,
) -> Table:
    """Counts by reference label (rows) and other label; with ``extra``, then columns for inconsistent and invalid.

    Rows with weights give what as many rows of a plain random sample would, in whole numbers.
    """
    first, second = aligned(reference, compared, scale=scale)
    weights = weights_of(design_of(groups, len(first)))
    keep = (first >= 0) & answered(second) & (weights > 0)
    columns = np.select([second == INCONSISTENT, second == INVALID], [scale.size, scale.size + 1], second)
    table = tally((first[keep], columns[keep]), (scale.size, scale.size + 2), weights[keep])
    table = in_whole_numbers(table, int(keep.sum()))
    return tuple(tuple(int(count) for count in row[: None if extra else scale.size]) for row in table)


def in_whole_numbers(tables: Floats, totals: ArrayLike) -> Floats:
    """A table, or each of a stack, scaled to its total. The cells with the largest remainders are rounded up."""
    cells, wanted = tables.reshape(*tables.shape[:-2], -1), np.asarray(totals)[..., None]
    exact = np.nan_to_num(ratio(cells * wanted, cells.sum(axis=-1, keepdims=True)))
    whole: Floats = np.floor(exact + 1e-9)
    if (lacking := wanted - whole.sum(axis=-1, keepdims=True)).any():
        whole += np.argsort(whole - exact, kind="stable").argsort() < lacking
    return whole.reshape(tables.shape)


def as_tables(stack: Floats) -> list[Table]:
    return [tuple(map(tuple, table)) for table in stack.astype(int).tolist()]
