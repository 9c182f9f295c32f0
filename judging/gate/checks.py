"""The gate: a run's figures held to the project's thresholds.

"Adding something", in docs/architecture.md, lists what a new check takes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from judging.gate.currency import outdated_blockers
from judging.gate.result import KAPPA, Blocker, Check, Gate, Verdict, skipped_blocker
from judging.models import Run, Thresholds
from judging.results.evaluations import MAX_MISSING
from judging.results.thresholds import thresholds_of
from judging.runs.attachments import attachment_notes
from labeller.db.together import shared
from labeller.text.wording import counted, percent
from metrics.figure import Figure

if TYPE_CHECKING:
    from judging.results.measures import Measures
    from judging.results.scores import MainKappa, Scores


def gate_of(scores: Scores, *, confident: bool = False) -> Gate:
    """Hold a run to its dimension's thresholds. With `confident`, every interval must clear its threshold too."""
    thresholds = thresholds_of(scores.dimension)
    main, kappa = kappa_check(scores, confident=confident)
    checks = [kappa, *_other_checks(scores, thresholds, confident)]
    blockers = [
        *_incomplete(scores),
        *_out_of_date(scores),
        *_unsound(scores, kappa.figure),
        *_unmeasured(scores, checks, thresholds),
    ]
    note = f"{main.why} {kappa.look_note}".strip()
    if thresholds.rate is not None:
        from judging.gate.rate import gated_score, rate_gate

        rate = rate_gate(gated_score(scores.run, thresholds), thresholds, confident=confident)
        checks += rate.checks
        blockers += rate.blockers
        note += f" {rate.kappa_note}"
    if scores.holdout_use:
        note += f" {scores.holdout_use.sentence}"
    return Gate(checks, blockers, confident, main.key, note, bool(scores.corrections.shaped))


@shared
def kappa_check(scores: Scores, *, confident: bool) -> tuple[MainKappa, Check]:
    """The check of the kappa that does worst, of those that must hold.

    That need not be the lowest: a kappa on few items can be the higher, and yet prove less.
    """
    from judging.gate.looking import look_at

    threshold = thresholds_of(scores.dimension).kappa

    def check_of(main: MainKappa) -> Check:
        sample = "blind label{} in a review round" if main.key == "kappa_audited" else f"{scores.unit}{{}} with gold"
        look = look_at(scores, main)
        return Check(KAPPA, main.title, main.figure, threshold, style="decimal", sample=sample, look=look)

    def badness(checked: tuple[MainKappa, Check]) -> int:
        return list(Verdict).index(checked[1].verdict(confident=confident) or Verdict.INCONCLUSIVE)

    return max(((main, check_of(main)) for main in scores.kappas_to_hold), key=badness)


def _other_checks(scores: Scores, thresholds: Thresholds, confident: bool) -> list[Check]:
    """The checks in `CHECKS`, each on the gold where it does worse.

    Correcting or excluding a judge's misses improves them, so without an audit they must hold on original gold too.
    """

    def checks_of(measures: Measures) -> dict[tuple[str, str], Check]:
        return {(check.name, check.subject): check for source in CHECKS for check in source(measures, thresholds)}

    def badness(check: Check | None) -> int:
        verdict = check and check.verdict(confident=confident)
        return list(Verdict).index(verdict) if verdict else 0

    checks = checks_of(scores)
    if scores.original is not scores and not scores.fully_audited:
        for key, check in checks_of(scores.original).items():
            if badness(check) > badness(checks.get(key)):
                checks[key] = replace(check, title=f"{check.title} on original gold", on_original=True)
    return list(checks.values())


def _again(run: Run) -> str:
    recorded = not run.version.backend.runnable
    return "Import a complete file of its verdicts" if recorded else "Run the judge again"


def is_half_run(scores: Scores) -> bool:
    """What `Gate.half_run` would say, without the rest of the gate."""
    return any(_incomplete(scores))


def _incomplete(scores: Scores) -> Iterator[Blocker]:
    """The blockers of a run that has not judged all that it set out to."""
    run, items = scores.run, len(scores.outcomes)
    if not run.is_finished:
        waiting = f"{scores.pending:,} of its {counted(items, scores.unit)} still to judge"
        reason = f"The run is not finished, with {waiting}. {'Wait for it' if run.is_running else 'Resume it'}."
        yield Blocker(Verdict.INCOMPLETE, "Unfinished run", reason)
    elif scores.counts.failed > MAX_MISSING * items:
        lost = f"{scores.counts.failed:,} of {counted(items, scores.unit)}"
        remedy = " ".join(attachment_notes(run)) or f"{_again(run)}."
        yield Blocker(Verdict.INCOMPLETE, "Failed calls", f"The judge gave no reply on {lost}. {remedy}")
    elif cut := run.truncated_prompts:
        reason = (
            f"The server cut {counted(cut, 'prompt')} short, so the judge did not read them whole. "
            "Raise the model's context length, then run it again."
        )
        yield Blocker(Verdict.INCOMPLETE, "Cut prompts", reason)


def _out_of_date(scores: Scores) -> Iterator[Blocker]:
    """The blockers of a run that the judge, the rubric or the labelling has left behind."""
    run, absent = scores.run, len(scores.unjudged)
    yield from outdated_blockers(run)
    with_gold = absent + int((scores.outcomes.gold >= 0).sum())
    if run.purpose == Run.Purpose.EVALUATION and absent > MAX_MISSING * with_gold:
        reason = f"The run lacks {absent:,} of the {counted(with_gold, scores.unit)} that have gold. {_again(run)}."
        yield Blocker(Verdict.INCONCLUSIVE, "Items not judged", reason)


def too_many_conflicts(scores: Scores) -> bool:
    """Whether so many items lack gold through annotators' conflicts that the rest cannot speak for them."""
    return scores.unresolved > MAX_MISSING * scores.covered


def too_many_skipped(scores: Scores) -> bool:
    """Whether so many items lack gold through skips and flags that the rest cannot speak for them."""
    return scores.skipped > MAX_MISSING * (scores.with_gold + scores.skipped)


def _unsound(scores: Scores, kappa: Figure) -> Iterator[Blocker]:
    """The blockers of a run whose kappa would not mean what it seems to."""
    run, items = scores.run, len(scores.outcomes)
    if run.purpose != Run.Purpose.EVALUATION:
        reason = f"This is a {run.purpose} run, and only a full evaluation can pass. Run one."
        yield Blocker(Verdict.INCONCLUSIVE, "Not an evaluation", reason)
    if not kappa.defined:
        reason = f"Kappa is undefined. {kappa.undefined}"
        if not scores.against.kappa.defined:
            reason += " It takes verdicts on items of at least two gold labels."
        yield Blocker(Verdict.INCONCLUSIVE, "No kappa", reason)
    if (single := int(scores.outcomes.one_order.sum())) > MAX_MISSING * items:
        reason = (
            f"It saw {counted(single, 'pair')} in one order only, so a liking for one position would go unseen. "
            "Have it judge both orders."
        )
        yield Blocker(Verdict.INCONCLUSIVE, "One order only", reason)
    if too_many_conflicts(scores):
        share = f"{scores.unresolved:,} of {counted(scores.covered, 'labelled item')}"
        reason = (
            f"Annotators' conflicts leave {share} without gold, which is over {percent(MAX_MISSING)}. "
            "They are the hard ones, so settle them under Review."
        )
        yield Blocker(Verdict.INCONCLUSIVE, "Unresolved conflicts", reason)
    if too_many_skipped(scores):
        yield skipped_blocker(scores.skipped, scores.with_gold)
    if scores.steering and scores.steering_remedy:
        reason = f"{scores.steering.sentence} {scores.steering_remedy}"
        yield Blocker(Verdict.INCONCLUSIVE, "Chosen by verdicts", reason)
    if (unheard := scores.share_unheard) > MAX_MISSING:
        reason = (
            f"People are limited to some of the items, and {percent(unheard)} of all are of kinds that have hardly any "
            "gold yet. Have someone label those too."
        )
        yield Blocker(Verdict.INCONCLUSIVE, "Items without annotators", reason)


# For a check that could not be measured: its short title, and what would let it be.
_UNMEASURED = {"ceiling_gap": ("Gap", "Have two people label the same items")}


def _unmeasured(scores: Scores, checks: list[Check], thresholds: Thresholds) -> Iterator[Blocker]:
    """The blockers of the checks that have nothing to measure.

    A threshold that is off by default was asked for, so it blocks. So do planted defects that lack verdicts. Any other
    such check is skipped, as the one on length traps is in a project that has none.
    """
    for check in checks:
        if not check.figure.defined and getattr(Thresholds(), check.name) is None:
            title, remedy = _UNMEASURED.get(check.name, (check.title, "Give it something to measure"))
            reason = (
                f"The threshold on the {check.title.lower()} cannot be measured. {check.figure.undefined} "
                f"{remedy}, or switch that threshold off."
            )
            yield Blocker(Verdict.INCONCLUSIVE, f"{title} not measured", reason)
    if scores.scale.is_pass_fail and thresholds.defect_recall is not None:
        planted = {*scores.defects, *scores.unjudged_defects}
        if untested := planted - {"", *(check.subject for check in checks if check.figure.defined)}:
            reason = f"It has no verdict on {counted(len(untested), 'type')} of planted defect. {_again(scores.run)}."
            yield Blocker(Verdict.INCONCLUSIVE, "Defects not measured", reason)


def _pair_checks(measures: Measures, thresholds: Thresholds) -> Iterator[Check]:
    if not measures.scale.is_pair:
        return
    position, length = measures.position, measures.length
    if thresholds.flip_rate is not None:
        yield Check("flip_rate", "Flip rate", position.flip_rate, most=thresholds.flip_rate)
    if thresholds.first_slot is not None:
        least, most = round(0.5 - thresholds.first_slot, 9), round(0.5 + thresholds.first_slot, 9)
        yield Check("first_slot", "First position picked", position.first_slot_rate, least, most)
    if thresholds.trap_rate is not None:
        yield Check("trap_rate", "Longer wins a length trap", length.trap_rate, most=thresholds.trap_rate)


def _defect_checks(measures: Measures, thresholds: Thresholds) -> Iterator[Check]:
    if measures.scale.is_pass_fail and thresholds.defect_recall is not None:
        for defect, caught in measures.defects.items():
            yield Check("defect_recall", f"Catches “{defect}”", caught.recall, thresholds.defect_recall, subject=defect)


def _invalid_check(measures: Measures, thresholds: Thresholds) -> Iterator[Check]:
    if thresholds.invalid_rate is not None:
        yield Check("invalid_rate", "Invalid replies", measures.counts.invalid_rate, most=thresholds.invalid_rate)


def _gap_check(measures: Measures, thresholds: Thresholds) -> Iterator[Check]:
    if thresholds.ceiling_gap is not None:
        yield Check("ceiling_gap", "Gap to a person", measures.gap.figure, least=thresholds.ceiling_gap, style="signed")


CHECKS: list[Callable[[Measures, Thresholds], Iterable[Check]]] = [
    _pair_checks,
    _defect_checks,
    _invalid_check,
    _gap_check,
]
