"""Turning callers' lists into checked arrays, and counting them."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metrics.codes import FAILED, INCONSISTENT, INVALID, MISSING, CodedScale

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
DENSE = 4


def as_codes(values: ArrayLike, scale: CodedScale | None = None) -> Ints:
    codes = np.asarray(values, dtype=np.int64)
    if codes.size and (codes.min() < FAILED or (scale is not None and codes.max() >= scale.size)):
        raise ValueError("A code lies outside the scale.")
    return codes


def aligned(*columns: ArrayLike, scale: CodedScale | None = None) -> list[Ints]:
    """Columns of codes that describe the same rows."""
    arrays = [as_codes(column, scale) for column in columns]
    if len({array.shape for array in arrays}) > 1:
        raise ValueError("The columns differ in length.")
    return arrays


def numbered(keys: ArrayLike) -> tuple[NDArray[Any], Ints]:
    """The distinct keys in order, and each row's position among them. Of a design, these are its groups."""
    keys = np.asarray(keys)
    if keys.dtype.names:
        keys = keys["group"]
    if keys.dtype == np.int64 and keys.size and keys.min() >= 0 and keys.max() < DENSE * keys.size:
        # Small numbers are ticked off in a table, which takes a tenth of the time of sorting them.
        present = np.zeros(keys.max() + 1, dtype=bool)
        present[keys] = True
        return np.flatnonzero(present), (np.cumsum(present) - 1)[keys]
    distinct, index = np.unique(keys, return_inverse=True)
    return distinct, index.astype(np.int64, copy=False)


def group_numbers(groups: ArrayLike | None, rows: int) -> Ints:
    if groups is None:
        return np.arange(rows)
    index = numbered(groups)[1]
    if len(index) != rows:
        raise ValueError("There must be one group for each row.")
    return index


def answered(outcomes: Ints) -> Mask:
    """Where a judge replied, whether or not the reply was usable."""
    return np.isin(outcomes, (MISSING, FAILED), invert=True)


def as_columns(outcomes: Ints, scale: CodedScale) -> tuple[Ints, int]:
    """Each outcome's column in a table, and the table's width: the labels, then any other outcome that occurs."""
    columns, width = outcomes.copy(), scale.size
    for code in (INCONSISTENT, INVALID):
        if (has_code := outcomes == code).any():
            columns[has_code] = width
            width += 1
    return columns, width


def tally(indices: tuple[Ints, ...], shape: tuple[int, ...], weights: Floats | None = None) -> Floats:
    """A table of the given shape, counting the rows that fall in each cell."""
    flat = np.ravel_multi_index(indices, shape)
    return np.bincount(flat, weights, minlength=math.prod(shape)).reshape(shape).astype(np.float64, copy=False)


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """``top / bottom``, NaN where the bottom is zero. NaN marks "undefined" inside this package and never leaves it."""
    # The margin absorbs what subtracting fractional counts leaves behind.
    return np.asarray(np.divide(top, np.where(np.greater(bottom, 1e-9), bottom, np.nan)), dtype=np.float64)
