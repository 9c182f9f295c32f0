"""A key press to the next item on real agent traces, beside plain pairs. The two pages take turns, key by key."""

import json
import os
from contextlib import ExitStack
from pathlib import Path

from benchmarks.saving import chromium, key_press, labelling_page
from benchmarks.stage import ANNOTATORS, Json, Stage, spread
from tests.processes import ROOT

DATA = Path(os.environ.get("ADJUDICA_REFERENCE_DATA", ROOT.parent / "shared" / "data"))


class TraceStage(Stage):
    def write_items(self, path: Path) -> Path:
        """tau-bench's 30 traces, over and over, each with an id of its own."""
        traces = json.loads((DATA / "tau-bench" / "gpt-4o-airline-30.json").read_text())
        rows = ({"id": number, "traj": traces[number % len(traces)]["traj"]} for number in range(self.pairs))
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path


def key_presses(folder: Path, cycles: int) -> Json:
    folder.mkdir()
    stages = {"pairs": Stage(folder / "pairs", 10 * cycles), "traces": TraceStage(folder / "traces", 10 * cycles)}
    with ExitStack() as stack:
        browser = stack.enter_context(chromium())
        people = [stack.enter_context(stage.serving())(ANNOTATORS["first"]) for stage in stages.values()]
        pages = [labelling_page(browser, person)[0] for person in people]
        times = [[key_press(page, key) for page, key in zip(pages, "1p", strict=True)] for _ in range(cycles)]
    return {name: spread(list(own)) for name, own in zip(stages, zip(*times, strict=True), strict=True)}
