"""About how many errors remain in gold, going by what a round's random sample turned out to hold."""

from collections import Counter
from collections.abc import Collection

from django.db.models import Q

from judging.models import Review, RunOnDimension
from judging.results.audits import audit_of, cell_of
from labeller.db.batches import batches
from labeller.gold import entries_of
from labeller.models import Case
from labeller.models.projects import Dimension
from metrics.figure import Figure

# An item's gold and the judge's outcome on it when the round began.
Cell = tuple[str, str]


def errors_left_after(review: Review) -> Figure:
    """An error is gold that was corrected. A blind label that differs is not enough, since reviewers slip too.

    The figure speaks for the items that had gold and a verdict when the round began.
    """
    from metrics.audit import StratumErrors, errors_left

    if reason := _why_unknown(review):
        return Figure.missing(reason)
    run = review.run.on(review.run.project.dimension_with(review.round.dimension_id))
    unheeded = Q(case__state=Case.State.DROPPED) | Q(case__blind_label__annotator__set_aside=True)
    draws = review.round.draws.exclude(unheeded).values_list("case__item", "gold", "stratum")
    reviewed = {item_id: cell_of(run.scale, gold, outcome) for item_id, gold, outcome in draws}
    changes = _changes_since(run.dimension, review.gold_version)
    corrected = {item_id for item_id, (_, gold_now) in changes.items() if gold_now}
    outcomes = _outcomes(run, changes.keys() - reviewed.keys())
    elsewhere = {item_id: cell_of(run.scale, changes[item_id][0], outcome) for item_id, outcome in outcomes.items()}

    reviews = Counter(reviewed.values())
    wrong = Counter(cell for item_id, cell in reviewed.items() if item_id in corrected)
    mended = Counter(cell for item_id, cell in elsewhere.items() if item_id in corrected)
    without_gold = Counter(cell for item_id, cell in elsewhere.items() if item_id not in corrected)
    strata = []
    for stratum in review.strata:
        cell: Cell = (stratum["gold"], stratum["outcome"])
        unreviewed = max(0, stratum["size"] - reviews[cell] - without_gold[cell])
        strata.append(StratumErrors(cell[0] == cell[1], reviews[cell], wrong[cell], unreviewed, mended[cell]))
    return errors_left(strata)


def last_random_round(dimension: Dimension) -> Review | None:
    """The newest round that was drawn at random and has no open case."""
    reviews = Review.objects.filter(round__dimension=dimension).exclude(round__draws__case__state=Case.State.OPEN)
    return next((review for review in reviews.select_related("round", "run").order_by("-pk") if review.strata), None)


def _why_unknown(review: Review) -> str:
    if not review.strata:
        return "These cases were not drawn at random."
    # A confirmed case closes at once and an error waits for its ruling, so the closed ones alone would look too clean.
    if review.round.draws.filter(case__state=Case.State.OPEN).exists():
        return "This is known once every case of the round is closed."
    if audit_of(review).unblind:
        return "Too many of the round's labels were not blind."
    return ""


def _changes_since(dimension: Dimension, gold_version: int) -> dict[int, tuple[str, str]]:
    """The gold then and the gold now of each item that had gold in this version, and has other gold or none."""
    changes = {}
    for batch in batches(set(dimension.gold_entries.filter(version__gt=gold_version).values_list("item", flat=True))):
        now = dict(entries_of(dimension, batch, dimension.gold_version).values_list("item", "value"))
        for item_id, then in entries_of(dimension, batch, gold_version).exclude(value="").values_list("item", "value"):
            if now[item_id] != then:
                changes[item_id] = (then, now[item_id])
    return changes


def _outcomes(run: RunOnDimension, item_ids: Collection[int]) -> dict[int, str]:
    """The run's outcome on each of these items that a round on it could have drawn."""
    from judging.results.outcomes import read_outcomes, shown_split

    if not item_ids:
        return {}
    # Restoring their gold keeps the items that were excluded since.
    outcomes = read_outcomes(run, split=shown_split(run), restored=dict.fromkeys(item_ids, ""))
    changed = outcomes.where(outcomes.among(item_ids))
    return dict(zip(changed.items.tolist(), map(changed.word, changed.outcome.tolist()), strict=True))
