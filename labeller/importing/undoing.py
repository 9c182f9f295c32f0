"""Taking back an import that nobody has built on."""

from django.db.models import Min, Q

from labeller import gold
from labeller.batches import batches
from labeller.cases import drop_cases
from labeller.errors import Refusal
from labeller.importing import bulk
from labeller.locking import locked
from labeller.models import (
    Assignment,
    Case,
    Content,
    Draw,
    Event,
    Exposure,
    GoldEntry,
    Import,
    Item,
    Label,
    Ruling,
    Skip,
    Source,
)
from labeller.settling import settle


def built_on(record: Import) -> str:
    """Why this import cannot be undone, if it cannot."""
    assert record.project is not None
    entries = GoldEntry.objects.filter(project=record.project, reason=record.gold_reason)
    own = Q(item__source_import=record)
    touched = own | Q(item__in=record.labels.values("item")) | Q(item__in=entries.values("item"))
    later = Label.objects.filter(round__project=record.project, created_at__gte=record.created_at)
    since = record.project.gold_entries.filter(created_at__gte=record.created_at).aggregate(first=Min("version"))
    cases = Case.objects.filter(touched, project=record.project)
    reasons = {
        "its items have been labelled since": later.exclude(source_import=record).filter(touched),
        "someone has skipped or flagged one of its items": Skip.objects.filter(assignment__item__source_import=record),
        "one of its items has a ruling": Ruling.objects.filter(case__in=cases, created_at__gte=record.created_at),
        "a review round has drawn its items": Draw.objects.filter(case__item__source_import=record),
        "another import gave its items gold": GoldEntry.objects.filter(own, source=Source.IMPORTED).exclude(
            reason=record.gold_reason
        ),
    }
    if since["first"]:
        reasons["a gold version that includes it has a name"] = record.project.gold_names.filter(
            version__gte=since["first"]
        )
    # Another app's records, of which this one knows only that they exist.
    for relation in Item._meta.related_objects:
        if relation.field.model._meta.app_label != Item._meta.app_label:
            theirs = relation.field.model._default_manager
            if theirs.filter(**{f"{relation.field.name}__source_import": record}).exists():
                return "a judge has been run on its items"
    return next((reason for reason, rows in reasons.items() if rows.exists()), "")


def undo(*, record: Import, by: str) -> None:
    """Remove the items and labels that an import added, and work out afresh the items that it added labels to."""
    project = record.project
    if project is None:
        raise Refusal("This import added nothing, so there is nothing to undo.")
    with locked(project):
        if not Import.objects.filter(pk=record.pk, state=Import.State.DONE).update(state=Import.State.UNDONE):
            raise Refusal("Only an import that has finished can be undone, and only once.")
        if reason := built_on(record):
            raise Refusal(f"This import cannot be undone, because {reason}.")
        _remove_items(record)
        labelled = set(record.labels.values_list("item", flat=True))
        bulk.delete(record.labels.all())
        given = project.items.filter(gold_entries__reason=record.gold_reason).exclude(gold_source__in=gold.FROM_LABELS)
        withdrawn = set(given.values_list("pk", flat=True))
        changes = [gold.Change(item_id, "", Source.WITHDRAWN) for item_id in withdrawn]
        gold.record(project, changes, reason=f"{record.gold_reason} was undone")
        for batch in batches(labelled | withdrawn):
            drop_cases(batch)
        settle(project, labelled | withdrawn, same_version=bool(changes))
        project.annotators.filter(user=None, labels=None, rulings=None, assignments=None).delete()
        Event.objects.create(project_slug=project.slug, by=by, action="undid an import", detail=record.name)


def _remove_items(record: Import) -> None:
    # An assignment that is merely open holds nobody's work.
    for model in (Assignment, Exposure, Label, Case, GoldEntry):
        bulk.delete(model.objects.filter(item__source_import=record))
    bulk.delete(Content.objects.filter(item__source_import=record))
    bulk.delete(record.items.all())
