"""The records of judging. A judge's versions never change, and a call is written once."""

from judging.models.bars import Bars
from judging.models.endpoints import Endpoint, Heartbeat
from judging.models.judges import Judge, JudgeVersion
from judging.models.reviews import Review
from judging.models.runs import FAILED, INVALID, Call, Exchange, Run
from judging.models.samples import Sample

__all__ = [
    "FAILED",
    "INVALID",
    "Bars",
    "Call",
    "Endpoint",
    "Exchange",
    "Heartbeat",
    "Judge",
    "JudgeVersion",
    "Review",
    "Run",
    "Sample",
]
