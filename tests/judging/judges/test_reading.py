"""Reading about a ready judge, or pricing a run of it, stores nothing."""

import pytest

from judging.models import Endpoint, Judge, JudgeVersion, Run
from judging.runs.control import stop_run
from tests.adjudica.api.clients import Api
from tests.builders import client_of, make_member
from tests.judged import fruit_project
from tests.model_server import ModelServer, prefers

pytestmark = pytest.mark.django_db(transaction=True)


def test_a_ready_judge_is_stored_when_it_is_run_and_not_before(cli, monkeypatch):
    owner = make_member(fruit_project(), "owner", "owner")
    with ModelServer(prefers("ripe")) as server:
        monkeypatch.setenv("JUDGE_X_BASE_URL", server.url)
        monkeypatch.setenv("JUDGE_X_MODEL", "first")
        for name in ("x", "keyword"):
            assert "12 calls" in cli("run", "answers", "--judge", name, "--dry-run").stdout
            assert Api(owner).get(f"judges/{name}/")["version"] == 1
            cli("score", "answers", "--judge", name, "--dry-run")
            assert "no evaluation yet" in cli("report", "answers", "--judge", name, code=2).stderr
        assert (Judge.objects.count(), Endpoint.objects.count()) == (0, 0)

        cli("judge", "panel", "answers", "both", "--of", "x", "--of", "keyword")
        monkeypatch.setenv("JUDGE_X_MODEL", "second")
        for judge in Judge.objects.all():
            for page in ("", "score/"):
                assert client_of(owner).get(f"/p/answers/judges/{judge.pk}/{page}").status_code == 200
        for page in ("", "workbench/", "examples/", "history/"):
            shown = client_of(owner).get(f"/p/answers/judges/{Judge.objects.get(name='x').pk}/{page}")
            assert shown.context["version"].model == "second", page
        assert JudgeVersion.objects.count() == 3
        trial = client_of(owner).post(f"/p/answers/judges/{Judge.objects.get(name='x').pk}/trial/")
        assert (trial.status_code, Run.objects.get().version.model) == (302, "second")
        stop_run(run_id=Run.objects.get().pk)
        cli("run", "answers", "--judge", "both")
        assert ({request.body["model"] for request in server.requests}, JudgeVersion.objects.count()) == ({"second"}, 5)
