"""Files that release 0.1.0 read rightly are the same items today, and its judge's cached replies still serve."""

import json

import pytest

from tests.releases import RELEASES

pytestmark = pytest.mark.slow


def chat(*texts, roles=("user", "assistant")):
    return [{"role": roles[place % 2], "content": text} for place, text in enumerate(texts)]


SYSTEM = [{"role": "system", "content": "Be brief."}]
CALLING = [
    {
        "role": "assistant",
        "content": "Looking.",
        "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": '{"a":1}'}}],
    },
    {"role": "tool", "tool_call_id": "c", "name": "f", "content": "Dry."},
]
SINGLES = [
    [{"messages": SYSTEM + chat("Rain?", "Where?", "Here <answer>.", "No."), "system": "m-7"}],
    [{"id": 1, "messages": chat("Rain?") + CALLING + chat("No.", roles=["assistant"])}],
    [
        {
            "conversations": [{"from": "human", "value": "Snow?"}, {"from": "gpt", "value": "No."}],
            "prompt": "Snow, then?",
        }
    ],
    [
        {
            "messages": [{"role": "user", "content": [{"type": "text", "text": "A"}, {"type": "text", "text": "B"}]}],
            "response": "C",
        }
    ],
    [{"question": chat("Hail?", "No.", "Sure?", roles=("customer", "agent")), "answer": "Yes."}],
    [{"user_input": "Fog?", "retrieved_contexts": ["One.", "Two."], "response": "No.", "reference_answer": "Yes."}],
    [{"question": "Sun?", "answer": CALLING + chat("Yes.", roles=["assistant"]), "messages": chat("Other.", "Talk.")}],
    [{"question": "Wind?", "answer": {"answer": 4}, "system": "Never shown here."}],
]
PAIRS = [
    [{"chosen": SYSTEM + chat(f"Q{n}", "Good."), "rejected": SYSTEM + chat(f"Q{n}", "Bad.")} for n in range(6)],
    [{"prompt": f"\n\nHuman: R{n}\n\nAssistant:", "chosen": " Good.", "rejected": " Bad."} for n in range(4)],
    [
        {
            "input": {"messages": chat(f"S{n}")},
            "preferred_output": chat("", "Good.")[1:],
            "non_preferred_output": chat("", "Bad.")[1:],
        }
        for n in range(4)
    ],
    [
        {
            "conversation_a": chat("T", "One.", "More?", "Two."),
            "conversation_b": chat("T", "Uno.", "More?", "Dos."),
            "winner": "model_b",
        }
    ],
]
FILES = {"singles": [[row | {"gold": "PASS"} for row in rows] for rows in SINGLES], "pairs": PAIRS}
AGAIN = """
import json
from labeller.importing.imports import add_rows
from labeller.models import Content, Project
files = json.loads({files!r})
done = [add_rows(project=Project.objects.get(slug=slug), rows=rows) for slug in files for rows in files[slug]]
counts = sum(one.added + one.gold for one in done), sum(one.unchanged for one in done)
print(json.dumps([*counts, Content.objects.earliest("pk").preview]))
"""


def test_they_add_nothing_and_no_call_is_made_again(site):
    site.run("restore", RELEASES / "0.1.0-chats.backup")
    assert json.loads(site.python(AGAIN.format(files=json.dumps(FILES)))) == [0, 23, "Rain?"]
    for slug, calls in (("singles", 8), ("pairs", 30)):
        estimate = json.loads(site.run("run", slug, "--judge", "model", "--dry-run", "--json").stdout)
        assert (estimate["calls"], estimate["cached"]) == (calls, calls)
