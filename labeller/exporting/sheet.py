"""What every export is made of: some items, and the rows that a batch of them gives."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q, QuerySet

from labeller.db.batches import batches
from labeller.files.table import Row
from labeller.files.writing import Columns, Holds
from labeller.importing.mapping.conversations import structure, turns_of
from labeller.importing.mapping.hidden_names import hidden_column
from labeller.models import Item, Project
from labeller.models.projects import Dimension


@dataclass(frozen=True)
class Sheet:
    """`items` are those whose labels and metadata the rows give away. With `hidden`, the metadata comes last."""

    name: str
    items: QuerySet[Item]
    columns: Columns
    rows: Callable[[list[int]], list[Row]]
    hidden: bool = False
    notes: tuple[str, ...] = ()

    def all_columns(self, item_ids: Iterable[int]) -> Columns:
        found: dict[str, Holds | None] = {}
        for batch in batches(item_ids) if self.hidden else ():
            for meta in Item.objects.filter(pk__in=batch).order_by("pk").values_list("meta", flat=True):
                for name, value in meta.items():
                    so_far = found.setdefault(name, None)
                    if value is not None and so_far != (holds := Holds.of(value)):
                        found[name] = Holds.JSON if so_far else holds
        hidden = {hidden_column(name, self.columns): holds or Holds.TEXT for name, holds in found.items()}
        return {**self.columns, **hidden}


def texts(*names: str) -> dict[str, Holds]:
    return dict.fromkeys(names, Holds.TEXT)


def moment(at: datetime) -> str:
    return at.isoformat(timespec="seconds")


def text_fields(project: Project) -> dict[str, str]:
    """Column to field of an item, for what an annotator reads."""
    answers = {"answer_a": "answer_a", "answer_b": "answer_b"} if project.is_pair else {"answer": "answer_a"}
    fields = {"question": "question", "context": "context", **answers}
    if has_messages(project, "question"):
        fields["turns"] = "turns"
    return {column: f"content__{field}" for column, field in fields.items()}


def has_messages(project: Project, *fields: str) -> bool:
    """Whether any item is a conversation, or has text in these fields that an import would take for one."""
    suspect = Q(content__turns__isnull=False)
    for field in fields:
        suspect |= Q(**{f"content__{field}__startswith": "["})
    rows = project.items.filter(suspect).values_list("content__turns", *(f"content__{field}" for field in fields))
    return any(turns or any(turns_of(structure(text)) for text in said) for turns, *said in rows.iterator(100))


def hidden_fields(project: Project) -> dict[str, str]:
    """Column to field of an item, for the metadata columns that have a role."""
    models = {"model_a": "model_a", "model_b": "model_b"} if project.is_pair else {"model": "model_a"}
    return {"defect": "defect", **models, "group": "group", "split": "split"}


def columns_of(fields: Iterable[str]) -> dict[str, Holds]:
    return {column: Holds.JSON if column == "turns" else Holds.TEXT for column in fields}


def read_items(item_ids: list[int], fields: dict[str, str], columns: Columns) -> list[tuple[int, Row, Row]]:
    """Each item's pk, its fields by column, and its other columns under names that `columns` leaves free."""
    names: dict[str, str] = {}
    read = []
    for pk, meta, *values in (
        Item.objects.filter(pk__in=item_ids).order_by("pk").values_list("pk", "meta", *fields.values())
    ):
        if not meta.keys() <= names.keys():
            names |= {name: hidden_column(name, columns) for name in meta}
        read.append((pk, dict(zip(fields, values, strict=True)), {names[name]: meta[name] for name in meta}))
    return read


def naming(dimensions: Sequence[Dimension]) -> dict[str, Holds]:
    """The column that says which dimension a row is of, where a project has several."""
    return texts("dimension") if dimensions[0].project.has_dimensions else {}


def name_of(dimension: Dimension) -> Row:
    return {"dimension": dimension.name} if dimension.project.has_dimensions else {}
