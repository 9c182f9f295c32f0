"""Files of text: their encoding, and whether they hold JSON or separated cells."""

import contextlib
from collections.abc import Iterator
from functools import partial
from itertools import filterfalse, islice, takewhile
from pathlib import Path
from typing import BinaryIO, TextIO

from labeller.errors import InvalidInput
from labeller.files.delimited import read_delimited
from labeller.files.json_rows import read_json, starts_json
from labeller.files.table import MEGABYTE, Known, Limits, Menus, Table, offering, quoted
from labeller.hints import with_option

BY_LINE = (".jsonl", ".ndjson")


def read_text(path: Path, limits: Limits, is_known: Known, *, encoding: str, sheet: str, separator: str) -> Table:
    sample, suffix = _beyond_ascii(path), path.suffix.lower()
    menus: Menus = {}
    if sample or encoding:
        menus["encoding"] = [encoding or _encoding(sample)]
    encoding = menus.get("encoding", ["utf-8"])[0]
    opened = partial(_opened, path, encoding)
    with offering(menus):
        with opened() as file:
            bracket = starts_json(file.read(4096))
        if suffix in (".json", *BY_LINE) or (bracket and suffix not in (".csv", ".tsv")):
            table = read_json(opened, path.stat().st_size, limits, is_known, sheet, by_line=suffix in BY_LINE)
        else:
            table = read_delimited(opened, path.stat().st_size, limits, is_known, separator)
    table.menus |= menus
    if sample and not encoding.lower().startswith("utf"):
        # Letters and not words, which could give away a label or a note.
        letters = sorted({letter for letter in sample.decode(encoding, "ignore") if not letter.isascii()})
        note = (
            f"The file was read as {encoding}, with characters such as {quoted(' '.join(letters[:20]))}. "
            "If they look wrong, choose another encoding."
        )
        table.notes.append(with_option(note, "--encoding cp1252", "encoding"))
    # Counting takes seconds, where importing up to the limit would take minutes.
    if _may_exceed(path, limits.rows, b"}" if table.format == "JSON" else b"\n\r") and any(
        islice(table.read(table), limits.rows, None)
    ):
        raise limits.too_many_rows()
    return table


def _beyond_ascii(path: Path) -> bytes:
    """The first lines that are not plain ASCII, which may be a long way in, and the file's opening as their context."""
    with path.open("rb") as file:
        if all(map(_is_plain, iter(partial(file.read, MEGABYTE), b""))):
            return b""
        file.seek(0)
        opening = list(takewhile(lambda line: _is_plain(line) and file.tell() < 1024, _lines(file)))
        file.seek(0)
        lines = list(islice(filterfalse(_is_plain, _lines(file)), 50))
    sample = b"".join(opening + lines)
    # After a line of ASCII, a NUL is the text's own and no sign of UTF-16.
    return sample.replace(b"\0", b"") if opening else sample


def _lines(file: BinaryIO) -> Iterator[bytes]:
    return iter(partial(file.readline, MEGABYTE), b"")


def _is_plain(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data


def _encoding(sample: bytes) -> str:
    import chardet

    return chardet.detect(sample, prefer_superset=True)["encoding"] or "utf-8"


@contextlib.contextmanager
def _opened(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        file = path.open(encoding=encoding, newline="")
    except (LookupError, ValueError):
        raise InvalidInput(f"There is no encoding called {quoted(encoding)}.") from None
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
            raise InvalidInput(
                f"The file was read as {encoding.replace('_', '-').upper()}, which fails at "
                f"{quoted(around.decode(encoding, 'replace'))}. "
                "Save all of it as UTF-8, or choose another encoding.",
                flag="--encoding cp1252",
                key="encoding",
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
