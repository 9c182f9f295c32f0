import json

import pytest

from judging.judges.endpoints import endpoint_at
from judging.models import Endpoint
from judging.runs.chunk import work_here
from labeller.models import Ruling
from tests.adjudica.api.clients import Api, owner_of, position_of
from tests.builders import make_item, make_member, make_project
from tests.judged import built_in, fruit_project, run_judge
from tests.model_server import ModelServer

pytestmark = pytest.mark.django_db


def record(api, wrong=1):
    """A judge that is right in both orders on all but the first `wrong` of the fruit project's items."""
    rows = [
        {"id": f"item-{n}", "order": order, "verdict": "AB"[(n + (order == "BA") + (n < wrong)) % 2], "reason": "Taste"}
        for n in range(6)
        for order in ("AB", "BA")
    ]
    return api.post("verdicts/", {"judge": "logged", "rows": rows})


def test_a_model_judge_is_made_estimated_run_stopped_and_resumed(monkeypatch):
    api = owner_of(fruit_project())
    monkeypatch.setenv("STUB_KEY", "sk-secret")
    with ModelServer(
        lambda asked: json.dumps({"reason": "", "winner": "AB"["sour" in asked.part("answer_a")]})
    ) as stub:
        endpoint_at(base_url=stub.url, key_env="STUB_KEY")
        Endpoint.objects.update(name="stub")
        assert api.rows("endpoints/") == [{"name": "stub"}]
        settings = {"name": "taster", "endpoint": "stub", "model": "m", "input_price": 1, "output_price": 2}
        judge = api.post("judges/", settings, 201)
        assert not any(secret in json.dumps(judge) for secret in ("sk-secret", "STUB_KEY", stub.url))
        estimate = api.get("estimate/", judge="taster")
        assert estimate["calls"] == 12
        assert 0 < estimate["expected"] <= estimate["worst"]
        run = api.post("runs/", {"judge": "taster", "cap": 5}, 202)["run"]
        assert api.post("runs/", {"judge": "taster"}, 202)["run"] == run
        assert api.post(f"runs/{run}/cancel/")["stop"] == "cancelled"
        assert api.post(f"runs/{run}/resume/", status=202)["cap"] == 5
        work_here(run)
        assert len(stub.requests) == 12
    progress = api.get(f"runs/{run}/")
    assert (progress["state"], progress["done"], progress["complete"]) == ("finished", 12, True)
    assert api.get("report/", judge="taster")["kappa"]["value"] == 1
    assert all(row["outcome"] == row["gold"] for row in api.rows(f"runs/{run}/verdicts/", limit=4))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "m"}, "needs an endpoint"),
        ({"kind": "mock", "model": "m"}, "A mock judge has no setting model"),
        ({"kind": "mock", "dials": {"skill": 1000}}, "parameters run from"),
    ],
)
def test_a_senseless_setting_makes_no_judge(settings, message):
    api = owner_of(make_project())
    assert message in api.refusal("post", "judges/", {"name": "mine", **settings})
    assert api.rows("judges/") == []


def test_an_owner_cannot_bring_an_address_of_their_own(stub):
    api, judge = owner_of(make_project()), {"name": "mine", "model": "m"}
    assert '"base_url" is not one of' in api.refusal("post", "judges/", judge | {"base_url": stub.url})
    assert "A site administrator adds them" in api.refusal("post", "judges/", judge | {"endpoint": stub.url})
    assert (api.rows("judges/"), Endpoint.objects.count(), stub.requests) == ([], 0, [])


def test_a_change_makes_a_version_and_keeps_the_other_settings():
    api = owner_of(make_project())
    api.post("judges/", {"name": "org/mock", "kind": "mock", "dials": {"skill": 2}}, 201)
    changed, again = (api.patch("judges/org/mock/", {"dials": {"first": 1}}) for _ in range(2))
    assert (changed["version"], changed["dials"], changed["simulated"]) == (2, {"skill": 2, "first": 1}, True)
    assert changed == again == api.get("judges/org/mock/")
    assert "no settings to edit" in api.refusal("patch", "judges/mock-clean/", {"dials": {"skill": 9}})
    assert "keyword" in api.refusal("get", "judges/nobody/", status=404)


def test_reports_are_those_of_the_commands(cli):
    project = fruit_project()
    api = owner_of(project)
    assert record(api)["run"] == record(api)["run"]
    run_judge(built_in(project, "keyword"))
    api.patch("bars/", {"bars": {"kappa": 0.5, "first_slot": None}})

    def printed(*args, code=0):
        return json.loads(cli(*args, "--json", code=code).stdout)

    assert api.get("report/", judge="logged") == printed("report", "answers", "--judge", "logged")
    assert api.get("gate/", judge="logged") == printed("gate", "answers", "--judge", "logged", code=3)
    assert api.get("compare/") == printed("compare", "answers")
    assert api.get("bars/") == printed("bars", "answers")
    api.patch("bars/", {"bars": {"kappa": 0.9}})
    assert api.get("gate/", judge="logged")["verdict"] == "failed"
    assert api.refusal("get", "gate/") == "Name a judge or a run."


def test_a_pass_fail_report_fits_the_schema():
    project = make_project(kind="single")
    for number in range(40):
        label = "FAIL" if number % 2 else "PASS"
        make_item(project, defect="rude" * (number % 2), labels=dict.fromkeys(("one", "two", "three"), label))
    report = owner_of(project).get("report/", run=run_judge(built_in(project, "mock-clean")).pk)
    assert report["defect_recall"]["rude"]["n"] == 20
    assert report["alt_test"] is not None


def test_a_case_goes_from_its_blind_label_through_the_reveal_to_a_ruling():
    api = owner_of(fruit_project())
    record(api)
    opened = api.post("reviews/", {"judge": "logged", "audit": 0}, 201)
    assert (opened["round"], opened["cases"], opened["open"]) == (1, 1, 1)
    turn = api.post("cases/next/")
    assignment, reveal = turn["assignment"], f"/assignments/{turn['assignment']['assignment']}/reveal/"
    assert turn["needs_label"]
    assert "The reveal comes after that" in api.refusal("post", reveal)
    assert api.get("cases/") == {"results": [], "next": None, "concealed": 1}

    assert api.label(assignment, position_of(assignment, "sour")) == {"next": None}
    again = api.post("cases/next/")
    assert again == {"assignment": assignment | {"assignment": again["assignment"]["assignment"]}, "needs_label": False}
    assert [(case["reason"], case["round"]) for case in api.rows("cases/", state="open")] == [(None, None)]
    case = api.post(reveal)
    assert api.post(f"/assignments/{again['assignment']['assignment']}/reveal/") == case
    assert (case["reason"], case["blind_label"], case["item"]["gold"]) == ("judge", "B", "A")
    assert [(verdict["outcome"], verdict["reason"]) for verdict in case["item"]["verdicts"]] == [("B", "Taste")] * 2

    rulings, correction = f"cases/{case['case']}/rulings/", {"outcome": "corrected", "value": "B"}
    ruling = api.post(rulings, correction, 201)
    assert api.post(rulings, correction, 201) == ruling
    assert api.rows("rulings/") == api.post(f"cases/{case['case']}/reveal/")["rulings"] == [ruling]
    assert (api.get("items/item-0/")["gold"], api.rows("reviews/")[0]["open"]) == ("B", 0)
    assert "supersede" in api.refusal("post", rulings, {"outcome": "excluded"})
    assert api.post(rulings, {"outcome": "excluded", "supersedes": ruling["ruling"]}, 201)["gold_after"] == ""
    api.post("cases/next/", status=204)


def test_someone_elses_blind_label_opens_neither_reveal_nor_ruling():
    project = fruit_project()
    api, other = owner_of(project), Api(make_member(project, "adjudicator", "adjudicator"))
    record(api)
    api.post("reviews/", {"judge": "logged", "audit": 0}, 201)
    other.label(other.post("next/", queue="review"), "tie")
    assert api.rows("cases/") == []  # That label can still change, or lapse and leave the case to someone else.
    (case,) = other.rows("cases/")
    api.post(f"cases/{case['case']}/reveal/", status=400)
    api.post(f"cases/{case['case']}/rulings/", {"outcome": "stands"}, 400)
    assert "another adjudicator" in api.refusal("post", "cases/next/", {"case": case["case"]})
    assert not Ruling.objects.exists()
