from urllib.parse import urlencode

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from adjudica.pages import item_list
from labeller.models import Exposure, Ruling
from labeller.projects.members import set_labelling
from labeller.projects.rubrics import RubricText, edit_rubric
from labeller.queues.adjudication import rule_directly
from labeller.queues.assignment import next_item
from labeller.queues.labelling import skip
from tests.builders import client_of, label_next, make_item, make_member, make_project, standing_of
from tests.judging.made_runs import make_run
from tests.pages import form_errors, message_levels, numbers_in, shown_messages, shows
from tests.refusals import cause_in

pytestmark = [pytest.mark.django_db, pytest.mark.database]
ITEMS = "/p/answers/items/"
AGREED = {"one": "A", "two": "A"}
SECRETS = {"key": "SECRET-id", "defect": "SECRET-defect", "model_a": "SECRET-model", "meta": {"SECRET": "SECRET-x"}}


@pytest.fixture
def project():
    return make_project()


@pytest.fixture
def owner(project):
    return make_member(project, "owner", "owner")


@pytest.fixture
def client(owner):
    return client_of(owner)


def listed(client, **query):
    return [row.pk for row in client.get(ITEMS, query).context["rows"]]


def exposures():
    return dict(Exposure.objects.values_list("item", "how"))


def test_an_empty_project_says_how_to_import(project, client):
    assert f'href="{ITEMS}import/"' in client.get(ITEMS).text
    assert client_of(make_member(project, "annotator-1")).get(ITEMS).status_code == 403


def test_a_concealed_item_shows_its_text_and_nothing_else(project, client):
    hidden = make_item(project, question="Why?", answers=("Because", "Alas"), gold_value="B", **SECRETS)
    settled = make_item(project, labels=AGREED)
    for url in (ITEMS, f"{ITEMS}?q=why", f"{ITEMS}{hidden.pk}/"):
        page = client.get(url).text
        assert "Why?" in page
        assert "SECRET" not in page
        assert 'class="tag gold">Gold' not in page
    assert page.index("Alas") < page.index("Because")
    assert exposures() == {settled.pk: "page"}


@pytest.mark.parametrize(
    "query",
    [
        {"gold": "B"},
        {"source": "imported"},
        {"state": "waiting"},
        {"defect": "SECRET-defect"},
        {"model": "SECRET-model"},
        {"column": "SECRET", "value": "SECRET-x"},
        {"id": "SECRET-id"},
        {"annotator": "one"},
        {"q": "secret-id"},
        {"sort": "id"},
        {"sort": "labels"},
    ],
    ids=str,
)
def test_a_hidden_value_leaves_concealed_items_out_until_they_are_revealed(project, client, query):
    item = make_item(project, question="Why?", gold_value="B", labels={"one": "A"}, **SECRETS)
    page = client.get(ITEMS, query).text
    assert "1 concealed item is left out" in page
    assert "Why?" not in page
    assert page.index("Label blind") < page.index("Reveal 1 item") < page.index("I do not label")
    assert exposures() == {}
    assert "Why?" in client.post(f"{ITEMS}reveal/?{urlencode(query)}", follow=True).text
    assert exposures() == {item.pk: "reveal"}


def test_the_count_left_out_does_not_tell_the_gold_of_an_item_found_by_search(project, client):
    make_item(project, question="Why?", gold_value="B")
    pages = [client.get(ITEMS, {"q": "why", "gold": gold}).context["page"] for gold in "AB"]
    assert [len(page.withheld.item_ids) for page in pages] == [1, 1]


def test_a_conflict_offers_the_review_queue_first(project, client):
    make_item(project, labels={"one": "A", "two": "B"})
    page = client.get(ITEMS, {"state": "unresolved"}).text
    assert page.index("Review blind") < page.index("Reveal 1 item")
    assert "I do not label" not in page


def test_someone_who_stops_labelling_is_told_that_open_cases_stay_concealed(project, client):
    make_item(project, labels={"one": "A", "two": "B"})
    overview = client.post("/p/answers/set-labelling/", {"next": "/p/answers/"}, follow=True).text
    assert "waits for a blind review stays concealed" in overview
    assert "1 concealed item is left out" in client.get(ITEMS, {"state": "conflict"}).text


def test_someone_who_stops_labelling_sees_everything(project, client):
    item = make_item(project, **SECRETS)
    page = client.post("/p/answers/set-labelling/", {"next": f"{ITEMS}?sort=id"}, follow=True).text
    assert "SECRET-id" in page
    assert exposures() == {item.pk: "page"}


def test_a_label_after_a_reveal_is_not_blind(project, owner, client):
    item = make_item(project, **SECRETS)
    assert "SECRET-model" in client.post(f"{ITEMS}{item.pk}/reveal/", follow=True).text
    label_next(owner, "A")
    assert listed(client, not_blind=1) == [item.pk]


def test_each_filter_finds_its_items(project, owner, client):
    set_labelling(member=owner, labels=False)
    waiting = make_item(project, question="Is ÉMILE 100% sure?", split="dev", answers=("a", "b" * 9))
    agreed = make_item(project, labels=AGREED, model_b="m", context="Nul \0 here")
    conflict = make_item(project, labels={"one": "B", "two": "A"}, gold_value="B", defect="rude")
    unresolved = make_item(project, labels={"one": "tie", "two": "B"}, meta={"n": 2.0})
    excluded = make_item(project)
    rule_directly(member=owner, dimension=owner.project.dimension, item=excluded, outcome="excluded", reason="Broken")
    client.post(f"{ITEMS}reveal/")
    make_item(make_project("other"), labels=AGREED)
    run = make_run(project, {agreed: ("B", "B"), conflict: ("B", "B")})
    expected = [
        ({"q": "émile"}, [waiting]),
        ({"q": "%"}, [waiting]),
        ({"q": "\0"}, [agreed]),
        ({"q": "ITEM-3"}, [unresolved]),
        ({"gold": "a"}, [agreed]),
        ({"source": "any"}, [agreed, conflict]),
        ({"source": "imported"}, [conflict]),
        ({"state": "waiting"}, [waiting]),
        ({"state": "agreed"}, [agreed]),
        ({"state": "conflict"}, [conflict, unresolved]),
        ({"state": "unresolved"}, [unresolved]),
        ({"state": "excluded"}, [excluded]),
        ({"defect": "rude"}, [conflict]),
        ({"model": "m"}, [agreed]),
        ({"split": "dev"}, [waiting]),
        ({"split": "\0"}, []),
        ({"column": "n", "value": "2"}, [unresolved]),
        ({"band": "over 4"}, [waiting]),
        ({"annotator": "two", "label": "A"}, [agreed, conflict]),
        ({"annotator": "one", "label": "B", "other": "two", "other_label": "A"}, [conflict]),
        ({"compared": 1, "round": 1}, [agreed, conflict, unresolved]),
        ({"run": run.pk, "differs": 1}, [agreed]),
    ]
    for query, items in expected:
        assert listed(client, **query) == [item.pk for item in items], query


@pytest.mark.parametrize(
    "query",
    [
        "gold=C",
        "state=x",
        "source=x",
        "sort=x",
        "after=x",
        "before=99999",
        "band=x",
        "round=9",
        "annotator=x",
        "run=x",
        "column=x",
        f"q={'x' * 201}",
        f"after={'9' * 30}",
    ],
    ids=lambda query: query[:12],
)
def test_a_bad_filter_is_explained(project, client, query):
    make_item(project)
    response = client.get(f"{ITEMS}?{query}")
    assert response.status_code == 400
    assert shows(response, response.context["refusal"])
    assert f'<a href="{ITEMS}">' in response.text.partition('role="alert"')[2]


@pytest.mark.parametrize("most_counted", [3, 100])
@pytest.mark.parametrize("sort", item_list.ORDERS)
def test_paging_visits_every_item_once_in_both_directions(project, client, monkeypatch, sort, most_counted):
    monkeypatch.setattr(item_list, "PAGE", 2)
    monkeypatch.setattr(item_list, "MAX_COUNTED", most_counted)
    items = [make_item(project, labels=AGREED, key=key, answers=("a" * (ord(key) % 2), "")) for key in "caebd"]
    order = {"oldest": "caebd", "newest": "dbeac", "id": "abcde", "labels": "dbeac", "longest": "eacdb"}[sort]
    pages = [client.get(ITEMS, {"sort": sort, "gold": "A"})]
    assert ("More than 3 items" if most_counted == 3 else "5 items") in pages[0].text
    for way in ("after_url", "before_url"):
        while url := pages[-1].context[way]:
            pages.append(client.get(url))
    keys = {item.pk: item.key for item in items}
    seen = ["".join(keys[row.pk] for row in page.context["rows"]) for page in pages]
    assert seen == [order[:2], order[2:4], order[4:], order[2:4], order[:2]]


def test_an_owner_queues_a_list_again_without_seeing_it(project, client):
    conflict = make_item(project, labels={"one": "A", "two": "B"})
    make_item(project, labels=AGREED)
    edit_rubric(dimension=project.dimension, text=RubricText("Which is more correct?"))
    url = f"{ITEMS}relabel/?state=conflict"
    assert client_of(make_member(project, "adjudicator", "adjudicator")).post(url).status_code == 403
    (message,) = shown_messages(client.post(url, follow=True))
    assert numbers_in(message) == [1, 2, 2], "One item, in round 2, under the rubric's version 2."
    assert next_item(member=make_member(project, "annotator-1")).item == conflict
    assert exposures() == {}
    assert cause_in(client.post(f"{ITEMS}relabel/?state=excluded", follow=True).text) == "nothing_to_relabel"


def test_the_item_page_tells_all_that_was_said_and_done(project, client):
    item = make_item(project, gold_value="A", key="<i>\ud800", meta={"\ud800": "\ud800", "tags": ["x"]})
    skip(member=(flagger := make_member(project, "three")), assignment=next_item(member=flagger), note="Not my field")
    for name in ("one", "two"):
        label_next(make_member(project, name), "A", note=f"<script>{name}", seconds=7)
    make_run(project, {item: ("A", "invalid")}, call={"reason": "It is shorter", "reply": "RAW \0 REPLY"})
    client.post(f"{ITEMS}{item.pk}/", {"value": "B", "reason": "Both missed the bug"})
    response = client.get(f"{ITEMS}{item.pk}/")
    for words in ("&lt;script&gt;one", "7 s", "Not my field", "It is shorter", "RAW � REPLY", "its “A” is Answer B"):
        assert words in response.text
    assert [(moment.kind, moment.what) for moment in response.context["timeline"]] == [
        ("Gold", "A"),
        ("Skip", "Skipped it"),
        ("Label", "A"),
        ("Label", "A"),
        ("Case", "Opened from the item's page"),
        ("Ruling", "Gold corrected from A to B"),
        ("Gold", "B"),
    ]
    assert client.get(ITEMS).status_code == 200


def test_changing_gold_needs_a_reason_and_a_label_of_the_scale(project, client):
    url = f"{ITEMS}{make_item(project, labels=AGREED).pk}/"
    assert form_errors(client.post(url, {"value": "B", "reason": " "})) == {"reason": ["required"]}
    assert "My long reason" in client.post(url, {"value": "C", "reason": "My long reason"}).text
    assert not Ruling.objects.exists()


def test_a_concealed_items_gold_is_not_changed(project, client):
    assert client.post(f"{ITEMS}{make_item(project).pk}/", {"value": "B", "reason": "A guess"}).status_code == 400
    assert not Ruling.objects.exists()


def test_the_item_page_excludes_an_item_and_gives_it_gold_again(project, client):
    item = make_item(project, labels=AGREED)
    for form, excluded, gold in (({"exclude": 1}, True, ""), ({"value": "A"}, False, "A")):
        page = client.post(f"{ITEMS}{item.pk}/", form | {"reason": "Looked again"}, follow=True)
        assert message_levels(page) == ["success"]
        assert (standing_of(item).excluded, standing_of(item).gold) == (excluded, gold)


def test_another_projects_item_is_not_found(client):
    assert client.get(f"{ITEMS}{make_item(make_project('other')).pk}/").status_code == 404


def test_pages_make_the_same_number_of_queries_for_more_rows(project, client):
    def queries():
        for _ in range(project.items.count() * 3 + 1):
            item = make_item(project, labels={f"person-{number}": "A" for number in range(project.items.count() + 2)})
            make_item(project)
        with CaptureQueriesContext(connection) as made:
            assert client.get(ITEMS).status_code == client.get(f"{ITEMS}{item.pk}/").status_code == 200
        return len(made)

    assert queries() == queries()
