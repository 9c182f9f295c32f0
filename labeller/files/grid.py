"""From a grid of cells, in a CSV file or a worksheet, to rows under a header."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from labeller.errors import Refusal
from labeller.files import cells
from labeller.files.table import Known, Rows, quoted

Line = tuple[int, list[str]]
HEADER_WITHIN = 30


class Header(NamedTuple):
    recognised: int
    width: int
    number: int
    cells: list[str]

    @property
    def merit(self) -> tuple[int, bool, int, int]:
        """For choosing among separators or sheets: known names, then being a table at all, then coming first."""
        return self.recognised, self.width > 1, -self.number, self.width


def find_header(lines: Sequence[Line], known: Known) -> Header:
    """The row that names most of the columns we know; failing that, the first that is wider than a title."""
    found = [
        Header(len({cell for cell in row if known(cell)}), sum(bool(cell.strip()) for cell in row), number, row)
        for number, row in lines
    ]
    if not found:
        return Header(0, 0, 0, [])
    best = max(found, key=lambda header: header.recognised)
    if best.recognised >= 2:
        return best
    widest = max(header.width for header in found)
    return next(header for header in found if 2 * header.width > widest or not widest)


def rows_under(header: Header, lines: Iterable[Line], *, ragged: bool) -> Rows:
    """Each row below the header. A worksheet is `ragged`: it leaves out empty cells, and may have notes at the side."""
    names = _names(header)
    unnamed = set(names) - set(named(header))
    width = len(names)
    for number, row in lines:
        if number <= header.number or row == header.cells or not any(map(str.strip, row)):
            continue
        if any(cells.JOINER in cell for cell in row):
            row = _restored(number, row)
        if len(row) > width and not ragged and any(map(str.strip, row[width:])):
            raise Refusal(
                f"Row {number} has {len(row)} cells but the header has {width}; the last is {quoted(row[-1])}. "
                "Put double quotes around any text that holds the separator."
            )
        if ragged:
            row = row + [""] * (width - len(row))
        values = dict(zip(names, row, strict=False))
        for name in unnamed:
            if not values.get(name, "").strip():
                values.pop(name, None)
        if ragged:
            values |= {f"column {place}": cell for place, cell in enumerate(row[width:], width + 1) if cell.strip()}
        yield number, values


def named(header: Header) -> list[str]:
    return [name for name, cell in zip(_names(header), header.cells, strict=True) if cell.strip()]


def _restored(number: int, row: list[str]) -> list[str]:
    try:
        return cells.restore_row(row)
    except Refusal as refusal:
        raise Refusal(f"Row {number}: {refusal}") from None


def _names(header: Header) -> list[str]:
    names = [cells.unescape(cell).strip() or f"column {place}" for place, cell in enumerate(header.cells, 1)]
    for name, count in Counter(names).items():
        if count > 1:
            raise Refusal(f"Row {header.number} names {count} columns {quoted(name)}. Give each its own name.")
    return names
