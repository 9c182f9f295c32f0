"""The messages in one span's attributes, in the GenAI conventions, OpenLLMetry's keys or OpenInference's."""

from collections.abc import Mapping
from typing import Any

from labeller.content.messages import ASSISTANT, REASONING, USER
from labeller.files.paths import at_path
from labeller.files.values import structure
from labeller.importing.conversations.dialects import Dialects, opening_message
from labeller.importing.conversations.parts import FILES, TEXTS, Fields
from labeller.importing.conversations.threads import Thread, opened_by

SENT = ("gen_ai.input.messages", "gen_ai.prompt", "llm.input_messages")
# Each of these is a candidate, while OpenInference's are the items of one turn.
CANDIDATES = ("gen_ai.output.messages", "gen_ai.completion")
ANSWERED = (*CANDIDATES, "llm.output_messages")
TOOLS = ("gen_ai.tool.definitions", "llm.request.functions", "gen_ai.request.functions", "llm.tools")
PART_TYPES = (*TEXTS, *FILES, "tool_use", "tool_result")
MAX_KEY_DEPTH = 10


def span_messages(attributes: Mapping[str, Any], left: set[str] | None = None) -> tuple[Thread, Thread]:
    """The messages sent, after any system prompt and tools, and those answered. Either is empty if none is recorded.

    `attributes` holds plain values, under dotted keys or nested. `left` gains the names of what is not shown.
    """
    fields, dialects = dict(attributes), Dialects()
    sent = [_message(one, USER) for one in _first(fields, SENT)[1]]
    name, given = _first(fields, ANSWERED)
    answered = [_message(one, ASSISTANT) for one in given]
    wanted = next((count for count, one in enumerate(answered, 1) if "role" in one), len(answered))
    if name in CANDIDATES and answered[wanted:]:
        dialects.left.add(f"{name} after the first")
        del answered[wanted:]
    asked, reply = dialects.read(sent) or [], dialects.read(answered) or []
    if asked or reply:
        opening = {"system": _first(fields, ("gen_ai.system_instructions",))[1]}
        opening["tools"] = list(map(_tool, _first(fields, TOOLS)[1]))
        asked = opened_by(opening_message({key: one for key, one in opening.items() if one}), asked)
    if left is not None:
        left |= dialects.left
    return asked, reply


def _first(attributes: Fields, names: tuple[str, ...]) -> tuple[str, list[Any]]:
    """The first of these lists that the span has, whole or with a key for each of its values."""
    for name in names:
        below = {key[len(name) + 1 :]: value for key, value in attributes.items() if key.startswith(f"{name}.")}
        numbered = {key: value for key, value in below.items() if key.partition(".")[0].isdecimal()}
        found = _nested(numbered) or structure(at_path(attributes, name))
        # gen_ai.prompt.name names a template.
        if found and not (isinstance(found, dict) and found.keys() <= {"name", "version"}):
            return name, found if isinstance(found, list) else [found]
    return "", []


def _nested(flat: Fields, depth: int = 0) -> Any:
    """Dotted keys as objects, and numbered ones as lists."""
    if depth == MAX_KEY_DEPTH:
        return flat
    found = {key: value for key, value in flat.items() if "." not in key}
    below: dict[str, Fields] = {}
    for head, _, rest in (key.partition(".") for key in flat if "." in key):
        below.setdefault(head, {})[rest] = flat[f"{head}.{rest}"]
    found |= {head: _nested(inner, depth + 1) for head, inner in below.items()}
    if found and all(key.isdecimal() and len(key) < 10 for key in found):
        return [found[key] for key in sorted(found, key=int)]
    return found


def _inside(value: Any, wrapper: str) -> Any:
    """OpenInference puts each entry of a list under a key that names its kind."""
    value = _nested(value) if isinstance(value, dict) else value
    return value[wrapper] if isinstance(value, dict) and isinstance(value.get(wrapper), dict) else value


def _message(raw: Any, role: str) -> Fields:
    if not isinstance(raw := _inside(raw, "message"), dict):
        return {"role": role, "content": raw}
    fields = {"role": role} | {key: value for key, value in raw.items() if value is not None and key != "finish_reason"}
    if fields["role"] == "thinking":
        return {"type": REASONING, "content": fields.get("content", "")}
    # OpenLLMetry writes a list of parts as JSON.
    parts = structure(fields.get("content"))
    if isinstance(parts, list) and any(isinstance(one, dict) and one.get("type") in PART_TYPES for one in parts):
        fields["content"] = parts
    if isinstance(fields.get("contents"), list):
        fields["content"] = [_part(one) for one in fields.pop("contents")]
    if isinstance(fields.get("tool_calls"), list):
        fields["tool_calls"] = [_inside(one, "tool_call") for one in fields["tool_calls"]]
    if name := fields.pop("function_call_name", None):
        fields["function_call"] = {"name": name, "arguments": fields.pop("function_call_arguments_json", None)}
    return fields if "content" in fields or "parts" in fields else fields | {"content": ""}


def _part(raw: Any) -> Any:
    part = _inside(raw, "message_content")
    return part | {"image": _inside(part["image"], "image")} if isinstance(part, dict) and "image" in part else part


def _tool(raw: Any) -> Any:
    tool = _inside(raw, "tool")
    if not isinstance(tool, dict):
        return tool
    return structure(tool.get("json_schema")) or {
        key: structure(value) if key in ("parameters", "input_schema") else value for key, value in tool.items()
    }
