"""Lists in pages. A page follows the last row of the one before, so rows added meanwhile are never repeated or lost."""

from collections.abc import Callable, Iterable
from datetime import UTC
from typing import Any, TypeVar

from django.db.models import QuerySet
from rest_framework import ISO_8601, serializers
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from adjudica.api.common.fields import (
    BooleanField,
    IntegerField,
    LabelValue,
    Number,
    StrictSerializer,
    Text,
    WholeNumber,
)
from adjudica.api.common.operations import Resource
from labeller.accounts import links
from labeller.exporting.sheet import Sheet, moment
from labeller.files.table import Row
from labeller.files.writing import Columns, Holds
from labeller.items import exposure
from labeller.models import Item

Rows = TypeVar("Rows", bound=QuerySet[Any, Any])
IMPORTED = "source_import__touched_at"
USUAL_PAGE, LARGEST_PAGE = 100, 1000
CELLS: dict[Holds, Any] = {
    Holds.TEXT: Text,
    Holds.INTEGER: IntegerField,
    Holds.NUMBER: Number,
    Holds.FLAG: BooleanField,
}
CONCEALED = "Items left out because you may still be asked to label them blind. Counted on the first page only."


class Paged(StrictSerializer):
    limit = WholeNumber(min_value=1, max_value=LARGEST_PAGE, default=USUAL_PAGE)
    after = WholeNumber(required=False, max_value=2**53, help_text="Set by the `next` link of the page before.")


class Dated(Paged):
    since = serializers.DateTimeField(
        required=False,
        input_formats=[ISO_8601, "%Y-%m-%d"],
        default_timezone=UTC,
        help_text="Only what was added or changed at this time or later. Without an offset it is UTC.",
    )


def recent(view: Resource, rows: Rows, field: str = "created_at") -> Rows:
    return rows.filter(**{f"{field}__gte": view.given["since"]}) if "since" in view.given else rows


def page_of(row: type[serializers.Serializer[Any]], *, blind: bool = False, **more: Any) -> type[StrictSerializer]:
    """The shape of a page of these rows."""
    fields = {"results": row(many=True), "next": Text(allow_null=True, help_text="The next page's URL."), **more}
    if blind:
        fields["concealed"] = IntegerField(allow_null=True, help_text=CONCEALED)
    return type(f"{row.__name__.removesuffix('Serializer')}Page", (StrictSerializer,), fields)


def row_of(name: str, columns: Columns, labels: Iterable[str] = ()) -> type[StrictSerializer]:
    """The shape of an export's rows. The columns in `labels` hold labels or gold."""

    def field(holds: Holds) -> Any:
        return CELLS[holds](allow_null=True) if holds in CELLS else serializers.JSONField()

    dimension_field = {"dimension": Text(required=False, help_text="In a project with several.")}
    fields = {column: field(holds) for column, holds in columns.items()}
    fields |= {column: LabelValue(allow_null=True) for column in labels}
    return type(name, (StrictSerializer,), fields | dimension_field)


def take_page(view: Resource, rows: QuerySet[Any, Any], key: Callable[[Any], int]) -> tuple[list[Any], str | None]:
    """A page's rows, oldest first, and the URL of the next."""
    limit = view.given["limit"]
    if "after" in view.given:
        # Given any bound, even 0, SQLite may walk from there instead of taking a filter's few rows.
        rows = rows.filter(pk__gt=view.given["after"])
    page = list(rows.order_by("pk")[: limit + 1])
    if len(page) <= limit:
        return page, None
    return page[:limit], next_page(view, key(page[limit - 1]))


def next_page(view: Resource, after: int) -> str:
    """The URL of the page that follows the row with this key."""
    return links.absolute(replace_query_param(view.request.get_full_path(), "after", after), view.request)


def plain_page(
    view: Resource,
    rows: QuerySet[Any],
    serializer_class: type[StrictSerializer],
    dated: str = "created_at",
    **more: Any,
) -> Response:
    """Reply with a page of rows that tell nothing of any one item. `dated` is the field that `since` goes by."""
    page, following = take_page(view, recent(view, rows, dated), lambda row: row.pk)
    return Response({"results": serializer_class(page, many=True).data, "next": following, **more})


def _on_first_page(view: Resource, count: Callable[[], int]) -> int | None:
    """Counting may read every item, so doing it for each page would make a long list quadratic."""
    return None if "after" in view.given else count()


def concealed_count(view: Resource, items: QuerySet[Item]) -> int | None:
    return _on_first_page(view, exposure.concealed(view.member, items).count)


def item_page(
    view: Resource,
    items: QuerySet[Item],
    rows: Callable[[list[int]], Any],
    *,
    counted: QuerySet[Item] | None = None,
    verdicts: bool = True,
) -> Response:
    """The rows about a page of items. Concealed items are left out and counted, and showing the rest is recorded."""
    visible = exposure.visible(view.member, items, verdicts=verdicts)
    concealed = exposure.concealed(view.member, items if counted is None else counted, verdicts=verdicts)
    return visible_page(view, visible, concealed.count, rows, verdicts=verdicts)


def visible_page(
    view: Resource,
    visible: QuerySet[Item],
    count_concealed: Callable[[], int],
    rows: Callable[[list[int]], Any],
    *,
    verdicts: bool,
) -> Response:
    """The same where the caller has parted the visible items from the concealed ones."""
    item_ids, following = take_page(view, visible.values_list("pk", flat=True), int)
    concealed = _on_first_page(view, count_concealed)
    exposure.expose(member=view.member, item_ids=item_ids, verdicts=verdicts)
    return Response({"results": rows(item_ids), "next": following, "concealed": concealed})


def sheet_page(view: Resource, sheet: Sheet, records: QuerySet[Any], item: str = "item") -> Response:
    """`records` are what its rows are made of, each with its `created_at` and a path to its `item`."""
    if (since := view.given.get("since")) is None:
        return item_page(view, sheet.items, sheet.rows, verdicts=sheet.verdicts)

    def rows(item_ids: list[int]) -> list[Row]:
        # A row's time is in whole seconds.
        return [row for row in sheet.rows(item_ids) if row["created_at"] >= moment(since.astimezone(UTC))]

    return item_page(view, sheet.items.filter(pk__in=recent(view, records).values(item)), rows, verdicts=sheet.verdicts)


def shown_to(view: Resource, item_ids: list[int]) -> list[int]:
    """Those of a batch of items that are not concealed from the caller, who is recorded as seeing them."""
    visible_ids = list(exposure.visible(view.member, Item.objects.filter(pk__in=item_ids)).values_list("pk", flat=True))
    exposure.expose(member=view.member, item_ids=visible_ids)
    return visible_ids
