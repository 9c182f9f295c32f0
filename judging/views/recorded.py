"""The page that imports a judge's recorded verdicts."""

from pathlib import Path
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from judging import recorded
from judging.judges import LONGEST_NAME, read_marker_lines
from labeller.access import project_page
from labeller.errors import Refusal
from labeller.importing import uploads
from labeller.importing.problems import without_flags
from labeller.models import Member, Project, Role

COLUMNS = {"id": "Id", "order": "Order", "verdict": "Verdict", "reply": "Raw reply", "reason": "Reason"}


def _lines(label: str, help_text: str) -> forms.CharField:
    box = forms.Textarea({"rows": 3, "class": "code"})
    return forms.CharField(label=label, help_text=help_text, required=False, widget=box)


class VerdictsForm(forms.Form):
    judge = forms.CharField(label="Judge's name", max_length=LONGEST_NAME)
    file = forms.FileField(help_text="CSV, TSV, JSON, JSON Lines, xlsx or Parquet.")
    values = _lines("What other values mean", "One on each line, such as 1=A. Any other value counts as invalid.")
    markers = _lines("Markers in raw replies", "One on each line, such as [[A]]=A. With none, a reply is read as JSON.")
    mapped_back = forms.BooleanField(
        label="Verdicts under BA are already mapped back to the stored answers", required=False
    )

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        for role, label in COLUMNS.items():
            self.fields[role] = forms.CharField(
                label=label, required=False, widget=forms.TextInput({"placeholder": role})
            )

    @property
    def column_fields(self) -> list[forms.BoundField]:
        return [self[role] for role in COLUMNS]

    def options(self, project: Project) -> recorded.VerdictOptions:
        given = self.cleaned_data
        values, markers = (
            [line for line in given[name].splitlines() if line.strip()] for name in ("values", "markers")
        )
        if odd := [line for line in values if "=" not in line]:
            raise Refusal(f"Write each value with its meaning, such as 1={project.labels[0]}. Found {odd[0]!r}.")
        return recorded.VerdictOptions(
            roles={role: given[role] for role in COLUMNS if given[role]},
            values={found: label for found, _, label in (line.rpartition("=") for line in values)},
            markers=read_marker_lines(markers, project.scale),
            mapped_back=given["mapped_back"],
        )


@require_http_methods(["GET", "POST"])
@project_page(Role.OWNER)
def upload(request: HttpRequest, member: Member) -> HttpResponse:
    form = VerdictsForm(request.POST, request.FILES) if request.method == "POST" else VerdictsForm()
    problem = ""
    if form.is_valid():
        path: Path | None = None
        try:
            options = form.options(member.project)
            table = recorded.open_verdicts(path := uploads.keep(form.cleaned_data["file"]), options)
            judge = form.cleaned_data["judge"]
            outcome = recorded.import_verdicts(project=member.project, table=table, judge=judge, options=options)
        except Refusal as refusal:
            problem = without_flags(str(refusal))
        else:
            messages.success(request, outcome.sentence)
            for warning in outcome.warnings:
                messages.warning(request, without_flags(warning))
            return redirect("judges", member.project.slug)
        finally:
            if path:
                path.unlink()
    return render(request, "judging/import_verdicts.html", {"form": form, "problem": problem})
