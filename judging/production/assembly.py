"""One conversation from a trace's spans and log records, in whatever order they came."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1 import trace_pb2

from judging.models import Span
from judging.production.otlp import attributes_of, plain
from labeller.content.messages import (
    ASSISTANT,
    CALL,
    REASONING,
    RESULT,
    SYSTEM,
    TOOL,
    USER,
    Message,
    Part,
    message_text,
    parts_of,
    speaker,
    with_text,
)
from labeller.files.table import Row
from labeller.files.values import structure, text_of
from labeller.importing.conversations.dialects import Dialects
from labeller.importing.conversations.spans import span_messages
from labeller.importing.conversations.threads import Thread

INPUTS = ("langfuse.observation.input", "langfuse.trace.input", "input.value", "gen_ai.tool.call.arguments")
OUTPUTS = ("langfuse.observation.output", "langfuse.trace.output", "output.value", "gen_ai.tool.call.result")
KINDS = ("openinference.span.kind", "langfuse.observation.type", "gen_ai.operation.name")
MODEL_CALLS = ("llm", "generation", "chat", "generate_content", "text_completion")
TOOL_CALLS = ("tool", "execute_tool")
RETRIEVER = "retriever"
UNSHOWN = ("embedding", "embeddings", "reranker")
# These check an answer, so the calls that they make are no part of the conversation.
CHECKS = ("evaluator", "guardrail")
# The metadata that an item keeps, and the attributes that may hold it.
KEPT = {
    "model": ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name", "langfuse.observation.model.name"),
    "response_id": ("gen_ai.response.id",),
    "session": ("gen_ai.conversation.id", "session.id"),
    "tags": ("langfuse.trace.tags", "tag.tags"),
    "environment": ("langfuse.environment",),
}
HIDDEN_BY_SENDER = "__REDACTED__"


@dataclass
class Step:
    """A span, with what its events and log records add."""

    id: str
    parent: str = ""
    name: str = ""
    start: int = 0
    end: int = 0
    failure: str = ""
    attributes: dict[str, Any] = field(default_factory=dict)

    def first(self, names: Iterable[str]) -> Any:
        found = (self.attributes.get(name) for name in names)
        return next((one for one in found if one not in (None, "", HIDDEN_BY_SENDER)), None)

    @property
    def kind(self) -> str:
        return str(self.first(KINDS) or "").lower()

    def messages(self) -> tuple[Thread, Thread]:
        sent, answered = span_messages(self.attributes)
        if self.kind not in MODEL_CALLS:
            return sent, answered
        return sent or _thread(self.first(INPUTS), USER), answered or _thread(self.first(OUTPUTS), ASSISTANT)


def _thread(value: Any, role: str) -> Thread:
    value = structure(value)
    if isinstance(value, dict) and value.keys() == {"args", "kwargs"} and isinstance(value["kwargs"], dict):
        # How Langfuse records a decorated function's call.
        given = [*value["args"], *value["kwargs"].values()]
        value = given[0] if len(given) == 1 else value
    return Dialects().read(value) or ([{"role": role, "content": text}] if (text := text_of(value)) else [])


def _steps(stored: list[Span]) -> list[Step]:
    steps: dict[str, Step] = {}
    for span in (trace_pb2.Span.FromString(bytes(one.data)) for one in stored if not one.is_log):
        events = {name: value for event in span.events for name, value in attributes_of(event.attributes).items()}
        failure = (span.status.message or "It failed.") * (span.status.code == trace_pb2.Status.STATUS_CODE_ERROR)
        times, known = (span.start_time_unix_nano, span.end_time_unix_nano), events | attributes_of(span.attributes)
        steps[span.span_id.hex()] = Step(
            span.span_id.hex(), span.parent_span_id.hex(), span.name, *times, failure, known
        )
    logs = [LogRecord.FromString(bytes(one.data)) for one in stored if one.is_log]
    for log in sorted(logs, key=lambda log: log.time_unix_nano or log.observed_time_unix_nano):
        at, said = log.time_unix_nano or log.observed_time_unix_nano, attributes_of(log.attributes)
        step = steps.setdefault(log.span_id.hex(), Step(log.span_id.hex(), start=at, end=at))
        _add_event(step, str(log.event_name or said.get("event.name", "")), said, plain(log.body))
    return sorted(steps.values(), key=lambda step: (step.start, step.end, step.id))


def _add_event(step: Step, name: str, said: dict[str, Any], body: Any) -> None:
    """The older conventions have an event for each message."""
    if name == "gen_ai.choice" and isinstance(body, dict):
        step.attributes.setdefault("gen_ai.completion", []).append(body.get("message") or {})
    elif name.endswith(".message") and isinstance(body, dict):
        answers = {"tool_call_id": body.pop("id")} if "id" in body else {}
        step.attributes.setdefault("gen_ai.prompt", []).append({"role": name.split(".")[-2]} | body | answers)
    elif name != "gen_ai.evaluation.result":
        step.attributes = said | step.attributes


def _gist(message: Message) -> tuple[str, ...]:
    """What stays the same when a reply is sent back as history, which may drop its reasoning or respace its JSON."""
    said = (
        part.get("name", "") if part["type"] == CALL else part["content"].strip()
        for part in parts_of(message)
        if part["type"] != REASONING
    )
    return (speaker(message) or message["role"], *filter(None, said))


def _extend(whole: Thread, sent: Thread) -> None:
    """Each call repeats the history, or part of it. Only what follows that is new."""
    known, place = list(map(_gist, whole)), 0
    for count, message in enumerate(sent):
        if (gist := _gist(message)) in known[place:]:
            place = known.index(gist, place) + 1 if speaker(message) != SYSTEM else place
        elif speaker(message) != SYSTEM:
            whole += sent[count:]
            return
        elif gist not in known:
            whole.append(message)


def _tool_turns(step: Step, whole: Thread) -> Iterator[Message]:
    """For a tool whose result no later call to a model holds."""
    name = str(step.first(("gen_ai.tool.name", "tool.name")) or step.name)
    parts = [part for message in whole for part in message.get("parts", ())]
    waiting = [part for part in parts if part["type"] == CALL][sum(part["type"] == RESULT for part in parts) :]
    if not any(part.get("name") == name for part in waiting):
        yield {"role": ASSISTANT, "parts": [{"type": CALL, "name": name, "content": text_of(step.first(INPUTS))}]}
    result: Part = {"type": RESULT, "name": name, "content": text_of(step.first(OUTPUTS)) or step.failure}
    yield {"role": TOOL, "parts": [result | {"error": True} if step.failure else result]}


def _holds_results(messages: Thread) -> int:
    return sum(part["type"] == RESULT for message in messages for part in message.get("parts", ()))


def _without_checks(steps: list[Step]) -> list[Step]:
    known = {step.id for step in steps}
    checks = {step.id for step in steps if step.kind in CHECKS and (step.parent in known or step.kind == "evaluator")}
    while inside := {step.id for step in steps if step.parent in checks} - checks:
        checks |= inside
    return [step for step in steps if step.id not in checks]


def _is_reply(message: Message, given: str) -> bool:
    """Whether the application gave this message out, perhaps wrapped in JSON."""
    spoken = _gist(message)[1:] if speaker(message) == ASSISTANT else ()
    return bool(spoken) and all(text in given or text in text_of(structure(given)) for text in spoken)


def conversation(steps: list[Step]) -> tuple[Thread, Step | None]:
    """With the step that gave the last answer. A request that failed is answered by its error, so that it counts."""
    steps = _without_checks(steps)
    whole, last = _exchanged(steps)
    known = {step.id for step in steps}
    failed = [step for step in steps if step.failure and (step is last or step.parent not in known)]
    if failed and whole and speaker(whole[-1]) != ASSISTANT:
        return [*whole, {"role": ASSISTANT, "content": f"[The request failed: {failed[-1].failure}]"}], failed[-1]
    return whole, last


def _exchanged(steps: list[Step]) -> tuple[Thread, Step | None]:
    said = {step.id: step.messages() for step in steps if step.kind not in (*UNSHOWN, *TOOL_CALLS, RETRIEVER)}
    parents, wrappers = {step.id: step.parent for step in steps}, set[str]()
    for inner in (one for one in said if any(said[one])):
        while (inner := parents.get(inner, "")) and inner not in wrappers:
            wrappers.add(inner)
    whole, tools, ends = Thread(), list[Step](), dict[int, Step]()
    last: Step | None = None
    for step in steps:
        if step.kind in TOOL_CALLS and (step.first(OUTPUTS) is not None or step.failure):
            tools.append(step)
        elif step.id not in wrappers and any(said.get(step.id, ())):
            if last and not tools and said[last.id][0] and said[last.id][0] == said[step.id][0]:
                # The same request again: its reply replaces the first.
                del whole[len(whole) - len(said[last.id][1]) :]
            (sent, answered), with_history = said[step.id], list(whole)
            _extend(with_history, sent)
            if _holds_results(with_history) == _holds_results(whole):
                for tool in tools:
                    whole += list(_tool_turns(tool, whole))
            _extend(whole, sent)
            whole, tools, last = whole + answered, [], step
            ends[len(whole)] = step
    for tool in tools:
        whole += list(_tool_turns(tool, whole))
    root = next((step for step in steps if step.parent not in parents and step.kind not in TOOL_CALLS), None)
    if root is None or root is last:
        return whole, last
    # What the application took and gave may differ from what any model did.
    sent, answered = said.get(root.id, ([], []))
    sent, answered = sent or _thread(root.first(INPUTS), USER), answered or _thread(root.first(OUTPUTS), ASSISTANT)
    given = next((message_text(one).strip() for one in answered[::-1] if speaker(one) == ASSISTANT), None)
    # Calls made after the reply, which it does not hold, were about it: a guard's, or one for a title.
    ended = [end for end in ends if 0 < end <= len(whole) and _gist(whole[end - 1]) == (ASSISTANT, given)]
    if ended and not _holds_results(whole[max(ended) :]):
        whole, last = whole[: max(ended)], ends[max(ended)]
    whole = whole if any(speaker(one) == USER for one in whole) else sent + whole
    spoken = [one for one in whole if speaker(one) == ASSISTANT]
    if given is not None and not (spoken and _is_reply(spoken[-1], given)):
        return [*whole, {"role": ASSISTANT, "content": given}], root
    return whole, last


def row_of(key: str, stored: list[Span]) -> Row | None:
    """As an import takes it. None if nothing in the trace is an answer."""
    steps = _steps(stored)
    whole, judged = conversation(steps)
    if not any(speaker(one) == ASSISTANT for one in whole):
        return None
    judged = judged or steps[0]
    found = {
        name: next(filter(None, (step.first(names) for step in [judged, *steps[::-1]])), None)
        for name, names in KEPT.items()
    }
    began = datetime.fromtimestamp(steps[0].start // 10**9, UTC).isoformat()
    about = (
        stored[0].resource
        | {"span_id": judged.id, "started_at": began}
        | {name: one for name, one in found.items() if one}
    )
    if not any(speaker(one) == USER for one in whole):
        whole = [{"role": USER, "content": ""}, *whole]
    return {"id": key, "messages": with_text(whole), "contexts": _unseen_passages(steps, whole), **about}


def _unseen_passages(steps: list[Step], whole: Thread) -> list[str]:
    """What was retrieved, unless the prompt shows it already."""
    text = "\n".join(map(message_text, whole))
    found = (passage for step in steps for passage in _retrieved(step))
    return [passage for passage in dict.fromkeys(found) if passage not in text]


def _retrieved(step: Step) -> list[str]:
    listed = [
        str(value)
        for name, value in step.attributes.items()
        if name.startswith("retrieval.documents.") and name.endswith(".document.content")
    ]
    if listed or step.kind != RETRIEVER:
        return listed
    output = structure(step.first(OUTPUTS))
    return [text_of(one) for one in (output if isinstance(output, list) else [output])]
