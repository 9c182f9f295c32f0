"""A run's report, its invalid replies, and the comparison of judges.

A report and a comparison hold figures over many items, so reading them exposes nothing.
"""

from typing import TYPE_CHECKING, Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from judging.judges.parsers import INVALID_KINDS
from judging.judges.versions import is_editable
from judging.models import Run
from judging.report.schema import JudgeReport
from judging.results.evaluations import evaluations, newest_evaluations
from judging.review.triage import can_check_imported_gold
from labeller.accounts.access import dimension_page
from labeller.errors import InvalidInput
from labeller.items.cases import open_cases
from labeller.items.exposure import expose, visible
from labeller.models import Member, Role
from labeller.models.projects import Dimension

if TYPE_CHECKING:
    from judging.gate.result import Gate
    from judging.report.layout import Card
    from judging.results.scores import Scores

REPLIES_A_PAGE = 10


def _scores(request: HttpRequest, dimension: Dimension, run_id: int) -> "Scores":
    from judging.results.scores import Scores

    run = get_object_or_404(dimension.project.runs.select_related("version__judge"), pk=run_id).on(dimension)
    return Scores(run, gold_version=request.GET.get("gold_version"), split=request.GET.get("split", ""))


def _scope_form(request: HttpRequest, dimension: Dimension) -> dict[str, Any]:
    return {
        "chosen": {name: request.GET[name] for name in ("gold_version", "split", "epsilon") if request.GET.get(name)},
        "gold_names": dimension.gold_names.order_by("-version").values_list("name", flat=True),
        "splits": dimension.items.exclude(split="").order_by("split").values_list("split", flat=True).distinct(),
    }


def _refused(request: HttpRequest, rejection: InvalidInput, status: int = 400) -> HttpResponse:
    return render(request, "judging/report/refused.html", {"refusal": rejection}, status=status)


def _by_dimension(scores: "Scores") -> "Card":
    """A file of verdicts may be of one dimension, so a judge's newest run stands beside its newest on the others."""
    from judging.report.dimensions import DimensionRow, dimensions_card, project_rows
    from judging.report.layout import page_url

    run, split = scores.run, scores.split
    newest = (
        not run.version.backend.runnable
        and evaluations(run.dimension, split).filter(version=run.version).first() == run
    )
    rows = project_rows(scores.project, run, newest=newest, split=split)
    for row in rows:
        if row.scores:
            row.scores.count_shown()

    def link(row: DimensionRow) -> str:
        return page_url("report", row.scores) if row.scores else ""

    title = scores.title if scores.asked_version is None else f"{scores.title} on current gold"
    return dimensions_card(rows, title, link, scores.dimension)


def _epsilon(text: str, default: float) -> float:
    try:
        return float(text or default)
    except ValueError:
        raise InvalidInput(f"Epsilon is a number such as 0.15, not {text!r}.") from None


@require_safe
@dimension_page(Role.ADJUDICATOR, switches=False, remembered=True)
def report(request: HttpRequest, member: Member, dimension: Dimension, run_id: int) -> HttpResponse:
    from judging.report.build import DEFAULT_EPSILON, build_report
    from judging.report.cards.judge import byline, further_cards, headline_figures, opening_cards
    from judging.report.layout import items_link, page_url
    from metrics.people.alt_test import EPSILONS

    if dimension not in (stored_run := get_object_or_404(member.project.runs, pk=run_id)).dimensions:
        return redirect(
            reverse("report", args=[stored_run.on_first_dimension().dimension.path, run_id], query=request.GET)
        )
    try:
        scores = _scores(request, dimension, run_id)
        built = build_report(scores, epsilon=_epsilon(request.GET.get("epsilon", ""), DEFAULT_EPSILON))
    except InvalidInput as rejection:
        return _refused(request, rejection)
    scores.count_shown()
    if request.GET.get("format") == "json":
        return JsonResponse(JudgeReport(built).data, json_dumps_params={"indent": 2})
    run, link = scores.run, items_link(scores)
    context = {
        "report": built,
        "run": run,
        "byline": byline(built),
        "figures": headline_figures(built, link),
        "cards": opening_cards(built, link),
        "further": further_cards(built, link),
        "slices_url": page_url("report-slices", scores),
        "editable": member.is_owner and is_editable(run.version),
        "reviewable": run.is_finished and run.purpose == Run.Purpose.EVALUATION and scores.against.agreement.defined,
        "remedy": _remedy(member, scores, built.gate),
        "checks_gold": can_check_imported_gold(run) and not scores.holdout_use,
        "incomplete": not run.is_finished or scores.counts.failed,
        "replies_url": page_url("invalid-replies", scores),
        "by_dimension": _by_dimension(scores) if member.project.has_dimensions else None,
        "epsilons": EPSILONS.items(),
    }
    return render(request, "judging/report/report.html", context | _scope_form(request, dimension))


def _remedy(member: Member, scores: "Scores", gate: "Gate") -> tuple[str, str] | None:
    """The words and the address of the button that does what the report's verdict asks for."""
    from judging.gate.checks import too_many_conflicts
    from judging.gate.currency import outdated_reasons

    run, path = scores.run, scores.run.dimension.path
    if outdated_reasons(gate):
        newest = newest_evaluations(run.dimension).filter(version__judge=run.version.judge_id).first()
        if newest and newest.pk > run.pk:
            return "Open its newest run", reverse("run", args=[path, newest.pk])
        if newest and member.is_owner and run.version.backend.served:
            return "Run it again", reverse("judge", args=[path, run.version.judge_id])
    if too_many_conflicts(scores) and open_cases(member.project).exists():
        return "Settle the conflicts", reverse("review-next", args=[path])
    return None


@require_safe
@dimension_page(Role.ADJUDICATOR, switches=False, remembered=True)
def slices(request: HttpRequest, member: Member, dimension: Dimension, run_id: int) -> HttpResponse:
    from judging.report.build import slice_scores
    from judging.report.cards.judge import slices_card
    from judging.report.layout import items_link, page_url

    scores = _scores(request, dimension, run_id)
    card = slices_card(scores, slice_scores(scores), items_link(scores))
    scores.count_shown()
    context = {"card": card, "title": scores.title, "report_url": page_url("report", scores)}
    return render(request, "judging/report/slices.html", context)


@require_safe
@dimension_page(Role.ADJUDICATOR, switches=False, remembered=True)
def invalid_replies(request: HttpRequest, member: Member, dimension: Dimension, run_id: int) -> HttpResponse:
    """The raw text tells of single items, so it has a page of its own and reading it is exposure."""
    from judging.report.layout import page_url
    from judging.report.replies import invalid_calls

    try:
        scores = _scores(request, dimension, run_id)
    except InvalidInput as rejection:
        return _refused(request, rejection)
    calls = invalid_calls(scores.outcomes)
    visible_calls = calls.filter(item__in=visible(member, member.project.items.all())).select_related("item")
    page = Paginator(visible_calls, REPLIES_A_PAGE).get_page(request.GET.get("page"))
    replies = [(call, INVALID_KINDS.get(call.invalid_kind, "")) for call in page]
    expose(member=member, item_ids={call.item_id for call, _ in replies})
    scores.count_shown()
    context = {
        "scores": scores,
        "page": page,
        "replies": replies,
        "concealed": calls.count() - page.paginator.count,
        "report_url": page_url("report", scores),
    }
    return render(request, "judging/report/replies.html", context)


@require_safe
@dimension_page(Role.ADJUDICATOR, remembered=True)
def compare(request: HttpRequest, member: Member, dimension: Dimension) -> HttpResponse:
    from judging.report.compare import compare_judges, comparison_cards

    version = request.GET.get("gold_version")
    split = request.GET.get("split") or None
    try:
        comparison = compare_judges(dimension, gold_version=version, split=split)
    except InvalidInput as rejection:
        return _refused(request, rejection, 400 if version or split else 200)
    comparison.count_shown()
    context = {"comparison": comparison, "cards": comparison_cards(comparison, linked=True)}
    return render(request, "judging/report/compare.html", context | _scope_form(request, dimension))


@require_safe
@dimension_page(Role.ADJUDICATOR, switches=False)
def summary(request: HttpRequest, member: Member, dimension: Dimension) -> HttpResponse:
    from judging.report.html_summary import html_summary

    version = request.GET.get("gold_version")
    split = request.GET.get("split") or None
    try:
        html = html_summary([dimension] if version else member.project.dimensions, gold_version=version, split=split)
    except InvalidInput as rejection:
        return _refused(request, rejection)
    html.count_shown()
    headers = {"Content-Disposition": f'attachment; filename="{member.project.slug}.html"'}
    return HttpResponse(html.page, headers=headers)
