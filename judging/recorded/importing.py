"""Verdicts that a judge gave elsewhere, imported as a finished evaluation."""

import hashlib
import json
import tempfile
from dataclasses import dataclass
from typing import IO

from django.utils import timezone

from judging.judges.versions import save_judge
from judging.models import Call, JudgeVersion, Run
from judging.recorded.files import RecordedVerdict, VerdictOptions, VerdictReader, columns_in
from labeller.db import bulk
from labeller.db.batches import batches
from labeller.db.locking import locked
from labeller.files.table import Table, quoted
from labeller.importing.mapping.layout import first_rows
from labeller.models import Project
from labeller.projects.rubrics import current_rubric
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
    reader = VerdictReader(project, table, columns_in(first_rows(table)), options)
    digest = 0
    # Checked rows wait on disk, so that the write lock is held only to copy them in.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as spool:
        for verdict in reader.verdicts(table.rows()):
            line = json.dumps(verdict)
            spool.write(line + "\n")
            digest ^= int.from_bytes(hashlib.sha256(line.encode()).digest()[:16])
        reader.check()
        with locked(project):
            version = save_judge(project=project, name=judge, kind="recorded")
            run = version.runs.filter(purpose=Run.Purpose.EVALUATION).order_by("pk").last()
            known = run is not None and run.options.get("digest") == f"{digest:x}"
            if run is None or not known:
                run = _write(project, version, f"{digest:x}", spool)
    count = len(reader.seen)
    added, unchanged = (0, count) if known else (count, 0)
    return Recorded(
        run.pk,
        version.judge.name,
        added,
        unchanged,
        reader.items,
        reader.invalid,
        dict(reader.roles),
        reader.warnings(),
    )


def _write(project: Project, version: JudgeVersion, digest: str, spool: IO[str]) -> Run:
    run = Run.objects.create(
        project=project,
        version=version,
        rubric=current_rubric(project),
        gold_version=project.gold_version,
        state=Run.State.FINISHED,
        finished_at=timezone.now(),
        options={"digest": digest},
    )
    blank = Call(run=run, state=Call.State.DONE)
    columns = [field.attname for field in Call._meta.fields if not field.null and not field.primary_key]
    shared = {column: getattr(blank, column) for column in columns if column not in RecordedVerdict._fields}
    redacted = set(project.items.filter(redacted=True).values_list("pk", flat=True))
    spool.seek(0)
    for lines in batches(spool):
        verdicts = [RecordedVerdict(*json.loads(line)) for line in lines]
        # A judge's words may quote the text that was redacted.
        kept = [one._replace(reason="", reply="") if one.item_id in redacted else one for one in verdicts]
        bulk.insert(Call, [*RecordedVerdict._fields, *shared], [(*one, *shared.values()) for one in kept])
    return run
