"""What a page shows of a file before it is imported.

The uploader may label these items later. So the rows shown are picked at random, carry no row number or id, and have
their answers shuffled; labels appear only as a sorted list of the values found, and warnings only as counts.
"""

import contextlib
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from labeller.errors import InvalidInput
from labeller.importing.mapping.candidates import Candidate, Reader
from labeller.importing.mapping.columns import Ambiguous, Roles, item_roles, looks_personal, personal
from labeller.importing.mapping.conversations import Turn, text_of
from labeller.importing.mapping.layout import FirstRows, Layout, understand
from labeller.importing.mapping.options import Options
from labeller.importing.mapping.problems import BadCell, without_flags
from labeller.importing.mapping.values import TWO_WAYS, Values, spelling
from labeller.importing.outcome import Tally
from labeller.models import Project
from labeller.scale import MAX_LABELS

ROWS_SHOWN = 3
MAX_VALUES = 40
LAST_WORDS = {"question": ("question", "prompt", "query"), "answer": ("answer", "reply", "response", "output")}
RIVALS = {"question": ("turns",), "answer": ("answer_a", "answer_b")}


@dataclass(frozen=True)
class ShownRow:
    question: str
    turns: list[Turn] | None
    context: str
    answers: list[str]


@dataclass
class Preview:
    problem: str = ""
    rows: list[ShownRow] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def guess_roles(find: Callable[[dict[str, str]], Roles]) -> Roles:
    """A page may guess where the command would ask, because its owner sees the guess before anything happens."""
    chosen: dict[str, str] = {}
    while True:
        try:
            return find(chosen)
        except Ambiguous as ambiguous:
            chosen[ambiguous.role] = ambiguous.columns[0]


def propose(sample: FirstRows, project: Project | None, name: str) -> Options:
    """A first mapping."""
    # Our own export names its annotators' columns, so no other is one.
    candidates = [] if sample.declared else sample.columns
    annotators = [column for column in candidates if looks_personal(column) and not personal(column)]
    roles = guess_roles(lambda chosen: item_roles(sample.columns, chosen, ()))
    _guess_by_last_word(roles, sample)
    annotators = [column for column in annotators if column not in roles.taken and _few_values(sample, column)]
    options = Options(roles={"question": ""} | roles, annotators=annotators, name=name)
    if project is None:
        with contextlib.suppress(InvalidInput):
            options = _with_scale(understand(sample, options, None), options)
    return options


def _guess_by_last_word(roles: Roles, sample: FirstRows) -> None:
    """People head a spreadsheet with "Customer question" and "Bot reply"."""
    for role, words in LAST_WORDS.items():
        if roles.keys() & {role, *RIVALS[role]}:
            continue
        free = [column for column in sample.columns if column not in roles.taken and not personal(column)]
        found = [column for column in free if re.split(r"[\W_]+", column.strip().casefold())[-1] in words]
        if len(found) == 1:
            roles.give(role, found[0])


def _few_values(sample: FirstRows, column: str) -> bool:
    values = {text_of(row.get(column)) for _, row in sample.rows}
    return len(values) <= MAX_LABELS and all(len(value) < 40 for value in values)


def _with_scale(layout: Layout, options: Options) -> Options:
    """A new project of single answers takes the file's own labels, unless they are PASS and FAIL in some spelling."""
    found = values_found(layout)
    spellings = [spelling(value) for value in found]
    usual = Values(layout.scale, {})
    if layout.scale.is_pair or any(map(usual.read, found)) or len(found) > MAX_LABELS or len(found) < 2:
        return options
    if len(found) == 2 and set(spellings) <= set(TWO_WAYS):
        return options
    if all(value.isdecimal() and len(value) < 4 for value in spellings):
        points = sorted(map(int, spellings))
        whole = range(min(points[0], 1), points[-1] + 1)
        return replace(options, labels=list(map(str, whole if len(whole) <= 11 else points)), ordinal=True)
    return replace(options, labels=found)


def values_found(layout: Layout) -> list[str]:
    """One spelling of each value in the columns of labels, other than a winning model's name."""
    columns = set(layout.label_columns)
    models = [layout.roles[role] for role in ("model_a", "model_b") if role in layout.roles]
    texts = {
        text_of(value).strip()
        for _, row in layout.sample.rows
        for column, value in row.items()
        if column in columns and all(value != row.get(model) for model in models)
    }
    return sorted({spelling(text): text for text in sorted(texts, reverse=True) if text}.values(), key=spelling)


def look(layout: Layout, options: Options) -> Preview:
    """Rows as an annotator will see them. Values that still lack a meaning are passed over, since the page asks."""
    reader = Reader(layout, options, asking=True)
    preview = Preview()
    found: dict[str, Candidate] = {}
    for number, row in layout.sample.rows:
        try:
            candidate = reader.candidate(number, row)
        except BadCell as bad:
            with contextlib.suppress(InvalidInput):
                reader.problems.add(number, bad.column, bad.message)
        else:
            if candidate.digest:
                found.setdefault(candidate.key, candidate)
    if reader.problems:
        preview.problem = without_flags("\n".join(str(reader.problems.rejection()).splitlines()[:8]))
    tally = Tally(repeats=len(found) - len({candidate.digest for candidate in found.values()}))
    for candidate in found.values():
        tally.add(candidate, layout.scale)
        tally.gold.update([candidate.gold] if candidate.gold else [])
    preview.warnings = [without_flags(warning) for warning in (*layout.notes, *tally.warnings(layout.scale))]
    for shown in random.sample(list(found.values()), min(ROWS_SHOWN, len(found))):
        answers = random.sample([shown.answer_a, shown.answer_b], 2) if layout.scale.is_pair else [shown.answer_a]
        preview.rows.append(ShownRow(shown.question, shown.turns, shown.context, answers))
    return preview
