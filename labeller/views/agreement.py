"""The agreement page, and the pages below it."""

from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from labeller.accounts.access import dimension_page
from labeller.agreement import breakdowns
from labeller.agreement.differing import compare_people
from labeller.agreement.profiles import profiles
from labeller.agreement.report import Pair, agreement_report
from labeller.items.cancelling import cancel_relabelling, relabelling_to_cancel
from labeller.models import Label, Member, Role
from labeller.models.projects import Dimension
from labeller.projects import members
from labeller.text.item_links import items_url
from labeller.text.markup import printable
from labeller.text.matrix import CountMatrix, matrix
from labeller.text.record_numbers import record_number

MAX_PAIRS = 15


def _matrix(dimension: Dimension, pair: Pair) -> CountMatrix:
    first, second = (printable(annotator.name) for annotator in pair.annotators)

    def link(row: str, column: str) -> str:
        """A checklist's cells count criteria, which no list of items matches."""
        if dimension.checklist:
            return ""
        return items_url(dimension, annotator=first, label=row, other=second, other_label=column)

    return matrix(
        pair.table,
        rows=dimension.labels,
        columns=dimension.labels,
        sides=(first, second),
        link=link,
    )


@require_safe
@dimension_page(Role.ADJUDICATOR, switches=False, remembered=True)
def agreement(request: HttpRequest, member: Member, dimension: Dimension) -> HttpResponse:
    if request.GET.get("format") == "json":
        return JsonResponse(agreement_report(dimension).as_json(), json_dumps_params={"indent": 2})
    report = agreement_report(dimension, most_pairs=MAX_PAIRS)
    context = {
        "report": report,
        "pairs": [(pair, _matrix(dimension, pair)) for pair in report.pairs],
        "compared_url": items_url(dimension, compared=1),
    }
    return render(request, "agreement/report.html", context)


@require_safe
@dimension_page(Role.ADJUDICATOR, remembered=True)
def people(request: HttpRequest, member: Member, dimension: Dimension) -> HttpResponse:
    annotator_profiles = profiles(dimension)
    annotations = Q(labels__purpose=Label.Purpose.ANNOTATION, labels__dimension=dimension)
    items = Count("labels__item", filter=annotations, distinct=True)
    context = {
        "profiles": annotator_profiles,
        "differing": [person.annotator for person in compare_people(dimension) if person.flagged],
        "has_gold": any(profile.gold_agreement.defined for profile in annotator_profiles),
        "set_aside": member.project.annotators.filter(set_aside=True).annotate(items=items).order_by("pk"),
    }
    return render(request, "agreement/people.html", context)


@require_safe
@dimension_page(Role.ADJUDICATOR, remembered=True)
def breakdown(request: HttpRequest, member: Member, dimension: Dimension) -> HttpResponse:
    context = {
        "rounds": breakdowns.by_round(dimension),
        "to_cancel": relabelling_to_cancel(member, dimension) if member.is_owner else None,
        "criteria": breakdowns.by_criterion(dimension),
        "slices": breakdowns.by_slice(dimension),
        "simulated": member.project.annotators.filter(simulated=True, set_aside=False).values_list("name", flat=True),
    }
    return render(request, "agreement/breakdown.html", context)


@require_POST
@dimension_page(Role.OWNER, switches=False)
def cancel_round(request: HttpRequest, member: Member, dimension: Dimension) -> HttpResponse:
    cancel_relabelling(member=member, dimension=dimension, number=record_number(request.POST.get("round", "")) or 0)
    messages.success(request, "Those items are out of the queue again.")
    return redirect("agreement-breakdown", dimension.path)


@require_POST
@dimension_page(Role.OWNER, switches=False)
def set_aside(request: HttpRequest, member: Member, dimension: Dimension, pk: int, aside: bool) -> HttpResponse:
    annotator = get_object_or_404(member.project.annotators, pk=pk)
    members.set_aside(annotator=annotator, aside=aside, by=member.annotator.name)
    change = "are set aside" if aside else "count again"
    messages.success(request, f"The labels of {annotator.name} {change}. Agreement and gold have followed.")
    return redirect("team" if "from_team" in request.POST else "agreement-people", dimension.path)
