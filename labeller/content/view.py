"""An item's content as one person sees it. Every page, and every reply that hands out work, is built from this."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from labeller.content.checklists import texts_of
from labeller.content.messages import ASSISTANT, GAP, Message, asked_as, with_text
from labeller.content.steps import ConversationStep, census, steps_of
from labeller.models import Content, Project
from labeller.scale import AB
from labeller.text.attachments import Files, hashes_in, marker_of

REFERENCE = "reference_answer"
ONLY, POSITIONS = ("answer",), ("first", "second")


@dataclass
class Side:
    """An answer. Its messages are numbered from `first_number`, and shown `as_steps` if it is more than one text."""

    field: str
    text: str
    turns: list[Message] | None
    files: Files
    first_number: int
    as_steps: bool

    @property
    def messages(self) -> list[Message]:
        return self.turns or [{"role": ASSISTANT, "content": self.text}]

    @cached_property
    def steps(self) -> list[ConversationStep]:
        return steps_of(self.messages, self.field, self.first_number) if self.as_steps else []

    @property
    def census(self) -> tuple[str, str]:
        return census(self.steps)


class View:
    def __init__(self, content: Content, project: Project, order: str = AB) -> None:
        self.content, self.whole, self.is_pair = content, project.grades_whole, project.is_pair
        self.turns: list[Message] = content.turns or asked_as(content.question)
        self.files: Files = {facts["sha256"]: facts for facts in content.attachments or ()}
        fields = POSITIONS if self.is_pair else ONLY
        self._given = list(zip(fields, content.sides(project, order), strict=True))

    @cached_property
    def sides(self) -> list[Side]:
        return [
            Side(field, text, turns, self.files, len(self.turns) + 1, as_steps=bool(turns) or self.in_one)
            for field, (text, turns) in self._given
        ]

    @property
    def is_conversation(self) -> bool:
        return bool(self.content.turns or self.content.turns_a or self.content.turns_b)

    @property
    def in_one(self) -> bool:
        """A single conversation that is graded whole has no answer apart."""
        return self.whole and self.is_conversation and not self.is_pair

    @cached_property
    def steps(self) -> list[ConversationStep]:
        """The steps of the first card. If there are none, the item has a plain question."""
        steps = steps_of(self.turns, "question") if self.content.turns or self.in_one else []
        return steps + [step for side in self.sides for step in side.steps] if self.in_one else steps

    @property
    def census(self) -> tuple[str, str]:
        return census(self.steps)

    @property
    def answers(self) -> list[Side]:
        """The answers that have a card of their own."""
        return [] if self.in_one else self.sides

    @property
    def passages(self) -> list[tuple[str, int]]:
        """Each passage, with where it starts in the context."""
        passages, at = [], 0
        for passage in self.content.passages or ():
            passages.append((passage, at))
            at += len(passage) + len(GAP)
        return passages

    @property
    def shown(self) -> list[tuple[str, str]]:
        return [("Reference answer" if name == REFERENCE else name, text) for name, text in self.content.shown or ()]

    @property
    def checklist(self) -> list[str]:
        """The criteria without their weights, which would tell what answer is hoped for."""
        return texts_of(self.content.checklist)

    @property
    def attachments(self) -> list[dict[str, Any]]:
        """In the order in which they are shown, each with the `marker` that stands for it in the text."""
        texts = [self.content.question, self.content.context, *(text for _, text in self.shown)]
        texts += [text for _, (text, _) in self._given]
        hashes = dict.fromkeys(sha256 for text in texts for sha256 in hashes_in(text)) if self.files else ()
        return [
            {"marker": marker_of(self.files[sha256]), **self.files[sha256]} for sha256 in hashes if sha256 in self.files
        ]

    def as_json(self, names: tuple[str, ...] = ()) -> dict[str, Any]:
        """`names` are the answers' keys, by default their positions. What an item lacks is left out."""
        content = self.content
        shown_columns = dict(self.content.shown or ())
        visible_fields = {
            "question": with_text(content.turns) if content.turns else content.question,
            "context": content.context,
        }
        more = {"passages": content.passages, REFERENCE: shown_columns.pop(REFERENCE, None), "shown": shown_columns}
        more["attachments"], more["checklist"] = self.attachments, self.checklist
        for name, (_, (text, turns)) in zip(names or (field for field, _ in self._given), self._given, strict=True):
            visible_fields[name], more[f"{name}_turns"] = text, turns and with_text(turns)
        return visible_fields | {name: value for name, value in more.items() if value}
