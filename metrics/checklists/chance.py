"""How many disagreements on checklists there were, and how many chance would give."""

import numpy as np

from metrics.arrays import Floats, Ints, Mask, numbered, ratio
from metrics.checklists.criteria import PENALTY, Checklists

# A text on fewer items than this has its chance reckoned from different items alone.
FEW_ITEMS = 10


class Chance:
    """Each result is over all blocks of items in each sample, and then over each block's sample without that block.

    Each array has an entry for each distinct criterion of a sample. `blocks` is the block of each, and each block's
    sample. The rows of `margins` are a criterion's weight, and how much of that the first side found met, the second
    met, and the second not met.
    """

    def __init__(
        self, checklists: Checklists, criteria: Ints, blocks: tuple[Ints, Ints], margins: Floats, missed: Floats
    ) -> None:
        self._checklists, self._criteria, self._margins, self._missed = checklists, criteria, margins, missed
        self._block, self._sample_of_block = blocks
        self._sample = self._sample_of_block[self._block]
        self._samples = int(self._sample.max(initial=0)) + 1
        kinds = checklists.kinds(criteria, self._sample)
        self._by_sign = kinds < 0
        self._kind = numbered((kinds - PENALTY) * self._samples + self._sample)[1]

    def seen(self) -> Floats:
        return self._total(self._missed, np.ones(len(self._missed), dtype=bool))

    def expected(self) -> Floats:
        """A text on just one compared item goes by its sign, where knowing its usual answer would pass for skill.

        So if other items share it, it earns no higher a kappa than the texts that a few compared items have.
        """
        few = ~self._by_sign & (np.bincount(self._kind)[self._kind] < FEW_ITEMS)
        of_few, lone = self._between_items(few), self._lone(few)
        expected = of_few + self._within_kinds(~few & ~lone)
        if not lone.any():
            return expected
        like_few = ratio(self._total(self._missed, lone) * of_few, self._total(self._missed, few))
        by_sign = self._within_kinds(lone)
        return expected + np.fmin(by_sign, like_few)

    def _lone(self, few: Mask) -> Mask:
        """The criteria that go by their sign though their text is shared, if enough of `few` can speak for them."""
        items = numbered(self._checklists.item[self._criteria[few]])[1]
        with_few = np.unique(items * self._samples + self._sample[few]) % self._samples
        spoken_for = self._by_sign & (np.bincount(with_few, minlength=self._samples) >= FEW_ITEMS)[self._sample]
        if not spoken_for.any():
            return spoken_for
        return spoken_for & self._checklists.is_shared[self._checklists.text[self._criteria]]

    def _total(self, values: Floats, rows: Mask) -> Floats:
        return self._less(self._sample[rows], values[rows], self._block[rows], values[rows])

    def _less(self, sample: Ints, values: Floats, block: Ints, lost: Floats) -> Floats:
        """Each sample's sum of the values, and then what is left of it without each block."""
        wholes = np.bincount(sample, values, self._samples).astype(np.float64)
        left = wholes[self._sample_of_block] - np.bincount(block, lost, len(self._sample_of_block))
        return np.concatenate([wholes, left])

    def _of_kinds(self, expected: Floats, cell_kind: Ints, cell_block: Ints, without: Floats) -> Floats:
        """The same from what is `expected` of each kind, and of each cell's kind `without` that cell."""
        sample = np.zeros(len(expected), dtype=np.int64)
        sample[cell_kind] = self._sample_of_block[cell_block]
        return self._less(sample, expected, cell_block, expected[cell_kind] - without)

    def _sums(self, rows: Mask) -> tuple[Ints, Ints, Ints, Ints, Floats, Floats]:
        """Each row's kind and cell, each cell's kind and block, and the margins of the kinds and of the cells.

        A cell is one kind in one block.
        """
        kinds, kind = numbered(self._kind[rows])
        cells, cell = numbered(self._block[rows] * len(kinds) + kind)
        cell_block, cell_kind = np.divmod(cells, len(kinds))
        of_kinds, of_cells = (
            np.array([np.bincount(index, margin) for margin in self._margins[:, rows]]) for index in (kind, cell)
        )
        return kind, cell, cell_kind, cell_block, of_kinds, of_cells

    def _within_kinds(self, rows: Mask) -> Floats:
        """``a + b - 2ab/m`` for each kind."""
        if not rows.any():
            return np.zeros(self._samples + len(self._sample_of_block))
        _, _, cell_kind, cell_block, of_kinds, of_cells = self._sums(rows)
        rest = of_kinds[:, cell_kind] - of_cells
        expected, without = np.nan_to_num(_differing(of_kinds, of_kinds)), np.nan_to_num(_differing(rest, rest))
        return self._of_kinds(expected, cell_kind, cell_block, without)

    def _between_items(self, rows: Mask) -> Floats:
        """Each of the first side's answers against the second side's on the kind's other items, never on its own.

        Each keeps its own weight, so a side that always answers alike is expected to miss just what it does miss.
        """
        if not rows.any():
            return np.zeros(self._samples + len(self._sample_of_block))
        kind, cell, cell_kind, cell_block, of_kinds, of_cells = self._sums(rows)
        margins, missed = self._margins[:, rows], self._missed[rows]
        others = of_kinds[:, kind] - margins
        expected = np.bincount(kind, _differing(margins, others)).astype(np.float64)

        # Every cell is paired with each criterion of its kind.
        sizes = np.bincount(kind)
        lengths, starts = sizes[cell_kind], (np.cumsum(sizes) - sizes)[cell_kind]
        left_out = np.repeat(np.arange(len(cell_kind)), lengths)
        places = np.arange(len(left_out)) - (np.cumsum(lengths) - lengths)[left_out]
        row = np.argsort(kind, kind="stable")[starts[left_out] + places]
        remaining = _differing(margins[:, row], others[:, row] - of_cells[:, left_out])
        remaining = np.where(np.isnan(remaining), missed[row], remaining) * (cell[row] != left_out)
        return self._of_kinds(expected, cell_kind, cell_block, np.bincount(left_out, remaining).astype(np.float64))


def _differing(first: Floats, second: Floats) -> Floats:
    """The weight of the first side's answers that differ from one drawn at random from the second side's."""
    agreeing = first[1] * second[2] + (first[0] - first[1]) * second[3]
    differing: Floats = first[0] - ratio(agreeing, second[0])
    return differing
