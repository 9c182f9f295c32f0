"""A project's judges: the list, one judge, and its form."""

from contextlib import nullcontext
from dataclasses import dataclass, replace

from django.contrib import messages
from django.db.models import Func, Max, OuterRef, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from judging.judges.item_text import item_fields
from judging.judges.prompts import RUBRIC_FIELDS
from judging.judges.ready import BUILT_INS, environment_blocks
from judging.judges.versions import (
    check_editable,
    create_judge,
    current_version,
    current_versions,
    describe,
    is_editable,
    offered_built_ins,
    planned_version,
    ready_version,
    rule_of,
    save_judge,
    version_warnings,
)
from judging.models import Call, Endpoint, JudgeVersion, Run, RunOnDimension
from judging.probes.plans import can_be_probed
from judging.results.evaluations import newest_evaluations
from judging.results.holdout import holdout_use
from judging.runs.control import how_to_run, launch
from judging.runs.estimate import estimate_run
from judging.runs.progress import with_failures
from judging.runs.specs import evaluation
from judging.tuning.trials import one_item_trial
from judging.views.setup.drafts import RETURNING, keep_draft, restore_draft
from judging.views.setup.forms import JudgeForm, MockJudgeForm, ModelJudgeForm, saved_sentence
from judging.views.spending import RunForm
from labeller.accounts.access import dimension_page, require
from labeller.db.locking import locked
from labeller.items.splits import HOLDOUT, chosen_split
from labeller.models import Member, Role
from labeller.models.projects import Dimension
from labeller.views.refusals import form_errors

FORMS: dict[str, type[JudgeForm]] = {"model": ModelJudgeForm, "mock": MockJudgeForm}
RECENT_RUNS = 30


@dataclass(frozen=True)
class JudgeRow:
    """A judge in the list. A ready one has no version until it is first used."""

    name: str
    description: str
    simulated: bool
    version: JudgeVersion | None = None
    run: RunOnDimension | None = None
    runnable: bool = True
    scoring: RunOnDimension | None = None


@dimension_page(Role.ADJUDICATOR)
def judges(request: HttpRequest, member: Member, dimension: Dimension) -> HttpResponse:
    newest = {run.version.judge_id: run for run in newest_evaluations(dimension)}
    scorings = member.project.runs.on(dimension).filter(purpose=Run.Purpose.SCORING)
    last = scorings.values("version__judge").annotate(newest=Max("pk")).values("newest")
    scored = {run.version.judge_id: run for run in scorings.filter(pk__in=last).select_related("version")}
    rows = {name: JudgeRow(name, block.model, simulated=False) for name, block in environment_blocks().items()}
    rows |= {name: JudgeRow(name, built_in.description, simulated=True) for name, built_in in BUILT_INS.items()}
    for version in current_versions(member.project):
        name, run = version.judge.name, newest.get(version.judge_id)
        scoring = scored.get(version.judge_id)
        rows[name] = JudgeRow(name, describe(version), version.simulated, version, run, version.backend.served, scoring)
    archived = [rows.pop(name) for name, row in sorted(rows.items()) if row.version and row.version.judge.archived]
    offered = offered_built_ins(member.project, requested="simulated" in request.GET)
    context = {
        "own": [row for name, row in sorted(rows.items()) if name not in BUILT_INS],
        "built_in": [rows[name] for name in offered if name in rows],
        "archived": archived,
        "all_offered": len(offered) == len(BUILT_INS),
        "any_run": bool(newest),
        "has_items": member.project.items.exists(),
    }
    return render(request, "judging/judges.html", context)


@dimension_page(Role.OWNER, switches=False)
@require_POST
def use_judge(request: HttpRequest, member: Member, dimension: Dimension) -> HttpResponse:
    """A simulated judge is free and runs at once. Any other shows its estimate first."""
    version = ready_version(member.project, request.POST.get("name", ""))
    if version.simulated and not version.members:
        return redirect("run", dimension.path, launch(evaluation(version)).pk)
    return redirect("judge", dimension.path, version.judge_id)


@dimension_page(Role.ADJUDICATOR, switches=False)
def judge(request: HttpRequest, member: Member, dimension: Dimension, judge_id: int) -> HttpResponse:
    judge = get_object_or_404(member.project.judges, pk=judge_id)
    version = planned_version(member.project, judge.name)
    if request.method == "POST":
        require(member, Role.OWNER)
    elif (judged := version.dimensions) and dimension not in judged and not dimension.retired:
        return redirect(reverse("judge", args=[judged[0].path, judge_id], query=request.GET))
    split = chosen_split(member.project, HOLDOUT if request.GET.get("split") == HOLDOUT else "")
    form = RunForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        fresh, batch = form.cleaned_data["fresh"], form.cleaned_data["batch"]
        with form_errors(form):
            run = launch(evaluation(version, split, fresh=fresh, batch=batch), **form.spending())
            return redirect("run", dimension.path, run.pk)
    # As a join, it would sort the calls of every run that the judge has had.
    made = Call.objects.filter(run=OuterRef("pk"), follows=False)
    runs = (
        with_failures(member.project.runs.listed())
        .filter(version__judge=judge)
        .select_related("version")
        .prefetch_related("pins__rubric")
        .annotate(call_count=Subquery(made.order_by().annotate(count=Func("pk", function="COUNT")).values("count")))
        .order_by("-pk")[:RECENT_RUNS]
    )
    context = {
        "judge": judge,
        "version": version,
        "description": describe(version),
        "editable": is_editable(version),
        "warnings": version_warnings(version),
        "form": form,
        "can_be_probed": can_be_probed(version),
        "how_to_run": how_to_run(version) if version.backend.runnable and not version.backend.served else "",
        "cuts": rule_of(version).sentence(dimension),
        "split": split,
        "holdout_use": holdout_use(member.project) if split == HOLDOUT else None,
        "runs": [run.on(dimension) if dimension in run.dimensions else run.on_first_dimension() for run in runs],
    }
    if member.is_owner and version.backend.served and version.dimensions and not judge.archived:
        spec = evaluation(version, split)
        context["estimate"] = estimate = estimate_run(spec)
        context["fresh_estimate"] = estimate_run(replace(spec, fresh=True)) if estimate.cached else None
        context["unfinished"] = unfinished = spec.unfinished()
        context["trial_estimate"] = estimate_run(one_item_trial(member, version)) if version.priced else None
        form.resuming(unfinished)
        form.initial["batch"] = bool(unfinished and unfinished.batch)
    return render(request, "judging/judge.html", context)


@dimension_page(Role.OWNER, switches=False)
def edit_judge(request: HttpRequest, member: Member, dimension: Dimension, judge_id: int | None = None) -> HttpResponse:
    project = member.project
    with locked(project) if request.POST else nullcontext():
        if judge_id is None:
            version = JudgeVersion(kind=request.GET.get("kind", "model"))
        else:
            version = current_version(get_object_or_404(project.judges, pk=judge_id))
        check_editable(version)
        form = FORMS[version.kind](request.POST or None, version, project)
        if "add_endpoint" in request.POST:
            keep_draft(request, form, project)
            return redirect(reverse("endpoint-new", query={"for": project.slug, RETURNING: ""}))
        restore_draft(request, form)
        if form.is_valid():
            with form_errors(form):
                saved = (save_judge if version.pk else create_judge)(project=project, **form.settings())
                messages.success(request, saved_sentence(version, saved))
                return redirect("judge", dimension.path, saved.judge_id)
    context = {
        "form": form,
        "version": version,
        "needs_endpoint": version.backend.has_prompt and not Endpoint.objects.exists(),
        "rubric_fields": RUBRIC_FIELDS,
        "item_fields": item_fields(dimension.project),
    }
    return render(request, "judging/judge_form.html", context)
