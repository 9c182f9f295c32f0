"""A run's main figures: all that the gate needs."""

from dataclasses import dataclass
from functools import cached_property

from judging.audits import Audit, gold_audit
from judging.criteria import FAILS, Criteria, planted_but_passed, planted_defects, read_criteria
from judging.evaluations import covered_items
from judging.holdout import Looks, looks_at
from judging.models import Run
from judging.outcomes import Outcomes, read_outcomes, read_to_show, unresolved_among
from judging.second_opinions import refuse_to_score
from labeller import gold
from labeller.errors import Refusal
from labeller.fields import storable
from labeller.gold_versions import find_version
from labeller.ratings import People, people_of
from labeller.splits import HOLDOUT
from metrics.detection import DefectRecall, defect_recall
from metrics.figure import Figure
from metrics.gap import CeilingGap, ceiling_gap
from metrics.kappa import kappa
from metrics.length import LengthBias, length_bias
from metrics.outcomes import AgainstGold, OutcomeCounts, against_gold, count_outcomes
from metrics.position import PositionBias, position_bias

PART_OF_THE_RUN = "The audit sampled items outside this split, so it says nothing of the split alone."


@dataclass(frozen=True)
class Corrections:
    """What reviewing judges' disagreements has done to gold, and the two kappas that it cannot flatter."""

    original: Figure
    audited: Figure
    prompted: int
    prompted_by_this_judge: int
    audit: Audit | None


class Scores:
    """A run against current gold or one version of it. Each figure is computed when it is first read."""

    def __init__(self, run: Run, *, gold_version: str | int | None = None, split: str = "") -> None:
        refuse_to_score(run)
        self.run, self.project, self.scale = run, run.project, run.project.scale
        version = find_version(self.project, gold_version)
        self.asked_version = None if version == self.project.gold_version else version
        self.outcomes = read_to_show(run, gold_version=self.asked_version, split=storable(split))
        self.split = self.outcomes.split
        if split and not len(self.outcomes):
            raise Refusal(f"Run {run.pk} has no items in a split named {split!r}.")

    @property
    def title(self) -> str:
        version = self.run.version
        return f"{self.name} v{version.number}" + (" (simulated)" if version.simulated else "")

    @property
    def name(self) -> str:
        return self.run.version.judge.name

    @property
    def unit(self) -> str:
        return "pair" if self.scale.is_pair else "item"

    @cached_property
    def looks(self) -> Looks | None:
        """None unless these figures are from the hold-out."""
        return looks_at(self.project) if self.split == HOLDOUT else None

    @property
    def split_text(self) -> str:
        return self.split and f"split {self.split}" + (f" · {self.looks.phrase}" if self.looks else "")

    @cached_property
    def against(self) -> AgainstGold:
        rows = self.outcomes
        return against_gold(rows.gold, rows.outcome, rows.coded, groups=rows.groups)

    @cached_property
    def counts(self) -> OutcomeCounts:
        return count_outcomes(self.outcomes.outcome[~self.outcomes.waiting], self.outcomes.coded)

    @property
    def pending(self) -> int:
        return int(self.outcomes.waiting.sum())

    @cached_property
    def covered(self) -> int:
        """The items that an evaluation started now would judge."""
        return covered_items(self.project, self.split).exclude(pk__in=self.run.version.example_item_ids).count()

    @cached_property
    def unresolved(self) -> int:
        if self.asked_version is None:
            conflicts = gold.unresolved(self.project)
            return (conflicts.filter(split=self.split) if self.split else conflicts).count()
        return int(unresolved_among(self.outcomes).sum())

    @cached_property
    def people(self) -> People:
        return people_of(self.project, items=self.project.items.filter(split=self.split) if self.split else None)

    @cached_property
    def gap(self) -> CeilingGap:
        return ceiling_gap(self.people.ratings, self.outcomes.items, self.outcomes.outcome)

    @cached_property
    def position(self) -> PositionBias:
        return position_bias(self.outcomes.gold, self.outcomes.ab, self.outcomes.ba)

    @cached_property
    def length(self) -> LengthBias:
        rows = self.outcomes
        return length_bias(rows.gold, rows.length_a, rows.length_b, rows.ab, rows.ba)

    @cached_property
    def planted(self) -> list[str]:
        return planted_defects(self.outcomes)

    @cached_property
    def planted_but_passed(self) -> int:
        return int(planted_but_passed(self.outcomes).sum())

    @cached_property
    def criteria(self) -> Criteria:
        return read_criteria(self.outcomes, self.planted)

    @cached_property
    def defects(self) -> dict[str, DefectRecall]:
        reasons = self.criteria.on_the_reason if self.criteria.names else None
        # Numbered, since an array of text is as wide as its longest entry in every row. 0 is no defect.
        names = sorted({"", *self.planted})
        numbers = {name: number for number, name in enumerate(names)}
        kinds = [numbers[name] for name in self.planted]
        found = defect_recall(kinds, self.outcomes.outcome, fail=FAILS, criterion_verdicts=reasons)
        return {names[int(number)]: recall for number, recall in found.items()}

    @cached_property
    def corrections(self) -> Corrections:
        found, original = gold_audit(self.run, gold_version=self.asked_version), self.against.kappa
        if found.original:
            rows = read_outcomes(self.run, gold_version=self.asked_version, split=self.split, restored=found.original)
            original = kappa_of(rows)
        audit, audited = found.audit, found.kappa_audited
        if audit and self.split and audit.review.round.draws.exclude(case__item__split=self.split).exists():
            audit, audited = None, Figure.missing(PART_OF_THE_RUN)
        return Corrections(original, audited, found.corrections, found.prompted_by_this_judge, audit)


def kappa_of(rows: Outcomes) -> Figure:
    return kappa(rows.gold, rows.outcome, rows.coded, groups=rows.groups)
