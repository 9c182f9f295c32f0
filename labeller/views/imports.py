"""Pages that bring a file in: to a project, or to make one."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from labeller.accounts.access import project_page, require_creator, user_of
from labeller.importing import uploads
from labeller.importing.outcome import ImportOutcome
from labeller.importing.undoing import built_on, undo
from labeller.models import Import, Member, Project, Role
from labeller.projects.dimensions import change_kind
from labeller.views.import_forms import MappingForm, UploadForm
from labeller.views.redirects import go_to
from labeller.views.refusals import form_errors, page_errors
from labeller.views.starting import StartForms

State = Import.State
LISTED = 50
page = require_http_methods(["GET", "POST"])


@page
@project_page(Role.OWNER)
def upload(request: HttpRequest, member: Member) -> HttpResponse:
    return _upload(request, member.project)


@page
def upload_new(request: HttpRequest) -> HttpResponse:
    require_creator(user_of(request))
    return _upload(request, None)


@page
@project_page(Role.OWNER)
def detail(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    return _detail(request, get_object_or_404(member.project.imports, pk=pk))


@page
def detail_new(request: HttpRequest, pk: int) -> HttpResponse:
    record = get_object_or_404(Import, pk=pk, by=user_of(request))
    if record.project is None:
        return _detail(request, record)
    return go_to(request, _url(record))


def _url(record: Import) -> str:
    if record.project is None:
        return reverse("import-new-detail", args=[record.pk])
    return reverse("import-detail", args=[record.project.slug, record.pk])


def _outcome(record: Import) -> ImportOutcome | None:
    if record.state not in (State.SETTLING, State.DONE, State.UNDONE):
        return None
    return ImportOutcome(**record.outcome)


def _upload(request: HttpRequest, project: Project | None) -> HttpResponse:
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    if form.is_valid():
        with form_errors(form, "file"):
            draft = uploads.receive(file=form.cleaned_data["file"], project=project, by=user_of(request))
            return redirect(_url(draft) + ("?experiment" if "experiment" in request.GET else ""))
    records = project.imports.all() if project else Import.objects.filter(project=None, by=user_of(request))
    newest = records.select_related("project", "by").order_by("-pk")[:LISTED]
    listed = [(record, _url(record), _outcome(record)) for record in newest]
    return render(request, "importing/upload.html", {"form": form, "imports": listed})


def _detail(request: HttpRequest, record: Import) -> HttpResponse:
    action = request.POST.get("action")
    if action == "stop":
        if not uploads.stop(record=record):
            messages.warning(request, "It was too late to stop this import.")
        return redirect(_url(record))
    if "kind" in request.POST and record.project:
        change_kind(project=record.project, kind=request.POST["kind"])
        return redirect(_url(record))
    if action == "undo":
        with page_errors(request):
            undo(record=record, by=user_of(request).username)
        return redirect(_url(record))
    if record.state in (State.DRAFT, State.FAILED) and record.upload and uploads.path_of(record).exists():
        return _mapping(request, record) if not _polling(request) else go_to(request, _url(record))
    if request.method == "POST" or (_polling(request) and not record.under_way):
        return go_to(request, _url(record))
    context: dict[str, object] = {
        "record": record,
        "outcome": _outcome(record),
        "problem": record.problem,
        "seconds_left": _seconds_left(record),
        "built_on": built_on(record) if record.state == State.DONE else "",
    }
    if record.state == State.DONE and record.project and _lacks_annotators(record.project):
        context["start"] = StartForms(None, record.project)
    return render(request, "importing/status.html", context)


def _lacks_annotators(project: Project) -> bool:
    return not project.solo and project.members.count() == 1 and not project.dimension.items.exclude(gold="").exists()


def _polling(request: HttpRequest) -> bool:
    return request.method == "GET" and bool(request.headers.get("HX-Request"))


def _seconds_left(record: Import) -> float | None:
    if record.state != State.RUNNING or record.started_at is None or not 0.02 < record.share_read < 1:
        return None
    return (timezone.now() - record.started_at).total_seconds() * (1 / record.share_read - 1)


def _mapping(request: HttpRequest, record: Import) -> HttpResponse:
    data = request.POST if request.method == "POST" else None
    try:
        form = MappingForm(record, data, as_experiment="experiment" in request.GET)
    except FileNotFoundError:
        # An erasure, or Stop in another tab, took the file while it was read. The record's page says which.
        return go_to(request, _url(record))
    if request.POST.get("action") == "start":
        if form.ready:
            uploads.start(record=record, options=form.options)
            return redirect(_url(record))
        messages.error(request, "Nothing is imported yet: settle what is marked below.")
    context = {"record": record, "form": form, "preview": form.preview, "problem": record.problem}
    return render(request, "importing/mapping.html", context)
