"""Sending verdicts back to their traces, as `gen_ai.evaluation.result` events.

A verdict is marked sent only once a receiver has taken it, so after a crash it may arrive twice, and never not at all.
"""

import math
import re
import time
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import unquote

from django.conf import settings
from django.db.models import Exists, Max, OuterRef, QuerySet
from django.utils import timezone
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord

from judging.judges.endpoints import is_web_address
from judging.judges.item_text import sendable
from judging.models import Call, Delivery, Destination, Judge, Run
from judging.runs.dispatch import send
from judging.schedules.webhook import DELIVERED, post
from judging.typed_numbers import read_score
from labeller.db.batches import batches
from labeller.errors import InvalidInput
from labeller.items.splits import HOLDOUT
from labeller.scale import FAILED, INVALID, PASS
from labeller.text.wording import counted

EVENT = "gen_ai.evaluation.result"
AT_ONCE, MAX_REASON_LENGTH = 200, 4000
PAUSE, MAX_PAUSE = timedelta(seconds=30), timedelta(hours=1)
TRACE_ID = r"^[0-9a-f]{32}$"


@dataclass(frozen=True)
class Pushed:
    sent: int
    waiting: int
    problem: str = ""

    @property
    def summary(self) -> str:
        rest = f" {self.problem}, so {self.waiting:,} wait in the outbox." if self.problem else ""
        return f"Sent {counted(self.sent, 'verdict')}.{rest}"


def checked_address(url: str) -> str:
    if not is_web_address(url := url.strip().rstrip("/").removesuffix("/v1/logs")) or len(url) > 1000:
        raise InvalidInput("An OTLP address starts with http:// or https://, such as http://localhost:4318.")
    return url


def set_destination(*, judge: Judge, url: str) -> None:
    """An empty URL removes it."""
    if url.strip():
        fresh = {"url": checked_address(url), "send_at": timezone.now(), "failures": 0, "problem": ""}
        Destination.objects.update_or_create(judge=judge, defaults=fresh)
    else:
        Destination.objects.filter(judge=judge).delete()


def waiting(judge: Judge) -> QuerySet[Delivery]:
    return Delivery.objects.filter(version__judge=judge, sent_at=None, item__redacted=False)


def _fill(judge: Judge) -> None:
    """One for each version's verdict on an item that is a trace. Those of a test on the hold-out stay here."""
    runs = Run.objects.filter(version__judge=judge, purpose__in=[Run.Purpose.SCORING, Run.Purpose.EVALUATION])
    queued = Delivery.objects.filter(
        version=OuterRef("run__version"), item=OuterRef("item"), dimension=OuterRef("dimension")
    )
    calls = Call.objects.filter(~Exists(queued), run__in=runs.exclude(split=HOLDOUT), state=Call.State.DONE, order="")
    calls = calls.filter(item__key__regex=TRACE_ID, item__redacted=False).exclude(outcome=FAILED)
    for batch in batches(list(calls.values_list("run__version", "item", "dimension").annotate(Max("pk")))):
        rows = (Delivery(version_id=one[0], item_id=one[1], dimension_id=one[2], call_id=one[3]) for one in batch)
        Delivery.objects.bulk_create(rows, ignore_conflicts=True)


def push(judge: Judge, url: str, *, seconds: float = float("inf")) -> Pushed:
    """Send what is not yet sent, until a receiver fails or the time is up."""
    url, sent, ends = checked_address(url), 0, time.monotonic() + seconds
    _fill(judge)
    pairs = (pair.partition("=") for pair in settings.ADJUDICA_OTLP_HEADERS.split(",") if pair.strip())
    headers = {name.strip(): unquote(value.strip()) for name, _, value in pairs} | {
        "Content-Type": "application/x-protobuf"
    }
    due = waiting(judge).select_related("call", "item", "version", "dimension").order_by("pk")
    while time.monotonic() < ends and (batch := list(due[:AT_ONCE])):
        request = ExportLogsServiceRequest()
        logs = request.resource_logs.add()
        logs.resource.attributes.append(_pair("service.name", "adjudica"))
        logs.scope_logs.add(log_records=[_event(judge, one) for one in batch]).scope.name = "adjudica"
        if (outcome := post(f"{url}/v1/logs", request.SerializeToString(), headers)[0]) != DELIVERED:
            return Pushed(sent, due.count(), outcome)
        sent += Delivery.objects.filter(pk__in=[one.pk for one in batch]).update(sent_at=timezone.now())
    return Pushed(sent, due.count())


def _event(judge: Judge, delivery: Delivery) -> LogRecord:
    call, meta, dimension = delivery.call, delivery.item.meta, delivery.dimension
    said: dict[str, object] = {
        "gen_ai.evaluation.name": f"{judge.name}.{dimension.name}" if judge.project.has_dimensions else judge.name,
        "gen_ai.evaluation.explanation": call.reason[:MAX_REASON_LENGTH],
        "gen_ai.response.id": meta.get("response_id"),
        "adjudica.judge.version": delivery.version.number,
    }
    if call.outcome in dimension.labels:
        number = float(call.outcome == PASS) if dimension.scale.is_pass_fail else read_score(call.outcome)
        said["gen_ai.evaluation.score.label"] = call.outcome.lower() if dimension.scale.is_pass_fail else call.outcome
        said["gen_ai.evaluation.score.value"] = (
            call.score if call.score is not None else None if math.isnan(number) else number
        )
    else:
        said["error.type"] = (call.invalid_kind or INVALID) if call.outcome == INVALID else call.outcome
    span_id = str(meta.get("span_id", ""))
    return LogRecord(
        event_name=EVENT,
        time_unix_nano=time.time_ns(),
        trace_id=bytes.fromhex(delivery.item.key),
        span_id=bytes.fromhex(span_id) if re.fullmatch("[0-9a-f]{16}", span_id) else b"",
        attributes=[_pair(name, value) for name, value in said.items() if value not in (None, "")],
    )


def _pair(name: str, value: object) -> KeyValue:
    if isinstance(value, float):
        return KeyValue(key=name, value=AnyValue(double_value=value))
    return KeyValue(
        key=name, value=AnyValue(int_value=value) if type(value) is int else AnyValue(string_value=sendable(str(value)))
    )


def sweep() -> None:
    for pk in list(Destination.objects.filter(send_at__lte=timezone.now()).values_list("pk", flat=True)):
        send("judging.push_verdicts", pk)


def push_if_due(destination_id: int) -> None:
    """The next try is booked first, so that one worker sends at a time and a crash loses nothing."""
    this = Destination.objects.filter(pk=destination_id)
    if this.filter(send_at__lte=timezone.now()).update(send_at=timezone.now() + PAUSE):
        for one in this.select_related("judge__project"):
            problem = push(one.judge, one.url, seconds=PAUSE.total_seconds() / 2).problem
            failures = (one.failures + 1) * bool(problem)
            this.update(
                problem=problem,
                failures=failures,
                send_at=timezone.now() + min(PAUSE * 2 ** min(failures, 10), MAX_PAUSE),
            )
