"""A judge answers all its dimensions in one call, and is measured on each."""

import json

import pytest

from adjudica.workflows.erasure import redact_item
from judging.models import Call
from labeller.models import Item
from tests.adjudica.dimensions.rated import exported, printed, rated_project
from tests.batch_server import BatchServer
from tests.builders import client_of, make_member
from tests.judged import model_judge, run_judge
from tests.model_server import USAGE, ModelServer, error, verdict

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.sqlite]
ITEMS = 10


def truth(number):
    return {"correct": ("PASS", "FAIL")[number % 2], "tone": str(number % 5 + 1)}


def reply(values):
    return json.dumps({name: {"reason": f"On {name}.", "verdict": value} for name, value in values.items()})


def knows(request):
    return reply(truth(int(request.part("answer").split()[-1])))


@pytest.fixture
def project():
    return rated_project([{f"{name}/gold": gold for name, gold in truth(n).items()} for n in range(ITEMS)])


def kappas(report):
    return {name: one["kappa"]["value"] for name, one in report["dimensions"].items()}


def test_one_call_an_item_answers_both_and_is_paid_for_and_cached_once(cli, project):
    with ModelServer(knows) as server:
        model_judge(project, server, input_price=1, output_price=0)
        report = printed(cli, "run answers --judge model")
        assert (kappas(report), len(server.requests)) == ({"correct": 1, "tone": 1}, ITEMS)
        assert all(words in server.requests[0].text for words in ("Is it correct?", "Is it tone?"))
        assert list(server.requests[0].body["response_format"]["json_schema"]["schema"]["properties"]) == [
            "correct",
            "tone",
        ]
        rows = exported(cli, "verdicts")
        assert sum(row["cost"] or 0 for row in rows) == pytest.approx(ITEMS * USAGE["prompt_tokens"] / 1e6)
        assert {(row["dimension"], row["reason"]) for row in rows} == {("correct", "On correct."), ("tone", "On tone.")}
        assert (kappas(printed(cli, "run answers --judge model")), len(server.requests)) == (kappas(report), ITEMS)


@pytest.mark.parametrize("bad", [{"tone": "7"}, {"tone": None}, {}])
def test_a_bad_part_is_invalid_for_its_dimension_alone(cli, project, bad):
    with ModelServer(
        lambda request: reply({"correct": json.loads(knows(request))["correct"]["verdict"], **bad})
    ) as server:
        model_judge(project, server)
        cli("run", "answers", "--judge", "model", code=None)
    invalid = {(row["dimension"], row["outcome"] == "invalid") for row in exported(cli, "verdicts")}
    assert invalid == {("correct", False), ("tone", True)}
    assert kappas(printed(cli, "report answers --judge model"))["correct"] == 1


def test_a_failed_call_is_sent_again_once_for_all_its_dimensions(cli, project):
    with ModelServer(lambda request: error(422) if request.part("answer") == "Reply 5" else knows(request)) as server:
        model_judge(project, server)
        cli("run", "answers", "--judge", "model", code=None)
        assert Call.objects.filter(outcome="failed").count() == 2
        server.script, server.requests = knows, []
        assert kappas(printed(cli, "run answers --judge model")) == {"correct": 1, "tone": 1}
        assert len(server.requests) == 1


def test_a_limited_judge_is_asked_and_gated_as_if_there_were_no_other_dimension(cli, project):
    with ModelServer(lambda request: verdict(json.loads(knows(request))["tone"]["verdict"])) as server:
        cli("judge", "add", "answers", "warm", "--base-url", server.url, "--model", "m", "--dimension", "tone")
        assert kappas(printed(cli, "run answers --judge warm")) == {"tone": 1}
    assert "correct" not in server.requests[0].text.lower().replace("correctly", "")
    assert list(printed(cli, "gate answers --judge warm", code=None)["dimensions"]) == ["tone"]
    assert "correct" in cli("report", "answers", "--judge", "warm", "--dimension", "correct", code=2).stderr


def test_the_gate_is_that_of_the_worst_dimension(cli):
    rows = [{f"{name}/gold": gold for name, gold in truth(n).items()} for n in range(100)]
    project = rated_project(rows)
    with ModelServer(
        lambda request: reply(truth(n := int(request.part("answer").split()[-1])) | {"tone": "54321"[n % 5]})
    ) as server:
        model_judge(project, server)
        cli("run", "answers", "--judge", "model", code=None)
    gate = printed(cli, "gate answers --judge model", code=1)
    assert {name: one["verdict"] for name, one in gate["dimensions"].items()} == {"correct": "passed", "tone": "failed"}
    assert gate["verdict"] == "failed"
    cli("gate", "answers", "--judge", "model", "--dimension", "correct")
    cli("dimension", "retire", "answers", "tone")
    cli("dimension", "add", "answers", "safe", "--instruction", "Is it safe?")
    assert "safe" in printed(cli, "gate answers --judge model", code=3)["summary"]


def test_a_batch_answers_each_dimension(cli, project):
    with BatchServer(knows) as server:
        model_judge(project, server)
        assert kappas(printed(cli, "run answers --judge model --batch")) == {"correct": 1, "tone": 1}


@pytest.mark.parametrize("kind", ["panel", "cascade"])
def test_an_ensemble_decides_each_dimension_apart(cli, project, kind):
    def script(request):
        values = {name: part["verdict"] for name, part in json.loads(knows(request)).items()}
        return reply(values | {"a": {"tone": "?"}, "b": {}, "c": {"correct": "?"}}[request.body["model"]])

    with ModelServer(script) as server:
        for name in "abc":
            model_judge(project, server, name, model=name)
        cli("judge", kind, "answers", "all", *(f"--of={name}" for name in "abc"))
        assert kappas(printed(cli, "run answers --judge all")) == {"correct": 1, "tone": 1}
        assert len(server.requests) <= 3 * ITEMS


def test_exported_verdicts_import_again_on_their_dimensions(cli, project, tmp_path):
    with ModelServer(knows) as server:
        model_judge(project, server)
        cli("run", "answers", "--judge", "model")
    cli("export", "answers", "verdicts", "--output", tmp_path / "long.csv")
    (tmp_path / "wide.jsonl").write_text("\n".join(json.dumps({"id": f"item-{n}", **truth(n)}) for n in range(ITEMS)))
    (tmp_path / "raw.jsonl").write_text(
        "\n".join(json.dumps({"id": f"item-{n}", "reply": reply(truth(n))}) for n in range(ITEMS))
    )
    for name in ("long.csv", "wide.jsonl", "raw.jsonl"):
        cli("import-verdicts", "answers", tmp_path / name, "--judge", name[:3])
        assert kappas(printed(cli, f"report answers --judge {name[:3]}")) == {"correct": 1, "tone": 1}


def test_a_redaction_erases_the_reply_on_every_dimension(cli, project):

    with ModelServer(knows) as server:
        model_judge(project, server)
        cli("run", "answers", "--judge", "model")
    item = Item.objects.get(key="item-0")
    redact_item(item=item, by="owner")
    assert set(Call.objects.filter(item=item).values_list("reply", "reason")) <= {("", "")}
    report = printed(cli, "report answers --judge model")
    assert [one["kappa"]["n"] for one in report["dimensions"].values()] == [ITEMS - 1] * 2


def test_the_overview_gives_each_dimension_its_own_last_judge(cli, project):
    with ModelServer(lambda request: verdict("PASS" if "Is it correct?" in request.text else "3")) as server:
        for one in project.dimensions:
            run_judge(model_judge(project, server, f"of-{one.name}", limit=[one.pk]))
    client = client_of(make_member(project, "owner", "owner"))
    rows = client.get("/p/answers/").text.split("<tr")[2:4]
    assert ("of-correct v1" in rows[0], "of-tone v1" in rows[1]) == (True, True)
    assert client.get("/p/answers/judges/").text.count("Does not judge Correct") == 1
    cli("dimension", "retire", "answers", "tone")
    assert "--dimension" in cli("report", "answers", "--judge", "of-tone", code=2).stderr
