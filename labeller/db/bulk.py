"""Writing many rows at once, several times faster than making a model instance for each."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import connection, transaction
from django.db.models import Func, IntegerField, Model, QuerySet, Sum

from labeller.db.batches import batches
from labeller.db.cursors import quick_cursor
from labeller.fields import map_text, storable

_CONSTANTS = {None: "NULL", False: "0", True: "1", "": "''"}
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def is_postgresql() -> bool:
    return connection.vendor == "postgresql"


def json_text(value: Any) -> str:
    """A value as an AnyJSONField stores it."""
    text = _encode(value)
    return text if text.isascii() and "\\u0000" not in text else _encode(map_text(value, storable))


def execute(sql: str, parameters: Sequence[Any] | dict[str, Any] = ()) -> int:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return int(cursor.rowcount)


def reserve_ids(model: type[Model], count: int) -> range:
    """Consecutive primary keys that nothing else will take."""
    table = model._meta.db_table
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        if is_postgresql():
            # Between nextval and setval, another import would be given ids from the same range.
            cursor.execute("SELECT pg_advisory_xact_lock(%s::regclass::oid::bigint)", [table])
            sequence = "pg_get_serial_sequence(%(table)s, 'id')"
            cursor.execute(
                f"SELECT setval({sequence}, nextval({sequence}) + %(more)s)", {"table": table, "more": count - 1}
            )
        else:
            if not execute("UPDATE sqlite_sequence SET seq = seq + %s WHERE name = %s", [count, table]):
                cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, count])
            cursor.execute("SELECT seq FROM sqlite_sequence WHERE name = %s", [table])
        last = cursor.fetchone()[0]
    return range(last - count + 1, last + 1)


def insert(model: type[Model], columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """The values must be as the database holds them: text through `storable`, and JSON through `json_text`."""
    target = f"{model._meta.db_table} ({', '.join(map(connection.ops.quote_name, columns))})"
    with connection.cursor() as cursor:
        if is_postgresql():
            with connection.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        elif rows:
            marks, bound_rows = _with_constants_written_in(rows)
            cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join(marks)})", bound_rows)


def _with_constants_written_in(rows: Sequence[Sequence[Any]]) -> tuple[list[str], list[tuple[Any, ...]]]:
    """The SQL for each column, and the values left to bind. Python's sqlite3 is slow to bind None and booleans."""
    marks, bound_columns = [], []
    for values in zip(*rows, strict=True):
        constant = _CONSTANTS.get(values[0]) if isinstance(values[0], bool | str | None) else None
        if constant and values.count(values[0]) == len(values):
            marks.append(constant)
        else:
            marks.append("%s")
            bound_columns.append(values)
    return marks, list(zip(*bound_columns, strict=True)) or [()] * len(rows)


def update(model: type[Model], columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Each row is its new values, as for `insert`, and then its primary key."""
    changes = ", ".join(f"{connection.ops.quote_name(column)} = %s" for column in columns)
    with connection.cursor() as cursor:
        cursor.executemany(f"UPDATE {model._meta.db_table} SET {changes} WHERE id = %s", rows)


def delete(rows: QuerySet[Any]) -> int:
    """Delete in one statement, without loading the rows. Whatever refers to them must go in the same transaction."""
    sql, parameters = rows.values("pk").query.sql_with_params()
    return execute(f"DELETE FROM {rows.model._meta.db_table} WHERE id IN ({sql})", parameters)


def total_length(column: str) -> Sum:
    """The number of entries in a column of JSON lists."""
    function = "jsonb_array_length" if is_postgresql() else "json_array_length"
    return Sum(Func(column, function=function, output_field=IntegerField()))


@contextmanager
def roomy_cache() -> Iterator[None]:
    """SQLite's usual 2 MB of cache cannot hold the indexes that a big import writes, or a report reads, all over."""
    if is_postgresql():
        yield
        return
    with connection.cursor() as cursor:
        usual = cursor.execute("PRAGMA cache_size").fetchone()[0]
    execute("PRAGMA cache_size = -65536")
    try:
        yield
    finally:
        execute(f"PRAGMA cache_size = {usual}")


def upsert(model: type[Model], keys: Sequence[str], columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Each row is its unique `keys` and then its plain values. A new row's other columns take their `db_default`."""
    names = ", ".join(f'"{name}"' for name in (*keys, *columns))
    changes = ", ".join(f'"{name}" = excluded."{name}"' for name in columns)
    for batch in batches(rows, 100):
        values = ", ".join([f"({', '.join(['%s'] * len(batch[0]))})"] * len(batch))
        quick_cursor().execute(
            f"INSERT INTO {model._meta.db_table} ({names}) VALUES {values} "
            f"ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {changes}",
            [value for row in batch for value in row],
        )
