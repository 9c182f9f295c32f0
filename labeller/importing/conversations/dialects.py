"""The one reader of conversations: whatever holds messages, in any common dialect, gives the same typed ones."""

import re
from itertools import groupby
from typing import Any

from labeller.content.messages import (
    ASSISTANT,
    CALL,
    GAP,
    REASONING,
    REFUSAL,
    RESULT,
    SPEAKERS,
    SYSTEM,
    TEXT,
    TOOL,
    TOOLS,
    USER,
    Message,
    Part,
    speaker,
)
from labeller.files.values import structure, text_of
from labeller.importing.conversations.parts import (
    IDS,
    Fields,
    call,
    filled,
    first,
    is_call,
    is_result,
    parts_in,
    result,
    said,
)
from labeller.importing.conversations.threads import joined

RENAMED = {"human": USER, "gpt": ASSISTANT, "ai": ASSISTANT, "bot": ASSISTANT, "model": ASSISTANT}
ROLE_KEYS = ("role", "from", "speaker", "author", "sender")
CONTENT_KEYS = ("parts", "content", "value", "text", "message", "utterance")
SAYING = (
    *CONTENT_KEYS,
    "tool_calls",
    "function_call",
    "refusal",
    "reasoning_content",
    "reasoning",
    "thinking",
    "audio",
)
# Keys that say nothing that the messages do not.
_SILENT = {*ROLE_KEYS, *SAYING, *IDS, "type", "name", "status", "is_error", "index", "object", "additional_kwargs"}
SYSTEM_KEYS = (
    "system",
    "system_prompt",
    "system_instruction",
    "system_instructions",
    "systemInstruction",
    "gen_ai.system_instructions",
    "instructions",
)
TOOL_KEYS = ("tools", "functions", "tool_definitions", "gen_ai.tool.definitions")
# Where a request or a reply keeps its messages, in the order in which they were said.
BODIES = (
    *("chat_history", "history", "request", "body", "kwargs", "inputs", "messages", "contents", "conversation"),
    *("conversations", "input", "response", "outputs", "output", "choices", "candidates", "generations"),
)
ALTERNATIVES = ("choices", "candidates")
MAX_DEPTH = 5
_TRANSCRIPT = re.compile(r"(?:\A\s*+|\n\n|\n?### )(Human|Assistant|User|System): ?")
_CLASS = re.compile(r"(?:message)?(?:chunk)?$")


class Dialects:
    """`left` gathers the keys of messages and requests that held something and are not shown, such as "usage"."""

    def __init__(self) -> None:
        self.left: set[str] = set()

    def read(self, value: Any, depth: int = 0) -> list[Message] | None:
        """None if it is no conversation."""
        if depth > MAX_DEPTH or not value or not isinstance(value, list | dict):
            return None
        if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list) and not _opened(value[0]):
            return self.read(value[0], depth + 1)
        entries = [_opened(one) for one in (value if isinstance(value, list) else [value])]
        if all(entries) and any(entry.keys() & set(SAYING) or "item" in entry for entry in entries):
            return self._messages(entries)
        return self._unwrapped(filled(value), depth) if isinstance(value, dict) else None

    def _unwrapped(self, fields: Fields, depth: int) -> list[Message] | None:
        bodies = {}
        for key in (key for key in BODIES if key in fields):
            body = structure(fields[key])
            if key in ALTERNATIVES and isinstance(body, list) and len(body) > 1:
                self.left.add(f"{key} after the first")
                body = body[:1]
            if found := self.read(body, depth + 1):
                bodies[key] = found
        is_request = bool(bodies) or "model" in fields
        if is_request and "input" not in bodies and isinstance(fields.get("input"), str):
            bodies["input"] = [{"role": USER, "content": fields["input"]}]
        if not bodies:
            return None
        whole: list[Message] = []
        for key in sorted(bodies, key=BODIES.index):
            before, rest = joined(whole, bodies[key])
            whole = before + rest
        config = first(fields, "config", "generationConfig")
        opening = preamble((config if isinstance(config, dict) else {}) | fields)
        self._leave(fields, {*bodies, *opening})
        # A reply repeats its request's instructions.
        is_reply = bodies.keys() <= {"output"}
        return whole if is_reply else _opening_message(opening) + whole

    def _leave(self, fields: Fields, used: set[str]) -> None:
        if len(self.left) < 100:
            self.left |= {key[:60] for key, value in fields.items() if value and key not in used and key not in _SILENT}

    def _messages(self, entries: list[Fields]) -> list[Message]:
        """The Responses API gives each call and thought of one turn as an item of its own."""
        turns: list[tuple[str, str, list[Part]]] = []
        open_turn = False
        for fields in entries:
            role, parts = fields["role"], _parts_of(fields)
            self._leave(fields, {"item"})
            if open_turn and role == ASSISTANT:
                turns[-1][2].extend(parts)
            elif SPEAKERS.get(role) == USER and any(part["type"] == RESULT for part in parts):
                # Anthropic and Gemini send a tool's result as the user's turn.
                runs = groupby(parts, lambda part: TOOL if part["type"] not in (TEXT,) else USER)
                turns += [(who, "", list(run)) for who, run in runs]
            else:
                turns.append((role, "" if SPEAKERS.get(role) == TOOL else text_of(fields.get("name")), parts))
            open_turn = "item" in fields and role == ASSISTANT
        return [_message(*turn) for turn in turns]


def messages_of(value: Any) -> list[Message] | None:
    return Dialects().read(value)


def is_conversation(value: Any) -> bool:
    """For a column whose name says nothing. A list of flights has "from" in it too."""
    return any(speaker(message) in (USER, ASSISTANT) for message in messages_of(structure(value)) or ())


def transcript_of(value: Any) -> list[Message] | None:
    """Text such as "Human: …", a blank line, and "Assistant: …"."""
    if not isinstance(value, str) or not _TRANSCRIPT.match(value):
        return None
    _, *cut = _TRANSCRIPT.split(value)
    roles = [RENAMED.get(role.lower(), role.lower()) for role in cut[::2]]
    turns: list[Message] = [{"role": role, "content": text} for role, text in zip(roles, cut[1::2], strict=True)]
    return turns if {USER, ASSISTANT} <= set(roles) else None


def preamble(fields: Fields) -> Fields:
    """Those that hold a system prompt or tools' definitions. One word under "system" is a system's name."""
    found = {}
    for key in (key for key in (*SYSTEM_KEYS, *TOOL_KEYS) if fields.get(key)):
        value = structure(fields[key])
        is_prompt = isinstance(value, list | dict) or " " in text_of(value).strip() or not text_of(value).isascii()
        if isinstance(value, list) and all(isinstance(one, dict) for one in value) if key in TOOL_KEYS else is_prompt:
            found[key] = value
    return {key: value for key, value in found.items() if value}


def _opening_message(opening: Fields) -> list[Message]:
    parts = [
        part
        for key, value in opening.items()
        for part in ([said(TOOLS, value)] if key in TOOL_KEYS else parts_in(value))
    ]
    return [_message(SYSTEM, "", parts)] if parts else []


def _opened(raw: Any) -> Fields:
    """A message's own fields, with its `role`. Empty if it is no message."""
    if isinstance(raw, list) and len(raw) == 2 and isinstance(raw[0], str) and raw[0] in {*SPEAKERS, *RENAMED}:
        raw = {"role": raw[0], "content": raw[1]}
    if not isinstance(raw, dict):
        return {}
    fields = {key.removeprefix("message."): value for key, value in filled(raw).items()}
    # A choice, a generation or an event holds its message.
    for key in ("message", "content"):
        if (
            isinstance(inner := fields.get(key), dict)
            and "role" not in fields
            and inner.keys() & {"role", "lc", "type"}
        ):
            fields = filled(inner)
    if isinstance(fields.get("kwargs"), dict) and isinstance(path := fields.get("id"), list) and path:
        fields = {"type": text_of(path[-1])} | filled(fields["kwargs"])
    elif isinstance(fields.get("data"), dict) and fields.keys() == {"type", "data"}:
        fields = fields | filled(fields["data"])
    role, kind = first(fields, *ROLE_KEYS), text_of(fields.get("type"))[:60]
    role = text_of(role.get("role") if isinstance(role, dict) else role).lower()
    if not role and (is_call(kind) or is_result(kind) or kind == REASONING):
        return {"role": TOOL if is_result(kind) else ASSISTANT, "item": fields}
    if not role and (named := _CLASS.sub("", kind.lower())) in {*SPEAKERS, *RENAMED}:
        role = named
    role = role or USER * ("parts" in fields)
    return fields | {"role": RENAMED.get(role, role)} if role else _unknown_item(fields, kind)


def _unknown_item(fields: Fields, kind: str) -> Fields:
    """The Responses API adds kinds of item, which come among those that are known."""
    is_item = kind.startswith("mcp_") or kind in ("item_reference", "compaction")
    return {"role": ASSISTANT, "item": fields} if is_item else {}


def _parts_of(fields: Fields) -> list[Part]:
    if "item" in fields:
        return parts_in([fields["item"]])
    content, role = first(fields, *CONTENT_KEYS), fields["role"]
    if role in ("function_call", CALL) and isinstance(asked := structure(content), dict):
        return call(asked)
    parts = parts_in(content)
    if SPEAKERS.get(role) == TOOL and not any(part["type"] == RESULT for part in parts):
        return result(
            {key: fields[key] for key in fields.keys() & {*IDS, "name", "status", "is_error"}} | {"content": content}
        )
    more = fields["additional_kwargs"] if isinstance(fields.get("additional_kwargs"), dict) else {}
    fields = filled(more) | {key: value for key, value in fields.items() if value}
    thought = first(fields, "reasoning_content", "reasoning", "thinking")
    parts[:0] = parts_in([{"type": REASONING, "content": thought}]) if thought else []
    parts += [said(REFUSAL, fields[REFUSAL])] if fields.get(REFUSAL) else []
    parts += parts_in([{"type": "audio", "audio": fields["audio"]}]) if fields.get("audio") else []
    calls = structure(first(fields, "tool_calls", "function_call")) or []
    # LangChain gives a call both in the content and beside it.
    known = {part.get("id") for part in parts if part["type"] == CALL} - {""}
    return parts + [
        part
        for one in (calls if isinstance(calls, list) else [calls])
        for part in call(one)
        if part.get("id") not in known
    ]


def _message(role: str, name: str, parts: list[Part]) -> Message:
    message: Message = {
        "role": ASSISTANT if role in ("function_call", CALL) and parts and parts[0]["type"] == CALL else role
    }
    # Text that reads as a call must not be taken for one, as it could be in the flat text.
    if all(part["type"] == TEXT and "Tool call:" not in part["content"] for part in parts):
        message["content"] = GAP.join(part["content"] for part in parts)
    else:
        message["parts"] = parts
    return message | {"name": name} if name else message
