"""Builds and times one site. Django opens one site in a process, so each has a process of its own."""

import logging
import os
import shutil
import sys
import tempfile
from dataclasses import asdict, astuple
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from benchmarks.sweep.sizes import ProjectSize
from tests.model_server import ModelServer, verdict


def sweep_site(size: ProjectSize, kept: Path, patterns: list[str], *, again: bool, profile: bool) -> dict[str, Any]:
    """Each subject's timings, by its title. One that failed has the reason instead."""
    with tempfile.TemporaryDirectory(dir=kept) as home, ModelServer(lambda _: verdict("PASS")) as server:
        _open_site(home)
        from benchmarks.sweep.subjects import all_subjects
        from benchmarks.sweep.timing import SiteTimer, warm_up

        subjects = [subject for subject in all_subjects() if any(fnmatch(subject.title, name) for name in patterns)]
        timer = SiteTimer(_built(size, kept, server.url), server.url, size.steps)
        warm_up()
        results: dict[str, Any] = {}
        for subject in subjects:
            try:
                results[subject.title] = list(map(asdict, timer.time(subject, again=again, profile=profile)))
            except Exception as error:
                results[subject.title] = f"{type(error).__name__}: {error}"
        return results


def _open_site(home: str) -> None:
    for name in [name for name in os.environ if name.startswith(("ADJUDICA_", "JUDGE_", "OPENAI_"))]:
        del os.environ[name]
    os.environ |= {"ADJUDICA_HOME": home, "OPENBLAS_NUM_THREADS": "1"}
    from django.conf import settings
    from django.db import connections

    from adjudica.runtime.startup import open_site

    open_site()
    logging.disable(logging.WARNING)
    settings.ALLOWED_HOSTS.append("testserver")
    # Each subject starts on a new copy of the database, which it would otherwise wait to see flushed.
    settings.DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
    connections.close_all()


def _built(size: ProjectSize, kept: Path, model_url: str) -> Path:
    from django.conf import settings
    from django.db import connections

    from benchmarks.sweep.building import SiteBuilder

    path = kept / f"{'-'.join(map(str, astuple(size)))}.sqlite3"
    if not path.exists():
        print(f"Building {size}", file=sys.stderr)
        SiteBuilder(size, model_url).build()
        connections.close_all()
        shutil.copyfile(settings.DATABASES["default"]["NAME"], unfinished := path.with_suffix(".part"))
        unfinished.rename(path)
    return path
