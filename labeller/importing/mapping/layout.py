"""Understanding a file from its first rows: its shape, its columns' roles and the scale of its labels."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from labeller.errors import InvalidInput
from labeller.files.reading import open_table
from labeller.files.table import Row, Table, quoted
from labeller.importing.mapping import columns, shapes
from labeller.importing.mapping.carried import CARRIED, PROJECT_COLUMN, Declared
from labeller.importing.mapping.columns import Roles, find_column, folded, item_roles, listed, looks_personal, personal
from labeller.importing.mapping.labelling_tools import WhichQuestion
from labeller.importing.mapping.metadata import per_label_columns
from labeller.importing.mapping.options import Options, site_limits
from labeller.importing.mapping.problems import BadCell, Problems
from labeller.importing.mapping.shapes import Shape
from labeller.importing.mapping.uses import ColumnUses, describe_uses
from labeller.models import Project
from labeller.scale import PAIR, SINGLE, Scale

SAMPLE_ROWS = 1000
SAMPLE_CHARACTERS = 8_000_000


@dataclass(frozen=True)
class FirstRows:
    """A file's first rows, rewritten if they were another tool's."""

    table: Table
    shape: Shape
    rows: list[tuple[int, Row]]
    columns: list[str]

    @property
    def declared(self) -> Declared | None:
        """The scale and rules, if the file is an export of ours."""
        cell = next((row[PROJECT_COLUMN] for _, row in self.rows if row.get(PROJECT_COLUMN)), None)
        return Declared.read(cell) if cell else None


@dataclass(frozen=True)
class Layout:
    sample: FirstRows
    roles: Roles
    annotators: list[str]
    scale: Scale
    # In a table with a row for each label, the columns that are about the label. None in any other table.
    per_label: set[str] | None = None

    @property
    def has_text(self) -> bool:
        return "answer" in self.roles or "answer_a" in self.roles

    @property
    def label_columns(self) -> list[str]:
        named = [column for column in self.sample.columns if (personal(column) or "  ")[0] == "label"]
        shared = [self.roles[role] for role in ("gold", "label") if role in self.roles]
        return list(dict.fromkeys([*shared, *self.annotators, *named]))

    @property
    def hidden(self) -> list[str]:
        return self.uses(self.sample.columns, self.per_label or ())["metadata"]

    def uses(self, names: list[str], per_label: Collection[str]) -> ColumnUses:
        """A file without text makes no items, so its other columns have nowhere to go."""
        roles = {role: column for role, column in self.roles.items() if column not in per_label}
        free = [column for column in names if column not in roles.values()]
        named = {column: personal(column) or ("", "") for column in free}
        people = {column.strip(): column for column in self.annotators}
        people |= {name: column for column, (kind, name) in named.items() if kind == "label"}
        notes = {name: column for column, (kind, name) in named.items() if kind == "note" and name in people}
        used = {*self.annotators, *notes.values(), *(column for column in free if named[column][0] == "label")}
        rest = [column for column in free if column not in used]
        kept = {column: None for column in rest if self.has_text and column not in per_label and not named[column][0]}
        left = [column for column in rest if column not in kept]
        return ColumnUses(roles=roles, annotators=people, notes=notes, metadata=list(kept), left=left)

    @property
    def notes(self) -> list[str]:
        notes = [*self.sample.table.notes, *self.sample.shape.notes]
        if likely := [column for column in self.hidden if looks_personal(column)]:
            notes.append(
                f"Kept as metadata columns, not as labels: {listed(likely)}. "
                f"If they hold people's labels, say so (--annotator {quoted(likely[0])})."
            )
        return notes

    def describe(self) -> list[str]:
        """What was understood, in a few lines."""
        sample = self.sample
        kind = "pairs" if self.scale.is_pair else "single answers"
        shape = f" ({sample.shape.name})" if sample.shape.name else ""
        return [
            f"Reading {sample.table.format}{shape} as {kind}, with the labels {', '.join(self.scale.labels)}.",
            *describe_uses(self.uses(sample.columns, self.per_label or ())),
        ]


def open_items(path: Path, options: Options) -> Table:
    names = columns.names_of(columns.ITEM_ROLES, "input", *shapes.COLUMNS, *options.roles.values(), *options.annotators)

    def known(column: str) -> bool:
        return len(column) < 200 and bool(personal(column) or (folded(column) and folded(column) in names))

    return open_table(path, limits=site_limits(), known=known, **options.reading)


def first_rows(table: Table) -> list[tuple[int, Row]]:
    rows, characters = [], 0
    for number, row in table.rows():
        rows.append((number, row))
        characters += sum(len(str(value)) for value in row.values())
        if len(rows) == SAMPLE_ROWS or characters > SAMPLE_CHARACTERS:
            break
    if not rows:
        raise InvalidInput(
            "There are no rows to import. The first row names the columns, and each later row holds data."
        )
    return rows


def take_sample(table: Table, options: Options) -> FirstRows:
    rows = first_rows(table)
    shape = shapes.recognise([row for _, row in rows], options.roles, table)
    problems = Problems()
    rows = list(rewritten(iter(rows), shape, problems))
    if not rows:
        problems.check()
    names = [*([] if shape.rewrite else table.header), *(column for _, row in rows for column in row)]
    return FirstRows(table, shape, rows, [name for name in dict.fromkeys(names) if name not in CARRIED])


def rewritten(rows: Iterator[tuple[int, Row]], shape: Shape, problems: Problems) -> Iterator[tuple[int, Row]]:
    shape.left_out.clear()
    for number, row in rows:
        try:
            yield number, shape.rewrite(row) if shape.rewrite else row
        except BadCell as bad:
            problems.add(number, bad.column, bad.message)


def understand(sample: FirstRows, options: Options, project: Project | None) -> Layout:
    if (shape := sample.shape).questions and not shape.asked:
        raise WhichQuestion(shape.name, shape.questions)
    annotators = [find_column(column, sample.columns) for column in options.annotators]
    # In a tool that asks several questions, "label" has already chosen one of them.
    chosen = {role: column for role, column in options.roles.items() if role != "label" or not sample.shape.questions}
    roles = item_roles(sample.columns, chosen, annotators, options.hidden)
    _check_roles(roles, sample, project)
    kind = PAIR if "answer_a" in roles else SINGLE if "answer" in roles or project is None else project.kind
    roles.taken.update(CARRIED)
    scale = _scale(kind, options, project) if project else _new_scale(kind, options, sample.declared)
    layout = Layout(sample, roles, annotators, scale, per_label_columns((row for _, row in sample.rows), roles, scale))
    if not layout.has_text and not layout.label_columns:
        raise _no_answers(sample)
    return layout


def _no_answers(sample: FirstRows) -> InvalidInput:
    advice = sample.shape.advice or (
        "Name them answer_a and answer_b for pairs, or answer; or say which they are (--map answer=COLUMN)."
    )
    return InvalidInput(f"No column holds the answers. The columns are {listed(sample.columns)}. {advice}")


def _check_roles(roles: Roles, sample: FirstRows, project: Project | None) -> None:
    spare = [column for column in sample.columns if column not in roles.taken]
    for has, lacks in (("answer_a", "answer_b"), ("answer_b", "answer_a")):
        if has in roles and lacks not in roles:
            raise InvalidInput(
                f"Column {quoted(roles[has])} is {has}, but no column is {lacks}. "
                f"The columns are {listed(sample.columns)}. Say which it is (--map {lacks}=COLUMN)."
            )
    asked = any(role in roles for role in ("question", "turns", "context"))
    if "answer" not in roles and "answer_a" not in roles:
        if project is None or "id" not in roles:
            raise _no_answers(sample)
    elif not asked and spare and not sample.shape.name.startswith("preference") and "question" not in roles.declined:
        raise InvalidInput(
            f"No column holds the question. If it is one of {listed(spare)}, say which "
            "(--map question=COLUMN, or --map question= if there is none)."
        )


def _new_scale(kind: str, options: Options, declared: Declared | None) -> Scale:
    labels, ordinal = options.labels, options.ordinal
    if declared and declared.scale.kind == kind:
        if not labels:
            labels, ordinal = list(declared.scale.labels), ordinal or declared.scale.ordinal
        # A list that is typed with commas cuts up any label that holds one.
        elif labels == [part.strip() for label in declared.scale.labels for part in label.split(",")]:
            labels = list(declared.scale.labels)
    return Scale.declare(kind, labels, ordinal=ordinal)


def _scale(kind: str, options: Options, project: Project) -> Scale:
    if kind != project.kind:
        kinds = {PAIR: "pairs", SINGLE: "single answers"}
        raise InvalidInput(f"The file holds {kinds[kind]} and the project {kinds[project.kind]}. Use another project.")
    if options.labels:
        with contextlib.suppress(InvalidInput):
            if Scale.declare(kind, options.labels, ordinal=project.ordinal or options.ordinal) == project.scale:
                return project.scale
    elif project.ordinal or not options.ordinal:
        return project.scale
    raise InvalidInput(f"The project's labels are {', '.join(project.labels)}, and an import cannot change its scale.")
