"""Tokens, and what they cost at the prices a user entered."""

import math
from dataclasses import dataclass
from typing import Any

CHARACTERS_PER_TOKEN = 4
MILLION = 1_000_000
BATCH_SHARE = 0.5
# Lifts the cap of a run that is resumed, which keeps its cap when given None.
NO_CAP = math.inf


@dataclass(frozen=True)
class Prices:
    """Dollars for a million tokens. Cached input costs as much as other input unless it has its own price."""

    input: float
    output: float
    cached_input: float | None = None

    def cost(self, *, input_tokens: int, output_tokens: int, cached_tokens: int = 0) -> float:
        cached_price = self.input if self.cached_input is None else self.cached_input
        paid_for_input = (input_tokens - cached_tokens) * self.input + cached_tokens * cached_price
        return (paid_for_input + output_tokens * self.output) / MILLION

    def in_a_batch(self) -> "Prices":
        cached_input = None if self.cached_input is None else self.cached_input * BATCH_SHARE
        return Prices(self.input * BATCH_SHARE, self.output * BATCH_SHARE, cached_input)


def estimate_input_tokens(request: dict[str, Any]) -> int:
    """A guess from the size of the messages. It counts bytes, since other scripts than Latin take more tokens."""
    size = sum(len(message["content"].encode(errors="replace")) for message in request["messages"])
    return math.ceil(size / CHARACTERS_PER_TOKEN)


def dollars(amount: float) -> str:
    """An amount with enough digits to tell a cheap run from a free one."""
    if 0 < amount < 0.0001:
        return "under $0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"
