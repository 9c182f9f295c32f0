import pytest
from playwright.sync_api import expect

from judging.models import Run
from judging.runs.chunk import work_here
from judging.schedules.checking import check_run
from tests.background import do_due
from tests.builders import make_member
from tests.judged import fruit_project, model_judge
from tests.model_server import ModelServer, prefers

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.slow]


def work():
    do_due("schedule")
    run = Run.objects.latest("pk")
    work_here(run.pk)
    check_run(run.pk)


def test_an_owner_schedules_a_judge_sees_it_drop_and_dismisses_the_notice(page_of):
    project = fruit_project(12)
    page = page_of(make_member(project, "owner", "owner"))
    with ModelServer(prefers("ripe")) as server:
        page.goto(f"/p/answers/judges/{model_judge(project, server).judge_id}/")
        page.get_by_role("link", name="Schedule and history").click()
        page.get_by_role("button", name="Start, with a first run now").press("Enter")
        expect(page.get_by_text("is measured weekly")).to_be_visible()
        work()
        server.script = prefers("sour")
        page.get_by_role("button", name="Run now").click()
        expect(page.get_by_role("button", name="Stop")).to_be_visible()
        with page.expect_navigation():  # The run's page loads itself again when the run ends.
            work()
    page.goto("/p/answers/")
    page.get_by_role("link", name="See its runs").click()
    first, second = (page.locator(".over-time circle").nth(index).bounding_box() for index in range(2))
    assert second["y"] > first["y"]
    assert second["x"] - first["x"] > 400
    page.get_by_role("button", name="Dismiss").press("Enter")
    expect(page.get_by_text("Dismissed")).to_be_visible()
