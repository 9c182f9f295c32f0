"""The overview, the agreement page and a judge's report: worked out, beside a bare read of their rows, and again."""

import json
import random
import time
from collections.abc import Callable

from benchmarks.history import label_front
from benchmarks.stage import API, PAGES, PROJECT, Json, Stage, afresh, median_seconds, seconds

LABELS = 'SELECT item_id, annotator_id, value, "group" FROM labeller_label JOIN labeller_item i ON i.id = item_id'
WITH_GOLD = "labeller_item i LEFT JOIN labeller_itemstate s ON s.item_id = i.id"
ITEMS = f'SELECT i.id, gold, "group", length_a, length_b FROM {WITH_GOLD}'
CALLS = 'SELECT item_id, "order", outcome FROM judging_call'
PAUSE_SECONDS = 1
# The worker would do this once for the new labels, and would share the cores with the first openings.
COMPARE_PEOPLE = """
from adjudica.workflows.differing import changed_teams, update_notices
for project_id in changed_teams():
    update_notices(project_id)
"""


def _import_verdicts(stage: Stage) -> None:
    draw, path = random.Random(0), stage.folder / "verdicts.jsonl"
    with stage.database() as database, path.open("w") as file:
        for key, gold in database.execute(f"SELECT key, coalesce(gold, '') FROM {WITH_GOLD}"):
            for order in ("AB", "BA"):
                verdict = gold if gold and draw.random() < 0.8 else draw.choice("AB")
                print(json.dumps({"id": key, "order": order, "verdict": verdict}), file=file)
    stage.run("import-verdicts", PROJECT, path, "--judge", "recorded", "--mapped-back")


def pages(stage: Stage) -> Json:
    """Every item has two labels and a verdict in both orders."""
    label_front(stage, 1)
    _import_verdicts(stage)
    stage.python(COMPARE_PEOPLE)
    with stage.serving() as sign_in, stage.database() as database:
        owner = sign_in("owner")
        run = owner.get(f"{API}runs/").json()["results"][0]["run"]

        def opening(paths: list[str], *queries: str) -> Json:
            def load(address: Callable[[str], str] = str) -> None:
                for path in paths:
                    owner.get(address(PAGES + path))

            load()  # The first one loads numpy.
            return {
                "seconds": median_seconds(lambda: load(afresh)),
                "sql_seconds": median_seconds(lambda: [database.execute(query).fetchall() for query in queries]),
                "again_seconds": _slowest_after_pauses(load),
            }

        return {
            "overview": opening(["", "glance/"]),
            "agreement": opening(["agreement/"], LABELS),
            "report": opening([f"judges/runs/{run}/"], LABELS, ITEMS, CALLS),
        }


def _slowest_after_pauses(load: Callable[[], None]) -> float:
    """The pauses give the worker's housekeeping time to make a page stale, if it were to."""
    times = []
    for _ in range(3):
        time.sleep(PAUSE_SECONDS)
        times.append(seconds(load))
    return max(times)
