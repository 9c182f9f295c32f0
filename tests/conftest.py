import gc
import hashlib
import os
import shutil
import signal
from pathlib import Path
from urllib.parse import urlsplit

import django
import pytest
from django.core.files import locks
from django.db import connection, transaction
from hypothesis import settings

# Until this is loaded, a task belongs to Celery's stand-in app, and a patch on it is lost at the first request.
import adjudica.celery  # noqa: F401
from labeller.db.stamps import watch_tables
from tests.chance import seeded_chance
from tests.commands import run_command
from tests.processes import ROOT, Site
from tests.refusals import record_refusals  # noqa: F401
from tests.remembering import no_clock_in_remembered_pages, remembering  # noqa: F401
from tests.servers import copy_database, postgresql, redis_server, redis_url  # noqa: F401
from tests.sign_on import provider, running_provider  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
# With Django, pandas and the SDK loaded, collecting at the usual pace is a fair part of the suite's time.
gc.set_threshold(50_000)
# A suite started in the background ignores Ctrl-C, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

POSTGRESQL = os.environ.get("ADJUDICA_TEST_DATABASE_URL")


def turn_of_file(item):
    """Long files go first, so that the workers end together. The browser's stay together, to share a Chromium."""
    slow = item.getparent(pytest.Module).get_closest_marker("slow")
    folder = item.path.relative_to(ROOT / "tests").parts[0]
    return {"system": 0, "browser": 1}.get(folder, 2 if slow else 3)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """A test that commits is slow, because every table is emptied after it."""
    for item in items:
        commits = any(mark.kwargs.get("transaction") for mark in item.iter_markers("django_db"))
        if commits or "transactional_db" in item.fixturenames:
            item.add_marker("slow")
    yield
    items.sort(key=turn_of_file)
    # What is loaded by now lasts to the end, so no collection need look at it again.
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Each test has draws of its own. Set ADJUDICA_TEST_SEED to try others."""
    with seeded_chance(item.nodeid + os.environ.get("ADJUDICA_TEST_SEED", "")):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No test may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def reference_data():
    folder = Path(os.environ.get("ADJUDICA_REFERENCE_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"No reference data in {folder}: set ADJUDICA_REFERENCE_DATA")
    return folder.resolve()


@pytest.fixture(scope="session")
def site_template(tmp_path_factory):
    """Gives the home, or the database's URL, of a site that the first worker to ask prepares for this run alone."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base

    def made_once(name, prepare, on_postgresql=False):
        with (shared / f"{name}.made").open("a+") as record:
            locks.lock(record, locks.LOCK_EX)
            record.seek(0)
            if not (made := record.read()):
                site = Site(tmp_path_factory.mktemp(name))
                if on_postgresql:
                    empty = urlsplit(POSTGRESQL)._replace(path="/template1").geturl()
                    site.env["ADJUDICA_DATABASE_URL"] = copy_database(empty)
                prepare(site)
                record.write(made := site.env["ADJUDICA_DATABASE_URL"] or str(site.home))
        return made if on_postgresql else Path(made)

    return made_once


def digest_of_migrations():
    digest = hashlib.sha256(django.__version__.encode())
    for path in sorted(ROOT.glob("*/migrations/*.py")):
        digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()[:16]


@pytest.fixture(scope="session")
def django_db_modify_db_settings(site_template, pytestconfig):
    """Each worker's database is a copy of one that went through every migration in turn.

    That takes longer than most test files do, so SQLite's is kept in pytest's cache until a migration changes.
    """
    test = connection.settings_dict["TEST"]
    if POSTGRESQL:
        test["NAME"] = urlsplit(copy_database(site_template("tests", Site.migrate, on_postgresql=True))).path[1:]
        return
    kept = pytestconfig.cache.mkdir("migrated") / f"{digest_of_migrations()}.sqlite3"
    if not kept.exists():
        made = site_template("tests", Site.migrate) / "adjudica.sqlite3"
        Path(shutil.copy(made, kept.with_suffix(f".{os.getpid()}"))).replace(kept)
    shutil.copy(kept, test["NAME"])


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    """The database gets the triggers that opening a site makes."""
    with django_db_blocker.unblock():
        watch_tables()


@pytest.fixture(scope="session")
def django_db_keepdb():
    """Django is to use that copy, which is new in each run."""
    return True


@pytest.fixture(scope="session")
def migrated_home(site_template):
    return site_template("home", lambda site: site.python("pass"))


@pytest.fixture(scope="session")
def migrated_database(site_template):
    return site_template("database", lambda site: site.python("pass"), on_postgresql=True)


def empty_site(folder, request):
    site = Site(folder)
    if POSTGRESQL:
        site.home.mkdir()
        site.env["ADJUDICA_DATABASE_URL"] = copy_database(request.getfixturevalue("migrated_database"))
    else:
        shutil.copytree(request.getfixturevalue("migrated_home"), site.home)
    return site


@pytest.fixture
def site(tmp_path, request):
    """An empty site of its own, on the kind of database that this pass tests, driven through real processes."""
    site = empty_site(tmp_path, request)
    yield site
    site.stop()


@pytest.fixture(scope="class")
def class_site(tmp_path_factory, request):
    """A `site` for a class whose tests only read what is slow to put there."""
    site = empty_site(tmp_path_factory.mktemp("site"), request)
    yield site
    site.stop()


@pytest.fixture(scope="class")
def class_db(django_db_setup, django_db_blocker):
    """Lets a fixture store rows once for a whole class of tests. Each test's own changes are still rolled back."""
    with django_db_blocker.unblock(), transaction.atomic():
        yield
        transaction.set_rollback(True)


@pytest.fixture
def cli(db):
    """Runs a command in this process, on the test database: `cli("agreement", "answers", "--json")`."""
    return run_command
