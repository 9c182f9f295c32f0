"""The manual's CI job, run as it is written."""

import json
import os
import re
import subprocess
import sys
from xml.etree import ElementTree

from tests.model_server import ModelServer, verdict
from tests.processes import ROOT, Site


def test_the_manuals_job_gates_a_prompt_from_an_empty_data_folder(tmp_path):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / "ci.md").read_text(encoding="utf-8"), re.DOTALL))
    evals, command = tmp_path / "evals", tmp_path / "adjudica"
    evals.mkdir()
    answers = [
        {"answer_a": "right", "answer_b": "wrong", "gold": "A"},
        {"answer_a": "wrong", "answer_b": "right", "gold": "B"},
    ]
    (evals / "items.jsonl").write_text("\n".join(json.dumps({"question": f"Q{n}"} | answers[n % 2]) for n in range(12)))
    (evals / "judge.txt").write_text(blocks["text"])
    command.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m adjudica "$@"\n')
    command.chmod(0o755)

    with ModelServer(lambda request: verdict("A" if "Answer A: right" in request.text else "B")) as server:
        given = {"MODEL": "stub", "BASE_URL": server.url, "MODEL_API_KEY": "a-test-key"}
        env = Site(tmp_path).env | given | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
        done = subprocess.run(["sh", "-c", blocks["sh"]], cwd=tmp_path, env=env, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert len(server.requests) == 24
    assert "gate passed" in (tmp_path / "results" / "gate.md").read_text(encoding="utf-8")
    assert "The bar is at least 0.70" in "".join(
        ElementTree.parse(tmp_path / "results" / "gate.xml").getroot().itertext()
    )
