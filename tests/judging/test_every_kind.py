"""Each kind of judge, put to each use, on pairs and on single answers. A use works, or is refused with its cause."""

import json

import pytest

from adjudica.cli.judging.functions import load
from judging.judges.ensembles import save_ensemble
from judging.judges.functions import save_function
from judging.judges.score_rule import ScoreRule
from judging.models.kinds import kind_names
from labeller.models import Project
from tests.builders import client_of, make_item, make_member, make_project, standing_of
from tests.judged import model_judge
from tests.judging.made_runs import make_run
from tests.model_server import ModelServer, prefers

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.sqlite]
ITEMS, PRICES = 24, {"input_price": 1, "output_price": 1}
NAMES = {"mock": "mock-clean", "keyword": "keyword"}
PAID, ENSEMBLES = {"model", "panel", "cascade"}, {"panel", "cascade"}
# Each use, with the kinds that are refused it and a word of the cause.
USES = {
    "run": ("run answers --json", {"recorded"}, "cannot be run"),
    "report": ("report answers --json", set(), ""),
    "gate": ("gate answers --json", set(), ""),
    "score": ("score answers --json", set(), ""),
    "repeat": ("probe repeat answers --json", {"recorded", *ENSEMBLES}, "cannot"),
    "padding": ("probe padding answers --json", {"recorded", *ENSEMBLES}, "cannot"),
    "try": ("judge try answers NAME", {"recorded"}, "cannot"),
    "batch": ("run answers --batch --dry-run", {"recorded", "function", "mock", "keyword", *ENSEMBLES}, ""),
    "schedule": ("schedule set answers weekly", {"recorded", "function"}, "run"),
    "scheduled run": ("schedule run answers", {"recorded", "function"}, "no schedule"),
    "export": ("export answers verdicts", set(), ""),
}


@pytest.fixture
def server():
    with ModelServer(prefers("ripe")) as server:
        yield server


def words_of(command, judge):
    return (command if "NAME" in command else f"{command} --judge NAME").replace("NAME", judge).split()


def project_of(shape):
    project = make_project(kind=shape)
    for number in range(ITEMS):
        answers = [f"A ripe pear {number}", f"A sour plum {number}"][:: -1 if number % 2 else 1]
        make_item(
            project,
            question=f"Which is ripe, {number}?",
            answers=answers,
            gold_value=project.dimension.labels[number % 2],
        )
    Project.objects.update(sampling="random")
    return project


def ripe(item):
    return "ripe" in item["answer"] if "answer" in item else "AB"["ripe" in item["answer_b"]]


def make_judge(kind, project, server):
    if kind == "model":
        model_judge(project, server, kind, **PRICES)
    elif kind == "recorded":
        golds = {item: (standing_of(item).gold, standing_of(item).gold) for item in project.items.all()}
        make_run(project, golds, name=kind)
    elif kind == "function":
        code = {"function": f"{__name__}:ripe", "revision": load(f"{__name__}:ripe").revision, "importable": True}
        save_function(project=project, name=kind, rule=ScoreRule(), **code)
    elif kind in ENSEMBLES:
        members = [model_judge(project, server, name, model=name, **PRICES).judge.name for name in "xyz"]
        save_ensemble(project=project, name=kind, kind=kind, members=members)
    return NAMES.get(kind, kind)


@pytest.mark.parametrize("shape", ["pair", "single"])
@pytest.mark.parametrize("kind", kind_names())
def test_each_use(cli, server, tmp_path, kind, shape):
    project = project_of(shape)
    name, results = make_judge(kind, project, server), {}
    for use, (command, refused, cause) in USES.items():
        results[use] = result = cli(*words_of(command, name), code=None)
        # A gate that fails, or a schedule's notice of it, is a use that works.
        allowed = (2,) if kind in refused else (0, 1, 3) if use in ("gate", "scheduled run") else (0,)
        assert result.exit_code in allowed, (use, result.output)
        assert kind not in refused or cause in result.stderr, (use, result.output)

    report, gate, score = (json.loads(results[use].stdout) for use in ("report", "gate", "score"))
    assert report["kappa"] == gate["lines"][0]["figure"]
    assert report["kappa"]["n"] == score["raw"]["n"] == ITEMS
    if kind not in NAMES:
        assert (report["kappa"]["value"], gate["passed"], score["raw"]["value"]) == (1, True, 0.5)

    (path := tmp_path / "verdicts.jsonl").write_text(
        cli("export", "answers", "verdicts", "--run", report["run"]).stdout
    )
    cli("import-verdicts", "answers", path, "--judge", "again")
    assert json.loads(cli("report", "answers", "--judge", "again", "--json").stdout)["kappa"] == report["kappa"]

    owner, judge = client_of(make_member(project, "owner", "owner")), project.judges.get(name=name)
    for page in ("", "score/", "history/", "versions/"):
        assert owner.get(f"/p/answers/judges/{judge.pk}/{page}", follow=True).status_code == 200, page


@pytest.mark.parametrize("kind", sorted(PAID))
def test_each_way_to_spend_has_an_estimate_and_holds_its_cap(cli, server, kind):
    make_judge(kind, project_of("pair"), server)
    spending = [USES[use] for use in ("run", "score", "repeat", "padding", "try")]
    for words in [
        words_of(command.removesuffix(" --json"), kind) for command, refused, _ in spending if kind not in refused
    ]:
        assert "$" in cli(*words, "--dry-run").stdout, words
        cli(*words, "--cap", 0, code=4)
    cli("schedule", "set", "answers", "daily", "--judge", kind, "--cap", 0)
    cli("schedule", "run", "answers", "--judge", kind, code=4)
    assert server.requests == []
