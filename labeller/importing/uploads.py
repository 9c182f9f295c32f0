"""Uploaded files: kept while their owner settles the mapping, then imported by a worker."""

import contextlib
import filecmp
import logging
import re
import secrets
from collections.abc import Callable, Iterator
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.files.storage import FileSystemStorage
from django.core.files.uploadedfile import UploadedFile
from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import F, Max, Min, Q, QuerySet
from django.utils import timezone

from labeller.errors import InvalidInput
from labeller.files.reading import check_size
from labeller.files.table import Misread, offering
from labeller.importing import staging
from labeller.importing.imports import carry_out, finish
from labeller.importing.mapping.layout import understand
from labeller.importing.mapping.options import Options, site_limits
from labeller.importing.mapping.sample import open_items, take_sample
from labeller.importing.staged import staged
from labeller.models import Import, Job, Project, StagedItem

log = logging.getLogger(__name__)

State = Import.State
# An import at work reports every second or so, but opening a big workbook can take a minute.
SILENCE = timedelta(minutes=2)
KEPT_FOR = timedelta(days=1)
MAX_ATTEMPTS = 3
INTERRUPTED = "The import was interrupted, and nothing was added. Start it again."
SERVER_FAULT = "The server could not finish this import, and nothing was added. Its log has the cause."
WITH_FILE = (State.DRAFT, State.FAILED, State.QUEUED, State.RUNNING)


def folder() -> Path:
    return Path(settings.ADJUDICA_HOME) / "uploads"


def path_of(record: Import) -> Path:
    return folder() / record.upload


def files_of(project: Project) -> list[Path]:
    return list(folder().glob(f"{project.pk}-*"))


def keep(file: UploadedFile, read: Callable[[Path], object], project: Project | None = None) -> Path:
    """Store an upload under a name of ours. Of its own name only a plain suffix is used.

    If `read` refuses it, it is kept only where another separator, encoding or sheet can be tried.
    """
    check_size(file.size or 0, site_limits())
    suffix = re.search(r"\.[a-z]{1,8}$", (file.name or "").lower())
    name = (f"{project.pk}-" if project else "") + secrets.token_hex(16) + (suffix[0] if suffix else "")
    try:
        path = folder() / FileSystemStorage(folder()).save(name, file)
    except OSError as error:
        raise InvalidInput(f"The server could not store the file: {error.strerror}.") from error
    try:
        read(path)
    except InvalidInput as rejection:
        if not (isinstance(rejection, Misread) and rejection.menus):
            path.unlink()
            raise
    return path


def receive(*, file: UploadedFile, project: Project | None, by: User) -> Import:
    """A draft import. The same file sent again leads to the same draft."""
    path = keep(file, _try_reading, project)
    for draft in Import.objects.filter(project=project, by=by, name=file.name or "", state=State.DRAFT):
        with contextlib.suppress(FileNotFoundError):
            if filecmp.cmp(path, path_of(draft), shallow=False):
                path.unlink()
                Import.objects.filter(pk=draft.pk).update(touched_at=timezone.now())
                return draft
    return Import.objects.create(project=project, by=by, name=file.name or "", upload=path.name)


def _try_reading(path: Path) -> None:
    table = open_items(path, Options())
    with offering(table.menus):
        take_sample(table, Options(skip_bad=True))


def start(*, record: Import, options: Options) -> None:
    """Leave the import for a worker's next sweep. Starting it twice starts it once."""
    waiting = Import.objects.filter(pk=record.pk, state__in=[State.DRAFT, State.FAILED]).exclude(upload="")
    waiting.update(
        state=State.QUEUED, options=asdict(options), problem="", rows=0, share_read=0, touched_at=timezone.now()
    )


def stop(*, record: Import) -> bool:
    """False if it is too late. The worker notices at its next batch, and clears what it staged."""
    stopped = Import.objects.filter(pk=record.pk, state__in=WITH_FILE).update(
        state=State.STOPPED, upload="", touched_at=timezone.now()
    )
    if stopped and record.upload:
        path_of(record).unlink(missing_ok=True)
    return bool(stopped)


def work(import_id: int) -> None:
    """Do whatever an import needs next. Of two deliveries, only one finds anything to claim."""
    now = timezone.now()
    this = Import.objects.filter(pk=import_id)
    record = this.select_related("project", "by").first()
    if record is None:
        staging.clear(import_id)
    elif this.filter(state=State.QUEUED, attempt=record.attempt, touched_at=record.touched_at).update(
        state=State.RUNNING, attempt=F("attempt") + 1, started_at=now, touched_at=now
    ):
        record.attempt += 1
        _run(record)
    elif this.filter(state=State.SETTLING, touched_at__lt=now - SILENCE).update(touched_at=now):
        finish(record)
    else:
        newest = staged(import_id).aggregate(newest=Max("pk"))["newest"]
        over = this.exclude(state__in=[State.QUEUED, State.RUNNING, State.SETTLING])
        if newest and over.filter(touched_at__lt=now - SILENCE).update(touched_at=now):
            staging.clear(import_id, below=newest)


def _run(record: Import) -> None:
    options = Options(**record.options)
    try:
        sample = take_sample(open_items(path_of(record), options), options)
        carry_out(record, understand(sample, options, record.project))
    except InvalidInput as rejection:
        _fail(record, str(rejection), outcome={name: getattr(rejection, name, []) for name in ("values", "questions")})
    except (OperationalError, InterfaceError):
        log.exception("The database failed during import %s", record.pk)
        # If it is still away, this raises too, and the sweep finds the import silent.
        connection.close()
        if record.attempt < MAX_ATTEMPTS:
            _held(record).update(state=State.QUEUED, touched_at=timezone.now())
        else:
            _fail(record, SERVER_FAULT)
    except Exception:
        log.exception("Import %s failed", record.pk)
        _fail(record, SERVER_FAULT)
    else:
        path_of(record).unlink(missing_ok=True)


def _held(record: Import) -> QuerySet[Import]:
    return Import.objects.filter(pk=record.pk, attempt=record.attempt, state=State.RUNNING)


def _fail(record: Import, problem: str, **changes: Any) -> None:
    _held(record).update(state=State.FAILED, problem=problem, touched_at=timezone.now(), **changes)


def stranded() -> set[int]:
    """The imports that need a worker: new ones, those whose process died, and those that left staged rows behind."""
    silent = Q(touched_at__lt=timezone.now() - SILENCE)
    if (dead := Import.objects.filter(silent, state=State.RUNNING)).exists():
        with transaction.atomic():
            # One that is locked is in the middle of a long publish, and waiting for it would hold up the sweep.
            for record in dead.select_for_update(skip_locked=True):
                if record.upload and record.attempt < MAX_ATTEMPTS:
                    dead.filter(pk=record.pk).update(state=State.QUEUED)
                else:
                    dead.filter(pk=record.pk).update(state=State.FAILED, problem=INTERRUPTED)
    due = Import.objects.filter(Q(state=State.QUEUED) | (silent & Q(state=State.SETTLING)))
    left = set(_imports_with_staged_rows())
    left -= set(Import.objects.filter(~silent, pk__in=left).values_list("pk", flat=True))
    return left | set(due.values_list("pk", flat=True))


def _imports_with_staged_rows() -> Iterator[int]:
    """One index seek for each, where DISTINCT would read every staged row."""
    import_id = 0
    while import_id := StagedItem.objects.filter(import_id__gt=import_id).aggregate(first=Min("import_id"))["first"]:
        yield import_id


def forget_old_files() -> None:
    """Remove uploads that were never imported, and any whose import or project has gone."""
    old = timezone.now() - KEPT_FOR
    Import.objects.filter(state=State.DRAFT, touched_at__lt=old).delete()
    Import.objects.filter(state=State.FAILED, touched_at__lt=old).exclude(upload="").update(upload="")
    wanted = set(Import.objects.filter(state__in=WITH_FILE).values_list("upload", flat=True))
    wanted |= {job.arguments.get("upload") for job in Job.objects.filter(state__in=Job.UNDER_WAY)}
    # A file is stored a moment before its record is made.
    recent = (timezone.now() - 5 * SILENCE).timestamp()
    for path in folder().glob("*"):
        if path.name not in wanted and path.stat().st_mtime < recent:
            path.unlink(missing_ok=True)
