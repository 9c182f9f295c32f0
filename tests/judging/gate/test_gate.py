import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from adjudica.demo.projects import fill_other_projects, make_projects
from judging.gate.checks import gate_of
from judging.gate.result import Check
from judging.judges.ready import BUILT_INS
from judging.judges.versions import save_judge
from judging.kinds.mock import ANSWER_KEY_COLUMN
from judging.report.summary import summarise
from judging.results.scores import Scores
from judging.review.rounds import open_review
from labeller.items.cases import open_cases
from labeller.items.exposure import reveal
from labeller.models import Member
from labeller.queues.adjudication import rule, rule_directly
from labeller.queues.review_queue import next_case
from metrics.figure import Figure
from tests.builders import answer, make_member, make_project
from tests.judged import run_judge
from tests.judging.made_runs import blockers_of, printed, scene
from tests.pages import numbers_in

pytestmark = pytest.mark.django_db
RIGHT = [(5, "A", ("A", "A")), (5, "B", ("B", "B"))]
ENOUGH = RIGHT * 3
DISPUTED = {"labels": {"one": "A", "two": "B"}}
SEEDS = 5


def test_a_judge_passes_with_lines_that_do_not_apply_skipped(cli):
    scene(make_project(), *ENOUGH)
    gate = printed(cli, "gate")
    assert {line["name"]: line["verdict"] for line in gate["lines"]} == {
        "kappa": "passed",
        "flip_rate": "passed",
        "first_slot": "passed",
        "trap_rate": "not measured",
        "invalid_rate": "passed",
    }
    assert printed(cli, "gate", "--confident", code=3)["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("rows", "state", "code", "title", "figures"),
    [
        ([*RIGHT, (1, "A", ("A", ""))], "running", 4, "Unfinished run", [1, 11]),
        ([(5, "A", ("B", "B")), (5, "B", ("A", ""))], "running", 4, "Unfinished run", [5, 10]),
        ([*RIGHT, (1, "A", ("A", "failed"))], "finished", 4, "Failed calls", [1, 11]),
        ([(5, "A", ("A", "A"))], "finished", 3, "No kappa", []),
        ([(5, "A", "A"), (5, "B", "B")], "finished", 3, "One order only", [10]),
        ([(5, "A", "B"), (5, "B", "A")], "finished", 1, "One order only", [10]),
        ([*RIGHT, (1, "", ("A", "A"), DISPUTED)], "finished", 3, "Unresolved conflicts", [1, 11, 5]),
    ],
)
def test_some_runs_never_pass(cli, rows, state, code, title, figures):
    run = scene(make_project(), *rows, state=state)
    obstacle = printed(cli, "gate", code=code)["obstacles"][0]
    assert (obstacle, numbers_in(obstacle)) == (blockers_of(run.pk)[title], figures)
    cli("compare", "answers", "--gate", code=code)


def test_conflicts_on_exactly_a_twentieth_of_the_items_are_allowed(cli):
    scene(make_project(), *ENOUGH, (8, "A", ("A", "A")), (2, "", ("A", "A"), DISPUTED))
    assert printed(cli, "gate")["passed"]


@pytest.mark.parametrize(
    ("figure", "plain", "confident"),
    [
        ((0.50, 0.46, 0.54), "passed", "passed"),
        ((0.55, 0.50, 0.60), "passed", "inconclusive"),
        ((0.50, 0.36, 0.64), "passed", "inconclusive"),
        ((0.50, 0.40, 0.70), "passed", "inconclusive"),
        ((0.43, 0.38, 0.48), "failed", "inconclusive"),
        ((0.30, 0.20, 0.44), "failed", "failed"),
        ((0.70, 0.56, 0.80), "failed", "failed"),
    ],
)
def test_a_line_is_judged_on_its_estimate_or_its_whole_interval(figure, plain, confident):
    line = Check("first_slot", "First position", Figure(*figure, n=100), least=0.45, most=0.55)
    assert (line.verdict(confident=False), line.verdict(confident=True)) == (plain, confident)


def test_a_narrow_miss_is_not_rounded_onto_its_bar():
    assert Check("kappa", "Kappa", Figure(0.5981, 0.5, 0.7, 100), least=0.6, style="decimal").value == "0.5981"


def test_bars_are_set_from_the_command_line(cli):
    scene(make_project(), *RIGHT * 5, (15, "A", ("A", "B")))
    assert "shown first" in printed(cli, "gate", code=1)["summary"]
    cli("bars", "answers", "--set", "flip-rate=off", "--set", "first_slot=15%", "--set", "kappa=0,55")
    assert [line["least"] for line in printed(cli, "gate")["lines"]] == [0.55, 0.35, None, None]
    assert printed(cli, "bars", "--reset", judge=None)["bars"]["flip_rate"] == 0.2
    cli("gate", "answers", "--judge", "judge", code=1)


def test_a_bar_on_the_gap_fails_a_judge_worse_than_the_people(cli):
    rows = [
        (n, "", said, {"labels": {"one": truth, "two": truth}})
        for n, truth, said in ((18, "PASS", "PASS"), (18, "FAIL", "FAIL"), (4, "FAIL", "PASS"))
    ]
    scene(make_project(kind="single"), *rows)
    cli("gate", "answers", "--judge", "judge")
    cli("bars", "answers", "--set", "ceiling_gap=-0.1")
    assert "falls short of your annotators" in printed(cli, "gate", code=1)["summary"]


@pytest.mark.parametrize(
    "option", ["--set=flip_rate=20", "--set=kappa=off", "--set=kappa=nan", "--set=speed=1", "--defect=a=b"]
)
def test_a_bad_bar_changes_nothing(cli, option):
    make_project()
    cli("bars", "answers", "--set", "trap_rate=0.1", option, code=2)
    assert printed(cli, "bars", judge=None)["bars"]["trap_rate"] == 0.25


def test_ci_files_keep_a_users_text_as_text(cli, tmp_path):
    odd = {"defect": "a|b\n<img src=x> [x](y) \x00"}
    scene(make_project(kind="single"), (15, "PASS", "PASS"), (15, "FAIL", "FAIL"), (1, "FAIL", "PASS", odd))
    xml, markdown = tmp_path / "new" / "gate.xml", tmp_path / "gate.md"
    cli("gate", "answers", "--judge", "judge", "--junit", xml, "--markdown", markdown, code=1)
    suites = ElementTree.parse(xml).getroot()
    assert [suites.get(total) for total in ("tests", "failures", "errors", "skipped")] == ["4", "1", "0", "0"]
    assert "<img src=x>" in suites.find(".//failure/..").get("name")
    assert r"| Catches “a\|b \<img src=x\> \[x\](y)  ” | 0% |" in markdown.read_text(encoding="utf-8")


def test_the_gate_names_the_kappa_that_it_used(cli):
    project = make_project(kind="single")
    run = scene(project, (6, "PASS", "PASS"), (6, "FAIL", "FAIL"), (3, "PASS", "FAIL"), (3, "FAIL", "PASS"))
    owner, wrong = make_member(project, "owner", "owner"), list(project.items.order_by("pk")[12:])
    reveal(member=owner, items=project.items.all())
    for item in wrong[:3]:
        rule_directly(
            member=owner,
            dimension=owner.project.dimension,
            item=item,
            outcome="corrected",
            value="FAIL",
            reason="The judge is right.",
        )
    rule_directly(member=owner, dimension=owner.project.dimension, item=wrong[3], outcome="excluded", reason="Unclear.")

    gate = printed(cli, "gate", code=1)
    assert (gate["kappa_used"], gate["optimistic"]) == ("kappa_original_gold", True)
    assert (gate["lines"][0]["figure"]["value"], gate["lines"][0]["figure"]["n"]) == (pytest.approx(1 / 3), 18)

    open_review(run=run)
    while assignment := next_case(member=owner):
        answer(owner, assignment, "PASS" if assignment.item.position % 2 else "FAIL")
        if open_cases(project).filter(pk=assignment.case_id).exists():
            rule(member=owner, case_id=assignment.case_id, outcome="stands")
    report = printed(cli, "report")
    assert report["kappa_audited"]["value"] < report["kappa_original_gold"]["value"] < report["kappa"]["value"]
    assert printed(cli, "gate", code=1)["lines"][0]["figure"] == report["kappa_audited"]
    html_summary = cli("summary", "answers").stdout.partition("Before and after review")[2]
    kappas = [f"{report[name]['value']:.2f}" for name in ("kappa_original_gold", "kappa", "kappa_audited")]
    assert re.findall(r">(\d\.\d\d)</td>", html_summary) == kappas
    assert (
        "blind labels of owner, who had labelled or seen 17 of"
        in cli("report", "answers", "--judge", "judge", "--full").stdout
    )


@pytest.mark.django_db(transaction=True)
def test_on_the_demo_the_clean_mock_passes_and_each_flawed_one_fails_on_its_own_line():
    make_projects()
    fill_other_projects()
    owner = Member.objects.get(project__kind="pair", role="owner")
    project, tally = owner.project, Counter()
    while assignment := next_case(member=owner):
        truth = assignment.item.meta[ANSWER_KEY_COLUMN]
        answer(owner, assignment, truth)
        rule(member=owner, case_id=assignment.case_id, outcome="corrected", value=truth)
    expected = {
        "mock-clean": (None, "passes the gate"),
        "mock-first": ("first_slot", "favours the answer shown first"),
        "mock-wordy": ("trap_rate", "favours the longer answer"),
    }
    for name, (own_line, finding) in expected.items():
        for seed in range(SEEDS):
            parameters = BUILT_INS[name].options | {"seed": seed}
            run = run_judge(save_judge(project=project, name=name, kind="mock", options=parameters), fresh=True)
            gate = gate_of(scores := Scores(run))
            right = own_line in [line.name for line in gate.failures] if own_line else gate.verdict == "passed"
            tally[name] += right and finding in str(summarise(scores, gate))
    assert all(tally[name] >= 0.8 * SEEDS for name in expected), tally
