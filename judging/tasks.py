"""Celery tasks. Each is safe to lose and safe to deliver twice."""

from celery import shared_task

from judging.runs.chunk import work_chunk


@shared_task(name="judging.work_run")
def work_run(run_id: int, turn: int) -> None:
    work_chunk(run_id, turn)
