"""A team's site: PostgreSQL, Redis, two web processes and two workers, with work that can be held midway."""

import itertools
import os
import re
import signal
import threading
from contextlib import contextmanager

import psycopg
import requests

from tests.model_server import prefers, verdict
from tests.processes import wait_for

PAIRS, WINDOW, BEFORE_THE_HOLD, ROWS = 15, 4, 10, 600
CALLS = 2 * PAIRS
SET_UP = """
from labeller.accounts.tokens import issue_token
from tests.builders import *
from tests.judged import *
project = fruit_project({pairs})
add_model_judge(project=project, name="mine", model="m", base_url={url!r}, concurrency={window}, key_env="WORKER_KEY",
    input_price=1, output_price=2)
print(issue_token(user=make_member(project, "owner", "owner").user))
"""
QUEUE_IMPORT = """
from django.contrib.auth.models import User
from labeller.importing import uploads
from labeller.importing.mapping.options import Options
from labeller.models import Import
record = Import.objects.create(name={name!r}, upload="{name}.csv", by=User.objects.get(username="owner"))
uploads.start(record=record, options=Options(name={name!r}))
print(record.pk)
"""
# What differs between two undisturbed runs, or two undisturbed imports.
PARTICULAR = re.compile(r"run|project|.*_at|.*latency.*|seconds")


def comparable(value):
    if isinstance(value, dict):
        return {key: comparable(inner) for key, inner in value.items() if not PARTICULAR.fullmatch(key)}
    if isinstance(value, list):
        return [comparable(inner) for inner in value]
    # A sum of costs depends, in its last digit, on the order of the replies.
    return round(value, 10) if isinstance(value, float) else value


class Team:
    def __init__(self, site, model, broker):
        self.site, self.model, self.broker = site, model, broker
        self.release = threading.Event()
        self.release.set()
        model.script = self._judge
        broker.client.flushall()
        site.env |= {"ADJUDICA_BROKER_URL": broker.url, "WORKER_KEY": "web"}
        self.token = site.python(SET_UP.format(pairs=PAIRS, url=model.url, window=WINDOW)).strip()
        self.workers = {}
        self.fill_workers()
        self.webs = site.serve(), site.serve()
        self._next_web = itertools.cycle(self.webs)

    def _judge(self, request):
        """Mostly right, with some position bias and an invalid reply, so that the report has something to lose."""
        if self.model.requests.index(request) >= BEFORE_THE_HOLD:
            self.release.wait(240)
        number = int(request.part("answer_a").split()[-1])
        return "No idea" if number == 7 else verdict("A") if number % 5 == 0 else prefers("ripe")(request)

    def fill_workers(self):
        """Have two workers running. Each sends a key of its own, which tells the model's server who is calling."""
        self.workers = {key: worker for key, worker in self.workers.items() if worker.poll() is None}
        while len(self.workers) < 2:
            key = self.site.env["WORKER_KEY"] = f"worker-key-{len(self.site.processes)}"
            self.workers[key] = self.site.start("worker")
        for worker in self.workers.values():
            beats = f"SELECT 1 FROM judging_heartbeat WHERE worker LIKE 'adjudica-{worker.pid}@%'"
            wait_for(lambda beats=beats: self.site.value(beats), "a worker")

    def kill_workers(self, keys):
        for key in keys:
            self.workers[key].kill()
            self.workers[key].wait()

    @contextmanager
    def workers_frozen(self):
        """Whatever is sent meanwhile stays in Redis."""
        for worker in self.workers.values():
            os.kill(worker.pid, signal.SIGSTOP)
        try:
            wait_for(lambda: self.broker.client.info("clients")["blocked_clients"] == 0, "the workers' last read")
            yield
        finally:
            for worker in self.workers.values():
                os.kill(worker.pid, signal.SIGCONT)

    def drop_connections(self):
        dropped = self.site.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid() AND application_name <> 'holder'"
        )
        assert len(dropped) >= len(self.workers)

    def api(self, path, body=None, project="answers"):
        """Each request goes to the other web process."""
        url = f"{next(self._next_web).url}/api/v1/projects/{project}/{path}"
        headers = {"Authorization": f"Bearer {self.token}"}
        reply = requests.request("POST" if body else "GET", url, json=body, headers=headers, timeout=120)
        assert reply.ok, reply.text
        return reply.json()

    def health(self):
        reply = requests.get(f"{next(self._next_web).url}/health/", timeout=120)
        return reply.status_code, *(reply.json()[part] for part in ("database", "broker", "worker"))

    def start_run(self):
        self.model.requests.clear()
        return self.api("runs/", {"judge": "mine", "fresh": True})["run"]

    @contextmanager
    def run_midway(self):
        """A run with some results stored and a full window of calls in flight."""
        self.release.clear()
        try:
            run = self.start_run()
            wait_for(lambda: len(self.model.requests) == BEFORE_THE_HOLD + WINDOW, "a full window of held calls")
            yield run
        finally:
            self.release.set()

    def callers(self):
        """The workers whose calls are being held."""
        return {request.headers["authorization"].split()[1] for request in self.model.requests[BEFORE_THE_HOLD:]}

    def report(self, run):
        wait_for(lambda: self.site.value(f"SELECT state FROM judging_run WHERE id = {run}") != "running", "the run")
        assert self.api(f"runs/{run}/")["complete"]
        return comparable(self.api(f"report/?run={run}"))

    def start_import(self, name):
        rows = "".join(f"i{n},Question {n},Answer,{n % 2 > 0},{n % 2 > 0 or n % 10 == 0}\n" for n in range(ROWS))
        rows = rows.replace("True", "pass").replace("False", "fail")
        (self.site.home / "uploads").mkdir(exist_ok=True)
        (self.site.home / f"uploads/{name}.csv").write_text("id,question,answer,label:one,label:two\n" + rows)
        return int(self.site.python(QUEUE_IMPORT.format(name=name)))

    @contextmanager
    def import_midway(self, name):
        """An import that has staged its rows and is inside the transaction that publishes them."""
        with psycopg.connect(self.site.env["ADJUDICA_DATABASE_URL"], application_name="holder") as holder:
            holder.execute("LOCK TABLE labeller_label IN SHARE MODE")
            record = self.start_import(name)
            waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'labeller_label'::regclass"
            wait_for(lambda: self.site.value(waiting), "the import to reach its labels")
            yield record

    def imported(self, record):
        """The import's items, their labels and gold, and the agreement report."""
        this = f"FROM labeller_import WHERE id = {record}"
        wait_for(lambda: self.site.value(f"SELECT state {this}") in ("done", "failed"), "the import")
        [(state, problem, name)] = self.site.sql(f"SELECT state, problem, name {this}")
        assert state == "done", problem
        labels = self.site.sql(
            "SELECT key, question, gold, value FROM labeller_item item "
            "JOIN labeller_itemstate state ON state.item_id = item.id "
            "JOIN labeller_label label ON label.item_id = item.id "
            f"JOIN labeller_content content ON content.id = content_id WHERE project_id = (SELECT project_id {this})"
        )
        return sorted(labels), comparable(self.api("agreement/", project=name))
