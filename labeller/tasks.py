"""Celery tasks. Each is safe to lose and safe to deliver twice."""

from celery import shared_task

from labeller.importing import uploads


@shared_task(name="labeller.work_import")
def work_import(import_id: int) -> None:
    uploads.work(import_id)


def sweep_imports() -> None:
    """Run by every worker each second, so a page need only record that an import is wanted."""
    for import_id in uploads.stranded():
        work_import.apply_async((import_id,), retry=False)
