"""Where erased text would linger in the data folder: uploads, imports, backups and the database's free space."""

from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from django.db import OperationalError, connection
from django.db.models import Q, QuerySet

from adjudica.workflows.backup import kept_backups
from judging.models import Run
from labeller.files.table import MEGABYTE
from labeller.importing import staging, uploads
from labeller.models import Import, Job, Project, Role
from labeller.queues.assignment import someone_is_labelling

UNDER_WAY = (Import.State.QUEUED, Import.State.RUNNING, Import.State.SETTLING)
# Compacting holds the write lock throughout: for a second or two at this size.
MAX_SIZE_TO_COMPACT_AT_ONCE = 100 * MEGABYTE


def discard_drafts(project: Project) -> None:
    """The files from which a project's owners began to make another. It may be the same file, tried twice."""
    owners = project.members.filter(role=Role.OWNER).values("user")
    discard_drafts_of(User.objects.filter(Q(is_superuser=True) | Q(pk__in=owners)))


def discard_drafts_of(users: QuerySet[User]) -> None:
    for record in Import.objects.filter(project=None, by__in=users).exclude(state__in=UNDER_WAY):
        _discard_file(record)
        record.delete()


def discard_uploads(project: Project) -> None:
    """The project's files, and all that its imports' records quote from them."""
    for path in uploads.files_of(project):
        path.unlink(missing_ok=True)
    for record in project.imports.all():
        _discard_file(record)
        counts = {name: value for name, value in record.outcome.items() if isinstance(value, int)}
        Import.objects.filter(pk=record.pk).update(
            upload="", options={}, publishing=None, problem="", outcome={**counts, "warnings": []}
        )
    project.imports.filter(state=Import.State.DRAFT).delete()
    project.jobs.exclude(kind=Job.Kind.DELETION).delete()


def _discard_file(record: Import) -> None:
    if record.upload:
        uploads.path_of(record).unlink(missing_ok=True)
    staging.clear(record.pk)


def _due() -> Path:
    return Path(settings.ADJUDICA_HOME) / "erased"


def clear_residue() -> None:
    """Call it once an erasure is committed."""
    for path in kept_backups("upgrade"):
        path.unlink(missing_ok=True)
    if connection.vendor == "sqlite":
        _due().touch(mode=0o600)
        compact_if_due()


def compact_if_due() -> None:
    """SQLite overwrites what is deleted, but keeps older copies in its log and in the slack of pages that it moved.

    Only writing the file afresh removes those. What a reader or a busy site prevents now, a worker does later.
    """
    if not _due().exists() or connection.in_atomic_block:
        return
    with suppress(FileNotFoundError, OperationalError):
        asked = _due().stat().st_mtime_ns
        if _empty_the_log() and _may_compact():
            connection.cursor().execute("VACUUM")
            if _empty_the_log() and _due().stat().st_mtime_ns == asked:
                _due().unlink()


def _may_compact() -> bool:
    if Path(connection.settings_dict["NAME"]).stat().st_size <= MAX_SIZE_TO_COMPACT_AT_ONCE:
        return True
    running = Run.objects.filter(state=Run.State.RUNNING)
    return not (someone_is_labelling() or running.exists() or Import.objects.filter(state__in=UNDER_WAY).exists())


def _empty_the_log() -> bool:
    """It holds writers up while it waits for readers, so it must not wait long."""
    with connection.cursor() as cursor:
        patience = cursor.execute("PRAGMA busy_timeout").fetchone()[0]
        cursor.execute("PRAGMA busy_timeout=1000")
        try:
            return not cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        finally:
            cursor.execute(f"PRAGMA busy_timeout={patience}")
