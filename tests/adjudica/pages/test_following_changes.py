"""After a ruling, an edit or a new routine, each page says what now holds and leads to the next thing to do."""

from datetime import timedelta

import pytest
from django.utils import timezone

from adjudica.pages.item_list import listing, show_rows
from judging.models import Routine
from judging.production.routine import advance, set_routine
from labeller.items.exposure import reveal
from labeller.models import Import
from labeller.projects.rubrics import RubricText, edit_rubric
from labeller.queues.adjudication import rule
from labeller.queues.review_queue import next_case
from labeller.text.wording import interval
from metrics.figure import Figure
from tests.builders import answer, client_of, make_item, make_member, make_project, store_item
from tests.judged import model_judge, run_judge
from tests.judging.made_runs import make_run, scene
from tests.model_server import ModelServer, prefers
from tests.pages import shows

pytestmark = pytest.mark.django_db
HOME = "/p/answers/"


@pytest.fixture
def project():
    return make_project(kind="single")


@pytest.fixture
def owner(project):
    return make_member(project, "owner", "owner")


def test_an_edit_of_the_rubric_leads_to_a_new_run_and_the_old_report_then_leads_to_that(project, owner):
    store_item(project, answers=["A ripe pear"], gold_value="PASS")
    store_item(project, answers=["A sour plum"], gold_value="FAIL")
    client = client_of(owner)

    def remedy(run):
        return client.get(f"{HOME}judges/runs/{run.pk}/").context["remedy"]

    with ModelServer(prefers("ripe")) as server:
        version = model_judge(project, server)
        first = run_judge(version)
        assert remedy(first) is None
        edit_rubric(dimension=project.dimension, text=RubricText("Is it ripe?"))
        assert remedy(first) == ("Run it again", f"{HOME}judges/{version.judge_id}/")
        assert client.get(HOME).context["step"].title == "Run model again"
        second = run_judge(version)
    assert client.get(HOME).context["step"].title == "Read the report on model"
    assert remedy(first) == ("Open its newest run", f"{HOME}judges/runs/{second.pk}/progress/")
    assert remedy(second) is None


def test_a_conflict_leads_from_the_report_to_review_until_agreement_calls_it_settled(project, owner):
    conflict = make_item(project, labels={"first": "PASS", "second": "FAIL"})
    agreed = {make_item(project, labels={"first": label, "second": label}): label for label in ("PASS", "FAIL")}
    client, report = client_of(owner), f"{HOME}judges/runs/{make_run(project, agreed | {conflict: 'PASS'}).pk}/"
    assert shows(client.get(report), "Settle the conflicts")
    assert not shows(client.get(f"{HOME}agreement/"), "All settled")
    assignment = next_case(member=owner)
    answer(owner, assignment, "PASS")
    rule(member=owner, case_id=assignment.case_id, outcome="corrected", value="PASS")
    assert not shows(client.get(report), "Settle the conflicts")
    assert shows(client.get(f"{HOME}agreement/"), "All settled")


def test_a_routine_that_waits_for_items_says_so_rather_than_the_time_of_its_next_try(project, owner):
    client, url = client_of(owner), f"{HOME}judges/production/"
    with ModelServer() as server:
        advance(set_routine(judge=model_judge(project, server).judge))
    assert shows(client.get(url), "as soon as 20 new items have come")
    Routine.objects.update(next_at=timezone.now() + timedelta(days=1))
    assert shows(client.get(url), "The period ends ")


@pytest.mark.parametrize(
    ("high", "written"), [(-0.0042, "−0.004"), (0.0003, "+0.0003"), (-1e-17, "+0.00"), (-0.01, "−0.01")]
)
def test_an_interval_of_a_difference_shows_on_which_side_of_zero_it_ends(high, written):
    assert interval(Figure(value=-0.07, low=-0.14, high=high, n=40), "signed") == f"−0.14 to {written}"


def test_a_list_gives_the_judges_reason_only_with_a_verdict_that_it_shows(project, owner):
    shown, concealed = make_item(project), make_item(project)
    run = make_run(project, {shown: "FAIL", concealed: "FAIL"}, call={"reason": "The sum is wrong."})
    reveal(member=owner, items=project.items.filter(pk=shown.pk))
    page = listing(owner, project.dimension, {})
    assert [row.reason for row in show_rows(member=owner, page=page)] == ["", ""]
    assert [row.reason for row in show_rows(member=owner, page=page, run=str(run.pk))] == ["The sum is wrong.", ""]


def test_a_browser_is_told_not_to_restore_filters_that_the_list_does_not_have(project, owner):
    make_item(project)
    assert 'method="get" autocomplete="off"' in client_of(owner).get(f"{HOME}items/").text


def test_the_overview_folds_the_rubric_once_there_is_gold(project, owner):
    client, unfolded = client_of(owner), '<details class="card" open>'
    assert unfolded in client.get(HOME).text
    scene(project, (1, "PASS", "PASS"))
    assert unfolded not in client.get(HOME).text


def test_unfinished_imports_are_offered_only_to_someone_who_has_one(owner):
    owner.user.is_superuser = True
    owner.user.save()
    client = client_of(owner)
    assert not shows(client.get("/new/"), "unfinished imports")
    Import.objects.create(by=owner.user, name="replies.csv")
    assert shows(client.get("/new/"), "unfinished imports")
