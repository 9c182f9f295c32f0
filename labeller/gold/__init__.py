"""Writing gold, and reading it as of any version."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, ExpressionWrapper, F, IntegerField, Max, OuterRef, Q, QuerySet
from django.utils import timezone

from labeller.db.bulk import execute, upsert
from labeller.db.columns import read_columns
from labeller.db.locking import locked
from labeller.db.prepared import insert_all
from labeller.db.together import shared
from labeller.models import (
    Annotator,
    Assignment,
    Chosen,
    GoldEntry,
    Import,
    ItemState,
    Label,
    Project,
    Ruling,
    Skip,
    Source,
)
from labeller.models.items import STATE_KEYS, Items
from labeller.models.labels import asks_about
from labeller.models.projects import Dimension

FROM_LABELS = (Source.UNANIMOUS, Source.MAJORITY, Source.MEDIAN, Source.SINGLE)
# On a dimension's items: a regular one that lacks gold, and is not excluded.
UNSETTLED = Q(experiment=None, gold="") & ~Q(gold_source=Source.EXCLUDED)


@dataclass(frozen=True)
class GoldChange:
    """The gold that an item is to have. An empty `value` leaves it with none."""

    item_id: int
    value: str
    source: str


def record(dimension: Dimension, changes: Sequence[GoldChange], *, same_version: bool = False, **cause: Any) -> None:
    """`record_all` for one dimension."""
    with locked(dimension):
        begun = [dimension.pk] if same_version else []
        record_all(dimension.project, {dimension.pk: changes}, begun=begun, **cause)
        dimension.become(dimension.project.dimension_with(dimension.pk))


def record_all(
    project: Project,
    changes: Mapping[int, Sequence[GoldChange]],
    *,
    begun: Collection[int] = (),
    by: Annotator | None = None,
    reason: str = "",
    ruling: Ruling | None = None,
    source_import: Import | None = None,
) -> None:
    """Write each dimension's changes, by its primary key, as a new gold version.

    For the dimensions that have `begun` one in this transaction, they are more of that version.
    """
    if not any(changes.values()):
        return
    with locked(project):
        changed = [project.dimension_with(pk) for pk, of_dimension in changes.items() if of_dimension]
        if moving := [dimension for dimension in changed if dimension.pk not in begun]:
            pks = ", ".join(str(dimension.pk) for dimension in moving)
            execute(f"UPDATE labeller_dimension SET gold_version = gold_version + 1 WHERE id IN ({pks})")
        for dimension in moving:
            dimension.gold_version += 1
        cause = {"by": by, "reason": reason, "ruling": ruling, "source_import": source_import}
        # One moment for all, since a gold version's name reaches the other dimensions by time.
        now = timezone.now()
        entries = [
            GoldEntry(
                **vars(change), **cause, dimension_id=dimension.pk, version=dimension.gold_version, created_at=now
            )
            for dimension in changed
            for change in changes[dimension.pk]
        ]
        insert_all(entries)
        rows = [(entry.item_id, entry.dimension_id, entry.value, str(entry.source)) for entry in entries]
        upsert(ItemState, STATE_KEYS, ("gold", "gold_source"), rows)


def _standing_at(version: int) -> QuerySet[GoldEntry]:
    entries = GoldEntry.objects.filter(version__lte=version)
    later = of_dimension(entries, OuterRef("dimension")).filter(item=OuterRef("item"), pk__gt=OuterRef("pk"))
    return entries.filter(~Exists(later))


def of_dimension(entries: QuerySet[GoldEntry], dimension_id: int | F) -> QuerySet[GoldEntry]:
    """The entries of one dimension, for a query that names items.

    Given the bare column, SQLite would read all the dimension's entries for each.
    """
    return entries.alias(unindexed=ExpressionWrapper(F("dimension") + 0, IntegerField())).filter(unindexed=dimension_id)


def entries_at(dimension: Dimension, version: int) -> QuerySet[GoldEntry]:
    """Each item's newest entry as of a version. Withdrawn and excluded items have an empty value."""
    return _standing_at(version).filter(dimension=dimension)


def entries_of(dimension: Dimension, item_ids: Sequence[int], version: int) -> QuerySet[GoldEntry]:
    """The entries of `entries_at`, for a batch of items."""
    return of_dimension(_standing_at(version), dimension.pk).filter(item__in=item_ids)


def entry_of_item(dimension: Dimension, version: int) -> QuerySet[GoldEntry]:
    """The entry of `entries_at` for each item, as a subquery on items."""
    return of_dimension(_standing_at(version), dimension.pk).filter(item=OuterRef("pk"))


def lacks_gold(project: Project) -> Q:
    """The test of an item that has no gold on some dimension in use."""
    with_gold = ItemState.objects.filter(item=OuterRef("pk"), dimension__in=project.dimensions).exclude(gold="")
    return Q(~Exists(with_gold[len(project.dimensions) - 1 :]))


def in_conflict(dimension: Dimension) -> Q:
    """The test of an item on which annotators differ. A conflict without gold stays one while it awaits more labels."""
    newest, beside = Label.objects.current(by_round=True), {"item": OuterRef("item"), "round": OuterRef("round")}
    differ = newest.filter(
        Exists(newest.filter(**beside, value__gt=OuterRef("value"))), item=OuterRef("pk"), dimension=dimension
    )
    waiting = Q(state=ItemState.State.WAITING, gold="", label_count__gte=max(2, dimension.project.overlap))
    return Q(state=ItemState.State.CONFLICT) | (waiting & Q(Exists(differ)))


def skipped(dimension: Dimension) -> Items:
    """The items that chance handed out, that someone skipped or flagged, and that still wait for their labels.

    Like conflicts, they tend to be the hard ones, so the items with gold cannot speak for them.
    """
    unanswered = _skips(dimension).exclude(assignment__state=Assignment.State.LABELLED)
    items = _handed_out_by_chance(dimension).filter(pk__in=unanswered.values("assignment__item"))
    return items.filter(state=ItemState.State.WAITING, gold="", label_count__lt=dimension.project.overlap)


def skipped_at(dimension: Dimension, version: int) -> Items:
    """The items that had been skipped or flagged by a version of gold, and had no gold in it."""
    made_at = dimension.gold_entries.filter(version__lte=version).aggregate(at=Max("created_at"))["at"]
    by_then = _skips(dimension).filter(created_at__lte=made_at) if made_at else Skip.objects.none()
    with_gold = entries_at(dimension, version).exclude(value="").values("item")
    return _handed_out_by_chance(dimension).filter(pk__in=by_then.values("assignment__item")).exclude(pk__in=with_gold)


def _skips(dimension: Dimension) -> QuerySet[Skip]:
    of_project = Skip.objects.filter(assignment__annotator__project=dimension.project_id, assignment__exercise="")
    # One on an item that was only ever reserved holds the note of a label which came too late.
    handed = Q(assignment__ahead=False) | Q(assignment__answered_at__isnull=False)
    return of_project.filter(asks_about(dimension.pk, "assignment__asks"), handed)


def _handed_out_by_chance(dimension: Dimension) -> Items:
    items = dimension.regular_items.filter(Q(chosen=Chosen.QUEUE) | Q(chosen=Chosen.SAMPLE), redacted=False)
    return items.exclude(gold_source=Source.EXCLUDED)


def unresolved(dimension: Dimension) -> Items:
    """The conflicts that still lack gold."""
    return dimension.items.filter(in_conflict(dimension), UNSETTLED)


@shared
def unresolved_splits(dimension: Dimension) -> dict[int, str]:
    """The split of each of the `unresolved`, by its primary key. The parts of a page count them from this one read."""
    # Few states lack gold, so starting from those spares a look at every item.
    conflicts = unresolved(dimension).filter(pk__in=dimension.states.filter(gold="").values("item"))
    return dict(zip(*read_columns(conflicts, "pk", "split"), strict=True))
