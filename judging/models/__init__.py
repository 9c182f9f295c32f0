"""The records of judging. A judge's versions never change, and a call is written once."""

from judging.models.batches import Batch
from judging.models.endpoints import Endpoint, Heartbeat
from judging.models.holdout import HoldoutEvaluation, Split
from judging.models.judges import Example, Judge, JudgeVersion, Limit, Membership
from judging.models.reviews import Relabelling, Review
from judging.models.runs import Call, Exchange, Pin, Run
from judging.models.samples import Sample
from judging.models.schedules import Notice, Recalibration, Schedule, Webhook
from judging.models.thresholds import Thresholds

__all__ = [
    "Batch",
    "Call",
    "Endpoint",
    "Example",
    "Exchange",
    "Heartbeat",
    "HoldoutEvaluation",
    "Judge",
    "JudgeVersion",
    "Limit",
    "Membership",
    "Notice",
    "Pin",
    "Recalibration",
    "Relabelling",
    "Review",
    "Run",
    "Sample",
    "Schedule",
    "Split",
    "Thresholds",
    "Webhook",
]
