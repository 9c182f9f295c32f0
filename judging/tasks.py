"""Celery tasks. Each is safe to lose and safe to deliver twice."""

from celery import shared_task

from judging.runs.batch import polling
from judging.runs.chunk import work_chunk
from judging.schedules import checking, webhook


@shared_task(name="judging.work_run")
def work_run(run_id: int, fencing_token: int) -> None:
    work_chunk(run_id, fencing_token)


@shared_task(name="judging.poll_batch")
def poll_batch(batch_id: int, fencing_token: int) -> None:
    polling.poll(batch_id, fencing_token)


@shared_task(name="judging.check_run")
def check_run(run_id: int) -> None:
    checking.check_run(run_id)


@shared_task(name="judging.deliver_notice")
def deliver_notice(notice_id: int, attempts: int) -> None:
    webhook.deliver(notice_id, attempts)
