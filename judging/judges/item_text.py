"""An item as a judge is sent it: all that people see, between tags that nothing in it can forge."""

import hashlib
import json
import re
from collections.abc import Iterator

from labeller.content.messages import (
    ATTACHMENT,
    CALL,
    GAP,
    SPEAKERS,
    TEXT,
    Messages,
    Part,
    is_plain,
    message_text,
    part_text,
    parts_of,
)
from labeller.content.view import REFERENCE, View
from labeller.models import Content, Project
from labeller.text.attachments import MARKER

CONVERSATION = "conversation"
_TAG = re.compile(r"<\s*+/?\s*+(?:question|context|answer(?:_[ab])?|example)\b", re.IGNORECASE)
TAG_GUARD = {
    "pattern": _TAG.pattern.replace("*+", "*"),
    "rule": "Sort the item's texts and join them. If that matches the pattern, ignoring case, each tag around the item "
    "gains a hyphen and the first 12 hex digits of its SHA-256, as in <answer-0123456789ab>.",
}
_TURN_TAG = re.compile(r"<\s*+/?\s*+(?:message|tool_call|tool_result)\b")
_ANY_TAG = re.compile(r"<\s*+/?\s*+[A-Za-z]")
CHECKLIST_TAG_GUARD = {
    "pattern": _ANY_TAG.pattern.replace("*+", "*"),
    "rule": f"{TAG_GUARD['rule']} Use this guard alone for an item with criteria, and count them among its texts.",
}
_ROLES = "|".join([*SPEAKERS, "ai", "bot", "model", "gpt"])
_HEADING = re.compile(rf"^[\W_]{{0,12}}(?:{_ROLES})[\W_]{{0,6}}?[:：]", re.IGNORECASE | re.MULTILINE)
# `json.dumps` would make an encoder for each attribute.
_in_quotes = json.JSONEncoder(ensure_ascii=False).encode


def answer_fields(project: Project) -> tuple[str, ...]:
    return ("answer_a", "answer_b") if project.is_pair else ("answer",)


def item_fields(project: Project) -> tuple[str, ...]:
    """The placeholders that an item fills."""
    whole = [CONVERSATION] if project.grades_whole and not project.is_pair else []
    return (*whole, "question", "context", *answer_fields(project), *(name for name, _ in project.shown))


def sendable(text: str) -> str:
    """A lone surrogate cannot be sent as UTF-8."""
    return text.encode(errors="replace").decode()


class ItemText:
    """Text that holds tags itself gets tags named after its hash, which it cannot hold.

    Turns of plain text go as "User: …", unless one has a line that starts so too. Any others go between tags.
    """

    def __init__(self, content: Content, project: Project, order: str, *, with_checklist: bool = False) -> None:
        view, sides = View(content, project, order), content.sides(project, order)
        self._project = project
        self._view, self.files = view, view.files
        self.shown = dict(content.shown or ())
        self.checklist = view.checklist if with_checklist else []
        messages = [*(content.turns or ()), *(message for _, turns in sides for message in turns or ())]
        self._typed = bool(messages) and (view.whole or not is_plain(messages) or _could_pose(messages))
        texts = [content.question, content.context, *(text for text, _ in sides)]
        nested = self._typed or content.passages or self.shown or self.checklist
        whole = "".join(sorted(map(sendable, [*texts, *self.shown.values(), *self.checklist])))
        forgeable = (_ANY_TAG if nested else _TAG).search(whole)
        self._mark = f"-{hashlib.sha256(whole.encode()).hexdigest()[:12]}" if forgeable else ""

    @property
    def values(self) -> dict[str, str]:
        """The item's text for each placeholder of a prompt."""
        view, content = self._view, self._view.content
        typed = self._typed and bool(content.turns or view.in_one)
        fields = {"question": self._messages(view.turns, 1) if typed else content.question}
        passages = [self._tag("passage", text, n=number) for number, text in enumerate(content.passages or (), 1)]
        fields["context"] = "\n".join(passages) or content.context
        for name, side in zip(answer_fields(self._project), view.sides, strict=True):
            if self._typed and (side.turns or view.whole):
                fields[name] = self._messages(side.messages, side.first_number)
            else:
                fields[name] = side.text
        if view.whole and not view.is_pair:
            parts = (fields[name] if self._typed else self._tag(name, fields[name]) for name in ("question", "answer"))
            fields[CONVERSATION] = "\n".join(filter(None, parts))
        fields |= dict.fromkeys((name for name, _ in self._project.shown), "") | self.shown
        return {name: sendable(text) for name, text in fields.items()}

    def section(self, name: str, text: str) -> str:
        if name in self.shown and name != REFERENCE:
            return self._tag("field", text, name=name)
        return self._tag(name, text)

    @property
    def tagged(self) -> str:
        """The whole item as tagged sections, in the order of the labelling page."""
        values, answers = self.values, answer_fields(self._project)
        opening, closing = ([CONVERSATION], ()) if CONVERSATION in values else (["question"], answers)
        names = [name for name in (*opening, "context", *self.shown) if values[name]]
        sections = [self.section(name, values[name]) for name in (*names, *closing)]
        return GAP.join([*sections, *self.checklist_sections])

    @property
    def checklist_sections(self) -> list[str]:
        """The section that follows the rest of the item if its criteria are asked about, or none."""
        criteria = [self._tag("criterion", text, n=number) for number, text in enumerate(self.checklist, 1)]
        return [self._tag("checklist", "\n".join(criteria))] if criteria else []

    def _tag(self, tag: str, text: str, /, **attributes: object) -> str:
        # An attribute may be a user's text, such as a role.
        quoted = {name: _in_quotes(str(value)) for name, value in attributes.items() if value}
        written = "".join(
            f" {name}={text}".replace("<", r"\u003c").replace(">", r"\u003e") for name, text in quoted.items()
        )
        return sendable(f"<{tag}{self._mark}{written}>\n{text}\n</{tag}{self._mark}>")

    def _messages(self, messages: Messages, first: int) -> str:
        return "\n".join(
            self._tag(
                "message",
                "\n".join(map(self._part, parts_of(message))),
                n=n,
                role=message["role"],
                name=message.get("name"),
            )
            for n, message in enumerate(messages, first)
        )

    def _part(self, part: Part) -> str:
        kind, text = part["type"], part["content"]
        if kind == CALL:
            return self._tag(kind, f"{part.get('name', '')}({text})", id=part.get("id"))
        if kind == TEXT:
            return text
        if kind == ATTACHMENT and MARKER.fullmatch(part_text(part)):
            return part_text(part)
        if kind == ATTACHMENT:
            text += " (not shown)"
        error = "true" if part.get("error") else ""
        return self._tag(kind, text, id=part.get("id"), name=part.get("name"), error=error)


class Blanks(ItemText):
    """Stands for any item. `fills` has what to put in the place of each field that it has, and `criteria` likewise."""

    def __init__(self, project: Project, fills: dict[str, str], criteria: str = "") -> None:
        self._project, self._mark, self._fills, self._criteria = project, "", fills, criteria
        self.files, self.checklist = {}, []
        self.shown = {name: fills[name] for name, _ in project.shown if name in fills}

    @property
    def values(self) -> dict[str, str]:
        return dict.fromkeys(item_fields(self._project), "") | self._fills

    @property
    def checklist_sections(self) -> list[str]:
        return [self._tag("checklist", self._criteria)] if self._criteria else []

    @property
    def criterion(self) -> str:
        """How each criterion is written."""
        return self._tag("criterion", "{{text}}", n="{{n}}")


def _could_pose(messages: Messages) -> bool:
    def lines() -> Iterator[str]:
        return (line.lstrip("*# ").lower() for message in messages for line in message_text(message).splitlines())

    role_labels = tuple({f"{message['role']}:" for message in messages[:100]})
    odd = any(not message["role"].isprintable() or ":" in message["role"] for message in messages)
    return odd or any(
        _HEADING.match(line) or _TURN_TAG.search(line) or line.startswith(role_labels) for line in lines()
    )
