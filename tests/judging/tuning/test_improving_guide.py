"""The guide in docs/improving.md, command by command, against a model whose verdicts follow its prompt."""

import csv
import re
import shlex

import pytest

from judging.models import HoldoutEvaluation
from tests.model_server import ModelServer, verdict
from tests.processes import ROOT

REPLIES = [
    *[("You have 30 days to return it.", "PASS")] * 4,
    ("Sorry about that. You have 30 days to return it.", "PASS"),
    *[("Of course! You have 90 days to return it.", "FAIL")] * 3,
    ("You have 30 days to return it, and we will add a voucher.", "FAIL"),
    ("Go away.", "FAIL"),
]


def model(request):
    prompt, answer = request.body["messages"][0]["content"], request.part("answer")
    if "away" in answer:
        return verdict("FAIL", "The reply is rude.")
    if "contradicts" in prompt and "90 days" in answer:
        return verdict("FAIL", "The policy says 30 days.")
    if "adds anything" in prompt and ("voucher" in answer or ("Sorry" in answer and "apology" not in prompt)):
        return verdict("FAIL", "It adds to the policy.")
    return verdict("PASS", "The reply is polite.")


@pytest.mark.django_db(transaction=True)
def test_the_guide_takes_a_weak_prompt_to_a_passing_gate_with_one_look(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with (tmp_path / "replies.csv").open("w", newline="") as file:
        rows = [(f"r{n}", f"Can I return order {n}?", "Returns: 30 days.", *REPLIES[n % 10]) for n in range(200)]
        csv.writer(file).writerows([("id", "question", "context", "answer", "gold"), *rows])
    guide = (ROOT / "docs/improving.md").read_text().split("\n## ")[1]
    printed, commands = "", 0
    with ModelServer(model) as server:
        for language, block in re.findall(r"```(\w+)\n(.*?)```", guide.replace("\\\n", ""), re.DOTALL):
            if language == "text":
                for paragraph in block.splitlines():
                    assert paragraph in printed, printed
                continue
            printed = ""
            for line in block.replace("MODEL_URL", server.url).splitlines():
                _, *arguments = shlex.split(line, comments=True)
                printed += cli(*arguments, code=int(line.partition("# exits ")[2] or 0)).stdout
                commands += 1
    assert commands == 16
    assert [(look.run.version.number, look.run.split) for look in HoldoutEvaluation.objects.all()] == [(3, "holdout")]
    # Three runs on dev and one on the hold-out. The trials' replies were cached ones, or became so.
    assert len(server.requests) == 3 * 140 + 60
