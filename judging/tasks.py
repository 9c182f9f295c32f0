"""Celery tasks. Each is safe to lose and safe to deliver twice."""

from celery import shared_task

from judging.runs.batch import polling
from judging.runs.chunk import work_chunk
from judging.schedules import checking, webhook


@shared_task(name="judging.work_run")
def work_run(run_id: int, turn: int) -> None:
    work_chunk(run_id, turn)


@shared_task(name="judging.tend_batch")
def tend_batch(batch_id: int, turn: int) -> None:
    polling.tend(batch_id, turn)


@shared_task(name="judging.check_run")
def check_run(run_id: int) -> None:
    checking.check_run(run_id)


@shared_task(name="judging.deliver_notice")
def deliver_notice(notice_id: int, attempts: int) -> None:
    webhook.deliver(notice_id, attempts)
