"""A run's main figures, and which of its kappas speaks for it: all that the gate needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judging.models import Run
from judging.results.audits import NO_ROUND, Audit, leading_audit, original_gold, prompted_corrections
from judging.results.evaluations import MAX_MISSING, covered_items, refuse_to_score
from judging.results.holdout import HoldoutUse, count_holdout_evaluation, holdout_use
from judging.results.measures import Measures
from judging.results.outcomes import Outcomes, read_outcomes, shown_split, unresolved_among
from judging.results.scored import cross_fit
from labeller import gold
from labeller.db.columns import read_columns
from labeller.db.together import shared
from labeller.errors import InvalidInput
from labeller.fields import storable
from labeller.gold.versions import find_version
from labeller.items.splits import HOLDOUT
from labeller.models.projects import Dimension
from labeller.scale import PASS
from labeller.text.wording import counted
from metrics.arrays import Ints
from metrics.figure import Figure
from metrics.kappa import agreement, kappa

PART_OF_THE_RUN = "The audit sampled items outside this split, so it says nothing of the split alone."
# The report's keys for its three kappas.
CURRENT, ORIGINAL, AUDITED = "kappa", "kappa_original_gold", "kappa_audited"


@dataclass(frozen=True)
class Corrections:
    """What reviewing judges' disagreements has done to these items' gold, and the two kappas that it cannot flatter."""

    original: Figure
    audited: Figure
    prompted: int
    audit: Audit | None


@dataclass(frozen=True)
class MainKappa:
    """The kappa that opens a report and that the gate holds. `key` is the report's for it, and `why` a sentence."""

    key: str
    title: str
    figure: Figure
    why: str

    @property
    def phrase(self) -> str:
        """As in "with an audited kappa of 0.59"."""
        return f"{'an' if self.key == AUDITED else 'a'} {self.title.lower()}"


class Covered(NamedTuple):
    items: Ints
    with_gold: Ints


@shared
def _covered(dimension: Dimension, split: str, gold_version: int | None) -> Covered:
    pks, values = read_columns(covered_items([dimension], split).on(dimension), "pk", "gold")
    items = np.array(pks, dtype=np.int64)
    if gold_version is None:
        return Covered(items, items[np.fromiter(map(bool, values), dtype=bool)])
    (then,) = read_columns(gold.entries_at(dimension, gold_version).exclude(value=""), "item")
    return Covered(items, items[np.isin(items, then)])


@shared
def _to_catch(dimension: Dimension) -> dict[int, str]:
    return dict(dimension.items.exclude(defect="").exclude(gold=PASS).values_list("pk", "defect"))


@shared
def _unresolved(dimension: Dimension, split: str) -> int:
    conflicts = gold.unresolved(dimension)
    return (conflicts.filter(split=split) if split else conflicts).count()


class Scores(Measures):
    """A run against current gold or one version of it. Whoever shows them calls `count_shown` afterwards."""

    def __init__(self, run: Run, *, gold_version: str | int | None = None, split: str = "") -> None:
        refuse_to_score(run)
        version = find_version(run.dimension, gold_version)
        self.asked_version = None if version == run.dimension.gold_version else version
        super().__init__(read_outcomes(run, gold_version=self.asked_version, split=shown_split(run, storable(split))))
        if split and not len(self.outcomes):
            raise InvalidInput(f"Run {run.pk} has no items in a split named {split!r}.")

    @property
    def title(self) -> str:
        version = self.run.version
        return f"{self.name} v{version.number}" + version.simulated_mark

    @property
    def name(self) -> str:
        return self.run.version.judge.name

    @cached_property
    def holdout_use(self) -> HoldoutUse | None:
        """None unless these figures are from the hold-out. The count is as it will be once they are shown."""
        showing = [self.run] if self.outcomes.tells_of_holdout else []
        return holdout_use(self.project, showing=showing) if self.split == HOLDOUT else None

    def count_shown(self) -> None:
        if self.outcomes.tells_of_holdout:
            count_holdout_evaluation(self.run)

    @property
    def split_text(self) -> str:
        return self.split and f"split {self.split}" + (f" · {self.holdout_use.phrase}" if self.holdout_use else "")

    @property
    def run_text(self) -> str:
        return f"Run {self.run.pk}" + (f", split {self.split}" if self.split else "")

    @property
    def pending(self) -> int:
        return int(self.outcomes.waiting.sum())

    @cached_property
    def covered(self) -> int:
        """The items that an evaluation started now would judge."""
        return int(np.isin(self._covered.items, self.run.version.example_item_ids, invert=True).sum())

    @cached_property
    def _covered(self) -> Covered:
        return _covered(self.dimension, self.split, self.asked_version)

    @cached_property
    def unjudged(self) -> list[int]:
        """The items that have gold, in this reading of it, and that the run was never asked about."""
        asked = [*self.outcomes.items.tolist(), *self.run.version.example_item_ids]
        return list(map(int, np.setdiff1d(self._covered.with_gold, asked)))

    @cached_property
    def unjudged_defects(self) -> set[str]:
        planted = _to_catch(self.dimension)
        return {planted[pk] for pk in self.unjudged if pk in planted}

    @cached_property
    def unresolved(self) -> int:
        if self.asked_version is None:
            return _unresolved(self.dimension, self.split)
        return int(unresolved_among(self.outcomes).sum())

    @cached_property
    def _original_gold(self) -> dict[int, str]:
        return original_gold(self.dimension, self.asked_version)

    @cached_property
    def prompted_by_this_judge(self) -> int:
        own = prompted_corrections(self.run, self.asked_version)[1] if self._original_gold else ()
        return int(self.original.outcomes.among(own).sum())

    @cached_property
    def original(self) -> Measures:
        """The same verdicts against gold as it was before any judge prompted a change: these scores, if none did."""
        if restored := self._original_gold:
            rows = read_outcomes(self.run, gold_version=self.asked_version, split=self.split, restored=restored)
            if rows.among(restored).any():
                return Measures(rows)
        return self

    @cached_property
    def corrections(self) -> Corrections:
        audit = leading_audit(self.run)
        audited = audit.kappa if audit else Figure.missing(NO_ROUND)
        if audit and self.split and audit.review.round.draws.exclude(case__item__split=self.split).exists():
            audit, audited = None, Figure.missing(PART_OF_THE_RUN)
        prompted = int(self.original.outcomes.among(self._original_gold).sum())
        return Corrections(self.original.against.kappa, audited, prompted, audit)

    @cached_property
    def headline(self) -> MainKappa:
        """A partial audit may lower a judge's kappa, but cannot raise it."""
        audited, other, lack = self.corrections.audited, self._unaudited(), self._audit_lacks()
        if audited.value is None:
            return other
        if lack and other.figure.value is not None and other.figure.value < audited.value:
            why = f"{other.why} The audited kappa is higher, but its round {lack}."
            return MainKappa(other.key, other.title, other.figure, why)
        why = "The gate uses the audited kappa" + (f", whose round {lack}." if lack else ".")
        return MainKappa(AUDITED, "Audited kappa", audited, why)

    @property
    def fully_audited(self) -> bool:
        return self.corrections.audited.defined and not self._audit_lacks()

    def _audit_lacks(self) -> str:
        """Why the round does not speak for the whole run. Conflicts settled since it began are the hard items."""
        audit, items = self.corrections.audit, int(self.original.outcomes.scored.sum())
        if audit and audit.begun_only:
            return f"has only {audit.labelled:,} of its {counted(audit.drawn, 'blind label')}"
        if audit and (later := items - audit.covered) > MAX_MISSING * items:
            return f"leaves out {counted(later, 'item')} that had no gold when it began"
        return ""

    def _unaudited(self) -> MainKappa:
        """Judges err alike, so corrections that one prompted flatter the others too, and a renamed copy most."""
        current, original, prompted = self.against.kappa, self.corrections.original, self.corrections.prompted
        if not prompted:
            version = "current gold" if self.asked_version is None else f"gold version {self.asked_version}"
            return MainKappa(CURRENT, "Kappa", current, f"The gate uses kappa against {version}.")
        changes = f"the {counted(prompted, 'correction')} that judges' disagreements prompted"
        if current.value is not None and original.value is not None and current.value < original.value:
            why = f"The gate uses kappa on corrected gold, which is lower than it was before {changes}."
            return MainKappa(CURRENT, "Kappa on corrected gold", current, why)
        why = f"The gate uses kappa on original gold, without {changes}. A review round with an audit lets them count."
        return MainKappa(ORIGINAL, "Kappa on original gold", original, why)


def kappa_of(rows: Outcomes) -> Figure:
    """Cross-fitted, if the judge's threshold was chosen on these items."""
    fair = cross_fit(rows)
    return fair.kappa if fair else kappa(rows.gold, rows.outcome, rows.coded, groups=rows.groups)


def agreement_of(rows: Outcomes) -> Figure:
    return agreement(rows.gold, rows.outcome, groups=rows.groups)
