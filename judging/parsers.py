"""The three ways to read a judge's reply. A reply that breaks the contract is invalid, with its kind."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from judging.contract import CRITERION_LABELS, Contract

INVALID_KINDS = {
    "empty": "The reply was empty",
    "not_json": "The reply was not one JSON object",
    "wrong_keys": "The JSON object had missing or extra keys",
    "repeated_key": "The JSON object repeated a key",
    "unknown_label": "The verdict was not a label of this project",
    "two_verdicts": "The reply gave two different verdicts",
    "no_marker": "The reply held none of the markers",
    "truncated": "The reply reached the token cap before it ended",
    "refusal": "The model refused",
    "content_filter": "The vendor's content filter stopped the call",
}

_THINKING = re.compile(r"\A.*</think(?:ing)?>|\A\s*<think(?:ing)?>.*", re.DOTALL | re.IGNORECASE)
_OBJECT_START = re.compile(r'\{\s*"')


@dataclass(frozen=True)
class Reading:
    """A label naming the slot as it was shown, or else the kind of invalid reply."""

    label: str = ""
    invalid: str = ""
    reason: str = ""
    criteria: dict[str, str] = field(default_factory=dict)


class _Pairs(list[tuple[str, Any]]):
    """A JSON object with its repeated keys still in it."""


_DECODER = json.JSONDecoder(object_pairs_hook=_Pairs)


def read_reply(
    text: str, contract: Contract, *, parser: str = "strict", markers: Mapping[str, str] | None = None, ending: str = ""
) -> Reading:
    """Read one reply. `ending` is how the vendor cut it short, if it did: truncated, refusal or content_filter."""
    if ending:
        # A whole JSON object is whole even if it used the last token; any other cut-off text may have changed its mind.
        whole = _strict(text, contract)
        return whole if ending == "truncated" and whole.label and parser != "markers" else Reading(invalid=ending)
    if not text.strip():
        return Reading(invalid="empty")
    if parser == "markers":
        return read_markers(text, markers or {})
    return _lenient(text, contract) if parser == "lenient" else _strict(text, contract)


def read_markers(text: str, markers: Mapping[str, str]) -> Reading:
    """Find literal markers, longest first so that one marker inside another is not counted twice."""
    pattern = "|".join(re.escape(marker) for marker in sorted(markers, key=len, reverse=True))
    found = {markers[marker] for marker in re.findall(pattern, text)} if markers else set()
    if len(found) != 1:
        return Reading(invalid="two_verdicts" if found else "no_marker")
    return Reading(label=found.pop(), reason=text.strip())


def _strict(text: str, contract: Contract) -> Reading:
    try:
        value = _DECODER.decode(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, _Pairs):
        return Reading(invalid="two_verdicts" if _has_two_verdicts(text, contract) else "not_json")
    return _read_object(value, contract, any_case=False)


def _lenient(text: str, contract: Contract) -> Reading:
    exact = _strict(text, contract)
    if exact.label or exact.invalid in ("two_verdicts", "repeated_key"):
        return exact
    readings = [_read_object(found, contract, any_case=True) for found in _objects(_THINKING.sub("", text, count=1))]
    valid = [reading for reading in readings if reading.label]
    return (valid or readings or [Reading(invalid="not_json")])[-1]


def _objects(text: str) -> Iterator[_Pairs]:
    """The outermost JSON objects in a text."""
    position = 0
    while start := _OBJECT_START.search(text, position):
        try:
            found, position = _DECODER.raw_decode(text, start.start())
        except ValueError:
            position = start.end()
        except RecursionError:
            return
        else:
            yield found


def _has_two_verdicts(text: str, contract: Contract) -> bool:
    verdicts = {
        _spelt(value, contract.labels, any_case=True)
        for found in _objects(text)
        for key, value in found
        if key.casefold() == contract.verdict_key
    }
    return len(verdicts - {""}) > 1


def _read_object(pairs: _Pairs, contract: Contract, *, any_case: bool) -> Reading:
    fields, problem = _fields(pairs, contract.keys, any_case=any_case)
    if problem or not isinstance(fields["reason"], str):
        return Reading(invalid=problem or "wrong_keys")
    criteria: dict[str, str] = {}
    if contract.criteria:
        given, problem = _fields(fields["criteria"], contract.criteria, any_case=any_case)
        if problem:
            return Reading(invalid=problem)
        criteria = {name: _spelt(value, CRITERION_LABELS, any_case=any_case) for name, value in given.items()}
    label = _spelt(fields[contract.verdict_key], contract.labels, any_case=any_case)
    if not label or not all(criteria.values()):
        return Reading(invalid="unknown_label")
    return Reading(label=label, reason=fields["reason"], criteria=criteria)


def _fields(pairs: object, expected: tuple[str, ...], *, any_case: bool) -> tuple[dict[str, Any], str]:
    """The object's values under exactly the expected keys, or the kind of problem."""
    if not isinstance(pairs, _Pairs):
        return {}, "wrong_keys"
    fields = {_spelt(key, expected, any_case=any_case) or key: value for key, value in pairs}
    if len(fields) < len(pairs):
        return {}, "repeated_key"
    return (fields, "") if set(fields) == set(expected) else ({}, "wrong_keys")


def _spelt(value: object, declared: tuple[str, ...], *, any_case: bool) -> str:
    """The declared spelling of a value, or nothing. The number 4 spells the point "4" of a scale."""
    if type(value) not in (str, int):
        return ""
    text = str(value)
    if text in declared:
        return text
    return next((word for word in declared if any_case and word.casefold() == text.strip().casefold()), "")
