"""Whether people can stop labelling: what the queue and the overview say of the next look. It loads numpy.

It gives no figure and does not say which way a decision went, so anyone who labels may see it.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from judging.gate.checks import kappa_check, too_many_conflicts, too_many_skipped
from judging.gate.currency import outdated_blockers
from judging.gate.looking import labelling_of
from judging.models import RunOnDimension
from judging.results.evaluations import covered_items, newest_evaluations
from judging.results.scores import current_scores
from labeller.db.columns import read_columns
from labeller.db.together import together
from labeller.items.basis import basis_of
from labeller.items.splits import chosen_split
from labeller.models import Project
from labeller.models.projects import Dimension
from metrics.looks import latest_look


class Need(StrEnum):
    """What a decision waits for, from the most pressing."""

    RUN = "run"
    RULINGS = "rulings"
    SKIPPED = "skipped"
    LABELS = "labels"
    NOTHING = "nothing"


@dataclass(frozen=True)
class Outlook:
    """The next look comes at `next_at` labelled items, after `more`. `run` is of the judge that was evaluated last.

    It is `outdated` if that judge, its model or the rubric has changed since.
    """

    need: Need
    dimension: Dimension
    next_at: int
    more: int
    run: RunOnDimension | None
    outdated: bool = False

    @property
    def enough(self) -> bool:
        return self.need == Need.NOTHING

    @property
    def wants_labels(self) -> bool:
        return self.need == Need.LABELS

    @property
    def wants_a_run(self) -> bool:
        return self.need == Need.RUN

    @property
    def brief(self) -> str:
        if self.enough:
            return "Enough to decide"
        if self.need == Need.SKIPPED:
            return "Skipped items are still wanted"
        return f"Next look at {self.next_at:,} items" if self.wants_labels else "Enough for a look"

    @property
    def sentence(self) -> str:
        if self.enough:
            return "There are enough labels to decide on the judge that was run last. More would narrow its figures."
        if self.wants_a_run and self.outdated:
            text = "The judge, its model or the rubric has changed since its run. The next look waits for a new one."
        elif self.wants_a_run:
            text = "There are enough labels for a look at a judge. It waits for a run on them."
        elif self.need == Need.RULINGS:
            text = "There are enough labels for a look at the judge. It waits for the review of open cases."
        elif self.need == Need.SKIPPED:
            text = "There are enough labels for a look at the judge. It waits for skipped or flagged items."
        else:
            text = f"The next look at a judge comes when {self.next_at:,} items have their labels: {self.more:,} to go."
        return self.dimension.about(text)


def outlook_of(project: Project) -> Outlook | None:
    """The outlook of the dimension with the most pressing need.

    It is None if every dimension's labels are a finished set.
    """
    with together():
        outlooks = filter(None, map(_on_dimension, project.dimensions))
        return min(outlooks, key=lambda outlook: (list(Need).index(outlook.need), outlook.more), default=None)


def _on_dimension(dimension: Dimension) -> Outlook | None:
    if not basis_of(dimension).growing:
        return None
    run = newest_evaluations(dimension).first()
    if run is None or not run.is_finished:
        return _before_a_run(dimension, run)
    if any(outdated_blockers(run)):
        return _before_a_run(dimension, run, outdated=True)
    scores = current_scores(run)
    check = kappa_check(scores, confident=False)[1]
    if (look := check.look) is None:
        return None
    if not look.more:
        need = Need.RUN
    elif not check.decided:
        need = Need.LABELS
    elif too_many_conflicts(scores):
        need = Need.RULINGS
    elif too_many_skipped(scores):
        need = Need.SKIPPED
    else:
        need = Need.NOTHING
    return Outlook(need, dimension, look.next_at, look.more, run)


def _before_a_run(dimension: Dimension, unusable: RunOnDimension | None, *, outdated: bool = False) -> Outlook | None:
    split = chosen_split(dimension.project, "")
    (to_judge,) = read_columns(covered_items([dimension]), "pk")
    labelling = labelling_of(basis_of(dimension), split, np.array(to_judge, dtype=np.int64))
    if labelling is None:
        return None
    count = len(labelling.labelled)
    next_at = labelling.look_after(count)
    need = Need.RUN if latest_look(count) else Need.LABELS
    return Outlook(need, dimension, next_at, next_at - count, unusable, outdated)
