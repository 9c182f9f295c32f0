"""Kappas for every pair of annotators at once, and their weighted mean with each group left out in turn."""

import numpy as np

from metrics.arrays import Floats, Ints, Mask, numbered, ratio, tally
from metrics.intervals import blocks
from metrics.kappa import kappa_of_margins
from metrics.ratings import Comparisons
from metrics.samples import MIN_SHARED


class Pairwise:
    """Comparisons counted by entry, an entry being one pair of annotators within one block of groups.

    Leaving a block out changes only the pairs that have an entry in it, so the cost follows the number of labels
    and not pairs times groups. A statistic is passed around as two arrays: its value for each pair, and for each
    entry its pair's value without that entry.
    """

    def __init__(self, rows: Comparisons, seed: int) -> None:
        pairs, self.pair = numbered(rows.pair)
        block, self.block_count = blocks(rows.group, seed)
        entries, self.entry = numbered(block * len(pairs) + self.pair)
        self.entry_block, self.entry_pair = np.divmod(entries, len(pairs))
        self.shared = np.bincount(self.pair)
        self.shared_without = self.shared[self.entry_pair] - np.bincount(self.entry)

    def kappas(self, first: Ints, second: Ints, costs: Floats) -> tuple[Floats, Floats]:
        sums, rests = [], []
        for column, width, weights in (
            (np.zeros_like(first), 1, costs[first, second]),
            (first, costs.shape[0], None),
            (second, costs.shape[1], None),
        ):
            total = tally((self.pair, column), (len(self.shared), width), weights)
            sums.append(total)
            rests.append(total[self.entry_pair] - tally((self.entry, column), (len(self.entry_pair), width), weights))
        return (
            kappa_of_margins(sums[0][:, 0], sums[1], sums[2], costs),
            kappa_of_margins(rests[0][:, 0], rests[1], rests[2], costs),
        )

    def mean(self, values: Floats, without: Floats) -> tuple[float, Floats]:
        """The mean weighted by shared items, undefined pairs left out; and the same without each block."""
        weight, weight_without = self.shared * np.isfinite(values), self.shared_without * np.isfinite(without)
        part, part_without = weight * np.nan_to_num(values), weight_without * np.nan_to_num(without)
        top = np.bincount(self.entry_block, part_without - part[self.entry_pair], self.block_count)
        bottom = np.bincount(self.entry_block, weight_without - weight[self.entry_pair], self.block_count)
        return float(ratio(part.sum(), weight.sum())), ratio(part.sum() + top, weight.sum() + bottom)

    def rows_of(self, values: Floats) -> Mask:
        """The comparisons whose pair has a defined value."""
        return np.asarray(np.isfinite(values)[self.pair])

    @property
    def thin(self) -> bool:
        """Whether several pairs are averaged, and most comparisons come from those sharing only a few items."""
        return len(self.shared) > 1 and bool(self.shared[self.shared < MIN_SHARED].sum() > self.shared.sum() / 2)
