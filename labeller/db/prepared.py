"""Queries that are turned into SQL once.

Django takes ten times longer to build a small query than the database takes to answer it, and saving a label makes
about thirty. Only the SQL is kept: every call reads the database afresh.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, wraps
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Field, Model, QuerySet
from django.db.models.base import ModelState
from django.db.models.query import ModelIterable, get_related_populators  # type: ignore[attr-defined]

from labeller.db.cursors import quick_cursor

Row = TypeVar("Row")
Stored = TypeVar("Stored", bound=Model)
# A number, a time, plain text such as a token, None, or a list of primary keys or of such texts.
Argument = int | datetime | str | list[int] | list[str] | None
# Each length of list has SQL of its own.
MAX_LIST_LENGTH = 20
_PREPARED_SIZES = {None, *range(1, MAX_LIST_LENGTH + 1)}


@dataclass(frozen=True)
class _Entry:
    """A parameter that comes from the argument in this place, and from this index if that is a list."""

    place: int
    index: int


class _Position(Expression):
    """Stands for an argument, or for each entry of a list, while the SQL is made."""

    def __init__(self, place: int, size: int) -> None:
        super().__init__(Field())
        self.entries = [_Entry(place, index) for index in range(size)]

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        return ", ".join(["%s"] * len(self.entries)), list(self.entries)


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
        self.entries = [(at, entry) for at, entry in enumerate(self.parameters) if isinstance(entry, _Entry)]
        self.converters = list(self.compiler.get_converters([column[0] for column in self.compiler.select]).items())
        self.model = queryset.model if queryset._iterable_class is ModelIterable else None
        self.related = get_related_populators(self.compiler.klass_info, self.compiler.select, DEFAULT_DB_ALIAS)

    def rows(self, arguments: Sequence[Argument]) -> list[Any]:
        cursor, values = quick_cursor(), self.parameters.copy()
        for at, entry in self.entries:
            value: Any = arguments[entry.place]
            if isinstance(value, list):
                value = value[entry.index]
            elif isinstance(value, datetime):
                value = cursor.db.ops.adapt_datetimefield_value(value)
            values[at] = value
        cursor.execute(self.sql, values)
        if self.model is None and not self.converters:
            return list(cursor)
        return [self._read(list(row), cursor.db) for row in list(cursor)]

    def _read(self, row: list[Any], connection: Any) -> Any:
        for place, (converters, expression) in self.converters:
            for convert in converters:
                row[place] = convert(row[place], expression, connection)
        if self.model is None:
            return tuple(row)
        instance = stored_instance(self.model, row)
        for related in self.related:
            related.populate(row, instance)
        return instance


@cache
def _attributes(model: type[Model]) -> list[str]:
    return [field.attname for field in model._meta.concrete_fields]


def stored_instance(model: type[Stored], row: Sequence[Any]) -> Stored:
    """`model.from_db`, for a row that begins with all its columns. It is made as unpickling makes one."""
    instance, state = model.__new__(model), ModelState()
    state.adding, state.db = False, DEFAULT_DB_ALIAS
    vars(instance).update(zip(_attributes(model), row, strict=False), _state=state)
    return instance


def _size(argument: Argument) -> int | None:
    if isinstance(argument, list):
        return len(argument)
    return None if argument is None else 1


def prepared(build: Callable[..., QuerySet[Any, Row]]) -> Callable[..., list[Row]]:
    """Make a function that builds a queryset give its rows instead: whole instances, or `values_list` tuples.

    It may only pass its arguments to filters. A long or empty list takes Django's usual way.
    """

    @cache
    def compiled(*sizes: int | None) -> _Compiled:
        return _Compiled(build(*(size and _Position(place, size) for place, size in enumerate(sizes))))

    @wraps(build)
    def rows(*arguments: Argument) -> list[Row]:
        sizes = tuple(map(_size, arguments))
        if _PREPARED_SIZES.issuperset(sizes):
            return compiled(*sizes).rows(arguments)
        return list(build(*arguments))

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
    cursor = quick_cursor()
    fields: list[Any] = [model._meta.get_field(name) for name in values]
    changes = ", ".join(f'"{field.column}" = %s' for field in fields)
    stored = [field.get_db_prep_save(value, cursor.db) for field, value in zip(fields, values.values(), strict=True)]
    cursor.execute(f"UPDATE {model._meta.db_table} SET {changes} WHERE id IN ({_marks(len(ids))})", [*stored, *ids])


@cache
def _insertion(model: type[Model]) -> tuple[str, list[Any]]:
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    return f"INSERT INTO {model._meta.db_table} ({columns}) VALUES ({', '.join(['%s'] * len(fields))})", fields


def insert(instance: Stored) -> Stored:
    """`instance.save()`, for a new row with an automatic id."""
    cursor = quick_cursor()
    sql, fields = _insertion(type(instance))
    stored = [field.get_db_prep_save(field.pre_save(instance, True), cursor.db) for field in fields]
    if cursor.db.vendor == "sqlite":
        cursor.execute(sql, stored)
        instance.pk = cursor.lastrowid
    else:
        cursor.execute(f"{sql} RETURNING id", stored)
        [(instance.pk,)] = cursor.fetchall()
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
