"""Slices: the parts of a project that figures are broken down by, and the filters that open their items."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

from django.db import connection
from django.db.models import BooleanField, Case, F, Func, Q, QuerySet, TextField, Value, When
from django.db.models.functions import Cast, Greatest, Least
from django.db.models.lookups import Exact, IContains, LessThan, LessThanOrEqual

from labeller.db.batches import among
from labeller.db.columns import read_columns
from labeller.db.scanning import scanned
from labeller.errors import InvalidInput
from labeller.fields import map_text, restored, storable
from labeller.models import Item, Project
from metrics.bands import RATIO_BANDS, TRAP_RATIO, WIDE_RATIO, WIDEST_RATIO

# A column with more values than this, or with longer ones, holds ids or free text and divides nothing.
MAX_VALUES = 30
MAX_VALUE_LENGTH = 80
MAX_DEPTH = 5
READ_FOR_SPELLINGS = 2000
LONG_NUMBER = 17

LENGTHS = ("under 200", "200 to 999", "1,000 to 3,999", "4,000 and over")


@dataclass(frozen=True)
class Slice:
    """`query` is the query string of the items page that lists it. A pair is in the slices of both its models."""

    by: str
    value: str
    query: dict[str, str]
    item_ids: list[int]

    @property
    def title(self) -> str:
        return f"{self.by}: {self.value}"


def length_title(project: Project) -> str:
    return "Length ratio" if project.is_pair else "Length in characters"


def length_bands(project: Project) -> tuple[str, ...]:
    return RATIO_BANDS if project.is_pair else LENGTHS


def _length_band(project: Project) -> Case:
    """For a pair, how many times longer one answer is than the other. For a single answer, its characters."""
    long, short = Greatest("length_a", "length_b"), Least("length_a", "length_b")
    tests: list[Any] = [Q(length_a__lt=200), Q(length_a__lt=1000), Q(length_a__lt=4000)]
    if project.is_pair:
        alike = Q(LessThan(long * 10, short * round(TRAP_RATIO * 10))) | Q(length_a=F("length_b"))
        tests = [alike, LessThan(long, short * WIDE_RATIO), LessThanOrEqual(long, short * WIDEST_RATIO)]
    *bands, last = length_bands(project)
    return Case(*(When(test, then=Value(band)) for test, band in zip(tests, bands, strict=True)), default=Value(last))


def of_length(project: Project, band: str) -> Q:
    if band not in length_bands(project):
        raise InvalidInput(f"There is no length {band!r}. Choose from: {'; '.join(length_bands(project))}.")
    return Q(Exact(_length_band(project), band))


def of_model(name: str) -> Q:
    return Q(model_a=name) | Q(model_b=name)


def column_text(value: Any) -> str:
    """A metadata column's value as it is shown and filtered by, whether the file held 3, 3.0 or "3"."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class _Holds(Func):
    """On SQLite, whose JSON paths cannot name every key, and where Django has no `contains`."""

    output_field = BooleanField()

    def __init__(self, path: list[str], value: Any) -> None:
        super().__init__("meta")
        self.path, self.value = path, value

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **kwargs: Any) -> tuple[str, list[Any]]:
        meta, _ = compiler.compile(self.source_expressions[0])
        if isinstance(self.value, bool):
            test, value = "{0}.type = %s", json.dumps(self.value)
        elif isinstance(self.value, str):
            test, value = "{0}.atom = %s", storable(self.value)
        else:
            test, value = "{0}.type IN ('integer', 'real') AND {0}.atom = %s", self.value
        inside = "json_each(CASE WHEN j{}.type = '{}' THEN j{}.value END)"
        last = len(self.path) - 1
        tables = [f"json_each({meta}) j0", *(f"{inside.format(n, 'object', n)} j{n + 1}" for n in range(last))]
        keys = " AND ".join(f"j{n}.key = %s" for n in range(last + 1))
        listed = f"EXISTS (SELECT 1 FROM {inside.format(last, 'array', last)} one WHERE {test.format('one')})"
        sql = f"EXISTS (SELECT 1 FROM {', '.join(tables)} WHERE {keys} AND ({test.format(f'j{last}')} OR {listed}))"
        parameters = [*map(storable, self.path), value, value]
        if not isinstance(self.value, str):
            return sql, parameters
        # Looking for the bare text first spares parsing most items' JSON. It may be stored with or without escapes.
        spellings = sorted({json.dumps(value), json.dumps(value, ensure_ascii=False)})
        written = " OR ".join([f"instr({meta}, %s)"] * len(spellings))
        return f"(({written}) AND {sql})", [*spellings, *parameters]


def _paths(name: str) -> list[list[str]]:
    """Every way to read a dotted name, since a key may hold dots itself."""
    first, *rest = name.split(".", MAX_DEPTH - 1)
    paths = [[first]]
    for part in rest:
        paths = [longer for path in paths for longer in ([*path[:-1], f"{path[-1]}.{part}"], [*path, part])]
    return paths


def _contains(path: list[str], value: Any) -> Q:
    nested = (reduce(lambda inner, key: {key: inner}, path[::-1], leaf) for leaf in (value, [value]))
    return Q(*(Q(meta__contains=document) for document in nested), _connector=Q.OR)


def _values(text: str) -> list[Any]:
    """What a column may hold where it is shown as this text."""
    try:
        typed = json.loads(text[:MAX_VALUE_LENGTH])
    except ValueError:
        return [text]
    if isinstance(typed, int | float) and math.isfinite(typed) and abs(typed) < 2**63 and column_text(typed) == text:
        return [text, typed]
    return [text]


def of_column(name: str, text: str) -> Q:
    """A dotted name reaches into nested values, and a list holds each of its members."""
    holds = _Holds if connection.vendor == "sqlite" else _contains
    return Q(*(holds(path, value) for path in _paths(name) for value in _values(text)), _connector=Q.OR)


def of_typed_column(project: Project, name: str, text: str) -> Q:
    """`of_column` for what a person typed. If no item has it in that very case, any other case will do."""
    exact, items = of_column(name, text), project.items.all()
    mentions = Q()
    if text.isascii() and json.dumps(text) == f'"{text}"':  # Any other text may be stored with escapes.
        mentions = Q(IContains(Cast("meta", TextField()), text))
    # On SQLite this costs no more than the exact test, and serves for both. A long number is stored with an exponent.
    if mentions and connection.vendor == "sqlite" and (len(text) < LONG_NUMBER or _values(text) == [text]):
        item_ids = list(scanned(project, mentions).values_list("pk", flat=True)[: READ_FOR_SPELLINGS + 1])
        if len(item_ids) <= READ_FOR_SPELLINGS:
            items = Item.objects.filter(among(item_ids))
            if matches := list(items.filter(exact).values_list("pk", flat=True)):
                return among(matches)
    if items.filter(exact).exists():
        return exact
    wanted = (name.casefold(), text.casefold())
    spellings = {
        (column, value)
        for meta in items.filter(mentions).order_by("pk").values_list("meta", flat=True)[:READ_FOR_SPELLINGS]
        for column, value in _cells(meta)
        if (column.casefold(), value.casefold()) == wanted
    }
    return Q(Q(pk__in=[]), *(of_column(*spelling) for spelling in sorted(spellings)), _connector=Q.OR)


def _cells(meta: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each dotted name and value that `of_column` would find in this metadata."""
    for key, value in meta.items():
        if isinstance(value, dict):
            yield from _cells(value, f"{prefix}{key}.")
            continue
        members = value if isinstance(value, list) else [value]
        yield from ((prefix + key, column_text(member)) for member in members)


def slices_of(project: Project, items: QuerySet[Item]) -> list[Slice]:
    """These items by source model, by length and by each metadata column, wherever that divides them. One query."""
    models: dict[str, list[int]] = defaultdict(list)
    lengths: dict[str, list[int]] = defaultdict(list)
    columns: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    pks, models_a, models_b, bands, metas = read_columns(
        items, "pk", "model_a", "model_b", _length_band(project), Cast("meta", TextField())
    )
    # Most items share their metadata columns with many others.
    read = lru_cache(10_000)(lambda meta: map_text(json.loads(meta), restored).items())
    for pk, model_a, model_b, band, meta in sorted(zip(pks, models_a, models_b, bands, metas, strict=True)):
        if model_a:
            models[restored(model_a)].append(pk)
        if model_b and model_b != model_a:
            models[restored(model_b)].append(pk)
        lengths[band].append(pk)
        for name, value in read(meta):
            if len(columns[name]) <= MAX_VALUES and not isinstance(value, list | dict) and value not in (None, ""):
                columns[name][column_text(value)].append(pk)
    bands = [band for band in length_bands(project) if band in lengths]
    kinds = [
        [Slice("Model", model, {"model": model}, ids) for model, ids in sorted(models.items())],
        [Slice(length_title(project), band, {"band": band}, lengths[band]) for band in bands],
        *(
            [Slice(name, value, {"column": name, "value": value}, ids) for value, ids in sorted(values.items())]
            for name, values in sorted(columns.items())
            if len(values) <= MAX_VALUES and all(len(value) <= MAX_VALUE_LENGTH for value in values)
        ),
    ]
    return [slice_ for slices in kinds if _divides(slices, sum(map(len, lengths.values()))) for slice_ in slices]


def _divides(slices: list[Slice], items: int) -> bool:
    sizes = [len(slice_.item_ids) for slice_ in slices]
    return len(sizes) > 1 and max(sizes) > 1 and min(sizes) < items
