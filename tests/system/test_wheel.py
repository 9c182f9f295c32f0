"""The wheel, installed as a user installs it and run far from the source."""

import re
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import distributions
from pathlib import Path

import pytest
import requests
from packaging.utils import canonicalize_name

from labeller.projects.demo import PROJECTS
from tests.processes import ROOT, Site, wait_for

pytestmark = pytest.mark.slow


def lend_requirements(packages):
    """Link the pinned requirements from this environment, and none of the tools that only the checks need."""
    pinned = set(re.findall(r"^([\w.-]+)==", (ROOT / "requirements.txt").read_text(), re.MULTILINE))
    for installed in distributions():
        if canonicalize_name(installed.name) in pinned:
            for name in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
                if not (packages / name).exists():
                    (packages / name).symlink_to(installed.locate_file(name))


def files_in(folder):
    names = [path.relative_to(ROOT).as_posix() for path in (ROOT / folder).rglob("*") if path.is_file()]
    assert names
    return names


@pytest.fixture
def installed(tmp_path):
    environment, dist, elsewhere = tmp_path / "environment", tmp_path / "dist", tmp_path / "elsewhere"
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", dist], cwd=ROOT, check=True)
    venv.create(environment, symlinks=True)
    lend_requirements(Path(sysconfig.get_path("purelib", "venv", {"base": environment})))
    elsewhere.mkdir()
    site = Site(elsewhere)
    del site.env["PYTHONPATH"], site.env["DJANGO_SETTINGS_MODULE"]
    # With no index, this fails if the wheel needs anything that requirements.txt lacks.
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    install = [*pip, "install", "--quiet", "--no-index", *dist.glob("*.whl")]
    subprocess.run(install, env=site.env, cwd=elsewhere, check=True)
    site.command = [environment / "bin/adjudica"]
    yield site
    site.stop()


def test_the_installed_demo_serves_pages_and_finishes_a_run_beside_a_users_own_metrics_module(installed):
    (installed.folder / "metrics.py").write_text("raise SystemExit('The decoy was imported')")
    server = installed.serve("demo")
    browser = requests.Session()
    link = re.search(r"owner:\s+(\S+)", server.log.read_text())[1]
    page = browser.get(link)
    slug = re.search(r'href="/p/([\w-]+)/"', page.text)[1]
    assert "The demo, in" in page.text
    assert "Gate passed" in browser.get(f"{server.url}/p/{slug}/glance/").text
    for name in files_in("static"):
        assert browser.get(f"{server.url}/{name}").content == (ROOT / name).read_bytes()
    for name in (*files_in("docs/images"), ".env.example"):
        assert browser.get(f"{server.url}/help/{name}").content == (ROOT / name).read_bytes()
    for name in ("", "docs/api.md", "CHANGELOG.md", "metrics/README.md", "benchmarks/README.md"):
        assert "<article" in browser.get(f"{server.url}/help/{name}").text

    owner = installed.value(
        "SELECT username FROM auth_user JOIN labeller_member ON user_id = auth_user.id WHERE role = 'owner'"
    )
    headers = {"Authorization": f"Bearer {installed.run('token', owner).stdout.strip()}"}
    api = f"{server.url}/api/v1/projects/{slug}"
    run = requests.post(f"{api}/runs/", json={"judge": "keyword", "fresh": True}, headers=headers).json()["run"]
    wait_for(lambda: requests.get(f"{api}/runs/{run}/", headers=headers).json()["complete"], "the run")
    assert requests.get(f"{api}/report/", {"run": run}, headers=headers).json()["items"] > 0
    judged = "SELECT COUNT(DISTINCT project_id) FROM judging_run WHERE state = 'finished'"
    wait_for(lambda: installed.value(judged) == len(PROJECTS), "the demo's other projects")
    assert "Traceback" not in server.log.read_text()
