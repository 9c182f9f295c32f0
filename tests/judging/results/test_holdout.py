import csv
import json
from collections import Counter

import pytest

from judging.models import HoldoutEvaluation, Run
from labeller.accounts.tokens import issue_token
from labeller.models import Event, Item, Project
from tests.builders import client_of, make_member
from tests.judged import built_in, run_judge

pytestmark = pytest.mark.django_db(transaction=True)
PAGE = "/p/answers/judges/holdout/"


@pytest.fixture
def load(cli, tmp_path):
    """Import rows numbered so: four to a question, a quarter of them FAIL."""

    def load(numbers=range(80), split=None, project="answers"):
        rows = [
            {"id": f"r{n}", "question": f"Question {n // 4}?", "answer": f"Answer {n}"}
            | {"gold": "FAIL" if n % 8 < 2 else "PASS"}
            | ({"split": split(n)} if split else {})
            for n in numbers
        ]
        with (tmp_path / "rows.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        cli("import", project, tmp_path / "rows.csv")
        return Item.objects.filter(project__slug=project).first().project

    return load


def held(project="answers"):
    return {
        int(key[1:])
        for key in Item.objects.filter(project__slug=project, split="holdout").values_list("key", flat=True)
    }


def reader(project, role="owner"):
    member = make_member(project, role, role)
    member.labels = False
    member.save()
    client = client_of(member)
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {issue_token(user=member.user)}"
    return client


def figures(cli, *command):
    return json.loads(cli(*command, "--json").stdout)


def test_a_draw_keeps_groups_whole_and_labels_balanced_whatever_the_order_of_rows(cli, load):
    load(), load(range(79, -1, -1), project="reversed"), load(project="reseeded")
    assert "Held out: 24 items (30%)" in cli("split", "answers", "--holdout", "0.3").stdout
    sides = Counter(Project.objects.get(slug="answers").dimension.items.values_list("split", "gold"))
    assert sides == {("holdout", "PASS"): 18, ("holdout", "FAIL"): 6, ("dev", "PASS"): 42, ("dev", "FAIL"): 14}
    assert set(Counter(n // 4 for n in held()).values()) == {4}
    cli("split", "reversed", "--holdout", "30%")
    cli("split", "reseeded", "--holdout", "0.3", "--seed", 7)
    assert held() == held("reversed") != held("reseeded")


@pytest.mark.parametrize("share", ["0", "1", "30", "nan", "a third", "-0.2", "0.001", "0.999"])
def test_a_share_that_cannot_work_is_explained_and_changes_nothing(cli, load, share):
    load()
    assert "share" in cli("split", "answers", "--holdout", share, code=2).stderr
    assert not Item.objects.exclude(split="").exists()


def test_a_redraw_needs_its_flag_is_logged_and_keeps_the_looks(cli, load):
    run_judge(built_in(load(), "mock-clean"))
    cli("split", "answers", "--holdout", "0.3")
    first, look = held(), ("report", "answers", "--judge", "mock-clean", "--split", "holdout")
    assert figures(cli, *look)["holdout_looks"] == 1
    assert "Nothing changed" in cli("split", "answers", "--holdout", "30%").stderr
    assert "--redraw" in cli("split", "answers", "--holdout", "0.5", code=2).stderr
    assert held() == first
    assert figures(cli, "split", "answers", "--holdout", "0.3", "--redraw")["looks"]["count"] == 1
    assert held() != first
    assert Event.objects.latest("pk").action == "redrew the hold-out"
    again = figures(cli, *look)
    assert again["holdout_looks"] == 2
    assert "redrawn once" in again["warnings"][0]


@pytest.mark.parametrize("names", [("Test", "train"), ("hold-out", "dev"), ("Held out", ""), ("holdout", "validation")])
def test_a_files_split_column_is_honoured(cli, load, names):
    load(split=lambda n: names[n >= 16])
    assert "split column" in cli("split", "answers", "--holdout", "0.5").stderr
    assert held() == set(range(16))
    assert Item.objects.filter(split="dev").count() == 64


def test_a_column_that_divides_nothing_or_means_nothing_is_not_taken_for_a_holdout(cli, load):
    load(split=lambda n: "test"), load(split=lambda n: f"fold{n % 2}", project="folds")
    assert figures(cli, "run", "answers", "--judge", "keyword")["items"] == 80
    assert figures(cli, "split", "answers", "--holdout", "0.3")["holdout"] == 24
    assert "'fold0'" in cli("split", "folds", "--holdout", "0.3", code=2).stderr
    assert figures(cli, "split", "folds", "--holdout", "0.3", "--redraw")["looks"]["redraws"] == 0


def test_a_column_that_divides_a_group_gets_a_warning(cli, load):
    load(split=lambda n: "test" if n < 6 else "train")
    assert "divides 1 group" in cli("split", "answers").stderr


def test_items_imported_later_follow_their_file_then_their_group_then_dev(cli, load):
    load([n for n in range(80) if n % 4])
    cli("split", "answers", "--holdout", "0.3")
    before = held()
    load(range(88), split=lambda n: "test" if n >= 84 else "")
    assert held() == before | {n - n % 4 for n in before} | {84, 85, 86, 87}
    assert set(Item.objects.values_list("split", flat=True)) == {"dev", "holdout"}


def test_everything_defaults_to_dev_even_for_an_older_run_and_takes_no_look(cli, load):
    project = load()
    old, client = run_judge(built_in(project, "mock-clean")), reader(project)
    cli("split", "answers", "--holdout", "0.3")
    report = figures(cli, "report", "answers", "--judge", "mock-clean")
    assert (report["run"], report["split"], report["kappa"]["n"], report["holdout_looks"]) == (old.pk, "dev", 56, None)
    assert figures(cli, "compare", "answers")["items"] == 56
    assert client.get("/api/v1/projects/answers/gate/?judge=mock-clean").json()["lines"][0]["figure"]["n"] == 56
    assert len(client.post(f"/p/answers/items/?run={old.pk}", follow=True).context["page"].listed.item_ids) == 56
    assert "Simulated" not in client.get(f"/p/answers/items/{Item.objects.filter(split='holdout')[0].pk}/").text
    assert "Simulated" in client.get(f"/p/answers/items/{Item.objects.filter(split='dev')[0].pk}/").text

    cli("run", "answers", "--judge", "keyword")
    client.post("/p/answers/judges/use/", {"name": "mock-first"})
    client.post("/api/v1/projects/answers/runs/", {"judge": "mock-wordy"}, "application/json")
    client.post(f"/p/answers/judges/{old.version.judge_id}/")
    assert [(run.split, run.calls.count()) for run in Run.objects.exclude(pk=old.pk)] == [("dev", 56)] * 4
    client.post("/api/v1/projects/answers/reviews/", {"run": old.pk, "audit": 80}, "application/json")
    assert set(project.cases.values_list("item__split", flat=True)) == {"dev"}
    assert not HoldoutEvaluation.objects.exists()


@pytest.mark.parametrize(
    "way",
    [
        "/p/answers/judges/runs/{run}/?split=holdout",
        "/p/answers/judges/runs/{run}/?split=hold-out&format=json",
        "/p/answers/judges/compare/?split=holdout",
        "/p/answers/items/?run={run}&split=holdout&differs=1",
        "/api/v1/projects/answers/gate/?run={run}&split=holdout",
        "report answers --run {run} --split test",
        "compare answers --split holdout",
        "export answers verdicts",
    ],
)
def test_every_way_of_looking_counts_once_and_says_so(cli, load, way):
    project = load()
    way, client = way.format(run=run_judge(built_in(project, "mock-clean")).pk), reader(project)
    cli("split", "answers", "--holdout", "0.3")
    for _ in range(2):
        shown = client.get(way).text if way.startswith("/") else cli(*way.split()).output
        assert "1 hold-out evaluation" in shown or json.loads(shown)["holdout_looks"] == 1
    assert HoldoutEvaluation.objects.count() == 1


def test_the_page_draws_runs_on_and_lists_the_holdout(load):
    project = load()
    owner, version = reader(project), built_in(project, "keyword")
    assert "such as 0.3 or 30%" in owner.post(PAGE, {"share": "lots"}).text
    assert reader(project, "adjudicator").post(PAGE, {"share": "30%"}).status_code == 403
    assert "Nobody has looked" in owner.post(PAGE, {"share": "30%"}, follow=True).text
    assert "already" in owner.post(PAGE, {"share": "50%"}).text
    owner.post(f"/p/answers/judges/{version.judge_id}/?split=holdout")
    run = run_judge(version, split="holdout")
    assert (Run.objects.get(), run.calls.count()) == (run, 24)
    assert "1 hold-out evaluation" in owner.get(f"/p/answers/judges/runs/{run.pk}/").text
    assert f"keyword v1, run {run.pk}" in owner.get(PAGE).text


def test_a_look_at_a_panel_is_a_look_at_each_member_not_seen_before(cli, load):
    load()
    cli("split", "answers", "--holdout", "0.3")
    assert figures(cli, "run", "answers", "--judge", "keyword", "--split", "holdout")["holdout_looks"] == 1
    cli("judge", "panel", "answers", "both", "--of", "keyword", "--of", "mock-clean")
    assert figures(cli, "run", "answers", "--judge", "both", "--split", "holdout")["holdout_looks"] == 3
