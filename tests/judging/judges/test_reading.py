"""Reading about a ready judge, or pricing a run of it, stores nothing."""

import pytest

from judging.models import Endpoint, Judge, JudgeVersion, Run
from tests.adjudica.api.clients import Api
from tests.builders import client_of, make_member
from tests.judged import fruit_project
from tests.model_server import ModelServer, prefers
from tests.refusals import cause_in

pytestmark = pytest.mark.django_db


@pytest.fixture
def server(monkeypatch):
    """The environment names a judge "x" on this server, with the model "first"."""
    with ModelServer(prefers("ripe")) as server:
        monkeypatch.setenv("JUDGE_X_BASE_URL", server.url)
        monkeypatch.setenv("JUDGE_X_MODEL", "first")
        yield server


@pytest.fixture
def owner(server):
    return make_member(fruit_project(), "owner", "owner")


@pytest.fixture
def changed(cli, owner, monkeypatch):
    """The judge "x", whose model changed in the environment after it was stored as a member of a panel."""
    cli("judge", "panel", "answers", "both", "--of", "x", "--of", "keyword")
    monkeypatch.setenv("JUDGE_X_MODEL", "second")
    return Judge.objects.get(name="x")


@pytest.mark.parametrize("name", ["x", "keyword"])
def test_reading_about_a_ready_judge_stores_nothing(cli, owner, name):
    assert "12 calls" in cli("run", "answers", "--judge", name, "--dry-run").stdout
    assert Api(owner).get(f"judges/{name}/")["version"] == 1
    cli("score", "answers", "--judge", name, "--dry-run")
    assert cause_in(cli("report", "answers", "--judge", name, code=2).stderr) == "no_evaluation"
    assert (Judge.objects.count(), Endpoint.objects.count()) == (0, 0)


def test_pages_show_a_change_in_the_environment_and_store_no_version(owner, changed):
    client = client_of(owner)
    for judge in Judge.objects.all():
        for page in ("", "score/"):
            assert client.get(f"/p/answers/judges/{judge.pk}/{page}").status_code == 200
    for page in ("", "workbench/", "examples/", "history/"):
        shown = client.get(f"/p/answers/judges/{changed.pk}/{page}", follow=True)
        assert shown.context["version"].model == "second", page
    assert JudgeVersion.objects.count() == 3


def test_a_trial_stores_the_change(owner, changed):
    trial = client_of(owner).post(f"/p/answers/judges/{changed.pk}/trial/")
    assert (trial.status_code, Run.objects.get().version.model) == (302, "second")


@pytest.mark.django_db(transaction=True)
def test_a_run_of_its_panel_stores_the_change_in_both(cli, server, changed):
    cli("run", "answers", "--judge", "both")
    assert ({request.body["model"] for request in server.requests}, JudgeVersion.objects.count()) == ({"second"}, 5)
