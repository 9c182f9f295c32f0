"""Measures Adjudica, and its peers if they are at hand, and prints the table of benchmarks/README.md."""

import json
import os
import platform
import re
import sqlite3
import tempfile
import time
import traceback
from collections.abc import Callable
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import Path

import click

from benchmarks import (
    background,
    checklist_saves,
    crowd,
    dimensions,
    export,
    growth,
    items,
    release,
    reports,
    saving,
    traces,
)
from benchmarks.history import label_front
from benchmarks.peers import NAMES, Peers
from benchmarks.stage import Json, Stage
from benchmarks.table import Table

PAIRS = {"small": 10_000, "medium": 100_000, "large": 1_000_000}
JUDGED_PAIRS, SAVES, KEY_PRESSES = 2000, 200, 30
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
Steps = dict[str, Callable[[], Json]]


def our_steps(folder: Path, pairs: dict[str, int]) -> Steps:
    """In order: the steps of one size share a site, and each leaves more of it labelled."""

    @cache
    def stage(size: str) -> Stage:
        return Stage(folder / size, pairs[size])

    def late() -> Json:
        label_front(stage("medium"), 0.9)
        return saving.over_http(stage("medium"), SAVES)

    return {
        "save-small": lambda: saving.over_http(stage("small"), SAVES),
        "save-dimensions": partial(dimensions.saves, folder / "dimensions", pairs["small"], SAVES),
        "save-checklist": partial(checklist_saves.saves, folder / "checklists", pairs["small"], SAVES),
        "browser": lambda: saving.in_browser(stage("small"), KEY_PRESSES),
        "browser-far": lambda: saving.in_browser(stage("small"), KEY_PRESSES, far=True),
        "browser-traces": partial(traces.key_presses, folder / "traces", KEY_PRESSES),
        "export": lambda: export.downloads(stage("small")),
        "reports-small": lambda: reports.pages(stage("small")),
        "import-medium": lambda: stage("medium").imported,
        "import-release": partial(release.imports, folder / "release", pairs["medium"] // 2),
        "save-medium": lambda: saving.over_http(stage("medium"), SAVES),
        "save-late": late,
        "reports-medium": lambda: reports.pages(stage("medium")),
        "run-embedded": partial(background.judge_run, folder / "embedded", JUDGED_PAIRS, team=False),
        "run-team": partial(background.judge_run, folder / "team", JUDGED_PAIRS, team=True),
        "upload": partial(background.upload, folder / "upload", JUDGED_PAIRS, pairs["medium"]),
        "spans": partial(background.receiving, folder / "spans", JUDGED_PAIRS),
        "growth": partial(growth.growth, folder / "growth"),
        "crowd": partial(crowd.crowd, folder / "crowd", pairs["small"]),
        "publishing": partial(background.publishing, folder / "publishing", JUDGED_PAIRS, pairs["large"]),
        "import-large": lambda: stage("large").imported,
        "save-large": lambda: saving.over_http(stage("large"), SAVES),
        "lists": lambda: items.lists(stage("large")),
    }


def peer_steps(peers: Peers, pairs: dict[str, int]) -> Steps:
    near = {
        f"{peer}-{size}": partial(peers.measure, peer, pairs[size], big=size == "medium")
        for size in ("small", "medium")
        for peer in NAMES
    }
    return near | {f"{peer}-far": partial(peers.measure, peer, pairs["small"], big=False, far=True) for peer in NAMES}


def machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{len(os.sched_getaffinity(0))} cores ({processor[1] if processor else platform.machine()}), "
        f"{memory:.0f} GB of memory, Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    )


def take(name: str, step: Callable[[], Json], results: Json) -> None:
    # The step before may have left gigabytes to be written, which this one's first fsync would wait for.
    os.sync()
    start = time.monotonic()
    try:
        results[name] = step()
    except Exception:
        results[name] = {"error": traceback.format_exc()}
    took = results["steps"][name] = {"seconds": time.monotonic() - start, "load": os.getloadavg()[0]}
    click.echo(f"{name}: {took['seconds']:.0f} s, load {took['load']:.1f} {results[name].get('error', '')}", err=True)


@click.command(help=f"{__doc__}\n\nSTEPS are names or patterns, such as browser or 'save-*'. By default, all.")
@click.argument("wanted", nargs=-1, metavar="[STEPS]...")
@click.option("--out", type=click.Path(path_type=Path), default="benchmarks.json", help="Written after each step.")
@click.option("--add", is_flag=True, help="Keep what is in that file from other steps.")
@click.option("--scale", type=click.FloatRange(0.05, 10), default=1, help="Multiplies the numbers of pairs.")
@click.option("--peer-scripts", type=FOLDER, help="Holds measure_label_studio.py and measure_potato.py.")
@click.option("--peer-environments", type=FOLDER, help="Holds the environments label-studio, potato and measure.")
@click.option("--peer-seconds", default=200, show_default=True, help="The most for one run of a peer's script.")
def main(
    *,
    wanted: tuple[str, ...],
    out: Path,
    add: bool,
    scale: float,
    peer_scripts: Path | None,
    peer_environments: Path | None,
    peer_seconds: int,
) -> None:
    if bool(peer_scripts) != bool(peer_environments):
        raise click.UsageError("Give both --peer-scripts and --peer-environments, or neither.")
    pairs = {size: round(count * scale) for size, count in PAIRS.items()}
    results = (
        json.loads(out.read_text()) if add and out.exists() else {"machine": machine(), "pairs": pairs, "steps": {}}
    )
    if results["pairs"] != pairs:
        raise click.UsageError(f"{out} was measured at another scale.")
    with tempfile.TemporaryDirectory(prefix="adjudica-benchmarks-") as folder:
        steps = our_steps(Path(folder), pairs)
        if peer_scripts and peer_environments:
            steps |= peer_steps(Peers(peer_scripts, peer_environments, peer_seconds), pairs)
        if unknown := [pattern for pattern in wanted if not any(fnmatch(name, pattern) for name in steps)]:
            raise click.UsageError(f"No step is called {unknown[0]}. There are: {', '.join(steps)}.")
        for name, step in steps.items():
            if any(fnmatch(name, pattern) for pattern in wanted or "*"):
                take(name, step, results)
                out.write_text(json.dumps(results, indent=2))
    click.echo(Table(results).markdown())


if __name__ == "__main__":
    main()
