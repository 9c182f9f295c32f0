"""A row for each label, in stored A/B terms."""

from django.db.models import Exists, Max, OuterRef

from labeller.exporting.sheet import Sheet, moment, texts
from labeller.files.table import Row
from labeller.files.writing import Holds
from labeller.models import Label, Project
from labeller.models.labels import LabelQuerySet

FIELDS = {
    "id": ("item__key", Holds.TEXT),
    "annotator": ("annotator__name", Holds.TEXT),
    "label": ("value", Holds.TEXT),
    "round": ("round__number", Holds.INTEGER),
    "order": ("order", Holds.TEXT),
    "blind": ("blind", Holds.FLAG),
    "note": ("note", Holds.TEXT),
    "failed_criteria": ("failed_criteria", Holds.JSON),
    "seconds": ("seconds", Holds.NUMBER),
    "simulated": ("annotator__simulated", Holds.FLAG),
    "set_aside": ("annotator__set_aside", Holds.FLAG),
    "created_at": ("created_at", Holds.TEXT),
}
HISTORY = texts("kind") | {"case": Holds.INTEGER, "standing": Holds.FLAG}


def labels_so_far() -> LabelQuerySet:
    """Without those that arrive during the export, whose annotator might have no column."""
    return Label.objects.filter(pk__lte=Label.objects.aggregate(last=Max("pk"))["last"] or 0)


def label_sheet(project: Project, *, history: bool) -> Sheet:
    """Each person's newest annotation of each item; or, as `history`, every label, those given in review too."""
    labels = labels_so_far() if history else labels_so_far().annotations()
    fields = [field for field, _ in FIELDS.values()]

    def rows(item_ids: list[int]) -> list[Row]:
        given = labels.filter(item__in=item_ids).order_by("item", "pk")
        found = list(given.values_list("pk", "item", "annotator", "case", *fields))
        standing = set({(item, who): pk for pk, item, who, case, *_ in found if case is None}.values())
        written = []
        for pk, _, _, case, *values in found:
            row = dict(zip(FIELDS, values, strict=True))
            row["created_at"] = moment(row["created_at"])
            if history:
                kind = "annotation" if case is None else "review"
                written.append(row | {"kind": kind, "case": case, "standing": pk in standing})
            elif pk in standing:
                written.append(row)
        return written

    columns = {column: holds for column, (_, holds) in FIELDS.items()} | (HISTORY if history else {})
    items = project.items.filter(Exists(labels.filter(item=OuterRef("pk"))))
    return Sheet("label-history" if history else "labels", items, columns, rows)
