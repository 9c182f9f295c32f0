"""A row for each ruling, the superseded ones too."""

from django.db.models import Exists, OuterRef

from labeller.exporting.sheet import Sheet, moment
from labeller.files.table import Row
from labeller.files.writing import Holds
from labeller.models import Project, Ruling

FIELDS = {
    "id": ("case__item__key", Holds.TEXT),
    "ruling": ("pk", Holds.INTEGER),
    "case": ("case", Holds.INTEGER),
    "opened_for": ("case__reason", Holds.TEXT),
    "round": ("case__round__number", Holds.INTEGER),
    "adjudicator": ("by__name", Holds.TEXT),
    "simulated": ("by__simulated", Holds.FLAG),
    "blind_label": ("case__blind_label__value", Holds.TEXT),
    "blind_label_by": ("case__blind_label__annotator__name", Holds.TEXT),
    "outcome": ("outcome", Holds.TEXT),
    "gold_before": ("gold_before", Holds.TEXT),
    "gold_after": ("value", Holds.TEXT),
    "cause": ("cause", Holds.TEXT),
    "note": ("note", Holds.TEXT),
    "superseded_by": ("superseded_by", Holds.INTEGER),
    "created_at": ("created_at", Holds.TEXT),
}


def ruling_sheet(project: Project) -> Sheet:
    def rows(item_ids: list[int]) -> list[Row]:
        rulings = Ruling.objects.filter(case__item__in=item_ids).order_by("case__item", "pk")
        found = rulings.values_list(*(field for field, _ in FIELDS.values()))
        written = [dict(zip(FIELDS, values, strict=True)) for values in found]
        return [row | {"created_at": moment(row["created_at"])} for row in written]

    items = project.items.filter(Exists(Ruling.objects.filter(case__item=OuterRef("pk"))))
    return Sheet("rulings", items, {column: holds for column, (_, holds) in FIELDS.items()}, rows)
