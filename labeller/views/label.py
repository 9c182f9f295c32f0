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

from labeller.accounts.access import project_page
from labeller.db.locking import locked
from labeller.errors import InvalidInput
from labeller.items.rounds import is_finished_for
from labeller.models import Assignment, Case, Member, Queue, Role
from labeller.projects.rubrics import names_the_ends, rubric_for
from labeller.queues.adjudication import awaits_reveal, open_reveal
from labeller.queues.assignment import next_item, previous, progress
from labeller.queues.choices import choices
from labeller.queues.labelling import assignment_of, give_label, latest_label, revise_note, skip
from labeller.queues.review_queue import awaits_label
from labeller.queues.shown import shown

ANSWERS = ("label", "skip", "flag")


class NoteField(forms.CharField):
    def __init__(self) -> None:
        super().__init__(required=False)
        self.validators.clear()  # A pasted NUL is no reason to refuse a label.


class StepForm(forms.Form):
    action = forms.ChoiceField(choices=[(name, name) for name in (*ANSWERS, "back", "next", "reveal")])
    token = forms.CharField(required=False, max_length=64)
    choice = forms.CharField(required=False)
    note = NoteField()
    revised = forms.BooleanField(required=False, help_text="The note or criteria of an earlier answer were edited.")
    seconds = forms.FloatField(required=False)
    rubric = forms.IntegerField(required=False)


def _item_context(member: Member, assignment: Assignment | None, *, earlier: bool = False) -> dict[str, Any]:
    project, scale = member.project, member.project.scale
    rubric = rubric_for(project, assignment)
    context = {"member": member, "project": project, "scale": scale, "rubric": rubric}
    if assignment is None:
        return context
    in_review = assignment.queue == Queue.REVIEW
    label = latest_label(assignment) if earlier or in_review else None
    passed = assignment.skips.last() if assignment.answered_at else None
    return context | {
        "item": shown(assignment, scale),
        "earlier": earlier,
        "in_review": in_review,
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
    except (InvalidInput, Http404) as rejection:
        return JsonResponse({"error": str(rejection)}, status=400 if isinstance(rejection, InvalidInput) else 404)


def _step(request: HttpRequest, member: Member, step: dict[str, Any]) -> dict[str, Any]:
    action = step["action"]
    # One transaction, so that saving and advancing cost one write to disk.
    with locked(member.project):
        assignment = assignment_of(member, step["token"]) if step["token"] or action not in ("back", "next") else None
        counted = False
        if assignment and action in ANSWERS:
            counted = action == "label" and assignment.state != Assignment.State.LABELLED
            _answer(member, assignment, step)
        elif assignment and step["revised"]:
            revise_note(member=member, assignment=assignment, note=step["note"], failed_criteria=step["criteria"])
        if assignment and assignment.queue == Queue.REVIEW:
            return _in_review(request, member, assignment, step)
        following = None if action == "back" else next_item(member=member)
    if action == "back":
        return _back(member, assignment, step)
    return _showing(member, following, step) | {"counted": counted}


def _back(member: Member, assignment: Assignment | None, step: dict[str, Any]) -> dict[str, Any]:
    earlier = previous(member=member, before=assignment)
    if earlier and not is_finished_for(earlier):
        return _showing(member, earlier, step, earlier=True)
    end = f"This is as far back as it goes.{' The round before is finished, so its labels are fixed.' * bool(earlier)}"
    if not step["revised"]:
        raise InvalidInput(end)
    return _showing(member, assignment, step, earlier=True) | {"notice": end}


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


def _in_review(request: HttpRequest, member: Member, assignment: Assignment, step: dict[str, Any]) -> dict[str, Any]:
    """A label stays on the page, where it can be changed, until the reveal is asked for."""
    if step["action"] != "reveal" and awaits_reveal(assignment):
        return _showing(member, assignment, step) | {"stays": True}
    case, slug = Case.objects.get(pk=assignment.case_id or 0), member.project.slug
    if step["action"] == "reveal":
        open_reveal(member=member, case=case)
        if case.state == Case.State.CONFIRMED:
            messages.success(request, "Your last label confirmed both gold and judge, so that case closed itself.")
    if case.state == Case.State.OPEN and not awaits_label(assignment):
        return {"go": reverse("case", args=[slug, case.pk])}
    return {"go": reverse("review-next", args=[slug])}
