"""A save of five dimensions, of one, and of one in the first release. The three sites take turns, save by save."""

import io
import subprocess
import sys
import tarfile
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from benchmarks.saving import WARM_UP, api_saves, page_saves
from benchmarks.stage import ANNOTATORS, PROJECT, Json, Stage, spread
from tests.processes import ROOT

RELEASE = "e4d881b"


class ReleasedStage(Stage):
    def python(self, source: str) -> str:
        """Under the names that its modules had."""
        opening = "from adjudica.startup import open_site; open_site()\n"
        return self._finish([sys.executable, "-c", opening + source.replace(".accounts.tokens", ".tokens")], 0).stdout


def saves(folder: Path, pairs: int, cycles: int) -> Json:
    folder.mkdir()
    source = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, capture_output=True).stdout
    with tarfile.open(fileobj=io.BytesIO(source)) as archive:
        archive.extractall(folder / "source", filter="data")
    stages = {name: Stage(folder / name, pairs) for name in ("one", "five")}
    stages["release"] = ReleasedStage(folder / "release", pairs, PYTHONPATH=str(folder / "source"))
    for number in range(5):
        stages["five"].run("dimension", "add", PROJECT, f"quality-{number}", "--instruction", "Which is better?")
    cycles, found = min(cycles, pairs // 40), {}
    with ExitStack() as serving:
        sites = {name: serving.enter_context(stage.serving()) for name, stage in stages.items()}
        for route, save in (("page", page_saves), ("api", api_saves)):
            for who, name in ANNOTATORS.items():
                turns = zip(*(save(sign_in(name)) for sign_in in sites.values()), strict=False)
                times = zip(*islice(turns, WARM_UP, WARM_UP + cycles), strict=True)
                found |= {f"{site}_{route}_{who}": spread(list(own)) for site, own in zip(sites, times, strict=True)}
    return found
