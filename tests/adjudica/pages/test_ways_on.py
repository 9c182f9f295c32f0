"""Each page leads on to something that its reader can do."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from labeller.agreement.breakdowns import by_round
from labeller.agreement.report import agreement_report
from labeller.items.choosing import pick, put_sample_first
from labeller.items.exposure import reveal
from labeller.models import Event, Member
from labeller.projects.dimensions import change_dimension
from labeller.projects.rubrics import RubricText, edit_rubric
from labeller.queues.adjudication import rule
from labeller.queues.assignment import next_item
from labeller.queues.labelling import skip
from labeller.queues.review_queue import next_case
from tests.builders import client_of, label_next, make_item, make_member, make_project
from tests.processes import ROOT

pytestmark = pytest.mark.django_db
HOME = "/p/answers/"


def team(items, **options):
    project = make_project(**options)
    for _ in range(items):
        make_item(project)
    return make_member(project, "owner", "owner"), make_member(project, "annotator")


def stages(client):
    return {stage.title: stage.done for stage in client.get(HOME).context["standing"].stages}


def label(client, member):
    step = {"action": "label", "token": next_item(member=member).token, "choice": "tie"}
    return client.post(f"{HOME}label/step/", step)


@pytest.fixture(scope="class")
def unclear(class_db):
    """An owner and an annotator who differed on two of four items, and the owner ruled both unclear."""
    owner, annotator = team(4)
    for member, values in ((owner, "ABAB"), (annotator, "ABBA")):
        for value in values:
            label_next(member, value)
    for _ in range(2):
        rule(member=owner, case_id=next_case(member=owner).case_id, outcome="unclear")
    return owner, annotator


class TestAfterUnclearRulings:
    @pytest.fixture
    def members(self, unclear):
        return [Member.objects.get(pk=member.pk) for member in unclear]

    @pytest.fixture
    def owners_client(self, members):
        return client_of(members[0])

    def test_the_overview_leads_to_what_was_unclear(self, owners_client):
        assert not stages(owners_client)["Gold"]
        assert owners_client.get(HOME).context["step"].url == f"{HOME}review/error-analysis/"

    @pytest.mark.parametrize("page", ["gold/", "review/"])
    def test_gold_and_review_advise_the_same_and_offer_no_review(self, owners_client, page):
        text = owners_client.get(HOME + page).text
        assert owners_client.get(HOME).context["step"].title in text
        assert "Review them blind" not in text

    def test_once_the_rubric_is_edited_every_page_advises_labelling_them_again(self, members, owners_client):
        edit_rubric(dimension=members[0].project.dimension, text=RubricText("Which is riper?"))
        for page in ("", "gold/", "review/"):
            text = owners_client.get(HOME + page).text
            assert "Label the unclear items again" in text
            assert "Make the rubric clearer" not in text

    def test_items_queued_again_wait_for_labels_and_only_the_adjudicators_are_not_blind(self, members, owners_client):
        owners_client.post(f"{HOME}review/error-analysis/relabel/")
        assert "Waiting for more labels" in owners_client.get(f"{HOME}gold/").text
        assert ["is not blind" in client_of(member).get(f"{HOME}label/").text for member in members] == [True, False]

    def test_the_second_round_settles_gold_and_has_its_own_figure_apart_from_the_ceiling(self, members, owners_client):
        owners_client.post(f"{HOME}review/error-analysis/relabel/")
        dimension = members[0].project.dimension
        agreed = dict(zip(dimension.items.filter(gold="").values_list("pk", flat=True), "AB", strict=True))
        for member in members * 2:
            label_next(member, agreed[next_item(member=member).item_id])
        parts = [(part.blind, part.agreement.n, part.ceiling.value) for part in by_round(dimension)]
        assert parts == [(True, 4, 0), (False, 2, 1)]
        assert agreement_report(dimension).ceiling.value == 0
        assert "Not blind" in owners_client.get(f"{HOME}agreement/breakdown/").text
        assert stages(owners_client)["Gold"]


def test_a_flagged_item_is_finished_by_its_ruling_until_it_is_queued_again():
    owner, annotator = team(1)
    label_next(owner, "A")
    skip(member=annotator, assignment=next_item(member=annotator), flag=True)
    client, case = client_of(owner), next_case(member=owner).case
    assert not stages(client)["Label"]
    assert re.search(r"Make Answer \d \(B\) gold", client.get(f"{HOME}review/cases/{case.pk}/").text)
    rule(member=owner, case_id=case.pk, outcome="corrected", value="A")
    assert (stages(client)["Label"], stages(client)["Gold"]) == (True, True)
    assert all("Ruled on</span>" in client.get(f"{HOME}items/{end}").text for end in ("", f"{case.item_id}/"))
    client.post(f"{HOME}items/relabel/?gold=A")
    assert not stages(client)["Label"]


def test_saying_that_the_next_label_is_not_blind_costs_a_save_no_query():
    owner, _ = team(5)
    client, costs = client_of(owner), []
    reveal(member=owner, items=owner.project.items.filter(position=3))
    for _ in range(3):
        with CaptureQueriesContext(connection) as queries:
            html = label(client, owner).json()["html"]
        costs.append((len(queries), "is not blind" in html))
    assert costs[1:] == [(costs[1][0], False), (costs[1][0], True)]


def test_a_removal_is_confirmed_and_logged_and_an_open_labelling_page_is_told():
    owner, annotator = team(1)
    client, url = client_of(owner), f"{HOME}settings/members/{annotator.pk}/"
    step = {"action": "label", "token": next_item(member=annotator).token, "choice": "tie"}
    assert 'value="remove"' not in client.get(f"{HOME}settings/members/").text
    assert 'value="remove"' in client.get(url).text
    assert owner.project.members.count() == 2
    client.post(url, {"action": "remove"})
    assert list(Event.objects.values_list("by", "action", "detail")) == [("owner", "removed a member", "annotator")]
    assert "not a member" in client_of(annotator).post(f"{HOME}label/step/", step).json()["error"]


def test_progress_counts_the_sample_that_was_asked_for_and_then_the_rest():
    owner, _ = team(9, rubric=RubricText("Which is riper?"))
    client, items = client_of(owner), list(owner.project.items.order_by("pk").values_list("pk", flat=True))

    def counts():
        return tuple(map(client.get(f"{HOME}label/progress/").json().get, ("done", "left", "sample")))

    for sample, labelled in ((items[:2], 2), (items[2:4], 4)):
        put_sample_first(owner.project, sample)
        assert client.get(HOME).context["step"].title == "Label 2 items of the sample"
        assert counts() == (0, 2, True)
        label(client, owner)
        assert counts() == (1, 1, True)
        label(client, owner)
        assert counts() == (labelled, 9 - labelled, False)


def test_picked_items_are_not_called_a_sample():
    owner, _ = team(9, rubric=RubricText("Which is riper?"))
    client, items = client_of(owner), list(owner.project.items.order_by("pk").values_list("pk", flat=True))
    put_sample_first(owner.project, items[:2])
    assert client.get(f"{HOME}label/progress/").json()["has_picks"] is False
    pick(owner.project, items[2:5])
    counts = client.get(f"{HOME}label/progress/").json()
    assert (counts["left"], counts["has_picks"]) == (5, True)
    assert "sample" not in client.get(HOME).context["step"].title


def test_the_labelling_page_is_drawn_again_when_not_applicable_is_offered():
    owner, _ = team(2, kind="single", rubric=RubricText("Good?", criteria=[{"name": "Correct"}]))
    client = client_of(owner)
    page = client.get(f"{HOME}label/")
    assert "Fails on <b>Correct</b>" in page.text
    step = {"action": "next", "layout": page.context["layout"]}
    assert "html" in client.post(f"{HOME}label/step/", step).json()
    change_dimension(dimension=owner.project.dimension, optional=True, by="owner")
    assert client.post(f"{HOME}label/step/", step).json()["go"] == f"{HOME}label/"


def test_lists_of_rulings_and_of_changes_to_gold_preview_plain_words():
    owner, _ = team(0)
    make_item(owner.project, question="## Is **this** `ripe`?", labels={"one": "A", "two": "B", "owner": "tie"})
    rule(member=owner, case_id=next_case(member=owner).case_id, outcome="corrected", value="A")
    for page in ("review/rulings/", "gold/difference/"):
        assert "Is this ripe?" in client_of(owner).get(HOME + page).text


def test_only_templates_about_the_server_or_a_build_give_a_command():
    giving = {path.stem for path in ROOT.glob("templates/**/*.html") if re.search(r">adjudica \w", path.read_text())}
    assert giving <= {"start_worker", "sign_in", "thresholds"}
