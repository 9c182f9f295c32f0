"""The items page."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from adjudica.pages import item_list
from adjudica.workflows.filtered_items import FilteredItems
from adjudica.workflows.item_filters import SOURCES, STATES, queue_items
from judging.models import Run
from judging.results.evaluations import evaluations
from labeller.accounts.access import dimension_page
from labeller.db.scanning import regular_item_count
from labeller.errors import InvalidInput
from labeller.experiments.names import experiments_of
from labeller.items import slices
from labeller.items.exposure import visible
from labeller.items.splits import HOLDOUT
from labeller.models import Item, ItemState, Member, Role, Source
from labeller.models.projects import Dimension
from labeller.text.item_links import items_url
from labeller.text.wording import counted
from labeller.views.refusals import page_errors

CURSORS = ("before", "after")
MORE_FIELDS = ("source", "annotator", "band", "model", "defect", "split", "column", "value", "experiment")
FIELDS = ("q", "state", "gold", "sort", *MORE_FIELDS)
SAMPLED_FOR_SUGGESTIONS = 300


def _query(request: HttpRequest, *without: str) -> dict[str, str]:
    return {name: request.GET[name] for name in request.GET if request.GET[name] and name not in without}


def _form(member: Member, dimension: Dimension, query: dict[str, str]) -> dict[str, Any]:
    """The choices of the filter form. Suggestions come from items whose labels and metadata this member may see."""
    project = member.project
    sample = Item.objects.filter(pk__in=project.items.order_by("pk").values("pk")[:SAMPLED_FOR_SUGGESTIONS])
    rows = list(visible(member, sample, verdicts=False).values_list("model_a", "model_b", "defect", "split", "meta"))
    return {
        "values": query | {"gold": dimension.scale.read(query.get("gold", "")) or ""},
        "states": [
            state for state in STATES.items() if dimension.optional or state[0] != ItemState.State.NOT_APPLICABLE
        ],
        "golds": [(label, label) for label in dimension.labels],
        "orders": [(name, order.title) for name, order in item_list.ORDERS.items()],
        "sources": [source for source in SOURCES.items() if dimension.ordinal or source[0] != Source.MEDIAN],
        "annotators": project.annotators.order_by("name").values_list("name", "name"),
        "length_title": slices.length_title(project),
        "bands": [(band, band) for band in slices.length_bands(project)],
        "models": sorted({model for row in rows for model in row[:2]} - {""}),
        "defects": sorted({row[2] for row in rows} - {""}),
        "splits": sorted({row[3] for row in rows} - {""}),
        "columns": sorted({name for row in rows for name in row[4]}),
        "carried": [(name, value) for name, value in query.items() if name not in FIELDS],
    }


def _chips(request: HttpRequest, selection: FilteredItems) -> list[tuple[str, str]]:
    """Each filter in words, with the address of the list without that filter."""
    return [
        (item_filter.phrase, items_url(selection.dimension, _query(request, *CURSORS, *item_filter.names)))
        for item_filter in selection.filters
    ]


def _round_to_offer(request: HttpRequest, dimension: Dimension) -> Run | None:
    """The listed run, while it could have a review round and has had none. A POST declines the offer for good."""
    if not request.GET.get("run"):
        return None
    run = (
        evaluations(dimension)
        .filter(pk=request.GET["run"], state=Run.State.FINISHED)
        .exclude(reviews__round__dimension=dimension)
        .first()
    )
    # A round on a whole run draws from dev alone.
    if run is None or request.GET.get("split") == HOLDOUT != run.split:
        return None
    declined = f"lists-run-{run.pk}"
    if request.method == "POST":
        request.session[declined] = True
    return None if request.session.get(declined) else run


@require_http_methods(["GET", "HEAD", "POST"])
@dimension_page(Role.ADJUDICATOR)
def items(request: HttpRequest, member: Member, dimension: Dimension) -> HttpResponse:
    project, query = member.project, _query(request, *CURSORS)
    context: dict[str, Any] = {
        "total": regular_item_count(project),
        "experiments": list(experiments_of(project).reverse().values_list("name", "name")),
        "form": _form(member, dimension, query),
    }
    try:
        page = item_list.listing(member, dimension, _query(request))
    except InvalidInput as rejection:
        return render(request, "items/list.html", context | {"refusal": str(rejection)}, status=400)
    run = _round_to_offer(request, dimension)
    if request.method == "POST":
        return redirect(items_url(dimension, _query(request)))
    if run and (unseen := item_list.would_expose(member, page)):
        return render(request, "items/round_first.html", {"run": run, "unseen": unseen})
    in_review = item_list.in_review(member, page.unseen)
    rows = item_list.show_rows(member=member, page=page, run=query.get("run", ""))
    context |= {
        "page": page,
        "rows": rows,
        "simulated": any(label.annotator.simulated for row in rows for label in row.labels),
        "chips": _chips(request, page.chosen),
        "filtered": bool(page.chosen.filters or page.chosen.search),
        "in_review": in_review,
        "to_label": len(page.unseen) - in_review,
        "before_url": page.before and items_url(dimension, query | {"before": str(page.before)}),
        "after_url": page.after and items_url(dimension, query | {"after": str(page.after)}),
    }
    return render(request, "items/list.html", context)


@require_POST
@dimension_page(Role.ADJUDICATOR)
def reveal(request: HttpRequest, member: Member, dimension: Dimension) -> HttpResponse:
    count = item_list.reveal_listed(member=member, dimension=dimension, query=_query(request))
    messages.success(request, f"Revealed {counted(count, 'item')}.")
    return redirect(items_url(dimension, _query(request)))


@require_POST
@dimension_page(Role.OWNER)
def relabel(request: HttpRequest, member: Member, dimension: Dimension) -> HttpResponse:
    with page_errors(request):
        count, round = item_list.relabel_listed(member=member, dimension=dimension, query=_query(request))
        where = f"in round {round.number}, under rubric version {round.rubric.version}"
        messages.success(request, f"Queued {counted(count, 'item')} again {where}.")
        return redirect("agreement-breakdown", dimension.path)
    return redirect(items_url(dimension, _query(request)))


@require_POST
@dimension_page(Role.OWNER)
def queue(request: HttpRequest, member: Member, dimension: Dimension) -> HttpResponse:
    with page_errors(request):
        count = queue_items(member=member, dimension=dimension, query=_query(request))
        messages.success(request, f"Put {counted(count, 'item')} at the front of the labelling queue.")
    return redirect(items_url(dimension, _query(request)))
