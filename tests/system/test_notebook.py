"""The manual's notebook, run as it is written against a real server."""

import re

from adjudica.api.urls import RESOURCES
from tests.processes import ROOT

MANUAL = (ROOT / "docs" / "api.md").read_text()


def test_the_manuals_notebook_runs_the_loop(site, monkeypatch):
    site.python("from django.contrib.auth.models import User; User.objects.create_superuser('owner')")
    monkeypatch.setenv("ADJUDICA_TOKEN", site.run("token", "owner").stdout.strip())
    monkeypatch.setenv("ADJUDICA_URL", site.serve().url)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)), names)

    assert (names["ceiling"]["n"], round(names["ceiling"]["value"], 2)) == (40, 0.95)
    assert (names["run"]["complete"], names["report"]["unresolved"]) == (True, 1)
    assert names["gate"] == "passed"
    assert list(names["gold"].gold) == list(names["joined"].outcome) == ["PASS", "FAIL"] * 20
    assert list(names["gold"].gold_source[:3]) == ["adjudicated", "corrected", "unanimous"]


def test_the_manual_lists_every_path():
    paths = {re.sub(r"<\w+:(\w+)>", r"{\1}", f"/{route}").removeprefix("/~/") for route in RESOURCES}
    table = MANUAL.partition("|---|---|---|\n")[2].partition("\n\n")[0]
    assert paths == {path for row in table.splitlines() for path in re.findall("`(.+?)`", row.split("|")[1])}
