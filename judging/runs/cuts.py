"""Telling from a server's token counts which prompts it cut to fit its context. Pure functions.

No server says so, and tokenisers differ, so each sign is one that an honest count does not give.
"""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

CUT = "The server cut the prompt"
FIX = "Raise the model's context length, then resume."
# No context is smaller than 512 tokens, and no prompt with under half as many words fills one.
MIN_CONTEXT, MIN_WORDS = 512, 256
# A cut leaves the context's size or half of it, give or take the few tokens that are kept at the start.
SLACK = 4
NEIGHBOURS = 50
_UNSPACED = "\u3040-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,3}}|[^\W_][^\s{_UNSPACED}]{{0,19}}")


class Count(NamedTuple):
    """A prompt's size as it was sent, and as the server counted it."""

    words: int
    tokens: int


def count_words(request: dict[str, Any]) -> int:
    """Pieces of text that each take a token or more, in any script."""
    return sum(1 for message in request["messages"] for _ in _WORD.finditer(message["content"]))


def cut_error(tokens: int, words: int) -> str:
    return f"{CUT}: it read {tokens:,} tokens of about {words:,} words. {FIX}"


def cut_counts(counts: Collection[Count], most_tokens: int) -> set[Count]:
    """Those of one run's distinct counts that show a cut. `most_tokens` is the most that its server has counted."""
    if not counts:
        return set()
    # A server that counts only what it had not cached gives low counts too, but has shown that it can read more.
    far_short = {one for one in counts if one.words >= 1000 and one.tokens >= 32 and 3 * most_tokens < one.words}
    return far_short | _short_at_a_context_size(counts) | _plateau(counts)


def _at_a_context_size(tokens: int) -> bool:
    nearest = MIN_CONTEXT if tokens < 768 else 1024 * round(tokens / 1024)
    return abs(tokens - nearest) <= SLACK


def _short_at_a_context_size(counts: Collection[Count]) -> set[Count]:
    """Fewer tokens for each word than any other prompt took, or with few to go by, than one."""
    rates = [one.tokens / one.words for one in counts if not _at_a_context_size(one.tokens)]
    lowest = 0.9 * min(rates if len(rates) >= 20 else [*rates, 1 / 0.9])
    return {one for one in counts if _at_a_context_size(one.tokens) and one.tokens < lowest * one.words}


def _plateau(counts: Collection[Count]) -> set[Count]:
    """The longest prompt and others of different lengths share a count, far more often than nearby counts occur."""
    longest = max(counts)
    level = {one for one in counts if abs(one.tokens - longest.tokens) <= SLACK // 2}
    nearby = sum(abs(one.tokens - longest.tokens) <= NEIGHBOURS for one in counts) - len(level)
    by_chance = nearby * (SLACK + 1) / (2 * NEIGHBOURS)
    fewest, spread = (3, 1.02) if _at_a_context_size(longest.tokens) else (5, 1.1)
    piled_up = len(level) >= fewest + 5 * by_chance and longest.words >= spread * min(level).words
    return level if piled_up and longest.tokens >= MIN_CONTEXT - SLACK else set()
