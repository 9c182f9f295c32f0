"""The criteria of many items, as columns."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from metrics.arrays import Floats, Ints, Mask, numbered, ratio
from metrics.checklists.values import MET, UNREAD, answers_in

# The kinds of the criteria that no two items share.
REWARD, PENALTY = -1, -2


class CriterionRows(NamedTuple):
    """An entry for each criterion of some rows: its `row`, and its place among the `Checklists`' criteria."""

    row: Ints
    criterion: Ints
    lengths: Ints

    def answers(self, codes: ArrayLike) -> Ints:
        return answers_in(np.asarray(codes, dtype=np.int64), self.lengths)

    def total(self, values: Floats | Mask) -> Floats:
        return np.bincount(self.row, values, minlength=len(self.lengths)).astype(np.float64)


class Checklists:
    """From each item's key to its criteria, as text and weight. `text` holds positions in `texts`.

    `other_texts` gives those of items that are not among these. Few figures need them, so it is called only then.
    """

    def __init__(
        self, by_item: Mapping[int, Sequence[tuple[str, float]]], other_texts: Callable[[], Collection[str]] = set
    ) -> None:
        self._other_texts = other_texts
        keys = sorted(by_item)
        criteria = [criterion for key in keys for criterion in by_item[key]]
        self.texts = sorted({text for text, _ in criteria})
        numbers = {text: number for number, text in enumerate(self.texts)}
        self.items: Ints = np.array(keys, dtype=np.int64)
        self.lengths: Ints = np.array([len(by_item[key]) for key in keys], dtype=np.int64)
        self.text: Ints = np.array([numbers[text] for text, _ in criteria], dtype=np.int64)
        self.weight: Floats = np.array([weight for _, weight in criteria], dtype=np.float64)
        self.item: Ints = np.repeat(self.items, self.lengths)

    @cached_property
    def is_shared(self) -> Mask:
        """For each of `texts`, whether two items are known to have it."""
        elsewhere = self._other_texts()
        on_others = np.array([text in elsewhere for text in self.texts], dtype=bool)
        keys = np.unique(np.searchsorted(self.items, self.item) * len(self.texts) + self.text)
        return on_others | (np.bincount(keys % max(len(self.texts), 1), minlength=len(self.texts)) > 1)

    def identities(self) -> dict[int, int]:
        """A number for each item, which is the same for those that have the same criteria and weights in any order."""
        criteria = iter(zip(self.text.tolist(), self.weight.tolist(), strict=True))
        numbers: dict[tuple[tuple[int, float], ...], int] = {}
        return {
            item: numbers.setdefault(tuple(sorted(islice(criteria, length))), len(numbers))
            for item, length in zip(self.items.tolist(), self.lengths.tolist(), strict=True)
        }

    def spread(self, items: ArrayLike) -> CriterionRows:
        """The criteria of rows that are about these items. Several rows may be about one."""
        if not np.isin(items, self.items).all():
            raise ValueError("An item has no checklist.")
        places = np.searchsorted(self.items, np.asarray(items, dtype=np.int64))
        lengths, starts = self.lengths[places], (np.cumsum(self.lengths) - self.lengths)[places]
        row = np.repeat(np.arange(len(places)), lengths)
        return CriterionRows(row, starts[row] + np.arange(len(row)) - (np.cumsum(lengths) - lengths)[row], lengths)

    def kinds(self, criteria: Ints, sample: Ints | int = 0) -> Ints:
        """Each one's kind: its text's number where two items of its `sample` share that, or else REWARD or PENALTY."""
        texts, items = self.text[criteria], self.item[criteria]
        distinct, text = numbered(sample * len(self.texts) + texts)
        any_item = np.zeros(len(distinct), dtype=np.int64)
        any_item[text] = items
        shared = np.bincount(text, items != any_item[text]) > 0
        return np.where(shared[text], texts, np.where(self.weight[criteria] < 0, PENALTY, REWARD))

    def misses(self, items: ArrayLike, gold: ArrayLike, verdicts: ArrayLike) -> Floats:
        """On how many criteria each row's verdict differs from its gold."""
        spread = self.spread(items)
        return spread.total(spread.answers(gold) != spread.answers(verdicts))

    def score_bounds(self, items: ArrayLike, codes: ArrayLike) -> tuple[Floats, Floats]:
        """Each row's `sum(w * met) / sum(max(w, 0))`, with its unread criteria at their worst and at their best.

        A score may be negative, and is NaN for an item without a positive weight.
        """
        spread = self.spread(items)
        answers, weights = spread.answers(codes), self.weight[spread.criterion]
        earned, open_weights = spread.total(weights * (answers == MET)), weights * (answers == UNREAD)
        full = spread.total(np.maximum(weights, 0))
        least, most = (earned + spread.total(side(open_weights, 0)) for side in (np.minimum, np.maximum))
        return ratio(least, full), ratio(most, full)

    def scores(self, items: ArrayLike, codes: ArrayLike) -> Floats:
        """Each row's score. An unread criterion earns nothing, and an unread penalty is paid."""
        return self.score_bounds(items, codes)[0]
