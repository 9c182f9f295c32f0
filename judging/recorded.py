"""Verdicts that a judge gave elsewhere, imported as a finished evaluation."""

import hashlib
import json
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

from django.utils import timezone

from judging.contract import Contract
from judging.judges import save_judge
from judging.models import Call, JudgeVersion, Run
from judging.parsers import Reading, read_reply
from labeller.batches import batches
from labeller.errors import Refusal
from labeller.fields import storable
from labeller.files.reading import open_table
from labeller.files.table import Row, Table, quoted
from labeller.importing import bulk
from labeller.importing.candidates import id_of
from labeller.importing.columns import ID, Roles, folded, listed, names_of
from labeller.importing.conversations import text_of
from labeller.importing.layout import first_rows
from labeller.importing.options import site_limits
from labeller.importing.problems import BadCell, Problems
from labeller.importing.values import TWO_WAYS, Values, spelling
from labeller.locking import locked
from labeller.models import Project
from labeller.rubrics import current_rubric
from labeller.scale import AB, BA, FAILED, INVALID, reorder
from labeller.wording import counted

ROLES = {
    "id": ID,
    "order": ("answer_order", "order_shown"),
    "verdict": ("winner", "result", "prediction", "judgement", "judgment", "decision", "label", "score"),
    "reply": ("raw_reply", "raw", "raw_output", "response", "completion", "output"),
    "reason": ("reasoning", "explanation", "rationale"),
}


@dataclass(frozen=True)
class VerdictOptions:
    """`mapped_back` says that verdicts name the stored answers, not the slots as they were shown."""

    roles: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, str] = field(default_factory=dict)
    markers: Mapping[str, str] = field(default_factory=dict)
    mapped_back: bool = False
    sheet: str = ""
    encoding: str = ""


@dataclass(frozen=True)
class Recorded:
    run: int
    judge: str
    added: int
    unchanged: int
    items: int
    invalid: int
    warnings: list[str]

    @property
    def sentence(self) -> str:
        what = f"{counted(self.added + self.unchanged, 'verdict')} on {counted(self.items, 'item')}"
        done = f"Imported {what} as" if self.added else f"These {what} are already"
        return f"{done} run {self.run} of {self.judge}; {self.invalid:,} invalid."


class Verdict(NamedTuple):
    """Its fields are a call's columns."""

    item_id: int
    order: str
    outcome: str
    invalid_kind: str
    reason: str
    reply: str


def open_verdicts(path: Path, options: VerdictOptions) -> Table:
    names = names_of(ROLES, *filter(None, options.roles.values()))
    return open_table(
        path,
        limits=site_limits(),
        known=lambda column: len(column) < 200 and folded(column) in names,
        encoding=options.encoding,
        sheet=options.sheet,
    )


def import_verdicts(*, project: Project, table: Table, judge: str, options: VerdictOptions) -> Recorded:
    """All or nothing. The same verdicts again add no run."""
    reader = _Reader(project, table, options)
    digest = 0
    # Checked rows wait on disk, so that the write lock is held only to copy them in.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as spool:
        for verdict in reader:
            line = json.dumps(verdict)
            spool.write(line + "\n")
            digest ^= int.from_bytes(hashlib.sha256(line.encode()).digest()[:16])
        reader.check()
        with locked(project):
            version = save_judge(project=project, name=judge, kind=JudgeVersion.Kind.RECORDED)
            run = version.runs.filter(purpose=Run.Purpose.EVALUATION).order_by("pk").last()
            known = run is not None and run.options.get("digest") == f"{digest:x}"
            if run is None or not known:
                run = _write(project, version, f"{digest:x}", spool)
    count = len(reader.seen)
    items = len({key // 2 for key in reader.seen})
    added, unchanged = (0, count) if known else (count, 0)
    return Recorded(run.pk, version.judge.name, added, unchanged, items, reader.invalid, reader.warnings())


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
    shared = {column: getattr(blank, column) for column in columns if column not in Verdict._fields}
    spool.seek(0)
    for lines in batches(spool):
        bulk.insert(Call, [*Verdict._fields, *shared], [(*json.loads(line), *shared.values()) for line in lines])
    return run


class _Reader:
    def __init__(self, project: Project, table: Table, options: VerdictOptions) -> None:
        self.project, self.table, self.options = project, table, options
        self.scale = project.scale
        self.contract = Contract(self.scale.is_pair, self.scale.labels, self.scale.ordinal)
        self.values = Values(self.scale, options.values)
        self.roles = _roles(table, options)
        self.problems = Problems()
        # Each outcome so far, by twice the item's id, plus one for BA.
        self.seen: dict[int, str] = {}
        self.invalid = 0
        self.strange: Counter[str] = Counter()

    def __iter__(self) -> Iterator[Verdict]:
        for batch in batches(self.table.rows()):
            keys = [id_of(row.get(self.roles["id"])) for _, row in batch]
            items = dict(self.project.items.filter(key__in=keys).values_list("key", "pk"))
            redacted = set(self.project.items.filter(key__in=keys, redacted=True).values_list("key", flat=True))
            for key, (number, row) in zip(keys, batch, strict=True):
                try:
                    if key not in items:
                        problem = f"no item has the id {quoted(key)}. Import the items first, or remove the row."
                        raise BadCell(self.roles["id"], problem)
                    if verdict := self._verdict(items[key], row):
                        # A judge's words may quote the text that was redacted.
                        yield verdict._replace(reason="", reply="") if key in redacted else verdict
                except BadCell as bad:
                    self.problems.add(number, bad.column, bad.message)

    def _verdict(self, item_id: int, row: Row) -> Verdict | None:
        for column in row:
            if column not in self.roles.columns:
                self.roles.adopt(column)
        cells = {role: text_of(row.get(column)) for role, column in self.roles.items()}
        order = self._order(cells.get("order", ""))
        said, reply = cells.get("verdict", "").strip(), cells.get("reply", "")
        reading = self._read(said, reply)
        outcome = reorder(reading.label, AB if self.options.mapped_back else order) or INVALID
        key = 2 * item_id + (order == BA)
        if key in self.seen:
            if self.seen[key] != outcome:
                problem = "an earlier row gives this item another verdict in the same order. Keep one of the two."
                raise BadCell(self.roles["id"], problem)
            return None
        self.seen[key] = outcome
        self.invalid += outcome == INVALID
        if reading.invalid == "unknown_label" and said and (len(self.strange) < 1000 or said in self.strange):
            self.strange[said] += 1
        reason = cells.get("reason") or reading.reason
        return Verdict(
            item_id, order, outcome, reading.invalid, storable(reason), storable(reply or said * (not reading.label))
        )

    def _order(self, text: str) -> str:
        order = folded(text).upper() or AB
        if not self.scale.is_pair:
            return ""
        if order not in (AB, BA):
            raise BadCell(self.roles["order"], f"found {quoted(text)}. Write AB, or BA where answer B was shown first.")
        return order

    def _read(self, said: str, reply: str) -> Reading:
        # Our own exports write a call that failed, or was invalid, in the verdict's column.
        if said == FAILED and FAILED not in self.options.values:
            return Reading(label=FAILED)
        if said and not (said == INVALID and reply):
            label = self.values.read(said)
            return Reading(label=label) if label else Reading(invalid="unknown_label")
        markers = self.options.markers
        reading = read_reply(reply, self.contract, parser="markers" if markers else "lenient", markers=markers)
        if said:
            return Reading(invalid=reading.invalid or "unknown_label")
        bare = "" if reading.label or len(reply) > 100 else self.values.read(reply)
        return Reading(label=bare) if bare else reading

    def check(self) -> None:
        self.problems.check()
        unclear = [said for said in self.strange if spelling(said) in TWO_WAYS]
        if not self.scale.ordinal and 2 * sum(self.strange[said] for said in unclear) > len(self.seen):
            raise Refusal(
                f"Most verdicts in column {quoted(self.roles['verdict'])} are {listed(sorted(unclear))}, and the "
                f"labels are {', '.join(self.scale.labels)}. Say what each means (--value {unclear[0]}=LABEL)."
            )

    def warnings(self) -> list[str]:
        warnings = list(self.table.notes)
        if self.strange:
            found = ", ".join(f"{quoted(said)} ({count:,})" for said, count in self.strange.most_common(5))
            warnings.append(f"Outside the scale, and so invalid: {found}.")
        if self.invalid == len(self.seen) and "reply" in self.roles and not self.options.markers:
            warnings.append("No reply could be read. If they hold markers, say which (--marker TEXT=LABEL).")
        return warnings


def _roles(table: Table, options: VerdictOptions) -> Roles:
    columns: dict[str, Any] = dict.fromkeys(column for _, row in first_rows(table) for column in row)
    roles = Roles(columns, ROLES, options.roles)
    roles.fill("id", "order", "reason")
    roles.seek("verdict", ["verdict"])
    roles.seek("reply", ["reply"])
    # Beside a column that is plainly one of the two, a "label" or an "output" is likelier to be something else.
    if "verdict" not in roles and "reply" not in roles:
        roles.fill("verdict", "reply")
    for role in ("id", "reply" if "reply" in roles else "verdict"):
        if role not in roles:
            raise Refusal(
                f"No column holds the {role}. The columns are {listed(columns)}. Say which it is (--map {role}=COLUMN)."
            )
    return roles
