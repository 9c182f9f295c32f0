"""Excel workbooks."""

import contextlib
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

from labeller.errors import Refusal
from labeller.files.grid import HEADER_WITHIN, Line, find_header, rows_under
from labeller.files.table import Known, Limits, Rows, Table, quoted, size


def read_workbook(path: Path, limits: Limits, known: Known, sheet: str = "") -> Table:
    with _readable(), zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > limits.unpacked_bytes:
        raise Refusal(
            f"The workbook unpacks to {size(unpacked)}, and the limit is {size(limits.unpacked_bytes)}. "
            "Save it as CSV, or raise ADJUDICA_IMPORT_UNPACKED_BYTES."
        )
    with _opened(path, results=True) as book:
        headers = {
            page.title: find_header(list(islice(_lines(path, page), HEADER_WITHIN)), known) for page in book.worksheets
        }
    if sheet and sheet not in headers:
        raise Refusal(f"The workbook has no sheet {quoted(sheet)}. It has {', '.join(map(quoted, headers))}.")
    title = sheet or max(headers, key=lambda name: (headers[name].recognised, headers[name].width), default="")

    def read(table: Table) -> Rows:
        with _opened(path, results=False) as book:
            length = book[title].max_row
            for number, row in rows_under(headers[title], _lines(path, book[title]), ragged=True):
                table.done = min(1.0, number / length) if length else 0.0
                yield number, row

    table = Table("xlsx", limits, read)
    if others := [name for name, header in headers.items() if name != title and header.recognised >= 2]:
        table.notes.append(f"Only the sheet {quoted(title)} was read, not {', '.join(map(quoted, others))}.")
    return table


@contextlib.contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except Exception as error:  # A damaged workbook can fail inside zip, zlib, XML or openpyxl, in any way.
        raise Refusal("The file is not an xlsx workbook, or it is damaged. Save it again as xlsx or CSV.") from error


@contextlib.contextmanager
def _opened(path: Path, *, results: bool) -> Iterator[Any]:
    import openpyxl

    # Its warnings are about styles and drop-down lists, which an import does not read.
    warnings.filterwarnings("ignore", module="openpyxl")
    with _readable(), path.open("rb") as file:
        yield openpyxl.load_workbook(file, read_only=True, data_only=results, keep_links=False)


def _cells(page: Any) -> Iterator[tuple[int, tuple[Any, ...]]]:
    # Some writers record a wrong size, which would cut the sheet short.
    page.reset_dimensions()
    return enumerate(page.iter_rows(), 1)


def _lines(path: Path, page: Any) -> Iterator[Line]:
    """Each row's texts. A formula gives its saved result; with none, it is text that merely began with "="."""
    with contextlib.ExitStack() as stack:
        results = None
        for number, row in _cells(page):
            values = [cell.value for cell in row]
            if any(cell.data_type == "f" for cell in row):
                results = results or _cells(stack.enter_context(_opened(path, results=True))[page.title])
                saved = next(cells for place, cells in results if place == number)
                values = [
                    value if result.value is None and result.data_type == "n" else result.value
                    for value, result in zip(values, saved, strict=True)
                ]
            yield number, [_text(value) for value in values]


def _text(value: object) -> str:
    from openpyxl.utils.escape import unescape

    if isinstance(value, str):
        return str(unescape(value))
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, date | time):
        return value.isoformat()
    return "" if value is None else str(value)
