"""Verdicts that a judge gave elsewhere, imported as a finished evaluation."""

import hashlib
import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO

from django.utils import timezone

from judging.judges.versions import save_judge
from judging.models import Call, JudgeVersion, Run
from judging.models.runs import Pin
from judging.recorded.dimensions import readers_for
from judging.recorded.files import RecordedVerdict, VerdictOptions, VerdictReader
from labeller.db import bulk
from labeller.db.batches import batches
from labeller.db.locking import locked
from labeller.errors import InvalidInput
from labeller.files.table import Table, quoted
from labeller.importing.mapping.sample import first_rows, follow_paths
from labeller.models import Project
from labeller.models.projects import Dimension
from labeller.projects.rubrics import current_rubrics
from labeller.text.wording import counted


@dataclass(frozen=True)
class Recorded:
    run: int
    judge: str
    added: int
    unchanged: int
    items: int
    invalid: int
    columns: dict[str, str]
    warnings: list[str]

    @property
    def sentence(self) -> str:
        what = f"{counted(self.added + self.unchanged, 'verdict')} on {counted(self.items, 'item')}"
        done = f"Imported {what} as" if self.added else f"These {what} are already"
        used = ", ".join(f"{quoted(column)} as the {role}" for role, column in self.columns.items())
        return f"{done} run {self.run} of {self.judge}; {self.invalid:,} invalid. Columns used: {used}."


def import_verdicts(*, project: Project, table: Table, judge: str, options: VerdictOptions) -> Recorded:
    """All or nothing. The same verdicts again add no run."""
    follow_paths(table, options.roles.values())
    readers = readers_for(project, table, first_rows(table), options)
    digest = 0
    # Checked rows wait on disk, so that the write lock is held only to copy them in.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as spool:
        for place, reader in enumerate(readers):
            for verdict in reader.verdicts(table.rows()):
                line = json.dumps(verdict)
                spool.write(f"{reader.dimension.pk} {line}\n")
                digest ^= int.from_bytes(hashlib.sha256((line + " " * place).encode()).digest()[:16])
            reader.check()
            if not reader.seen:
                raise InvalidInput(f"No row is of the dimension {reader.dimension.name}.")
        dimensions = [reader.dimension for reader in readers]
        with locked(project):
            version = save_judge(project=project, name=judge, kind="recorded")
            run = (
                version.runs.filter(purpose=Run.Purpose.EVALUATION, pins__dimension__in=dimensions)
                .order_by("pk")
                .last()
            )
            known = run is not None and (run.options.get("digest"), run.dimensions) == (f"{digest:x}", dimensions)
            if run is None or not known:
                run = _write(version, dimensions, f"{digest:x}", spool)
    count = sum(len(reader.seen) for reader in readers)
    return Recorded(
        run.pk,
        version.judge.name,
        *((0, count) if known else (count, 0)),
        items=len({key // 2 for reader in readers for key in reader.seen}),
        invalid=sum(reader.invalid for reader in readers),
        columns=columns_used(readers),
        warnings=warnings_of(readers),
    )


def columns_used(readers: Sequence[VerdictReader]) -> dict[str, str]:
    """By role. One that each dimension has its own column for is given for each."""
    shared = {
        role: column
        for role, column in readers[0].roles.items()
        if all(one.roles.get(role) == column for one in readers)
    }
    own = {
        f"{role} on {one.dimension.name}": column
        for one in readers
        for role, column in one.roles.items()
        if role not in shared
    }
    return shared | own


def warnings_of(readers: Sequence[VerdictReader]) -> list[str]:
    notes = readers[0].table.notes
    return [*notes, *(one.dimension.about(text) for one in readers for text in one.warnings() if text not in notes)]


def _write(version: JudgeVersion, dimensions: list[Dimension], digest: str, spool: IO[str]) -> Run:
    project = dimensions[0].project
    run = Run.objects.create(
        project=project,
        version=version,
        state=Run.State.FINISHED,
        finished_at=timezone.now(),
        options={"digest": digest},
    )
    run.pin_to([Pin.of(rubric) for rubric in current_rubrics(dimensions)])
    blank = Call(run=run, state=Call.State.DONE)
    columns = [field.attname for field in Call._meta.fields if not field.null and not field.primary_key]
    shared = {
        column: getattr(blank, column) for column in columns if column not in (*RecordedVerdict._fields, "dimension_id")
    }
    redacted = set(project.items.filter(redacted=True).values_list("pk", flat=True))
    spool.seek(0)
    for lines in batches(spool):
        verdicts = [
            (RecordedVerdict(*json.loads(line)), int(pk)) for pk, line in (line.split(" ", 1) for line in lines)
        ]
        # A judge's words may quote the text that was redacted.
        kept = [(*(one._replace(reason="", reply="") if one.item_id in redacted else one), pk) for one, pk in verdicts]
        bulk.insert(
            Call, [*RecordedVerdict._fields, "dimension_id", *shared], [(*one, *shared.values()) for one in kept]
        )
    return run
