"""Keeping items' text out of a written prompt. A version's prompt never changes, so no redaction could reach it."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

QUOTED_WORDS, CUT = 8, "[…]"
# A placeholder, an email address, a long number, a character of a script without spaces, or a word.
UNSPACED = r"\u0e00-\u0e7f\u3040-\u9fff"
WORD = re.compile(
    rf"\{{\{{ *\w+ *\}}\}}|(?P<personal>[a-z\d_.+-]{{1,64}}@[a-z\d.-]*[a-z]|\d(?:[ -]?\d){{5,}})"
    rf"|[{UNSPACED}]|[^\W{UNSPACED}]+",
    re.IGNORECASE,
)


def _passages(words: list[re.Match[str]]) -> Iterator[tuple[range, tuple[str, ...]]]:
    """Whatever would count as a quotation, with the places of its words."""
    folded = [word[0].casefold() for word in words]
    for place, word in enumerate(words):
        if word["personal"]:
            yield range(place, place + 1), (folded[place],)
        if place + QUOTED_WORDS <= len(words):
            yield range(place, place + QUOTED_WORDS), tuple(folded[place : place + QUOTED_WORDS])


def _passages_in(texts: Iterable[str]) -> set[tuple[str, ...]]:
    return {passage for text in texts for _, passage in _passages(list(WORD.finditer(text)))}


def without_quotes(prompt: str, items: Iterable[str], *, allowed: Iterable[str]) -> str:
    """Cut what it takes from the items, unless one of the `allowed` texts has it too."""
    words, private = list(WORD.finditer(prompt)), _passages_in(items) - _passages_in(allowed)
    quoted = {place for places, passage in _passages(words) if passage in private for place in places}
    kept, since = [], 0
    for is_quoted, places in groupby(range(len(words)), quoted.__contains__):
        if is_quoted:
            run = list(places)
            kept.append(prompt[since : words[run[0]].start()])
            since = words[run[-1]].end()
    return CUT.join([*kept, prompt[since:]])
