"""Combining judges, and sending a panel's disputes to people."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from judging.joint.disputes import NO_LONGER_RANDOM, disputes_of, send_disputes
from judging.joint.making import advice_on, save_joint
from judging.joint.members import Kind
from judging.judges import BUILT_INS, LONGEST_NAME, current_versions, environment_blocks
from judging.models import JudgeVersion
from labeller.access import project_page
from labeller.errors import Refusal
from labeller.models import Member, Role


def judge_choices(versions: list[JudgeVersion]) -> list[tuple[str, str]]:
    """These judges, then the ready ones that have no record yet."""
    simulated = {version.judge.name: version.simulated for version in versions if version.judge.name not in BUILT_INS}
    simulated |= dict.fromkeys(environment_blocks(), False) | dict.fromkeys(BUILT_INS, True)
    return [(name, f"{name} (simulated)" if marked else name) for name, marked in simulated.items()]


class JointForm(forms.Form):
    kind: str
    name = forms.CharField(max_length=LONGEST_NAME)

    def __init__(self, data: Any, choices: list[tuple[str, str]], old: JudgeVersion | None) -> None:
        initial: dict[str, Any] = {}
        if old and old.kind == self.kind:
            names = old.options["names"]
            initial = {"name": old.judge.name, "members": names, "first": names[0], "second": names[1]}
        super().__init__(data if data.get("kind") == self.kind else None, initial=initial, prefix=self.kind)
        for field in self.fields.values():
            if isinstance(field, forms.ChoiceField):
                field.choices = choices if isinstance(field, forms.MultipleChoiceField) else [("", "Choose"), *choices]

    def chosen(self) -> list[str]:
        data = self.cleaned_data
        return data.get("members") or [data["first"], data["second"]]


class PanelForm(JointForm):
    kind = Kind.PANEL
    members = forms.MultipleChoiceField(
        widget=forms.CheckboxSelectMultiple, help_text="Three judges from different model families is a good start."
    )


class CascadeForm(JointForm):
    kind = Kind.CASCADE
    first = forms.ChoiceField(label="The cheap judge", help_text="It is asked about every item.")
    second = forms.ChoiceField(label="The dear judge", help_text="It is asked where the first flipped or was invalid.")


class DisputesForm(forms.Form):
    most_cases = forms.IntegerField(
        label="Most cases to open", required=False, help_text="The likeliest errors in gold go first. Empty means all."
    )


@project_page(Role.OWNER)
def combine(request: HttpRequest, member: Member) -> HttpResponse:
    versions = list(current_versions(member.project))
    old = next((one for one in versions if one.member_ids and str(one.judge_id) == request.GET.get("judge")), None)
    choices = judge_choices([one for one in versions if not one.member_ids])
    panel, cascade = (form(request.POST, choices, old) for form in (PanelForm, CascadeForm))
    for form in (panel, cascade):
        if not form.is_valid():
            continue
        try:
            name = form.cleaned_data["name"]
            saved = save_joint(project=member.project, name=name, kind=form.kind, members=form.chosen())
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        else:
            messages.success(request, f"Saved as version {saved.number}. {advice_on(saved)}".strip())
            return redirect("judge", member.project.slug, saved.judge_id)
    return render(request, "judging/combine.html", {"panel": panel, "cascade": cascade, "old": old})


@project_page(Role.OWNER)
def disputes(request: HttpRequest, member: Member, judge_id: int) -> HttpResponse:
    """It shows counts alone, so the owner can still label these items blind."""
    panel = get_object_or_404(member.project.judges, pk=judge_id)
    form = DisputesForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        messages.success(request, send_disputes(panel=panel, by=member.annotator, **form.cleaned_data).receipt)
        return redirect("panel-disputes", member.project.slug, judge_id)
    context = {"judge": panel, "form": form, "disputes": disputes_of(panel), "no_longer_random": NO_LONGER_RANDOM}
    return render(request, "judging/disputes.html", context)
