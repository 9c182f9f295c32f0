"""Working the jobs that pages leave: copies, uploads of verdicts and deletions."""

import logging
import time
from collections.abc import Callable
from datetime import timedelta

from celery import shared_task
from django.db.models import F
from django.urls import reverse
from django.utils import timezone

from adjudica.workflows.copies import make_from
from adjudica.workflows.erasure import purge
from judging.recorded.importing import import_upload
from judging.runs.chunk import closing
from labeller.errors import InvalidInput
from labeller.importing.mapping.problems import without_flags
from labeller.models import Job, Project
from labeller.models.jobs import KEPT_FOR
from labeller.models.projects import DOOMED

log = logging.getLogger(__name__)

State, Kind = Job.State, Job.Kind
Report = Callable[[float], None]
# After this long without a word, a job's worker has died. A deletion reports often, and two at once do no harm.
SILENCE = {Kind.DELETION: timedelta(seconds=15)} | dict.fromkeys(
    (Kind.COPY, Kind.PAIRS, Kind.VERDICTS), timedelta(minutes=10)
)
REPORT_SECONDS = 0.5
INTERRUPTED = (
    "The server stopped while it was at work. Look for the new project, and start again if it is missing or empty."
)


class Withdrawn(Exception):
    """The worker is stopping, or the job is no longer this attempt's."""


@shared_task(name="adjudica.work_job")
def work_job(job_id: int) -> None:
    """Of two deliveries, only one finds it queued."""
    job = Job.objects.filter(pk=job_id, state=State.QUEUED).select_related("project", "by").first()
    queued = Job.objects.filter(pk=job_id, state=State.QUEUED, attempt=job.attempt if job else 0)
    if not job or not queued.update(state=State.RUNNING, attempt=F("attempt") + 1, touched_at=timezone.now()):
        return
    held, reported = Job.objects.filter(pk=job_id, state=State.RUNNING, attempt=job.attempt + 1), time.monotonic()

    def report(share: float) -> None:
        nonlocal reported
        if time.monotonic() - reported > REPORT_SECONDS:
            if closing.is_set() or not held.update(share=min(share, 1), touched_at=timezone.now()):
                raise Withdrawn
            reported = time.monotonic()

    try:
        said, url = _carry_out(job, report)
        held.update(state=State.DONE, said=said, url=url, share=1, touched_at=timezone.now())
    except Withdrawn:
        held.update(state=State.QUEUED, share=0)
    except InvalidInput as rejection:
        held.update(state=State.FAILED, said=[without_flags(str(rejection))])
    except Exception:
        log.exception("Job %s failed", job_id)
        if job.kind != Kind.DELETION:  # Which is tried again once it is found silent.
            held.update(state=State.FAILED, said=["The server could not finish it. Its log has the cause."])


def _carry_out(job: Job, report: Report) -> tuple[list[str], str]:
    if job.kind == Kind.DELETION:
        if job.project:
            purge(job.project, report)
        return ["The project is deleted."], reverse("projects")
    if job.project is None:
        raise InvalidInput("Its project was deleted.")
    if job.kind == Kind.VERDICTS:
        found = import_upload(project=job.project, report=report, **job.arguments)
        return [found.sentence, *map(without_flags, found.warnings)], reverse("judges", args=[job.project.slug])
    made = make_from(project=job.project, kind=job.kind, by=job.by, report=report, **job.arguments)
    return [made.sentence], reverse("overview", args=[made.project.slug])


def sweep() -> None:
    """Enqueue what waits, take up what a dead worker left, and forget what is old."""
    now, deletions = timezone.now(), Job.objects.filter(kind=Kind.DELETION, state__in=Job.UNDER_WAY)
    for project in Project.objects.filter(slug__startswith=DOOMED).exclude(jobs__in=deletions):
        Job.objects.create(kind=Kind.DELETION, title="Deleting a project", project=project)
    for job in Job.objects.all():
        this = Job.objects.filter(pk=job.pk, touched_at=job.touched_at)
        if job.state == State.QUEUED:
            work_job.apply_async((job.pk,), retry=False)
        elif job.state == State.RUNNING and job.touched_at < now - SILENCE[Kind(job.kind)]:
            # A copy cannot be repeated, since its name is taken by then.
            again = job.kind in (Kind.DELETION, Kind.VERDICTS)
            this.update(state=State.QUEUED) if again else this.update(state=State.FAILED, said=[INTERRUPTED])
        elif not job.under_way and job.touched_at < now - KEPT_FOR:
            this.delete()
