"""Understanding a file from its first rows: its shape, its columns' roles and the scale of its labels."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from labeller.errors import InvalidInput
from labeller.files.paths import paths_in
from labeller.files.spool import ATTACHMENTS
from labeller.files.table import quoted
from labeller.files.values import text_of
from labeller.hints import Hinted, Option, with_option
from labeller.importing.mapping.advice import with_map
from labeller.importing.mapping.cells.attaching import Attacher
from labeller.importing.mapping.cells.carried import CARRIED, Declared
from labeller.importing.mapping.cells.content import TextReader
from labeller.importing.mapping.cells.row_text import RowText
from labeller.importing.mapping.cells.unread import Conserver
from labeller.importing.mapping.checklists import checklist_notes, find_checklist, with_checklist_scale
from labeller.importing.mapping.columns import (
    Roles,
    every_column,
    find_column,
    item_roles,
    listed,
    personal,
)
from labeller.importing.mapping.dialects.labelling_tools import WhichQuestion
from labeller.importing.mapping.dialects.shapes import PREFERENCES, Shape
from labeller.importing.mapping.holdings import Holdings
from labeller.importing.mapping.metadata import per_label_columns
from labeller.importing.mapping.names import names_an_id, names_people
from labeller.importing.mapping.options import Options
from labeller.importing.mapping.parts import DimensionPart, named_parts, naming_column, part_for, wide_columns
from labeller.importing.mapping.problems import BadCell
from labeller.importing.mapping.sample import (
    SAMPLE_ROWS,
    FirstRows,
    every_row,
)
from labeller.importing.mapping.shown import offer, shown_columns, unseen
from labeller.importing.mapping.unused_labels import unused_labels
from labeller.importing.mapping.uses import ColumnUses, describe_uses
from labeller.importing.mapping.values import spelling
from labeller.models import Project, Source
from labeller.models.projects import UNNAMED, Dimension
from labeller.projects.dimensions import dimension_named, is_blank, placeholder_of
from labeller.projects.grading import check_grade
from labeller.projects.rubrics import default_rubric
from labeller.projects.setup import DimensionPlan, Rules
from labeller.scale import NA_SPELLINGS, PAIR, SINGLE, Scale

GRADES_WHOLE = with_option(
    "People and judges will grade each whole conversation, not just its last answer.", "--grade answer", "grade"
)


class OtherKind(InvalidInput):
    """The file's items are of this `kind`, and the project, which is still blank, is for the other."""

    def __init__(self, message: str, kind: str) -> None:
        super().__init__(message)
        self.kind = kind


class NoText(InvalidInput):
    """No column is known to hold the answers, or the question."""


@dataclass(frozen=True)
class Layout:
    sample: FirstRows
    roles: Roles
    annotators: list[str]
    parts: list[DimensionPart]
    # In a table with a row for each label, the columns that are about the label. None in any other table.
    per_label: set[str] | None = None
    # The column of each further thing to show, by its name.
    shown: dict[str, str] = field(default_factory=dict)
    # What the project is to grade, if the import sets that.
    grade: str = ""
    leave_unread: bool = False
    # The columns that the user gave as attachments. With None, they go by their names, unless kept as metadata.
    chosen_attachments: list[str] | None = None
    kept_hidden: Collection[str] = ()
    checklist_notes: list[str] = field(default_factory=list)

    def attacher(self) -> Attacher:
        return Attacher(self.sample.table.finder, self.chosen_attachments, self.roles.taken, self.kept_hidden)

    @cached_property
    def attached(self) -> list[str]:
        """The columns in which the first rows have attachments."""
        return self.attacher().columns_with_files(row for _, row in self.sample.rows)

    def text_reader(self, attacher: Attacher | None) -> TextReader:
        as_text = self.sample.table.format in ("CSV", "TSV", "xlsx")
        return TextReader(
            self.roles,
            self.shown,
            is_pair=self.scale.is_pair,
            cells_are_text=as_text,
            conserver=Conserver(self.leave_unread, self.sample.shape.sources),
            between_passages=self.sample.shape.between_passages,
            attacher=attacher,
        )

    def first_texts(self) -> Iterator[RowText]:
        reader = self.text_reader(None)
        if self.has_text:
            for _, row in self.sample.rows:
                with contextlib.suppress(BadCell):
                    yield reader.read({role: row[column] for role, column in self.roles.items() if column in row}, row)

    @property
    def scale(self) -> Scale:
        """The scale of the first dimension."""
        return self.parts[0].scale

    @property
    def names_dimensions(self) -> bool:
        return any(part.plan.name != UNNAMED or part.columns for part in self.parts) or "dimension" in self.roles

    @property
    def has_text(self) -> bool:
        return "answer" in self.roles or "answer_a" in self.roles

    @property
    def label_columns(self) -> list[str]:
        personal_columns = [column for column in self.sample.columns if (personal(column) or "  ")[0] == "label"]
        shared = [self.roles[role] for role in ("gold", "label") if role in self.roles]
        part_columns = [column for part in self.parts for column in part.label_columns]
        return list(dict.fromkeys([*shared, *self.annotators, *personal_columns, *part_columns]))

    @property
    def hidden(self) -> list[str]:
        return self.uses(self.sample.columns, self.per_label or ())["metadata"]

    def uses(self, names: list[str], per_label: Collection[str]) -> ColumnUses:
        """A file without text makes no items, so its other columns have nowhere to go."""
        roles = {role: column for role, column in self.roles.items() if column not in per_label}
        part_columns = {part.plan.name: [column for column in names if part.role_of(column)] for part in self.parts}
        free = [
            column
            for column in names
            if column not in (*roles.values(), *self.shown.values(), *self.attached)
            and not any(column in columns for columns in part_columns.values())
        ]
        personal_parts = {column: personal(column) or ("", "") for column in free}
        people = {column.strip(): column for column in self.annotators}
        people |= {name: column for column, (kind, name) in personal_parts.items() if kind == "label"}
        notes = {name: column for column, (kind, name) in personal_parts.items() if kind == "note" and name in people}
        used = {*self.annotators, *notes.values(), *(column for column in free if personal_parts[column][0] == "label")}
        rest = [column for column in free if column not in used]
        metadata = {
            column: None
            for column in rest
            if self.has_text and column not in per_label and not personal_parts[column][0]
        }
        left = [column for column in rest if column not in metadata]
        if self.attached and self.has_text:
            roles[ATTACHMENTS] = ", ".join(self.attached)
        uses = ColumnUses(roles=roles, annotators=people, notes=notes, metadata=list(metadata), left=left)
        uses |= ColumnUses(shown=self.shown) if self.shown else {}
        return (
            uses | ColumnUses(dimensions=part_columns) if any(part_columns.values()) or "dimension" in roles else uses
        )

    @property
    def notes(self) -> list[str]:
        notes = [*self.sample.table.notes, *self.sample.shape.notes, *offer(self.hidden, self.shown)]
        notes += unseen([column for column in self.hidden if any(row.get(column) for _, row in self.sample.rows)])
        return notes + self.checklist_notes + self.label_notes

    @property
    def label_notes(self) -> list[str]:
        if self.sample.is_an_export or self.sample.shape.only_spans:
            return []
        return unused_labels([row for _, row in self.sample.rows], self.hidden, self.scale, self.label_columns)

    def describe(self) -> list[str]:
        """What was understood, in a few lines."""
        sample = self.sample
        kind = "pairs" if self.scale.is_pair else "single answers"
        shape = f" ({sample.shape.name})" if sample.shape.name else ""
        labels = "" if self.names_dimensions else f", with the labels {', '.join(self.scale.labels)}"
        if self.scale.checklist and not self.names_dimensions:
            labels = ", each with its checklist"
        lines = [f"Reading {sample.table.format}{shape} as {kind}{labels}."]
        if self.names_dimensions:
            lines += [part.sentence for part in self.parts]
        if self.grade == Project.Grade.CONVERSATION:
            lines.append(GRADES_WHOLE)
        uses = self.uses(sample.columns, self.per_label or ())
        # A warning will name these columns, and say why they are left out.
        uses["left"] = [column for column in uses["left"] if column not in (self.per_label or ())]
        return [*lines, *describe_uses(uses)]


def chosen_roles(sample: FirstRows, options: Options) -> dict[str, str]:
    """The roles that the user or the file's shape has settled, whatever the columns are called."""
    # In a tool that asks several questions, "label" has already chosen one of them.
    roles = {role: column for role, column in options.roles.items() if role != "label" or not sample.shape.questions}
    spoken_for = {*options.hidden, *options.show}
    return {role: column for role, column in sample.shape.roles.items() if column not in spoken_for} | roles


def understand(sample: FirstRows, options: Options, project: Project | None) -> Layout:
    _check_question(sample.shape, options, project)
    if sample.shape.scores:
        options = sample.shape.scores.settled(options, project)
    annotators = [find_column(column, sample.columns) for column in options.annotators]
    choices = chosen_roles(sample, options)
    wide = wide_columns(sample, options, project)
    rated = [column for columns in wide.values() for column in columns]
    if wide and (
        label_columns := [
            *annotators,
            *filter(None, map(choices.get, ("gold", "label"))),
            *filter(personal, sample.columns),
        ]
    ):
        clash = f"{listed(label_columns)} and {listed(rated or wide)} would be labels of different things. "
        naming_option = Option(f"--dimension {quoted(label_columns[0])}", "dimensions")
        raise InvalidInput(Hinted(clash, "Give each its name", naming_option, ", or import them one at a time."))
    shown_fields = shown_columns(sample.columns, options, project)
    roles = item_roles(sample.columns, choices, annotators, options.hidden, rated, shown_fields.values())
    roles.taken.update(CARRIED)
    if project and project.is_pair and not roles.keys() & {"answer", "answer_a"}:
        # A file with no text does not show that it is of pairs.
        roles.closed -= {"model_a", "model_b"} - choices.keys()
        roles.fill("model_a", "model_b")
    if not wide and "dimension" not in roles and (naming := naming_column(sample, roles, project)):
        roles.give("dimension", naming)
    find_checklist(sample, roles, annotators, project)
    attachments = _chosen_attachments(sample, options)
    attacher = Attacher(sample.table.finder, attachments, roles.taken, options.hidden)
    _check_roles(roles, sample, project, attacher.columns_with_files(row for _, row in sample.rows))
    kind = _kind_of(roles, project)
    if project and kind != project.kind:
        kinds = {PAIR: "pairs", SINGLE: "single answers"}
        differ = f"The file holds {kinds[kind]} and the project {kinds[project.kind]}."
        raise OtherKind(differ, kind) if is_blank(project) else InvalidInput(f"{differ} Use another project.")
    if wide or "dimension" in roles:
        parts = named_parts(sample, roles, wide, kind, options, project)
    else:
        labelled = [*annotators, *filter(personal, sample.columns), *filter(None, map(roles.get, ("gold", "label")))]
        parts = [_only_part(sample, roles, labelled, kind, options, project)]
    parts = with_checklist_scale(parts, sample, roles, annotators, options, project)
    per_label = per_label_columns((row for _, row in sample.rows), roles, parts[0].scale)
    if options.experiment and "annotator" not in roles:
        per_label = None  # Rows that share an id are answers to one question, and not labels of one item.
    layout = Layout(sample, roles, annotators, parts, per_label, shown_fields, leave_unread=options.leave_unread)
    layout = replace(layout, chosen_attachments=attachments, kept_hidden=options.hidden)
    layout = replace(layout, checklist_notes=checklist_notes(sample, roles, parts, project))
    adds_to_items = layout.label_columns or sample.shape.scores or roles.keys() & {"model", "model_a", "model_b"}
    if not layout.has_text and not adds_to_items:
        raise _no_answers(sample)
    return replace(layout, grade=_grade(layout, options, project))


def _chosen_attachments(sample: FirstRows, options: Options) -> list[str] | None:
    if ATTACHMENTS not in options.roles and not options.attached:
        return None
    columns = filter(None, [options.roles.get(ATTACHMENTS), *options.attached])
    return [find_column(column, sample.columns) for column in dict.fromkeys(columns)]


def _grade(layout: Layout, options: Options, project: Project | None) -> str:
    """Unasked, only a project's first items decide it."""
    if options.grade:
        check_grade(project, options.grade)
        return options.grade
    if project and (project.grade or project.items.exists()):
        return ""
    if declared := layout.sample.declared:
        return declared.grade
    return Project.Grade.CONVERSATION.value if any(text.is_a_trace for text in layout.first_texts()) else ""


def _check_question(shape: Shape, options: Options, project: Project | None) -> None:
    """A tool's questions become dimensions unasked, unless that would give a project under way new ones."""
    if shape.dimensions:
        new = (
            project
            and not placeholder_of(project)
            and not all(dimension_named(project, name) for name in shape.dimensions)
        )
        if not new or options.dimensions:
            return
    if shape.questions and not shape.asked:
        raise WhichQuestion(shape.name, shape.questions)


def _kind_of(roles: Roles, project: Project | None) -> str:
    """Whether a file holds pairs or single answers. One with labels and no answers is of its project's kind."""
    if "answer_a" in roles:
        return PAIR
    return SINGLE if "answer" in roles or project is None else project.kind


def _only_part(
    sample: FirstRows, roles: Roles, labelled: list[str], kind: str, options: Options, project: Project | None
) -> DimensionPart:
    """The one part of a file that names no dimension itself. `labelled` are its columns of labels and gold."""
    name, *further_names = options.dimensions or [""]
    if name and (further_names or not labelled):
        raise InvalidInput(f"The file has no column {quoted(name)}. Its columns are {every_column(sample.columns)}.")
    dimension = None
    if project:
        dimension = dimension_named(project, name) if name else project.dimension
    if name and not dimension:
        values = {text_of(row.get(column)).strip()[:200] for row in every_row(sample) for column in labelled}
        return replace(part_for(name, None, None, values, kind, options), values=options.values)
    if dimension:
        filled = [column for column in labelled if any(text_of(row.get(column)) for _, row in sample.rows)]
        asked_dimension = dimension_named(dimension.project, sample.shape.asked)
        if (
            not name
            and not asked_dimension
            and len(dimension.project.dimensions) > 1
            and (filled or (labelled and len(sample.rows) == SAMPLE_ROWS))
        ):
            names = ", ".join(dimension.name for dimension in dimension.project.dimensions)
            raise InvalidInput(
                f"Say which of {names} the labels in {listed(filled or labelled)} are of.",
                flag="--dimension NAME",
                key="dimensions",
            )
        dimension = dimension if name else asked_dimension or dimension
        _check_scale(options, dimension)
        return DimensionPart(
            DimensionPlan(dimension.name, dimension.scale, default_rubric(dimension.scale)),
            dimension.pk,
            options.values,
        )
    scale = _new_scale(kind, options, sample.declared)
    if scale.ordinal and _says_not_applicable(sample, labelled, scale, options):
        scale = replace(scale, optional=True)
    rules = _first_rules(sample, roles, scale)
    plan = DimensionPlan(UNNAMED, scale, default_rubric(scale), rules.gold_rule, rules.spread)
    return DimensionPart(plan, 0, options.values)


def _first_rules(sample: FirstRows, roles: Roles, scale: Scale) -> Rules:
    """An export's gold is worked out again from its labels, so it needs the rule that made it."""
    if (declared := sample.declared) and declared.scale.ordinal <= scale.ordinal:
        return declared.rules
    if "gold_source" in roles:
        sources = {text_of(row.get(roles["gold_source"])) for _, row in sample.rows}
        if Source.MEDIAN not in sources:
            return Rules()
    return Rules().starting_on(scale)


def _says_not_applicable(sample: FirstRows, labelled: list[str], scale: Scale, options: Options) -> bool:
    meant = {spelling(value): spelling(label) for value, label in options.values.items()}
    texts = {text_of(row.get(column))[:200] for _, row in sample.rows for column in labelled}
    labels = {meant.get(value, value) for value in map(spelling, texts)} | set(meant.values())
    return not labels.isdisjoint(NA_SPELLINGS) and not any(map(scale.read, NA_SPELLINGS))


def _no_answers(sample: FirstRows) -> InvalidInput:
    holdings = Holdings([row for _, row in sample.rows], Scale.declare(SINGLE))
    has_labels = any(map(names_people, sample.columns)) and any(map(holdings.categories, sample.columns))
    if has_labels and not sample.shape.advice and not any(map(holdings.prose, sample.columns)):
        ids = [column for column in sample.columns if names_an_id(column) and not names_people(column)]
        advice = (
            f"The file has labels, but no text and no id of an item in the project. The columns are "
            f"{every_column(sample.columns)}. Import the items first, and then this file with the column of their ids."
        )
        return NoText(with_map(advice, {"id": ids[0] if ids else "COLUMN"}))
    advice = sample.shape.advice or with_map(
        "Name them answer_a and answer_b for pairs, or answer; or say which they are.", {"answer": "COLUMN"}
    )
    nested = paths_in(row for _, row in sample.rows[:20])
    within = f" Within them are {every_column(nested)}." if nested else ""
    return NoText(
        Hinted(f"No column holds the answers. The columns are {every_column(sample.columns)}.{within} ", advice)
    )


def _check_roles(roles: Roles, sample: FirstRows, project: Project | None, attached: list[str]) -> None:
    spare = [column for column in sample.columns if column not in roles.taken and column not in attached]
    for has, lacks in (("answer_a", "answer_b"), ("answer_b", "answer_a")):
        if has in roles and lacks not in roles:
            advice = (
                f"Column {quoted(roles[has])} is {has}, but no column is {lacks}. "
                f"The columns are {every_column(sample.columns)}. Say which it is."
            )
            raise InvalidInput(with_map(advice, {lacks: "COLUMN"}))
    has_request = any(role in roles for role in ("question", "turns", "context"))
    if "answer" not in roles and "answer_a" not in roles:
        if project is None or "id" not in roles:
            raise _no_answers(sample)
    elif not has_request and spare and sample.shape.name != PREFERENCES and "question" not in roles.declined:
        spare += paths_in(row for _, row in sample.rows[:20])
        advice = f"No column holds the question. If it is one of {every_column(spare)}, say which."
        flags = "--map question=COLUMN, or --map question= if there is none"
        raise NoText(with_map(advice, {"question": "COLUMN"}, flags))


def _new_scale(kind: str, options: Options, declared: Declared | None) -> Scale:
    labels, ordinal = options.labels, options.ordinal
    if declared and declared.scale.kind == kind:
        if declared.scale.checklist and not labels:
            return declared.scale
        if not labels:
            labels = list(declared.scale.labels)
            ordinal = ordinal or declared.scale.ordinal
        # A list that is typed with commas cuts up any label that holds one.
        elif labels == [part.strip() for label in declared.scale.labels for part in label.split(",")]:
            labels = list(declared.scale.labels)
    return replace(Scale.declare(kind, labels, ordinal=ordinal), optional=bool(declared and declared.scale.optional))


def _check_scale(options: Options, dimension: Dimension) -> None:
    if options.labels:
        with contextlib.suppress(InvalidInput):
            declared = Scale.declare(
                dimension.project.kind, options.labels, ordinal=dimension.ordinal or options.ordinal
            )
            if replace(declared, optional=dimension.optional) == dimension.scale:
                return
    elif dimension.ordinal or not options.ordinal:
        return
    raise InvalidInput(
        f"The project's labels are {', '.join(dimension.labels)}, and an import cannot change its scale."
    )
