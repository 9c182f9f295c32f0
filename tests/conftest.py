import gc
import os
import shutil
import signal
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from hypothesis import settings

from tests.processes import ROOT, Site
from tests.servers import copy_database, postgresql, redis_server, redis_url  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
# With Django, pandas and the SDK loaded, collecting at the usual pace is a fair part of the suite's time.
gc.set_threshold(50_000)
# A suite started in the background ignores Ctrl-C, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

POSTGRESQL = os.environ.get("ADJUDICA_TEST_DATABASE_URL")
# What can differ on PostgreSQL: locks, raw SQL, stored text and JSON, the order of rows, and every page's queries.
REPEATED = {
    *("test_queue", "test_gold_rule", "test_ratings", "test_rounds_again", "test_imports", "test_export_alone"),
    *("test_round_trip", "test_copying", "test_one_person", "test_erasure", "test_items", "test_routes"),
    *("test_awkward_input", "test_runs", "test_batches", "test_scoring", "test_selection", "test_cache"),
    *("test_reviews", "test_schedules", "test_inbox", "test_routine", "test_any_order", "test_ensembles"),
    *("test_failure_modes", "test_slices", "test_search", "test_jobs"),
}
# Of those with real processes. test_team and test_backup start a PostgreSQL of their own in the first pass.
REPEATED_SYSTEM = {"test_crowd", "test_releases", "test_importing", "test_runs", "test_schedules"}
# `--brief` leaves out the tests whose ids hold one of these, so that CI ends within 15 minutes on two cores.
LONG = (
    *("test_coverage.py", "test_benchmarks.py", "test_any_order.py", "test_ci_job.py", "test_score_consistency.py"),
    *("same_json[pair]", "happen_once[redis]", "a_damaged_file_is_refused_and", "labelling_goes_on_during_a_backup"),
    *("files_are_the_owners_alone", "takes_200_browsers", "a_worker_that_is_stopped_hands", "moving_a_site"),
    *(
        "follow_the_model[1]",
        "follow_the_model[2]",
        "follow_the_model[3]",
        "as_they_were[xlsx]",
        "as_they_were[parquet]",
    ),
    *("0.1.0-key.backup", "a_cascade_an_example_a_threshold", "test_released_chats.py", "ctrl_c_keeps_the_calls"),
    *("a_task_delivered_twice", "a_site_moves_to_postgresql", "each_use[panel-pair]", "each_use[cascade-single]"),
)
# The pass on PostgreSQL has these.
LONG_ON_SQLITE = (
    "each_route_lets_in_its_role",
    "api/test_awkward_input.py",
    "system/test_crowd.py",
    "as_they_were[jsonl]",
)
LONG_ON_POSTGRESQL = (
    *("system/test_runs.py", "system/test_importing.py", "test_schedules.py", "test_ensembles.py", "test_batches.py"),
    *("test_reviews.py", "test_selection.py", "a_small_site_of_release", "test_search.py"),
    *("pages/test_items.py", "runs/test_runs.py", "a_new_site_has_the_tables"),
)
# Sweeps over many inputs, and tests that wait on retries and timers.
SLOW = {
    *("test_any_history", "test_any_order", "test_awkward_input", "test_coverage", "test_properties", "test_reviews"),
    *("test_round_trip", "test_batches", "test_health", "test_runs", "test_schedules", "test_vendor_habits"),
}
# pytest-django lets no test reach the test database without one of these, or its marker.
DATABASE_FIXTURES = {"db", "transactional_db", "live_server", "django_db_setup", "site"}


def pytest_addoption(parser):
    parser.addoption("--brief", action="store_true", help="Leave out the long tests that tests/conftest.py lists.")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """Mark what PostgreSQL repeats and what is slow, and start the long tests first."""
    if config.getoption("brief"):
        long = (*LONG, *(LONG_ON_POSTGRESQL if POSTGRESQL else LONG_ON_SQLITE))
        left_out = [item for item in items if any(part in item.nodeid for part in long)]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]
    for item in items:
        fixtures = set(item.fixturenames)
        reaches = fixtures & DATABASE_FIXTURES or item.get_closest_marker("django_db")
        can_differ = item.path.stem in {"system": REPEATED_SYSTEM, "browser": ()}.get(item.path.parent.name, REPEATED)
        if reaches and can_differ and "postgresql" not in fixtures and not item.get_closest_marker("sqlite"):
            item.add_marker("database")
        # Such a test commits for its threads, and empties every table afterwards.
        commits = any(mark.kwargs.get("transaction") for mark in item.iter_markers("django_db"))
        commits |= "transactional_db" in fixtures
        if commits or item.path.stem in SLOW or item.path.parent.name in ("system", "browser"):
            item.add_marker("slow")
    yield
    items.sort(key=lambda item: item.path.parent.name != "system")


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
def migrated_home(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("migrated"))
    site.python("pass")
    return site.home


@pytest.fixture(scope="session")
def migrated_database(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("migrated"))
    site.env["ADJUDICA_DATABASE_URL"] = copy_database(urlsplit(POSTGRESQL)._replace(path="/template1").geturl())
    site.python("pass")
    return site.env["ADJUDICA_DATABASE_URL"]


@pytest.fixture
def site(tmp_path, request):
    """An empty site of its own, on the kind of database that this pass tests, driven through real processes."""
    site = Site(tmp_path)
    if POSTGRESQL:
        site.home.mkdir()
        site.env["ADJUDICA_DATABASE_URL"] = copy_database(request.getfixturevalue("migrated_database"))
    else:
        shutil.copytree(request.getfixturevalue("migrated_home"), site.home)
    yield site
    site.stop()


@pytest.fixture
def cli(db):
    """Runs a command in this process, on the test database: `cli("agreement", "answers", "--json")`."""
    from click.testing import CliRunner

    from adjudica.cli import main

    def run(*args, code=0):
        result = CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)
        assert code in (None, result.exit_code), result.output
        return result

    return run
