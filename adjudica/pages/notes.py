"""The Notes page: what people wrote, tagged and counted, and each failure mode's own page."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from adjudica.workflows.failure_modes import measure_mode
from judging.costs import dollars
from judging.judges.versions import listed_versions
from judging.runs.calls.asking import model_names
from judging.tuning.failure_modes import Grouping, ask_for_groups
from judging.views.spending import SpendingForm
from labeller.accounts.access import dimension_page, require
from labeller.content.marks import as_shown, described
from labeller.content.view import View
from labeller.errors import InvalidInput
from labeller.items import reading, tags
from labeller.items.notes import MAX_CAUSE_LENGTH
from labeller.items.tag_labels import carried_tags
from labeller.models import FailureMode, Item, Member, Role
from labeller.models.projects import Dimension
from labeller.projects.dimensions import MAX_NAME_LENGTH
from labeller.projects.from_failures import draft_rubric, merge_modes
from labeller.projects.rubrics import RubricText
from labeller.scale import AB
from labeller.text.record_numbers import record_number
from labeller.text.wording import counted
from labeller.views.forms import ProseField
from labeller.views.refusals import page_errors

PAGE, EXAMPLES = 50, 5


def _chosen(member: Member, query: QueryDict) -> QuerySet[Item]:
    search = query.get("q", "").strip()
    items = reading.readable(member, reading.noted_items(member.project, search=search), search=search)
    if name := query.get("tag"):
        items = items.filter(reading.having_tag(member, name))
    return items.exclude(reading.having_tag(member, None)) if query.get("untagged") else items


def _rows(member: Member, item_ids: list[int]) -> list[tuple[reading.Noted, list[tuple[reading.Note, str]]]]:
    """The noted items, with each note beside its marks in words."""

    def marked(noted: reading.Noted, note: reading.Note) -> str:
        return described(as_shown(note.marks, AB), View(noted.item.content, member.project)) if note.marks else ""

    noted_items = reading.show_notes(member=member, item_ids=item_ids)
    return [(noted, [(note, marked(noted, note)) for note in noted.notes]) for noted in noted_items]


@require_safe
@dimension_page(Role.ADJUDICATOR, switches=False)
def notes(request: HttpRequest, member: Member, dimension: Dimension) -> HttpResponse:
    project, everything = member.project, reading.noted_items(member.project)
    items = list(_chosen(member, request.GET).order_by("pk").values_list("pk", flat=True))
    is_narrowed = any(request.GET.get(name) for name in ("q", "tag", "untagged"))
    readable = reading.readable(member, everything).count() if is_narrowed else len(items)
    page, modes = Paginator(items, PAGE).get_page(request.GET.get("page")), list(tags.counted_modes(project))
    context = {
        "page": page,
        "rows": _rows(member, list(page)),
        "total": (total := everything.count()),
        "concealed": total - readable,
        "modes": [mode for mode in modes if not mode.proposed],
        "proposals": [mode for mode in modes if mode.proposed],
        "models": _models(member) if member.is_owner else [],
        "spending": SpendingForm(),
    }
    return render(request, "notes/notes.html", context)


def _models(member: Member) -> list[tuple[str, str]]:
    """Each judge that could group the notes, with the most that it would cost where that is known."""
    if not (names := model_names(member.project)):
        return []
    worst = {}
    if priced := [version for version in listed_versions(member.project) if version.prices]:
        grouping = Grouping.of(member)
        worst = {version.judge.name: grouping.question(version).worst_cost for version in priced}
    return [(name, f"{name} ({dollars(worst[name])} at worst)" if worst.get(name) else name) for name in names]


def _back(request: HttpRequest, dimension: Dimension) -> HttpResponse:
    return redirect(reverse("notes", args=[dimension.path], query=request.GET))


@require_POST
@dimension_page(Role.ADJUDICATOR, switches=False)
def tag(request: HttpRequest, member: Member, dimension: Dimension) -> HttpResponse:
    ticked = [record_number(text) or 0 for text in request.POST.getlist("item")[:PAGE]]
    items = (
        _chosen(member, request.GET) if "all" in request.POST else _chosen(member, QueryDict()).filter(pk__in=ticked)
    )
    item_ids, name = list(items.values_list("pk", flat=True)), request.POST.get("name", "")
    with page_errors(request):
        if not item_ids:
            raise InvalidInput("Tick the notes to tag first.")
        if "remove" in request.POST:
            _untag(request, member, name, item_ids)
        else:
            _tag(request, member, name, item_ids)
    return _back(request, dimension)


def _tag(request: HttpRequest, member: Member, name: str, item_ids: list[int]) -> None:
    before = tags.count_tagged(by=member.annotator, name=name, item_ids=item_ids)
    mode = tags.tag_items(by=member.annotator, name=name, item_ids=item_ids)
    added = tags.count_tagged(by=member.annotator, name=name, item_ids=item_ids) - before
    if added > 0:
        messages.success(request, f"Tagged {counted(added, 'item')} “{mode.name}”.{_labels_too(mode)}")
    if before:
        messages.info(request, f"You had tagged {counted(before, 'item')} “{mode.name}” already.")


def _untag(request: HttpRequest, member: Member, name: str, item_ids: list[int]) -> None:
    mode, changed, remaining = tags.untag_items(member=member, name=name, item_ids=item_ids)
    if changed:
        messages.success(request, f"Took “{mode.name}” off {counted(changed, 'item')}.{_labels_too(mode)}")
    if remaining:
        why = "There it is a ruling's cause, or another person's label, which only they or an owner can take back."
        messages.warning(request, f"“{mode.name}” stays on {counted(remaining, 'item')}. {why}")
    if not changed and not remaining:
        messages.info(request, f"None of these items has the tag “{mode.name}”.")


def _labels_too(mode: FailureMode) -> str:
    return " The FAIL labels on its dimension follow." if mode.dimension_id and not mode.project.is_pair else ""


@require_POST
@dimension_page(Role.OWNER, switches=False)
def propose(request: HttpRequest, member: Member, dimension: Dimension) -> HttpResponse:
    form = SpendingForm(request.POST)
    with page_errors(request):
        shown_at = form.spending()["shown_at"] if form.is_valid() else None
        job = ask_for_groups(member=member, model=request.POST.get("model", ""), shown_at=shown_at)
        if job.by_id == member.user_id:
            return redirect("job", job.pk)
        messages.info(request, "Another owner has just asked for groups. They appear here when the model has replied.")
    return _back(request, dimension)


class DescribeForm(forms.Form):
    name = forms.CharField(max_length=MAX_CAUSE_LENGTH)
    description = ProseField(rows=2, required=False, help_text="How someone would recognise it in a new output.")


class MeasureModeForm(forms.Form):
    name = forms.CharField(max_length=MAX_NAME_LENGTH, label="Its short name")
    instruction = forms.CharField(label="Question")
    guidelines = ProseField(rows=5, required=False)
    model = forms.ChoiceField(label="Make its judge with the model of", required=False)

    def __init__(self, data: Any, mode: FailureMode) -> None:
        names = model_names(mode.project)
        initial = vars(draft_rubric(mode)) | {"name": mode.name[:MAX_NAME_LENGTH], "model": next(iter(names), "")}
        super().__init__(data, initial=initial, prefix="new")
        self.fields["model"].choices = [*((name, name) for name in names), ("", "No judge yet")]  # type: ignore[attr-defined]
        if not names:
            del self.fields["model"]


@require_http_methods(["GET", "HEAD", "POST"])
@dimension_page(Role.ADJUDICATOR, switches=False)
def mode(request: HttpRequest, member: Member, dimension: Dimension, pk: int) -> HttpResponse:
    mode, action = tags.counted_modes(member.project).filter(pk=pk).first(), request.POST.get("action", "")
    if mode is None and action in ("merge", "remove"):  # Perhaps by this same click.
        return _back(request, dimension)
    if mode is None:
        raise Http404("This failure mode was merged or removed.")
    describe = DescribeForm(request.POST if action == "describe" else None, initial=vars(mode))
    form = MeasureModeForm(request.POST if action == "measure" else None, mode)
    with page_errors(request):
        if action == "measure":
            require(member, Role.OWNER)
        if form.is_valid():
            return _measure(request, mode, form.cleaned_data)
        if _change(request, member, mode, action, describe):
            return redirect("failure-mode", dimension.path, pk) if action == "describe" else _back(request, dimension)
    if (current := tags.counted_modes(member.project).filter(pk=pk).first()) is None:
        return _back(request, dimension)
    items = member.project.items.filter(reading.having_tag(member, mode.name)).order_by("pk")
    context = {
        "mode": current,
        "rows": _rows(member, list(items.values_list("pk", flat=True)[:EXAMPLES])),
        "others": member.project.failure_modes.exclude(pk=pk).order_by("name"),
        "carried": carried_tags(mode).values("item").distinct().count(),
        "describe": describe,
        "form": form,
    }
    return render(request, "notes/mode.html", context)


def _change(request: HttpRequest, member: Member, mode: FailureMode, action: str, describe: DescribeForm) -> bool:
    if describe.is_valid() or action == "accept":
        tags.change_mode(mode=mode, **(describe.cleaned_data if describe.is_bound else {}))
        confirm = " A model's tags stay suggestions until you open its items and tag them yourself."
        messages.success(request, f"“{mode.name}” is saved.{confirm * mode.tags.filter(by=None).exists()}")
    elif action == "merge":
        into = mode.project.failure_modes.filter(pk=record_number(request.POST.get("into", "")) or 0).first()
        if into is None:
            raise InvalidInput("The other failure mode has just been merged or removed, so nothing was changed.")
        retired = merge_modes(mode=mode, into=into, member=member)
        messages.success(request, f"“{mode.name}” is now part of “{into.name}”.")
        if retired:
            messages.info(request, f"The dimension “{retired.title}” is retired. Its labels and gold stay.")
    elif action == "remove":
        tags.remove_mode(mode=mode)
        messages.success(request, f"“{mode.name}” and its tags are removed. The notes stay.")
    else:
        return False
    return True


def _measure(request: HttpRequest, mode: FailureMode, cleaned: dict[str, str]) -> HttpResponse:
    rubric = RubricText(cleaned["instruction"], cleaned["guidelines"])
    dimension, judge = measure_mode(mode=mode, name=cleaned["name"], rubric=rubric, model=cleaned.get("model", ""))
    with_judge = ", with a judge of its own" if judge else ""
    receipt = f"“{dimension.title}” is a dimension{with_judge}."
    messages.success(request, f"{receipt} An untagged item is not a PASS, so the others need a label on it.")
    return redirect("overview", dimension.path)
