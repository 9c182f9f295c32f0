"""A project's name, and the rules by which its labels become gold."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from labeller.access import project_page
from labeller.models import Member, Project, Role
from labeller.projects import MOST_OVERLAP, Rules, change_rules, describe_project
from labeller.views.forms import LONGEST_PROJECT_NAME


class SettingsForm(forms.Form):
    name = forms.CharField(max_length=LONGEST_PROJECT_NAME)
    overlap = forms.IntegerField(
        min_value=1,
        max_value=MOST_OVERLAP,
        help_text="How many people label an item. It takes two or more to measure how well they agree.",
    )
    share = forms.FloatField(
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


@project_page(Role.OWNER)
def general(request: HttpRequest, member: Member) -> HttpResponse:
    project = member.project
    initial = {name: getattr(project, name) for name in SettingsForm.base_fields if name != "share"}
    form = SettingsForm(request.POST or None, initial=initial | {"share": f"{project.overlap_share * 100:.10g}"})
    if form.is_valid():
        given = form.cleaned_data
        describe_project(project=project, name=given["name"], sampling=Project.Sampling(given["sampling"]))
        rules = Rules(given["overlap"], given["share"] / 100, given["gold_rule"], given["third_opinion"])
        change_rules(project=project, rules=rules)
        messages.success(request, "The settings are saved.")
        return redirect("settings", project.slug)
    return render(request, "settings/general.html", {"form": form})
