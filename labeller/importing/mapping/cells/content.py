"""What a row gives people and judges to read, and the hashes by which it is known."""

import copy
import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from labeller.content.messages import (
    ASSISTANT,
    ATTACHMENT,
    GAP,
    SYSTEM,
    TEXT,
    USER,
    Message,
    asked_as,
    flat,
    holds,
    is_plain,
    message_text,
    parts_of,
    speaker,
)
from labeller.content.view import REFERENCE
from labeller.files.spool import ENCODED, EXPORTED
from labeller.files.table import Row
from labeller.files.values import structure, text_of
from labeller.importing.conversations import bedrock
from labeller.importing.conversations.conservation import losses
from labeller.importing.conversations.dialects import Dialects, messages_of
from labeller.importing.conversations.printed import is_printed, is_prose, unprinted
from labeller.importing.conversations.threads import Thread, at_last_answer, fork, joined, numbered
from labeller.importing.mapping.cells.attaching import TEXT_ROLES, Attacher
from labeller.importing.mapping.cells.criteria import read_criteria
from labeller.importing.mapping.cells.identity import comparable
from labeller.importing.mapping.cells.media import without_bytes, without_hashes
from labeller.importing.mapping.cells.passages import Passages, has_usual_keys
from labeller.importing.mapping.cells.row_text import RowText, Shown
from labeller.importing.mapping.cells.unread import Conserver
from labeller.importing.mapping.columns import Roles
from labeller.importing.mapping.problems import BadCell
from labeller.scale import BA

MAX_PREVIEW_LENGTH = 300
UNREADABLE = (
    "it is an SDK's object as Python prints it, which is cut short or cannot be read, and may name the model. "
    "Save its text, or its JSON, instead."
)
Said = tuple[str, Thread | None]


class TextReader:
    """`shown` gives the column of each further thing to show, by its name.

    `between_passages` is what the file's writer puts between passages, if it joins them into one text. Without an
    `attacher`, it reads a row as the releases that had no attachments did.
    """

    def __init__(
        self,
        roles: Roles,
        shown_columns: Mapping[str, str],
        *,
        is_pair: bool,
        cells_are_text: bool,
        between_passages: str = "",
        conserver: Conserver | None = None,
        attacher: Attacher | None = None,
    ) -> None:
        self.roles, self.shown, self.cells_are_text = roles, shown_columns, cells_are_text
        self.attacher = attacher
        self.sides = ("answer_a", "answer_b") if is_pair else ("answer",)
        self.dialects, self.between_passages = Dialects(), between_passages
        self._passages = Passages(roles.get("context", "context"), self.dialects.left)
        self._conserver = replace(conserver or Conserver(), left=self.dialects.left)
        self._is_export = "gold_source" in roles
        # In an export of ours, text is text however much it looks like messages.
        self._literal = "turns" in roles or "gold_source" in roles

    def read(self, cells: Row, row: Row) -> RowText:
        self._conserver.check_carried(row)
        attacher = None if self._is_export or EXPORTED in row else self.attacher
        if attacher:
            cells = {role: attacher.cell(cell) if role in TEXT_ROLES else cell for role, cell in cells.items()}
            row = row | {column: attacher.cell(row[column]) for column in self.shown.values() if column in row}
        question, request = self._question(cells)
        answers = [self._answer(cells, side) for side in self.sides]
        if request or answers[0][1] or answers[-1][1]:
            text = self._conversation(question, request, answers)
        else:
            text = RowText(question, "", answers[0][0], answers[-1][0] if len(answers) == 2 else "")
        former_context = self._read_context(text, cells) if "context" in cells else ""
        if not (text.question or text.context or text.answer_a or text.answer_b):
            return text
        self._check_whole(cells)
        former_shown = self._read_shown(text, row) if self.shown else None
        former = self._former(text, former_context, former_shown)
        if "checklist" in cells:
            text.checklist = read_criteria(self.roles["checklist"], cells["checklist"])
        if attacher:
            attacher.attach(text, row)
        elif self.attacher:
            self.attacher.list_attachments(text)
        # An export's marks count the characters of its text as it stands.
        if not self._is_export and ENCODED in "\n".join(text.texts):
            former = former or copy.copy(text)
            text.change(without_bytes)
            text.preview = without_bytes(text.preview)
        self._hash(text)
        if former:
            former.checklist = text.checklist
            self._hash(former)
            text.former = former
        return text

    def _former(self, text: RowText, context: str, shown: Shown | None) -> RowText | None:
        if (text.turns or text.turns_a or text.turns_b) and holds(text.messages, ATTACHMENT):
            question, first, second = map(without_hashes, (text.question, text.answer_a, text.answer_b))
            return RowText(question, context, first, second, shown=shown)
        if context == text.context and shown == text.shown:
            return None
        return RowText(text.question, context, text.answer_a, text.answer_b, shown=shown)

    def _check_whole(self, cells: Row) -> None:
        for side in self.sides:
            if side not in cells:
                raise BadCell(self.roles[side], 'it is missing. Add it; an empty answer is written "".')
        if "question" in self.roles and "question" not in cells and not cells.get("turns"):
            raise BadCell(self.roles["question"], 'it is missing. Add it; an empty question is written "".')

    def _hash(self, text: RowText) -> None:
        # No UTF-8 text holds the byte 0xFF or 0xFE, so they keep the parts apart.
        digest = hashlib.sha256(comparable(text.question) + b"\xff" + comparable(text.context))
        text.group = digest.hexdigest()[:16]
        first, second = comparable(text.answer_a), comparable(text.answer_b)
        if len(self.sides) == 2 and first > second:
            first, second, text.order = second, first, BA
        digest.update(b"\xff%b\xff%b" % (first, second))
        for criterion in text.checklist or ():
            digest.update(b"\xfe%b\xfe%r" % (comparable(criterion["text"]), criterion["weight"]))
        text.digest = text.bare_digest = digest.hexdigest()[:32]
        if text.shown:
            digest.update(
                b"".join(b"\xff%b\xff%b" % (name.encode(), comparable(text)) for name, text in sorted(text.shown))
            )
            text.digest = digest.hexdigest()[:32]

    def _messages(self, role: str, value: Any, *, literal: bool) -> Thread | None:
        if type(value) is str and literal:
            return None
        parsed = structure(value) if self._literal else unprinted(value)
        if not (messages := self.dialects.read(parsed)):
            if bedrock.is_logged_body(parsed) and not self._literal:
                raise BadCell(self.roles[role], bedrock.NO_TEXT)
            return None
        # A model may be asked to write a prompt, and answer with one as JSON.
        if (
            role in self.sides
            and type(value) is str
            and all(speaker(message) in (USER, SYSTEM) for message in messages)
        ):
            return None
        if not self._is_export:
            self._conserver.check(self.roles[role], losses(parsed, messages))
        return messages

    def _question(self, cells: Row) -> Said:
        question, turns = cells.get("question"), cells.get("turns")
        if turns is None and is_prose(question):
            return question, None
        literal = self._literal and (not self.cells_are_text or turns == "")
        thread = self._messages("turns", turns, literal=False) or self._messages("question", question, literal=literal)
        if thread:
            return "", thread
        return "" if question == [] else text_of(question), None

    def _answer(self, cells: Row, side: str) -> Said:
        """An export's typed messages count while they still match its text, which someone may have edited."""
        value = cells.get(side)
        if (typed := cells.get(f"{side}_turns")) and (turns := self._messages(f"{side}_turns", typed, literal=False)):
            matches = comparable(flat(turns, answer=True)) == comparable(text_of(value))
            return ("", turns) if matches else (text_of(value), None)
        if is_prose(value):
            return value, None
        turns = self._messages(side, value, literal=self._literal)
        if not turns and not self._literal and is_printed(value) and not messages_of(unprinted(value)):
            raise BadCell(self.roles[side], UNREADABLE)
        return ("", turns) if turns else (text_of(value), None)

    def _conversation(self, question: str, request: Thread | None, answers: list[Said]) -> RowText:
        sides: list[Thread] = [turns or [{"role": ASSISTANT, "content": text}] for text, turns in answers]
        before = request or asked_as(question)
        if not self._literal:
            before, sides = self._cut(before, sides, question)
        text = RowText()
        threads = [numbered(before + side) for side in sides]
        before = threads[0][: len(before)]
        text.question = flat(before, answer=False)
        if before and not (len(before) == 1 and before[0]["role"] == USER and is_plain(before)):
            text.turns = before
        if text.turns or not before:
            text.preview = request_of(threads[0])
        for name, thread in zip("ab", threads, strict=False):
            side = thread[len(before) :]
            setattr(text, f"answer_{name}", flat(side, answer=True))
            if len(side) > 1 or not is_plain(side) or (side and speaker(side[0]) != ASSISTANT):
                setattr(text, f"turns_{name}", side)
        return text

    def _cut(self, before: Thread, sides: list[Thread], question: str) -> tuple[Thread, list[Thread]]:
        """An answer's cell may hold the whole conversation, or repeat its start."""
        if before and all(speaker(side[0]) == ASSISTANT for side in sides):
            return before, sides
        repeated = question and all(
            any(speaker(message) == USER and question in message_text(message) for message in side) for side in sides
        )
        wholes = [joined([] if repeated else before, side) for side in sides]
        if len(wholes) == 2:
            shared, *both = fork(*(start + rest for start, rest in wholes))
            return shared, both
        start, rest = wholes[0]
        if start and (not rest or speaker(rest[0]) == ASSISTANT):
            return start, [rest]
        if (cut := at_last_answer(start + rest)) is None:
            raise BadCell("", "no turn is the assistant's, so there is no answer to label. Remove the row.")
        return cut[0], [cut[1]]

    def _read_context(self, text: RowText, cells: Row) -> str:
        """Gives the context as earlier releases stored it."""
        value = cells["context"]
        if typed := self._passages.read(structure(cells.get("context_passages"))):
            text.context = text_of(value)
            text.passages = typed if GAP.join(typed) == text.context else None
            return text.context
        parsed = value if self._literal else structure(value)
        if self.between_passages and isinstance(parsed, str) and self.between_passages in parsed:
            parsed = parsed.split(self.between_passages)
            formerly_passages = False
        else:
            formerly_passages = has_usual_keys(parsed)
        passages = self._passages.read(parsed)
        text.context = text_of(value) if passages is None else GAP.join(passages)
        text.passages = passages or None
        return text.context if formerly_passages else text_of(value)

    def _read_shown(self, text: RowText, row: Row) -> Shown | None:
        """Gives the cells as they are written, which is how earlier releases stored them."""
        written = [(name, cell) for name, column in self.shown.items() if (cell := text_of(row.get(column)))]
        text.shown = [(name, self._references(row) if name == REFERENCE else cell) for name, cell in written] or None
        return written or None

    def _references(self, row: Row) -> str:
        """Several reference answers are a paragraph each."""
        column = self.shown[REFERENCE]
        value = row[column]
        if self._is_export:
            return text_of(value)
        answers = Passages(column, self.dialects.left).read(structure(value) if self.cells_are_text else value)
        return GAP.join(answers) if answers else text_of(value)


def request_of(turns: list[Message]) -> str:
    """What the user first asked, which lists show in place of a system prompt."""
    requests = (
        part["content"]
        for message in turns
        if speaker(message) == USER
        for part in parts_of(message)
        if part["type"] == TEXT
    )
    return next(filter(str.strip, requests), "")[:MAX_PREVIEW_LENGTH]
