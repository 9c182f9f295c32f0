"""The scale that the page proposes or is given, and the rules under which an export's gold stands."""

import pytest
from django.urls import reverse

from labeller.importing.imports import add_rows
from labeller.importing.other_rules import SINGLE_GOLD
from labeller.models import Label, Project
from labeller.scale import NOT_APPLICABLE
from labeller.text.typed_lists import split_lines, split_list, typed_list
from tests.builders import client_of, label_next, make_member, make_project
from tests.labeller.importing.test_pages import start, sweep, upload
from tests.pages import shows

pytestmark = pytest.mark.django_db


@pytest.fixture
def client():
    return client_of(make_member(make_project(), "owner", "owner"))


def new_project_from(client, labels, header="question,answer,label:one\n"):
    rows = "".join(f'Q{place},a,"{label}"\n' for place, label in enumerate(labels))
    return upload(client, header + rows, reverse("import-new"))


def made():
    sweep()
    return Project.objects.get(slug="support-replies").dimension


@pytest.mark.parametrize(("stray", "choices", "last"), [("n/a", {}, NOT_APPLICABLE), ("?", {"?": " "}, "5")])
def test_a_stray_value_among_ratings_leaves_the_scale_in_order(client, stray, choices, last):
    start(client, new_project_from(client, [1, 2, 5, stray]), **choices)
    assert (made().labels, made().ordinal, Label.objects.latest("item").value) == (list("12345"), True, last)


def test_an_ordered_scale_starts_on_the_median_from_the_page_and_from_the_command(client, cli, tmp_path):
    start(client, new_project_from(client, [1, 2, 5]))
    (path := tmp_path / "rated.csv").write_text("question,answer,label:one,label:two\nQ,a,3,5\n")
    cli("import", "rated", path, "--labels", "1,2,3,4,5", "--ordinal")
    for dimension in (made(), Project.objects.get(slug="rated").dimension):
        assert (dimension.gold_rule, dimension.spread) == ("median", 2)
    assert dimension.states.get().gold == "4"


@pytest.mark.parametrize(
    ("rule", "rows"),
    [
        ("majority", {"1,majority,1,1,5": "1", ",,2,3,4": ""}),
        ("median", {",,1,1,5": "", "3,median,2,3,4": "3"}),
    ],
)
def test_an_export_that_declares_no_rule_keeps_its_gold_on_an_ordered_scale(cli, tmp_path, rule, rows):
    lines = "".join(f"Q{place},a,{row}\n" for place, row in enumerate(rows))
    (path := tmp_path / "items.csv").write_text(f"question,answer,gold,gold_source,label:a,label:b,label:c\n{lines}")
    cli("import", "rated", path, "--labels", "1,2,3,4,5", "--ordinal")
    dimension = Project.objects.get(slug="rated").dimension
    assert dimension.gold_rule == rule
    assert list(dimension.items.order_by("pk").values_list("gold", flat=True)) == list(rows.values())


def test_a_label_with_a_comma_stays_whole(client):
    start(client, new_project_from(client, ["bad", "good, with doubts"]))
    assert (made().labels, Label.objects.count()) == (["bad", "good, with doubts"], 2)


def test_labels_are_typed_and_read_back_alike():
    labels = ["good, with doubts", '"so-so"', 'a 5" nail', "bad"]
    assert split_list(typed_list(labels)) == split_lines(typed_list(labels)) == split_lines("\n".join(labels)) == labels


def test_reading_the_file_anew_changes_a_proposed_scale_and_never_a_typed_one(client):
    page = new_project_from(client, ["schön", "übel"])

    def scale_after(**changes):
        # A browser does not send a box that is not ticked.
        data = {name: value for name, value in page.context["form"].data.items() if value is not False}
        data |= {"encoding": "windows-1252"} | changes
        return client.post(page.request["PATH_INFO"], data).context["form"].options.labels

    assert scale_after() == ["schÃ¶n", "Ã¼bel"]
    assert scale_after(labels="low, high") == ["low", "high"]


def test_one_persons_export_keeps_its_gold_in_a_teams_new_project(client, cli, tmp_path):
    rows = [{"id": key, "question": f"Q{key}", "answer": "a", "label:one": "PASS"} for key in range(3)]
    add_rows(project=make_project("alone", kind="single", overlap=1), rows=rows)
    cli("export", "alone", "items", "--output", tmp_path / "items.csv")
    client.post("/new/", {"name": "team", "starter": "pass-fail", "alone": "team"})
    page = upload(client, (tmp_path / "items.csv").read_text(), reverse("import", args=["team"]))
    assert shows(page, SINGLE_GOLD)
    start(client, page)
    sweep()
    team = Project.objects.get(slug="team")
    gold = team.dimension.items.values_list("gold", flat=True)
    assert (team.overlap, list(gold)) == (2, ["PASS"] * 3)
    label_next(make_member(team, "two"), "FAIL")
    assert sorted(gold.all()) == ["", "PASS", "PASS"]
