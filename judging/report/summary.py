"""A report's opening: whether the judge can be used, and its worst flaw."""

from dataclasses import dataclass, replace

from judging.gate.currency import outdated_reasons
from judging.gate.result import Check, Gate, Verdict
from judging.report.cautions import has_low_ceiling
from judging.report.numbers import numbers_in
from judging.results.scores import Scores
from labeller.hints import Hinted, joined
from labeller.text.wording import decimal, percent
from metrics.sampling.samples import SIGNIFICANT


@dataclass(frozen=True)
class Summary:
    """`flaw` is the part to stress, between `opening` and `evidence`."""

    opening: str
    flaw: str = ""
    evidence: str = ""

    def __str__(self) -> str:
        return Hinted(self.opening, self.flaw, self.evidence)


def favours_a_position(scores: Scores) -> bool:
    return scores.position.p_value is not None and scores.position.p_value < SIGNIFICANT


def length_leaning(scores: Scores) -> str:
    """Which answer it favours, longer or shorter, if the interval of the length bias leaves out 0."""
    bias = scores.length.bias
    if (bias.low or 0) > 0:
        return "longer"
    return "shorter" if (bias.high or 0) < 0 else ""


def summarise(scores: Scores, gate: Gate) -> Summary:
    """Whatever the verdict, it says so if the figures are not those of the judge as it now is."""
    summary = _verdict(scores, gate)
    unsaid = [reason for reason in outdated_reasons(gate) if reason not in str(summary)]
    return replace(summary, evidence=joined(" ", [summary.evidence, *unsaid]))


def _verdict(scores: Scores, gate: Gate) -> Summary:
    """A simulated judge passes or fails, but is never said to be usable or like a person."""
    simulated = scores.run.version.simulated
    judge = "this simulated judge" if simulated else "this judge"
    if gate.passed:
        return Summary(_passing(scores, gate))
    if gate.of_judge.passed:
        return _product(gate, judge)
    gate = gate.of_judge
    if gate.verdict != Verdict.FAILED:
        question = "passes the gate" if simulated else "can be used"
        return Summary(joined(" ", [f"It is too early to say whether {judge} {question}.", *gate.reasons[:1]]))
    people = {
        "worse than a person": " and is worse than a person",
        "as good as a person": ", though it agrees with your annotators as well as they do with each other",
    }.get(scores.gap.reading, "")
    check = _worst_line(scores, gate)
    flaw, evidence = _flaw(scores, check)
    evidence += " (on original gold)" if check.on_original else ""
    if (numbers := numbers_in(scores.outcomes)) and numbers.run_backwards:
        flaw, evidence = "its scores run the other way", "so make the other label the one that high numbers mean"
    fails = "fails the gate" if simulated else f"is not ready to use: it fails the gate{people}"
    return Summary(f"{judge.capitalize()} {fails}. Its worst flaw is that ", flaw, f", {evidence}.")


def _product(gate: Gate, judge: str) -> Summary:
    """The judge misses none of its own thresholds, so the fault is not the judge's."""
    opening = f"{judge.capitalize()} misses none of its own thresholds"
    if not gate.failures:
        return Summary(Hinted(f"{opening}, but the gate cannot pass yet. ", gate.reasons[0]))
    check = gate.failures[0]
    return Summary(
        f"{opening}, but the gate fails: ",
        f"the p{check.title[1:]} is {check.value}",
        f", where the threshold is {check.threshold}.",
    )


def _passing(scores: Scores, gate: Gate) -> str:
    """A pass has no "but": whatever should stand in its way is a check or a blocker of the gate."""
    kappa = f"with {_kappa_phrase(gate.checks[0])}"
    if scores.run.version.simulated:
        return f"This simulated judge passes the gate {kappa}. It is for trying things out, and cannot grade real work."
    opening = f"This judge can be used: it passes the gate {kappa}."
    if scores.gap.reading == "as good as a person" and not has_low_ceiling(scores):
        opening = "This judge can be used: it passes the gate and is as good as a person."
    return f"{opening} The labels so far are enough to decide." if gate.look else opening


def _kappa_phrase(check: Check) -> str:
    """The checked kappa in words, as in "an audited kappa of 0.59"."""
    article = "an" if check.title.startswith("A") else "a"
    return f"{article} {check.title.lower()} of {check.value}"


def _worst_line(scores: Scores, gate: Gate) -> Check:
    """A named flaw comes before low agreement, which is its symptom. Among those, the furthest past its threshold."""
    failed = {check.name for check in gate.failures}

    def badness(check: Check) -> tuple[bool, float]:
        symptom = (
            check.name in ("kappa", "ceiling_gap")
            or (check.name == "flip_rate" and "first_slot" in failed and favours_a_position(scores))
            or (check.name == "first_slot" and not favours_a_position(scores))
            or (check.name == "trap_rate" and length_leaning(scores) != "longer")
        )
        value = check.figure.value or 0.0
        room = check.least if value < check.least else 1 - check.most
        share = check.beyond(value) / (abs(room) or 1)
        return not symptom, share + (check.name == "kappa")

    return max(gate.failures, key=badness)


def _flaw(scores: Scores, check: Check) -> tuple[str, str]:
    value = check.figure.value or 0.0
    match check.name:
        case "first_slot":
            slot, share = ("first", value) if value > 0.5 else ("second", 1 - value)
            return f"it favours the answer shown {slot}", f"picking that position {percent(share)} of the time"
        case "flip_rate":
            return (
                "its verdict depends on the order",
                f"changing on {check.value} of pairs when the answers swap places",
            )
        case "trap_rate":
            flaw = "it favours the longer answer" if length_leaning(scores) == "longer" else "it errs on short answers"
            return flaw, f"picking the longer one {check.value} of the time when the shorter is right"
        case "defect_recall":
            return f"it misses the defect “{check.subject}”", f"catching {check.value} of those planted"
        case "invalid_rate":
            return "its replies cannot be read", f"being invalid on {check.value} of {scores.answers}"
        case "kappa":
            kappa = _kappa_phrase(check)
            return "it is wrong too often", f"with {kappa} where the threshold is {decimal(check.least)}"
        case "ceiling_gap":
            return (
                "it falls short of your annotators",
                f"with a gap of {check.value} where the threshold is {check.threshold}",
            )
    return f"it misses the threshold on “{check.title}”", f"with {check.value} where the threshold is {check.threshold}"
