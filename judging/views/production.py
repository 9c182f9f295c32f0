"""The production page: the routine and its trend, judges' schedules, the inbox, and where verdicts go.

It tells nothing of any one item.
"""

from collections.abc import Callable
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django_htmx.http import HttpResponseClientRefresh

from judging.costs import dollars
from judging.judges.caps import USUAL_CAP
from judging.judges.versions import listed_versions
from judging.models import Destination, Judge, Notice, Period, Routine, Schedule
from judging.production import inbox, outbox, routine
from judging.production.periods import periods_of
from judging.production.taking import take_traces
from judging.production.tokens import issue_trace_token, otlp_path
from judging.runs.dispatch import worker_is_running
from judging.schedules.timetable import set_schedule
from judging.schedules.webhook import webhook_url
from judging.views.schedules import JudgeOverTime, ScheduleForm, back_to_schedule, schedule_failures
from labeller.accounts.access import dimension_page, require, user_of
from labeller.accounts.links import absolute
from labeller.db.holding import failures_of
from labeller.errors import InvalidInput
from labeller.models import Hold, Member, Project, Role
from labeller.models.projects import Dimension
from labeller.text.record_numbers import record_number
from labeller.views.refusals import form_errors, page_errors
from labeller.views.shown_once import Secret, show_once, take_secrets

RECENT_PROBLEMS, NOTICES = 5, 20


class RoutineForm(forms.Form):
    judge = forms.TypedChoiceField(coerce=int, error_messages={"invalid_choice": "Choose a judge of this dimension."})
    every = forms.ChoiceField(label="How often", choices=Routine.Every.choices, initial=Routine.Every.WEEKLY)
    size = forms.IntegerField(label="Traces to judge", initial=routine.USUAL_SIZE)
    labels = forms.IntegerField(label="Items for people to label", initial=routine.USUAL_LABELS)
    cap = forms.FloatField(
        label="Cap, in dollars",
        required=False,
        help_text=f"If it is empty, {dollars(USUAL_CAP)} for a judge with prices.",
    )


def _shown_judge(request: HttpRequest, dimension: Dimension) -> Judge | None:
    from judging.production.trend import usual_judge

    if "judge" in request.GET:
        return get_object_or_404(dimension.project.judges, pk=record_number(request.GET["judge"]) or 0)
    return usual_judge(dimension)


def _failures(project: Project, standing: Routine | None, destination: Destination | None) -> QuerySet[Hold]:
    failures = failures_of(Hold.Kind.INBOX, project.pk) | schedule_failures(project)
    if standing:
        failures |= failures_of(Hold.Kind.ROUTINE, standing.pk)
    if destination:
        failures |= failures_of(Hold.Kind.OUTBOX, destination.pk)
    return failures


def _actions(
    request: HttpRequest, member: Member, dimension: Dimension, form: RoutineForm, judge: Judge | None
) -> dict[str, Callable[[], str]]:
    project = dimension.project

    def token() -> str:
        issued = issue_trace_token(project, member)
        show_once(request, "production", [Secret("A token for traces", issued, "Copy it now: it is not shown again.")])
        return "Made a token."

    def revoke() -> str:
        project.trace_tokens.filter(pk=record_number(request.POST.get("token", "")) or 0).delete()
        return "The token is revoked."

    def take() -> str:
        outcome = take_traces(project=project, by=user_of(request))
        return " ".join([outcome.sentence, *outcome.warnings])

    def save() -> str:
        if not form.is_valid():
            raise InvalidInput("The routine was not saved. Mend what is marked below.")
        watcher = project.judges.get(pk=form.cleaned_data.pop("judge"))
        return routine.sentence(routine.set_routine(judge=watcher, dimension=dimension.name, **form.cleaned_data))

    def hasten() -> str:
        routine.hasten(project=project)
        return f"The period ends now, if {routine.FEWEST_ITEMS} items have come."

    def remove() -> str:
        routine.remove_routine(project=project)
        return "The routine has ended."

    def address() -> str:
        if not user_of(request).is_superuser or judge is None:
            raise PermissionDenied("Only a site administrator sets an address.")
        outbox.set_destination(judge=judge, url=request.POST.get("url", ""))
        return "Saved the address."

    return {action.__name__: action for action in (token, revoke, take, save, hasten, remove, address)}


def _act(request: HttpRequest, actions: dict[str, Callable[[], str]]) -> bool:
    """Gives False if the action was refused."""
    with page_errors(request):
        if action := actions.get(request.POST.get("action", "")):
            messages.success(request, action())
        return True
    return False


def _routine_form(request: HttpRequest, standing: Routine | None, judges: list[Judge]) -> RoutineForm:
    initial = vars(standing) | {"judge": standing.judge_id} if standing else {}
    form = RoutineForm(request.POST if request.POST.get("action") == "save" else None, initial=initial)
    form.fields["judge"].choices = [(judge.pk, judge.name) for judge in judges]  # type: ignore[attr-defined]
    return form


def _of_the_product(
    request: HttpRequest, dimension: Dimension, standing: Routine | None, judge: Judge | None
) -> dict[str, Any]:
    from judging.production.chart import rate_chart
    from judging.production.trend import trend_of

    project = dimension.project
    destination = Destination.objects.filter(judge=judge).first() if judge else None
    watched = project.dimension_with(standing.dimension_id) if standing else dimension
    unjudged = Q(state__in=[Period.State.TAKEN, Period.State.JUDGING]) | ~Q(problem="")
    points = trend_of(judge, dimension) if judge else []
    return {
        "judge": judge,
        "points": points[::-1],
        "chart": rate_chart(points) if points else None,
        "routine": standing,
        "sentence": standing and routine.sentence(standing),
        "waits_for_items": standing and routine.waits_for_items(standing),
        "fewest_items": routine.FEWEST_ITEMS,
        "inbox": inbox.standing_of(project),
        "limits": (settings.ADJUDICA_INBOX_DAYS, settings.ADJUDICA_INBOX_BYTES),
        "endpoint": absolute(otlp_path(project), request),
        "tokens": project.trace_tokens.order_by("pk"),
        "secrets": take_secrets(request, "production"),
        "destination": destination,
        "failures": _failures(project, standing, destination),
        "unjudged": periods_of(project).filter(unjudged, dimension=dimension).reverse()[:RECENT_PROBLEMS],
        "elsewhere": watched if watched != dimension else None,
        "outbox": outbox.waiting(judge).count() if judge else 0,
        "refusals": outbox.refused(judge).values("refusal").annotate(count=Count("pk"))[:5] if judge else (),
    }


def _save_schedule(request: HttpRequest, over_time: JudgeOverTime, form: ScheduleForm) -> bool:
    """Gives whether it was saved. If not, the form says why."""
    if form.is_valid():
        with form_errors(form):
            terms = {name: form.cleaned_data[name] for name in ("every", "cap", "batch")}
            set_schedule(judge=over_time.judge, **terms)
            first_run = "" if over_time.schedule else " Its first run starts now."
            messages.success(request, f"Saved the schedule.{first_run}")
    return not form.errors


def _schedule_form(request: HttpRequest, over_time: JudgeOverTime) -> ScheduleForm:
    return over_time.form_with(request.POST if request.POST.get("action") == "schedule" else None)


def _progress(request: HttpRequest, over_time: JudgeOverTime | None) -> HttpResponse:
    if over_time and over_time.under_way:
        return render(request, "judging/scheduled_run.html", {"over_time": over_time})
    return HttpResponseClientRefresh()


@never_cache
@dimension_page(Role.ADJUDICATOR)
def production(request: HttpRequest, member: Member, dimension: Dimension, judge_id: int | None = None) -> HttpResponse:
    """`judge_id` opens that judge's schedule for editing. Without it, the first judge with a schedule is shown."""
    project = member.project
    schedules = Schedule.objects.filter(judge__project=project).order_by("judge__name")
    scheduled = dict(schedules.values_list("judge", "every"))
    shown_id = next(iter(scheduled), None) if judge_id is None else judge_id
    over_time = schedule_form = None
    if shown_id is not None:
        over_time = JudgeOverTime(get_object_or_404(project.judges, pk=shown_id), dimension)
    if "HX-Request" in request.headers:
        return _progress(request, over_time)
    if over_time and judge_id and member.is_owner:
        schedule_form = _schedule_form(request, over_time)
    standing = Routine.objects.filter(project=project).select_related("judge").first()
    judge = _shown_judge(request, dimension)
    served = [version for version in listed_versions(project) if version.backend.served]
    judges = [version.judge for version in served if dimension in version.dimensions]
    form = _routine_form(request, standing, judges)
    if request.method == "POST":
        require(member, Role.OWNER)
        if over_time and schedule_form and schedule_form.is_bound:
            if _save_schedule(request, over_time, schedule_form):
                return back_to_schedule(dimension.path, over_time.judge.pk)
        # A refused form is shown again with what was typed into it.
        elif _act(request, _actions(request, member, dimension, form, judge)) or not form.is_bound:
            return redirect(request.get_full_path())
    offered = project.judges.filter(pk__in=[*scheduled, *(judge.pk for judge in judges)]).order_by("name")
    context = {
        "form": form if judges else None,
        "over_time": over_time,
        "schedule_form": schedule_form,
        "schedules": [(judge, scheduled.get(judge.pk)) for judge in offered],
        "no_worker": (standing or scheduled) and not worker_is_running(),
        "notices": Notice.objects.filter(judge__project=project).select_related("judge").order_by("-pk")[:NOTICES],
        "has_webhook": bool(webhook_url()),
    }
    return render(request, "judging/production.html", context | _of_the_product(request, dimension, standing, judge))
