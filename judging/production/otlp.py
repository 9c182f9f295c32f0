"""OTLP's requests, in protobuf or JSON, as the records that the inbox keeps."""

import base64
import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from labeller.errors import InvalidInput

REQUESTS: dict[str, Any] = {"traces": ExportTraceServiceRequest, "logs": ExportLogsServiceRequest}
RESOURCE = {
    "service.name": "service",
    "service.version": "service_version",
    "deployment.environment.name": "environment",
}
IDS = ("traceId", "spanId", "parentSpanId")
PARENT_IS_REMOTE = 0x200
# Searching the bytes for these keys is many times quicker than reading each attribute.
_MODEL = re.compile(rb"gen_ai\.|openinference\.|langfuse\.|llm\.")
_CONTENT = re.compile(
    rb"gen_ai\.(?:(?:in|out)put\.messages\x12|prompt[.\x12]|completion[.\x12])|llm\.input_messages\.|input\.value\x12"
    rb"|langfuse\.(?:observation|trace)\.input\x12"
)
_MESSAGE_EVENT = re.compile(rb"gen_ai\.(?:choice|\w+\.message)\b")


class Record(NamedTuple):
    trace: str
    key: str
    is_log: bool
    resource: dict[str, str]
    data: bytes
    is_root: bool
    has_model: bool
    has_content: bool


def decode(signal: str, body: bytes, *, as_json: bool) -> Any:
    request = REQUESTS[signal]()
    try:
        if as_json:
            json_format.ParseDict(
                json.loads(body or b"{}", object_hook=_as_protobuf), request, ignore_unknown_fields=True
            )
        else:
            request.ParseFromString(body)
    except (
        DecodeError,
        json_format.Error,
        ValueError,
        TypeError,
        AttributeError,
        RecursionError,
        OverflowError,
    ) as error:
        raise InvalidInput(f"The body is not an OTLP request of {signal}: {str(error)[:200]}") from error
    return request


def _as_protobuf(fields: dict[str, Any]) -> dict[str, Any]:
    """OTLP writes ids in hex. And a sender that cuts long texts may leave half an emoji, which UTF-8 cannot hold."""
    for name, value in fields.items():
        if name in IDS and value:
            fields[name] = base64.b64encode(bytes.fromhex(value)).decode()
        elif isinstance(value, str):
            fields[name] = value.encode(errors="replace").decode()
    return fields


def records_in(signal: str, request: Any) -> Iterator[Record | None]:
    """None for each that cannot belong to a trace, and for a log record that is not about a model."""
    logs = signal == "logs"
    for sent in request.resource_logs if logs else request.resource_spans:
        known = (one for one in sent.resource.attributes if one.key in RESOURCE)
        resource = {RESOURCE[one.key]: one.value.string_value[:200] for one in known}
        for scope in sent.scope_logs if logs else sent.scope_spans:
            for one in scope.log_records if logs else scope.spans:
                yield _record(one, resource, logs)


def _record(one: Any, resource: dict[str, str], is_log: bool) -> Record | None:
    data = one.SerializeToString()
    model, content = bool(_MODEL.search(data)), bool(_CONTENT.search(data))
    if len(one.trace_id) != 16 or not any(one.trace_id) or not (model if is_log else len(one.span_id) == 8):
        return None
    if is_log:
        content = content or bool(_MESSAGE_EVENT.search(data) and b"\x07content" in data)
        return Record(
            one.trace_id.hex(), hashlib.sha256(data).hexdigest()[:32], True, resource, data, False, True, content
        )
    # A parent in another service may never be sent here.
    root = not any(one.parent_span_id) or bool(one.flags & PARENT_IS_REMOTE) or b"langfuse.internal.is_app_root" in data
    return Record(one.trace_id.hex(), one.span_id.hex(), False, resource, data, root, model, content)


def plain(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case "kvlist_value":
            return attributes_of(value.kvlist_value.values)
        case "array_value":
            return list(map(plain, value.array_value.values))
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case kind:
            return getattr(value, kind) if kind else None


def attributes_of(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: plain(pair.value) for pair in pairs}
