"""The page of the gate's bars. Adjudicators read it, and owners change it."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from judging.models import Bars
from judging.results.thresholds import bars_for, bars_of, defect_types, set_bars
from labeller.accounts.access import project_page, require
from labeller.db.locking import locked
from labeller.errors import Refusal
from labeller.models import Member, Project, Role
from labeller.projects.rubrics import current_rubric
from labeller.text.markup import printable
from labeller.views.forms import EditForm

PAGE = "judging/report/bars.html"


class BarsForm(EditForm):
    def __init__(self, data: Any, *, project: Project, editable: bool) -> None:
        super().__init__(data)
        stored, self.bars = bars_of(project), bars_for(project.scale)
        for bar in self.bars:
            shown = bar.text(getattr(stored, bar.name))
            self.fields[bar.name] = forms.CharField(
                label=bar.title, help_text=bar.meaning, initial=shown, required=bar.required, disabled=not editable
            )
        criteria = current_rubric(project).criterion_names if project.scale.is_pass_fail else []
        # Named by the defect itself, so that a type imported while the page was open cannot shift the others.
        self.defects = {f"tie:{printable(name)}": name for name in defect_types(project)} if criteria else {}
        for key, defect in self.defects.items():
            self.fields[key] = forms.ChoiceField(
                label=f"The defect “{printable(defect)}” breaks",
                choices=[("", "No criterion"), *((name, name) for name in criteria)],
                initial=stored.defect_criteria.get(defect),
                required=False,
                disabled=not editable,
            )

    def clean(self) -> None:
        for bar in self.bars:
            try:
                if bar.name in self.cleaned_data:
                    bar.read(self.cleaned_data[bar.name])
            except Refusal as refusal:
                self.add_error(bar.name, str(refusal))


@project_page(Role.ADJUDICATOR)
def gate(request: HttpRequest, member: Member) -> HttpResponse:
    project = member.project
    if request.method != "POST":
        return render(request, PAGE, {"form": BarsForm(None, project=project, editable=member.is_owner)})
    require(member, Role.OWNER)
    with locked(project):
        data = request.POST.copy()
        if "reset" in data:
            # As if the defaults had been typed in, so that a stale page is caught alike.
            data.update({bar.name: bar.text(getattr(Bars(), bar.name)) for bar in bars_for(project.scale)})
        form = BarsForm(data, project=project, editable=True)
        if not form.is_valid():
            return render(request, PAGE, {"form": form})
        values = {bar.name: form.cleaned_data[bar.name] for bar in form.bars}
        ties = {} if "reset" in data else {defect: form.cleaned_data[key] for key, defect in form.defects.items()}
        set_bars(project=project, values=values, defect_criteria=ties)
    messages.success(request, "The bars are saved. Every report and gate uses them from now on.")
    return redirect("gate", project.slug)
