"""The labelling page, which serves the review queue's blind labels too."""

import json
from functools import lru_cache
from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, HttpResponseForbidden, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_GET, require_POST

from labeller.accounts.access import project_page
from labeller.content.marks import MAX_MARKS, as_shown
from labeller.content.view import View
from labeller.db.locking import locked
from labeller.errors import InvalidInput, Stale
from labeller.items.reservations import PLACE_TAKEN
from labeller.items.rounds import is_finished_for
from labeller.models import Assignment, Case, Exercise, Member, Project, Queue, Role, Rubric
from labeller.models.projects import Dimension
from labeller.projects.rubrics import current_rubrics, names_the_ends
from labeller.queues.adjudication import awaits_reveal, open_reveal
from labeller.queues.asks import asks_of, latest_labels, rubrics_for
from labeller.queues.assignment import Hand, ends_the_sample, next_two, previous, progress, replaces, sample_progress
from labeller.queues.choices import choices
from labeller.queues.labelling import (
    Answer,
    assignment_of,
    give_label,
    give_labels,
    keep_note,
    revise_note,
    revision_of,
    skip,
)
from labeller.queues.practice import Lesson, lessons_of, score_of
from labeller.queues.review_queue import awaits_label
from labeller.queues.shown import shown, shown_and_seen
from labeller.scale import Scale
from labeller.views.checklist_card import checklist_card
from labeller.views.marking import marking_context

ANSWERS = ("label", "skip", "flag")
ACTIONS = (*ANSWERS, "revise", "show", "back", "next", "reveal")
PASSED = (Assignment.State.SKIPPED, Assignment.State.DECLINED)


class NoteField(forms.CharField):
    """The note beside a label, which may hold any text."""

    def __init__(self, *, strip: bool = True) -> None:
        super().__init__(required=False, strip=strip)
        self.validators.clear()  # A pasted NUL is no reason to refuse a label.


class StepForm(forms.Form):
    """What the labelling page sends with each step, such as a label or a skip."""

    action = forms.ChoiceField(choices=[(name, name) for name in ACTIONS])
    token = forms.CharField(required=False, max_length=64)
    choice = forms.CharField(required=False)
    note = NoteField()
    correction = NoteField(strip=False)
    revision = forms.IntegerField(required=False, help_text="That of the labels which the page has seen.")
    seconds = forms.FloatField(required=False)
    rubric = forms.CharField(required=False, help_text="The stamp of the rubrics that the page holds.")
    layout = forms.CharField(required=False, help_text="The dimensions that the page was drawn for.")
    answers = forms.JSONField(
        required=False, help_text="With several dimensions: [id, choice, criteria, marks] for each."
    )
    marks = forms.JSONField(required=False)
    stay = forms.BooleanField(required=False)
    ready = forms.CharField(required=False, max_length=64, help_text="The token of the next item, if the page has it.")

    def clean(self) -> None:
        """Refuse a step that cannot be read whole.

        A tab that was open through an upgrade must not be told that all is saved when only a part was read.
        """
        if self.data.keys() - {*self.fields, "criteria", "account"}:
            raise forms.ValidationError("This step is of another release.")

    def clean_answers(self) -> dict[int, Answer]:
        try:
            return {
                int(pk): Answer(str(choice), list(map(str, failed)), *marks)
                for pk, choice, failed, *marks in self.cleaned_data["answers"] or ()
            }
        except (TypeError, ValueError, OverflowError):
            raise forms.ValidationError("These are not answers.") from None


class _Shared(dict[str, forms.Field]):
    def __deepcopy__(self, memo: object) -> "_Shared":
        return self


# Nothing changes these fields, and copying them for each request takes a twentieth of a save.
StepForm.base_fields = _Shared(StepForm.base_fields)


def _layout(project: Project) -> str:
    """All that decides the parts of the page that a save does not draw again."""
    return ",".join(
        f"{dimension.pk}-optional" if dimension.optional else str(dimension.pk) for dimension in project.dimensions
    )


def _has_cards(project: Project) -> bool:
    """Whether an item takes several answers, which are given on cards and saved together."""
    return len(project.dimensions) > 1 or project.dimension.checklist


def _item_context(member: Member, assignment: Assignment | None, *, earlier: bool = False) -> dict[str, Any]:
    project = member.project
    asks = asks_of(member, assignment) if assignment else []
    rubrics = rubrics_for(asks) if asks else current_rubrics(project.dimensions)
    dimensions = [ask.dimension for ask in asks] or project.dimensions
    several = _has_cards(project)
    scale, rubric = dimensions[0].scale, rubrics[0]
    context = {"member": member, "project": project, "scale": scale, "rubric": rubric, "several": several}
    context |= {
        "rubrics": list(zip(dimensions, rubrics, strict=True)),
        "stamp": ",".join(str(rubric.pk) for rubric in rubrics),
    }
    # The page opens the rubrics when this is higher than it has been.
    context["newness"] = max(rubric.pk for rubric in rubrics) if project.has_dimensions else rubric.version
    if assignment is None:
        return context
    in_review = assignment.queue == Queue.REVIEW
    labels = latest_labels(assignment, asks) if earlier or in_review else {}
    label = max(labels.values(), key=lambda rubric: rubric.pk, default=None)
    passed = assignment.skips.last() if assignment.answered_at else None
    earlier_answers = {
        dimension.pk: (
            dimension.scale.shown(stored.value, assignment.order),
            stored.failed_criteria,
            as_shown(stored.marks, assignment.order),
        )
        for dimension in dimensions
        if (stored := labels.get(dimension.pk))
    }
    labelled = len(earlier_answers) == len(dimensions)
    view, seen_through = shown_and_seen(assignment, project)
    context |= {
        "view": view,
        # In review it would give away which cases were in a list of the judge's disagreements.
        "not_blind": not in_review and dimensions[0].pk <= seen_through,
        "token": assignment.handed_token,
        "marks": json.dumps(as_shown(label.marks, assignment.order)) if label and label.marks else "",
        "most_marks": MAX_MARKS,
        "revision": revision_of(labels.values()),
        "state": _state(labelled=labelled, passed=earlier and assignment.state in PASSED),
        "earlier": earlier and not in_review and (labelled or assignment.state in PASSED),
        "in_review": in_review,
        "practice": score_of(member) if assignment.exercise == Exercise.PRACTICE else None,
        "ends": names_the_ends(rubric, scale),
        "passed": None if label else passed,
        "chosen": earlier_answers[dimensions[0].pk][0] if labelled else "",
        "failed": label.failed_criteria if label else [],
        "note": getattr(label or passed, "note", ""),
    }
    context |= marking_context(dimensions, view, labels.values())
    if several:
        cards = [_card(*question, view) for question in zip(dimensions, rubrics, strict=True)]
        context |= {"cards": cards, "given": json.dumps(earlier_answers)}
        context["has_checklist"] = any(dimension.checklist for dimension in dimensions)
    return context


def _state(*, labelled: bool, passed: bool) -> str:
    if labelled:
        return "labelled"
    return "passed" if passed else "open"


def _card(dimension: Dimension, rubric: Rubric, view: View) -> str:
    if dimension.checklist:
        return checklist_card(dimension, rubric, view)
    criteria = tuple(
        (criterion["name"], criterion.get("description", ""))
        for criterion in rubric.criteria
        if dimension.scale.is_pass_fail
    )
    ends = names_the_ends(rubric, dimension.scale)
    return _drawn_card(
        dimension.pk, dimension.title, dimension.scale, rubric.instruction, rubric.gist, criteria, view.whole, ends
    )


@lru_cache(maxsize=512)
def _drawn_card(
    pk: int,
    title: str,
    scale: Scale,
    instruction: str,
    gist: str,
    criteria: tuple[tuple[str, str], ...],
    whole: bool,
    ends: bool,
) -> str:
    """The HTML of one dimension's card.

    It is the same for every item, and drawing it afresh would make a save grow with the dimensions.
    """
    context = {"pk": pk, "title": title, "instruction": instruction, "gist": gist, "criteria": criteria}
    if ends:
        context |= {"worst": scale.labels[0], "best": scale.labels[-1]}
    return render_to_string("labelling/ask.html", context | {"choices": choices(scale, whole=whole)})


def labelling_page(request: HttpRequest, member: Member, assignment: Assignment | None, **more: Any) -> HttpResponse:
    """Draw the whole labelling page for an assignment, in either queue."""
    context = _item_context(member, assignment)
    context |= {
        "choices": choices(context["scale"], whole=member.project.grades_whole),
        "layout": _layout(member.project),
    } | more
    context["flag_keys"] = "x" if context["several"] or context["scale"].is_pass_fail else "f x"
    return render(request, "labelling/label.html", context)


def _progress(member: Member) -> dict[str, Any]:
    return vars(sample_progress(member) or progress(member))


@require_GET
@never_cache
@ensure_csrf_cookie
@project_page(Role.ANNOTATOR)
def label(request: HttpRequest, member: Member) -> HttpResponse:
    """Hand this person their next item and show it, with the one after it ready."""
    hand = next_two(member=member)
    ahead = _drawn_ahead(member, hand, stamp="")
    return labelling_page(request, member, hand.current, ahead=ahead, progress=json.dumps(_progress(member)))


@require_GET
@never_cache
@project_page(Role.ANNOTATOR)
def label_progress(request: HttpRequest, member: Member) -> HttpResponse:
    """Give the counts for the page's progress bar."""
    return JsonResponse(_progress(member))


@require_POST
def label_step(request: HttpRequest, slug: str) -> HttpResponseBase:
    """Take one step and give what comes next. Anything but a 200 leaves the page where it is.

    The page sends a save again until it gets a reply in JSON, so someone who was removed needs one too.
    """
    # One person's unsent step waits for them, whoever has signed in on their browser since.
    if request.POST.get("account") not in (None, str(request.user.pk)):
        return HttpResponseForbidden()
    try:
        return _members_step(request, slug)
    except Http404:
        return JsonResponse({"error": "You are not a member of this project any more, or it is deleted."}, status=404)


@project_page(Role.ANNOTATOR)
def _members_step(request: HttpRequest, member: Member) -> HttpResponse:
    form = StepForm(request.POST)
    if not form.is_valid():
        return JsonResponse({"error": "The page sent something that was not understood. Reload it."}, status=400)
    step = form.cleaned_data | {"criteria": request.POST.getlist("criteria")}
    try:
        return JsonResponse(_step_or_its_note(request, member, step))
    except Stale as rejection:
        return JsonResponse({"error": f"{rejection} Choose again to change it."}, status=409)
    except InvalidInput as rejection:
        return JsonResponse({"error": str(rejection)}, status=410 if rejection.code == PLACE_TAKEN else 400)
    except Http404 as rejection:
        return JsonResponse({"error": str(rejection)}, status=404)


def _step_or_its_note(request: HttpRequest, member: Member, step: dict[str, Any]) -> dict[str, Any]:
    """An item whose place was taken cannot come back to the page, so the note on it is stored without the label."""
    try:
        return _step(request, member, step)
    except InvalidInput as rejection:
        if rejection.code == PLACE_TAKEN:
            keep_note(member=member, assignment=assignment_of(member, step["token"]), note=step["note"])
        raise


def _step(request: HttpRequest, member: Member, step: dict[str, Any]) -> dict[str, Any]:
    action = step["action"]
    # One transaction, so that saving and advancing cost one write to disk.
    with locked(member.project):
        assignment = assignment_of(member, step["token"]) if step["token"] or action not in ("back", "next") else None
        saved = _save(member, assignment, step) if assignment else {}
        if action == "revise":
            return saved
        if assignment and action != "next" and (lessons := lessons_of(member, assignment)):
            return saved | _lesson(member, assignment, lessons)
        if action == "show":
            return _showing(member, assignment, step, earlier=True)
        if assignment and assignment.queue == Queue.REVIEW:
            return saved | _in_review(request, member, assignment, step)
        if step["stay"]:
            return saved
        ready = step["ready"] if _fits(member, step) else ""
        hand = Hand() if action == "back" else next_two(member=member, ready=ready)
    if action == "back":
        return _back(member, assignment, step)
    return saved | _moving_on(member, assignment, hand, step)


def _moving_on(member: Member, answered: Assignment | None, hand: Hand, step: dict[str, Any]) -> dict[str, Any]:
    """The item to show next, and the one to hold `ahead` of it. The first is not drawn again if the page has it."""
    current, ahead = hand
    # An item that asks something else may have other rubrics, so it brings its own.
    alike = bool(current and ahead and current.asks == ahead.asks)
    drawn_ahead = _drawn_ahead(member, hand, stamp=step["rubric"] if alike else "")
    page_has_it = current and current.handed_token == step["ready"] and _fits(member, step)
    if page_has_it and drawn_ahead and "rubric" not in drawn_ahead:
        return {"as_ready": True, "ahead": drawn_ahead}
    if step["ready"] and not page_has_it:
        # By now the page may show the ready item's rubrics, in place of those that the step names.
        step = step | {"rubric": ""}
    done = bool(answered and step["action"] in ANSWERS and ends_the_sample(member, answered, current))
    reply = _showing(member, current, step, sample_done=done) | {"ahead": drawn_ahead}
    shown_early = answered.handed_token if answered and answered.ahead else step["ready"]
    if current and shown_early not in ("", current.handed_token) and replaces(current, shown_early):
        reply["renamed"] = [shown_early, current.handed_token]
    return reply


def _drawn_ahead(member: Member, hand: Hand, *, stamp: str) -> dict[str, str] | None:
    """The reserved item, as it is to be shown once the current one is answered."""
    if hand.current is None or hand.ahead is None:
        return None
    sample_done = ends_the_sample(member, hand.current, hand.ahead)
    context = _item_context(member, hand.ahead) | {"sample_done": sample_done}
    return _drawn(context, stamp) | {"token": hand.ahead.handed_token}


def _drawn(context: dict[str, Any], stamp: str) -> dict[str, str]:
    """An item's HTML, and that of its rubrics unless they have this stamp."""
    drawn = {"html": str(render_to_string("labelling/item.html", context))}
    if context["stamp"] != stamp:
        drawn["rubric"] = render_to_string("labelling/rubric.html", context)
    return drawn


def _lesson(member: Member, assignment: Assignment, lessons: list[Lesson]) -> dict[str, Any]:
    context = {"project": member.project, "lessons": lessons, "score": score_of(member)}
    return {"html": render_to_string("labelling/lesson.html", context | {"view": shown(assignment, member.project)})}


def _can_be_changed(member: Member, assignment: Assignment) -> bool:
    dimensions = (ask.dimension for ask in asks_of(member, assignment))
    return any(not dimension.retired and not is_finished_for(assignment, dimension.pk) for dimension in dimensions)


def _back(member: Member, assignment: Assignment | None, step: dict[str, Any]) -> dict[str, Any]:
    earlier = previous(member=member, before=assignment)
    if earlier and _can_be_changed(member, earlier):
        return _showing(member, earlier, step, earlier=True)
    if earlier:
        raise InvalidInput(
            "This is as far back as it goes. The round before is finished, so its labels are fixed.",
            code="round_finished",
        )
    raise InvalidInput("This is as far back as it goes.")


def _save(member: Member, assignment: Assignment, step: dict[str, Any]) -> dict[str, Any]:
    """Store whatever the step holds. Gives the labels' `revision`, and whether the item is newly `counted`."""
    action = step["action"]
    common = {"member": member, "assignment": assignment, "note": step["note"], "revision": step["revision"]}
    if action in ("skip", "flag"):
        skip(flag=action == "flag", token=step["token"], **common)
    if action not in ("label", "revise"):
        return {"counted": False}
    common["correction"] = step["correction"]
    counted = action == "label" and assignment.state != Assignment.State.LABELLED
    only = Answer(step["choice"], step["criteria"], step["marks"] or ())
    if action == "revise":
        beside = step["answers"] or {ask.dimension.pk: only for ask in asks_of(member, assignment)}
        labels = revise_note(beside=beside, **common)
    elif step["answers"]:
        labels = give_labels(answers=step["answers"], seconds=step["seconds"], **common)
    else:
        labels = [give_label(seconds=step["seconds"], **only._asdict(), **common)]
    return {"counted": counted, "revision": revision_of(labels)}


def _fits(member: Member, step: dict[str, Any]) -> bool:
    """Whether the page was drawn for the dimensions that the project has now."""
    return step["layout"] in ("", _layout(member.project))


def _showing(
    member: Member,
    assignment: Assignment | None,
    step: dict[str, Any],
    earlier: bool = False,
    sample_done: bool = False,
) -> dict[str, Any]:
    if not _fits(member, step):
        return {
            "go": reverse("review-next" if assignment and assignment.case_id else "label", args=[member.project.slug])
        }
    context = _item_context(member, assignment, earlier=earlier) | {"sample_done": sample_done}
    return _drawn(context, step["rubric"])


def _in_review(request: HttpRequest, member: Member, assignment: Assignment, step: dict[str, Any]) -> dict[str, Any]:
    """A label stays on the page, where it can be changed, until the reveal is asked for."""
    if step["action"] != "reveal" and awaits_reveal(assignment):
        return {} if step["stay"] and _fits(member, step) else _showing(member, assignment, step)
    case = Case.objects.get(pk=assignment.case_id or 0)
    slug = member.project.slug
    if step["action"] == "reveal" and not (awaits_label(assignment) and awaits_reveal(assignment)):
        open_reveal(member=member, case=case)
        if case.state == Case.State.CONFIRMED:
            messages.success(request, "Your last label confirmed both gold and judge, so that case closed itself.")
    if case.state == Case.State.OPEN and not awaits_label(assignment):
        return {"go": reverse("case", args=[slug, case.pk])}
    return {"go": reverse("review-next", args=[slug])}
