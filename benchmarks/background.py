"""A judge run's rate, and what a run or an import does to someone who is labelling."""

import json
import multiprocessing
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import requests
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from benchmarks.saving import WARM_UP, page_saves
from benchmarks.stage import ANNOTATORS, API, BETTER, PROJECT, Json, Stage, spread, write_pairs
from tests import servers
from tests.model_server import ModelServer, prefers

AT_ONCE, DELAY = 64, 0.5
PAUSE, IDLE_SAVES, LONGEST = 0.1, 60, 900
ADD_JUDGE = """
from judging.judges.versions import add_model_judge
from labeller.models import Project
add_model_judge(project=Project.objects.get(slug={!r}), name="judge", model="stub", base_url={!r}, concurrency={})
"""


def _saves_until(done: Callable[[int], bool], saves: Iterator[float]) -> Json:
    times: list[float] = []
    deadline = time.monotonic() + LONGEST
    while not times or not done(len(times)):
        if time.monotonic() > deadline:
            raise TimeoutError(f"The work had not finished after {LONGEST} s")
        times.append(next(saves))
        time.sleep(PAUSE)
    return spread(times)


def _idle(saves: Iterator[float]) -> Json:
    _saves_until(lambda count: count == WARM_UP, saves)
    return _saves_until(lambda count: count == IDLE_SAVES, saves)


@contextmanager
def _endpoint() -> Iterator[str]:
    """In a process of its own, so that it does not hold up the client whose saves are timed."""
    server = ModelServer(prefers(BETTER), delay=DELAY)
    process = multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True)
    process.start()
    try:
        yield server.url
    finally:
        process.kill()
        server.server_close()


def team_services(stack: ExitStack) -> dict[str, str]:
    postgresql, program = servers.postgresql_programs(), shutil.which("redis-server")
    if not (postgresql and program):
        raise RuntimeError("The team set-up needs PostgreSQL's server and redis-server")
    database = stack.enter_context(servers.running_postgresql(postgresql, fsync=True)).new_database()
    redis = servers.Redis(program)
    redis.start()
    stack.callback(redis.stop)
    return {"ADJUDICA_DATABASE_URL": database, "ADJUDICA_BROKER_URL": redis.url}


def judge_run(folder: Path, pairs: int, *, team: bool) -> Json:
    """The rate is over the whole run, from the request that starts it, with someone labelling throughout."""
    with ExitStack() as stack:
        stage = Stage(folder, pairs, **(team_services(stack) if team else {}))
        stage.python(ADD_JUDGE.format(PROJECT, stack.enter_context(_endpoint()), AT_ONCE))
        sign_in = stack.enter_context(stage.serving())
        if team:
            stage.start("worker")
        owner = sign_in("owner")
        time.sleep(4)  # For the worker to start.
        # Started first: once anything is labelled, an evaluation covers the labelled items alone.
        url = f"{API}runs/{owner.post(f'{API}runs/', json={'judge': 'judge'}).json()['run']}/"
        saves = page_saves(sign_in(ANNOTATORS["first"]))
        during = _saves_until(lambda count: count % 10 == 0 and owner.get(url).json()["state"] != "running", saves)
        run, idle = owner.get(url).json(), _idle(saves)
    assert (run["complete"], run["done"]) == (True, 2 * pairs), run
    took = (datetime.fromisoformat(run["finished_at"]) - datetime.fromisoformat(run["created_at"])).total_seconds()
    return {
        "calls": run["done"],
        "share_of_limit": run["done"] / took / (AT_ONCE / DELAY),
        "idle": idle,
        "during": during,
    }


def publishing(folder: Path, pairs: int, imported: int) -> Json:
    """The command imports into the very project that someone is labelling. Saves are timed from the last row read."""
    stage = Stage(folder, pairs)
    file = write_pairs(folder / "more.jsonl", imported, first=pairs)
    with stage.serving() as sign_in:
        saves, began = page_saves(sign_in(ANNOTATORS["first"])), time.perf_counter()
        process = stage.start("import", PROJECT, file)
        while process.poll() is None and (stage.value("SELECT max(rows) FROM labeller_import") or 0) < imported:
            time.sleep(0.2)
        during = _saves_until(lambda _: process.poll() is not None, saves)
    assert stage.value("SELECT count(*) FROM labeller_item") == pairs + imported, process.log.read_text()
    return {"during": during, "seconds": time.perf_counter() - began}


def upload(folder: Path, pairs: int, uploaded: int) -> Json:
    """The file goes through the page, so the worker inside the serving process imports it."""
    stage = Stage(folder, pairs)
    with stage.serving() as sign_in, write_pairs(folder / "more.jsonl", uploaded).open("rb") as file:
        owner, saves = sign_in("owner"), page_saves(sign_in(ANNOTATORS["first"]))
        url = owner.post("/import/", files={"file": file}, allow_redirects=False).headers["Location"]
        idle = _idle(saves)
        owner.post(url, data={"action": "start"}, allow_redirects=False)
        with stage.database() as database:

            def state() -> str:
                return database.execute("SELECT state FROM labeller_import ORDER BY id DESC").fetchall()[0][0]

            while state() == "queued":
                time.sleep(0.02)
            start = time.perf_counter()
            during = _saves_until(lambda _: state() not in ("running", "settling"), saves)
            assert state() == "done", f"The import is {state()}"
    return {"rows_per_s": uploaded / (time.perf_counter() - start), "idle": idle, "during": during}


SPANS_A_SECOND, SPANS_AT_ONCE, SENDING_SECONDS = 2500, 512, 12


def _send_spans(url: str, token: str, taken: Any) -> None:
    """As an SDK does: batches of 512, of traces with a root and three model calls of 2 kB. It aims above the target."""
    began, said = (
        time.monotonic(),
        json.dumps([{"role": "user", "parts": [{"type": "text", "content": "word " * 200}]}]),
    )
    attributes = [
        KeyValue(key=f"gen_ai.{side}.messages", value=AnyValue(string_value=said)) for side in ("input", "output")
    ]
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/x-protobuf"}
    while (passed := time.monotonic() - began) < SENDING_SECONDS:
        time.sleep(max(0.0, taken.value / SPANS_A_SECOND - passed))
        request = ExportTraceServiceRequest()
        spans = request.resource_spans.add().scope_spans.add().spans
        for trace_id in (os.urandom(16) for _ in range(SPANS_AT_ONCE // 4)):
            root = spans.add(trace_id=trace_id, span_id=os.urandom(8), name="agent").span_id
            for _ in range(3):
                spans.add(trace_id=trace_id, span_id=os.urandom(8), parent_span_id=root, attributes=attributes)
        taken.value += SPANS_AT_ONCE * requests.post(url, request.SerializeToString(), headers=headers, timeout=30).ok


def receiving(folder: Path, pairs: int) -> Json:
    """Spans come to another project of the same SQLite site, while someone labels."""
    stage, forking = Stage(folder, pairs), multiprocessing.get_context("fork")
    token, taken = stage.run("traces", "token", "live").stdout.strip(), forking.Value("q", 0)
    with stage.serving() as sign_in:
        person = sign_in(ANNOTATORS["first"])
        saves = page_saves(person)
        idle, began = _idle(saves), time.monotonic()
        sender = forking.Process(
            target=_send_spans, args=(f"{person.url}/api/v1/projects/live/otlp/v1/traces", token, taken)
        )
        sender.start()
        during = _saves_until(lambda _: not sender.is_alive(), saves)
        took = time.monotonic() - began
    if (stored := stage.value("SELECT count(*) FROM judging_span")) != taken.value:
        raise RuntimeError(f"{taken.value} spans were acknowledged, and {stored} stored")
    return {"idle": idle, "during": during, "spans_per_s": stored / took}
