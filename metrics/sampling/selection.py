"""From how each item came to be labelled to how much it counts.

Items that had the same chance of a label form a *cell*. Those that chance *reached* are a random sample of their
cell, whatever else led to their labels: a sample drew them, or the queue has passed their place in its random order.
They share the cell's size between them. An item that someone chose counts only once it is reached, with one
exception: items that were picked before chance had chosen any, and then labelled in full, are a cell of their own.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from metrics.arrays import Floats, Ints, Mask, numbered, ratio
from metrics.sampling.design import Design, stratified

# Smaller batches are taken as one: a batch of one item is always either untouched or labelled in full.
SMALLEST_BATCH = 20
# With fewer labels from the queue, a batch shares its cells with the other batches that a sample spans.
FEW_QUEUED = 10
# Fewer answers than this say too little of a cell that is not labelled in full.
FEWEST_IN_A_CELL = 5
# The share of some items that must be labelled for them to count as labelled in full.
IN_FULL = 0.95


@dataclass(frozen=True, eq=False)
class Selection:
    """A row for each item, labelled or not. Equal numbers mean the same batch, samples, draw or stratum; 0 is none."""

    # The items that arrived together.
    batch: Ints
    # The items that the same people may label. The queue goes through each audience at its own pace.
    audience: Ints
    # The samples that could have drawn it.
    frame: Ints
    # For a sample by verdict.
    draw: Ints
    stratum: Ints
    # Its place in the queue's random order.
    place: Ints
    # It has a label or gold.
    begun: Mask
    # It has gold, or all the labels that it will get.
    answered: Mask
    # The queue's random order handed it out.
    queued: Mask
    drawn: Mask
    # Which sample drew it, if one did. A later sample has a higher number.
    sample: Ints
    # A file brought its labels, and its owner says that those are a random sample.
    declared: Mask
    # A file brought its labels, and nothing is known of how it was chosen. Such items speak only for themselves.
    given: Mask
    # Someone chose it: from a list, as a dispute, by a tag or by a ruling.
    picked: Mask
    picked_first: Mask


@dataclass(frozen=True, eq=False)
class Weights:
    """A row for each item of a `Selection`."""

    cell: Ints
    # How many items of its cell it speaks for, or will once it is answered. Rates go by this.
    stands_for: Floats
    # The same, scaled so that each batch or draw counts for as many items as chance got labelled in it.
    weight: Floats
    # It has its answer, and chance or a file accounts for it.
    counted: Mask
    # Its cell is labelled in full, so nothing about that cell is estimated.
    in_full: Mask
    # Its cell has answers that speak for it.
    spoken_for: Mask

    def without(self, rows: Mask) -> "Weights":
        """With these rows counting for nothing. Each must have spoken only for itself."""
        kept = ~rows
        return replace(self, stands_for=self.stands_for * kept, weight=self.weight * kept, counted=self.counted & kept)

    def design(self, rows: Ints, groups: ArrayLike, weights: Floats) -> Design:
        """For statistics on these rows, given their `stands_for` or `weight`. It is the groups if all weigh 1."""
        if np.allclose(weights, 1):
            return np.asarray(groups)
        cells, counts = self.cell[rows], weights > 0
        sizes, answers = np.bincount(self.cell), np.bincount(self.cell, (self.counted | self.in_full))
        return stratified(groups, (cells + 1) * counts, weights, sizes[cells] * counts, answers[cells] * counts)


def weigh(selection: Selection, within: Mask | None = None) -> Weights:
    """With `within`, as if chance had got no further than those rows."""
    items, batch = selection, _batches(selection)
    allowed = np.ones(len(batch), dtype=bool) if within is None else within
    complete = _complete(items, batch)
    full_picks = _full_picks(items, batch) & ~complete
    passed = items.place <= _furthest(items, items.queued, _joined(batch, items.audience))
    by_chance = passed | _drawn_so_far(items) | items.declared | items.given | complete
    reached = by_chance & allowed & ~full_picks
    cell = _cells(items, batch, complete=complete, full_picks=full_picks)

    members = reached | full_picks
    # Picked items have their answers before the others do, so each kind answers for its own.
    early = items.picked & items.begun & reached & ~complete
    has_answers = _total(items.answered & members & ~early, cell) > 0
    responded = np.where(has_answers, items.answered, items.begun) & members
    kind = 2 * cell + early
    each_reached = ratio(_total(True, cell), _total(members, cell))
    stands_for = np.nan_to_num(each_reached * ratio(_total(members, kind), _total(responded, kind)))
    # Where the others have only their first labels, the picks would be all the gold that there is.
    too_soon = (_total(responded & ~early, cell) == 0) | (early & ~has_answers)
    only_picks = (_total(members & ~early, cell) > 0) & too_soon
    # An item that chance has handed out, and that waits for its last label, already counts among people's labels.
    under_way = (items.queued | items.drawn) & items.begun & ~items.picked & allowed
    stands_for = np.where((members | under_way) & ~only_picks, stands_for, 0)

    sampled = responded & reached & (stands_for > 0)
    family = _joined(items.given, items.draw, np.where(items.draw > 0, 0, batch))
    scale = np.nan_to_num(ratio(_total(sampled, family), _total(stands_for * sampled, family)))
    counted = sampled & items.answered
    picks_alone = full_picks & (_total(counted, family) == 0)
    weight = stands_for * scale * (items.begun & ~picks_alone)
    # An item without labels has no gold, but a run may have judged it. It counts unless its neighbours have weights.
    uneven = _total(items.begun & ~np.isclose(weight, 1), family) > 0
    in_full = full_picks | ((complete | items.given) & (_total(~allowed, cell) == 0))
    return Weights(
        cell=cell,
        stands_for=stands_for,
        weight=np.where(items.begun | uneven, weight, 1),
        counted=counted,
        in_full=in_full,
        spoken_for=(in_full | (_total(counted, cell) >= FEWEST_IN_A_CELL)) & ~_left_behind(items, batch, passed),
    )


def _total(values: ArrayLike, keys: Ints) -> Floats:
    """For each row, the sum of the values of the rows that share its key."""
    sums = np.bincount(keys, np.broadcast_to(np.asarray(values, dtype=np.float64), keys.shape))
    return np.asarray(sums[keys], dtype=np.float64)


def _joined(*columns: Ints | Mask) -> Ints:
    """A number for each row, the same where all the columns are."""
    keys = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        if column.any():
            kinds, index = numbered(column.astype(np.int64, copy=False))
            keys = numbered(keys * len(kinds) + index)[1]
    return keys


def _batches(items: Selection) -> Ints:
    """Numbered from 1, with 0 for all the small ones."""
    batch = _joined(items.batch)
    small = (_total(True, batch) < SMALLEST_BATCH) & (_total(items.declared, batch) == 0)
    return np.where(small, 0, batch + 1)


def _complete(items: Selection, batch: Ints) -> Mask:
    """Where every item of the batch, or of the draw within it, has its answer."""
    waiting = ~items.answered & ~items.given
    left = np.where(items.draw > 0, _total(waiting, _joined(batch, items.draw)), _total(waiting, batch))
    complete: Mask = (left == 0) & ~items.given
    return complete


def _full_picks(items: Selection, batch: Ints) -> Mask:
    picks = items.picked_first & ~items.given & (batch > 0)
    full: Mask = picks & (_total(picks & items.answered, batch) >= IN_FULL * _total(picks, batch))
    return full


def _furthest(items: Selection, handed: Mask, keys: Ints) -> Ints:
    """For each row, the furthest place that has its answer among the `handed` rows with its key.

    Where none has yet, it is the furthest that has a label.
    """
    done = handed & np.where(_total(handed & items.answered, keys) > 0, items.answered, items.begun)
    furthest = np.full(keys.max(initial=0) + 1, -1, dtype=np.int64)
    np.maximum.at(furthest, keys[done], items.place[done])
    return furthest[keys]


def _drawn_so_far(items: Selection) -> Mask:
    """The queue hands out a sample in its own random order, so the part that it has passed is a sample too."""
    sample = _joined(items.drawn, items.sample, items.audience)
    whole = _total(items.answered, sample) >= IN_FULL * _total(True, sample)
    handed = items.drawn & ~(items.picked | items.queued | items.declared | items.given)
    so_far: Mask = items.drawn & (whole | (items.place <= _furthest(items, handed, sample)))
    return so_far


def _cells(items: Selection, batch: Ints, *, complete: Mask, full_picks: Mask) -> Ints:
    whole = items.given | full_picks | complete
    sampled = ((items.frame > 0) | (items.stratum > 0)) & ~whole
    shared = sampled & (_total((items.queued & items.begun) | items.declared, batch) < FEW_QUEUED)
    in_batch = np.where(shared, 0, batch + 1)
    strata = (items.frame * sampled, items.stratum * sampled, items.audience * ~whole)
    return _joined(items.given, full_picks, complete, in_batch, *strata)


def _left_behind(items: Selection, batch: Ints, passed: Mask) -> Mask:
    """The untouched items of small batches, unless the queue has begun nearly all whose places it has passed."""
    behind = (batch == 0) & passed & ~items.given
    if (behind & items.begun).sum() >= IN_FULL * behind.sum():
        return np.zeros(len(batch), dtype=bool)
    untouched: Mask = (batch == 0) & ~items.begun
    return untouched
