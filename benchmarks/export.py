"""Times downloads, a backup and a restore, on pairs of about 1.3 kB with two labels each, in a scratch SQLite database.

    python -m benchmarks.export [ITEMS]

Downloads go through the page's view, without a socket. Each is an owner's first, so it records every item's exposure.
"""

import os
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

WORDS = ["the", "of", "answer", "model", "judge", "list", "python", "value", "order", "keeps", "returns", "café"]
DOWNLOADS = [("items", form) for form in ("jsonl", "csv", "parquet", "xlsx")] + [("gold", "jsonl"), ("labels", "jsonl")]


def pairs(count: int) -> Iterator[dict[str, str]]:
    draw = random.Random(1)
    for number in range(count):
        lengths = {"question": 40, "answer_a": 95, "answer_b": 95, "topic": 1}
        texts = {column: " ".join(draw.choices(WORDS, k=words)) for column, words in lengths.items()}
        yield {"id": f"pair-{number}", **texts} | dict.fromkeys(("label:one", "label:two"), draw.choice("AB"))


def report(title: str, work: Callable[[], object], before: Callable[[], object] = lambda: None) -> None:
    times = []
    for _ in range(3):
        before()
        start, processor = time.perf_counter(), time.process_time()
        work()
        times.append((time.perf_counter() - start, time.process_time() - processor))
    print("{:16} {:6.2f} s, of which the processor {:.2f} s".format(title, *min(times)), flush=True)


def measure(count: int, folder: Path) -> None:
    from django.contrib.auth.models import User
    from django.test import Client

    from adjudica.backup import restore_backup, write_backup
    from labeller.importing.imports import add_rows
    from labeller.models import Exposure
    from labeller.projects import create_project
    from labeller.scale import PAIR, Scale

    owner = User.objects.create(username="owner")
    add_rows(project=create_project(name="pairs", scale=Scale.declare(PAIR), owner=owner), rows=pairs(count))
    client = Client(HTTP_HOST="localhost")
    client.force_login(owner, "django.contrib.auth.backends.ModelBackend")

    def download(what: str, form: str) -> int:
        response = client.get("/p/pairs/gold/export/download/", {"what": what, "format": form})
        assert response.streaming
        return sum(map(len, response))

    for what, form in DOWNLOADS:
        report(f"{what}, {form}", partial(download, what, form), before=Exposure.objects.all().delete)
    report("backup", partial(write_backup, path=folder / "site.backup"))
    report("backup, restore", partial(restore_backup, path=folder / "site.backup", replace=True))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(ADJUDICA_HOME=home, ADJUDICA_DATABASE_URL="")
        from adjudica.startup import open_site

        open_site()
        measure(int(sys.argv[1]) if sys.argv[1:] else 10_000, Path(home))
