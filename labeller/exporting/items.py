"""Items with their gold and labels, in the rows that an import reads."""

from collections import defaultdict

from django.db.models import Exists, OuterRef

from labeller.exporting.labels import labels_so_far
from labeller.exporting.sheet import Sheet, columns_of, hidden_fields, read_items, text_fields, texts
from labeller.files.table import Row
from labeller.files.writing import Holds
from labeller.importing.columns import ANNOTATOR_MARKS
from labeller.models import Project


def item_sheet(project: Project) -> Sheet:
    fields = {"id": "key", **text_fields(project), "gold": "gold", "gold_source": "gold_source"}
    fields |= hidden_fields(project)
    annotations = labels_so_far().filter(case=None)
    theirs = annotations.filter(annotator=OuterRef("pk"))
    everyone = project.annotators.annotate(noted=Exists(theirs.exclude(note=""))).filter(Exists(theirs))
    people = {person.pk: person for person in everyone.order_by("pk")}
    personal = [f"label:{person.name}" for person in people.values()]
    personal += [f"note:{person.name}" for person in people.values() if person.noted]
    marks = {role: mark for role, mark in ANNOTATOR_MARKS.items() if any(vars(p)[mark] for p in people.values())}
    columns = columns_of(fields) | texts(*personal) | dict.fromkeys(["not_blind", *marks], Holds.JSON)

    def rows(item_ids: list[int]) -> list[Row]:
        standing: dict[int, dict[int, tuple[str, bool, str]]] = defaultdict(dict)
        labels = annotations.filter(item__in=item_ids).order_by("pk")
        for item_id, who, value, blind, note in labels.values_list("item", "annotator", "value", "blind", "note"):
            standing[item_id][who] = value, blind, note
        written = []
        for item_id, row, hidden in read_items(item_ids, fields, columns):
            row |= dict.fromkeys(personal, "")
            row["not_blind"] = []
            for who, (value, blind, note) in standing[item_id].items():
                name = people[who].name
                row[f"label:{name}"] = value
                if note:
                    row[f"note:{name}"] = note
                if not blind:
                    row["not_blind"].append(name)
            for role, mark in marks.items():
                row[role] = [people[who].name for who in standing[item_id] if getattr(people[who], mark)]
            written.append(row | hidden)
        return written

    return Sheet("items", project.items.all(), columns, rows, hidden=True)
