"""Watching a run, stopping and resuming it, and the one-item trial."""

import json
from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from judging.costs import dollars
from judging.judges.parsers import INVALID_KINDS
from judging.judges.versions import planned_version
from judging.models import Call, Exchange, Run
from judging.request_parts import as_text
from judging.results.evaluations import refuse_to_score
from judging.runs.control import launch, stop_run
from judging.runs.estimate import estimate_run
from judging.runs.progress import MAX_LISTED, Progress, failed_calls, progress_of
from judging.runs.resuming import carry_on, correction_of, estimate_carrying_on
from judging.tuning.trials import one_item_trial, shown_by
from judging.views.diff_links import diff_of_run
from judging.views.spending import SpendingForm, spending_of
from labeller.accounts.access import dimension_page
from labeller.content import checklists
from labeller.items import exposure
from labeller.items.splits import HOLDOUT
from labeller.models import ItemState, Member, Role
from labeller.models.projects import Dimension
from labeller.views.redirects import go_to


@dataclass(frozen=True)
class ShownCall:
    call: Call
    dimension: Dimension
    verdict: str
    gold: str
    problem: str
    cost: str
    messages: list[dict[str, str]]
    parameters: str
    member: str


@dimension_page(Role.ADJUDICATOR, switches=False)
def run(request: HttpRequest, member: Member, dimension: Dimension, run_id: int) -> HttpResponse:
    """The page polls itself while the run goes on. A complete evaluation leads on to its report, or back to a diff."""
    progress = progress_of(get_object_or_404(member.project.runs, pk=run_id).pk)
    run = progress.run
    diff_url = diff_of_run(request, run, dimension, leaving=progress.complete)
    if elsewhere := (progress.complete and diff_url) or _elsewhere(progress, dimension):
        return go_to(request, elsewhere)
    context = {"progress": progress, "run": run, "version": run.version, "diff_url": diff_url}
    if run.is_finished and progress.failed and not progress.all_failed:
        context["result_url"] = diff_url or _result_page(run, dimension)
    if "HX-Request" in request.headers:
        return render(request, "judging/progress.html", context) if progress.live else HttpResponseClientRefresh()
    if member.is_owner and not run.is_running:
        context["form"] = form = SpendingForm()
        if not progress.complete:
            form.resuming(run)
            context["corrected"] = corrected = correction_of(run)
            context["start_again"] = corrected and run.purpose != Run.Purpose.EVALUATION
            context["estimate"] = None if context["start_again"] else estimate_carrying_on(run)
        elif run.purpose == Run.Purpose.TRIAL:
            form.initial["cap"], current = run.cap, planned_version(member.project, run.version.judge.name)
            context |= {"current": current, "estimate": estimate_run(one_item_trial(member, current))}
    if progress.failed and not run.is_running:
        context["failures"] = failed_calls(run).values_list("item__key", "order", "error")[:MAX_LISTED]
    if run.purpose == Run.Purpose.TRIAL and not run.is_running:
        context["concealed"] = exposure.concealed(member, shown_by(run)).exists()
        if not context["concealed"]:
            exposure.expose(member=member, item_ids=shown_by(run).values_list("pk", flat=True))
            calls = Call.objects.filter(run__in=[run, *run.children.all()]).exclude(item__split=HOLDOUT)
            calls = calls.select_related("exchange", "item", "run__version__judge")
            states = ItemState.objects.filter(item__in=calls.values("item")).values_list("item", "dimension", "gold")
            gold = {(item_id, dimension_id): value for item_id, dimension_id, value in states}
            context["calls"] = [
                _shown(
                    call,
                    member.project.dimension_with(call.dimension_id),
                    gold.get((call.item_id, call.dimension_id), ""),
                )
                for call in calls.order_by("item", "run", "order", "dimension_id")
            ]
    return render(request, "judging/run.html", context)


@dimension_page(Role.ADJUDICATOR, switches=False, remembered=True)
def run_kappa(request: HttpRequest, member: Member, dimension: Dimension, run_id: int) -> HttpResponse:
    """One cell of the list of judges, fetched apart so that the list opens at once however large the runs are."""
    from judging.results.scores import Scores

    run = get_object_or_404(member.project.runs, pk=run_id)
    refuse_to_score(run)
    scores = Scores(run.on(dimension))
    main = scores.headline
    scores.count_shown()
    return render(request, "judging/kappa_cell.html", {"kappa": main.figure, "title": main.title})


@dimension_page(Role.OWNER, switches=False)
@require_POST
def stop(request: HttpRequest, member: Member, dimension: Dimension, run_id: int) -> HttpResponse:
    stop_run(run_id=get_object_or_404(member.project.runs, pk=run_id).pk)
    return redirect("run", dimension.path, run_id)


@dimension_page(Role.OWNER, switches=False)
@require_POST
def resume(request: HttpRequest, member: Member, dimension: Dimension, run_id: int) -> HttpResponse:
    run = get_object_or_404(member.project.runs, pk=run_id)
    going = carry_on(run=run, batch=False if "directly" in request.POST else None, **spending_of(request))
    return redirect("run", dimension.path, going.pk)


@dimension_page(Role.OWNER, switches=False)
@require_POST
def trial(request: HttpRequest, member: Member, dimension: Dimension, judge_id: int) -> HttpResponse:
    version = planned_version(member.project, get_object_or_404(member.project.judges, pk=judge_id).name)
    return redirect("run", dimension.path, launch(one_item_trial(member, version), **spending_of(request)).pk)


@dimension_page(Role.ADJUDICATOR, switches=False)
@require_POST
def reveal_trial(request: HttpRequest, member: Member, dimension: Dimension, run_id: int) -> HttpResponse:
    run = get_object_or_404(member.project.runs, pk=run_id, purpose=Run.Purpose.TRIAL)
    exposure.reveal(member=member, items=shown_by(run))
    return redirect("run", dimension.path, run_id)


def _path_of(run: Run, dimension: Dimension) -> str:
    """The path of the dimension that a run's pages are shown on."""
    dimension_id = run.options.get("on", dimension.pk)
    return next(
        (candidate for candidate in run.dimensions if candidate.pk == dimension_id), run.on_first_dimension().dimension
    ).path


def _elsewhere(progress: Progress, dimension: Dimension) -> str:
    """The page that shows this run better: its parent's, or its results once it is complete."""
    run = progress.run
    slug = _path_of(run, dimension)
    if run.candidate_id:
        return reverse("judge-improve", args=[slug, run.version.judge_id])
    if run.parent_id:
        return reverse("run", args=[slug, run.parent_id])
    return _result_page(run, dimension) if progress.complete else ""


def _result_page(run: Run, dimension: Dimension) -> str:
    slug = _path_of(run, dimension)
    match run.purpose:
        case Run.Purpose.EVALUATION:
            return reverse("report", args=[slug, run.pk])
        case Run.Purpose.SCORING:
            return reverse("score", args=[slug, run.version.judge_id], query=run.options.get("pool"))
        case Run.Purpose.PROBE:
            return reverse("probe", args=[slug, run.pk])
        case Run.Purpose.OPINION:
            return reverse("second-opinion", args=[slug, run.options["of"]])
    return ""


def _shown(call: Call, dimension: Dimension, gold: str) -> ShownCall:
    exchange: Exchange | None = getattr(call, "exchange", None)
    parameters = dict(exchange.request) if exchange else {}
    return ShownCall(
        call=call,
        dimension=dimension,
        verdict=checklists.as_text(dimension.scale, call.outcome),
        gold=checklists.as_text(dimension.scale, gold),
        problem=INVALID_KINDS.get(call.invalid_kind, call.error),
        cost=dollars(call.cost) if call.cost else "",
        messages=[message | {"content": as_text(message)} for message in parameters.pop("messages", [])],
        parameters=json.dumps(parameters, indent=2, ensure_ascii=False) if parameters else "",
        member=call.run.version.judge.name + call.run.version.simulated_mark if call.run.parent_id else "",
    )
