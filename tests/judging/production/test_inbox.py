import gzip
import json
from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from adjudica.workflows.backup import write_backup
from adjudica.workflows.erasure import delete_project, redact_item
from judging.models import Inbox, Span, Trace
from judging.production import inbox, otlp, taking
from judging.production.inbox import CAPTURE_OFF
from judging.production.taking import take_traces
from labeller.content.messages import message_text
from labeller.importing.traces.causes import CAUSES, NO_ANSWER
from tests.builders import make_project
from tests.judging.production.sent import Sender, chat, pairs, request_of, said, span

pytestmark = [pytest.mark.django_db, pytest.mark.database]


@pytest.fixture
def project():
    return make_project(kind="single")


@pytest.fixture
def sender(project):
    return Sender(project)


def taken(project):
    outcome = take_traces(project=project, settle=0)
    assert not outcome.skipped, outcome.warnings
    contents = {int(item.key, 16): item.content for item in project.items.all()}
    return {
        key: [
            *(map(message_text, one.turns) if one.turns else [one.question]),
            *(map(message_text, one.turns_a) if one.turns_a else [one.answer_a]),
        ]
        for key, one in contents.items()
    }


def test_spans_that_come_late_twice_and_out_of_order_make_one_conversation(project, sender):
    first, second = span(1, 2, chat("Hello", "Hi"), parent=1), span(1, 3, chat("Hello", "Hi", "Bye", "Ciao"), parent=1)
    assert sender.send(second, second) == sender.send(first, second) == {}
    Trace.objects.update(touched_at=timezone.now() - timedelta(minutes=5))
    assert (take_traces(project=project).added, Span.objects.count()) == (0, 2)
    sender.send(span(1, 1))
    assert take_traces(project=project).added == 0
    assert taken(project) == {1: ["Hello", "Hi", "Bye", "Ciao"]}
    assert project.items.get().meta | {"started_at": ""} == {
        "service": "shop",
        "span_id": f"{3:016x}",
        "started_at": "",
    }
    sender.send(span(1, 4, chat("More", "Late"), parent=1))
    assert take_traces(project=project, settle=0).added == 0


def test_a_side_call_a_tool_and_the_applications_own_answer_are_all_kept(project, sender):
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund", "gen_ai.tool.call.arguments": "{}"}
    sender.send(
        span(1, 1, {"input.value": "Refund me", "output.value": "Sorry, that failed."}),
        span(1, 2, chat("Is this safe?", "Safe"), parent=1),
        span(1, 3, chat("Refund me", "I will"), parent=1),
        span(1, 4, tool, parent=1, status={"code": 2, "message": "No funds"}),
        span(2, 1, {"openinference.span.kind": "CHAIN", "input.value": "Why?", "output.value": "Because"}),
        span(2, 2, {"retrieval.documents.0.document.content": "A passage"}, parent=1),
    )
    whole = ["Is this safe?", "Safe", "Refund me", "I will", "Tool call: refund({})", "No funds", "Sorry, that failed."]
    assert taken(project) == {1: whole, 2: ["Why?", "Because"]}
    assert project.items.get(key=f"{2:032x}").content.passages == ["A passage"]


def test_messages_may_come_as_log_events_of_either_convention(project, sender):
    def log(trace, name, body=None, attributes=None):
        more = {"body": {"kvlistValue": {"values": pairs(body)}}} if body else {}
        return {
            "traceId": f"{trace:032x}",
            "spanId": f"{1:016x}",
            "eventName": name,
            "attributes": pairs(attributes or {}),
            **more,
        }

    asked, answered = said("Why?", "Because")
    logs = [
        log(
            1,
            "gen_ai.client.inference.operation.details",
            None,
            {"gen_ai.input.messages": [asked], "gen_ai.output.messages": [answered]},
        ),
        log(2, "gen_ai.user.message", {"content": "How?"}),
        log(2, "gen_ai.choice", {"message": {"role": "assistant", "content": "Thus"}}),
        {"body": {"stringValue": "Listening on port 80"}},
    ]
    reply = sender.post({"resourceLogs": [{"scopeLogs": [{"logRecords": logs}]}]}, "logs").json()
    assert reply["partialSuccess"]["rejectedLogRecords"] == "1"
    sender.send(*(span(n, 1, {"gen_ai.operation.name": "chat"}) for n in (1, 2)))
    assert taken(project) == {1: ["Why?", "Because"], 2: ["How?", "Thus"]}


def test_it_says_when_capture_is_off_and_passes_over_a_trace_without_an_answer(project, sender):
    sender.send(
        *(span(n, 1, {"gen_ai.operation.name": "chat"}) for n in (1, 2)),
        span(3, 1, {"input.value": "Why?", "llm.system": "x"}),
    )
    warnings = " ".join(take_traces(project=project, settle=0).warnings)
    assert (CAPTURE_OFF in warnings, CAUSES[NO_ANSWER] in warnings) == (True, True)
    assert inbox.standing_of(project, 0).counts[3:] == [("Without messages", 2), ("Without an answer", 1)]


def test_the_protocol(project, sender, monkeypatch):
    body = json.dumps(
        request_of(span(1, 1, chat("Why \ud83d", "Because") | {"note": "\ud83d"}, futureField=1))
    ).encode()
    packed = gzip.compress(otlp.decode("traces", body, as_json=True).SerializeToString())
    reply = sender.post(packed, content_type="application/x-protobuf", content_encoding="gzip")
    assert (reply["Content-Type"], ExportTraceServiceResponse.FromString(reply.content).ListFields()) == (
        "application/x-protobuf",
        [],
    )
    assert sender.send(span(0, 1))["partialSuccess"]["rejectedSpans"] == "1"
    bomb, other = gzip.compress(b" " * 2**26, 1), Sender(make_project("other", kind="single")).token
    for status, sent, options in (
        (200, b"{}", {}),
        (400, b"[1]", {}),
        (400, b'{"resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": "zz"}]}]}]}', {}),
        (400, b"\xff\xff", {"content_type": "application/x-protobuf"}),
        (400, packed[:-9], {"content_encoding": "gzip"}),
        (401, body, {"authorization": f"Bearer {other}"}),
        (413, bomb, {"content_encoding": "gzip"}),
        (415, body, {"content_type": "text/plain"}),
    ):
        assert sender.post(sent, **options).status_code == status, sent[:50]
    assert sender.client.get("/api/v1/projects/answers/items/").status_code == 401
    assert (Trace.objects.count(), len(taken(project))) == (1, 1)

    def locked(*_):
        raise OperationalError("database is locked")

    monkeypatch.setattr(inbox, "_store", locked)
    assert ((busy := sender.post(body)).status_code, busy["Retry-After"]) == (503, "2")


def test_a_full_inbox_keeps_a_fair_sample_of_the_whole_time(project, sender, settings):
    sender.send(*(span(n, 1, chat("Why?", "Because")) for n in range(1, 401)))
    settings.ADJUDICA_INBOX_BYTES = Inbox.objects.get().size // 2
    assert sender.post(request_of(span(401, 1))).status_code == 503
    inbox.trim(project)
    kept = [int(key, 16) for key in Trace.objects.values_list("key", flat=True)]
    assert (150 < len(kept) <= 200, 0.4 < sum(n > 200 for n in kept) / len(kept) < 0.6) == (True, True)
    assert Inbox.objects.get().size == sum(Trace.objects.values_list("size", flat=True))
    Trace.objects.update(touched_at=timezone.now() - timedelta(days=15))
    inbox.trim(project)
    assert (Span.objects.count(), Inbox.objects.get().size) == (0, 0)


def test_a_period_in_which_thinning_ended_is_sampled_evenly_and_the_next_in_full(project, sender, settings):
    def send(numbers):
        sender.send(*(span(n, 1, chat("Why?", "Because")) for n in numbers))

    def offered(since=None):
        return [int(key, 16) for key in inbox.finished(project, 0, since).values_list("key", flat=True)]

    began, room = timezone.now(), settings.ADJUDICA_INBOX_BYTES
    send(range(1, 301))
    settings.ADJUDICA_INBOX_BYTES = Inbox.objects.get().size // 2
    inbox.trim(project)
    settings.ADJUDICA_INBOX_BYTES = room
    while Inbox.objects.get().kept_lots < inbox.LOTS:
        inbox.trim(project)
    relieved = timezone.now()
    send(range(301, 601))
    for since in (began, None):
        late = [number > 300 for number in offered(since)]
        assert sum(late) / len(late) == pytest.approx(0.5, abs=0.06)
    assert len(offered(relieved)) == 300


@pytest.mark.django_db(transaction=True)
def test_the_inbox_stays_out_of_backups_and_erasure_reaches_it(project, sender, tmp_path):
    sender.send(secret := span(1, 1, chat("Why?", "Because")), span(2, 1, chat("How?", "Thus")))
    write_backup(path=tmp_path / "site")
    assert b"judging_span" not in gzip.decompress((tmp_path / "site").read_bytes())
    taken(project)
    redact_item(item=project.items.get(key=f"{1:032x}"), by="owner")
    assert Span.objects.count() == 1
    sender.send(secret)
    assert Span.objects.count() == 1
    delete_project(project=project, by="owner")
    assert (Span.objects.count(), sender.post(request_of(secret)).status_code) == (0, 401)


def test_a_request_that_failed_is_an_item_unless_a_retry_answered_it(project, sender):
    def failing(trace, *turns):
        asked = {"gen_ai.input.messages": json.dumps(said(*turns))}
        return span(trace, 2, asked, parent=1, status={"code": 2, "message": "Timeout"})

    sender.send(
        *(span(n, 1) for n in (1, 2, 3)),
        *(failing(1, "Why?"), failing(2, "Hi", "Hello", "Why?"), failing(3, "Why?")),
        span(3, 3, chat("Why?", "Because"), parent=1),
    )
    error = "[The request failed: Timeout]"
    assert taken(project) == {1: ["Why?", error], 2: ["Hi", "Hello", "Why?", error], 3: ["Why?", "Because"]}


def test_a_guard_or_a_discarded_draft_is_not_the_answer(project, sender):
    answer, guard = chat("Why?", "Because"), chat("Say SAFE or UNSAFE: Because", "SAFE")
    retriever = {"langfuse.observation.type": "retriever", "langfuse.observation.output": '["One", "Two"]'}
    sender.send(
        *(span(1, 1), span(1, 2, answer, parent=1), span(1, 3, {"langfuse.observation.type": "guardrail"}, parent=1)),
        span(1, 4, guard, parent=3),
        *(span(2, 1, {"output.value": "Because"}), span(2, 2, answer, parent=1), span(2, 3, guard, parent=1)),
        *(span(3, 1), span(3, 2, chat("Why?", "A draft"), parent=1), span(3, 3, answer, parent=1)),
        span(3, 4, retriever, parent=1),
    )
    assert taken(project) == {n: ["Why?", "Because"] for n in (1, 2, 3)}
    assert project.items.get(key=f"{3:032x}").content.passages == ["One", "Two"]


@pytest.mark.parametrize(("kept_bytes", "readings"), [(taking.MAX_KEPT_BYTES, 1), (0, 3)])
def test_a_trace_is_put_together_once_while_there_is_room_to_keep_it(
    project, sender, monkeypatch, kept_bytes, readings
):
    keys, assemble = [], taking.row_of
    monkeypatch.setattr(taking, "MAX_KEPT_BYTES", kept_bytes)
    monkeypatch.setattr(taking, "row_of", lambda key, steps: keys.append(key) or assemble(key, steps))
    sender.send(span(1, 1, chat("Why?", "Because")))
    assert (taken(project), len(keys)) == ({1: ["Why?", "Because"]}, readings)


def test_a_trace_that_grows_or_is_erased_after_it_was_chosen_is_taken_as_it_then_is(project, sender, monkeypatch):
    def add_rows_later(**options):
        sender.send(span(1, 2, chat("Why?", "Because", "Sure?", "Yes")))
        inbox.forget(project, Trace.objects.filter(key=f"{2:032x}"))
        return add_rows(**options)

    add_rows = taking.add_rows
    monkeypatch.setattr(taking, "add_rows", add_rows_later)
    sender.send(span(1, 1, chat("Why?", "Because")), span(2, 1, chat("Who?", "A secret")))
    assert taken(project) == {1: ["Why?", "Because", "Sure?", "Yes"]}
