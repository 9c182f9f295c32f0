"""The gate: a run's figures held to the project's bars.

To add a line, give `Bars` a field, `bars.BARS` its entry, and `LINES` a function.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TYPE_CHECKING

from judging.models import Bars, JudgeVersion, Run
from judging.results.thresholds import bars_of
from judging.runs.outdated import edits_since, newer_models
from labeller.scale import PASS
from labeller.text.wording import STYLES, counted, interval, percent
from metrics.figure import Figure
from metrics.threshold import MARGIN, items_to_settle

if TYPE_CHECKING:
    from judging.results.measures import Measures
    from judging.results.scores import Scores

# The share of items that may lack gold, a reply or a second order before the rest stop speaking for the whole.
MOST_MISSING = 0.05
# An estimate that sits on its bar passes, whichever way floating point rounded it.
SLACK = 1e-9
# The one line that is about the product, and not the judge.
RATE = "rate"
KAPPA = "kappa"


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
    """One figure and the range that it must lie in. `name` is its bar's, and `subject` a defect type.

    `sample` names what more of would narrow a kappa, with "{}" for its noun's plural ending.
    """

    name: str
    title: str
    figure: Figure
    least: float = -math.inf
    most: float = math.inf
    style: str = "percent"
    subject: str = ""
    sample: str = ""
    on_original: bool = False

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
        if self.misses:
            return Verdict.FAILED
        return Verdict.INCONCLUSIVE if self.more_needed else Verdict.PASSED

    @property
    def more_needed(self) -> int | None:
        """For a kappa that reaches its bar on too few items, about how many more would settle it."""
        return (self.name == KAPPA and items_to_settle(self.figure, self.least)) or None

    def doubt(self, *, confident: bool) -> str:
        """Why an inconclusive line is so, and what would settle it."""
        spread = f"{self.title} came to {self.value}, but the interval ({interval(self.figure, self.style)})"
        if not confident and (more := self.more_needed):
            remedy = f"About {more:,} more {self.sample.format('s' * (more > 1))} would settle it."
            return f"{spread} starts more than {MARGIN:.2f} under the bar. {remedy}"
        return f"{spread} straddles the bar. More labelled items would narrow it."

    def result(self, *, confident: bool) -> str:
        if not self.figure.defined:
            return "Not measured"
        if confident and self.close:
            return "Too close to call"
        if self.verdict(confident=confident) == Verdict.INCONCLUSIVE:
            return "Too few to tell"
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
    """`kappa_used` is the report's key for the kappa on the first line, and `kappa_note` says why in words.

    `optimistic`: corrections that judges prompted have changed the report's plain `kappa`.
    """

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
    def unsettled(self) -> list[Line]:
        """The inconclusive lines, unless the verdict is settled without them."""
        lines = self.lines if self.verdict == Verdict.INCONCLUSIVE else []
        return [line for line in lines if line.verdict(confident=self.confident) == Verdict.INCONCLUSIVE]

    @property
    def reasons(self) -> list[str]:
        """All that holds it back besides a failed line, each with its remedy."""
        doubts = [line.doubt(confident=self.confident) for line in self.unsettled]
        return [*(obstacle.reason for obstacle in self.obstacles), *doubts]

    @property
    def failures(self) -> list[Line]:
        return [line for line in self.lines if line.verdict(confident=self.confident) == Verdict.FAILED]


def gate_of(scores: Scores, *, confident: bool = False) -> Gate:
    bars, main = bars_of(scores.project), scores.headline
    sample = "blind label{} in a review round" if main.key == "kappa_audited" else f"{scores.unit}{{}} with gold"
    lines = [Line(KAPPA, main.title, main.figure, bars.kappa, style="decimal", sample=sample)]
    lines += _other_lines(scores, bars, confident)
    obstacles = [*_incomplete(scores), *_out_of_date(scores), *_unsound(scores), *_unmeasured(scores, lines, bars)]
    note = main.why
    if bars.rate is not None:
        from judging.gate.rate import barred_score, rate_gate

        rate = rate_gate(barred_score(scores.run, bars), bars, confident=confident)
        lines, obstacles, note = lines + rate.lines, obstacles + rate.obstacles, f"{note} {rate.kappa_note}"
    note += f" {scores.looks.sentence}" if scores.looks else ""
    return Gate(lines, obstacles, confident, main.key, note, scores.corrections.prompted > 0)


def _other_lines(scores: Scores, bars: Bars, confident: bool) -> list[Line]:
    """Correcting or excluding a judge's misses mends these too, so without an audit they must hold on original gold."""

    def lines_of(measures: Measures) -> dict[tuple[str, str], Line]:
        return {(line.name, line.subject): line for source in LINES for line in source(measures, bars)}

    def badness(line: Line | None) -> int:
        verdict = line and line.verdict(confident=confident)
        return list(Verdict).index(verdict) if verdict else 0

    lines = lines_of(scores)
    if scores.original is not scores and not scores.fully_audited:
        for key, line in lines_of(scores.original).items():
            if badness(line) > badness(lines.get(key)):
                lines[key] = replace(line, title=f"{line.title} on original gold", on_original=True)
    return list(lines.values())


def _again(run: Run) -> str:
    recorded = run.version.kind == JudgeVersion.Kind.RECORDED
    return "Import a complete file of its verdicts" if recorded else "Run the judge again"


def _incomplete(scores: Scores) -> Iterator[Obstacle]:
    run, items = scores.run, len(scores.outcomes)
    if not run.is_finished:
        waiting = f"{scores.pending:,} of its {counted(items, scores.unit)} still to judge"
        reason = f"The run is not finished, with {waiting}. {'Wait for it' if run.is_running else 'Resume it'}."
        yield Obstacle(Verdict.INCOMPLETE, "Unfinished run", reason)
    elif scores.counts.failed > MOST_MISSING * items:
        lost = f"{scores.counts.failed:,} of {counted(items, scores.unit)}"
        yield Obstacle(Verdict.INCOMPLETE, "Failed calls", f"The judge gave no reply on {lost}. {_again(run)}.")
    elif cut := run.truncated_prompts:
        reason = (
            f"The server cut {counted(cut, 'prompt')} short, so the judge did not read them whole. "
            "Raise the model's context length, then run it again."
        )
        yield Obstacle(Verdict.INCOMPLETE, "Cut prompts", reason)


def _out_of_date(scores: Scores) -> Iterator[Obstacle]:
    run, absent = scores.run, scores.unjudged.count()
    if changed := edits_since(run):
        reason = f"Since this run, {' and '.join(changed)} changed. Run the judge as it now is."
        yield Obstacle(Verdict.INCONCLUSIVE, "Changed since the run", reason)
    elif models := newer_models(run):
        reason = f"The server has since answered as {', '.join(models)}. Run the judge again, without the cache."
        yield Obstacle(Verdict.INCONCLUSIVE, "Changed since the run", reason)
    with_gold = absent + int((scores.outcomes.gold >= 0).sum())
    if run.purpose == Run.Purpose.EVALUATION and absent > MOST_MISSING * with_gold:
        reason = f"The run lacks {absent:,} of the {counted(with_gold, scores.unit)} that have gold. {_again(run)}."
        yield Obstacle(Verdict.INCONCLUSIVE, "Items not judged", reason)


def _unsound(scores: Scores) -> Iterator[Obstacle]:
    run, items, kappa = scores.run, len(scores.outcomes), scores.headline.figure
    if run.purpose != Run.Purpose.EVALUATION:
        reason = f"This is a {run.purpose} run, and only a full evaluation can pass. Run one."
        yield Obstacle(Verdict.INCONCLUSIVE, "Not an evaluation", reason)
    if not kappa.defined:
        reason = f"Kappa is undefined. {kappa.undefined} It takes verdicts on items of at least two gold labels."
        yield Obstacle(Verdict.INCONCLUSIVE, "No kappa", reason)
    if (single := int(scores.outcomes.one_order.sum())) > MOST_MISSING * items:
        reason = (
            f"It saw {counted(single, 'pair')} in one order only, so a liking for one slot would go unseen. "
            "Have it judge both orders."
        )
        yield Obstacle(Verdict.INCONCLUSIVE, "One order only", reason)
    if scores.unresolved > MOST_MISSING * scores.covered:
        share = f"{scores.unresolved:,} of {counted(scores.covered, 'labelled item')}"
        reason = (
            f"Annotators' conflicts leave {share} without gold, which is over {percent(MOST_MISSING)}. "
            "They are the hard ones, so settle them under Review."
        )
        yield Obstacle(Verdict.INCONCLUSIVE, "Unresolved conflicts", reason)


def _unmeasured(scores: Scores, lines: list[Line], bars: Bars) -> Iterator[Obstacle]:
    """A line with nothing to measure is skipped, but not one that was asked for, or whose items lack verdicts."""
    if bars.ceiling_gap is not None and not scores.gap.figure.defined:
        reason = (
            f"The bar on the gap to a person cannot be measured. {scores.gap.figure.undefined} "
            "Have two people label the same items, or switch that bar off."
        )
        yield Obstacle(Verdict.INCONCLUSIVE, "Gap not measured", reason)
    if scores.scale.is_pass_fail and bars.defect_recall is not None:
        planted = {*scores.defects, *scores.unjudged.exclude(gold=PASS).values_list("defect", flat=True).distinct()}
        if untested := planted - {"", *(line.subject for line in lines if line.figure.defined)}:
            reason = f"It has no verdict on {counted(len(untested), 'type')} of planted defect. {_again(scores.run)}."
            yield Obstacle(Verdict.INCONCLUSIVE, "Defects not measured", reason)


def _pair_lines(found: Measures, bars: Bars) -> Iterator[Line]:
    if not found.scale.is_pair:
        return
    position, length = found.position, found.length
    if bars.flip_rate is not None:
        yield Line("flip_rate", "Flip rate", position.flip_rate, most=bars.flip_rate)
    if bars.first_slot is not None:
        least, most = round(0.5 - bars.first_slot, 9), round(0.5 + bars.first_slot, 9)
        yield Line("first_slot", "First slot picked", position.first_slot_rate, least, most)
    if bars.trap_rate is not None:
        yield Line("trap_rate", "Longer wins a trap", length.trap_rate, most=bars.trap_rate)


def _defect_lines(found: Measures, bars: Bars) -> Iterator[Line]:
    if found.scale.is_pass_fail and bars.defect_recall is not None:
        for defect, caught in found.defects.items():
            yield Line("defect_recall", f"Catches “{defect}”", caught.recall, bars.defect_recall, subject=defect)


def _invalid_line(found: Measures, bars: Bars) -> Iterator[Line]:
    if bars.invalid_rate is not None:
        yield Line("invalid_rate", "Invalid replies", found.counts.invalid_rate, most=bars.invalid_rate)


def _gap_line(found: Measures, bars: Bars) -> Iterator[Line]:
    if bars.ceiling_gap is not None:
        yield Line("ceiling_gap", "Gap to a person", found.gap.figure, least=bars.ceiling_gap, style="signed")


LINES: list[Callable[[Measures, Bars], Iterable[Line]]] = [_pair_lines, _defect_lines, _invalid_line, _gap_line]
