"""These functions decide whether a change may ship: whether it has been shown to be no worse, within a margin."""

import math
from dataclasses import dataclass

from judging.experiments.comparison import ExperimentComparison
from judging.experiments.diff import ExperimentDiff
from judging.experiments.terms import DiffBasis, DiffVerdict
from judging.experiments.wording import amount, signed_amount
from judging.gate.checks import gate_of
from judging.gate.result import Verdict, worst
from judging.models import RunOnDimension
from judging.results.evaluations import evaluations
from judging.results.scores import current_scores
from labeller.errors import InvalidInput
from labeller.models import Dimension

USUAL_MARGIN = 0.10


@dataclass(frozen=True)
class GateDecision:
    """What the gate makes of one dimension. It `awaits_judge` if only the judge's own gate keeps it from passing."""

    dimension: Dimension
    verdict: Verdict
    reason: str
    awaits_judge: bool = False


@dataclass(frozen=True)
class DiffGate:
    margin: float
    decisions: list[GateDecision]

    @property
    def verdict(self) -> Verdict:
        return worst(decision.verdict for decision in self.decisions)

    @property
    def passed(self) -> bool:
        return self.verdict == Verdict.PASSED

    @property
    def reasons(self) -> list[str]:
        return [decision.dimension.about(decision.reason) for decision in self.decisions]


def margin_for(*, gated: bool, margin: float | None) -> float | None:
    """The margin of the gate, or None if no gate is wanted. Giving a margin asks for the gate."""
    if margin is None and gated:
        return USUAL_MARGIN
    return margin


def check_margin(comparison: ExperimentComparison, margin: float) -> None:
    """A margin as wide as the scale would pass anything, and is most likely a percentage."""
    if not (math.isfinite(margin) and 0 <= margin < min(diff.aim.span for diff in comparison.diffs)):
        raise InvalidInput(
            "The margin is a share of the answers, such as 0.10, or a part of the scale.",
            key="margin",
            code="bad_margin",
        )


def diff_gate(comparison: ExperimentComparison, margin: float = USUAL_MARGIN) -> DiffGate:
    check_margin(comparison, margin)
    return DiffGate(margin, [_decide(diff, margin) for diff in comparison.diffs])


def _decide(diff: ExperimentDiff, margin: float) -> GateDecision:
    difference, dimension, allowed = diff.deciding, diff.dimension, amount(diff.aim, margin)
    if difference.low is None:
        return GateDecision(dimension, Verdict.INCONCLUSIVE, f"There is no difference to go by. {difference.undefined}")
    if DiffVerdict.of(difference) == DiffVerdict.WORSE:
        return GateDecision(dimension, Verdict.FAILED, "It is worse: the whole interval lies below 0.")
    if difference.low <= -margin:
        more = "Have people check more questions" if diff.basis == DiffBasis.PEOPLE else "Compare more questions"
        reason = (
            f"The interval reaches down to {signed_amount(diff.aim, difference.low)}, past the margin of {allowed}."
        )
        return GateDecision(dimension, Verdict.INCONCLUSIVE, f"{reason} {more}.")
    if diff.basis == DiffBasis.JUDGE and (doubt := _doubt_of_judge(diff)):
        reason = f"Only the judge finds it no worse, and {doubt} Or have people check a sample."
        return GateDecision(dimension, Verdict.INCONCLUSIVE, reason, awaits_judge=True)
    return GateDecision(dimension, Verdict.PASSED, f"It is not worse by more than the margin of {allowed}.")


def newest_evaluation_of(diff: ExperimentDiff) -> RunOnDimension | None:
    assert diff.version
    return evaluations(diff.dimension).filter(version__judge=diff.version.judge_id).first()


def _doubt_of_judge(diff: ExperimentDiff) -> str:
    """Why the judge's word is not enough, as the end of a sentence. It is empty if the judge passes its own gate."""
    evaluation = newest_evaluation_of(diff)
    if evaluation is None:
        return "it has not been measured against gold. Label some items and run it on them."
    gate = gate_of(current_scores(evaluation)).of_judge
    return "" if gate.passed else f"it has not passed its own gate. {' '.join(gate.reasons)}"
