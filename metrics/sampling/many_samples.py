"""The rows of many small samples side by side, such as each pair of people's, so one pass gives a figure of each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from metrics.arrays import Floats, Ints, numbered, ratio
from metrics.sampling.design import Design, weights_of


@dataclass(frozen=True, eq=False)
class ManySamples:
    """`sample` is the one that each row is in, of `count` in all. A group that two of them have counts as two."""

    sample: Ints
    count: int
    design: Design

    @classmethod
    def single(cls, design: Design) -> "ManySamples":
        return cls(np.zeros(len(design), dtype=np.int64), 1, design)

    def total(self, values: ArrayLike | None = None) -> Floats:
        """Each sample's sum of a value for each row, or else its number of rows."""
        return np.bincount(self.sample, values, self.count).astype(np.float64)

    def split(self, keys: ArrayLike) -> tuple[Ints, Ints]:
        """Numbers the distinct keys within each sample. It gives each row's number, and each number's sample."""
        distinct, key = numbered(keys)
        parts, part = numbered(self.sample * len(distinct) + key)
        return part, parts // max(len(distinct), 1)

    @cached_property
    def weights(self) -> Floats:
        return weights_of(self.design)

    @cached_property
    def groups(self) -> tuple[Ints, Ints]:
        """Each row's group, and each group's sample."""
        return self.split(self.design)

    @cached_property
    def group_counts(self) -> Ints:
        return np.bincount(self.groups[1], minlength=self.count)

    @cached_property
    def groups_worth(self) -> Floats:
        """How many groups of equal weight would say as much as each sample's."""
        group, sample = self.groups
        weights = np.bincount(group, self.weights) / np.bincount(group)
        return ratio(np.bincount(sample, weights, self.count) ** 2, np.bincount(sample, weights**2, self.count))
