"""Choosing what to review: a run's disagreements, mixed with a random audit of its agreements."""

import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from judging.models import Relabelling, Review, Run, RunOnDimension
from judging.results.audits import CHECKLIST_STRATA, reviews_of
from labeller.db.locking import locked, read_dimensions
from labeller.errors import InvalidInput
from labeller.items.cancelling import CANCELLING
from labeller.items.cases import DRAWING, Drawn, open_review_round
from labeller.models import Annotator, Case
from labeller.models.projects import Dimension
from labeller.text.wording import counted
from metrics.codes import MISSING
from metrics.sampling.samples import DEFAULT_AUDIT

if TYPE_CHECKING:
    from judging.results.outcomes import Outcomes
    from metrics.arrays import Ints


@dataclass(frozen=True)
class ReviewPool:
    """What a round can draw from. `unusable` disagreements are those where the judge flipped or broke the contract.

    A round takes some of each kind of item, so asking for fewer than the `fewest_` counts draws that many.
    """

    against_gold: int
    unusable: int
    agreements: int
    fewest_disagreements: int
    fewest_agreements: int

    @property
    def disagreements(self) -> int:
        return self.against_gold + self.unusable


def reviewable(run: RunOnDimension) -> "Outcomes":
    """A run's outcomes against one fixed gold version, even while people go on labelling."""
    from judging.results.outcomes import read_to_show

    if run.purpose != Run.Purpose.EVALUATION or not run.is_finished:
        raise InvalidInput(
            "Only a finished evaluation can be reviewed. Let this run finish, or resume it.", code="run_unfinished"
        )
    read_dimensions(run.project)
    return read_to_show(run, gold_version=run.dimension.gold_version)


def pool_of(run: RunOnDimension) -> ReviewPool:
    from metrics.audit import draw_review

    outcomes = reviewable(run)
    differs, verdict = outcomes.differs, outcomes.outcome >= 0
    smallest = draw_review(*_strata_codes(outcomes), audit=1, disagreements=1)
    fewest_agreements = sum(stratum.sample for stratum in smallest.strata if stratum.gold == stratum.outcome)
    return ReviewPool(
        against_gold=int((differs & verdict).sum()),
        unusable=int((differs & ~verdict).sum()),
        agreements=int((outcomes.scored & ~differs).sum()),
        fewest_disagreements=len(smallest.queue) - fewest_agreements,
        fewest_agreements=fewest_agreements,
    )


def open_review(
    *,
    run: RunOnDimension,
    by: Annotator | None = None,
    audit: int = DEFAULT_AUDIT,
    disagreements: int | None = None,
    seed: int | None = None,
) -> Review:
    """Draw a round: every disagreement, or a random `disagreements` of them, and `audit` of the agreements."""
    from metrics.audit import draw_review
    from metrics.sampling.design import is_weighted, weights_of

    if audit < 0 or (disagreements or 0) < 0:
        raise InvalidInput("The size of a sample cannot be negative.")
    outcomes = reviewable(run)
    asked_seed = seed
    seed = secrets.randbits(32) if seed is None else seed
    gold, outcome = _strata_codes(outcomes)
    word = CHECKLIST_STRATA.__getitem__ if outcomes.checklists else outcomes.word
    sample = draw_review(gold, outcome, audit=audit, disagreements=disagreements, seed=seed)
    strata = [
        {
            "gold": word(stratum.gold),
            "outcome": word(stratum.outcome),
            "size": stratum.size,
            "sample": stratum.sample,
        }
        for stratum in sample.strata
    ]
    if is_weighted(outcomes.groups):
        for stored, stratum in zip(strata, sample.strata, strict=True):
            stored["weight"] = weights_of(outcomes.groups) @ ((gold == stratum.gold) & (outcome == stratum.outcome))
    return _open(outcomes, sample.queue, by=by, seed=seed, strata=strata, asked_seed=asked_seed)


def what_was_drawn(review: Review) -> str:
    """A random round's cases, in the numbers that were asked for."""
    agreements = sum(stratum["sample"] for stratum in review.strata if stratum["gold"] == stratum["outcome"])
    cases = sum(stratum["sample"] for stratum in review.strata)
    return (
        f"Review round {review.round.number} has {counted(cases, 'case')}: "
        f"{counted(cases - agreements, 'disagreement')} and {counted(agreements, 'agreement')}, shuffled together."
    )


def _strata_codes(outcomes: "Outcomes") -> tuple["Ints", "Ints"]:
    """The gold and the outcomes that a round is drawn by. On a checklist they are places in CHECKLIST_STRATA."""
    import numpy as np

    if outcomes.checklists is None:
        return outcomes.gold, outcomes.outcome
    return np.where(outcomes.scored, 0, MISSING), outcomes.differs.astype(np.int64)


def open_ranked_review(*, outcomes: "Outcomes", item_ids: Sequence[int], by: Annotator | None) -> Review:
    """A round of chosen disagreements, taken in the order given. It is no sample, so it gives no audited kappa."""
    row_of = {item_id: row for row, item_id in enumerate(outcomes.items.tolist())}
    return _open(outcomes, [row_of[item_id] for item_id in item_ids], by=by, seed=0, strata=[])


def _open(
    outcomes: "Outcomes",
    rows: Sequence[int],
    *,
    by: Annotator | None,
    seed: int,
    strata: list[dict[str, Any]],
    asked_seed: int | None = None,
) -> Review:
    if not rows:
        raise InvalidInput("There is nothing to review: a round needs items that have both gold and a verdict.")
    differs, dimension = outcomes.differs, outcomes.run.dimension
    sample = [
        Drawn(
            item_id=int(outcomes.items[row]),
            reason=Case.Reason.JUDGE if differs[row] else Case.Reason.AUDIT,
            gold=outcomes.word(outcomes.gold[row]),
            stratum=outcomes.word(outcomes.outcome[row]),
        )
        for row in rows
    ]
    with locked(dimension):
        if dimension.retired:
            raise InvalidInput(f"{dimension.title} is retired, so nobody is asked about it. Bring it back first.")
        if DRAWING.is_under_way(dimension.project):
            raise InvalidInput("A review round is still being opened. It is ready in a moment.")
        if CANCELLING.is_under_way(dimension.project):
            raise InvalidInput("A review round is still being cancelled. Try again in a moment.")
        if same := _under_way(outcomes, sample, strata, asked_seed):
            return same
        round = open_review_round(dimension=dimension, sample=sample, ranked=not strata)
        return Review.objects.create(
            round=round, run=outcomes.run, gold_version=outcomes.gold_version, seed=seed, strata=strata, by=by
        )


def _under_way(
    outcomes: "Outcomes", sample: Sequence[Drawn], strata: list[dict[str, Any]], seed: int | None
) -> Review | None:
    """The unfinished round that the same request opened, so that repeating it opens no other."""
    review = reviews_of(outcomes.run).select_related("round").order_by("pk").last()
    if review is None or bool(review.strata) != bool(strata) or seed not in (None, review.seed):
        return None
    draws = review.round.draws
    if strata:
        alike = Counter(draws.values_list("reason", flat=True)) == Counter(drawn.reason for drawn in sample)
    else:
        alike = {drawn.item_id for drawn in sample} <= set(draws.values_list("case__item", flat=True))
    return review if alike and draws.filter(case__state=Case.State.OPEN).exists() else None


def note_relabelling(*, dimension: Dimension, query: Mapping[str, str], item_ids: Sequence[int]) -> None:
    """Before a list's items are queued again, record it if a run's verdicts chose them."""
    from judging.selection import select

    if (selection := select(dimension, query)) and selection.by_verdict:
        run = selection.outcomes.run
        with locked(dimension):
            Relabelling.objects.create(
                run=run, dimension=dimension, gold_version=dimension.gold_version, item_ids=list(item_ids)
            )
