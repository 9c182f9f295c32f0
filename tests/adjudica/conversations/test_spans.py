"""A span's attributes give the same messages in each convention."""

import json

import pytest

from labeller.content.messages import flat
from labeller.importing.conversations.spans import span_messages
from labeller.models import Content, Item

TOOL = {"name": "add", "parameters": {"type": "object"}}
SENT = (
    f"System: Tools: [{json.dumps(TOOL)}]\n\nSystem: Be brief.\n\nUser: Q?\n\n"
    'Assistant: Tool call: add({"n": 1})\n\nTool: 2'
)


def turn(role, kind="text", **part):
    return {"role": role, "parts": [{"type": kind, **part}]}


def under(prefix, *entries):
    return {f"{prefix}.{place}.{key}": one for place, entry in enumerate(entries) for key, one in entry.items()}


SPANS = {
    "genai": {
        "gen_ai.tool.definitions": json.dumps([TOOL]),
        "gen_ai.input.messages": json.dumps(
            [
                turn("system", content="Be brief."),
                turn("user", content="Q?"),
                turn("assistant", "tool_call", id="x", name="add", arguments={"n": 1}),
                turn("tool", "tool_call_response", id="x", response=2),
            ]
        ),
        "gen_ai.output.messages": [turn("assistant", content="A.")],
    },
    "openllmetry": {
        **under("llm.request.functions", TOOL | {"parameters": '{"type": "object"}'}),
        **under(
            "gen_ai.prompt",
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": '[{"type": "text", "text": "Q?"}]'},
            {"role": "assistant", **under("tool_calls", {"id": "x", "name": "add", "arguments": '{"n": 1}'})},
            {"role": "tool", "content": "2", "tool_call_id": "x"},
        ),
        **under("gen_ai.completion", {"content": "A.", "finish_reason": "stop"}),
    },
    "openinference": {
        **under("llm.tools", {"tool.json_schema": json.dumps(TOOL)}),
        **under(
            "llm.input_messages",
            {"message.role": "system", "message.content": "Be brief."},
            {"message.role": "user"}
            | under("message.contents", {"message_content.type": "text", "message_content.text": "Q?"}),
            {"message.role": "assistant"}
            | under(
                "message.tool_calls", {"tool_call.function.name": "add", "tool_call.function.arguments": '{"n": 1}'}
            ),
            {"message.role": "tool", "message.content": "2"},
        ),
        **under("llm.output_messages", {"message.role": "assistant", "message.content": "A."}),
    },
}


@pytest.mark.parametrize("convention", SPANS)
def test_a_file_of_spans_is_found_unaided(bring, convention):
    attributes = SPANS[convention] | {"gen_ai.system": "vendor"}
    assert bring([{"name": "chat", "attributes": attributes}])["warnings"] == []
    assert list(Content.objects.values_list("question", "answer_a")) == [(SENT, "A.")]
    assert Item.objects.get().meta["attributes"] == attributes


def test_messages_keep_their_order_and_only_the_first_candidate_is_the_answer():
    attributes = under("gen_ai.prompt", *({"role": "user", "content": str(n)} for n in range(12)))
    attributes |= under(
        "gen_ai.completion", {"role": "thinking", "content": "Hm."}, {"content": "A."}, {"content": "B."}
    )
    attributes["gen_ai.system_instructions"] = '[{"type": "text", "content": "Rhyme."}]'
    sent, answered = span_messages(dict(sorted(attributes.items())), left := set())
    assert [one["content"] for one in sent] == ["Rhyme.", *map(str, range(12))]
    assert (flat(answered, answer=True), left) == ("Reasoning: Hm.\n\nA.", {"gen_ai.completion after the first"})


def test_a_span_without_messages_is_a_bad_row(bring):
    other = {"http.method": "GET", "gen_ai.prompt.name": "greeting"}
    assert span_messages(other) == ([], [])
    rows = [{"attributes": other}, {"attributes": SPANS["genai"]}]
    assert "records no model's answer" in bring(rows, code=2)
    assert bring(rows, "--skip-bad")["added"] == 1
