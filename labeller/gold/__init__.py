"""Writing gold, and reading it as of any version."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q, QuerySet

from labeller.db.batches import batches
from labeller.db.locking import locked
from labeller.db.prepared import insert, set_fields
from labeller.models import Annotator, GoldEntry, Import, Item, Label, Project, Ruling, Source

FROM_LABELS = (Source.UNANIMOUS, Source.MAJORITY, Source.SINGLE)


@dataclass(frozen=True)
class Change:
    item_id: int
    value: str
    source: str


def record(
    project: Project,
    changes: Sequence[Change],
    *,
    by: Annotator | None = None,
    reason: str = "",
    ruling: Ruling | None = None,
    source_import: Import | None = None,
    same_version: bool = False,
) -> None:
    """Write these changes as a new gold version, or as more of the newest one within the transaction that made it."""
    if not changes:
        return
    with locked(project):
        if not same_version:
            project.gold_version += 1
            set_fields(Project, [project.pk], gold_version=project.gold_version)
        cause = {"by": by, "reason": reason, "ruling": ruling, "source_import": source_import}
        entries = [
            GoldEntry(**vars(change), **cause, project=project, version=project.gold_version) for change in changes
        ]
        if len(entries) == 1:
            insert(entries[0])
        else:
            GoldEntry.objects.bulk_create(entries)
        alike = defaultdict(list)
        for change in changes:
            alike[change.value, change.source].append(change.item_id)
        for (value, source), item_ids in alike.items():
            for batch in batches(item_ids):
                set_fields(Item, batch, gold=value, gold_source=source)


def _standing_at(version: int) -> QuerySet[GoldEntry]:
    entries = GoldEntry.objects.filter(version__lte=version)
    return entries.filter(~Exists(entries.filter(item=OuterRef("item"), pk__gt=OuterRef("pk"))))


def entries_at(project: Project, version: int) -> QuerySet[GoldEntry]:
    """Each item's newest entry as of a version. Withdrawn and excluded items have an empty value."""
    return _standing_at(version).filter(project=project)


def entries_of(item_ids: Sequence[int], version: int) -> QuerySet[GoldEntry]:
    """The same for a batch of items. Naming the project too would make SQLite read all its entries for each batch."""
    return _standing_at(version).filter(item__in=item_ids)


def entry_of_item(version: int) -> QuerySet[GoldEntry]:
    """The same as a subquery on items."""
    return _standing_at(version).filter(item=OuterRef("pk"))


def in_conflict(project: Project) -> Q:
    """On items: annotators differ. A conflict without gold stays one while it awaits a third opinion or new labels."""
    newest, beside = Label.objects.current(by_round=True), {"item": OuterRef("item"), "round": OuterRef("round")}
    differ = newest.filter(Exists(newest.filter(**beside, value__gt=OuterRef("value"))), item=OuterRef("pk"))
    waiting = Q(state=Item.State.WAITING, gold="", label_count__gte=max(2, project.overlap))
    return Q(state=Item.State.CONFLICT) | (waiting & Q(Exists(differ)))


def unresolved(project: Project) -> QuerySet[Item]:
    """The conflicts that still lack gold."""
    return project.items.filter(in_conflict(project), gold="").exclude(gold_source=Source.EXCLUDED)
