"""The tutorial's commands, run as they are written, print what it says they print."""

import re

from tests.processes import ROOT


def test_the_tutorial(site, reference_data):
    for file in (reference_data / "pandalm").glob("*.json"):
        (site.folder / file.name).symlink_to(file)
    tutorial = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    steps = re.findall(r"```sh\n(.*?)```\n```text\n(.*?)```", tutorial, re.DOTALL)
    assert len(steps) == tutorial.count("```sh") > 0
    for commands, promised in steps:
        printed = " ".join(site.shell(commands).stdout.split())
        for line in promised.splitlines():
            assert " ".join(line.split()) in printed
