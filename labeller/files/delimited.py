"""CSV and its relatives."""

import contextlib
import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

from labeller.errors import InvalidInput
from labeller.files.grid import HEADER_WITHIN, Header, Line, find_header, named, passed_over, rows_under
from labeller.files.table import MEGABYTE, Known, Limits, Opener, Rows, Table, menu, offering, quoted

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|"}
MAX_COLUMNS = 16_384

_FENCE = re.compile(r"```\w*\s*")


def read_delimited(opened: Opener, total: int, limits: Limits, known: Known, chosen: str) -> Table:
    """`chosen` is a name in SEPARATORS, or empty for the one that fits best."""
    # The setting is shared by the whole process, so it is only ever raised; each field is measured again later.
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.field_bytes))
    if chosen and chosen not in SEPARATORS:
        raise InvalidInput(f"There is no separator {quoted(chosen)}. Choose one of {', '.join(SEPARATORS)}.")
    chosen = chosen or max(SEPARATORS, key=lambda name: _merit(_top(opened, SEPARATORS[name], limits), known))
    separator, menus = SEPARATORS[chosen], {"separator": menu(chosen, SEPARATORS)}
    header = find_header(first := _top(opened, separator, limits), known)
    padded = header.width > 1 and all(cell.startswith(" ") for cell in header.cells[1:] if cell)

    def read(table: Table) -> Rows:
        with opened() as file:
            lines = _lines(file, separator, limits, padded=padded)
            top = next((Header(0, 0, *line) for line in lines if line[0] >= header.number), header)
            for number, row in rows_under(top, lines, ragged=False):
                if number % 256 == 0:
                    table.done = file.buffer.tell() / total
                yield number, row

    with offering(menus):
        names = named(header)
    return Table("TSV" if separator == "\t" else "CSV", limits, read, names, passed_over(header, first), menus=menus)


def _top(opened: Opener, separator: str, limits: Limits) -> list[Line]:
    """The rows among which the header is sought. A fault in them is reported when the file is read in earnest."""
    lines: list[Line] = []
    with opened() as file, contextlib.suppress(InvalidInput):
        lines.extend(islice(_lines(file, separator, limits, strict=False), HEADER_WITHIN))
    return lines


def _merit(lines: list[Line], known: Known) -> tuple[int, float, int, int]:
    """Of a separator: known names, then the share of rows that it cuts as it cuts the header, then an early header."""
    header = find_header(lines, known)
    fits = [len(row) == len(header.cells) for _, row in lines if any(map(str.strip, row))]
    return header.recognised, sum(fits) / len(fits) if header.width > 1 else 0, -header.number, header.width


def _lines(
    file: TextIO, separator: str, limits: Limits, *, padded: bool = False, strict: bool = True
) -> Iterator[Line]:
    """Rows as a spreadsheet would number them."""
    number = length = separators = 0

    def bounded() -> Iterator[str]:
        nonlocal length, separators
        while line := file.readline(limits.row_characters):
            length, separators = length + len(line), separators + line.count(separator)
            if length >= limits.row_characters:
                raise limits.too_long(f"Row {number + 1}")
            if separators > 2 * max(MEGABYTE, limits.field_bytes):
                raise _too_wide(number + 1)
            yield line

    try:
        for row in csv.reader(bounded(), delimiter=separator, skipinitialspace=padded, strict=strict):
            number, length, separators = number + 1, 0, 0
            if len(row) > MAX_COLUMNS:
                raise _too_wide(number)
            if len(row) != 1 or not _FENCE.fullmatch(row[0]):
                yield number, row
    except csv.Error as error:
        if "field limit" in str(error):
            raise InvalidInput(
                f"{limits.too_long(f'Row {number + 1}')} A quote that is never closed does this too."
            ) from None
        raise InvalidInput(
            f"Row {number + 1}: a cell opens with a double quote but does not end with one. "
            'Put quotes around the whole cell and write each quote inside it twice ("").'
        ) from None


def _too_wide(number: int) -> InvalidInput:
    return InvalidInput(
        f"Row {number} has more than {MAX_COLUMNS:,} cells. Check that its lines were not run together."
    )
