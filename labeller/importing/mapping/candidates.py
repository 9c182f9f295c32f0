"""One row, checked and put in the product's terms."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from labeller.files.table import Row, quoted
from labeller.gold import FROM_LABELS
from labeller.importing.mapping.carried import CARRIED, ITEM_COLUMN, NO_HISTORY, History, Vote
from labeller.importing.mapping.columns import ANNOTATOR_MARKS, HIDDEN_MARK, personal
from labeller.importing.mapping.conversations import Turn, spoken, structure, text_of, turns_of
from labeller.importing.mapping.layout import Layout, rewritten
from labeller.importing.mapping.options import Options
from labeller.importing.mapping.problems import BadCell, Problems
from labeller.importing.mapping.uses import ColumnUses
from labeller.importing.mapping.values import Values
from labeller.items.splits import split_name
from labeller.models import Source
from labeller.scale import AB, BA
from labeller.text.names import name_key

MAX_ID_LENGTH = 500
MAX_NAME_LENGTH = 150
MAX_SPLIT_LENGTH = 16
RULED = (Source.ADJUDICATED, Source.CORRECTED)
SET_ASIDE = "set_aside_annotators"
MAX_STACKED_MARKS = 100


@dataclass(slots=True)
class Candidate:
    """With no digest, the row has no text, and speaks of an item that is given elsewhere."""

    number: int
    id: str
    question: str = ""
    turns: list[Turn] | None = None
    context: str = ""
    answer_a: str = ""
    answer_b: str = ""
    digest: str = ""
    order: str = AB
    gold: str = ""
    gold_source: str = ""
    votes: list[Vote] = field(default_factory=list)
    split: str = ""
    group: str = ""
    model_a: str = ""
    model_b: str = ""
    defect: str = ""
    meta: Row = field(default_factory=dict)
    known_as: str = ""
    history: History = NO_HISTORY
    # What an export says that the row's labels come to: "" for no gold, and None where the row does not say.
    formed_gold: str | None = None

    @property
    def key(self) -> str:
        return self.id or self.known_as or f"item-{self.digest[:16]}"


def id_of(value: Any) -> str:
    """An id as text. A JSON 7.0 is 7, since pandas writes whole numbers so when a column has gaps."""
    text = str(int(value)) if isinstance(value, float) and value.is_integer() else text_of(value).strip()
    return _composed(text)


def _composed(text: str) -> str:
    """In Unicode's NFC, unless it stacks more accents than any script does: sorting those takes quadratic time."""
    if text.isascii() or unicodedata.is_normalized("NFC", text):
        return text
    marks = bytes(unicodedata.category(character)[0] == "M" for character in text)
    return text if b"\1" * MAX_STACKED_MARKS in marks else unicodedata.normalize("NFC", text)


def comparable(text: str) -> bytes:
    """Text without the differences that saving it on another system makes."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return _composed(text).encode()


def order_of(answer_a: str, answer_b: str) -> str:
    return AB if comparable(answer_a) <= comparable(answer_b) else BA


class Reader:
    """Reads every row of a file whose layout is understood, noting each fault in `problems`."""

    def __init__(self, layout: Layout, options: Options, *, asking: bool = False) -> None:
        """While `asking`, a value with no meaning yet is not a fault."""
        self.layout, self.roles, self.asking = layout, layout.roles, asking
        self.values = Values(layout.scale, options.values)
        self.problems = Problems()
        self.cells_are_text = layout.sample.table.format in ("CSV", "TSV", "xlsx")
        self._read_value = lru_cache(maxsize=1024)(self.values.read)
        self.seen = dict.fromkeys(CARRIED)
        self.per_label = set(layout.per_label or ())
        self.gold_left = 0
        self._labellers = {column: column.strip() for column in layout.annotators}
        self._notes: dict[str, str] = {}
        self.marks: dict[str, dict[str, bool]] = {}

    def __iter__(self) -> Iterator[Candidate]:
        sample = self.layout.sample
        for number, row in rewritten(sample.table.rows(), sample.shape, self.problems):
            try:
                yield self.candidate(number, row)
            except BadCell as bad:
                self.problems.add(number, bad.column, bad.message)

    def candidate(self, number: int, row: Row) -> Candidate:
        if not self.seen.keys() >= row.keys():
            self._meet(row)
        cells = {role: row[column] for role, column in self.roles.items() if column in row}
        found = Candidate(number, id_of(cells.get("id")))
        if len(found.id) > MAX_ID_LENGTH:
            raise BadCell(self.roles["id"], f"an id is longer than {MAX_ID_LENGTH} characters. Shorten it.")
        if self.layout.has_text:
            self._text(found, cells)
        if not found.digest and not found.id:
            raise BadCell("", "it has no question, answer or id. Remove it if it is a total or a remark.")
        self._hidden(found, cells, row)
        if self._labellers or "label" in cells:
            found.votes = self._votes(number, cells, row)
        if row.get(ITEM_COLUMN):
            self._history(found, cells, row[ITEM_COLUMN])
        if "gold" in cells or "gold_source" in cells:
            self._gold(found, cells)
        return found

    def _history(self, found: Candidate, cells: Row, cell: Any) -> None:
        """Earlier labels go with their annotator's newest, so emptying a person's column takes out all of theirs."""
        history = History.read(cell)
        people = {vote.annotator for vote in found.votes}
        earlier = [
            vote._replace(value=value)
            for vote in history.earlier_labels
            if vote.annotator in people and (value := self._label(found.number, ITEM_COLUMN, vote.value, cells))
        ]
        original = self._label(found.number, ITEM_COLUMN, history.original_gold, cells)
        found.history = replace(history, earlier_labels=earlier, original_gold=original)
        if history.round or earlier:
            rounds = history.label_rounds
            found.votes = [vote._replace(round=rounds.get(vote.annotator, history.round or 1)) for vote in found.votes]

    def columns(self) -> ColumnUses:
        """What became of each column met so far."""
        return self.layout.uses([column for column in self.seen if column not in CARRIED], self.per_label)

    def _meet(self, row: Row) -> None:
        for column in (column for column in row if column not in self.seen):
            if (whose := personal(column)) and column not in self.roles.values():
                self.roles.taken.add(column)
                if whose[0] == "label":
                    self._labellers[column] = whose[1]
                else:
                    self._notes[whose[1]] = column
            elif self.layout.has_text and column not in self.layout.sample.columns:
                self.roles.adopt(column)
        self.seen |= dict.fromkeys(row)

    def _text(self, found: Candidate, cells: Row) -> None:
        sides = ("answer_a", "answer_b") if self.layout.scale.is_pair else ("answer",)
        answers = [_answer(cells.get(side)) for side in sides]
        found.question, found.turns = self._question(cells)
        found.context = _context(cells.get("context"))
        if not (found.question or found.context or any(answers)):
            return
        for side in sides:
            if side not in cells:
                raise BadCell(self.roles[side], 'it is missing. Add it; an empty answer is written "".')
        if "question" in self.roles and "question" not in cells and not found.turns:
            raise BadCell(self.roles["question"], 'it is missing. Add it; an empty question is written "".')
        found.answer_a, found.answer_b = answers[0], answers[-1] if len(sides) == 2 else ""
        # No UTF-8 text holds the byte 0xFF, so it keeps the parts apart.
        digest = hashlib.sha256(comparable(found.question) + b"\xff" + comparable(found.context))
        found.group = digest.hexdigest()[:16]
        first, second = comparable(found.answer_a), comparable(found.answer_b)
        if len(sides) == 2 and first > second:
            first, second, found.order = second, first, BA
        digest.update(b"\xff%b\xff%b" % (first, second))
        found.digest = digest.hexdigest()[:32]

    def _question(self, cells: Row) -> tuple[str, list[Turn] | None]:
        asked = cells.get("question")
        turns = turns_of(structure(cells["turns"])) if "turns" in cells else None
        # Beside an empty cell for turns, a question is text however much it looks like a list of messages.
        turns = turns or turns_of(structure(asked) if self.cells_are_text and cells.get("turns") != "" else asked)
        if not turns:
            return "" if asked == [] else text_of(asked), None
        if len(turns) == 1 and turns[0]["role"] == "user":
            return turns[0]["content"], None
        return "\n\n".join(f"{turn['role'].title()}: {turn['content']}" for turn in turns), turns

    def _hidden(self, found: Candidate, cells: Row, row: Row) -> None:
        found.model_a = text_of(cells.get("model_a", cells.get("model"))).strip()
        found.model_b = text_of(cells.get("model_b")).strip()
        found.defect = text_of(cells.get("defect")).strip()
        if "group" in cells:
            found.group = id_of(cells["group"]) or found.group
        if "split" in cells:
            found.split = split_name(text_of(cells["split"]))
            if len(found.split) > MAX_SPLIT_LENGTH or not found.split.isprintable():
                advice = "Use dev or holdout, or keep the column as a hidden one (--map split=)."
                raise BadCell(
                    self.roles["split"], f"found {quoted(found.split)}, which is no name for a split. {advice}"
                )
        taken, per_label = self.roles.taken, self.per_label
        found.meta = {
            column.removeprefix(HIDDEN_MARK): value
            for column, value in row.items()
            if column not in taken and column not in per_label and value is not None
        }

    def _label(self, number: int, column: str, value: Any, cells: Row) -> str:
        text = text_of(value)
        label = self._read_value(text)
        if label is None and self.layout.scale.is_pair and cells.get("model_a") != cells.get("model_b"):
            label = {text_of(cells.get("model_a")): "A", text_of(cells.get("model_b")): "B"}.get(text)
        if label is None and not self.asking:
            self.problems.values.add(text)
            self.problems.add(number, column, self.values.advice(text))
        return label or ""

    def _votes(self, number: int, cells: Row, row: Row) -> list[Vote]:
        exposed = _names(cells.get("not_blind"))
        for role in ANNOTATOR_MARKS:
            for name in _names(cells.get(role)):
                self.marks.setdefault(name_key(name[:MAX_NAME_LENGTH]), {})[ANNOTATOR_MARKS[role]] = True
        votes = []
        for column in self._labellers if len(self._labellers) <= len(row) else filter(self._labellers.get, row):
            if value := self._label(number, column, row.get(column), cells):
                name = self._labellers[column]
                note = text_of(row.get(self._notes.get(name, ""))) if self._notes else ""
                votes.append(Vote(_name(name, column), value, note, int(name not in exposed)))
        if "label" in cells and (value := self._label(number, self.roles["label"], cells["label"], cells)):
            name = _name(id_of(cells.get("annotator")), self.roles["annotator"])
            blind = text_of(cells.get("blind")).strip().lower() not in ("false", "no", "0")
            votes.append(Vote(name, value, text_of(cells.get("note")), int(blind)))
        return votes

    def _gold(self, found: Candidate, cells: Row) -> None:
        gold = self._label(found.number, self.roles.get("gold", ""), cells.get("gold"), cells)
        source = text_of(cells.get("gold_source")).strip().lower()
        if source == Source.EXCLUDED:
            found.gold_source = source
            self.gold_left += bool(gold)
            # A redacted item has no text, and a group of its own.
            if not found.digest and not found.history.redacted and found.group.startswith("redacted-"):
                found.history = replace(found.history, redacted=hashlib.sha256(found.id.encode()).hexdigest()[:32])
        elif gold and (source in RULED or (source in FROM_LABELS and found.history.upheld)):
            found.gold, found.gold_source = gold, source
        else:
            if found.votes and "gold_source" in cells and (source in FROM_LABELS or not gold):
                found.formed_gold = gold
            # Gold that came from labels forms again from them, unless someone has written another in its place.
            if gold and (found.formed_gold is None or not _has_majority(found, _names(cells.get(SET_ASIDE)))):
                found.gold, found.gold_source = gold, Source.IMPORTED.value


def _has_majority(row: Candidate, set_aside: list[str]) -> bool:
    """Whether the row's labels of some round could make the gold that it says they made."""
    last = {(vote.round, vote.annotator): vote.value for vote in (*row.history.earlier_labels, *row.votes)}
    margins: Counter[int] = Counter()
    for (round_, annotator), value in last.items():
        if annotator not in set_aside:
            margins[round_] += 1 if value == row.formed_gold else -1
    return any(margin > 0 for margin in margins.values())


def _answer(value: Any) -> str:
    if type(value) is str:
        return value
    turns = turns_of([value] if isinstance(value, dict) else value)
    return spoken(turns) if turns else text_of(value)


def _context(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(passage, str) for passage in value):
        return "\n\n".join(value)
    return text_of(value)


def _names(value: Any) -> list[str]:
    if not value:
        return []
    names = structure(value)
    if isinstance(names, list):
        return [text_of(name) for name in names]
    return [text_of(value), *(name.strip() for name in text_of(value).replace(";", ",").split(","))]


def _name(name: str, column: str) -> str:
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise BadCell(column, f"a label needs its annotator's name, of at most {MAX_NAME_LENGTH} characters.")
    return name
