"""The gate: a run's figures held to the project's bars.

To add a line, give `Bars` a field, `bars.BARS` its entry, and `LINES` a function.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from judging.bars import bars_of
from judging.models import Bars, Run
from labeller.wording import STYLES, counted, percent
from metrics.figure import Figure

if TYPE_CHECKING:
    from judging.report.scores import Scores

# The share of items that may lack gold, a reply or a second order before the rest stop speaking for the whole.
MOST_MISSING = 0.05
# An estimate that sits on its bar passes, whichever way floating point rounded it.
SLACK = 1e-9
# The one line that is about the product, and not the judge.
RATE = "rate"
KAPPA_TITLES = {"kappa": "Kappa", "kappa_audited": "Audited kappa", "kappa_original_gold": "Kappa on original gold"}


class Verdict(StrEnum):
    """From best to worst."""

    PASSED = "passed"
    INCONCLUSIVE = "inconclusive"
    INCOMPLETE = "incomplete"
    FAILED = "failed"

    @property
    def exit_code(self) -> int:
        return {"passed": 0, "failed": 1, "inconclusive": 3, "incomplete": 4}[self]

    @property
    def tone(self) -> str:
        return {"passed": "good", "failed": "bad"}.get(self, "gold")


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=list(Verdict).index)


@dataclass(frozen=True)
class Line:
    """One figure and the range that it must lie in. `name` is its bar's, and `subject` a defect type."""

    name: str
    title: str
    figure: Figure
    least: float = -math.inf
    most: float = math.inf
    style: str = "percent"
    subject: str = ""

    def beyond(self, value: float) -> float:
        """How far a value lies outside the range, or 0."""
        distance = max(self.least - value, value - self.most)
        return distance if distance > SLACK else 0.0

    @property
    def misses(self) -> bool:
        return self.figure.value is not None and self.beyond(self.figure.value) > 0

    @property
    def close(self) -> bool:
        """Whether the interval straddles a bar, so that another sample could fall on its other side."""
        low, high = self.figure.low, self.figure.high
        if low is None or high is None or high < self.least - SLACK or low > self.most + SLACK:
            return False
        return bool(self.beyond(low) or self.beyond(high))

    def verdict(self, *, confident: bool) -> Verdict | None:
        """None for a line that was not measured."""
        if not self.figure.defined:
            return None
        if confident and self.close:
            return Verdict.INCONCLUSIVE
        return Verdict.FAILED if self.misses else Verdict.PASSED

    def result(self, *, confident: bool) -> str:
        if not self.figure.defined:
            return "Not measured"
        if confident and self.close:
            return "Too close to call"
        return ("Fail" if self.misses else "Pass") + (", too close to call" if self.close else "")

    @property
    def bar(self) -> str:
        least, most = (self._written(end) for end in (self.least, self.most))
        return f"{least} to {most}" if least and most else f"at least {least}" if least else f"at most {most}"

    @property
    def value(self) -> str:
        """The estimate, with more digits where rounding would make a miss look like its bar."""
        text, value = STYLES[self.style](self.figure.value), self.figure.value
        if value is not None and self.misses and text in map(self._written, (self.least, self.most)):
            return f"{value:.2%}" if self.style == "percent" else f"{value:.4f}".replace("-", "−")
        return text

    def _written(self, end: float) -> str:
        if math.isinf(end):
            return ""
        if self.style == "percent":
            return f"{end * 100:g}%"
        return STYLES[self.style](end) if round(end, 2) == end else f"{end:g}"


@dataclass(frozen=True)
class Obstacle:
    """A reason why no figures could pass. `line` names the one line that it concerns, if not the whole run."""

    verdict: Verdict
    title: str
    reason: str
    line: str = ""


@dataclass(frozen=True)
class Gate:
    """`kappa_used` is the report's key for the kappa on the first line, and `kappa_note` says why in words."""

    lines: list[Line]
    obstacles: list[Obstacle]
    confident: bool
    kappa_used: str
    kappa_note: str
    optimistic: bool

    @property
    def verdict(self) -> Verdict:
        held = [obstacle.verdict for obstacle in self.obstacles]
        # Half a run can neither pass nor fail.
        if self.half_run:
            return Verdict.INCOMPLETE
        return worst([*held, *filter(None, (line.verdict(confident=self.confident) for line in self.lines))])

    @property
    def half_run(self) -> bool:
        """Whether the evaluation itself is incomplete."""
        return any(obstacle.verdict == Verdict.INCOMPLETE and not obstacle.line for obstacle in self.obstacles)

    @property
    def failures(self) -> list[Line]:
        return [line for line in self.lines if line.verdict(confident=self.confident) == Verdict.FAILED]


def gate_of(scores: Scores, *, confident: bool = False) -> Gate:
    bars = bars_of(scores.project)
    used, figure, note = _chosen_kappa(scores, confident)
    note += f" {scores.looks.sentence}" if scores.looks else ""
    lines = [Line("kappa", KAPPA_TITLES[used], figure, least=bars.kappa, style="decimal")]
    lines += [line for source in LINES for line in source(scores, bars)]
    optimistic = used == "kappa" and scores.corrections.prompted_by_this_judge > 0
    obstacles = list(_obstacles(scores, figure))
    if bars.rate is not None:
        from judging.scoring.bar import barred_score, rate_gate

        rate = rate_gate(barred_score(scores.run, bars), bars, confident=confident)
        lines, obstacles, note = lines + rate.lines, obstacles + rate.obstacles, f"{note} {rate.kappa_note}"
    return Gate(lines, obstacles, confident, used, note, optimistic)


def _chosen_kappa(scores: Scores, confident: bool) -> tuple[str, Figure, str]:
    """A partial audit may lower a judge's kappa, but cannot raise it."""
    audited = scores.corrections.audited
    used, figure, note = _unaudited_kappa(scores, confident)
    if audited.value is None:
        return used, figure, note
    lack = _audit_lacks(scores)
    if lack and figure.value is not None and figure.value < audited.value:
        return used, figure, f"{note} The audited kappa is higher, but its round {lack}."
    return "kappa_audited", audited, "The gate uses the audited kappa" + (f", whose round {lack}." if lack else ".")


def _audit_lacks(scores: Scores) -> str:
    """Why the round does not speak for the whole run. Conflicts settled since it began are the hard items."""
    audit, items = scores.corrections.audit, int(scores.outcomes.scored.sum())
    if audit and audit.begun_only:
        return f"has only {audit.labelled:,} of its {counted(audit.drawn, 'blind label')}"
    if audit and (later := items - audit.covered) > MOST_MISSING * items:
        return f"leaves out {counted(later, 'item')} that had no gold when it began"
    return ""


def _unaudited_kappa(scores: Scores, confident: bool) -> tuple[str, Figure, str]:
    corrections = scores.corrections
    version = "current gold" if scores.asked_version is None else f"gold version {scores.asked_version}"
    if not corrections.prompted_by_this_judge:
        return "kappa", scores.against.kappa, f"The gate uses kappa against {version}."
    prompted = f"this judge's own disagreements prompted {counted(corrections.prompted_by_this_judge, 'correction')}"
    if confident:
        return "kappa_original_gold", corrections.original, f"The gate uses kappa against original gold, as {prompted}."
    return "kappa", scores.against.kappa, f"The gate uses kappa against {version}, which is optimistic: {prompted}."


def _obstacles(scores: Scores, kappa: Figure) -> Iterator[Obstacle]:
    run, items = scores.run, len(scores.outcomes)
    if not run.is_finished:
        waiting = f"{scores.pending:,} of its {counted(items, scores.unit)} still to judge"
        yield Obstacle(Verdict.INCOMPLETE, "Unfinished run", f"The run is not finished, with {waiting}.")
    elif scores.counts.failed > MOST_MISSING * items:
        lost = f"{scores.counts.failed:,} of {counted(items, scores.unit)}"
        yield Obstacle(
            Verdict.INCOMPLETE, "Failed calls", f"The judge gave no reply on {lost}. Run it again to retry them."
        )
    if run.purpose != Run.Purpose.EVALUATION:
        yield Obstacle(
            Verdict.INCONCLUSIVE,
            "Not an evaluation",
            f"This is a {run.purpose} run, and only a full evaluation can pass.",
        )
    if not kappa.defined:
        yield Obstacle(Verdict.INCONCLUSIVE, "No kappa", f"Kappa is undefined. {kappa.undefined}")
    if (single := int(scores.outcomes.one_order.sum())) > MOST_MISSING * items:
        reason = f"It saw {counted(single, 'pair')} in one order only, so a liking for one slot would go unseen."
        yield Obstacle(Verdict.INCONCLUSIVE, "One order only", reason)
    if scores.scale.ordinal and (level := scores.counts.inconsistent) > MOST_MISSING * items:
        reason = f"No label had a majority on {counted(level, 'item')}, and on an ordered scale kappa leaves those out."
        yield Obstacle(Verdict.INCONCLUSIVE, "No majority", reason)
    if scores.unresolved > MOST_MISSING * scores.covered:
        share = f"{scores.unresolved:,} of {counted(scores.covered, 'labelled item')}"
        reason = (
            f"Annotators' conflicts leave {share} without gold, which is over {percent(MOST_MISSING)}. "
            "They are the hard ones, so settle them under Review."
        )
        yield Obstacle(Verdict.INCONCLUSIVE, "Unresolved conflicts", reason)


def _pair_lines(scores: Scores, bars: Bars) -> Iterator[Line]:
    if not scores.scale.is_pair:
        return
    if bars.flip_rate is not None:
        yield Line("flip_rate", "Flip rate", scores.position.flip_rate, most=bars.flip_rate)
    if bars.first_slot is not None:
        least, most = round(0.5 - bars.first_slot, 9), round(0.5 + bars.first_slot, 9)
        yield Line("first_slot", "First slot picked", scores.position.first_slot_rate, least, most)
    if bars.trap_rate is not None:
        yield Line("trap_rate", "Longer wins a trap", scores.length.trap_rate, most=bars.trap_rate)


def _defect_lines(scores: Scores, bars: Bars) -> Iterator[Line]:
    if scores.scale.is_pass_fail and bars.defect_recall is not None:
        for defect, found in scores.defects.items():
            yield Line("defect_recall", f"Catches “{defect}”", found.recall, least=bars.defect_recall, subject=defect)


def _invalid_line(scores: Scores, bars: Bars) -> Iterator[Line]:
    if bars.invalid_rate is not None:
        yield Line("invalid_rate", "Invalid replies", scores.counts.invalid_rate, most=bars.invalid_rate)


def _gap_line(scores: Scores, bars: Bars) -> Iterator[Line]:
    if bars.ceiling_gap is not None:
        yield Line("ceiling_gap", "Gap to a person", scores.gap.figure, least=bars.ceiling_gap, style="signed")


LINES: list[Callable[[Scores, Bars], Iterable[Line]]] = [_pair_lines, _defect_lines, _invalid_line, _gap_line]
