"""The OTLP/HTTP receiver. It speaks that protocol, and not the API's: a sender retries a 503, and drops a 500."""

import gzip
import logging
import threading
import zlib
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceResponse,
)

from judging.production import inbox, otlp
from judging.production.tokens import project_of_token, token_in
from labeller.errors import InvalidInput
from labeller.files.table import MEGABYTE, size

log = logging.getLogger(__name__)

MAX_BODY = 32 * MEGABYTE
PROTOBUF, JSON = "application/x-protobuf", "application/json"
# People who label need the server's other threads.
RECEIVING = threading.BoundedSemaphore(2)
WAIT_SECONDS = 0.5
UNKEPT = {
    "traces": "A span needs a trace id of 16 bytes and a span id of 8.",
    "logs": "Only log records of a model's call, within a trace, are kept.",
}
# gRPC's code for each status.
CODES = {400: 3, 401: 16, 413: 8, 415: 3, 503: 14}


def _refusal(request: HttpRequest, status: int, message: str) -> HttpResponse:
    """The body is a google.rpc.Status, whose two fields are on the wire just those of a partial success."""
    headers = {503: {"Retry-After": "2"}, 401: {"WWW-Authenticate": "Bearer"}}.get(status, {})
    if request.content_type == JSON:
        return JsonResponse({"code": CODES[status], "message": message}, status=status, headers=headers)
    body = ExportTracePartialSuccess(rejected_spans=CODES[status], error_message=message).SerializeToString()
    return HttpResponse(body, PROTOBUF, status, headers=headers)


def _success(request: HttpRequest, signal: str, rejected: int) -> HttpResponse:
    """The two signals' replies differ only in a name."""
    if request.content_type == JSON:
        partial = {
            "rejectedSpans" if signal == "traces" else "rejectedLogRecords": str(rejected),
            "errorMessage": UNKEPT[signal],
        }
        return JsonResponse({"partialSuccess": partial} if rejected else {})
    said = ExportTracePartialSuccess(rejected_spans=rejected, error_message=UNKEPT[signal]) if rejected else None
    return HttpResponse(ExportTraceServiceResponse(partial_success=said).SerializeToString(), PROTOBUF)


@csrf_exempt
@login_not_required
@require_POST
def receive(request: HttpRequest, slug: str, signal: str) -> HttpResponse:
    if not RECEIVING.acquire(timeout=WAIT_SECONDS):
        return _refusal(request, 503, "The server is busy. Send it again.")
    try:
        return _receive(request, slug, signal)
    except InvalidInput as rejection:
        return _refusal(request, 400, str(rejection))
    except inbox.InboxFull:
        return _refusal(request, 503, "The inbox is full, until a worker makes room.")
    except Exception:
        log.exception("Traces could not be stored")
        return _refusal(request, 503, "It could not be stored just now. Send it again.")
    finally:
        RECEIVING.release()


def _receive(request: HttpRequest, slug: str, signal: str) -> HttpResponse:
    project = project_of_token(token_in(request.headers.get("Authorization", "")))
    if project is None or project.slug != slug:
        return _refusal(request, 401, "Send `Authorization: Bearer TOKEN`, from `adjudica traces token PROJECT`.")
    packing = request.headers.get("Content-Encoding", "identity").lower()
    if request.content_type not in (PROTOBUF, JSON) or packing not in ("identity", "gzip"):
        return _refusal(request, 415, f"Send {PROTOBUF} or {JSON}, plain or in gzip.")
    try:
        stream: Any = gzip.GzipFile(fileobj=request) if packing == "gzip" else request  # type: ignore[call-overload]
        body = stream.read(MAX_BODY + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInput(f"The body could not be unpacked: {error}") from error
    if len(body) > MAX_BODY:
        return _refusal(request, 413, f"A request holds {size(MAX_BODY)} at most, once unpacked. Send smaller batches.")
    found = list(otlp.records_in(signal, otlp.decode(signal, body, as_json=request.content_type == JSON)))
    inbox.receive(project, records := [one for one in found if one])
    return _success(request, signal, len(found) - len(records))
