"""Reports, gates and comparisons as JSON."""

import math
from dataclasses import asdict
from typing import Any

from judging.gate.checks import Gate
from judging.report.build import Report
from judging.report.cautions import cautions
from judging.report.compare import Comparison
from judging.report.record import Record
from judging.report.summary import summarise
from judging.results.scores import CURRENT, ORIGINAL, Scores
from labeller.scale import FAILED, INCONSISTENT, INVALID
from metrics.figure import Figure

Json = dict[str, Any]
AUDIT_KEYS = ("reviewers", "drawn", "labelled", "seen_before", "indicative")


def report_json(report: Report, *, examples: bool = False) -> Json:
    """`examples` of invalid replies tell of single items, so they are not for a member who may label blind."""
    scores, against, corrections = report.scores, report.scores.against, report.scores.corrections
    labels, counts = scores.scale.labels, scores.counts
    figures = {
        "kappa": against.kappa,
        "kappa_parsed": against.kappa_parsed,
        "agreement": against.agreement,
        "agreement_parsed": against.agreement_parsed,
        "ceiling": scores.people.ceiling.figure,
        "ceiling_gap": scores.gap.figure,
        "kappa_original_gold": corrections.original,
        "kappa_audited": corrections.audited,
        "invalid_rate": counts.invalid_rate,
    }
    others = {INCONSISTENT: counts.inconsistent, INVALID: counts.invalid, FAILED: counts.failed}
    return {
        **run_json(scores),
        "summary": str(report.summary),
        "warnings": report.warnings,
        "items": len(scores.outcomes),
        "pending": scores.pending,
        "unresolved": scores.unresolved,
        "disagreements": int(scores.outcomes.differs.sum()),
        **_figures(figures),
        "ceiling_gap_reading": scores.gap.reading if scores.gap.figure.defined else None,
        "outcomes": dict(zip(labels, counts.labels, strict=True)) | others,
        "matrix": {"gold": labels, "outcomes": [*labels, INCONSISTENT, INVALID], "counts": against.table},
        "alt_test": _alt_test(report),
        "corrections": {
            "prompted": corrections.prompted,
            "prompted_by_this_judge": corrections.prompted_by_this_judge,
            "audit": corrections.audit and {name: getattr(corrections.audit, name) for name in AUDIT_KEYS},
        },
        **(_pair_json(report) if scores.scale.is_pair else {}),
        **_fail_json(report),
        "invalid_replies": asdict(report.invalid if examples else report.invalid.without_examples()),
        "self_preference": report.own_answers and asdict(report.own_answers),
        "slices": [asdict(one) for one in report.slices],
        "more_labels": [{"width": width, "more": count} for width, count in report.more_labels.items()],
        "previous": report.earlier and asdict(report.earlier),
        "members": report.members and asdict(report.members),
        "record": _record(report.record),
        "gate": gate_json(report.gate),
    }


def run_json(scores: Scores) -> Json:
    """What the figures are of."""
    return {
        "run": scores.run.pk,
        "project": scores.project.slug,
        "judge": scores.name,
        "judge_version": scores.run.version.number,
        "state": scores.run.state,
        "split": scores.split or None,
        "holdout_looks": scores.looks and scores.looks.count,
        "gold_version": scores.outcomes.gold_version,
        "simulated": scores.run.version.simulated,
        "simulated_annotators": scores.people.simulated,
    }


def gate_report_json(scores: Scores, gate: Gate) -> Json:
    """The gate on its own, outside a report."""
    words = {"summary": str(summarise(scores, gate)), "warnings": cautions(scores)}
    return {**run_json(scores), **words, **gate_json(gate)}


def gate_json(gate: Gate) -> Json:
    lines = [
        {
            "name": line.name,
            "defect": line.subject or None,
            "title": line.title,
            "figure": line.figure.as_dict(),
            "least": line.least if math.isfinite(line.least) else None,
            "most": line.most if math.isfinite(line.most) else None,
            "verdict": line.verdict(confident=gate.confident) or "not measured",
            "too_close_to_call": line.close,
            "more_needed": line.more_needed,
        }
        for line in gate.lines
    ]
    return {
        "verdict": gate.verdict,
        "passed": not gate.verdict.exit_code,
        "confident": gate.confident,
        "kappa_used": gate.kappa_used,
        "optimistic": gate.optimistic,
        "obstacles": gate.reasons,
        "lines": lines,
    }


def comparison_json(comparison: Comparison) -> Json:
    judges = [
        {
            **run_json(entry.scores),
            **_figures({"kappa": entry.corrected, "kappa_original_gold": entry.kappa, "agreement": entry.agreement}),
            "invalid_rate": entry.scores.counts.invalid_rate.as_dict(),
            "cost": entry.record.cost,
            "cost_per_thousand_items": entry.record.cost_per_thousand_items,
            "gate": gate_json(entry.gate),
        }
        for entry in comparison.entries
    ]
    differences = [
        {
            "judges": [duel.first.scores.name, duel.second.scores.name],
            "runs": [duel.first.scores.run.pk, duel.second.scores.run.pk],
            "difference": duel.difference.figure.as_dict(),
            "only_first_right": len(duel.difference.fixed),
            "only_second_right": len(duel.difference.broken),
        }
        for duel in comparison.duels
    ]
    return {
        "summary": comparison.summary,
        "warnings": comparison.warnings,
        "verdict": comparison.verdict,
        "items": comparison.items,
        "kappa_used": ORIGINAL if comparison.corrections else CURRENT,
        "ceiling": comparison.ceiling.as_dict(),
        "judges": judges,
        "differences": differences,
    }


def _figures(figures: dict[str, Figure]) -> Json:
    return {name: figure.as_dict() for name, figure in figures.items()}


def _record(record: Record) -> Json:
    return asdict(record) | {"started_at": record.started_at.isoformat(timespec="seconds")}


def _alt_test(report: Report) -> Json | None:
    if report.alt_test is None:
        return None
    test, people = asdict(report.alt_test), report.scores.people.annotators
    return test | {"annotators": [one | {"annotator": people[one["annotator"]].name} for one in test["annotators"]]}


def _pair_json(report: Report) -> Json:
    position, length = asdict(report.scores.position), report.scores.length
    return {
        "kappa_by_order": _figures(report.by_order),
        "flip_rate": position.pop("flip_rate"),
        "first_slot_rate": position.pop("first_slot_rate"),
        "position": position,
        "traps": length.traps,
        **_figures({"trap_rate": length.trap_rate, "trap_contrast": length.contrast, "length_bias": length.bias}),
        "trap_rate_by_order": _figures(length.by_order),
        "trap_rate_by_ratio": _figures(length.by_ratio),
    }


def _fail_json(report: Report) -> Json:
    if report.detection is None:
        return {}
    found, defects = report.detection, report.scores.defects
    overall = {
        "fail_recall": found.recall,
        "fail_recall_parsed": found.recall_parsed,
        "fail_precision": found.precision,
    }
    return {
        **_figures(overall),
        "defect_recall": _figures({name: defect.recall for name, defect in defects.items()}),
        "defect_recall_on_criterion": _figures({name: defect.on_criterion for name, defect in defects.items()}),
        "kappa_by_criterion": _figures(report.by_criterion),
        "right_for_the_wrong_reason": report.wrong_reason,
    }
