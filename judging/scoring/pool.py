"""The items that a rate is of: a whole project, or one import or split of it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce
from numpy.typing import ArrayLike

from judging.results.audits import unshaped_gold
from judging.results.thresholds import ALL, NEWEST
from judging.results.verdicts import encode
from labeller.agreement.criteria import checklists_of
from labeller.db.batches import among
from labeller.db.columns import flag, read_columns
from labeller.db.words import Words
from labeller.errors import InvalidInput
from labeller.gold import skipped, unresolved_splits
from labeller.items.basis import basis_of
from labeller.models import Import, Item, Project, Source
from labeller.models.items import APPLICABLE, UNJUDGED
from labeller.models.projects import Dimension
from labeller.text.record_numbers import import_span
from metrics import codes
from metrics.arrays import Ints, Mask, numbered


class Stock:
    """Every item that a rate on a dimension can be of, as columns in order of primary key.

    Those that people found not applicable are among them: they show to how many of the unlabelled the rate applies.
    So are those excluded at a judge's prompting, which `original_gold` puts back. It has no gold for an item that
    was first labelled in sight of a verdict.
    """

    def __init__(self, dimension: Dimension) -> None:
        original = unshaped_gold(dimension)
        excluded = Q(gold_source=Source.EXCLUDED)
        items = dimension.regular_items.filter(~excluded | among(original), redacted=False)
        numbers = ("pk", Coalesce("source_import", 0), flag(UNJUDGED), flag(excluded), flag(~Q(defect="")))
        columns = read_columns(items, *numbers, "split", "gold", "model_a", "model_b", "group", "stratum")
        table = np.array(columns[: len(numbers)], dtype=np.int64)
        rows = np.argsort(table[0])
        self.checklists = checklists_of(table[0]) if dimension.checklist else None
        if self.checklists:
            rows = rows[np.isin(table[0, rows], self.checklists.items)]
        keys, imports, inapplicable, is_excluded, planted = table[:, rows]
        splits, gold, model_a, model_b, groups, strata = (Words.of(column)[rows] for column in columns[len(numbers) :])
        self.items: Ints = keys
        self.imports: Ints = imports
        self.splits, self.strata = splits.texts, strata.texts
        self.model_a, self.model_b = model_a.texts, model_b.texts
        self.groups: Ints = numbered(groups.numbers)[1]
        self.gold = encode(dimension.scale, gold.texts)
        self.original_gold = encode(dimension.scale, map(original.get, keys.tolist(), gold.texts))
        self.nothing: Mask = np.zeros(len(rows), dtype=bool)
        self.unresolved = self.among(list(unresolved_splits(dimension)))
        self.skipped = self.among(list(skipped(dimension).order_by().values_list("pk", flat=True)))
        self.inapplicable: Mask = inapplicable > 0
        # These are among the inapplicable, and have only original gold.
        self.excluded: Mask = is_excluded > 0
        self.labelled: Mask = (self.gold >= 0) | self.unresolved | self.inapplicable
        self.basis = basis_of(dimension)
        self._planted: Mask = planted > 0

    def among(self, item_ids: ArrayLike) -> Mask:
        """The mask of the items with these primary keys."""
        return np.isin(self.items, np.asarray(item_ids, dtype=np.int64))

    def marked(self, in_basis: Mask) -> Mask:
        """A mask over the basis's items, laid over these."""
        return self.among(self.basis.record.items[in_basis])

    @cached_property
    def output(self) -> Mask:
        """The product's real output: all but planted items and test sets. Being labelled takes no item out of it."""
        record = self.basis.record
        planted = self._planted & ~self.marked(record.selection.declared)
        return ~self.marked(record.test_set) & ~planted

    def answers(self, gold: Ints) -> Ints:
        """A reading of gold as a rate takes it, with "not applicable" as an answer of its own."""
        return np.where((gold < 0) & self.inapplicable, codes.NOT_APPLICABLE, gold)

    def within(self, import_id: int | None, split: str, last_import: int | None = None) -> Mask:
        rows = (
            (self.imports >= import_id) & (self.imports <= (last_import or import_id)) if import_id else ~self.nothing
        )
        in_split: Mask = rows & (self.splits == split) if split else rows
        return in_split


@dataclass(frozen=True)
class Pool:
    """The part of a dimension's stock that a rate is of: all of it, an import, or a split.

    With `last_import`, it holds every import from `source_import` to that one. Pools can `share` one stock.
    """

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
    """An import's number and name, as a message gives them."""
    return f"import {record.pk}" + (f" ({record.name})" if record.name else "")


def imports_with_items(project: Project) -> QuerySet[Import]:
    """The imports that brought items, and not only labels, newest first."""
    return project.imports.filter(Exists(Item.objects.regular().filter(source_import=OuterRef("pk")))).order_by("-pk")


def import_to_score(dimension: Dimension) -> int | None:
    """The newest import with items that nobody has labelled, unless that is all the project holds."""
    unlabelled = dimension.regular_items.filter(APPLICABLE, gold="", label_count=0)
    new: int | None = unlabelled.aggregate(new=Max("source_import"))["new"]
    return new if new and dimension.project.items.regular().exclude(source_import=new).exists() else None


def choose_pool(dimension: Dimension, which: str = "", split: str = "") -> Pool:
    """Find the pool that a user names: "all", "newest", an import's number, a run such as "4-9", or a file's name."""
    which = which.strip() or ALL
    record = None
    last = None
    if span := import_span(which):
        which, last = str(span[0]), span[1]
    if which != ALL:
        imports = list(imports_with_items(dimension.project))
        record = next((entry for entry in imports if which in (NEWEST, str(entry.pk), entry.name)), None)
        if record is None and which != NEWEST:
            titles = "".join(f", {import_title(entry)}" for entry in imports[:10])
            raise InvalidInput(f"No import {which!r} added items here. Choose from: {ALL}, {NEWEST}{titles}.")
    pool = Pool(dimension, record, split, last)
    if split and not pool.rows.any():
        raise InvalidInput(f"No item is in {pool.title}.")
    return pool
