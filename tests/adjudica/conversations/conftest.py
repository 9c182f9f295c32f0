import json

import pytest


@pytest.fixture
def bring(cli, tmp_path):
    """Imports rows, or a file's text, into a project, and gives the command's JSON; or its message, if it refuses."""

    def run(rows, *flags, project="answers", name="in.jsonl", code=0):
        (path := tmp_path / name).write_text(rows if isinstance(rows, str) else "\n".join(map(json.dumps, rows)))
        result = cli("import", project, path, "--json", *flags, code=code)
        return result.stderr if code else json.loads(result.stdout)

    return run
