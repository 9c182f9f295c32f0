"""What should stay flat as judges, metadata keys and the size of items grow. Each is measured inside one process."""

import json
import subprocess
import sys
import tracemalloc
from pathlib import Path
from typing import Any

from benchmarks.stage import Json, afresh, median_seconds
from tests.processes import ROOT, Site

JUDGES, KEYS, ITEM_BYTES = (3, 30), (5, 500), (2000, 200_000)


def growth(folder: Path) -> Json:
    folder.mkdir()
    command = [sys.executable, "-m", "benchmarks.growth"]
    done = subprocess.run(command, env=Site(folder).env, cwd=ROOT, capture_output=True, text=True, check=True)
    return dict(json.loads(done.stdout))


def _measure() -> Json:
    from django.conf import settings
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    from adjudica.workflows.exports import Wanted, export
    from labeller.importing.imports import add_rows
    from tests.builders import client_of, make_member, make_project
    from tests.judged import built_in, model_judge, run_judge
    from tests.model_server import ModelServer, prefers

    settings.ALLOWED_HOSTS.append("testserver")

    def project_of(name: str, items: int, keys: int = 0, size: int = 20) -> tuple[Any, Any]:
        project = make_project(name)
        rows = [
            {"question": f"Q{n}", "answer_a": f"ripe {n} ".ljust(size // 2, "a"), "answer_b": "b" * (size // 2)}
            | {"gold": "AB"[n % 2], **{f"key-{key}": f"value-{(n + key) % 5}" for key in range(keys)}}
            for n in range(items)
        ]
        add_rows(project=project, rows=rows)
        return project, client_of(make_member(project, "owner", "owner"))

    found: Json = {}
    project, client = project_of("judges", 20)
    with ModelServer(prefers("ripe")) as server:
        for count in range(1, JUDGES[-1] + 1):
            run_judge(model_judge(project, server, f"judge-{count}", model=f"model-{count}"))
            if count in JUDGES:
                with CaptureQueriesContext(connection) as made:
                    assert client.get("/p/judges/judges/compare/").status_code == 200
                found[f"queries_{count}"] = len(made)
    for keys in KEYS:
        project, client = project_of(f"keys-{keys}", 1000, keys)
        url = f"/p/{project.slug}/judges/runs/{run_judge(built_in(project, 'keyword')).pk}/"
        assert client.get(url).status_code == 200
        found[f"report_{keys}"] = median_seconds(lambda client=client, url=url: client.get(afresh(url)), 7)
    for size in ITEM_BYTES:
        project, _ = project_of(f"size-{size}", 1000, size=size)
        tracemalloc.start()
        assert sum(map(len, export(project=project, wanted=Wanted(what="items")).chunks)) > 1000 * size
        found[f"export_{size}"] = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
    return found


if __name__ == "__main__":
    from adjudica.runtime.startup import open_site

    open_site()
    print(json.dumps(_measure()))
