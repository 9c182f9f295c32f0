"""A scratch site with a project of pairs in it, run by real processes and reached over HTTP."""

import json
import math
import random
import sqlite3
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import requests

from tests.processes import Site

Json = dict[str, Any]
PROJECT = "pairs"
PAGES, API = f"/p/{PROJECT}/", f"/api/v1/projects/{PROJECT}/"
ANNOTATORS = {"first": "annotator-1", "second": "annotator-2"}
WORDS = ["the", "of", "answer", "model", "judge", "list", "python", "value", "order", "keeps", "returns", "because"]
# Stored answer A starts with this, so that a script can agree with itself whichever order it is shown.
BETTER, WORSE = "Ripe", "Sour"
SIGN_IN = f"""
import json
from labeller.models import Member, Project
from labeller.accounts.tokens import issue_token
from tests.builders import client_of, make_member
project, keys = Project.objects.get(slug="{PROJECT}"), {{}}
for name in ("annotator-1", "annotator-2", "owner", "labelling-owner"):
    member = make_member(project, name, "owner" if "owner" in name else "annotator")
    keys[name] = client_of(member).cookies["sessionid"].value, issue_token(user=member.user)
Member.objects.filter(user__username="owner").update(labels=False)
print(json.dumps(keys))
"""


def write_pairs(path: Path, count: int, first: int = 0) -> Path:
    """A question of 100 characters and two answers of 600, as the peers are given. No two texts are the same."""
    draw = random.Random(0)
    prose = " ".join(draw.choices(WORDS, k=200_000))

    def text(start: str, length: int) -> str:
        at = draw.randrange(len(prose) - length)
        return f"{start} {prose[at : at + length]}"[:length]

    with path.open("w") as file:
        for number in range(first, first + count):
            answers = {"answer_a": text(f"{BETTER} {number}", 600), "answer_b": text(f"{WORSE} {number}", 600)}
            print(json.dumps({"id": f"pair-{number}", "question": text(f"Q{number:07}", 100), **answers}), file=file)
    return path


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(work: Callable[[], object], times: int = 3) -> float:
    return statistics.median(seconds(work) for _ in range(times))


def afresh(url: str) -> str:
    """An address of the same page that the server has not seen, and so cannot remember."""
    return f"{url}{'&' if '?' in url else '?'}opening={time.perf_counter_ns()}"


def spread(times: list[float]) -> Json:
    """Of times in seconds."""
    ms = sorted(1000 * one for one in times)
    return {
        "n": len(ms),
        "median_ms": statistics.median(ms),
        "p95_ms": ms[math.ceil(0.95 * len(ms)) - 1],
        "max_ms": ms[-1],
    }


class Person(requests.Session):
    """Signed in to the pages, and holding a token for the API. A reply that is not a success raises."""

    def __init__(self, url: str, session: str, token: str) -> None:
        super().__init__()
        self.url, self.trust_env = url, False
        csrf = "b" * 32
        self.cookies.update({"sessionid": session, "csrftoken": csrf})
        self.headers.update({"Authorization": f"Bearer {token}", "X-CSRFToken": csrf})

    def request(self, method: str, path: str, **options: Any) -> requests.Response:
        reply = super().request(method, self.url + path, timeout=120, **options)
        if not reply.ok:
            raise RuntimeError(f"{method} {path} gave {reply.status_code}: {reply.text[:300]}")
        return reply


class Stage(Site):
    def __init__(self, folder: Path, pairs: int, **environment: str) -> None:
        folder.mkdir()
        super().__init__(folder)
        # An installed program starts from bytecode.
        self.env |= {"ADJUDICA_BROKER_URL": "", "ADJUDICA_URL": "", "PYTHONDONTWRITEBYTECODE": "", **environment}
        self.pairs = pairs
        self.python("pass")
        self.imported = self._import(self.write_items(folder / "pairs.jsonl"))
        self._keys = json.loads(self.python(SIGN_IN))

    def write_items(self, path: Path) -> Path:
        return write_pairs(path, self.pairs)

    def _import(self, file: Path) -> Json:
        """The whole command is timed, with its start-up."""
        start, peak = time.perf_counter(), 0
        process = self.start("import", PROJECT, file)
        try:
            while process.poll() is None:
                # The kernel's own high-water mark. A process that has just ended has none.
                with suppress(OSError, IndexError):
                    peak = int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
                time.sleep(0.02)
        finally:
            self.stop()
        took = time.perf_counter() - start
        if process.returncode:
            raise RuntimeError(process.log.read_text())
        file.unlink()
        return {"seconds": took, "rows_per_s": self.pairs / took, "peak_mb": peak * 1024 / 1e6}

    @contextmanager
    def serving(self) -> Iterator[Callable[[str], Person]]:
        """Gives the function that signs someone in by name."""
        try:
            url = self.serve().url
            yield lambda name: Person(url, *self._keys[name])
        finally:
            self.stop()

    @contextmanager
    def database(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self.home / "adjudica.sqlite3", timeout=60)) as connection, connection:
            connection.execute("PRAGMA cache_size = -500000")
            yield connection
