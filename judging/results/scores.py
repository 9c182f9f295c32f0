"""A run's main figures, and which of its kappas speaks for it: all that the gate needs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judging.models import RunOnDimension
from judging.results.audits import NO_ROUND, Audit, leading_audit, prompted_corrections, unshaped_gold
from judging.results.evaluations import MAX_MISSING, covered_items, refuse_to_score
from judging.results.holdout import HoldoutUse, count_holdout_evaluation, holdout_use
from judging.results.measures import Measures
from judging.results.outcomes import Outcomes, items_with_gold, read_outcomes, shown_split, unresolved_among
from judging.results.scored import cross_fit
from judging.results.steering import Steering, steering_of, unweighted_in_sight
from labeller import gold
from labeller.db.columns import read_columns
from labeller.db.together import shared
from labeller.errors import InvalidInput
from labeller.fields import storable
from labeller.gold.versions import find_version
from labeller.items.basis import Basis, basis_at, basis_of
from labeller.items.choosing import BY_CHANCE
from labeller.items.splits import HOLDOUT
from labeller.models.projects import Dimension
from labeller.scale import PASS
from labeller.text.wording import counted
from metrics.arrays import Ints
from metrics.figure import Figure
from metrics.looks import USUAL_TAIL

PART_OF_THE_RUN = "The audit sampled items outside this split, so it says nothing of the split alone."
ALL_SWAYED = (
    "Nearly all the gold was given in sight of a judge's verdict. Have other items labelled blind, or have someone "
    "else label a review round."
)
# The report's keys for its three kappas.
CURRENT, ORIGINAL, AUDITED = "kappa", "kappa_original_gold", "kappa_audited"


@dataclass(frozen=True)
class Corrections:
    """What judges' verdicts have done to these items' gold, and the two kappas that they cannot flatter.

    `prompted` counts the items whose gold a verdict changed, and `swayed` those that had none before one was seen.
    """

    original: Figure
    audited: Figure
    prompted: int
    swayed: int
    audit: Audit | None

    @property
    def shaped(self) -> str:
        """What original gold goes without, in words. Empty if it is current gold."""
        parts = []
        if self.prompted:
            parts.append(f"the {counted(self.prompted, 'correction')} that judges' verdicts may have prompted")
        if self.swayed:
            parts.append(f"the {counted(self.swayed, 'item')} first labelled in sight of a judge's verdict")
        return " and ".join(parts)


@dataclass(frozen=True)
class MainKappa:
    """A kappa that the gate holds. The lowest opens the report. `key` is the report's for it, and `why` a sentence.

    It comes either from `rows` or from an `audit`.
    """

    key: str
    title: str
    figure: Figure
    why: str
    rows: Outcomes | None = None
    audit: Audit | None = None


class Covered(NamedTuple):
    items: Ints
    with_gold: Ints


@shared
def _covered(dimension: Dimension, split: str, gold_version: int | None) -> Covered:
    items = np.array(read_columns(covered_items([dimension], split), "pk")[0], dtype=np.int64)
    return Covered(items, items[np.isin(items, items_with_gold(dimension, split, gold_version))])


@shared
def _to_catch(dimension: Dimension) -> dict[int, str]:
    return dict(dimension.items.exclude(defect="").exclude(gold=PASS).values_list("pk", "defect"))


@shared
def _skipped(dimension: Dimension, split: str, gold_version: int | None) -> int:
    items = gold.skipped(dimension) if gold_version is None else gold.skipped_at(dimension, gold_version)
    return (items.filter(split=split) if split else items).count()


class Scores(Measures):
    """A run against current gold or one version of it. Whoever shows them calls `count_shown` afterwards."""

    def __init__(self, run: RunOnDimension, *, gold_version: str | int | None = None, split: str = "") -> None:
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
        """How often the hold-out has been used, or None unless these figures are from it.

        The count is as it will be once they are shown.
        """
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
    def basis(self) -> Basis:
        return basis_at(self.dimension, self.asked_version)

    @property
    def share_unheard(self) -> float:
        """It is of the labels as they are now, whichever version of gold was asked for."""
        return basis_of(self.dimension).share_unheard

    @cached_property
    def covered_ids(self) -> Ints:
        """The items that an evaluation started now would judge."""
        items = self._covered.items
        return items[np.isin(items, self.run.version.example_item_ids, invert=True)]

    @property
    def covered(self) -> int:
        return len(self.covered_ids)

    @cached_property
    def _covered(self) -> Covered:
        return _covered(self.dimension, self.split, self.asked_version)

    @cached_property
    def unjudged(self) -> list[int]:
        """The items that have gold, in this reading of it, and that the run was never asked about."""
        with_gold = self._covered.with_gold
        absent = with_gold[np.isin(with_gold, self.outcomes.items, invert=True)]
        return sorted({*absent.tolist()} - {*self.run.version.example_item_ids})

    @cached_property
    def unjudged_defects(self) -> set[str]:
        planted = _to_catch(self.dimension)
        return {planted[pk] for pk in self.unjudged if pk in planted}

    @cached_property
    def unresolved(self) -> int:
        if self.asked_version is None:
            return sum(self.split in ("", split) for split in gold.unresolved_splits(self.dimension).values())
        return int(unresolved_among(self.outcomes).sum())

    @property
    def skipped(self) -> int:
        """How many items lack gold because someone skipped or flagged them."""
        return _skipped(self.dimension, self.split, self.asked_version)

    @property
    def with_gold(self) -> int:
        return len(self._covered.with_gold)

    @cached_property
    def _unshaped_gold(self) -> dict[int, str]:
        return unshaped_gold(self.dimension, self.asked_version)

    @cached_property
    def prompted_by_this_judge(self) -> int:
        corrected = prompted_corrections(self.run, self.asked_version)[1] if self.corrections.prompted else ()
        return int(self.original.outcomes.among(corrected).sum())

    @cached_property
    def original(self) -> Measures:
        """The same verdicts against gold as it was before any judge prompted a change: these scores, if none did."""
        if restored := self._unshaped_gold:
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
        rows = self.original.outcomes
        shaped = rows.among(self._unshaped_gold)
        prompted = int((shaped & (rows.gold >= 0)).sum())
        swayed = int(shaped.sum()) - prompted
        original = self.original.against.kappa
        if swayed and not original.defined:
            original = Figure.missing(ALL_SWAYED, original.n)
        return Corrections(original, audited, prompted, swayed, audit)

    @property
    def headline(self) -> MainKappa:
        return self.kappas_to_hold[0]

    @cached_property
    def kappas_to_hold(self) -> list[MainKappa]:
        """The kappas that must all pass, lowest first. A flawed audit may lower a judge's, but cannot raise it."""
        audit, audited, flaw = self.corrections.audit, self.corrections.audited, self._audit_flaw()
        if audited.value is None:
            return self._unaudited()
        if not flaw:
            return [MainKappa(AUDITED, "Audited kappa", audited, "The gate uses the audited kappa.", audit=audit)]
        unaudited = self._unaudited()
        lowest = unaudited[0].figure.value
        if lowest is not None and audited.value <= lowest:
            why = f"The gate uses the audited kappa, whose round {flaw}."
            return [MainKappa(AUDITED, "Audited kappa", audited, why, audit=audit), *unaudited]
        return [
            replace(main, why=f"{main.why} The audited kappa is higher, but its round {flaw}.") for main in unaudited
        ]

    @property
    def fully_audited(self) -> bool:
        return self.corrections.audited.defined and not self._audit_flaw()

    def _audit_flaw(self) -> str:
        """Why the round does not speak for the whole run. Conflicts settled since it began are the hard items."""
        audit = self.corrections.audit
        if audit is None:
            return ""
        items = int(self.original.outcomes.scored.sum()) + self.corrections.swayed
        if not audit.flaw and (later := items - audit.covered) > MAX_MISSING * items:
            return f"leaves out {counted(later, 'item')} that had no gold when it began"
        return audit.flaw

    @property
    def steering(self) -> Steering | None:
        """None also once blind labels and weights have made up for it."""
        return steering_of(self.dimension) if self.corrections.swayed or self.steering_remedy else None

    @cached_property
    def steering_remedy(self) -> str:
        """What these figures still need, if people chose what to score by verdicts. Empty if they need nothing."""
        if not steering_of(self.dimension):
            return ""
        most, basis = MAX_MISSING * self.with_gold, self.basis
        has_gaps = basis.waiting > MAX_MISSING * len(basis.record.items)
        if has_gaps and unweighted_in_sight(self.dimension) > most:
            return "Import their items in one file with the others, to a new project, so that they can be weighted."
        if self.corrections.swayed > most:
            return "Have someone else label those items blind, and a sample of the others."
        if has_gaps and basis.left_out and not self.dimension.states.filter(chosen__in=BY_CHANCE).exists():
            return "Label a sample of the others here, so that both kinds can be weighted."
        return ""

    def _unaudited(self) -> list[MainKappa]:
        """Judges err alike, so corrections that one prompted flatter the others too, and a renamed copy most."""
        current, original, shaped = self.against.kappa, self.corrections.original, self.corrections.shaped
        if not shaped:
            version = "current gold" if self.asked_version is None else f"gold version {self.asked_version}"
            return [MainKappa(CURRENT, "Kappa", current, f"The gate uses kappa against {version}.", self.outcomes)]
        why = f"The gate uses kappa on corrected gold, which does worse than it would without {shaped}."
        if not original.defined:
            why = f"The gate uses kappa on corrected gold. It counts {shaped}, so it can only fail a judge."
        corrected = MainKappa(CURRENT, "Kappa on corrected gold", current, why, self.outcomes)
        why = f"The gate uses kappa on original gold, without {shaped}. A review round with an audit lets them count."
        unshaped = MainKappa(ORIGINAL, "Kappa on original gold", original, why, self.original.outcomes)
        if current.value is not None and original.value is not None and current.value < original.value:
            return [corrected, unshaped]
        return [unshaped, corrected]


@shared
def current_scores(run: RunOnDimension) -> Scores:
    """A run against current gold, for the parts of one page to share."""
    return Scores(run)


def kappa_of(rows: Outcomes, tail: float = USUAL_TAIL) -> Figure:
    """Cross-fitted, if the judge's threshold was chosen on these items."""
    fair = cross_fit(rows, tail)
    return fair.kappa if fair else rows.kappa(tail=tail)


def agreement_of(rows: Outcomes) -> Figure:
    return rows.agreement()
