"""A score as JSON."""

from dataclasses import asdict

from judging.gate.checks import Gate
from judging.report.as_json import Json, gate_json
from judging.report.cards.score import summary
from judging.scoring.samples import Drawn
from judging.scoring.score import Score


def score_json(score: Score, gate: Gate | None = None) -> Json:
    calibration, overall = score.calibration, asdict(score.overall)
    del overall["model"]
    return {
        "project": score.project.slug,
        "judge": score.version.judge.name,
        "judge_version": score.version.number,
        "rubric_version": score.rubric.version,
        "gold_version": score.project.gold_version,
        "runs": [run.pk for run in score.runs],
        "simulated": score.version.simulated,
        "import": score.pool.import_id,
        "split": score.pool.split or None,
        "label": score.label,
        "summary": summary(score),
        "warnings": [*filter(None, [score.simulated]), *score.warnings],
        "items": int(score.counted.sum()),
        "without_verdict": int(score.lacking.sum()),
        **overall,
        "unresolved": score.unsettled,
        "sampling": score.project.sampling,
        "method": calibration.method,
        "sample": _sample(calibration.sample),
        "sample_under_way": _sample(calibration.under_way),
        "by_model": [asdict(rate) for rate in score.by_model],
        "gate": gate and gate_json(gate),
    }


def _sample(sample: Drawn | None) -> Json | None:
    if sample is None:
        return None
    return {"id": sample.record.pk} | {name: getattr(sample, name) for name in ("size", "unresolved", "waiting")}
