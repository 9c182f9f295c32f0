"""Taking back an import that nobody has built on."""

from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import chain
from typing import Any, Protocol

from django.conf import settings
from django.db.models import Exists, ExpressionWrapper, F, IntegerField, Min, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone
from django.utils.module_loading import import_string

from labeller import gold
from labeller.attachments.store import delete_contents
from labeller.db import bulk, text_index
from labeller.db.batches import batches
from labeller.db.locking import locked
from labeller.db.slices import FIRST_SLICE, Step
from labeller.errors import InvalidInput
from labeller.experiments.samples import forget_samples, unqueue
from labeller.importing.repeats import repeating
from labeller.items.cases import drop_cases
from labeller.items.settling import settle
from labeller.models import (
    Assignment,
    Case,
    CheckItem,
    ChosenCorrection,
    Comment,
    Content,
    Draw,
    Event,
    Exposure,
    GoldEntry,
    GoldMarks,
    GoldName,
    Import,
    Item,
    ItemState,
    Label,
    Project,
    Ruling,
    Skip,
    Source,
    Tag,
    WithdrawnLabel,
)
from labeller.models.projects import Dimension
from labeller.projects.dimensions import remove_unused


class UndoableVerdicts(Protocol):
    """The verdicts that an import's scores became. They belong to a layer above, which the settings name."""

    def others_among(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        """These records of another app's, without the verdicts."""

    def built_on(self) -> str:
        """Why they cannot be taken back, if they cannot."""

    def remove_from(self, item_ids: Collection[int]) -> None: ...

    def remove_rest(self) -> None:
        """With any run and judge that the import made."""


def _verdicts_of(record: Import) -> UndoableVerdicts:
    verdicts: UndoableVerdicts = import_string(settings.ADJUDICA_IMPORTED_VERDICTS)(record)
    return verdicts


def built_on(record: Import) -> str:
    """Why this import cannot be undone, if it cannot."""
    assert record.project is not None
    entries = record.gold_entries.all()
    of_import = Q(item__source_import=record)
    touched = of_import | Q(item__in=record.labels.values("item")) | Q(item__in=entries.values("item"))
    later = Label.objects.filter(annotator__project=record.project, created_at__gte=record.created_at)
    written = GoldEntry.objects.filter(dimension__in=record.project.every_dimension)
    since = written.filter(created_at__gte=record.created_at).values_list("dimension").annotate(Min("version"))
    cases = Case.objects.filter(touched, project=record.project)
    other_imports = record.project.imports.exclude(pk=record.pk).exclude(state=Import.State.UNDONE)
    since_then = other_imports.filter(started_at__gte=record.started_at or record.created_at)
    reasons = {
        "its items have been labelled since": later.exclude(source_import=record).filter(touched),
        "someone has skipped or flagged one of its items": Skip.objects.filter(assignment__item__source_import=record),
        "one of its items has a ruling": Ruling.objects.filter(case__in=cases, created_at__gte=record.created_at),
        "someone has commented on one of its cases": Comment.objects.filter(case__item__source_import=record),
        "a review round has drawn its items": Draw.objects.filter(case__item__source_import=record),
        "another import gave its items gold": written.filter(touched, source_import__in=since_then),
    }
    reasons["someone has tagged one of its items"] = Tag.objects.filter(of_import, created_at__gt=record.touched_at)
    reasons["someone has untagged one of its items"] = WithdrawnLabel.objects.filter(of_import)
    for model, decided in ((GoldMarks, "gold marks"), (ChosenCorrection, "a chosen correction")):
        reasons[f"one of its items has {decided}"] = model.objects.filter(of_import).exclude(source_import=record)
    if versions := [Q(dimension=dimension_id, version__gte=first) for dimension_id, first in since]:
        # A name that was given on another dimension stands for these versions too.
        elsewhere = Q(dimension__project=record.project, created_at__gte=record.created_at)
        elsewhere &= ~Q(dimension__in=[dimension_id for dimension_id, _ in since])
        gold_names = GoldName.objects.filter(Q(*versions, elsewhere, _connector=Q.OR))
        reasons["a gold version that includes it has a name"] = gold_names
    verdicts = _verdicts_of(record)
    if reason := verdicts.built_on():
        return reason
    for rows, item in _other_apps_records():
        if verdicts.others_among(rows).filter(**{f"{item}__source_import": record}).exists():
            return "a judge has been run on its items"
    return next((reason for reason, rows in reasons.items() if rows.exists()), "") or _relied_on(record)


def _relied_on(record: Import) -> str:
    """Why other imports stand in the way of undoing this one, if they do."""
    assert record.project is not None
    if record.project.is_being_added_to():
        return "another import is being added"
    if record.verdicts.exists():
        return "its judges are still being made"
    if later_import := repeating(record):
        name = later_import.name or "rows from a script"
        return f"a later import ({name}) gave some of the same rows, and would have to be undone first"
    return ""


def undo(*, record: Import, by: str) -> None:
    """Remove the items, labels and verdicts that an import added, and give other items back what they had.

    It is safe to repeat.
    """
    project = record.project
    if project is None:
        raise InvalidInput("This import added nothing, so there is nothing to undo.")
    import_row = Import.objects.filter(pk=record.pk)
    if import_row.filter(state=Import.State.UNDONE).exists():
        return
    checked_at, item_ids = timezone.now(), _items_of(record)
    # The whole check of a big import would hold the lock too long. Its slices keep whatever is worked on from here on.
    big = len(item_ids) > FIRST_SLICE
    reason = built_on(record) if big else ""
    with locked(project):
        if import_row.filter(state=Import.State.UNDONE).exists():
            return
        if not import_row.filter(state=Import.State.DONE).update(state=Import.State.UNDONE, touched_at=timezone.now()):
            raise InvalidInput("Only an import that has finished can be undone.")
        if not reason:
            reason = _relied_on(record) if big else built_on(record)
        if reason:
            raise InvalidInput(f"This import cannot be undone, because {reason}.", code="import_in_use")
        Event.objects.create(project_slug=project.slug, by=by, action="undid an import", detail=record.name)
        UNDOING.apply(project, item_ids, import_id=record.pk, since=checked_at.isoformat())


def _items_of(record: Import) -> list[int]:
    """Its own items in the queue's random order, so that those left at any moment are a fair part. Then the others."""
    added = record.items.order_by("-priority", "position").values_list("pk", flat=True)
    given = (record.labels, record.gold_entries, record.gold_marks, record.chosen_corrections)
    touched = (rows.values_list("item", flat=True) for rows in given)
    return list(dict.fromkeys(chain(added, *touched)))


def _undo_slice(project: Project, item_ids: list[int], import_id: int, since: str) -> None:
    if not item_ids:  # It brought only verdicts.
        return
    record, began = project.imports.get(pk=import_id), datetime.fromisoformat(since)
    _verdicts_of(record).remove_from(item_ids)
    _remove_items(record, item_ids, began)
    labels = _given_by(record, Label, item_ids)
    labelled = set(labels.values_list("item", "dimension"))
    bulk.delete(labels)
    for model in (GoldMarks, ChosenCorrection):
        bulk.delete(model.objects.filter(item__in=item_ids, source_import=record))
    entries = _given_by(record, GoldEntry, item_ids).filter(item__redacted=False)
    ruled = Ruling.objects.filter(case__item=OuterRef("item"), created_at__gte=began)
    changes = {
        dimension.pk: _gold_before(entries.filter(~Exists(ruled)), dimension) for dimension in project.every_dimension
    }
    gold.record_all(project, changes, reason=f"{record.gold_reason} was undone")
    touched = labelled | {(change.item_id, pk) for pk in changes for change in changes[pk]}
    for batch in batches(touched):
        drop_cases(batch)
        # Only an item with neither labels nor gold takes its history from a file.
        remaining_labels = Label.objects.filter(item=OuterRef("item"), dimension=OuterRef("dimension"))
        bare = ItemState.objects.filter(Q(gold="") | Q(gold_source__in=gold.FROM_LABELS), ~Exists(remaining_labels))
        bare.filter(item__in=[item_id for item_id, _ in batch]).update(original_gold="", upheld=False)
    settle(project, {item_id for item_id, _ in touched}, begun=[pk for pk in changes if changes[pk]])


def _end_undoing(project: Project, import_id: int, since: str) -> None:
    record = project.imports.get(pk=import_id)
    # A file that was read meanwhile is read again.
    Import.objects.filter(pk=import_id).update(touched_at=timezone.now())
    _verdicts_of(record).remove_rest()
    remove_unused(project, record.dimensions.all())
    for emptied in project.every_experiment.filter(~Exists(Item.objects.filter(experiment=OuterRef("pk")))):
        unqueue(project, forget_samples(emptied))
        emptied.delete()
    work = ("labels", "rulings", "assignments", "tags", "withdrawn_labels", "withdrawals")
    for annotator in project.annotators.filter(user=None):
        decided = any(model.objects.filter(by=annotator).exists() for model in (GoldMarks, ChosenCorrection))
        if not decided and not any(getattr(annotator, rows).exists() for rows in work):
            annotator.delete()


UNDOING = Step("undo", "Undoing an import", _undo_slice, _end_undoing)


def _given_by(record: Import, model: type[Label] | type[GoldEntry], item_ids: list[int]) -> QuerySet[Any]:
    """Adding 0 keeps SQLite from reading all the import's rows for each slice."""
    source = ExpressionWrapper(F("source_import") + 0, IntegerField())
    rows: QuerySet[Any] = model.objects.all()
    from_import: QuerySet[Any] = rows.alias(given_by=source).filter(item__in=item_ids, given_by=record.pk)
    return from_import


def _gold_before(entries: QuerySet[GoldEntry], dimension: Dimension) -> list[gold.GoldChange]:
    """For each item that these entries gave gold, what it had. Gold from labels forms again."""
    entries = gold.of_dimension(entries, dimension.pk)
    earlier = GoldEntry.objects.filter(item=OuterRef("item"), pk__lt=OuterRef("pk"))
    earlier = gold.of_dimension(earlier, dimension.pk).order_by("-pk")
    before = entries.values_list("item", Subquery(earlier.values("value")[:1]), Subquery(earlier.values("source")[:1]))
    return [
        gold.GoldChange(item_id, value, source)
        if source == Source.IMPORTED
        else gold.GoldChange(item_id, "", Source.WITHDRAWN)
        for item_id, value, source in before
    ]


def _remove_items(record: Import, item_ids: list[int], began: datetime) -> None:
    """An item that someone has worked on since the undoing began stays, as no import's.

    So does a redacted one, since its hash is what keeps the text from being imported again.
    """
    rows = Item.objects.filter(pk__in=item_ids).values_list("pk", "source_import", "redacted", "content")
    added = {pk: (redacted, content_id) for pk, source, redacted, content_id in rows if source == record.pk}
    staying = {pk for pk, (redacted, _) in added.items() if redacted} | _worked_on(record, list(added), began)
    Item.objects.filter(pk__in=staying).update(source_import=None)
    going = list(added.keys() - staying)
    if not going:
        return
    assert record.project
    text_index.forget(record.project, going)
    # An assignment that is merely open holds nobody's work.
    for model in (Assignment, CheckItem, Exposure, Label, Tag, Case, GoldEntry, GoldMarks, ChosenCorrection, ItemState):
        bulk.delete(model.objects.filter(item__in=going))
    delete_contents(Content.objects.filter(pk__in=[added[pk][1] for pk in going]))
    bulk.delete(Item.objects.filter(pk__in=going))


def _worked_on(record: Import, item_ids: list[int], began: datetime) -> set[int]:
    work: list[tuple[QuerySet[Any], str]] = [
        (Label.objects.exclude(source_import=record), "item"),
        (GoldMarks.objects.exclude(source_import=record), "item"),
        (ChosenCorrection.objects.exclude(source_import=record), "item"),
        (Tag.objects.filter(created_at__gte=began), "item"),
        (WithdrawnLabel.objects.all(), "item"),
        (Skip.objects.all(), "assignment__item"),
        (Ruling.objects.all(), "case__item"),
        (Comment.objects.all(), "case__item"),
        (Draw.objects.all(), "case__item"),
        *_other_apps_records(),
    ]
    return {pk for rows, item in work for pk in rows.filter(**{f"{item}__in": item_ids}).values_list(item, flat=True)}


def _other_apps_records() -> Iterator[tuple[QuerySet[Any], str]]:
    """Other apps' records about items, each with its field for the item. This app knows only that they exist."""
    for relation in Item._meta.related_objects:
        if relation.field.model._meta.app_label != Item._meta.app_label:
            yield relation.field.model._default_manager.all(), relation.field.name
