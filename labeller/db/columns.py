"""Reading a great many rows as a few long lists, which takes a fraction of the time of a tuple for each row."""

import json
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import QuerySet
from django.db.models.expressions import Combinable


def read_columns(rows: QuerySet[Any], *columns: str | Combinable) -> list[list[Any]]:
    """A list for each column of integers or text, aligned, in no particular order. Text is as it is stored."""
    try:
        sql, parameters = rows.order_by().values_list(*columns).query.sql_with_params()
    except EmptyResultSet:
        return [[] for _ in columns]
    names = [f"column_{number}" for number in range(len(columns))]
    gather = "json_agg({})::text" if connection.vendor == "postgresql" else "json_group_array({})"
    with connection.cursor() as cursor:
        lists = ", ".join(map(gather.format, names))
        cursor.execute(f"WITH found ({', '.join(names)}) AS ({sql}) SELECT {lists} FROM found", parameters)
        return [json.loads(text or "[]") for text in cursor.fetchone()]
