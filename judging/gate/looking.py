"""Which look decides a kappa or a rate while labels are still coming, and what that look sees. It loads numpy.

`metrics.looks` has the rule. A look counts the items that have their labels, conflicts included, so that neither
settling a conflict nor agreeing with a colleague moves it.
"""

from dataclasses import dataclass, replace

import numpy as np

from judging.gate.result import Look
from judging.results.outcomes import Outcomes
from judging.results.scores import MainKappa, Scores, kappa_of
from judging.scoring.score import PoolScore
from labeller.db.columns import read_columns
from labeller.db.together import shared
from labeller.items.basis import Basis
from labeller.models import Project
from metrics.arrays import Ints, numbered
from metrics.figure import Figure
from metrics.looks import LOOK_TAIL, USUAL_TAIL, latest_look, next_look, rate_at_look

BEFORE_THE_FIRST = "The first look has not come yet."


@dataclass(frozen=True, eq=False)
class Labelling:
    """Work under way: the labelled items that can be judged, in their stored order, and how many are still to label."""

    basis: Basis
    labelled: Ints
    waiting: int

    def look_after(self, count: int) -> int:
        """At how many labels the look after so many comes. The last is when everything is labelled."""
        return min(next_look(count), len(self.labelled) + self.waiting)


def labelling_of(basis: Basis, split: str, to_judge: Ints) -> Labelling | None:
    """The work on a split, or on all items. None if its labels are a finished set, which gets one look."""
    if not basis.growing:
        return None
    waiting = basis.record.items[~basis.record.selection.answered]
    if split:
        basis, waiting = _on_split(basis, split), waiting[np.isin(waiting, _items_in(basis.dimension.project, split))]
    if not basis.growing:
        return None
    return Labelling(basis, basis.in_order[np.isin(basis.in_order, to_judge)], len(waiting))


@shared
def _on_split(basis: Basis, split: str) -> Basis:
    return basis.among(_items_in(basis.dimension.project, split))


@shared
def _items_in(project: Project, split: str) -> Ints:
    return np.array(read_columns(project.items.filter(split=split), "pk")[0], dtype=np.int64)


def look_at(scores: Scores, main: MainKappa) -> Look | None:
    """The latest look at one of a run's kappas that the run has the verdicts for. None for a finished set."""
    rows = scores.outcomes if main.rows is None else main.rows
    swayed = [item_id for item_id, gold in (rows.restored or {}).items() if not gold]
    to_judge = np.concatenate([scores.covered_ids, rows.items[rows.scored]])
    to_judge = to_judge[np.isin(to_judge, swayed, invert=True)]
    labelling = labelling_of(scores.basis, scores.split, to_judge)
    if labelling is None:
        return None
    basis = labelling.basis
    judged = labelling.labelled[np.isin(labelling.labelled, rows.items)]
    finished = int(np.isin(judged, basis.in_order[: basis.finished]).sum())
    size = max(latest_look(len(judged)), finished)
    next_at = labelling.look_after(len(judged))
    more = max(0, next_at - len(labelling.labelled))
    if not size:
        return Look(0, Figure.missing(BEFORE_THE_FIRST), next_at, more)
    of_finished_set = size == finished
    tail = USUAL_TAIL if of_finished_set else LOOK_TAIL
    if main.audit:
        return Look(main.audit.labelled, main.audit.kappa_with(tail), next_at, more, of_finished_set, of_audit=True)
    figure = kappa_of(_up_to(rows, basis, judged[size - 1]), tail)
    return Look(size, figure, next_at, more, of_finished_set)


def look_at_rate(score: PoolScore, model: str) -> Look | None:
    """The latest look at a corrected rate. None if the labels that correct it are a finished set."""
    basis = score.basis
    # A correction that is carried over grows with the labelling of other items.
    work = basis if score.is_sampled else score.pool.stock.basis
    count = len(basis.in_order)
    if not work.growing or count <= basis.finished:
        return None
    next_at = Labelling(basis, basis.in_order, work.waiting).look_after(count)
    size = max(latest_look(count), basis.finished)
    if not size:
        return Look(0, Figure.missing(BEFORE_THE_FIRST), next_at, next_at - count, of_rate=True)
    of_finished_set = size == basis.finished
    rate = score.rate_of(model, labels=size).corrected
    figure = rate if of_finished_set else rate_at_look(rate)
    return Look(size, figure, next_at, next_at - count, of_finished_set, of_rate=True)


def _up_to(rows: Outcomes, basis: Basis, last_item: int) -> Outcomes:
    """The rows that counted once this item had its labels, with the weights that they then had."""
    count = int(np.flatnonzero(basis.in_order == last_item)[0]) + 1
    rows = rows.where(~np.isin(rows.items, basis.in_order[count:]))
    return replace(rows, groups=basis.first(count).design(rows.items, numbered(rows.groups)[1]))
