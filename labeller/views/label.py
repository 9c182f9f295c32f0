"""The labelling page, which serves the review queue's blind labels too."""

import json
from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_GET, require_POST

from labeller.access import project_page
from labeller.assignment import next_item, previous, progress
from labeller.choices import choices
from labeller.errors import Refusal
from labeller.labelling import assignment_of, give_label, latest_label, skip
from labeller.locking import locked
from labeller.models import Assignment, Case, Member, Queue, Role
from labeller.review_queue import awaits_label
from labeller.rubrics import names_the_ends, rubric_for
from labeller.shown import shown


class NoteField(forms.CharField):
    def __init__(self) -> None:
        super().__init__(required=False)
        self.validators.clear()  # A pasted NUL is no reason to refuse a label.


class StepForm(forms.Form):
    action = forms.ChoiceField(choices=[(name, name) for name in ("label", "skip", "flag", "back", "next")])
    token = forms.CharField(required=False, max_length=64)
    choice = forms.CharField(required=False)
    note = NoteField()
    seconds = forms.FloatField(required=False)
    rubric = forms.IntegerField(required=False)


def _item_context(member: Member, assignment: Assignment | None, *, earlier: bool = False) -> dict[str, Any]:
    project, scale = member.project, member.project.scale
    rubric = rubric_for(project, assignment)
    context = {"member": member, "project": project, "scale": scale, "rubric": rubric}
    if assignment is None:
        return context
    label = latest_label(assignment) if earlier else None
    passed = assignment.skips.last() if assignment.answered_at else None
    return context | {
        "item": shown(assignment, scale),
        "earlier": earlier,
        "ends": names_the_ends(rubric, scale),
        "passed": None if label else passed,
        "chosen": scale.shown(label.value, assignment.order) if label else "",
        "failed": label.failed_criteria if label else [],
        "note": label.note if label else passed.note if passed else "",
    }


def labelling_page(request: HttpRequest, member: Member, assignment: Assignment | None, **more: Any) -> HttpResponse:
    context = _item_context(member, assignment) | {"choices": choices(member.project.scale)} | more
    return render(request, "labelling/label.html", context)


@require_GET
@never_cache
@ensure_csrf_cookie
@project_page(Role.ANNOTATOR)
def label(request: HttpRequest, member: Member) -> HttpResponse:
    assignment = next_item(member=member)
    return labelling_page(request, member, assignment, progress=json.dumps(vars(progress(member))))


@require_GET
@never_cache
@project_page(Role.ANNOTATOR)
def label_progress(request: HttpRequest, member: Member) -> HttpResponse:
    return JsonResponse(vars(progress(member)))


@require_POST
@project_page(Role.ANNOTATOR)
def label_step(request: HttpRequest, member: Member) -> HttpResponse:
    """Take one step and give what comes next. Anything but a 200 leaves the page where it is."""
    form = StepForm(request.POST)
    if not form.is_valid():
        return JsonResponse({"error": "The page sent something that was not understood. Reload it."}, status=400)
    step = form.cleaned_data | {"criteria": request.POST.getlist("criteria")}
    try:
        return JsonResponse(_step(request, member, step))
    except (Refusal, Http404) as refusal:
        return JsonResponse({"error": str(refusal)}, status=400 if isinstance(refusal, Refusal) else 404)


def _step(request: HttpRequest, member: Member, step: dict[str, Any]) -> dict[str, Any]:
    if step["action"] == "back":
        earlier = previous(member=member, before=assignment_of(member, step["token"]) if step["token"] else None)
        if earlier is None:
            raise Refusal("This is as far back as it goes.")
        return _showing(member, earlier, step, earlier=True)
    # One transaction, so that saving and advancing cost one write to disk.
    with locked(member.project):
        counted = False
        if step["action"] != "next":
            assignment = assignment_of(member, step["token"])
            counted = step["action"] == "label" and assignment.state != Assignment.State.LABELLED
            _answer(member, assignment, step)
            if assignment.queue == Queue.REVIEW:
                return {"go": _after_blind_label(request, member, assignment)}
        following = next_item(member=member)
    return _showing(member, following, step) | {"counted": counted}


def _answer(member: Member, assignment: Assignment, step: dict[str, Any]) -> None:
    if step["action"] == "label":
        details = {"note": step["note"], "failed_criteria": step["criteria"], "seconds": step["seconds"]}
        give_label(member=member, assignment=assignment, choice=step["choice"], **details)
    else:
        skip(
            member=member, assignment=assignment, flag=step["action"] == "flag", note=step["note"], token=step["token"]
        )


def _showing(
    member: Member, assignment: Assignment | None, step: dict[str, Any], earlier: bool = False
) -> dict[str, Any]:
    context = _item_context(member, assignment, earlier=earlier)
    showing = {"html": render_to_string("labelling/item.html", context)}
    if context["rubric"].version != step["rubric"]:
        showing["rubric"] = render_to_string("labelling/rubric.html", context)
    return showing


def _after_blind_label(request: HttpRequest, member: Member, assignment: Assignment) -> str:
    state = Case.objects.values_list("state", flat=True).get(pk=assignment.case_id or 0)
    if state == Case.State.CONFIRMED:
        messages.success(request, "Your last label confirmed both gold and judge, so that case closed itself.")
    if state == Case.State.OPEN and not awaits_label(assignment):
        return reverse("case", args=[member.project.slug, assignment.case_id])
    return reverse("review-next", args=[member.project.slug])
