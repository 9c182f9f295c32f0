"""The rubric's editor and its versions."""

from itertools import zip_longest

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render

from labeller.accounts.access import dimension_page
from labeller.db.locking import locked
from labeller.errors import InvalidInput
from labeller.models import Member, Role, Rubric
from labeller.models.projects import Dimension
from labeller.projects.rubric_history import history
from labeller.projects.rubrics import RubricText, current_rubric, edit_rubric, edit_starts_a_round
from labeller.views.forms import ProseField, unix_lines
from labeller.views.refusals import form_errors

Criteria = list[dict[str, str]]


class RubricForm(forms.Form):
    version = forms.IntegerField()
    instruction = forms.CharField(help_text="One line, shown above every item.")
    guidelines = ProseField(rows=8, required=False, help_text="How to decide, and what to ignore. Markdown works.")
    reference = ProseField(
        rows=5, required=False, label="Reference text", help_text="Facts to check answers against, such as a rule card."
    )


def _criteria(data: QueryDict) -> Criteria:
    rows = zip_longest(data.getlist("criterion"), data.getlist("description"), fillvalue="")
    criteria = [{"name": name.strip(), "description": unix_lines(description)} for name, description in rows]
    return [criterion for criterion in criteria if any(criterion.values())]


def save_rubric(dimension: Dimension, form: RubricForm, criteria: Criteria) -> Rubric:
    cleaned = form.cleaned_data
    text = RubricText(cleaned["instruction"], cleaned["guidelines"], criteria, cleaned["reference"])
    with locked(dimension):
        newest = current_rubric(dimension)
        if newest.version != cleaned["version"] and RubricText.of(newest) != text:
            raise InvalidInput(
                f"Version {newest.version} was saved while you were editing. "
                "Read what it changed under Versions, then save again to replace it with your text.",
                code="newer_version",
            )
        return edit_rubric(dimension=dimension, text=text)


@dimension_page(Role.OWNER)
def rubric(request: HttpRequest, member: Member, dimension: Dimension) -> HttpResponse:
    current = current_rubric(dimension)
    form = RubricForm(request.POST or None, initial={name: getattr(current, name) for name in RubricForm.base_fields})
    criteria = _criteria(request.POST) if form.is_bound else current.criteria
    if form.is_valid():
        with form_errors(form):
            saved = save_rubric(dimension, form, criteria)
            unchanged = saved.version == form.cleaned_data["version"]
            messages.success(request, "Nothing had changed." if unchanged else f"Saved as version {saved.version}.")
            return redirect("rubric", dimension.path)
    context = {"form": form, "criteria": criteria, "current": current, "versions": history(dimension)}
    return render(request, "settings/rubric.html", context | {"starts_a_round": edit_starts_a_round(dimension)})
