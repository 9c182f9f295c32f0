"""Agreement on checklists. It is counted by criterion, chance is reckoned within each kind, and items are the unit."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from metrics.arrays import Floats, Ints, Mask, aligned, answered, ratio, tally
from metrics.checklists.chance import FEW_ITEMS, Chance
from metrics.checklists.criteria import Checklists
from metrics.checklists.values import MET, NOT_MET, UNREAD
from metrics.figure import Figure
from metrics.intervals import blocks, jackknife_margins
from metrics.kappa import NO_ITEMS, Table, as_tables, in_whole_numbers
from metrics.looks import USUAL_TAIL
from metrics.rates import clustered_rate
from metrics.sampling.design import Design, design_of, weights_of
from metrics.sampling.many_samples import ManySamples

NO_VARIETY = "Each kind of criterion always gets the same answer, so agreement cannot be told from chance."


@dataclass(frozen=True, eq=False)
class Ticks:
    """Two sides' answers, with an entry for each criterion of each comparison. The first side's are never unread."""

    checklists: Checklists
    criterion: Ints
    first: Ints
    second: Ints
    design: Design

    @classmethod
    def of(
        cls, checklists: Checklists, items: ArrayLike, first: ArrayLike, second: ArrayLike, groups: ArrayLike | None
    ) -> "Ticks":
        """From a row for each comparison. Those without a first value, a reply or any weight are left out."""
        keys = np.asarray(items, dtype=np.int64)
        reference, compared = aligned(first, second)
        design = design_of(keys if groups is None else groups, len(keys))
        keep = (reference >= 0) & answered(compared) & (weights_of(design) > 0)
        spread = checklists.spread(keys[keep])
        answers = spread.answers(reference[keep]), spread.answers(compared[keep])
        return cls(checklists, spread.criterion, *answers, design[keep][spread.row])

    def where(self, keep: Mask | Ints) -> "Ticks":
        return Ticks(self.checklists, self.criterion[keep], self.first[keep], self.second[keep], self.design[keep])

    @property
    def read(self) -> "Ticks":
        """Without the criteria that the second side left unread."""
        return self.where(self.second != UNREAD)

    @cached_property
    def kind(self) -> Ints:
        return self.checklists.kinds(self.criterion)

    @cached_property
    def items(self) -> int:
        return len(np.unique(self.checklists.item[self.criterion]))

    def kappa(self, tail: float = USUAL_TAIL) -> Figure:
        """``1 - disagreements / those expected within kinds``, with the jackknife's interval. ``n`` counts items.

        Leaving items out shows no spread where nothing was missed. So the lower limit also allows for the share of
        items, and the number of misses, that a sample of this size could fail to show.
        """
        if not self.items:
            return Figure.missing(NO_ITEMS)
        return self._kappas(self._whole, self._blocks[1], self._disagreement, tail)[0]

    def kappas(self, samples: ManySamples) -> list[Figure]:
        """The kappa of each sample of the entries. None may be empty."""
        return self._kappas(samples, samples.groups[1], self._disagreement_in(samples, samples.groups), USUAL_TAIL)

    def _kappas(
        self, samples: ManySamples, sample_of_block: Ints, disagreement: tuple[Floats, Floats], tail: float
    ) -> list[Figure]:
        values, left_out = np.split(1 - ratio(*disagreement), [samples.count])
        margins = _margins(left_out, sample_of_block, samples.count, tail)
        worth = samples.total(samples.weights) / samples.total(samples.weights**2)
        could_miss = ratio(math.log(tail), disagreement[1][: samples.count]) / worth
        unseen = np.minimum(tail ** (1 / samples.groups_worth), 1 + could_miss)
        lows, highs = np.maximum(-1, np.minimum(values - margins, unseen)), np.minimum(1, values + margins)
        items = np.bincount(samples.split(self.checklists.item[self.criterion])[1])
        return [
            Figure.missing(NO_VARIETY, n) if math.isnan(value) else Figure.of(value, low, high, n)
            for value, low, high, n in np.column_stack([values, lows, highs, items]).tolist()
        ]

    def kappa_less(self, other: "Ticks") -> Figure:
        """This kappa less another on the same items. Both leave out each group together, so what they share cancels."""
        values = (1 - ratio(*self._disagreement)) - (1 - ratio(*other._disagreement))
        if np.isnan(values[0]):
            return Figure.missing(NO_VARIETY, self.items)
        # Where the two never part, one group in which they would may still be unseen.
        margin = max(_margins(values[1:], self._blocks[1], 1, USUAL_TAIL)[0], 1 / self._whole.groups_worth[0])
        return Figure.of(values[0], max(-2, values[0] - margin), min(2, values[0] + margin), self.items)

    def share(self, hits: Mask, undefined: str = NO_ITEMS) -> Figure:
        """The share of the entries that are hits. ``n`` counts items."""
        _, firsts, item = np.unique(self.checklists.item[self.criterion], return_index=True, return_inverse=True)
        figure = clustered_rate(
            np.bincount(item, hits), np.bincount(item), groups=self.design[firsts], undefined=undefined
        )
        return replace(figure, n=len(firsts))

    def agreement(self) -> Figure:
        return self.share(self.first == self.second)

    def table(self) -> Table:
        """Criteria by the first side's answer, met and then not met. The second's are met, not met and unread."""
        return self.tables(self._whole)[0]

    def tables(self, samples: ManySamples) -> list[Table]:
        counts = tally((samples.sample, self.first, self.second), (samples.count, 2, 3), samples.weights)
        return as_tables(in_whole_numbers(counts, samples.total())[:, [MET, NOT_MET]][..., [MET, NOT_MET, UNREAD]])

    def by_kind(self) -> dict[int, "Ticks"]:
        """The entries of each kind that is on enough items to say something of it, by its `Checklists.kinds`."""
        order = np.argsort(self.kind, kind="stable")
        kinds, starts, sizes = np.unique(self.kind[order], return_index=True, return_counts=True)
        parts = {
            int(kind): self.where(order[start : start + size])
            for kind, start, size in zip(kinds, starts, sizes, strict=True)
            if size >= FEW_ITEMS
        }
        return {kind: part for kind, part in parts.items() if part.items >= FEW_ITEMS}

    @cached_property
    def _whole(self) -> ManySamples:
        return ManySamples.single(self.design)

    @cached_property
    def _blocks(self) -> tuple[Ints, Ints]:
        block, count = blocks(self.design, 0)
        return block, np.zeros(count, dtype=np.int64)

    @cached_property
    def _disagreement(self) -> tuple[Floats, Floats]:
        return self._disagreement_in(self._whole, self._blocks)

    def _disagreement_in(self, samples: ManySamples, in_blocks: tuple[Ints, Ints]) -> tuple[Floats, Floats]:
        """The disagreements seen and those expected, laid out as `Chance` gives them."""
        weights, (block, sample_of_block) = samples.weights, in_blocks
        keys = samples.sample * len(self.checklists.text) + self.criterion
        _, firsts, criterion = np.unique(keys, return_index=True, return_inverse=True)
        marks = (True, self.first == MET, self.second == MET, self.second == NOT_MET)
        margins = np.array([np.bincount(criterion, weights * marked) for marked in marks])
        missed = np.bincount(criterion, weights * (self.first != self.second)).astype(np.float64)
        chance = Chance(self.checklists, self.criterion[firsts], (block[firsts], sample_of_block), margins, missed)
        return chance.seen(), chance.expected()


def _margins(left_out: Floats, sample: Ints, count: int, tail: float) -> Floats:
    """If a figure is undefined without some group, it rests on that group alone and could be anything."""
    undefined = np.bincount(sample, np.isnan(left_out), count) > 0
    return np.where(undefined, math.inf, jackknife_margins(left_out, sample, count, tail))
