"""Parquet files."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from labeller.errors import Refusal
from labeller.files.table import MEGABYTE, Limits, Row, Rows, Table, quoted

BATCH_ROWS = 128
# Marks a column of our own whose values, being nested or of mixed types, are written as JSON text.
HOLDS_JSON = {b"adjudica": b"json"}


def read_parquet(path: Path, limits: Limits) -> Table:
    with _opened(path) as file:
        facts = file.metadata
    if facts.num_rows > limits.rows:
        raise limits.too_many_rows()
    first = 1
    for group in map(facts.row_group, range(facts.num_row_groups)):
        for column in map(group.column, range(group.num_columns)):
            # Seen from the footer, before a small file can unpack into a huge value.
            if column.total_uncompressed_size > column.num_values * limits.field_bytes + MEGABYTE:
                raise limits.too_long(f"Row {first} or after, column {quoted(column.path_in_schema)}")
        first += group.num_rows

    def read(table: Table) -> Rows:
        number = 0
        with _opened(path) as file:
            coded = [field.name for field in file.schema_arrow if HOLDS_JSON.items() <= (field.metadata or {}).items()]
            for group in range(file.num_row_groups):
                for batch in file.iter_batches(BATCH_ROWS, row_groups=[group], use_threads=False):
                    yield from enumerate((_decoded(row, coded) for row in batch.to_pylist()), number + 1)
                    number += batch.num_rows
                    table.done = number / max(facts.num_rows, 1)

    return Table("Parquet", limits, read)


def _decoded(row: Row, coded: list[str]) -> Row:
    return row | {name: json.loads(row[name]) for name in coded if isinstance(row[name], str)} if coded else row


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    try:
        with path.open("rb") as source:
            yield pyarrow.parquet.ParquetFile(source, buffer_size=MEGABYTE, pre_buffer=False)
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError, RecursionError) as error:
        raise Refusal("The Parquet file is damaged or incomplete. Export it again.") from error
