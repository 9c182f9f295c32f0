"""Random samples of a pool, drawn for people to label."""

import random
import secrets
from dataclasses import dataclass

import numpy as np

from judging.models import Sample
from judging.results.evaluations import MAX_MISSING
from judging.scoring.pool import Pool, Stock
from labeller.db.batches import among
from labeller.db.bulk import roomy_cache
from labeller.db.locking import locked
from labeller.db.together import shared
from labeller.errors import InvalidInput
from labeller.items.choosing import put_sample_first, stratum_name
from labeller.models import Item, Project
from metrics.arrays import Ints, Mask, answered
from metrics.sampling.design import stratified_sizes

# A correction learnt from fewer labelled items is mostly noise.
FEWEST_LABELS = 20
USUAL_SAMPLE = 100
# On a checklist, a sample by verdict is drawn from the judge's low, middle and high scores.
SCORE_BANDS = (1 / 3, 2 / 3)


@dataclass(frozen=True, eq=False)
class SampleState:
    """A sample laid over today's items. `frame` holds those that had a chance of being drawn."""

    record: Sample
    rows: Mask
    frame: Mask
    left_out: Mask
    size: int
    unresolved: int
    waiting: int

    @property
    def ready(self) -> bool:
        """Whether nearly all of it is labelled. The easy items get gold first, so half of it is no random sample."""
        return self.size > 0 and self.waiting <= MAX_MISSING * self.size

    @property
    def with_gold(self) -> int:
        return self.size - self.unresolved - self.waiting

    def covers(self, pool: Pool) -> bool:
        """Whether every item of the pool had a chance of being drawn, apart from those left out on purpose."""
        return bool((pool.rows & self.frame).any()) and not (pool.rows & ~self.frame & ~self.left_out).any()


def samples_of(pool: Pool) -> list[SampleState]:
    """All the project's samples, newest first, laid over the pool's stock."""
    return _samples_over(pool.stock, pool.project)


@shared
def _samples_over(stock: Stock, project: Project) -> list[SampleState]:
    samples = []
    for record in project.samples.order_by("-pk"):
        rows, left_out = stock.among(record.item_ids), stock.among(record.left_out)
        frame = (
            stock.within(record.source_import_id, record.split, record.last_import)
            & (stock.items <= record.last_item)
            & ~left_out
        )
        counts = (int(part.sum()) for part in (rows, rows & stock.unresolved, rows & ~stock.labelled))
        samples.append(SampleState(record, rows, frame, left_out, *counts))
    return samples


def draw_sample(
    *, pool: Pool, size: int = USUAL_SAMPLE, verdicts: Ints | None = None, seed: int | None = None
) -> Sample:
    """Draw a sample and put it at the front of the labelling queue.

    Labelled items are drawn like the rest, whatever led to their labels, and then need no more.
    A sample that the pool has already is kept, and topped up to `size`: asking twice draws nothing, and nobody can
    draw again until the rate pleases them. Given a judge's `verdicts` on the stock, it is drawn by verdict.
    Only the demo gives a `seed`, so that its story is the same on every start.
    """
    if size < FEWEST_LABELS:
        raise InvalidInput(f"A sample needs at least {FEWEST_LABELS} items. {USUAL_SAMPLE} is usual.")
    # These read every item, which must not happen under the lock.
    stock, output = pool.stock, pool.stock.output
    with roomy_cache(), locked(pool.project):
        samples = samples_of(pool)
        before = next((sample for sample in samples if sample.covers(pool)), None)
        left_out = before.left_out if before else ~output
        carried_over = pool.rows & before.rows if before else stock.nothing
        free = stock.items[pool.rows & ~left_out & ~carried_over].tolist()
        to_draw = min(size - int(carried_over.sum()), len(free))
        if before and to_draw <= 0:
            return before.record
        if len(free) + carried_over.sum() < FEWEST_LABELS:
            raise InvalidInput(
                f"A sample needs {FEWEST_LABELS} items to draw from, and there are {len(free)} in {pool.title}. "
                "Import some of your product's output first."
            )
        if seed is None:
            seed = secrets.randbits(48)
        stratify = verdicts is not None or bool(before and before.record.stratified)
        if stratify:
            drawn = _by_verdict(pool, pool.rows & ~left_out, carried_over, size, verdicts, seed)
        else:
            drawn = random.Random(seed).sample(free, to_draw)
        put_sample_first(pool.project, drawn)
        return Sample.objects.create(
            project=pool.project,
            source_import=pool.source_import,
            last_import=pool.last_import,
            stratified=stratify,
            split=pool.split,
            last_item=int(stock.items[-1]),
            left_out=stock.items[left_out].tolist(),
            item_ids=sorted(drawn + stock.items[carried_over].tolist()),
            seed=seed,
        )


def _by_verdict(pool: Pool, frame: Mask, carried_over: Mask, size: int, verdicts: Ints | None, seed: int) -> list[int]:
    """Draw from each of the judge's verdicts. A larger sample keeps the first one's strata, whatever is said since."""
    stock, chance = pool.stock, random.Random(seed)
    names = np.where(frame, stock.strata, "")
    if (names != "").any():
        frame = names != ""
        if verdicts is not None and not (
            carried_over.any() and frame[pool.rows & stock.output & ~stock.labelled].all()
        ):
            raise InvalidInput(f"Some items of {pool.title} were sampled by verdict already. Choose another import.")
    else:
        assert verdicts is not None
        if (frame & ~answered(verdicts)).sum() > MAX_MISSING * frame.sum():
            raise InvalidInput("A sample by verdict needs the judge's verdicts. Let it score these items first.")
        # Whatever is no label makes one stratum.
        kinds = np.maximum(verdicts, -1) + 1
        if stock.checklists:
            bands = np.digitize(stock.checklists.scores(stock.items, verdicts), SCORE_BANDS)
            kinds = np.where(verdicts >= 0, bands + 1, 0)
        for kind in np.unique(kinds[frame]).tolist():
            rows = frame & (kinds == kind)
            names[rows] = stratum_name(seed, kind, int(rows.sum()))
    strata = [frame & (names == name) for name in sorted(set(names[frame]))]
    had = [int((rows & carried_over).sum()) for rows in strata]
    sizes = stratified_sizes([int(rows.sum()) for rows in strata], size, had)
    drawn = list[int]()
    for rows, count, before in zip(strata, sizes, had, strict=True):
        drawn += chance.sample(stock.items[rows & ~carried_over].tolist(), count - before)
        _mark(pool, rows & (stock.strata != names), names[rows][0])
    return drawn


def _mark(pool: Pool, rows: Mask, stratum: str) -> None:
    Item.objects.filter(among(pool.stock.items[rows].tolist())).update(stratum=stratum)
