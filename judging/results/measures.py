"""The figures of one run's verdicts against one reading of gold."""

from dataclasses import replace
from functools import cached_property

from judging.results.criteria import FAILS, Criteria, planted_but_passed, planted_defects, read_criteria
from judging.results.outcomes import Outcomes
from judging.results.scored import cross_fit, unflattered
from labeller.agreement.ratings import People, ceiling_with_set_aside, people_of
from metrics.bias.length import LengthBias, length_bias
from metrics.bias.position import PositionBias, position_bias
from metrics.codes import INVALID
from metrics.figure import Figure
from metrics.people.gap import CeilingGap, ceiling_gap
from metrics.verdicts.checklists import checklist_against_gold, checklist_counts
from metrics.verdicts.detection import DefectRecall, FailDetection, defect_recall, fail_detection
from metrics.verdicts.outcomes import AgainstGold, OutcomeCounts, against_gold, count_outcomes


class Measures:
    """The figures that the gate's checks read, each computed when it is first needed. A new check's goes here."""

    def __init__(self, outcomes: Outcomes) -> None:
        self.outcomes, self.run, self.split = outcomes, outcomes.run, outcomes.split
        self.project, self.dimension, self.scale = self.run.project, self.run.dimension, outcomes.scale

    @property
    def unit(self) -> str:
        return "pair" if self.scale.is_pair else "item"

    @property
    def answers(self) -> str:
        """What agreement and the invalid rate are shares of."""
        return "criteria" if self.scale.checklist else f"{self.unit}s"

    @property
    def disagreements(self) -> int:
        return int(self.outcomes.differs.sum())

    @cached_property
    def against(self) -> AgainstGold:
        rows = self.outcomes
        if rows.checklists:
            return checklist_against_gold(rows.ticks())
        plain = against_gold(rows.gold, rows.outcome, rows.coded, groups=rows.groups)
        if (fair := cross_fit(rows)) is None:
            return plain
        parsed = rows.where(rows.outcome != INVALID) if INVALID in rows.outcome else rows
        return replace(plain, kappa=fair.kappa, kappa_parsed=(cross_fit(parsed) or fair).kappa)

    @cached_property
    def counts(self) -> OutcomeCounts:
        rows = self.outcomes.where(~self.outcomes.waiting)
        if rows.checklists:
            return checklist_counts(rows.checklists, rows.items, rows.outcome, rows.groups)
        return count_outcomes(rows.outcome, rows.coded, groups=rows.groups)

    @cached_property
    def people(self) -> People:
        return people_of(self.dimension, split=self.split)

    @cached_property
    def ceiling_with_set_aside(self) -> Figure | None:
        return ceiling_with_set_aside(self.dimension, split=self.split)

    @cached_property
    def gap(self) -> CeilingGap:
        return ceiling_gap(self.people.ratings, self.outcomes.items, unflattered(self.outcomes).outcome)

    @cached_property
    def position(self) -> PositionBias:
        rows = self.outcomes
        return position_bias(rows.gold, rows.ab, rows.ba, groups=rows.groups)

    @cached_property
    def length(self) -> LengthBias:
        rows = self.outcomes
        return length_bias(rows.gold, rows.length_a, rows.length_b, rows.ab, rows.ba, groups=rows.groups)

    @cached_property
    def detection(self) -> FailDetection | None:
        rows = self.outcomes
        return (
            fail_detection(rows.gold, rows.outcome, fail=FAILS, groups=rows.groups) if rows.scale.is_pass_fail else None
        )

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
        rows = self.outcomes
        recall = defect_recall(kinds, rows.outcome, fail=FAILS, criterion_verdicts=reasons, groups=rows.groups)
        return {names[int(number)]: recall for number, recall in recall.items()}
