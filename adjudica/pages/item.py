"""One item's page: its text, its labels, its metadata and its history."""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from adjudica.pages.checklists import CriteriaTable, Voice, ruled_criteria
from adjudica.pages.marking import marked, painted
from adjudica.pages.settling import SettlingCards
from adjudica.workflows.opinions import calls_on, labels_on
from judging.judges.parsers import INVALID_KINDS
from judging.models import Call
from labeller.accounts.access import dimension_page
from labeller.content.checklists import as_text
from labeller.content.view import View
from labeller.items import exposure
from labeller.items.cases import open_cases, settled_by_ruling
from labeller.items.notes import MAX_NOTE_LENGTH
from labeller.items.slices import MAX_VALUE_LENGTH, column_text
from labeller.items.timeline import label_details, timeline
from labeller.models import Item, ItemOn, Label, Member, Role, Ruling, Tag
from labeller.models.projects import Dimension
from labeller.queues.adjudication import NewGold, rule_directly
from labeller.queues.assignment import take_item
from labeller.scale import AB, BA
from labeller.text.item_links import items_url
from labeller.views.forms import SeenAtField
from labeller.views.refusals import form_errors


@dataclass(frozen=True)
class Fact:
    name: str
    text: str
    url: str = ""


class CorrectionForm(forms.Form):
    """The button pressed gives `value`, the new gold, or `exclude`."""

    seen_at = SeenAtField()
    reason = forms.CharField(
        max_length=MAX_NOTE_LENGTH,
        widget=forms.Textarea({"rows": 2}),
        help_text="Kept in the item’s history. Labels and the ceiling stay as they are.",
        error_messages={"required": "Give the reason for this change."},
    )


def _facts(dimension: Dimension, item: Item) -> list[Fact]:
    def fact(name: str, text: str, /, **query: str) -> Fact:
        if query and item.experiment:
            query = {} if item.experiment.is_deleted else query | {"experiment": item.experiment.name}
        return Fact(name, text, items_url(dimension, query) if query and len(text) <= MAX_VALUE_LENGTH else "")

    facts = [
        fact("Id", item.key),
        fact("Model A" if dimension.scale.is_pair else "Model", item.model_a, model=item.model_a),
        fact("Model B", item.model_b, model=item.model_b),
        fact("Planted defect", item.defect, defect=item.defect),
        fact("Split", item.split, split=item.split),
    ]
    if experiment := item.experiment:
        title = "Deleted" if experiment.is_deleted else experiment.name
        facts.insert(1, fact("Experiment", title, experiment=experiment.name))
    for name, value in item.meta.items():
        text = column_text(value)
        facts.append(fact(name, text) if isinstance(value, list | dict) else fact(name, text, column=name, value=text))
    return [entry for entry in facts if entry.text]


def _problem(call: Call) -> str:
    return call.error if call.outcome == "failed" else INVALID_KINDS.get(call.invalid_kind, "")


def _hidden_side(dimension: Dimension, item: ItemOn, posted: dict[str, Any], *, verdicts: bool) -> dict[str, Any]:
    view, labels = View(item.content, dimension.project), labels_on(item, dimension)
    calls = calls_on(item, dimension, scored=True) if verdicts else []
    people = [(label.annotator.name, label) for label in labels]
    return {
        "item": item,
        "view": view,
        "answers": list(zip(("A", "B") if view.is_pair else ("",), view.answers, strict=False)),
        "marks": painted([*people, *((call.run.version.judge.name, call) for call in calls)], AB),
        "settling": SettlingCards(dimension, item, view, AB, labels, calls, lambda annotator: annotator.name),
        "facts": _facts(dimension, item),
        "labels": [(label, label_details(label, dimension.scale), marked(label, view, AB)) for label in labels],
        "calls": [(call, _problem(call), (call.criteria or {}).items(), marked(call, view, AB)) for call in calls],
        "tags": Tag.objects.standing().filter(item=item).values_list("mode__name", flat=True).distinct(),
        "timeline": timeline(item, dimension),
        "corrections": [label for label in dimension.labels if label != item.gold and not dimension.checklist],
        "criteria": _criteria(dimension, item, labels, calls, posted),
    }


def _criteria(
    dimension: Dimension, item: ItemOn, labels: list[Label], calls: list[Call], posted: dict[str, Any]
) -> CriteriaTable | None:
    if not dimension.checklist:
        return None
    newest = {label.annotator.name: label for label in labels if label.is_annotation and not label.annotator.set_aside}
    people = [Voice(name, label.value) for name, label in newest.items()]
    judges = [Voice(call.run.version.judge.name, call.outcome, "blue") for call in calls]
    return CriteriaTable(dimension, item, [*people, *judges], posted)


def _correct(request: HttpRequest, member: Member, dimension: Dimension, item: Item, form: CorrectionForm) -> bool:
    if not form.is_valid():
        return False
    outcome = Ruling.Outcome.EXCLUDED if "exclude" in request.POST else Ruling.Outcome.CORRECTED
    value: NewGold = request.POST.get("value", "")
    if dimension.checklist:
        value = ruled_criteria(request.POST.dict(), item.content.checklist)
    with form_errors(form):
        ruling = rule_directly(
            member=member,
            dimension=dimension,
            item=item,
            outcome=outcome,
            value=value,
            reason=form.cleaned_data["reason"],
            seen_at=form.cleaned_data["seen_at"],
        )
        gold = as_text(dimension.scale, ruling.value)
        messages.success(request, f"Gold is now {gold}." if gold else "The item is excluded.")
        return True
    return False


@require_http_methods(["GET", "HEAD", "POST"])
@dimension_page(Role.ADJUDICATOR)
def item(request: HttpRequest, member: Member, dimension: Dimension, pk: int) -> HttpResponse:
    project = member.project
    items = dimension.items.select_related("content").annotate(ruled=settled_by_ruling("pk", dimension.pk))
    item = get_object_or_404(items, pk=pk)
    content, posted = item.content, request.method == "POST"
    unseen = exposure.concealed(member, project.items.filter(pk=pk)).exists()
    context: dict[str, Any] = {"pk": pk, "unseen": unseen, "open_case": open_cases(project).filter(item=item).exists()}
    if unseen and exposure.concealed(member, project.items.filter(pk=pk), verdicts=False).exists():
        # By their text, so that the order tells nothing of which is A.
        order = BA if project.is_pair and content.answer_b < content.answer_a else AB
        # Items are numbered as they came, so an answer's text at its address would tell its experiment.
        context["view"] = None if item.experiment_id else View(content, project, order)
        return render(request, "items/concealed.html", context, status=400 if posted else 200)
    exposure.expose(member=member, item_ids=[pk], verdicts=not unseen)
    form = CorrectionForm(request.POST if posted else None)
    if posted and _correct(request, member, dimension, item, form):
        return redirect("item", dimension.path, pk)
    context |= _hidden_side(dimension, item, request.POST.dict(), verdicts=not unseen) | {"form": form}
    return render(request, "items/item.html", context, status=400 if posted else 200)


@require_POST
@dimension_page(Role.ADJUDICATOR)
def reveal(request: HttpRequest, member: Member, dimension: Dimension, pk: int) -> HttpResponse:
    get_object_or_404(member.project.items, pk=pk)
    exposure.reveal(member=member, items=member.project.items.filter(pk=pk))
    return redirect("item", dimension.path, pk)


@require_POST
@dimension_page(Role.ADJUDICATOR)
def label(request: HttpRequest, member: Member, dimension: Dimension, pk: int) -> HttpResponse:
    if not take_item(member=member, item_id=get_object_or_404(member.project.items, pk=pk).pk):
        messages.warning(request, "This item needs no label from you.")
        return redirect("item", dimension.path, pk)
    return redirect("label", member.project.slug)
