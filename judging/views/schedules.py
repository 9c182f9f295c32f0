"""A judge's schedule and history, its notices, and the site's webhook. All are figures, so they expose no item."""

from dataclasses import dataclass
from functools import cached_property

from django import forms
from django.contrib import messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from judging.judges.versions import planned_version
from judging.models import Judge, JudgeVersion, Run, Schedule
from judging.report.time_chart import TimeChart
from judging.results.thresholds import thresholds_of
from judging.runs.estimate import Estimate, estimate_new
from judging.runs.progress import Progress, progress_of
from judging.runs.specs import evaluation
from judging.schedules.chart import kappa_chart
from judging.schedules.checking import accept_as_baseline
from judging.schedules.history import HistoryPoint, history_of
from judging.schedules.notices import dismiss_notices, notices_in
from judging.schedules.timetable import recalibrate_now, recalibrations, remove_schedule
from judging.schedules.webhook import last_failure, send_test, set_webhook, webhook_url
from judging.views.spending import RunForm
from labeller.accounts.access import administrator_page, dimension_page, project_page
from labeller.models import Hold, Member, Project, Role
from labeller.models.projects import Dimension
from labeller.views.forms import EditForm
from labeller.views.refusals import form_errors


class ScheduleForm(EditForm):
    cap, batch = RunForm.base_fields["cap"], RunForm.base_fields["batch"]
    every = forms.ChoiceField(label="How often", choices=Schedule.Every, initial=Schedule.Every.WEEKLY)


class WebhookForm(forms.Form):
    url = forms.CharField(label="URL", required=False, help_text="Leave it empty to send nothing.")


@dataclass(frozen=True)
class UnderWay:
    """What is shown from when a scheduled run is due until its point can be drawn."""

    title: str
    run: Run | None = None

    @property
    def progress(self) -> Progress | None:
        return progress_of(self.run.pk) if self.run else None


class JudgeOverTime:
    """The part of the production page that shows one judge's schedule and its runs."""

    def __init__(self, judge: Judge, dimension: Dimension) -> None:
        self.judge, self.dimension = judge, dimension
        self.schedule = Schedule.objects.filter(judge=judge).first()

    def form_with(self, typed: QueryDict | None) -> ScheduleForm:
        return ScheduleForm(typed, initial=vars(self.schedule) if self.schedule else {}, auto_id="schedule_%s")

    @cached_property
    def version(self) -> JudgeVersion:
        """The one that its next run would use, with any change in the environment."""
        return planned_version(self.judge.project, self.judge.name)

    @cached_property
    def estimate(self) -> Estimate | None:
        return estimate_new(evaluation(self.version, fresh=True)) if self.version.dimensions else None

    @cached_property
    def points(self) -> list[HistoryPoint]:
        return history_of(self.judge, self.dimension)

    @property
    def newest(self) -> HistoryPoint | None:
        return next((point for point in reversed(self.points) if point.kappa), None)

    @property
    def chart(self) -> TimeChart | None:
        return kappa_chart(self.points, threshold=thresholds_of(self.dimension).kappa)

    @cached_property
    def under_way(self) -> UnderWay | None:
        if newest := recalibrations(self.judge).first():
            run = newest.run
            if run.is_running:
                return UnderWay("A scheduled run is under way", run)
            if run.state == Run.State.FINISHED and newest.checked_for != run.resumed_at:
                return UnderWay("The scheduled run is being checked")
        if self.schedule and self.schedule.next_at <= timezone.now():
            return UnderWay("A scheduled run is about to start")
        return None


def schedule_failures(project: Project) -> QuerySet[Hold]:
    starting = Q(kind=Hold.Kind.SCHEDULE, subject__in=Schedule.objects.filter(judge__project=project).values("pk"))
    checking = Q(kind=Hold.Kind.CHECK, subject__in=project.runs.values("pk"))
    return Hold.objects.filter(starting | checking).exclude(problem="")


def back_to_schedule(place: str, judge_id: int) -> HttpResponse:
    return redirect(reverse("schedule", args=[place, judge_id], fragment="schedule"))


@require_safe
@dimension_page(Role.ADJUDICATOR)
def history(request: HttpRequest, member: Member, dimension: Dimension, judge_id: int) -> HttpResponse:
    """The address that a judge's notices link to."""
    return back_to_schedule(dimension.path, get_object_or_404(member.project.judges, pk=judge_id).pk)


@dimension_page(Role.OWNER)
@require_POST
def remove(request: HttpRequest, member: Member, dimension: Dimension, judge_id: int) -> HttpResponse:
    remove_schedule(judge=get_object_or_404(member.project.judges, pk=judge_id))
    messages.success(request, "Removed the schedule. Its history stays.")
    return back_to_schedule(dimension.path, judge_id)


@dimension_page(Role.OWNER)
@require_POST
def run_now(request: HttpRequest, member: Member, dimension: Dimension, judge_id: int) -> HttpResponse:
    run = recalibrate_now(judge=get_object_or_404(member.project.judges, pk=judge_id))
    return redirect("run", dimension.path, run.pk)


@dimension_page(Role.OWNER)
@require_POST
def baseline(request: HttpRequest, member: Member, dimension: Dimension, judge_id: int) -> HttpResponse:
    accepted = accept_as_baseline(judge=get_object_or_404(member.project.judges, pk=judge_id), dimensions=[dimension])
    messages.success(request, f"Run {accepted.run_id} is now the baseline.")
    return back_to_schedule(dimension.path, judge_id)


@project_page(Role.ADJUDICATOR)
@require_POST
def dismiss(request: HttpRequest, member: Member, notice_id: int) -> HttpResponse:
    notices = notices_in(member.project).filter(pk=notice_id)
    get_object_or_404(notices)
    dismiss_notices(notices=notices)
    return redirect("production" if "from_production" in request.POST else "overview", member.project.slug)


@administrator_page
@sensitive_post_parameters("url")
def webhook(request: HttpRequest) -> HttpResponse:
    form = WebhookForm(request.POST if request.method == "POST" else None, initial={"url": webhook_url()})
    if form.is_valid():
        with form_errors(form, "url"):
            set_webhook(url=form.cleaned_data["url"])
            if "test" in request.POST:
                send_test()
            messages.success(request, "The test message was delivered." if "test" in request.POST else "Saved.")
            return redirect("webhook")
    return render(
        request, "judging/webhook.html", {"form": form, "undelivered": last_failure() if webhook_url() else None}
    )
