"""A pass or win rate on unlabelled items, corrected for the judge's known errors."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr

from metrics.arrays import Floats, Ints, Mask, aligned, answered, as_codes, group_numbers, numbered, ratio, tally
from metrics.codes import Scale
from metrics.design import DRAWS, Design, design_of, is_weighted, weights_of
from metrics.figure import Figure
from metrics.intervals import design_effect, percentiles, table_draws
from metrics.rates import share

Sampling = Literal["random", "balanced", "picked"]

MAX_USELESS_DRAWS = 0.025
UNEVEN = 0.01
PICKED = (
    "The labelled items were planted or picked by hand, so they do not show how often the judge errs on the rest. "
    "Label a fresh random sample to correct this rate."
)
TOO_WEAK = "The labelled items do not show that the judge is better than chance, so its rate cannot be corrected."
TOO_UNSETTLED = "Too many of the labelled items lack gold to tell how often the judge errs. Settle their conflicts."


@dataclass(frozen=True)
class CorrectedRate:
    """Both figures count the pool's items; ``labelled`` counts those that the correction was learnt from."""

    raw: Figure
    corrected: Figure
    sampling: Sampling
    labelled: int


def corrected_rate(
    pool: ArrayLike,
    gold: ArrayLike,
    outcomes: ArrayLike,
    scale: Scale,
    *,
    target: int,
    sampling: Sampling,
    pool_groups: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    seed: int = 0,
) -> CorrectedRate:
    """The share of the ``pool`` (the judge's outcomes on it) whose true label is ``target``, from 0 to 1.

    ``gold`` and ``outcomes`` describe the labelled items, and ``sampling`` how they were chosen:

    - "random", from the pool: ``sum over outcomes v of P(v) * mean(gold = target given v)``.
    - "balanced" by label: Rogan-Gladen, ``(rate + TNR - 1) / (TPR + TNR - 1)``, clipped to 0 and 1. Undefined if
      over 2.5% of draws have ``TPR + TNR <= 1``, or if gold lacks either side.
    - "picked" by hand, or planted: undefined, since neither holds.

    Inconsistent and invalid are outcomes like any other here, and failed calls are left out. ``pool_groups`` and
    the labelled items' ``groups`` shrink the counts behind the interval, each by its own design effect.
    """
    if not 0 <= target < scale.size:
        raise ValueError("The target lies outside the scale.")
    judged, (truth, said) = as_codes(pool, scale), aligned(gold, outcomes, scale=scale)
    design = design_of(groups, len(truth))
    replied, known = answered(judged), (truth >= 0) & answered(said) & (weights_of(design) > 0)
    in_groups = group_numbers(pool_groups, len(judged))[replied], design[known]
    judged = judged[replied]
    raw = share(judged == target, groups=in_groups[0], undefined="The judge has not replied yet.")
    rng = np.random.default_rng(seed)
    if not raw.defined:
        corrected = raw
    elif sampling == "picked":
        corrected = Figure.missing(PICKED, raw.n)
    elif not known.any():
        corrected = Figure.missing("No item has both gold and a verdict. Label a random sample first.", raw.n)
    elif sampling == "random":
        corrected = _by_outcome(judged, truth[known] == target, said[known], in_groups, scale.size, rng)
    elif sampling == "balanced":
        corrected = _rogan_gladen(judged == target, truth[known] == target, said[known] == target, in_groups, rng)
    else:
        raise ValueError(f"Unknown way of sampling: {sampling}.")
    return CorrectedRate(raw, corrected, sampling, int(known.sum()))


def bounded_rate(
    pool: ArrayLike,
    gold: ArrayLike,
    outcomes: ArrayLike,
    scale: Scale,
    *,
    target: int,
    sampling: Sampling,
    pool_groups: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> CorrectedRate:
    """``corrected_rate`` where some of the labelled items still lack gold, and are not missing at random.

    The estimate goes without them. The interval spans the four extremes of how they could turn out: those that the
    judge gave the target all right or all wrong, and the rest likewise. Undefined if any of the four is.
    """
    correct = partial(corrected_rate, target=target, sampling=sampling, pool_groups=pool_groups, groups=groups)
    found = correct(pool, gold, outcomes, scale)
    truth, said = aligned(gold, outcomes, scale=scale)
    unknown, estimate = (truth < 0) & answered(said), found.corrected
    if estimate.value is None or not unknown.any():
        return found
    ends = [estimate.low, estimate.high]
    for if_said, if_not in product((target, (target + 1) % scale.size), repeat=2):
        filled = np.where(unknown, np.where(said == target, if_said, if_not), truth)
        extreme = correct(pool, filled, said, scale).corrected
        if not extreme.defined:
            return replace(found, corrected=Figure.missing(TOO_UNSETTLED, estimate.n))
        ends += [extreme.low, extreme.high]
    known = [end for end in ends if end is not None]
    return replace(found, corrected=Figure.of(estimate.value, min(known), max(known), estimate.n))


def evenly_sampled(batches: ArrayLike, chosen: ArrayLike) -> bool:
    """Whether the ``chosen`` items could be one random sample of items that came in these ``batches``.

    Not if a batch has none of them, or too few by a one-sided binomial test at 1%, shared among the batches.
    """
    flags = np.asarray(chosen, dtype=bool)
    kinds, index = numbered(np.asarray(batches, dtype=np.int64))
    rest, drawn = tally((flags.astype(np.int64), index), (2, len(kinds))).astype(np.int64)
    return bool(flags.any() and drawn.all() and (bdtr(drawn, drawn + rest, flags.mean()) >= UNEVEN / len(kinds)).all())


def _by_outcome(
    pool: Ints, hits: Mask, said: Ints, groups: tuple[Ints, Ints], labels: int, rng: np.random.Generator
) -> Figure:
    kinds, index = numbered(np.concatenate([pool, said]))
    in_pool = tally((index[: len(pool)],), (len(kinds),))
    cells, weights = (hits.astype(np.int64), index[len(pool) :]), weights_of(groups[1])
    misses, found = tally(cells, (2, len(kinds)), weights)
    # An outcome that no labelled item had takes the sample's own rate; its draws span every rate.
    given = np.nan_to_num(ratio(found, found + misses), nan=float(np.average(hits, weights=weights)))
    value = float(in_pool @ given) / len(pool)
    pool_effect = design_effect(given[index[: len(pool)]] - value, groups[0])
    effect = design_effect(weights * (hits - given[cells[1]]), groups[1])
    # Under the judge that made the strata, the weights are alike within each outcome, and drop out.
    if np.allclose(weights, ratio(found + misses, np.bincount(cells[1], minlength=len(kinds)))[cells[1]]):
        misses, found = tally(cells, (2, len(kinds))) / effect
        rates = rng.beta(found + 1 / labels, misses + max(labels - 1, 1) / labels, (DRAWS, len(kinds)))
    else:
        rates = _shares(cells, len(kinds), groups[1], effect)
    draws = (rng.dirichlet(in_pool / pool_effect + 0.5, DRAWS) * rates).sum(axis=1).clip(0, 1)
    return Figure.of(value, *percentiles(draws), len(pool))


def _rogan_gladen(pool: Mask, truth: Mask, said: Mask, groups: tuple[Ints, Ints], rng: np.random.Generator) -> Figure:
    samples = pool, said[truth], ~said[~truth]
    if not all(len(sample) for sample in samples):
        return Figure.missing("The correction needs labelled items both with this label and without it.", len(pool))
    designs = groups[0], groups[1][truth], groups[1][~truth]
    rate, tpr, tnr = map(partial(_rate_draws, rng), samples, designs)
    if is_weighted(groups[1]):
        effect = design_effect(weights_of(groups[1]) * ((said == truth) - (said == truth).mean()), groups[1])
        tnr, tpr = _shares(((said == truth).astype(np.int64), truth.astype(np.int64)), 2, groups[1], effect).T
    value = float(
        _true_rate(
            *np.array([np.average(one, weights=weights_of(of)) for one, of in zip(samples, designs, strict=True)])
        )
    )
    if np.isnan(value) or (tpr + tnr <= 1).mean() > MAX_USELESS_DRAWS:
        return Figure.missing(TOO_WEAK, len(pool))
    return Figure.of(value, *percentiles(_true_rate(rate, tpr, tnr)), len(pool))


def _shares(cells: tuple[Ints, Ints], kinds: int, design: Design, effect: float) -> Floats:
    """For weighted rows: draws of the share of each kind's rows that are hits. `cells` are the hit and the kind."""
    tables = table_draws(cells, (2, kinds), design, 0, 1 / effect)
    assert tables is not None
    return np.nan_to_num(ratio(tables[:, 1], tables.sum(axis=1)), nan=0.5)


def _rate_draws(rng: np.random.Generator, hits: Mask, groups: Ints) -> Floats:
    effect = design_effect(hits - hits.mean(), groups)
    return rng.beta(hits.sum() / effect + 0.5, (~hits).sum() / effect + 0.5, DRAWS)


def _true_rate(rate: Floats, tpr: Floats, tnr: Floats) -> Floats:
    return ratio(rate + tnr - 1, tpr + tnr - 1).clip(0, 1)
