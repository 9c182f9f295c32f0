"""One page of the items list, and what it keeps from a member who may still label blind.

Pages follow the last row shown rather than an offset, and counts stop early, so the size of a project matters little.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Greatest, Left
from django.db.models.lookups import GreaterThan, GreaterThanOrEqual, LessThan, LessThanOrEqual

from adjudica.workflows.filtered_items import FilteredItems, Found
from adjudica.workflows.item_filters import Query, choose_items, one_of
from judging.models import Call
from judging.review.rounds import note_relabelling
from labeller.db.batches import among
from labeller.db.scanning import found_in_a_scan
from labeller.errors import InvalidInput
from labeller.fields import restored
from labeller.items.cases import open_cases, settled_by_ruling
from labeller.items.exposure import concealed_from, expose, exposed_to, reveal
from labeller.models import Item, Label, Member, Round
from labeller.models.items import USABLE, Items, request_in
from labeller.models.projects import Dimension
from labeller.projects.rubrics import being_relabelled, relabel
from labeller.text.attachments import FileFacts
from labeller.text.markup import excerpt
from labeller.text.record_numbers import record_number

PAGE = 50
MAX_COUNTED = 2000
MAX_RELABELLED = 10_000
EXCERPT = 200


@dataclass(frozen=True)
class Order:
    title: str
    by: Any
    descending: bool = False
    hidden: bool = False


ORDERS = {
    "oldest": Order("As imported", F("pk")),
    "newest": Order("Newest first", F("pk"), descending=True),
    "id": Order("By id", F("key"), hidden=True),
    "labels": Order("Most labels first", F("label_count"), descending=True, hidden=True),
    "longest": Order("Longest answer first", Greatest("length_a", "length_b"), descending=True),
}


@dataclass(frozen=True)
class CappedCount:
    """A count that stops at MAX_COUNTED, with the items counted, which are the oldest."""

    item_ids: list[int]
    more: bool

    @classmethod
    def of(cls, items: QuerySet[Item]) -> "CappedCount":
        item_ids = list(items.order_by("pk").values_list("pk", flat=True)[: MAX_COUNTED + 1])
        return cls(item_ids[:MAX_COUNTED], len(item_ids) > MAX_COUNTED)


@dataclass(frozen=True)
class ListedItem:
    """A concealed item's row has no `item`, so a template cannot show anything of it but its text."""

    pk: int
    question: str
    answer: str
    files: list[FileFacts]
    item: Item | None = None
    labels: tuple[Label, ...] = ()
    verdicts: tuple[str, ...] = ()
    reason: str = ""


@dataclass(frozen=True)
class Listing:
    """`concealed` are on this page, and `withheld` are left out of the list. See `Found` for `exact`."""

    chosen: FilteredItems
    listed: CappedCount
    withheld: CappedCount
    exact: bool
    item_ids: list[int]
    concealed: list[int]
    before: int | None
    after: int | None

    @property
    def unseen(self) -> list[int]:
        return self.concealed + self.withheld.item_ids


def listing(member: Member, dimension: Dimension, query: Query) -> Listing:
    """Finds the page, and shows nothing yet."""
    name = query.get("sort") or "oldest"
    one_of(dict.fromkeys(ORDERS, ""), "sort", name)
    selection, order = choose_items(dimension, query), ORDERS[name]
    findable = selection.found_by(member, hidden_order=order.hidden)
    listed = CappedCount.of(findable.listed)
    rows, many = findable, listed.more
    if not many or (name == "oldest" and not query.get("before") and not query.get("after")):
        # The page is among the items that were counted, so they need not be found again.
        rows = replace(findable, passing=Item.objects.on(dimension).filter(among(listed.item_ids)), start=Q())
    item_ids, before, after = _page(dimension, rows, order, query, many=many)
    hidden = concealed_from(member, verdicts=selection.tells_verdicts)
    concealed = Item.objects.filter(hidden, pk__in=item_ids).values_list("pk", flat=True)
    return Listing(
        selection, listed, CappedCount.of(findable.withheld), findable.exact, item_ids, list(concealed), before, after
    )


def _page(
    dimension: Dimension, rows: Found, order: Order, query: Query, *, many: bool
) -> tuple[list[int], int | None, int | None]:
    """The keys on a page, and the cursors of the pages before and after it."""
    backwards = bool(query.get("before"))
    cursor = query.get("before") or query.get("after")
    descending = order.descending != backwards
    place, past_cursor = None, Q()
    if cursor:
        place = _place(dimension, order, cursor)
        past_cursor = _beyond(order, place, int(cursor), descending=descending)
    if many and order is ORDERS["labels"]:
        rest = replace(rows, passing=rows.passing.filter(past_cursor))
        ids = _first_by_labels(dimension, rest, start=place, descending=descending)
    else:
        items = rows.listed.filter(past_cursor)
        ordered = items.order_by(*((order.by.desc(), "-pk") if descending else (order.by, "pk")))
        if many and order is ORDERS["longest"]:
            # No index has this order. Whatever comes after a full page of the newest items need not be sorted.
            newest = ordered.filter(pk__in=items.order_by("-pk").values("pk")[:MAX_COUNTED])
            for edge in newest.values_list(order.by, "pk")[PAGE : PAGE + 1]:
                ahead = ~_beyond(order, *edge, descending=descending)
                ordered = ordered.filter(found_in_a_scan(dimension.project, ahead, past_cursor))
        ids = list(ordered.values_list("pk", flat=True)[: PAGE + 1])
    more = len(ids) > PAGE
    item_ids = ids[:PAGE][:: -1 if backwards else 1]
    has_before, has_after = (more, True) if backwards else (bool(cursor), more)
    if not item_ids:
        return [], None, None
    return item_ids, item_ids[0] if has_before else None, item_ids[-1] if has_after else None


def _beyond(order: Order, place: Any, pk: int, *, descending: bool) -> Q:
    """The items that come after this one."""
    if descending:
        return (Q(pk__lt=pk) | Q(LessThan(order.by, place))) & Q(LessThanOrEqual(order.by, place))
    return (Q(pk__gt=pk) | Q(GreaterThan(order.by, place))) & Q(GreaterThanOrEqual(order.by, place))


def _first_by_labels(dimension: Dimension, rows: Found, *, start: int | None, descending: bool) -> list[int]:
    """A page and one more, taking one number of labels at a time. A sort would have to test every item first."""
    counts = sorted({0, *dimension.states.values_list("label_count", flat=True).distinct()}, reverse=descending)
    if start in counts:
        counts = counts[counts.index(start) :]
    item_ids: list[int] = []
    for count in counts:
        wanted = PAGE + 1 - len(item_ids)
        for level in _with_labels(dimension, rows, count, descending=descending):
            first = list(level.order_by("-pk" if descending else "pk").values_list("pk", flat=True)[:wanted])
            if len(first) == wanted:
                break
        item_ids += first
        if len(item_ids) > PAGE:
            break
    return item_ids


def _with_labels(dimension: Dimension, rows: Found, count: int, *, descending: bool) -> Iterator[Items]:
    """The listed items that have so many labels. Those among the first to have them come before the whole."""
    if not count:
        yield rows.listed.filter(label_count=0)
        return
    item_ids = dimension.states.filter(label_count=count).values_list("item", flat=True)
    nearest = list(item_ids.order_by("-item_id" if descending else "item_id")[:MAX_COUNTED])
    yield rows.passing.filter(among(nearest))
    if len(nearest) == MAX_COUNTED:
        yield rows.passing.filter(pk__in=item_ids)


def _place(dimension: Dimension, order: Order, cursor: str) -> Any:
    anchor = dimension.items.filter(pk=record_number(cursor) or 0)
    for place in anchor.annotate(place=order.by).values_list("place", flat=True):
        return place
    raise InvalidInput("This link continues from an item that is not in the project. Open the list from its start.")


def would_expose(member: Member, page: Listing) -> int:
    """How many of the page's rows would show this member something for the first time."""
    shown_ids = set(page.item_ids) - set(page.concealed)
    return Item.objects.filter(
        ~exposed_to(member.annotator, through=member.project.dimensions[-1].pk), pk__in=shown_ids
    ).count()


def show_rows(*, member: Member, page: Listing, run: str = "") -> list[ListedItem]:
    """The page's rows, with a run's verdicts if one is named. Showing them is recorded."""
    dimension = page.chosen.dimension
    shown_ids = [pk for pk in page.item_ids if pk not in page.concealed]
    expose(member=member, item_ids=shown_ids, verdicts=bool(run))
    labels = defaultdict(list)
    for label in page.chosen.labels.filter(item__in=shown_ids).select_related("annotator").order_by("pk"):
        labels[label.item_id].append(label)
    verdicts, reasons = defaultdict(list), {}
    if run:
        calls = Call.objects.filter(
            run=int(run), item__in=shown_ids, dimension=dimension, repeat=0, variant=""
        ).order_by("order")
        for item_id, outcome, reason in calls.values_list("item", "outcome", "reason"):
            verdicts[item_id].append(outcome or "pending")
            # A pair's reason names the positions as they were shown, which only the item's page explains.
            reasons[item_id] = "" if dimension.project.is_pair else reason
    start = {"question": request_in("content__", 2 * EXCERPT), "answer": Left("content__answer_a", 2 * EXCERPT)}
    ruled = settled_by_ruling("pk", dimension.pk)
    items = (
        Item.objects.on(dimension)
        .annotate(**start, ruled=ruled, files=F("content__attachments"))
        .in_bulk(page.item_ids)
    )
    rows = []
    for pk in page.item_ids:
        question, answer = (excerpt(restored(vars(items[pk])[name]), EXCERPT) for name in start)
        # Which answer of a pair is stored first is part of what is concealed.
        answer = "" if dimension.project.is_pair else answer
        hidden_side = (
            (items[pk], tuple(labels[pk]), tuple(verdicts[pk]), reasons.get(pk, "")) if pk in shown_ids else ()
        )
        rows.append(ListedItem(pk, question, answer, vars(items[pk])["files"] or [], *hidden_side))
    return rows


def in_review(member: Member, item_ids: list[int]) -> int:
    """How many of these items wait in the review queue."""
    return open_cases(member.project).filter(item__in=item_ids).values("item").distinct().count()


def reveal_listed(*, member: Member, dimension: Dimension, query: Query) -> int:
    """Reveal the concealed items of one page, and those that its count left out."""
    item_ids = listing(member, dimension, query).unseen
    reveal(member=member, items=Item.objects.filter(pk__in=item_ids))
    return len(item_ids)


def relabel_listed(*, member: Member, dimension: Dimension, query: Query) -> tuple[int, Round]:
    """Queue a list's labelled items again, concealed ones too wherever their number may be told."""
    selection = choose_items(dimension, query)
    findable = selection.found_by(member)
    items = (selection.items if findable.exact else findable.listed).filter(USABLE, label_count__gt=0)
    item_ids = list(items.values_list("pk", flat=True)[: MAX_RELABELLED + 1])
    if not item_ids:
        raise InvalidInput(
            "None of these items can be labelled again: each is unlabelled, excluded or redacted.",
            code="nothing_to_relabel",
        )
    if len(item_ids) > MAX_RELABELLED:
        raise InvalidInput(f"At most {MAX_RELABELLED:,} items can be queued again at once. Narrow the list first.")
    if being_relabelled(dimension).issuperset(item_ids):
        raise InvalidInput("These items are being labelled again already, in a round that is not finished.")
    note_relabelling(dimension=dimension, query=query, item_ids=item_ids)
    return len(item_ids), relabel(dimension=dimension, item_ids=item_ids)
