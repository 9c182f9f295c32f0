"""Times subjects on one built site, each from the same state. Import it once a site is open."""

import cProfile
import gc
import pkgutil
import pstats
import shlex
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.messages import ERROR
from django.db import connection, connections
from django.template.loader import get_template
from django.test import Client

from adjudica.workflows.upgrading import apply_migrations
from benchmarks.sweep.records import Records
from benchmarks.sweep.subjects import COMMAND, OPERATION, PAGE, Subject
from judging.models import Call, Endpoint
from labeller.accounts.tokens import issue_token
from tests.commands import run_command

PACKAGES = ("adjudica", "judging", "labeller", "metrics")
# A command's other exit codes say that a gate failed or that a result is incomplete.
REFUSED = 2
FEW_MODULES = 5


@dataclass
class Timing:
    """Seconds by the clock and of the processor, and the number of queries."""

    clock: float
    processor: float
    queries: int


class Refusal(Exception):
    """The subject did not do its work, so its time would mean nothing."""


def warm_up() -> None:
    """Load what a server that has been up for a while has loaded: its modules and its templates."""
    for package in PACKAGES:
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            if "__main__" not in module.name:
                import_module(module.name)
        for folder in Path(import_module(package).__path__[0]).rglob("templates"):
            for template in folder.rglob("*.html"):
                get_template(template.relative_to(folder).as_posix())
    gc.freeze()


class SiteTimer:
    """`built` is the database that each subject starts from. It is copied over the open site's."""

    def __init__(self, built: Path, model_url: str, steps: int) -> None:
        self.model_url, self.steps = model_url, steps
        self.database = Path(settings.DATABASES["default"]["NAME"])
        self.folder, self.start = self.database.parent / "files", self.database.with_name("start.sqlite3")
        # A client would load the middleware on its first request, which a server does as it starts.
        self.handler = Client().handler
        self.handler.load_middleware()
        self._put_in_place(built)
        # A kept site may be older than the code, and its stand-in for a model had another port.
        apply_migrations()
        Endpoint.objects.update(base_url=model_url)
        Call.objects.exclude(address="").update(address=model_url)
        connections.close_all()
        shutil.copyfile(self.database, self.start)

    def time(self, subject: Subject, *, again: bool, profile: bool) -> list[Timing]:
        """The first use. With `again`, a page that is opened is then opened a second time."""
        modules, uses = len(sys.modules), 2 if again and (subject.kind, subject.method) == (PAGE, "get") else 1
        timings = self._time(subject, uses, profile)
        if len(sys.modules) <= modules + FEW_MODULES:
            return timings
        # A server loads a library once in its life, so a subject that had to load one is timed anew. Freezing keeps
        # the library's objects out of the collection before each later subject, which would take longer than most do.
        gc.collect()
        gc.freeze()
        return self._time(subject, uses, profile)

    def _time(self, subject: Subject, uses: int, profile: bool) -> list[Timing]:
        self._put_in_place(self.start)
        work = self._prepare(subject)
        if profile:
            with cProfile.Profile() as profiler:
                timing = _timed(work)
            pstats.Stats(profiler).sort_stats("cumulative").print_stats("|".join(PACKAGES), 45)
            return [timing]
        return [_timed(work) for _ in range(uses)]

    def _put_in_place(self, database: Path) -> None:
        connections.close_all()
        # The database goes too. While any connection lingers, SQLite would go on using that file's deleted log.
        for ending in ("", "-wal", "-shm"):
            Path(f"{self.database}{ending}").unlink(missing_ok=True)
        shutil.copyfile(database, self.database)
        # A restore keeps a backup of what it replaced, which every later erasure would search.
        for folder in (self.folder, Path(settings.ADJUDICA_HOME, "backups")):
            shutil.rmtree(folder, ignore_errors=True)
        self.folder.mkdir()

    def _prepare(self, subject: Subject) -> Callable[[], None]:
        records, use = Records(self.folder, self.model_url, self.steps), subject.use
        if subject.kind == COMMAND:
            return partial(_run, records.fill(shlex.split(subject.path), {}))
        if use.needs:
            getattr(records, use.needs)
        client, options = Client(), {}
        if subject.kind == OPERATION:
            client = Client(headers={"Authorization": f"Bearer {issue_token(user=records.user_called(use.who))}"})
        elif use.who != "stranger":
            client.force_login(records.user_called(use.who))
        if use.data is not None:
            options["data"] = records.fill(use.data, {})
            if subject.kind == OPERATION:
                options["content_type"] = "application/json"
        client.handler = self.handler
        url = records.fill(f"/{subject.path}?{use.query}", use.names)
        return partial(_request, partial(getattr(client, subject.method), url, follow=use.data is None, **options))


def _request(send: Callable[[], Any]) -> None:
    response = send()
    body = b"".join(response.streaming_content) if response.streaming else response.content
    shown = getattr(response.wsgi_request, "_messages", ())
    errors = [str(message) for message in shown if message.level >= ERROR]
    if response.status_code >= 400 or errors or b'class="errorlist' in body:
        raise Refusal(f"{response.status_code} {errors or body[-300:]}")


def _run(arguments: list[Any]) -> None:
    result = run_command(*arguments, code=None)
    if result.exit_code == REFUSED or "Traceback" in result.stderr:
        raise Refusal(result.stderr[-300:])


def _timed(work: Callable[[], None]) -> Timing:
    queries = 0

    def count(execute: Callable[..., Any], *arguments: Any) -> Any:
        nonlocal queries
        queries += 1
        return execute(*arguments)

    gc.collect()
    with connection.execute_wrapper(count):
        clock, processor = time.perf_counter(), time.process_time()
        work()
        return Timing(time.perf_counter() - clock, time.process_time() - processor, queries)
