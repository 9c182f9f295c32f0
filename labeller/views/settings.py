"""A project's name, and the rules by which its labels become gold."""

from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from labeller.accounts.access import project_page
from labeller.db.locking import locked
from labeller.models import Member, Project, Role
from labeller.projects.setup import MAX_OVERLAP, Rules, describe_project, follow_rules, store_rules
from labeller.views.forms import MAX_PROJECT_NAME_LENGTH, EditForm


class SettingsForm(EditForm):
    name = forms.CharField(max_length=MAX_PROJECT_NAME_LENGTH)
    overlap = forms.IntegerField(
        min_value=1,
        max_value=MAX_OVERLAP,
        help_text="How many people label an item. It takes two or more to measure how well they agree.",
    )
    share = forms.DecimalField(
        label="Share of items that get the overlap, in per cent",
        min_value=0,
        max_value=100,
        help_text="The rest get one label each, which saves work on a large project.",
    )
    gold_rule = forms.ChoiceField(
        choices=Project.GoldRule.choices, help_text="Any other outcome opens a case for an adjudicator."
    )
    third_opinion = forms.BooleanField(
        label="Ask for a third opinion when two annotators differ",
        required=False,
        help_text="Under the majority rule, it settles most conflicts without a case.",
    )
    sampling = forms.ChoiceField(
        label="How the labelled items were chosen",
        choices=Project.Sampling.choices,
        help_text="Reports need this to say whether the labelled items can speak for the rest.",
    )


def _stored(project: Project) -> dict[str, Any]:
    stored = Project.objects.values("name", "sampling", *vars(Rules())).get(pk=project.pk)
    return {**stored, "share": Decimal(f"{stored['overlap_share'] * 100:.10g}")}


def _save(project: Project, given: dict[str, Any]) -> bool:
    """Whether the rules changed."""
    describe_project(project=project, name=given["name"], sampling=Project.Sampling(given["sampling"]))
    rules = Rules(given["overlap"], float(given["share"]) / 100, given["gold_rule"], given["third_opinion"])
    return store_rules(project=project, rules=rules)


@project_page(Role.OWNER)
def general(request: HttpRequest, member: Member) -> HttpResponse:
    project = member.project
    with locked(project):
        form = SettingsForm(request.POST or None, initial=_stored(project))
        changed = form.is_valid() and _save(project, form.cleaned_data)
    if not form.is_valid():
        return render(request, "settings/general.html", {"form": form})
    if changed:
        follow_rules(project)
    messages.success(request, "The settings are saved.")
    return redirect("settings", project.slug)
