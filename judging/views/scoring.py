"""The judge at work: its page, and starting the run or drawing the sample that it needs.

The page holds figures over many items, so reading it exposes nothing.
"""

from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render

from judging.bars import bars_of
from judging.judges import current_version
from judging.runs.estimate import estimate_run
from judging.views.forms import RunForm
from labeller.access import project_page, require
from labeller.errors import Refusal
from labeller.item_links import items_url
from labeller.models import Member, Project, Role
from labeller.projects import describe_project

if TYPE_CHECKING:
    from judging.scoring.score import Score


class SampleForm(forms.Form):
    size = forms.IntegerField(label="Items in the sample", help_text="Four times as many halve the interval.")


class SamplingForm(forms.Form):
    sampling = forms.ChoiceField(label="How the labelled items were chosen", choices=Project.Sampling.choices)


@project_page(Role.ADJUDICATOR)
def score(request: HttpRequest, member: Member, judge_id: int) -> HttpResponse:
    from judging.scoring.as_json import score_json
    from judging.scoring.pool import choose_pool
    from judging.scoring.score import Score

    version = current_version(get_object_or_404(member.project.judges, pk=judge_id))
    try:
        pool = choose_pool(member.project, request.GET.get("import", ""), request.GET.get("split", ""))
        found = Score(version, pool, label=request.GET.get("label", ""))
    except Refusal as refusal:
        return render(request, "judging/report/refused.html", {"refusal": refusal}, status=400)
    if request.method == "POST":
        require(member, Role.OWNER)
        try:
            return _act(request, found)
        except Refusal as refusal:
            messages.error(request, str(refusal))
            return redirect(request.get_full_path())
    if request.GET.get("format") == "json":
        return JsonResponse(score_json(found), json_dumps_params={"indent": 2})
    return render(request, "judging/score.html", _figures(found) | _controls(found))


def _act(request: HttpRequest, found: "Score") -> HttpResponse:
    from judging.scoring.running import start_scoring
    from judging.scoring.samples import draw_sample

    project = found.project
    if "sampling" in request.POST:
        sampling = Project.Sampling(_given(SamplingForm(request.POST))["sampling"])
        describe_project(project=project, name=project.name, sampling=sampling)
    elif "size" in request.POST:
        sample = draw_sample(pool=found.pool, size=_given(SampleForm(request.POST))["size"])
        messages.success(request, f"The sample holds {len(sample.item_ids):,} items. They are next in the queue.")
    elif run := start_scoring(score=found, cap=_given(RunForm(request.POST))["cap"]):
        return redirect("run", project.slug, run.pk)
    return redirect(request.get_full_path())


def _given(form: forms.Form) -> dict[str, Any]:
    if not form.is_valid():
        raise Refusal(" ".join(f"{field.label}: {field.errors[0]}" for field in form if field.errors))
    return form.cleaned_data


def _figures(found: "Score") -> dict[str, Any]:
    from judging.report.cards import gate_card
    from judging.report.layout import Query
    from judging.scoring.bar import is_barred, rate_gate
    from judging.scoring.cards import byline, cards_of, headline_figures, summary

    def link(query: Query) -> str:
        return items_url(found.project, {**found.pool.query, **query})

    bars = bars_of(found.project)
    gate = [gate_card(rate_gate(found, bars, confident=False))] if found.started and is_barred(found, bars) else []
    return {
        "score": found,
        "version": found.version,
        "byline": byline(found),
        "summary": summary(found),
        "figures": headline_figures(found, link) if found.started else [],
        "cards": [*gate, *cards_of(found, link)],
    }


def _controls(found: "Score") -> dict[str, Any]:
    from judging.scoring.calibration import Method
    from judging.scoring.pool import import_title, imports_with_items
    from judging.scoring.running import items_to_judge, unfinished_scoring
    from judging.scoring.samples import USUAL_SAMPLE

    project, calibration, lacking = found.project, found.calibration, int(found.lacking.sum())
    fair = calibration.method == Method.RANDOM
    sample = calibration.under_way or (calibration.sample if fair else None)
    return {
        "lacking": lacking,
        "estimate": estimate_run(found.version, items_to_judge(found)) if lacking and not found.recorded else None,
        "unfinished": unfinished_scoring(found),
        "run_form": RunForm(),
        "samplable": found.counted.any(),
        "sample_first": found.counted.any() and calibration.method == Method.NONE,
        "fair": fair,
        "sample": sample,
        "sample_url": sample and items_url(project, sample=sample.record.pk),
        "sample_form": SampleForm(initial={"size": 2 * sample.size if sample else USUAL_SAMPLE}),
        "sampling_form": SamplingForm(initial={"sampling": project.sampling}),
        "imports": [(one.pk, import_title(one)) for one in imports_with_items(project)],
        "splits": sorted(set(found.pool.stock.splits) - {""}),
    }
