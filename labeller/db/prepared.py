"""Queries that are turned into SQL once.

Django takes ten times longer to build a small query than the database takes to answer it, and saving a label makes
about thirty. Only the SQL is kept: every call reads the database afresh.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache, wraps
from itertools import cycle
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Field, Model, QuerySet
from django.db.models.query import ModelIterable, get_related_populators  # type: ignore[attr-defined]

Row = TypeVar("Row")
Stored = TypeVar("Stored", bound=Model)
# A number, a time, plain text such as a token, None, or a list of primary keys or of such texts.
Argument = int | datetime | str | list[int] | list[str] | None
# Each length of list has SQL of its own.
MAX_LIST_LENGTH = 20


class _Position(Expression):
    """Stands for an argument, or for each entry of a list, while the SQL is made."""

    def __init__(self, place: int, size: int) -> None:
        super().__init__(Field())
        self.place, self.size = place, size

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        return ", ".join(["%s"] * self.size), [self] * self.size


def _with_words_written_in(sql: str, parameters: Sequence[Any]) -> tuple[str, list[Any]]:
    """SQLite plans a query afresh on every call if a parameter, such as 'open', decides whether an index applies."""
    words = [isinstance(parameter, str) and parameter.isidentifier() for parameter in parameters]
    marks = tuple(f"'{parameter}'" if word else "%s" for parameter, word in zip(parameters, words, strict=True))
    return sql.replace("%%", "%%%%") % marks, [
        parameter for parameter, word in zip(parameters, words, strict=True) if not word
    ]


class _Compiled:
    def __init__(self, queryset: QuerySet[Any, Any]) -> None:
        self.compiler: Any = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        self.sql, self.parameters = _with_words_written_in(*self.compiler.as_sql())
        self.converters = list(self.compiler.get_converters([column[0] for column in self.compiler.select]).items())
        self.model = queryset.model if queryset._iterable_class is ModelIterable else None
        self.attributes = [field.attname for field in queryset.model._meta.concrete_fields]
        self.related = get_related_populators(self.compiler.klass_info, self.compiler.select, DEFAULT_DB_ALIAS)

    def rows(self, arguments: list[list[Any]]) -> list[Any]:
        connection = connections[DEFAULT_DB_ALIAS]
        argument_cycles = list(map(cycle, arguments))
        values = [
            _plain(next(argument_cycles[parameter.place]), connection) if type(parameter) is _Position else parameter
            for parameter in self.parameters
        ]
        with connection.cursor() as cursor:
            cursor.execute(self.sql, values)
            return [self._read(list(row), connection) for row in cursor.fetchall()]

    def _read(self, row: list[Any], connection: Any) -> Any:
        for place, (converters, expression) in self.converters:
            for convert in converters:
                row[place] = convert(row[place], expression, connection)
        if self.model is None:
            return tuple(row)
        instance = self.model.from_db(DEFAULT_DB_ALIAS, self.attributes, row[: len(self.attributes)])
        for related in self.related:
            related.populate(row, instance)
        return instance


def _plain(value: Any, connection: Any) -> Any:
    return connection.ops.adapt_datetimefield_value(value) if isinstance(value, datetime) else value


def _listed(argument: Argument) -> list[Any]:
    if isinstance(argument, list):
        return argument
    return [argument]


def prepared(build: Callable[..., QuerySet[Any, Row]]) -> Callable[..., list[Row]]:
    """Make a function that builds a queryset give its rows instead: whole instances, or `values_list` tuples.

    It may only pass its arguments to filters. A long or empty list takes Django's usual way.
    """

    @cache
    def compiled(*sizes: int | None) -> _Compiled:
        return _Compiled(build(*(size and _Position(place, size) for place, size in enumerate(sizes))))

    @wraps(build)
    def rows(*arguments: Argument) -> list[Row]:
        listed = list(map(_listed, arguments))
        if not all(0 < len(values) <= MAX_LIST_LENGTH for values in listed):
            return list(build(*arguments))
        return compiled(*(None if values == [None] else len(values) for values in listed)).rows(listed)

    return rows


def first(rows: list[Row]) -> Row | None:
    return rows[0] if rows else None


def only(rows: list[Row], model: Any) -> Row:
    """As `get` would: a row that has gone raises the model's DoesNotExist."""
    if not rows:
        raise model.DoesNotExist
    return rows[0]


def set_fields(model: type[Model], ids: Sequence[int], **values: Any) -> None:
    """`model.objects.filter(pk__in=ids).update(**values)`, for plain values."""
    if not ids:
        return
    connection = connections[DEFAULT_DB_ALIAS]
    fields: list[Any] = [model._meta.get_field(name) for name in values]
    changes = ", ".join(f'"{field.column}" = %s' for field in fields)
    stored = [field.get_db_prep_save(value, connection) for field, value in zip(fields, values.values(), strict=True)]
    with connection.cursor() as cursor:
        sql = f"UPDATE {model._meta.db_table} SET {changes} WHERE id IN ({', '.join(['%s'] * len(ids))})"
        cursor.execute(sql, [*stored, *ids])


@cache
def _insertion(model: type[Model]) -> tuple[str, list[Any]]:
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    return f"INSERT INTO {model._meta.db_table} ({columns}) VALUES ({', '.join(['%s'] * len(fields))})", fields


def insert(instance: Stored) -> Stored:
    """`instance.save()`, for a new row with an automatic id."""
    connection = connections[DEFAULT_DB_ALIAS]
    sql, fields = _insertion(type(instance))
    stored = [field.get_db_prep_save(field.pre_save(instance, True), connection) for field in fields]
    returns = connection.features.can_return_columns_from_insert
    with connection.cursor() as cursor:
        cursor.execute(f"{sql} RETURNING id" if returns else sql, stored)
        instance.pk = cursor.fetchall()[0][0] if returns else cursor.lastrowid
    instance._state.adding, instance._state.db = False, DEFAULT_DB_ALIAS
    return instance


def insert_all(instances: Sequence[Stored]) -> None:
    """`bulk_create`, in one statement whose SQL is not built anew. Every instance gets its id."""
    if len(instances) < 2:
        for instance in instances:
            insert(instance)
        return
    connection, model = connections[DEFAULT_DB_ALIAS], type(instances[0])
    if len(instances) > MAX_LIST_LENGTH or not connection.features.can_return_rows_from_bulk_insert:
        model._default_manager.bulk_create(instances)
        return
    sql, fields = _insertion(model)
    stored = [
        field.get_db_prep_save(field.pre_save(record, True), connection) for record in instances for field in fields
    ]
    with connection.cursor() as cursor:
        further_rows = f", ({_marks(len(fields))})" * (len(instances) - 1)
        cursor.execute(f"{sql}{further_rows} RETURNING id", stored)
        for instance, (pk,) in zip(instances, sorted(cursor.fetchall()), strict=True):
            instance.pk, instance._state.adding, instance._state.db = pk, False, DEFAULT_DB_ALIAS


def upsert_all(instances: Sequence[Stored], *, key: str, names: Sequence[str]) -> None:
    """`bulk_create` that updates these fields where a row has this `key`. The instances are given no ids."""
    if not instances:
        return
    connection, model = connections[DEFAULT_DB_ALIAS], type(instances[0])
    fields: list[Any] = [field for field in model._meta.concrete_fields if field.name == key or not field.primary_key]
    values = [(field, getattr(record, field.attname)) for record in instances for field in fields]
    if len(instances) > MAX_LIST_LENGTH or any(isinstance(value, Expression) for _, value in values):
        model._default_manager.bulk_create(instances, update_conflicts=True, unique_fields=[key], update_fields=names)
        return
    columns = {field.name: f'"{field.column}"' for field in fields}
    rows = ", ".join([f"({_marks(len(fields))})"] * len(instances))
    changes = ", ".join(f"{columns[name]} = excluded.{columns[name]}" for name in names)
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {model._meta.db_table} ({', '.join(columns.values())}) VALUES {rows} "
            f"ON CONFLICT ({columns[key]}) DO UPDATE SET {changes}",
            [field.get_db_prep_save(value, connection) for field, value in values],
        )


def _marks(count: int) -> str:
    return ", ".join(["%s"] * count)
