"""The last release beside this code, since neither a save nor an import may get slower."""

import io
import shutil
import statistics
import subprocess
import tarfile
from pathlib import Path

from benchmarks.stage import Json, Stage
from tests.processes import ROOT

VERSION, COMMIT = "0.2.0", "465605a"
TURNS = 3


def released_source(folder: Path) -> str:
    """Unpack the release into a folder. Gives the PYTHONPATH under which a stage runs it."""
    source = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, check=True, capture_output=True).stdout
    with tarfile.open(fileobj=io.BytesIO(source)) as archive:
        archive.extractall(folder / "source", filter="data")
    return str(folder / "source")


def imports(folder: Path, pairs: int) -> Json:
    """The median seconds of each. The two take turns, each time on a new site."""
    folder.mkdir()
    environments = {"ours": {}, "release": {"PYTHONPATH": released_source(folder)}}
    times: dict[str, list[float]] = {name: [] for name in environments}
    for _ in range(TURNS):
        for name, environment in environments.items():
            times[name].append(Stage(folder / name, pairs, **environment).imported["seconds"])
            shutil.rmtree(folder / name)
    return {name: statistics.median(seconds) for name, seconds in times.items()}
