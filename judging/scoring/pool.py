"""The items that a rate is of: a whole project, or one import or split of it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from django.db.models import Exists, Max, OuterRef, QuerySet

from judging.results.thresholds import ALL, NEWEST
from judging.results.verdicts import encode
from labeller.errors import InvalidInput
from labeller.gold import unresolved
from labeller.items.strata import PICKED, Strata
from labeller.models import Import, Item, Project
from labeller.models.items import APPLICABLE
from labeller.models.projects import Dimension
from labeller.text.record_numbers import import_span
from metrics.arrays import Ints, Mask
from metrics.design import Design


class Stock:
    """Every item that can be judged on a dimension, as columns in order of primary key."""

    def __init__(self, dimension: Dimension) -> None:
        items = dimension.items.filter(APPLICABLE).order_by("pk")
        rows = list(items.values_list("pk", "source_import", "split", "gold", "model_a", "model_b", "group", "stratum"))
        keys, imports, splits, gold, model_a, model_b, groups, strata = zip(*rows, strict=True) if rows else ((),) * 8
        self.items: Ints = np.array(keys, dtype=np.int64)
        self.imports: Ints = np.array([one or 0 for one in imports], dtype=np.int64)
        self.splits = np.array(splits, dtype=object)
        self.groups: Ints = np.unique(np.array(groups, dtype=object), return_inverse=True)[1]
        self.gold = encode(dimension.scale, gold)
        self.unresolved: Mask = self.among(list(unresolved(dimension).values_list("pk", flat=True)))
        self.labelled: Mask = (self.gold >= 0) | self.unresolved
        self.model_a, self.model_b = np.array(model_a, dtype=object), np.array(model_b, dtype=object)
        self.strata = np.array(strata, dtype=object)
        self.picked: Mask = self.strata == PICKED
        self.nothing: Mask = np.zeros(len(rows), dtype=bool)

    def among(self, item_ids: list[int]) -> Mask:
        return np.isin(self.items, np.array(item_ids, dtype=np.int64))

    def design(self, rows: Mask) -> Design:
        """These rows' groups, with weights if they were drawn by verdict."""
        item_ids = self.items[rows].tolist()
        of_item = {pk: name for pk, name in zip(item_ids, self.strata[rows], strict=True) if name not in ("", PICKED)}
        return Strata(of_item, of_item).design(item_ids, self.groups[rows])

    def within(self, import_id: int | None, split: str, last_import: int | None = None) -> Mask:
        rows = (
            (self.imports >= import_id) & (self.imports <= (last_import or import_id)) if import_id else ~self.nothing
        )
        chosen: Mask = rows & (self.splits == split) if split else rows
        return chosen


@dataclass(frozen=True)
class Pool:
    """With `last_import`, it holds every import from `source_import` to that one. Pools can `share` one stock."""

    dimension: Dimension
    source_import: Import | None = None
    split: str = ""
    last_import: int | None = None
    share: Stock | None = field(default=None, compare=False)

    @cached_property
    def stock(self) -> Stock:
        return self.share or Stock(self.dimension)

    @property
    def project(self) -> Project:
        return self.dimension.project

    @cached_property
    def rows(self) -> Mask:
        return self.stock.within(self.import_id, self.split, self.last_import)

    @property
    def import_id(self) -> int | None:
        return self.source_import.pk if self.source_import else None

    @property
    def title(self) -> str:
        where = import_title(self.source_import) if self.source_import else "all imports"
        where = f"imports {self.import_id} to {self.last_import}" if self.last_import else where
        return where + (f", split {self.split}" if self.split else "")

    @property
    def query(self) -> dict[str, str]:
        """What chooses it in a URL: the same for the score's page and the list of items."""
        imports = f"{self.import_id}-{self.last_import}" if self.last_import else self.import_id
        return {name: str(value) for name, value in (("import", imports), ("split", self.split)) if value}


def import_title(record: Import) -> str:
    return f"import {record.pk}" + (f" ({record.name})" if record.name else "")


def imports_with_items(project: Project) -> QuerySet[Import]:
    """Newest first. An import that only brought labels is not one."""
    return project.imports.filter(Exists(Item.objects.filter(source_import=OuterRef("pk")))).order_by("-pk")


def import_to_score(dimension: Dimension) -> int | None:
    """The newest one with items that nobody has labelled, unless that is all the project holds."""
    unlabelled = dimension.items.filter(APPLICABLE, gold="", label_count=0)
    new: int | None = unlabelled.aggregate(new=Max("source_import"))["new"]
    return new if new and dimension.project.items.exclude(source_import=new).exists() else None


def choose_pool(dimension: Dimension, which: str = "", split: str = "") -> Pool:
    """`which` is "all", "newest", an import's number, a run of them such as "4-9", or a file's name."""
    which, record, last = which.strip() or ALL, None, None
    if span := import_span(which):
        which, last = str(span[0]), span[1]
    if which != ALL:
        imports = list(imports_with_items(dimension.project))
        record = next((one for one in imports if which in (NEWEST, str(one.pk), one.name)), None)
        if record is None and which != NEWEST:
            known = "".join(f", {import_title(one)}" for one in imports[:10])
            raise InvalidInput(f"No import {which!r} added items here. Choose from: {ALL}, {NEWEST}{known}.")
    pool = Pool(dimension, record, split, last)
    if split and not pool.rows.any():
        raise InvalidInput(f"No item is in {pool.title}.")
    return pool
