"""The gate: a run's figures held to the project's bars.

To add a line, give `Bars` a field, `bars.BARS` its entry, and `LINES` a function.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from judging.gate.result import KAPPA, Gate, Line, Obstacle, Verdict
from judging.models import Bars, Run
from judging.results.evaluations import MOST_MISSING
from judging.results.thresholds import bars_of
from judging.runs.outdated import edits_since, newer_models
from labeller.scale import PASS
from labeller.text.wording import counted, percent

if TYPE_CHECKING:
    from judging.results.measures import Measures
    from judging.results.scores import Scores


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
    recorded = not run.version.backend.runnable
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
