"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TextIO

from labeller.errors import InvalidInput
from labeller.files.table import MEGABYTE, Known, Limits, Misread, Opener, Row, Rows, Table, menu, quoted, size
from labeller.files.values import Written

# Each value takes some hundred bytes of memory, however few it takes in the file.
MAX_VALUES_HELD = 3_000_000
USUAL_LISTS = ("data", "rows", "items", "records", "examples", "instances", "results", "samples")

_BETWEEN_ROWS = re.compile(r"(?:[\s,\ufeff]+|(?://|```)[^\r\n]*[\r\n]|```\Z)*+")
_NEXT_LINE = re.compile(r"(?<=[\r\n])\{")
_DECODER = json.JSONDecoder(parse_float=Written, strict=False)


def starts_json(text: str) -> bool:
    return text.startswith(("[", "{"), _skip(text, 0))


def read_json(opened: Opener, total: int, limits: Limits, known: Known, chosen: str) -> Table:
    """`chosen` names the list to read, in a file that is one object."""

    def read(table: Table) -> Rows:
        with opened() as file:
            yield from enumerate(_json_values(file, table, total), 1)

    table = Table("JSON", limits, read)
    first = [value for _, value in islice(read(table), 2)]
    if len(first) != 1 or not isinstance(whole := first[0], dict):
        return table
    lists = _lists(whole, known)
    if lists and (chosen not in lists if chosen else len(lists) > 1):
        raise Misread(
            f"The file holds the lists {', '.join(map(quoted, lists))}. "
            f"Say which to import (--list {quoted(lists[0])}).",
            {"sheet": menu("", lists)},
        )
    if len(lists) > 1:
        table.menus["sheet"] = menu(chosen, lists)
    table.read = lambda _: enumerate(whole[chosen or lists[0]] if lists else _rows_in(whole, known), 1)
    return table


def _json_values(file: TextIO, table: Table, total: int) -> Iterator[Any]:
    """Each value of a list, or of a run of values with or without line breaks between them."""
    limits = table.limits
    text, at, number, in_list, ended = "", 0, 1, False, False
    while True:
        start = _skip(text, at)
        mark = text[start : start + 1]
        if mark == ("]" if in_list else "["):
            in_list, at = not in_list, start + 1
            continue
        if not mark and ended:
            if in_list:
                raise InvalidInput(f"The file stops after row {number - 1}, before its closing ]. Export it again.")
            return
        try:
            value, at = _DECODER.raw_decode(text, start)
        except RecursionError:
            raise limits.too_deep(f"Row {number}") from None
        except ValueError as error:
            # A value that merely runs past what has been read so far fails in the same way as a wrong one.
            if ended or not _cut_short(error, text):
                # In JSON Lines the next row can still be found, and there may be none.
                following = _NEXT_LINE.search(text, start)
                if not in_list and (following or (ended and number > 1)):
                    yield _not_json(number, error, text)
                    at, number = following.start() if following else len(text), number + 1
                    continue
                raise _not_json(number, error, text) from None
            held = len(text) - at
            if held > limits.row_characters or sum(text.count(sign, at) for sign in ",[{") > MAX_VALUES_HELD:
                raise InvalidInput(
                    f"Row {number} is longer than {size(limits.row_characters)}, or holds millions of values. "
                    "Shorten it; or, if it holds all the rows, save them as a bare list or as JSON Lines."
                ) from None
            more = file.read(max(MEGABYTE, held // 4))
            text, at, ended = text[at:] + more, 0, not more
            table.done = file.buffer.tell() / max(total, 1)
        else:
            yield value
            number += 1


def _skip(text: str, at: int) -> int:
    found = _BETWEEN_ROWS.match(text, at)
    return found.end() if found else at


def _cut_short(error: ValueError, text: str) -> bool:
    return isinstance(error, json.JSONDecodeError) and ("Unterminated" in error.msg or len(text) - error.pos < 4096)


def _not_json(number: int, error: ValueError, text: str) -> InvalidInput:
    if not isinstance(error, json.JSONDecodeError):
        return InvalidInput(f"Row {number} holds a number with thousands of digits. Put it in double quotes.")
    return InvalidInput(
        f"Row {number} is not valid JSON near {quoted(text[max(0, error.pos - 30) : error.pos + 25])}: "
        f"{error.msg.removesuffix(' at').removesuffix(' starting').lower()}. "
        "Look there for a missing or stray quote, comma or bracket."
    )


def _lists(whole: Row, known: Known) -> list[str]:
    """The keys under which an object wraps rows, the likeliest first. It has none if it is itself a row."""
    if _is_by_column(whole, known) or (isinstance(whole.get("data"), dict) and "annotations" in whole):
        return []
    objects = {name: part[0] for name, part in whole.items() if _all_are(part, dict)}
    lists = {name: sum(map(known, first)) for name, first in objects.items() if not _is_message(first)}
    if len(lists) < len(objects) and not lists.keys() & set(USUAL_LISTS):
        return []
    if sum(map(known, whole)) >= 2 and all(lists.get(name, 0) < 2 for name in USUAL_LISTS):
        return []
    return sorted(lists, key=lambda name: -lists[name])


def _is_message(value: Row) -> bool:
    """Then the object that holds it is one conversation, and no list of rows."""
    is_langchains = value.get("type") in ("system", "human", "ai") or "lc" in value
    return is_langchains or bool(value.keys() & {"role", "parts"}) or value.keys() >= {"from", "value"}


def _is_by_column(whole: Row, known: Known) -> bool:
    """A list for each column, as Argilla and Hugging Face write."""
    if not all(isinstance(part, list) for part in whole.values()) or len(set(map(len, whole.values()))) != 1:
        return False
    return any(known(name) and not _all_are(part, dict) for name, part in whole.items())


def _rows_in(whole: Row, known: Known) -> Iterable[Row]:
    """The rows of an object that wraps no list of them: column by column, under a header, or the object itself."""
    if whole and all(isinstance(part, dict) and part and all(map(str.isdigit, part)) for part in whole.values()):
        rows: dict[str, Row] = {}
        for name, part in whole.items():
            for index, value in part.items():
                rows.setdefault(index, {})[name] = value
        return rows.values()
    if isinstance(whole.get("columns"), list) and _all_are(whole.get("data"), list):
        names = list(map(str, whole["columns"]))
        if len(set(names)) < max(map(len, whole["data"])):
            raise InvalidInput('A row in "data" has more values than "columns" has different names. Export it again.')
        return (dict(zip(names, row, strict=False)) for row in whole["data"])
    if _is_by_column(whole, known):
        return (dict(zip(whole, row, strict=True)) for row in zip(*whole.values(), strict=True))
    return [whole]


def _all_are(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(value, kind) for value in values)
