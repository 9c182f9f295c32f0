import io
import json

import pandas as pd
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from labeller.models import Item
from tests.adjudica.api.clients import Api, owner_of, position_of
from tests.builders import make_item, make_member, make_project
from tests.refusals import cause_in

pytestmark = pytest.mark.django_db
ROWS = [
    {"id": f"q/{n}", "question": f"Q{n}?", "answer_a": "Apple", "answer_b": "Pear", "label:one": "A", "label:two": two}
    | {"topic": "odd" if n % 2 else "even"}
    for n, two in enumerate("AAABA")
]


@pytest.fixture
def api():
    return owner_of(make_project())


def add_and_reveal(api):
    """The one conflict waits for its adjudicator's blind label, so lists would leave it out."""
    api.post("items/", {"rows": ROWS})
    assert api.post("reveals/", {"all": True}) == {"revealed": 1}


def test_an_owner_makes_a_project_and_changes_one_rule_at_a_time(api):
    made = api.post("/projects/", {"name": "Tone", "kind": "single", "labels": [1, 2, 3], "ordinal": True}, 201)
    assert (made["slug"], made["role"], made["choices"], made["overlap"]) == ("tone", "owner", ["1", "2", "3"], 2)
    assert made["gold_rule"] == "median"
    api.patch("/projects/tone/", {"overlap": 3, "name": "Tone of voice"})
    changed = api.patch("/projects/tone/", {"gold_rule": "unanimous"})
    assert changed == made | {"overlap": 3, "name": "Tone of voice", "gold_rule": "unanimous"}
    assert [project["slug"] for project in api.rows("/projects/", limit=1)] == ["answers", "tone"]
    assert cause_in(api.refusal("post", "/projects/", {"name": "tone"})) == "project_exists"


def test_someone_who_owns_nothing_makes_no_project_and_lists_only_theirs():
    make_project("secret")
    api = Api(make_member(make_project(), "annotator-1"))
    api.post("/projects/", {"name": "Mine"}, 403)
    assert [project["slug"] for project in api.rows("/projects/")] == ["answers"]


def test_a_part_labelled_item_keeps_the_rubric_that_it_began_with():
    project = make_project()
    make_item(project)
    api, first = owner_of(project, labelling=True), Api(make_member(project, "annotator-1"))
    first.label(first.post("next/"), "tie")
    before, after = api.get("rubric/"), api.patch("rubric/", {"criteria": [{"name": "Correct"}]})
    assert after == before | {"version": 2, "criteria": [{"name": "Correct", "description": ""}]}
    assert api.get("rubric/", assignment=api.post("next/")["assignment"]) == before


def test_members_are_invited_promoted_and_removed(api, client):
    invitation = api.post("members/", {"name": "annotator-1"}, 201)
    assert invitation["sets_password"]
    assert b"password" in client.get(invitation["link"]).content
    path = f"members/{invitation['member']['id']}/"
    assert api.patch(path, {"role": "adjudicator"})["role"] == "adjudicator"
    api.call("delete", path, status=204)
    (owner,) = api.rows("members/")
    assert cause_in(api.refusal("delete", f"members/{owner['id']}/")) == "only_owner"


def test_adding_items_is_safe_to_repeat(api):
    assert api.post("items/", {"rows": ROWS, "dry_run": True})["added"] == 5
    first, again = (api.post("items/", {"rows": ROWS}) for _ in range(2))
    assert [(one["added"], one["unchanged"], one["labels"]) for one in (first, again)] == [(5, 0, 10), (0, 5, 0)]


def test_rows_without_ids_are_safe_to_repeat_too(api):
    rows = [{"prompt": "Why?", "x": "Because", "y": "Why not"}]
    body = {"rows": rows, "map": {"answer_a": "x", "answer_b": "y"}}
    assert [api.post("items/", body)["added"] for _ in range(2)] == [1, 0]


def test_one_bad_row_adds_nothing(api):
    assert "Row 2" in api.refusal("post", "items/", {"rows": [ROWS[0], ROWS[1] | {"label:one": "maybe"}]})
    assert not Item.objects.exists()


def test_numbers_and_gaps_arrive_as_pandas_wrote_them(api):
    api.post("items/", '{"rows": [{"id": 7, "question": "Cost?", "answer_a": 4.50, "answer_b": 5, "gold": NaN}]}')
    item = api.get("items/7/")
    assert (item["answer_a"], item["answer_b"], item["gold"]) == ("4.50", "5", None)


def test_a_large_body_is_taken_and_one_past_a_limit_is_refused(api):
    rows = [row | {"context": "x" * 700_000} for row in ROWS]
    assert api.post("items/", {"rows": rows})["added"] == 5
    assert "16 MB" in api.refusal("post", "items/", {"rows": rows * 5}, 413)
    assert api.refusal("post", "items/", {"rows": [0] * 50_001}) == "rows: Send 50,000 at most in one request."


def test_items_are_filtered_across_pages(api):
    add_and_reveal(api)
    assert [item["id"] for item in api.rows("items/", limit=2, column="topic", value="even")] == ["q/0", "q/2", "q/4"]
    (conflict,) = api.rows("items/", state="unresolved")
    assert (conflict["labels"], conflict["gold"], conflict["meta"]) == (
        {"one": "A", "two": "B"},
        None,
        {"topic": "odd"},
    )
    assert [label["label"] for label in api.get("items/q/3/")["labels"]] == ["A", "B"]
    assert '"golds"' in api.refusal("get", "items/", golds="A")
    assert "'C'" in api.refusal("get", "items/", gold="C")


def test_labels_and_agreement_are_those_of_the_commands(api, cli):
    add_and_reveal(api)
    exported = [json.loads(line) for line in cli("export", "answers", "labels").stdout.splitlines()]
    assert len(exported) == 10
    assert api.rows("labels/", limit=2) == exported
    assert api.get("agreement/") == json.loads(cli("agreement", "answers", "--json").stdout)


def test_gold_is_read_as_of_a_named_version(api):
    api.post("items/", {"rows": ROWS})
    named = api.post("gold/versions/", {"name": "launch"}, 201)
    api.post("rulings/", {"id": "q/0", "outcome": "corrected", "value": "B", "reason": "Misread"}, 201)
    assert api.get("gold/versions/") == {"results": [named], "next": None, "newest": named["version"] + 1}
    assert [row["gold"] for row in api.rows("gold/", gold_version="launch")] == list("AAAA")
    assert [row["gold"] for row in api.rows("gold/")] == list("BAAA")


@pytest.mark.parametrize(
    ("form", "read"),
    [
        ("jsonl", lambda file: pd.read_json(file, lines=True)),
        ("csv", pd.read_csv),
        ("xlsx", pd.read_excel),
        ("parquet", pd.read_parquet),
    ],
)
def test_exports_stream_in_every_format(api, form, read):
    add_and_reveal(api)
    api.post("verdicts/", {"judge": "logged", "rows": [{"id": "q/0", "verdict": "A"}, {"id": "q/1", "verdict": "B"}]})
    api.post("rulings/", {"id": "q/0", "outcome": "corrected", "value": "B", "reason": "Misread"}, 201)
    for what, count in {"items": 5, "labels": 10, "gold": 4, "verdicts": 2, "rulings": 1}.items():
        response = api.send("get", f"exports/{what}/", format=form)
        assert response["Content-Disposition"].endswith(f'.{form}"')
        assert len(read(io.BytesIO(b"".join(response.streaming_content)))) == count


@pytest.mark.parametrize("path", ["items/", "labels/", "gold/", "cases/", "members/", "judges/", "runs/", "/projects/"])
def test_a_longer_page_takes_no_more_queries(path):
    project = make_project()
    api = owner_of(project)
    for number in range(4):
        make_item(project, labels={"one": "A", "two": "B"}, gold_value="A")
        api.post("members/", {"name": f"annotator-{number}"}, 201)
        api.post("/projects/", {"name": f"project-{number}"}, 201)
        api.post("verdicts/", {"judge": f"judge-{number}", "rows": [{"id": "item-0", "verdict": "A"}]})
    adjudicator = Api(make_member(project, "adjudicator", "adjudicator"))
    while (assignment := adjudicator.send("post", "next/", queue="review")).content:
        adjudicator.label(assignment.json(), position_of(assignment.json(), "Apple"))
    counts = []
    for limit in (1, 4):
        with CaptureQueriesContext(connection) as queries:
            assert len(api.get(path, limit=limit)["results"]) >= limit
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_a_refusal_says_how_to_go_on_in_a_requests_own_words():
    api = owner_of(make_project(kind="single"), labelling=True)
    body = {"rows": [{"question": "Q", "answer": "a", "label": True}]}
    assert 'as in values={"true": "LABEL"}.' in api.refusal("post", "items/", body)
    api.post("items/", {"rows": [*body["rows"], {"question": "Q", "answer": "b"}], "values": {"true": "PASS"}})
    assert "reveal()" in api.refusal("get", "exports/items/")
