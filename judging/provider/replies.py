"""Classify whatever an endpoint sends back: a completion, or a failure with what to do about it."""

import json
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import StrEnum
from typing import Any

LONGEST_MESSAGE = 500
LONGEST_WAIT = 600.0
_TOO_LONG_CODES = {"context_length_exceeded", "exceed_context_size_error", "string_above_max_length"}


class Fault(StrEnum):
    RATE_LIMIT = "rate_limit"
    SERVER = "server"
    TIMEOUT = "timeout"
    UNREACHABLE = "unreachable"
    NOT_A_COMPLETION = "not_a_completion"
    REJECTED = "rejected"
    TOO_LONG = "too_long"
    KEY = "key"
    FORBIDDEN = "forbidden"
    MONEY = "money"
    NOT_FOUND = "not_found"

    @property
    def stops_the_run(self) -> bool:
        """No other call would fare better."""
        return self in (Fault.KEY, Fault.FORBIDDEN, Fault.MONEY, Fault.NOT_FOUND)

    @property
    def is_final(self) -> bool:
        """Sending the same request again would change nothing."""
        return self in (Fault.REJECTED, Fault.TOO_LONG)


_ADVICE = {
    Fault.RATE_LIMIT: ("The endpoint keeps limiting the rate", "Wait, or lower the endpoint's concurrency"),
    Fault.SERVER: ("The endpoint keeps failing", "Check the vendor's status"),
    Fault.TIMEOUT: ("The endpoint did not answer in time", "Raise its time limit or lower its concurrency"),
    Fault.UNREACHABLE: ("The endpoint could not be reached", "Check the base URL and that the server is up"),
    Fault.NOT_A_COMPLETION: ("The reply was not a chat completion", "Check the base URL, which often ends in /v1"),
    Fault.REJECTED: ("The endpoint rejected the request", "Check the model id, the key and the judge's parameters"),
    Fault.TOO_LONG: ("The prompt is too long for the model", "Shorten the prompt or use a larger model"),
    Fault.KEY: ("The API key was not accepted", "Give the endpoint a valid key"),
    Fault.FORBIDDEN: ("The API key may not use this model", "Check the key's permissions and the model id"),
    Fault.MONEY: ("The account is out of credit or quota", "Add credit or raise the limit with the vendor"),
    Fault.NOT_FOUND: ("The model or URL was not found", "Check the model id, and the base URL (often ending in /v1)"),
}
_FAULT_BY_STATUS = {
    401: Fault.KEY,
    402: Fault.MONEY,
    403: Fault.FORBIDDEN,
    404: Fault.NOT_FOUND,
    405: Fault.NOT_FOUND,
    408: Fault.TIMEOUT,
    409: Fault.SERVER,
    413: Fault.TOO_LONG,
    429: Fault.RATE_LIMIT,
}


@dataclass(frozen=True)
class Completion:
    """A model's reply. Token counts are None when the server gave none: unknown is not zero."""

    text: str
    ending: str = ""
    model: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0


@dataclass(frozen=True)
class Failure:
    """No reply. `detail` is the vendor's or the network's own account."""

    fault: Fault
    detail: str
    param: str = ""
    retry_after: float | None = None

    @property
    def cause(self) -> str:
        return f"{_ADVICE[self.fault][0]} ({self.detail})."

    @property
    def fix(self) -> str:
        return f"{_ADVICE[self.fault][1]}."


def classify(status: int, text: str, headers: Mapping[str, str]) -> Completion | Failure:
    """Sort one HTTP response by its status and error code, never by its wording."""
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        body = None
    if status == 200 and (completion := _completion(body)):
        return completion
    error = _error(body)
    codes = {str(error.get("code")), str(error.get("type"))}
    if status == 400 and "content_filter" in codes:
        return Completion(text=str(error.get("message") or ""), ending="content_filter")
    message = " ".join(str(error.get("message") or text).split())[:LONGEST_MESSAGE]
    return Failure(
        fault=_fault(status, codes),
        detail=f"HTTP {status}: {message}" if message else f"HTTP {status}",
        param=str(error.get("param") or ""),
        retry_after=_retry_after(headers),
    )


def _fault(status: int, codes: set[str]) -> Fault:
    if "insufficient_quota" in codes:
        return Fault.MONEY
    if "model_not_found" in codes or 300 <= status < 400:
        return Fault.NOT_FOUND
    if codes & _TOO_LONG_CODES:
        return Fault.TOO_LONG
    if status in _FAULT_BY_STATUS:
        return _FAULT_BY_STATUS[status]
    return Fault.SERVER if status >= 500 else Fault.REJECTED if status >= 400 else Fault.NOT_A_COMPLETION


def _error(body: object) -> dict[str, Any]:
    outer = as_mapping(body[0] if isinstance(body, list) and body else body)  # Gemini wraps its error in a list.
    error = outer.get("error", outer)
    return error if isinstance(error, dict) else {"message": error}


def _completion(body: object) -> Completion | None:
    whole = as_mapping(body)
    choices = whole.get("choices")
    choice = as_mapping(choices[0]) if isinstance(choices, list) and choices else {}
    finish, message = str(choice.get("finish_reason") or ""), as_mapping(choice.get("message"))
    text = _text(message.get("content"))
    if finish.startswith("content_filter"):
        ending = "content_filter"
    elif message.get("refusal") and not text:
        text, ending = str(message["refusal"]), "refusal"
    elif finish == "length":
        ending = "truncated"
    elif message and finish != "error":
        ending = ""
    else:
        return None
    return Completion(text, ending, str(whole.get("model") or ""), *_usage(as_mapping(whole.get("usage"))))


def _text(content: object) -> str:
    if isinstance(content, list):
        parts = [as_mapping(part) for part in content]
        return "".join(_text(part.get("text")) for part in parts if part.get("type", "text") == "text")
    return content if isinstance(content, str) else ""


def _usage(usage: dict[str, Any]) -> tuple[int | None, int | None, int]:
    prompt, output, total = (as_count(usage.get(f"{part}_tokens")) for part in ("prompt", "completion", "total"))
    if prompt is not None and total is not None:
        output = max(output or 0, total - prompt)  # Some vendors bill thinking without counting it as completion.
    cached = as_count(as_mapping(usage.get("prompt_tokens_details")).get("cached_tokens"))
    return prompt, output, min(cached or 0, prompt or 0)


def as_count(value: object) -> int | None:
    return value if isinstance(value, int) and 0 <= value < 2**31 else None


def as_mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _retry_after(headers: Mapping[str, str]) -> float | None:
    given = headers.get("retry-after", "")
    try:
        seconds = float(headers["retry-after-ms"]) / 1000 if "retry-after-ms" in headers else float(given)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(given).timestamp() - time.time()
        except ValueError:
            return None
    return min(max(seconds, 0.0), LONGEST_WAIT) if math.isfinite(seconds) else None
