"""Tables and other tools' files with several questions come in as dimensions, and exports go back in whole."""

import json

import pandas as pd
import pytest

from labeller.importing.undoing import undo
from labeller.models import Import, Project
from tests.adjudica.dimensions.rated import exported, gold_of, item, printed, rated_project

SCALE = ("--labels", "1,2,3,4,5", "--ordinal")
# By item, person and dimension.
RATINGS = {
    (f"item-{number}", who, name): str((number + extra + (who == "two") * (number % 2)) % 5 + 1)
    for number in range(4)
    for who in ("one", "two")
    for extra, name in enumerate(("clear", "warm"))
}
PEOPLE, NAMES = ("one", "two"), ("clear", "warm")


def rating(number, who, name):
    return RATINGS[f"item-{number}", who, name]


def studio_task(number):
    def result(who):
        return [
            {"from_name": name, "type": "rating", "value": {"rating": int(rating(number, who, name))}} for name in NAMES
        ]

    annotations = [{"completed_by": {"email": who}, "result": result(who)} for who in PEOPLE]
    return {"id": number, "data": item(number), "annotations": annotations}


def argilla_record(number, flat):
    given = {name: [int(rating(number, who, name)) for who in PEOPLE] for name in NAMES}
    if flat:
        parts = {"": given.get, ".users": lambda name: PEOPLE, ".status": lambda name: ["submitted"] * 2}
        return item(number) | {f"{name}.responses{end}": part(name) for name in NAMES for end, part in parts.items()}
    responses = {
        name: [{"value": v, "user_id": who} for v, who in zip(given[name], PEOPLE, strict=True)] for name in NAMES
    }
    fields = item(number)
    return {"id": fields.pop("id"), "fields": fields, "responses": responses}


SHAPES = {
    "a row for each person": (
        [
            item(n) | {"annotator": who} | {name: rating(n, who, name) for name in NAMES}
            for n in range(4)
            for who in PEOPLE
        ],
        ("--dimension", *NAMES),
    ),
    "a row for each label": (
        [
            item(n) | {"annotator": who, "dimension": name, "label": rating(n, who, name)}
            for n in range(4)
            for who in PEOPLE
            for name in NAMES
        ],
        (),
    ),
    "a row for each item": (
        [item(n) | {f"{name}/label:{who}": rating(n, who, name) for name in NAMES for who in PEOPLE} for n in range(4)],
        (),
    ),
    "label studio": ([studio_task(n) for n in range(4)], ()),
    "argilla": ([argilla_record(n, flat=False) for n in range(4)], ()),
    "flat argilla": ([argilla_record(n, flat=True) for n in range(4)], ()),
}


@pytest.fixture
def bring(cli, tmp_path):
    def run(rows, *flags, code=0):
        (tmp_path / "in.json").write_text(json.dumps(rows))
        return cli("import", "answers", tmp_path / "in.json", *flags, code=code)

    return run


def labels_in(cli, project="answers"):
    return {
        (row["id"], row["annotator"], row["dimension"]): row["label"]
        for row in exported(cli, "labels", project=project)
    }


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_same_labels_and_again_adds_nothing(cli, bring, shape):
    rows, flags = SHAPES[shape]
    bring(rows, *flags, *SCALE)
    assert labels_in(cli) == RATINGS
    again = json.loads(bring(rows, *flags, *SCALE, "--json").stdout)
    assert (again["added"], again["labels"]) == (0, 0)
    assert [(one.name, one.gold_rule) for one in Project.objects.get().dimensions] == [
        (name, "median") for name in NAMES
    ]


def test_without_an_annotator_a_dimensions_column_is_gold(cli, bring):
    bring(
        [item(0) | {"safe": "pass", "right": "FAIL"}, item(1) | {"safe": "", "right": "PASS"}],
        "--dimension",
        "safe",
        "right",
    )
    assert gold_of(cli) == {("item-0", "safe"): "PASS", ("item-0", "right"): "FAIL", ("item-1", "right"): "PASS"}


def test_a_value_off_one_scale_names_its_column_and_leaves_nothing(bring):
    said = bring([item(0) | {"clear": 3, "warm": 9}], "--dimension", *NAMES, *SCALE, code=2).stderr
    assert ('"warm"' in said, '"9"' in said, Project.objects.exists()) == (True, True, False)


def test_undoing_an_import_takes_away_the_dimensions_that_it_made(cli, bring):
    rated_project([{"correct/gold": "PASS"}])
    bring([{"id": "item-0", "safe": "FAIL"}], "--dimension", "safe")
    assert len(gold_of(cli)) == 2
    undo(record=Import.objects.latest("pk"), by="owner")
    assert [one.name for one in Project.objects.get().every_dimension] == ["correct", "tone"]
    assert gold_of(cli) == {("item-0", "correct"): "PASS"}


@pytest.mark.parametrize("ending", ["jsonl", "csv", "xlsx", "parquet"])
def test_exported_items_import_whole_with_every_dimension(cli, tmp_path, ending):
    votes = [
        ("PASS", "PASS", "2", "4"),
        ("PASS", "FAIL", "n/a", "n/a"),
        ("FAIL", "FAIL", "1", "5"),
        ("FAIL", "", "3", ""),
    ]
    columns = [f"{name}/label:{who}" for name in ("correct", "tone") for who in PEOPLE]
    rated_project([dict(zip(columns, row, strict=True)) for row in votes])
    cli("dimension", "add", "answers", "old", "--instruction", "Was it?", "--labels", "yes,no,maybe")
    cli("dimension", "retire", "answers", "old")
    cli("export", "answers", "items", "--output", tmp_path / f"items.{ending}")
    cli("import", "copy", tmp_path / f"items.{ending}")
    assert (labels_in(cli, "copy"), gold_of(cli, "copy")) == (labels_in(cli), gold_of(cli))
    assert len(gold_of(cli)) == 3
    for command in ("dimension list", "agreement"):
        ours, theirs = (printed(cli, f"{command} {slug}") for slug in ("answers", "copy"))
        assert json.dumps(theirs).replace("copy", "answers") == json.dumps(ours)


@pytest.mark.parametrize("what", ["labels", "gold"])
def test_exported_labels_and_gold_go_back_to_their_dimensions(cli, bring, tmp_path, what):
    rows, flags = SHAPES["a row for each person"]
    bring(rows, *flags, *SCALE)
    cli("export", "answers", what, "--output", tmp_path / "out.csv")
    pd.DataFrame(map(item, range(4))).to_csv(tmp_path / "bare.csv", index=False)
    cli("import", "copy", tmp_path / "bare.csv")
    cli("import", "copy", tmp_path / "out.csv", *SCALE)
    read = {"labels": labels_in, "gold": gold_of}[what]
    assert read(cli, "copy") == read(cli) != {}


def test_newsroom_gives_its_four_published_alphas_from_one_import(cli, reference_data):
    published = {"informativeness": 0.284873, "relevance": 0.115121, "fluency": -0.015808, "coherence": 0.064972}
    cli("import", "news", reference_data / "newsroom/ratings.csv", "--dimension", *published, *SCALE)
    found = printed(cli, "agreement news")["dimensions"]
    assert {name: one["alpha"]["value"] for name, one in found.items()} == pytest.approx(published, abs=1e-6)
