import pytest
from django.test import Client

from labeller.accounts.tokens import revoke_token
from labeller.models import ApiToken, Case, Label
from labeller.projects.rubrics import RubricText
from tests.adjudica.api.clients import Api, position_of
from tests.builders import client_of, make_item, make_member, make_project

pytestmark = pytest.mark.django_db


def annotator_of(project, items=2, **hidden):
    for _ in range(items):
        make_item(project, **hidden)
    return Api(make_member(project, "annotator-1"))


def test_an_assignment_stays_until_answered_and_the_queue_ends():
    api = annotator_of(make_project())
    first = api.post("next/")
    assert api.post("next/") == first
    second = api.label(first, position_of(first, "Apple"))["next"]
    assert api.label(second, position_of(second, "Banana")) == {"next": None}
    assert api.post("next/", status=204) is None
    assert list(Label.objects.order_by("pk").values_list("value", flat=True)) == ["A", "B"]


def test_an_assignment_holds_nothing_hidden():
    api = annotator_of(make_project(), 1, key="q08-fail", gold_value="A", model_a="secret", labels={"other": "B"})
    shown = api.post("next/")
    assert set(shown) == {"assignment", "question", "context", "first", "second"}
    assert {shown["first"], shown["second"]} == {"Apple 0", "Banana 0"}


def test_a_label_and_the_next_item_take_one_transaction_and_few_queries(django_assert_max_num_queries):
    api = annotator_of(make_project())
    first = api.post("next/")
    with django_assert_max_num_queries(27) as queries:
        api.label(first, "tie")
    assert sum(query["sql"].startswith("SAVEPOINT") for query in queries) == 1


def test_a_label_sent_twice_is_stored_once():
    api = annotator_of(make_project())
    first = api.post("next/")
    assert api.label(first, "tie") == api.label(first, "tie")
    assert Label.objects.count() == 1


@pytest.mark.parametrize("value", [4, 4.0, "4"])
def test_a_rating_may_be_a_number(value):
    api = annotator_of(make_project(kind="single", labels="12345", ordinal=True))
    api.label(api.post("next/"), value)
    assert Label.objects.get().value == "4"


def test_a_label_keeps_its_note_criteria_and_time():
    rubric = RubricText("Pass?", criteria=[{"name": "Correct", "description": ""}])
    api = annotator_of(make_project(kind="single", rubric=rubric))
    api.label(api.post("next/"), "FAIL", note="a\0b \ud83d", failed_criteria=["Correct"], seconds=2.5)
    label = Label.objects.get()
    assert (label.note, label.failed_criteria, label.seconds) == ("a\0b \ud83d", ["Correct"], 2.5)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"value": "A"}, "'A' is not one of first, second, tie."),
        ({}, "value: This field is required."),
        ({"value": ["first"]}, "value: Not a valid string."),
        ({"value": "first", "notes": "x"}, '"notes" is not one of: value, values, note'),
        ('{"value": "first", "seconds": NaN}', "seconds: A valid number"),
        ('{"value": ', "not JSON"),
        (b"\xff\xfe\xff", "not JSON"),
        ("[]", "Expected a dictionary"),
        ("null", "No data"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_refused_label_says_why_and_does_not_advance(body, message):
    api = annotator_of(make_project())
    first = api.post("next/")
    assert message in api.refusal("post", f"/assignments/{first['assignment']}/label/", body)
    assert api.post("next/") == first
    assert not Label.objects.exists()


def test_a_label_may_be_sent_as_a_form():
    api = annotator_of(make_project())
    api.client.post(f"/api/v1/assignments/{api.post('next/')['assignment']}/label/", {"value": "tie"})
    assert Label.objects.get().value == "tie"


def test_a_skipped_item_comes_back_and_a_flagged_one_opens_a_case():
    api = annotator_of(make_project())
    first = api.post("next/")
    second = api.post(f"/assignments/{first['assignment']}/skip/")["next"]
    back = api.post(f"/assignments/{second['assignment']}/flag/", {"note": "Cut short"})["next"]
    assert back | {"assignment": first["assignment"]} == first
    assert Case.objects.get().reason == "flagged"


def test_a_skip_of_the_last_item_sent_twice_counts_once():
    api = annotator_of(make_project())
    last = api.label(api.post("next/"), "tie")["next"]
    back, again = (api.post(f"/assignments/{last['assignment']}/skip/")["next"] for _ in range(2))
    assert back == again == api.post("next/")
    assert api.post(f"/assignments/{back['assignment']}/skip/")["next"] is None


def test_nobody_answers_for_someone_else():
    project = make_project()
    assignment = annotator_of(project).post("next/")
    Api(make_member(project, "owner", "owner")).label(assignment, "first", status=404)


def test_the_review_queue_is_for_adjudicators():
    project = make_project()
    annotator_of(project, labels={"one": "A", "two": "B"}).post("next/", status=403, queue="review")
    api = Api(make_member(project, "adjudicator", "adjudicator"))
    second = api.label(api.post("next/", queue="review"), "tie")["next"]
    assert api.label(second, "tie") == {"next": None}
    api.post("next/", status=204, queue="review")
    assert Case.objects.filter(blind_label__value="tie").count() == 2


def test_only_a_live_token_opens_the_api():
    member = make_member(make_project(), "annotator-1")
    api = Api(member)
    for client in (Client(), client_of(member), Client(headers={"Authorization": "Bearer é"})):
        response = client.post(api.root + "next/")
        assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")
    revoke_token(token=ApiToken.objects.get())
    assert "revoked" in api.refusal("post", "next/", status=401)


def test_a_path_without_its_slash_is_explained_and_not_redirected():
    response = annotator_of(make_project()).send("post", "next")
    assert response.status_code == 404
    assert "end in a slash" in response.json()["detail"]
