"""Chat messages as other tools write them, turned into plain turns."""

import ast
import contextlib
import json
import re
from typing import Any

from labeller.files.table import Written

Turn = dict[str, str]
SPEAKERS = {"human": "user", "gpt": "assistant", "ai": "assistant", "bot": "assistant", "model": "assistant"}
# A quoted text, a word or number, or a closing bracket; then any space between it and another value.
_VALUE = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[\w.+-]+|[\]})])(\s++(?=['"\w\[{(.+-]))?""", re.DOTALL)


def text_of(value: Any) -> str:
    """A value as the text that was written: JSON's true is "true", and nothing is the empty text."""
    if type(value) is str:
        return value
    if value is None:
        return ""
    return value.text if isinstance(value, Written) else json.dumps(value, ensure_ascii=False)


def structure(value: Any) -> Any:
    """A list or object that a spreadsheet cell holds as JSON, or as pandas prints it; anything else unchanged."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        for parse in (json.loads, _printed):
            with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                # Through UTF-16, which mends half an emoji; this also refuses what JSON cannot hold.
                text = json.dumps(parse(value), ensure_ascii=False, allow_nan=False)
                return json.loads(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
    return value


def _printed(text: str) -> Any:
    """numpy prints a list without commas, and Python would read ['A' 'B'] as ['AB']."""

    def mended(found: re.Match[str]) -> str:
        return ("None" if found[1] == "nan" else found[1]) + ("," if found[2] else "")

    return ast.literal_eval(_VALUE.sub(mended, text))


def turns_of(value: Any) -> list[Turn] | None:
    """The turns of a list of messages, or None if this is not one."""
    if not isinstance(value, list) or not value:
        return None
    if not all(isinstance(message, dict) and (message.get("role") or message.get("from")) for message in value):
        return None
    return [_turn(message) for message in value]


def spoken(turns: list[Turn]) -> str:
    """The rest of a conversation as one answer. It usually is one turn, and then it is just that turn's text."""
    return "\n\n".join(
        turn["content"]
        if place == 0 and turn["role"] == "assistant"
        else f"**{turn['role'].title()}:** {turn['content']}"
        for place, turn in enumerate(turns)
    )


def fork(first: list[Turn], second: list[Turn]) -> tuple[list[Turn], str, str]:
    """What two conversations share, and how each goes on from there."""
    shared = 0
    while shared < min(len(first), len(second)) - 1 and first[shared] == second[shared]:
        shared += 1
    # The question ends with what was asked, even where both models began with the same reply.
    while shared and first[shared - 1]["role"] == "assistant":
        shared -= 1
    return first[:shared], spoken(first[shared:]), spoken(second[shared:])


def _turn(message: dict[str, Any]) -> Turn:
    role = text_of(message.get("role") or message.get("from")).lower()
    content = message.get("content", message.get("value"))
    parts = [_part(part) for part in content] if isinstance(content, list) else [text_of(content)]
    calls = message.get("tool_calls")
    parts += [_call(call) for call in calls] if isinstance(calls, list) else []
    return {"role": SPEAKERS.get(role, role), "content": "\n\n".join(filter(None, parts))}


def _part(part: Any) -> str:
    if not isinstance(part, dict):
        return text_of(part)
    if part.get("text") is not None:
        return text_of(part["text"])
    kind = text_of(part.get("type"))
    if kind == "tool_use":
        return _call(part)
    if kind == "tool_result":
        return text_of(part.get("content"))
    return f"[{kind or 'attachment'}]"


def _call(call: Any) -> str:
    """A tool call without its id, whose prefix would give away the vendor."""
    function = call.get("function") or call if isinstance(call, dict) else None
    if not isinstance(function, dict):
        return text_of(call)
    return f"Tool call: {text_of(function.get('name'))}({text_of(function.get('arguments', function.get('input')))})"
