"""Parameters that some models refuse, and the request to send in their place."""

from collections.abc import Collection
from typing import Any

from judging.provider.replies import Failure, Fault

# Each parameter, and the words by which a vendor's 400 names it.
_REFUSABLE = {
    "max_tokens": ("max_completion_tokens",),
    "temperature": ("temperature",),
    "response_format": ("response_format", "json_schema", "response_schema", "structured output"),
    "reasoning_effort": ("reasoning_effort",),
}


def refused_parameter(failure: Failure, sent: dict[str, Any]) -> str | None:
    """The parameter of this request that the model will not take, if that is why it failed."""
    if failure.fault is not Fault.REJECTED:
        return None
    if failure.param:
        named = failure.param.partition(".")[0]
        return named if named in _REFUSABLE and named in sent else None
    message = failure.detail.casefold()
    return next((name for name, words in _REFUSABLE.items() if name in sent and any(w in message for w in words)), None)


def without_refused(request: dict[str, Any], refused: Collection[str]) -> dict[str, Any]:
    sent = {name: value for name, value in request.items() if name not in refused}
    if "max_tokens" in refused and "max_tokens" in request:
        sent["max_completion_tokens"] = request["max_tokens"]
    return sent
