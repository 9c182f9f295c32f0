"""A save of five dimensions, of one, and of one in the last release. The three sites take turns, save by save."""

from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from benchmarks.release import released_source
from benchmarks.saving import WARM_UP, api_saves, page_saves
from benchmarks.stage import ANNOTATORS, PROJECT, Json, Stage, spread


def saves(folder: Path, pairs: int, cycles: int) -> Json:
    folder.mkdir()
    stages = {name: Stage(folder / name, pairs) for name in ("one", "five")}
    stages["release"] = Stage(folder / "release", pairs, PYTHONPATH=released_source(folder))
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
