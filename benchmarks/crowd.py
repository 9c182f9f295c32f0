"""Two hundred people labelling one project at once, on PostgreSQL with two web processes."""

import json
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks.background import team_services
from benchmarks.stage import BETTER, PAGES, PROJECT, WORSE, Json, Person, Stage, spread

PEOPLE, SECONDS = 200, 40
# The mean seconds for which each person reads an item: a quick labeller, and then nobody reading at all.
READING = {"paced": 5.0, "flat_out": 0.0}
JOIN = f"""
import json
from labeller.models import Project
from tests.builders import client_of, make_member
project = Project.objects.get(slug="{PROJECT}")
print(json.dumps([client_of(make_member(project, f"crowd-{{n}}")).session.session_key for n in range({PEOPLE})]))
"""


def _label(person: Person, reading: float, until: float) -> list[tuple[str, float]]:
    """The token of each label that was acknowledged, and how long that took."""
    draw, saved = random.Random(person.cookies["sessionid"]), []
    time.sleep(draw.uniform(0, reading))
    reply = person.post(f"{PAGES}label/step/", data={"action": "next"}).json()
    html, stamp = reply["html"], re.search(r'data-stamp="([\d,]+)"', reply["rubric"])[1]
    while (token := re.search(r'data-token="(\w*)"', html)[1]) and time.monotonic() < until:
        time.sleep(draw.uniform(0.5, 1.5) * reading)
        choice = "first" if html.index(BETTER) < html.index(WORSE) else "second"
        ahead = reply["ahead"] or {"token": ""}
        step = {"action": "label", "token": token, "choice": choice, "note": token}
        start = time.perf_counter()
        reply = person.post(f"{PAGES}label/step/", data=step | {"rubric": stamp, "ready": ahead["token"]}).json()
        saved.append((token, time.perf_counter() - start))
        html = ahead["html"] if reply.get("as_ready") else reply["html"]
    return saved


def crowd(folder: Path, pairs: int) -> Json:
    """Any request that fails fails the step."""
    found, acknowledged = {}, []
    with ExitStack() as stack, ThreadPoolExecutor(PEOPLE) as pool:
        stage = Stage(folder, pairs, **team_services(stack))
        stack.callback(stage.stop)
        urls = [stage.serve().url for _ in range(2)]
        people = [Person(urls[n % 2], key, "") for n, key in enumerate(json.loads(stage.python(JOIN)))]
        for name, reading in READING.items():
            began = time.monotonic()
            each = pool.map(_label, people, [reading] * PEOPLE, [began + SECONDS] * PEOPLE)
            saved = [one for own in each for one in own]
            found[name] = spread([took for _, took in saved]) | {"per_s": len(saved) / (time.monotonic() - began)}
            acknowledged += [(token, "A") for token, _ in saved]
        stored = stage.sql("SELECT note, value FROM labeller_label")
        overfilled = stage.value("SELECT count(*) FROM labeller_itemstate WHERE label_count > 2")
    if overfilled or len(stored) != len(set(stored)):
        raise RuntimeError(f"{overfilled} items have too many labels, or one was stored twice")
    return found | {"acknowledged": len(acknowledged), "lost": len(set(acknowledged) - set(stored))}
