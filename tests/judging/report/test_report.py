import json
import re

import pytest

from judging.report.preference import family_of
from labeller import gold
from labeller.gold.versions import name_version
from labeller.models import Label
from labeller.projects.rubrics import RubricText
from tests.builders import client_of, make_item, make_member, make_project
from tests.judged import built_in, fruit_project, run_judge
from tests.judging.made_runs import make_run, printed, scene
from tests.model_server import ModelServer, verdict
from tests.pages import numbers_in

pytestmark = pytest.mark.django_db
RUBRIC = RubricText("Does it pass?", criteria=[{"name": name, "description": ""} for name in ("Polite", "Correct")])


def values(report, *keys):
    return [round(report[key]["value"], 3) for key in keys]


def test_the_worked_pass_fail_example(cli):
    rude, wrong = {"defect": "rude"}, {"defect": "wrong number"}
    scene(
        make_project(kind="single"),
        (18, "PASS", "PASS"),
        (2, "PASS", "FAIL", rude),
        (7, "FAIL", "PASS", wrong),
        (2, "FAIL", "FAIL", wrong),
        (10, "FAIL", "FAIL", rude),
        (1, "FAIL", "invalid", wrong),
        (1, "FAIL", "failed", wrong),
    )
    report = printed(cli, "report")
    assert values(report, "agreement", "agreement_parsed", "kappa", "kappa_parsed") == [0.75, 0.769, 0.512, 0.535]
    assert values(report, "fail_precision", "fail_recall", "fail_recall_parsed") == [0.857, 0.6, 0.632]
    assert {name: (one["value"], one["n"]) for name, one in report["defect_recall"].items()} == {
        "rude": (1, 10),
        "wrong number": (0.2, 10),
    }
    assert report["outcomes"] == {"PASS": 25, "FAIL": 14, "inconsistent": 0, "invalid": 1, "failed": 1}
    assert all(value in report["summary"] for value in ("“wrong number”", "20%"))
    assert (report["alt_test"], report["ceiling"]["value"]) == (None, None)
    assert "fewer than 100 items (40)" in report["warnings"][0]


def test_a_judge_can_be_right_for_the_wrong_reason(cli):
    project = make_project(kind="single", rubric=RUBRIC)
    ticked = {"labels": {"one": "FAIL", "two": "FAIL"}}
    run = scene(project, (6, "PASS", "PASS"), (4, "FAIL", "FAIL", {"defect": "rude"}), (2, "", "FAIL", ticked))
    Label.objects.update(failed_criteria=["Correct"])
    run.calls.update(criteria={"Polite": "PASS", "Correct": "PASS"})
    run.calls.filter(outcome="FAIL").update(criteria={"Polite": "PASS", "Correct": "FAIL"})
    untied = printed(cli, "report")
    assert (untied["right_for_the_wrong_reason"], untied["kappa_by_criterion"]["Correct"]["n"]) == (0, 8)
    assert untied["kappa_by_criterion"]["Correct"]["value"] == 1

    cli("bars", "answers", "--defect", "Rude=polite")
    tied = printed(cli, "report")
    assert tied["right_for_the_wrong_reason"] == 4
    assert (tied["defect_recall"]["rude"]["value"], tied["defect_recall_on_criterion"]["rude"]["value"]) == (1, 0)
    assert values(tied["kappa_by_criterion"], "Polite", "Correct") == [0, 0.333]
    assert "Right for the wrong reason" in cli("report", "answers", "--judge", "judge", "--full").stdout


def test_slices_come_weakest_first(cli):
    easy, hard = {"meta": {"topic": "sums"}}, {"meta": {"topic": "sql"}}
    rows = [(5, "PASS", "PASS", easy), (5, "FAIL", "FAIL", easy), (4, "PASS", "PASS", hard), (4, "FAIL", "PASS", hard)]
    scene(make_project(kind="single"), *rows, (2, "FAIL", "PASS", {"meta": {"topic": "too few"}}))
    found = [(one["value"], one["kappa"]["value"], one["kappa"]["n"]) for one in printed(cli, "report")["slices"]]
    assert found == [("sql", 0, 8), ("sums", 1, 10)]


def test_a_judge_that_favours_its_own_family_is_found_out(cli):
    models = {"model_a": "vendor/Alpha-2-mini", "model_b": "beta-1"}
    scene(make_project(), (10, "A", ("A", "A"), models), (10, "B", ("A", "A"), models), name="alpha-3")
    report = printed(cli, "report", judge="alpha-3")
    assert report["self_preference"]["models"] == ["vendor/Alpha-2-mini"]
    assert any("vendor/Alpha-2-mini" in warning for warning in report["warnings"])
    assert report["self_preference"]["excess"]["value"] == 0.5
    assert "more often than gold does" in cli("report", "answers", "--judge", "alpha-3", "--full").stdout


@pytest.mark.parametrize("model", ["Alpha-3.5-turbo", "lab/alpha2:7b", "eu.lab.alpha-3-v1:0", "alpha3.1"])
def test_a_family_is_the_first_word_of_a_models_name(model):
    assert family_of(model) == "alpha"


def test_the_alternative_annotator_test_is_withheld_where_a_constant_judge_passes(cli):
    def said(first, second):
        return {"labels": {"one": first, "two": second}}

    rows = [(34, "", "PASS", said("PASS", "PASS")), (1, "", "PASS", said("PASS", "FAIL"))]
    scene(make_project(kind="single"), *rows, (1, "", "PASS", said("FAIL", "FAIL")))
    report = printed(cli, "report")
    assert (report["alt_test"]["winning_rate"], report["alt_test"]["passed"]) == (1, False)
    assert (report["unresolved"], report["kappa"]["n"], report["ceiling_gap"]["n"]) == (1, 35, 36)
    text = cli("report", "answers", "--judge", "judge", "--full").stdout
    assert "proves nothing here" in text
    assert "always giving that label would match about as often" in text


def test_a_run_is_scored_against_any_gold_version_or_split(cli):
    project = make_project(kind="single")
    first = scene(project, (3, "PASS", "PASS"), (2, "FAIL", "FAIL", {"split": "dev"}), (1, "FAIL", "PASS"))
    name_version(dimension=project.dimension, name="launch", by=None)
    gold.record(project.dimension, [gold.GoldChange(project.items.latest("pk").pk, "PASS", "corrected")])
    assert printed(cli, "report")["kappa"]["value"] == 1
    assert values(printed(cli, "report", "--gold-version", "launch"), "kappa") == [0.667]
    assert printed(cli, "report", "--split", "dev")["items"] == 2

    make_run(project, dict.fromkeys(project.items.all(), "PASS"), model="another")
    newest = printed(cli, "report")
    assert (newest["kappa"]["value"], newest["previous"]["kappa"]["value"]) == (0, 1)
    warning = printed(cli, "report", "--run", first.pk)["warnings"][0]
    assert ("judge" in warning, numbers_in(warning)) == (True, [1, 2])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "Name a judge"),
        ("--judge nobody", "'nobody'"),
        ("--judge keyword", "no evaluation yet"),
        ("--run 99999999999999999999", "no run"),
        ("--judge judge --split dve", "'dve'"),
        ("--judge judge --gold-version 9", "no gold version 9"),
        ("--judge judge --epsilon nan", "Epsilon lies between"),
        ("--judge judge --markdown pyproject.toml/summary.md", "cannot be written"),
    ],
)
def test_a_bad_option_is_named(cli, options, cause):
    scene(make_project(), (1, "A", "A"))
    assert cause in cli("report", "answers", *options.split(), code=2).stderr


@pytest.mark.django_db(transaction=True)
def test_run_prints_the_record_of_what_was_sent_and_paid(cli):
    project = make_project(kind="single")
    for label in ("PASS", "PASS", "FAIL", "FAIL"):
        make_item(project, gold_value=label)
    with ModelServer(lambda request: verdict("PASS")) as server:
        server.queue(f"```json\n{verdict('PASS')}\n```\x1b[2J")
        prices = ("--input-price", "1", "--output-price", "5")
        cli("judge", "add", "answers", "judge", "--model", "stub", "--base-url", server.url, *prices)
        first, again = printed(cli, "run"), printed(cli, "run")
    record = first["record"]
    assert (record["model"], record["reported_models"], record["input_tokens"]) == ("stub", ["stub-1"], 1600)
    assert record["parameters"] == {"temperature": 0, "max_tokens": 2048, "response_format": "json_schema"}
    assert (record["cost"], record["cost_per_thousand_items"]) == pytest.approx((0.002, 0.5))
    assert (again["record"]["cost"], again["record"]["cost_per_thousand_items"]) == pytest.approx((0, 0.5))
    assert first["invalid_replies"]["rescued"] == 1
    text = cli("report", "answers", "--judge", "judge", "--full").stdout
    assert "The lenient parser would read 1 of" in text
    assert "```json" in text
    assert "\x1b" not in text


def test_simulated_judges_and_annotators_say_so(cli):
    project = make_project()
    scene(project, (2, "", ("A", "A"), {"labels": {"one": "A", "two": "A"}}), kind="mock")
    project.annotators.filter(name="one").update(simulated=True)
    for command in ("report", "gate"):
        code = 3 if command == "gate" else 0
        found = printed(cli, command, code=code)
        assert (found["simulated"], found["simulated_annotators"]) == (True, ["one"])
        text = cli(command, "answers", "--judge", "judge", code=code).stdout
        assert "This judge is simulated" in text
        assert "The labels of one are simulated" in text
    assert json.loads(cli("compare", "answers", "--json").stdout)["judges"][0]["simulated"]
    assert "(simulated)" in cli("compare", "answers").stdout


def test_a_lead_that_is_clear_between_two_judges_may_be_luck_among_six(cli):
    project = make_project(kind="single")
    items = [make_item(project, gold_value=gold) for gold in ["PASS", "FAIL"] * 20]
    other = {"PASS": "FAIL", "FAIL": "PASS"}

    def add_judge(name, errors):
        golds = zip(items, ["PASS", "FAIL"] * 20, strict=True)
        make_run(
            project, {item: other[gold] if n < errors else gold for n, (item, gold) in enumerate(golds)}, name=name
        )

    def results():
        return [duel["first_is_better"] for duel in printed(cli, "compare", judge="")["differences"]]

    add_judge("best", 0)
    add_judge("second", 4)
    assert results() == [True]
    for name in "wxyz":
        add_judge(name, 4)
    assert results() == [False] * 15


def test_a_report_opens_short_and_reads_no_slices_until_asked(cli, monkeypatch):
    project = fruit_project()
    run = run_judge(built_in(project, "keyword"))
    client, url = client_of(make_member(project, "me", "owner")), f"/p/answers/judges/runs/{run.pk}/"
    assert "keyword v1" in client.get(f"{url}slices/").text
    monkeypatch.setattr("judging.report.build.slices_of", None)
    opening, more = client.get(url).text.split('id="more"')
    assert re.findall(r'class="card" id="(\w+)"', opening) == ["gate", "errors"]
    assert (opening.count("card figure"), 'id="record"' in more) == (4, True)
    text = cli("report", "answers", "--judge", "keyword").stdout
    assert re.findall(r"(?m)^[A-Z ]+$", text) == ["FIGURES", "GATE", "WHICH WAY IT ERRS"]
