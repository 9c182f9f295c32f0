"""Celery tasks. Each is safe to lose and safe to deliver twice."""

from celery import shared_task

from judging.production import inbox, outbox, routine
from judging.runs.batch import polling
from judging.runs.chunk import work_chunk
from judging.schedules import checking, webhook
from judging.tuning.search.control import wake_search
from labeller.models import Project


@shared_task(name="judging.work_run")
def work_run(run_id: int, fencing_token: int) -> None:
    work_chunk(run_id, fencing_token)
    wake_search(run_id)


@shared_task(name="judging.advance_search")
def advance_search(search_id: int) -> None:
    from judging.tuning.search.steps import advance

    advance(search_id)


@shared_task(name="judging.poll_batch")
def poll_batch(batch_id: int, fencing_token: int) -> None:
    polling.poll(batch_id, fencing_token)


@shared_task(name="judging.check_run")
def check_run(run_id: int) -> None:
    checking.check_run(run_id)


@shared_task(name="judging.deliver_notice")
def deliver_notice(notice_id: int, attempts: int) -> None:
    webhook.deliver(notice_id, attempts)


@shared_task(name="judging.advance_routine")
def advance_routine(routine_id: int) -> None:
    routine.advance_if_free(routine_id)


@shared_task(name="judging.trim_inbox")
def trim_inbox(project_id: int) -> None:
    for project in Project.objects.filter(pk=project_id, inbox__isnull=False):
        inbox.trim(project)


@shared_task(name="judging.push_verdicts")
def push_verdicts(destination_id: int) -> None:
    outbox.push_if_due(destination_id)
