"""Which labelled items correct a pool's rate, and by which method."""

from dataclasses import dataclass
from enum import StrEnum

from judging.scoring.pool import Pool
from judging.scoring.samples import FEWEST_LABELS, SampleState, hand_chosen, samples_of
from labeller.models import Project
from metrics.arrays import Mask
from metrics.correction import PICKED, Sampling, evenly_sampled

NOT_RECORDED = (
    "It is not recorded how the labelled items were chosen, so neither correction is known to hold. "
    "Record that, or label a fresh random sample."
)
NONE_LABELLED = "No item has gold yet, so the judge's errors are unknown. Label a random sample to correct this rate."


class Method(StrEnum):
    RANDOM = "random"
    BALANCED = "balanced"
    # The labelled items are a fair sample, but of other items.
    CARRIED = "carried over"
    NONE = "none"

    @property
    def sampling(self) -> Sampling:
        """Only Rogan-Gladen survives a change in the rate: the other method would pull it back to the sample's."""
        return "random" if self == Method.RANDOM else "picked" if self == Method.NONE else "balanced"


@dataclass(frozen=True, eq=False)
class Calibration:
    """The rate is of the `counted` items, and `rows` correct it, gold or not. `reason` says why nothing can.

    `spares` are other fair samples, for a run that did not judge `rows`.
    """

    method: Method
    counted: Mask
    rows: Mask
    sample: SampleState | None = None
    under_way: SampleState | None = None
    reason: str = ""
    spares: tuple[Mask, ...] = ()


def calibration_for(pool: Pool) -> Calibration:
    """The best that there is: a sample of this pool, then of another. A sample counts once it is labelled."""
    stock, sampling, samples = pool.stock, pool.project.sampling, samples_of(pool)
    by_chance = stock.labelled & ~stock.picked
    own = [one for one in samples if one.covers(pool)]
    under_way = own[0] if own and not own[0].ready else None
    for sample in own:
        if sample.ready and _enough(sample.rows & pool.rows, sample.rows):
            return Calibration(Method.RANDOM, pool.rows & sample.frame, pool.rows & sample.rows, sample, under_way)
    counted, labelled = pool.rows & ~hand_chosen(pool, samples), pool.rows & by_chance
    # A drawn sample was not spread over the whole project, so its labels are no part of a sample that was.
    for sample in samples:
        labelled = labelled & ~sample.rows
    fair = sampling == Project.Sampling.RANDOM and _enough(labelled, by_chance)
    if fair and evenly_sampled(stock.imports[pool.rows], labelled[pool.rows]):
        return Calibration(Method.RANDOM, counted, labelled, None, under_way)
    usable = by_chance.any() and sampling in (Project.Sampling.RANDOM, Project.Sampling.BALANCED)
    if others := [one for one in samples if one.ready]:
        spares = (*(one.rows for one in others[1:]), *([by_chance] if usable else []))
        return Calibration(Method.CARRIED, counted, others[0].rows, others[0], under_way, spares=spares)
    if usable:
        method = Method.CARRIED if sampling == Project.Sampling.RANDOM else Method.BALANCED
        return Calibration(method, counted, by_chance, None, under_way)
    return Calibration(Method.NONE, counted, stock.nothing, None, under_way, _why_not(pool, under_way))


def _enough(part: Mask, whole: Mask) -> bool:
    """Whether the labelled items inside a pool are enough to do without those outside it."""
    return bool(part.any() and part.sum() >= min(FEWEST_LABELS, whole.sum()))


def _why_not(pool: Pool, under_way: SampleState | None) -> str:
    if under_way:
        return f"The random sample is not labelled yet: {under_way.waiting:,} of its {under_way.size:,} are waiting."
    if not pool.stock.labelled.any():
        return NONE_LABELLED
    return PICKED if pool.project.sampling == Project.Sampling.PICKED or pool.stock.picked.any() else NOT_RECORDED
