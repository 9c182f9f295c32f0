"""Where gold stands, what each version did to it, and how two versions differ."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db.models import Count, F, Max, Q, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce

from labeller import gold
from labeller.content.checklists import as_written
from labeller.models import Item, Source
from labeller.models.items import APPLICABLE, USABLE
from labeller.models.projects import Dimension
from labeller.text.wording import counted

# What `changed_items` adds to each item.
CHANGE: tuple[str, ...] = ("before", "after", "source", "reason")
MEANINGS: dict[str, str] = {
    Source.IMPORTED: "Came with the file",
    Source.UNANIMOUS: "Every annotator agreed",
    Source.MAJORITY: "Most annotators agreed",
    Source.MEDIAN: "The median of the annotators' labels",
    Source.SINGLE: "One annotator's label",
    Source.ADJUDICATED: "Settled by a ruling",
    Source.CORRECTED: "Changed by a ruling",
}
DEEDS: dict[str, str] = {
    Source.UNANIMOUS: "agreed by all",
    Source.MAJORITY: "agreed by a majority",
    Source.MEDIAN: "given the median",
    Source.SINGLE: "labelled by one person",
    Source.WITHDRAWN: "lost gold",
}


@dataclass(frozen=True)
class GoldTotals:
    """Counts of items. Those with gold, the conflicts, the excluded, the not applicable and the waiting add up."""

    items: int
    with_gold: int
    by_label: dict[str, int]
    by_source: dict[str, int]
    unresolved: int
    excluded: int
    not_applicable: int

    @property
    def waiting(self) -> int:
        return self.items - self.with_gold - self.unresolved - self.excluded - self.not_applicable


def standing(dimension: Dimension) -> GoldTotals:
    labels: Counter[str] = Counter()
    sources: Counter[str] = Counter()
    groups = dimension.regular_items.values_list("gold", "gold_source").annotate(
        count=Count("pk"), not_applicable=Count("pk", filter=USABLE & ~APPLICABLE)
    )
    for value, source, count, _ in groups:
        labels[value] += count
        sources[source] += count
    return GoldTotals(
        items=labels.total(),
        with_gold=labels.total() - labels[""],
        by_label={label: labels[label] for label in dimension.labels if not dimension.checklist},
        by_source={str(source): sources[source] for source in MEANINGS if sources[source]},
        unresolved=len(gold.unresolved_splits(dimension)),
        excluded=sources[Source.EXCLUDED],
        not_applicable=sum(not_applicable for *_, not_applicable in groups),
    )


@dataclass
class GoldVersion:
    """Counts alone, so that a list of versions gives no item away."""

    number: int
    at: datetime | None = None
    by: str = ""
    sources: Counter[str] = field(default_factory=Counter)
    names: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        return ", ".join(
            f"{counted(n, 'item')} {DEEDS.get(source, source)}" for source, n in self.sources.most_common()
        )


def version_numbers(dimension: Dimension, *, notable: bool) -> "QuerySet[Any, int]":
    """The numbers of a dimension's gold versions, newest first.

    Most versions are one item's consensus; the notable ones are imports, rulings and those named.
    """
    entries = dimension.gold_entries.all()
    if notable:
        # Imported labels, or a change of the rules, make gold for many items at once.
        large = entries.values("version").annotate(size=Count("pk")).filter(size__gt=1).values("version")
        named_versions = dimension.gold_names.values("version")
        entries = entries.filter(
            ~Q(source__in=DEEDS) | ~Q(ruling=None) | Q(version__in=large) | Q(version__in=named_versions)
        )
    return entries.order_by("-version").values_list("version", flat=True).distinct()


def describe_versions(dimension: Dimension, numbers: Sequence[int]) -> list[GoldVersion]:
    versions = {number: GoldVersion(number) for number in numbers}
    entries = dimension.gold_entries.filter(version__in=numbers).values_list("version", "source", "by__name")
    for number, source, by, count, at in entries.annotate(Count("pk"), Max("created_at")):
        version = versions[number]
        version.sources[source] += count
        version.at, version.by = at, version.by or by or ""
    for number, name in dimension.gold_names.filter(version__in=numbers).order_by("pk").values_list("version", "name"):
        versions[number].names.append(name)
    return list(versions.values())


def change_row(dimension: Dimension, values: Sequence[Any]) -> dict[str, Any]:
    """An item's id and its fields of CHANGE, as JSON gives them."""
    row = dict(zip(("id", *CHANGE), values, strict=True))
    return row | {end: as_written(dimension.scale, row[end]) for end in ("before", "after")}


def changed_items(dimension: Dimension, old: int, new: int) -> QuerySet[Item]:
    """Items whose gold differs between two versions, with `before`, `after` and the later `source` and `reason`.

    A new source for the same label is no difference, nor is a change that was taken back in between.
    """

    def at(version: int, column: str) -> Coalesce:
        entry = gold.entry_of_item(dimension, version)
        kind = entry.model._meta.get_field(column)
        return Coalesce(Subquery(entry.values(column)), Value(""), output_field=kind)  # type: ignore[arg-type]

    touched = dimension.gold_entries.filter(version__gt=min(old, new), version__lte=max(old, new)).values("item")
    later = max(old, new)
    items = Item.objects.filter(pk__in=touched).annotate(
        before=at(old, "value"), after=at(new, "value"), source=at(later, "source"), reason=at(later, "reason")
    )
    return items.exclude(before=F("after")).order_by("pk")


@dataclass(frozen=True)
class GoldMoves:
    moves: list[tuple[str, str, int]]

    @property
    def totals(self) -> dict[str, int]:
        totals = dict.fromkeys(("gained", "changed", "lost"), 0)
        for before, after, count in self.moves:
            if not after:
                totals["lost"] += count
            elif before:
                totals["changed"] += count
            else:
                totals["gained"] += count
        return totals

    @property
    def sentence(self) -> str:
        clauses = [f"{counted(count, 'item')} {deed} gold" for deed, count in self.totals.items() if count]
        return f"{', '.join(clauses)}." if clauses else "Every item has the same gold in both."


def difference(changed: QuerySet[Item]) -> GoldMoves:
    """How many of the `changed_items` went from each label to each other, commonest first."""
    moves = Counter(changed.order_by().values_list("before", "after").iterator())  # type: ignore[misc]
    return GoldMoves([(before, after, count) for (before, after), count in moves.most_common()])
