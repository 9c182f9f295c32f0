import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from tests.processes import ROOT, Site
from tests.servers import postgresql, redis_url  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks what the pass on PostgreSQL repeats. pytest-django lets no other test reach the test database."""
    for item in items:
        reaches = {"db", "transactional_db", "live_server", "django_db_setup"} & set(item.fixturenames)
        if reaches or item.get_closest_marker("django_db"):
            item.add_marker("database")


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


@pytest.fixture
def site(tmp_path, migrated_home):
    """An empty site of its own, driven through real processes."""
    site = Site(tmp_path)
    shutil.copytree(migrated_home, site.home)
    yield site
    site.stop()


@pytest.fixture
def cli(db):
    """Runs a command in this process, on the test database: `cli("agreement", "answers", "--json")`."""
    from click.testing import CliRunner

    from adjudica.cli import main

    def run(*args, code=0):
        result = CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
