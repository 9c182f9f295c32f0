"""The list of a person's projects, and making a new one."""

from dataclasses import asdict

from django import forms
from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.db.models import Count, OuterRef, Q, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from labeller.accounts.access import may_create_projects, projects_of, require_creator, user_of
from labeller.errors import InvalidInput
from labeller.importing import uploads
from labeller.importing.mapping.options import Options
from labeller.models import Hold, Import, Job, Member, Project
from labeller.projects.setup import free_slug
from labeller.projects.starters import FROM_FILE, STARTERS, start_project
from labeller.views.forms import MAX_PROJECT_NAME_LENGTH, AloneField, ListField
from labeller.views.refusals import form_errors


def projects(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    role = Subquery(Member.objects.filter(project=OuterRef("pk"), user=user).values("role"))
    regular_items = Count("items", filter=Q(items__experiment=None))
    listed = projects_of(user).annotate(role=role, item_count=regular_items).order_by("-created_at")
    jobs = Job.objects.filter(by=user).exclude(state=Job.State.DONE).order_by("pk")
    context = {"projects": listed, "may_create": may_create_projects(user), "jobs": jobs}
    if user.is_superuser:
        context["failures"] = Hold.objects.exclude(problem="").exclude(kind__in=Hold.OF_A_PROJECT).order_by("pk")[:10]
    return render(request, "projects/list.html", context)


class NewProjectForm(forms.Form):
    name = forms.CharField(max_length=MAX_PROJECT_NAME_LENGTH, widget=forms.TextInput({"autofocus": True}))
    starter = forms.ChoiceField(choices=[(key, starter.title) for key, starter in STARTERS.items()], initial=FROM_FILE)
    alone = AloneField()
    categories = ListField(required=False, help_text="One on each line, or with commas between.")
    ordinal = forms.BooleanField(required=False, label="They are in order, from worst to best")
    file = forms.FileField(
        required=False,
        allow_empty_file=True,
        label="Items to label",
        help_text="A spreadsheet, CSV or JSON file of the model's answers or an agent's conversations.",
    )


def new_project(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    require_creator(user)
    form = NewProjectForm(request.POST or None, request.FILES or None)
    if form.is_valid():
        file, form.cleaned_data["alone"] = form.cleaned_data.pop("file"), bool(form.cleaned_data["alone"])
        with form_errors(form):
            if file and form.cleaned_data["starter"] == FROM_FILE:
                return _draft(request, file, form.cleaned_data["name"], form.cleaned_data["alone"])
            project = start_project(owner=user, **form.cleaned_data)
            return _bring_in(request, project, file) if file else redirect("overview", project.slug)
    has_drafts = Import.objects.filter(project=None, by=user).exists()
    return render(request, "projects/new.html", {"form": form, "starters": STARTERS, "has_drafts": has_drafts})


def _draft(request: HttpRequest, file: UploadedFile, name: str, alone: bool) -> HttpResponse:
    """The project is made with its import, so nothing is left behind if that is given up."""
    free_slug(name)
    record = uploads.receive(file=file, project=None, by=user_of(request))
    record.options = asdict(Options(name=name, alone=alone))
    record.save(update_fields=["options"])
    return redirect("import-new-detail", record.pk)


def _bring_in(request: HttpRequest, project: Project, file: UploadedFile) -> HttpResponse:
    try:
        record = uploads.receive(file=file, project=project, by=user_of(request))
    except InvalidInput as rejection:
        messages.error(request, f"The project is made, but its file was not read. {rejection}")
        return redirect("import", project.slug)
    return redirect("import-detail", project.slug, record.pk)
