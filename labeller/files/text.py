"""Files of text: CSV and its relatives, JSON and JSON Lines."""

import contextlib
import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from labeller.errors import Refusal
from labeller.files.grid import HEADER_WITHIN, Header, Line, find_header, named, rows_under
from labeller.files.table import MEGABYTE, Known, Limits, Rows, Table, Written, quoted, size

SEPARATORS = ",;\t|"
# What spreadsheets and editors save as. Given Windows-1250 or Mac Roman too, the detector misreads Western accents.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "cp1251", "cp1253", "cp1255", "cp1256"]
ENCODINGS += ["cp932", "gb18030", "cp949", "big5"]
MOST_COLUMNS = 16_384

_BETWEEN_ROWS = re.compile(r"(?:[\s,\ufeff]+|(?://|```)[^\r\n]*[\r\n]|```\Z)*")
_FENCE = re.compile(r"```\w*\s*")
_DECODER = json.JSONDecoder(parse_float=Written, strict=False)


def read_text(path: Path, suffix: str, limits: Limits, known: Known, encoding: str = "") -> Table:
    encoding = encoding or _encoding(path)
    with _opened(path, encoding) as file:
        start = file.read(4096)
    bracket = start[_skip(start, 0) :][:1] in ("[", "{")
    if suffix in (".json", ".jsonl", ".ndjson") or (bracket and suffix not in (".csv", ".tsv")):
        table = Table("JSON", limits, lambda table: _json_rows(path, encoding, table, known))
    else:
        table = _delimited(path, encoding, limits, known)
    if not encoding.lower().startswith("utf"):
        table.notes.append(f"The file was read as {encoding}. If its letters look wrong, save it as UTF-8.")
    # Counting takes seconds, where importing up to the limit would take minutes.
    if _may_exceed(path, limits.rows, b"}" if table.format == "JSON" else b"\n\r") and any(
        islice(table.read(table), limits.rows, None)
    ):
        raise limits.too_many_rows()
    return table


def _encoding(path: Path) -> str:
    """The detector is shown the first lines that are not plain ASCII, which may be a long way in."""
    import chardet

    with path.open("rb") as file:
        lines = iter(partial(file.readline, MEGABYTE), b"")
        sample = b"".join(islice((line for line in lines if not line.isascii()), 50))
    return chardet.detect(sample, include_encodings=ENCODINGS)["encoding"] or "utf-8"


@contextlib.contextmanager
def _opened(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        file = io.TextIOWrapper(path.open("rb"), encoding=encoding, newline="")
    except LookupError:
        raise Refusal(f"There is no encoding called {quoted(encoding)}.") from None
    with file:
        try:
            if file.read(1) != "\ufeff":
                file.seek(0)
            yield file
        except UnicodeError as error:
            around = (
                error.object[max(0, error.start - 30) : error.end + 20]
                if isinstance(error, UnicodeDecodeError)
                else b""
            )
            raise Refusal(
                f"The file is {encoding.replace('_', '-').upper()} text, but not at "
                f"{quoted(around.decode(encoding, 'replace'))}. Save all of it as UTF-8."
            ) from None


def _may_exceed(path: Path, rows: int, endings: bytes) -> bool:
    """Whether the file has that many of a byte that can end a row."""
    if path.stat().st_size <= rows:
        return False
    counts = dict.fromkeys(endings, 0)
    with path.open("rb") as file:
        while block := file.read(MEGABYTE):
            counts = {ending: count + block.count(ending) for ending, count in counts.items()}
    return max(counts.values()) >= rows


def _delimited(path: Path, encoding: str, limits: Limits, known: Known) -> Table:
    # The setting is shared by the whole process, so it is only ever raised; each field is measured again later.
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.field_bytes))
    headers: dict[str, Header] = {}
    for separator in SEPARATORS:
        lines: list[Line] = []
        with _opened(path, encoding) as file, contextlib.suppress(Refusal):
            lines.extend(islice(_lines(file, separator, limits, strict=False), HEADER_WITHIN))
        headers[separator] = find_header(lines, known)
    separator = max(headers, key=lambda candidate: headers[candidate].merit)
    header = headers[separator]
    padded = header.width > 1 and all(cell.startswith(" ") for cell in header.cells[1:] if cell)
    total = path.stat().st_size

    def read(table: Table) -> Rows:
        with _opened(path, encoding) as file:
            lines = _lines(file, separator, limits, padded=padded)
            top = next((Header(0, 0, *line) for line in lines if line[0] >= header.number), header)
            for number, row in rows_under(top, lines, ragged=False):
                if number % 256 == 0:
                    table.done = file.buffer.tell() / total
                yield number, row

    return Table("TSV" if separator == "\t" else "CSV", limits, read, header=named(header))


def _lines(
    file: TextIO, separator: str, limits: Limits, *, padded: bool = False, strict: bool = True
) -> Iterator[Line]:
    """Rows as a spreadsheet would number them."""
    number = 0

    def bounded() -> Iterator[str]:
        while line := file.readline(limits.row_characters):
            if len(line) == limits.row_characters:
                raise limits.too_long(f"Row {number + 1}")
            if len(line) > 2 * MEGABYTE and line.count(separator) > 2 * max(MEGABYTE, limits.field_bytes):
                raise _too_wide(number + 1)
            yield line

    try:
        for row in csv.reader(bounded(), delimiter=separator, skipinitialspace=padded, strict=strict):
            number += 1
            if len(row) > MOST_COLUMNS:
                raise _too_wide(number)
            if len(row) != 1 or not _FENCE.fullmatch(row[0]):
                yield number, row
    except csv.Error as error:
        if "field limit" in str(error):
            raise Refusal(
                f"{limits.too_long(f'Row {number + 1}')} A quote that is never closed does this too."
            ) from None
        raise Refusal(
            f"Row {number + 1}: a cell opens with a double quote but does not end with one. "
            'Put quotes around the whole cell and write each quote inside it twice ("").'
        ) from None


def _too_wide(number: int) -> Refusal:
    return Refusal(f"Row {number} has more than {MOST_COLUMNS:,} cells. Check that its lines were not run together.")


def _json_rows(path: Path, encoding: str, table: Table, known: Known) -> Rows:
    with _opened(path, encoding) as file:
        values = _json_values(file, table, path.stat().st_size)
        first = list(islice(values, 2))
        if len(first) == 1 and isinstance(first[0], dict):
            first = _unwrapped(first[0], known)
        yield from enumerate(chain(first, values), 1)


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
                raise Refusal(f"The file stops after row {number - 1}, before its closing ]. Export it again.")
            return
        try:
            value, at = _DECODER.raw_decode(text, start)
        except RecursionError:
            raise limits.too_deep(f"Row {number}") from None
        except ValueError as error:
            # A value that merely runs past what has been read so far fails in the same way as a wrong one.
            if ended or not _cut_short(error, text):
                raise _not_json(number, error, text) from None
            if len(text) - at > limits.row_characters:
                raise Refusal(
                    f"Row {number} is longer than {size(limits.row_characters)}. Shorten it; or, if it holds "
                    "all the rows, save them as a bare list or as JSON Lines."
                ) from None
            more = file.read(max(MEGABYTE, len(text) - at))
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


def _not_json(number: int, error: ValueError, text: str) -> Refusal:
    if not isinstance(error, json.JSONDecodeError):
        return Refusal(f"Row {number} holds a number with thousands of digits. Put it in double quotes.")
    return Refusal(
        f"Row {number} is not valid JSON near {quoted(text[max(0, error.pos - 30) : error.pos + 25])}: "
        f"{error.msg.removesuffix(' at').removesuffix(' starting').lower()}. "
        "Look there for a missing or stray quote, comma or bracket."
    )


def _unwrapped(whole: dict[str, Any], known: Known) -> list[Any]:
    """The rows in a file that is one object: under a key such as "data", column by column, or the object itself."""
    parts = list(whole.values())
    if parts and all(isinstance(part, dict) and part and all(map(str.isdigit, part)) for part in parts):
        return [{name: part.get(index) for name, part in whole.items()} for index in parts[0]]
    if isinstance(whole.get("columns"), list) and _all_are(whole.get("data"), list):
        return [dict(zip(map(str, whole["columns"]), row, strict=False)) for row in whole["data"]]
    lists = [part for part in parts if _all_are(part, dict) and "role" not in part[0]]
    if len(lists) == 1 and sum(map(known, whole)) < 2 and "annotations" not in whole:
        return list(lists[0])
    return [whole]


def _all_are(values: Iterable[Any] | None, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(value, kind) for value in values)
