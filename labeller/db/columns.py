"""Reading a great many rows as a few long lists, which takes a fraction of the time of a tuple for each row."""

import json
from collections.abc import Sequence
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import Case, IntegerField, Q, QuerySet, When
from django.db.models.expressions import Combinable

from labeller.db.bulk import roomy_cache

# Columns as the database gave them, which take little memory until they are unpacked.
Packed = Sequence[str | None]
# SQLite joins 500 selects at most.
MAX_PARTS = 400


def flag(condition: Q) -> Case:
    """A column that is 1 where the condition holds, and otherwise 0."""
    return Case(When(condition, then=1), default=0, output_field=IntegerField())


def read_columns(rows: QuerySet[Any], *columns: str | Combinable) -> list[list[Any]]:
    """A list for each column of integers or text, aligned, in no particular order. Text is as it is stored."""
    return unpacked(read_packed([rows], *columns)[0])


def read_packed(parts: Sequence[QuerySet[Any]], *columns: str | Combinable) -> list[Packed]:
    """The same columns of each of several sets of rows, in one query."""
    if len(parts) > MAX_PARTS:
        return [*read_packed(parts[:MAX_PARTS], *columns), *read_packed(parts[MAX_PARTS:], *columns)]
    names = [f"column_{number}" for number in range(len(columns))]
    packed = dict[int, Packed]()
    gather = "json_agg({})::text" if connection.vendor == "postgresql" else "json_group_array({})"
    tables, selects, parameters = [], [], list[Any]()
    for place, rows in enumerate(parts):
        try:
            sql, part_parameters = rows.order_by().values_list(*columns).query.sql_with_params()
        except EmptyResultSet:
            continue
        tables.append(f"found_{place} ({', '.join(names)}) AS ({sql})")
        selects.append(f"SELECT {place}, {', '.join(map(gather.format, names))} FROM found_{place}")
        parameters += part_parameters
    if selects:
        with roomy_cache(), connection.cursor() as cursor:
            cursor.execute(f"WITH {', '.join(tables)} {' UNION ALL '.join(selects)}", parameters)
            packed = {row[0]: row[1:] for row in cursor.fetchall()}
    return [packed.get(place, [None] * len(columns)) for place in range(len(parts))]


def unpacked(columns: Packed) -> list[list[Any]]:
    return [json.loads(text or "[]") for text in columns]
