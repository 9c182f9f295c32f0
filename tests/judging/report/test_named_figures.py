"""Each figure says which labels it is on, and showing one reveals and counts no more than it must."""

import json
import re

import pytest

from judging.models import HoldoutEvaluation
from judging.results.scores import Scores
from judging.review.rounds import open_review
from judging.selection import select
from labeller.items.cases import open_cases
from labeller.models import Item
from labeller.projects.rubrics import RubricText, relabel
from labeller.queues.adjudication import rule
from labeller.queues.review_queue import next_case
from tests.builders import answer, client_of, make_item, make_member, make_project, standing_of
from tests.judged import built_in, run_judge
from tests.judging.gate.test_sound_gate import RIGHT, disagreements, overrule, table
from tests.judging.made_runs import make_run, printed, scene
from tests.pages import shows

pytestmark = [pytest.mark.django_db, pytest.mark.sqlite]


def page(owner, run, ending=""):
    return client_of(owner).get(f"/p/answers/judges/runs/{run.pk}/{ending}")


def test_the_summary_the_first_card_and_the_list_of_judges_give_one_kappa_by_name():
    run = table(15, 5, 5, 15)
    owner = overrule(run, disagreements(run)[:2])
    report = page(owner, run).context
    first, *_, last = report["figures"]
    assert (first.title, first.figure.value) == ("Kappa on original gold", 0.5)
    assert (last.title, last.figure.value, last.note) == ("FAILs caught", 0.75, "20 items, original gold")
    assert f"{first.title.lower()} of 0.50" in str(report["report"].summary)
    assert shows(page(owner, run, "kappa/"), f"{first.title}</span> <b>0.50")

    open_review(run=run)
    while assignment := next_case(member=owner):
        answer(owner, assignment, "FAIL" if assignment.item.position < 2 else standing_of(assignment.item).gold)
        if open_cases(run.project).filter(pk=assignment.case_id).exists():
            rule(member=owner, case_id=assignment.case_id, outcome="stands")
    report = page(owner, run).context
    first = report["figures"][0]
    assert first.title == "Audited kappa"
    assert first.figure.value < report["report"].scores.against.kappa.value
    assert f"{first.title.lower()} of {first.figure.value:.2f}" in str(report["report"].summary)
    assert shows(page(owner, run, "kappa/"), f"{first.title}</span> <b>{first.figure.value:.2f}")


def test_a_judge_does_not_win_a_comparison_by_the_corrections_that_it_prompted(cli):
    run = table(15, 5, 5, 15)
    items = list(run.project.items.order_by("pk"))
    better = make_run(
        run.project, {item: standing_of(item).gold for item in items[1:]} | {items[0]: "FAIL"}, name="better"
    )
    owner = overrule(run, disagreements(run)[:8])
    found = printed(cli, "compare", judge=None)
    assert [(one["judge"], one["kappa_original_gold"]["value"]) for one in found["judges"]] == [
        ("better", 0.95),
        ("judge", 0.5),
    ]
    assert found["judges"][0]["kappa"]["value"] < found["judges"][1]["kappa"]["value"]
    assert (found["kappa_used"], found["differences"][0]["only_first_right"]) == ("kappa_original_gold", 10)
    assert "better v1 agrees best with original gold" in found["summary"]
    cards = client_of(owner).get("/p/answers/judges/compare/").context["cards"]
    link = cards[-1].tables[0].rows[0][4].url
    query = dict(re.findall(r"[?&](\w+)=([^&]+)", link.replace("%2C", ",")))
    assert (query["run"], Item.objects.filter(select(run.project.dimension, query).filter).count()) == (
        str(better.pk),
        10,
    )


@pytest.mark.parametrize(("rows", "code"), [(RIGHT, 0), (RIGHT[:1], 3), ([*RIGHT, (15, "FAIL", "PASS")], 1)])
def test_a_simulated_judge_is_never_called_usable(cli, rows, code):
    scene(make_project(kind="single"), *rows, kind="mock")
    summary = printed(cli, "gate", code=code)["summary"]
    assert "simulated judge" in summary
    assert not re.search("can be used|ready to use|a person", summary)


def test_a_comparison_does_not_open_with_a_simulated_winner(cli):
    run = table(15, 5, 5, 15)
    make_run(run.project, {item: standing_of(item).gold for item in run.project.items.all()}, name="mock", kind="mock")
    assert "not simulated, judge v1 agrees best" in printed(cli, "compare", judge=None)["summary"]


def test_a_report_and_its_gate_say_what_the_prompt_leaves_out(cli):
    project = make_project(kind="single")
    make_item(project, gold_value="PASS")
    options = ("--model", "m", "--base-url", "http://127.0.0.1:9/v1", "--prompt", "Is this right? {{answer}}")
    cli("judge", "add", "answers", "judge", *options)
    scene(project, *RIGHT, kind="model")
    for command in ("report", "gate"):
        assert any("leaves out the question" in warning for warning in printed(cli, command)["warnings"])


@pytest.fixture
def held_out(cli):
    project = make_project(kind="single")
    for number in range(8):
        make_item(project, gold_value=("PASS", "FAIL")[number % 2], split=("dev", "holdout")[number // 4])
    return project


@pytest.mark.django_db(transaction=True)
def test_five_judges_compared_on_the_holdout_are_five_looks(cli, held_out):
    three = ("mock-clean", "mock-first", "keyword")
    cli("judge", "panel", "answers", "panel", *(f"--of={name}" for name in three))
    cli("judge", "cascade", "answers", "cascade", *(f"--of={name}" for name in three[:2]))
    for name in (*three, "panel", "cascade"):
        run_judge(built_in(held_out, name), split="holdout")
    assert not HoldoutEvaluation.objects.exists()
    for _ in range(2):
        found = printed(cli, "compare", "--split", "holdout", judge=None)
        assert [one["holdout_looks"] for one in found["judges"]] == [5] * 5
        assert printed(cli, "split", judge=None)["looks"]["count"] == 5


def test_nothing_is_counted_until_figures_from_the_holdout_are_shown(cli, held_out):
    run = make_run(held_out, dict.fromkeys(held_out.items.all(), "PASS"))
    client, chosen = client_of(make_member(held_out, "owner", "owner")), ("answers", "--split", "holdout")
    assert Scores(run, split="holdout").against.kappa.n == 4
    cli("report", *chosen, "--run", run.pk, "--epsilon", "7", code=2)
    cli("gate", *chosen, "--run", run.pk, "--junit", "pyproject.toml/gate.xml", code=2)
    cli("summary", *chosen, "--output", "pyproject.toml/summary.html", code=2)
    client.get(f"/p/answers/items/?run={run.pk}&split=holdout&outcome=nonsense")
    assert not HoldoutEvaluation.objects.exists()
    assert "1 hold-out evaluation" in cli("summary", *chosen).stdout
    assert HoldoutEvaluation.objects.count() == 1


@pytest.mark.parametrize(
    ("narrowed", "by_verdict"),
    [
        *((one, False) for one in ("own=1", "criterion=Kind", "review=original", "planted=passed", "planted=1")),
        *((one, True) for one in ("planted=missed", "review=audited", "own=1&differs=1", "invalid=1")),
        ("trap=either", False),
        ("trap=fell", True),
    ],
)
def test_a_list_knows_whether_verdicts_chose_it(narrowed, by_verdict):
    rubric = RubricText("Which?", criteria=[{"name": "Kind", "description": ""}])
    kind, row = ("pair", (1, "A", ("A", "A"))) if "trap" in narrowed else ("single", (1, "PASS", "PASS"))
    run = scene(make_project(kind=kind, rubric=rubric), row, call={"criteria": {"Kind": "PASS"}})
    query = dict(part.split("=") for part in narrowed.split("&"))
    assert select(run.project.dimension, {"run": str(run.pk), **query}).by_verdict == by_verdict


def test_triage_tells_nothing_of_items_that_its_reader_may_still_label():
    project = make_project(kind="single")
    member = make_member(project, "adjudicator", "adjudicator")
    agreed = {"labels": {"one": "FAIL", "two": "FAIL"}}
    secret = [make_item(project, defect="secret-flaw", meta={"topic": "secret-topic"}, **agreed) for _ in range(2)]
    plain = [make_item(project, defect="rude", meta={"topic": "sums"}, **agreed) for _ in range(2)]
    run = make_run(project, dict.fromkeys(secret, "invalid") | dict.fromkeys(plain, "PASS"))
    relabel(dimension=project.dimension, item_ids=[item.pk for item in secret])
    client, url = client_of(member), "/p/answers/review/triage/"
    for asked in ("", f"?run={run.pk}"):
        options = json.dumps(client.get(url + asked).context["filters"])
        assert ("rude" in options, "secret" in options, "invalid" in options) == (True, False, False)
    guesses = [client.get(f"{url}?run={run.pk}&defect={guess}").context for guess in ("secret-flaw", "no-such-flaw")]
    assert [(one["found"], one["hidden"]) for one in guesses] == [(0, 2), (0, 2)]
