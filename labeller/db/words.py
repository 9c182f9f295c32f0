"""A column of text as numbers, so that each distinct text is looked at once. It loads numpy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

from labeller.fields import restored
from metrics.arrays import Ints, Mask


@dataclass(frozen=True, eq=False)
class Words:
    """`numbers` has each row's place in `distinct`, which is in order and begins with the empty text."""

    distinct: list[str]
    numbers: Ints

    @classmethod
    def of(cls, cells: Sequence[str]) -> "Words":
        distinct = sorted({"", *cells})
        number_of = dict(zip(distinct, count()))
        return cls(distinct, np.fromiter(map(number_of.__getitem__, cells), np.int64, len(cells)))

    def __getitem__(self, rows: Ints | Mask) -> "Words":
        return Words(self.distinct, self.numbers[rows])

    @property
    def texts(self) -> NDArray[np.object_]:
        """Each row's text as it was given, where `distinct` has it as it is stored."""
        return np.array(list(map(restored, self.distinct)), dtype=object)[self.numbers]

    def among(self, words: Sequence[str]) -> Mask:
        return np.array([word in words for word in self.distinct])[self.numbers]

    def numbered_by(self, key: Callable[[str], str]) -> Ints:
        """The same number where `key` gives the same for the text, and 0 for no text."""
        return np.unique(list(map(key, self.distinct)), return_inverse=True)[1][self.numbers]
