import json
import re
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from adjudica.workflows.erasure import delete_project, redact_item
from judging.costs import NO_CAP
from judging.models import Notice, Recalibration, Run, Schedule
from judging.runs.chunk import work_here
from judging.runs.control import resume_run
from judging.schedules import webhook
from judging.schedules.checking import accept_as_baseline, check_run
from judging.schedules.history import history_of
from judging.schedules.timetable import next_due, recalibrate_now, set_schedule, start_if_due
from labeller import gold
from labeller.models import Source
from tests.background import do_due
from tests.builders import client_of, make_item, make_member, standing_of
from tests.judged import fruit_project, model_judge, run_judge
from tests.model_server import ModelServer, Response, completion, error, prefers, verdict
from tests.pages import form_errors, message_levels, numbers_in, shows
from tests.refusals import cause_in

pytestmark = [pytest.mark.django_db, pytest.mark.database, pytest.mark.slow]
ITEMS = 40
MINE = ("answers", "--judge", "model")


@contextmanager
def drifting_server():
    """It is wrong about the first `wrong` items, in both orders."""

    def script(request):
        mistaken = int(re.search(r"pear (\d+)", request.text)[1]) < server.wrong
        return completion(prefers("sour" if mistaken else "ripe")(request), model=server.model)

    with ModelServer(script) as server:
        server.wrong, server.model = 0, "m-2026-01"
        yield server


def daily_judge(server, items=ITEMS):
    judge = model_judge(fruit_project(items), server, input_price=1.0, output_price=1.0).judge
    set_schedule(judge=judge, every="daily")
    return judge


@pytest.fixture
def server():
    with drifting_server() as server:
        yield server


@pytest.fixture
def judge(server):
    return daily_judge(server)


@pytest.fixture
def small_judge(server):
    """For tests that read no figure."""
    return daily_judge(server, items=2)


@pytest.fixture
def receiver():
    with ModelServer(lambda request: Response()) as receiver:
        webhook.set_webhook(url=receiver.url)
        yield receiver


def next_day():
    """What the workers do when the schedule falls due. Gives the kinds of finding that the run raised."""
    Schedule.objects.update(next_at=timezone.now())
    do_due("schedule")
    run = Run.objects.latest("pk")
    work_here(run.pk)
    check_run(run.pk)
    check_run(run.pk)
    return [finding["kind"] for notice in run.notices.all() for finding in notice.findings]


def test_an_endpoint_that_degrades_raises_a_notice_and_an_unchanged_one_does_not(server, judge):
    assert (next_day(), next_day(), len(server.requests)) == ([], [], 4 * ITEMS)
    server.wrong = 7
    assert next_day() == ["drop", "drift"]
    point = history_of(judge, judge.project.dimension)[-1]
    assert (point.kappa.value, point.change.value) == pytest.approx((0.65, -0.35))
    assert (point.dropped, point.gate) == (True, "inconclusive")


@pytest.mark.django_db(transaction=True)
def test_a_drop_is_noticed_though_the_products_rate_cannot_be_measured(cli, server, judge):
    cli("bars", "answers", "--set", "rate=50%")
    next_day()
    make_item(judge.project), make_item(judge.project), make_item(judge.project)
    cli("score", "answers", "--judge", "model", "--cap", 0, code=4)
    server.wrong = 7
    # The history gives the judge's own verdict, which the unfinished scoring has no part in.
    assert (next_day(), history_of(judge, judge.project.dimension)[-1].gate) == (["drop"], "inconclusive")


def test_a_run_that_dropped_or_failed_never_becomes_the_baseline_by_itself(server, judge):
    run_judge(judge.versions.get())
    server.wrong = 7
    assert next_day() == ["drop"]
    assert "drift" in next_day()
    model_judge(judge.project, server, prompt="Be strict.")
    server.wrong = 20
    assert "gate" in next_day()
    assert [point.baseline for point in history_of(judge, judge.project.dimension)] == [False] * 3


def test_slow_drift_shows_against_the_baseline_until_it_is_accepted(server, judge):
    found = []
    for server.wrong in (0, 2, 4, 6):
        found.append(next_day())
    assert (found[:2], found[-1]) == ([[], []], ["drift"])
    assert not any("drop" in kinds for kinds in found)
    accept_as_baseline(judge=judge, dimensions=judge.project.dimensions)
    assert next_day() == []


def test_a_change_of_gold_is_marked_and_is_no_drop(judge):
    next_day()
    items = judge.project.items.order_by("pk")[:7]
    gold.record(
        judge.project.dimension,
        [gold.GoldChange(item.pk, "AB"[standing_of(item).gold == "A"], Source.IMPORTED) for item in items],
    )
    assert next_day() == []
    before, after = history_of(judge, judge.project.dimension)
    assert (before.kappa.value, after.kappa.value, after.change.value) == pytest.approx((1, 0.65, 0))
    assert list(after.changes) == ["gold"]


def test_a_new_model_id_is_news_unless_it_was_asked_for(server, judge):
    run_judge(judge.versions.get())
    server.model = "m-2026-06"
    assert next_day() == ["model"]
    server.model = "m-2026-09"
    assert next_day() == ["model"]
    server.model = "n"
    model_judge(judge.project, server, model="n", prompt="Be strict.")
    assert next_day() == []
    assert [(list(point.changes), point.baseline) for point in history_of(judge, judge.project.dimension)] == [
        ([], True),
        (["model"], False),
        (["model", "prompt"], True),
    ]


def test_a_run_that_stops_raises_a_notice_and_is_measured_once_resumed(server, judge):
    set_schedule(judge=judge, every="daily", cap=0)
    assert (next_day(), server.requests, history_of(judge, judge.project.dimension)[0].kappa) == (["stopped"], [], None)
    server.script = lambda request: verdict("A")
    run = resume_run(run=Run.objects.get(), cap=NO_CAP, here=True)
    work_here(run.pk)
    check_run(run.pk)
    assert Notice.objects.latest("pk").findings[0]["kind"] == "gate"


def test_a_run_that_cannot_start_says_why_and_the_schedule_goes_on(small_judge):
    set_schedule(judge=small_judge, every="daily", cap=5)
    small_judge.versions.update(input_price=None, output_price=None)
    do_due("schedule")
    do_due("schedule")
    assert "needs the prices of model" in Notice.objects.get().findings[0]["text"]
    assert not Run.objects.exists()


def test_a_worker_that_saw_the_schedule_due_too_late_starts_nothing(small_judge):
    stale = Schedule.objects.get()
    do_due("schedule")
    Run.objects.update(state="finished")
    start_if_due(stale.pk)
    assert Run.objects.count() == 1


def test_downtime_and_a_slow_run_pile_nothing_up(small_judge):
    since = timezone.now() - timedelta(days=9, hours=23)
    Schedule.objects.update(since=since, next_at=since)
    do_due("schedule")
    assert Schedule.objects.get().next_at == since + timedelta(days=11)
    Schedule.objects.update(next_at=since)
    do_due("schedule")
    assert Run.objects.count() == 1


@pytest.mark.parametrize(
    ("every", "after", "due"),
    [
        ("daily", (2027, 1, 31, 9), (2027, 2, 1, 9)),
        ("weekly", (2027, 3, 1, 0), (2027, 3, 7, 9)),
        ("monthly", (2027, 1, 31, 9), (2027, 2, 28, 9)),
        ("monthly", (2027, 2, 28, 9), (2027, 3, 31, 9)),
        ("monthly", (2027, 12, 31, 10), (2028, 1, 31, 9)),
    ],
)
def test_runs_fall_due_whole_periods_after_the_start(every, after, due):
    since = datetime(2027, 1, 31, 9, tzinfo=UTC)
    assert next_due(since, every, after=datetime(*after, tzinfo=UTC)) == datetime(*due, tzinfo=UTC)


MONTHLY = {"action": "schedule", "every": "monthly"}


def history_page(judge):
    return f"/p/answers/judges/production/{judge.pk}/"


def client_as(judge, role):
    return client_of(make_member(judge.project, role, role))


def test_only_an_owner_sets_a_schedule_and_no_annotator_sees_it(small_judge):
    page = history_page(small_judge)
    assert client_as(small_judge, "adjudicator").post(page, MONTHLY).status_code == 403
    assert client_as(small_judge, "annotator").get(page).status_code == 403


def test_a_negative_cap_leaves_the_schedule_as_it_was(small_judge):
    page = client_as(small_judge, "owner").post(history_page(small_judge), {**MONTHLY, "cap": "-1"})
    assert cause_in(page.text) == "bad_cap"
    assert Schedule.objects.values_list("every", "cap").get() == ("daily", None)


def test_the_page_changes_and_removes_a_schedule(small_judge):
    owner, page = client_as(small_judge, "owner"), history_page(small_judge)
    assert owner.post(page, MONTHLY, follow=True).context["over_time"].schedule.every == "monthly"
    removed = owner.post(f"/p/answers/judges/{small_judge.pk}/schedule/remove/", follow=True)
    assert removed.context["over_time"].schedule is None


def test_one_page_sets_and_shows_the_routine_and_a_schedule_and_notices_link_to_it(small_judge):
    owner, page = client_as(small_judge, "owner"), history_page(small_judge)
    owner.post(page, {"action": "save", "judge": small_judge.pk, "every": "weekly", "size": 100, "labels": 20})
    shown = owner.get("/p/answers/judges/production/").context
    assert (shown["routine"].every, shown["over_time"].schedule.every) == ("weekly", "daily")
    assert owner.get(f"/p/answers/judges/{small_judge.pk}/history/").url == f"{page}#schedule"


@pytest.fixture(scope="class")
def three_days(class_db):
    """The history page after each of three runs. On the last day another model answers, and does worse."""
    with drifting_server() as server:
        judge = daily_judge(server)
        adjudicator, queries = client_as(judge, "adjudicator"), []
        for server.wrong, server.model in ((0, "<b>old"), (0, "<b>old"), (12, "<b>new")):
            next_day()
            with CaptureQueriesContext(connection) as captured:
                page = adjudicator.get(history_page(judge))
            queries.append(len(captured))
    return SimpleNamespace(judge=judge, page=page.text, queries=queries)


class TestAfterADrop:
    def test_the_history_charts_every_run_and_gives_the_newest_kappa(self, three_days):
        assert (three_days.page.count("<circle"), "0.40 (" in three_days.page) == (3, True)

    def test_the_history_names_the_new_model_as_text(self, three_days):
        assert ("&lt;b&gt;new" in three_days.page, "<b>new" in three_days.page) == (True, False)

    def test_the_historys_queries_do_not_grow_with_its_runs(self, three_days):
        assert len(set(three_days.queries)) == 1

    def test_the_command_gives_the_change_in_kappa(self, three_days, cli):
        runs = json.loads(cli("schedule", "history", *MINE, "--json").stdout)["runs"]
        assert runs[2]["change"]["value"] == pytest.approx(-0.6)
        assert "−0.60" in cli("schedule", "history", *MINE).stdout

    def test_the_command_dismisses_the_notice(self, three_days, cli):
        assert numbers_in(cli("schedule", "dismiss", "answers").stdout) == [1]
        assert json.loads(cli("schedule", "list", "answers", "--json").stdout)["notices"] == []

    def test_an_annotator_neither_sees_nor_dismisses_the_notice(self, three_days):
        annotator, notice = client_as(three_days.judge, "annotator"), Notice.objects.get()
        assert not shows(annotator.get("/p/answers/"), notice.findings[0]["text"])
        assert annotator.post(f"/p/answers/notices/{notice.pk}/dismiss/").status_code == 403

    def test_an_adjudicator_sees_the_notice_until_it_is_dismissed(self, three_days):
        adjudicator, notice = client_as(three_days.judge, "adjudicator"), Notice.objects.get()
        text = notice.findings[0]["text"]
        assert shows(adjudicator.get("/p/answers/"), text)
        assert not shows(adjudicator.post(f"/p/answers/notices/{notice.pk}/dismiss/", follow=True), text)


def test_the_commands_set_and_remove_a_schedule(cli, small_judge):
    assert "$2.50" in cli("schedule", "set", *MINE, "weekly", "--cap", 2.5).stdout
    assert Schedule.objects.values_list("every", "cap").get() == ("weekly", 2.5)
    cli("schedule", "remove", *MINE)
    assert not Schedule.objects.exists()
    assert cause_in(cli("schedule", "run", *MINE, code=2).stderr) == "no_schedule"


@pytest.mark.django_db(transaction=True)
def test_the_commands_run_a_schedule_without_a_server(cli, server, judge, receiver):
    cli("schedule", "set", *MINE, "weekly", "--cap", 2.5)
    assert "kappa 1.00" in cli("schedule", "run", *MINE).stdout
    assert Schedule.objects.get().next_at > timezone.now() + timedelta(days=6)
    server.wrong = 12
    assert "kappa 0.40" in cli("schedule", "run", *MINE, code=1).stdout
    assert json.loads(cli("schedule", "list", "answers", "--json").stdout)["notices"] == [receiver.requests[0].body]


def test_only_a_site_administrator_sets_the_webhook(receiver):
    owner = client_of(make_member(fruit_project(0), "owner", "owner"))
    assert owner.post("/webhook/", {"url": ""}).status_code == 403
    User.objects.update(is_superuser=True)
    assert list(form_errors(owner.post("/webhook/", {"url": "example"}))) == ["url"]
    assert message_levels(owner.post("/webhook/", {"url": receiver.url, "test": ""}, follow=True)) == ["success"]
    assert receiver.requests[0].body["event"] == "test"


@pytest.mark.parametrize(
    ("replies", "sent", "outcome"),
    [
        ([], 1, "Delivered"),
        ([error(503), Response(hang_up=True)], 3, "Delivered"),
        ([error(500)] * 9, 4, "HTTP 500"),
        ([Response(status=307, headers={"Location": "/elsewhere"})], 1, "not followed"),
    ],
)
def test_a_notice_is_sent_once_with_few_retries_and_quotes_no_item(
    server, small_judge, receiver, replies, sent, outcome
):
    server.script = lambda request: error(401, f"No: {request.part('answer_a')}")
    assert next_day() == ["stopped"]
    receiver.queue(*replies)
    for _ in range(9):
        notice = Notice.objects.get()
        Notice.objects.exclude(send_at=None).update(send_at=timezone.now())
        do_due("webhook")
        do_due("webhook")
    assert (len(receiver.requests), outcome in notice.delivery) == (sent, True)
    assert {(request.path, request.body["id"]) for request in receiver.requests} == {("/v1", notice.pk)}
    assert re.search("pear|plum", Run.objects.get().stop_reason)
    assert not re.search(b"pear|plum", receiver.requests[0].raw)


def test_a_history_outlasts_redaction_and_goes_with_its_project(server, judge):
    next_day()
    redact_item(item=judge.project.items.latest("pk"), by="owner")
    server.wrong = 12
    assert (next_day(), history_of(judge, judge.project.dimension)[-1].change.n) == (["drop", "gate"], ITEMS - 1)
    delete_project(project=judge.project, by="owner")
    assert not any(model.objects.exists() for model in (Schedule, Recalibration, Notice))


@pytest.mark.django_db(transaction=True)
def test_a_scheduled_panel_calls_its_members_again_and_sees_their_model_ids(cli, server):
    model_judge(fruit_project(4), server)
    cli("judge", "panel", "answers", "jury", "--of", "model", "--of", "mock-clean", "--of", "keyword")
    cli("run", "answers", "--judge", "model")
    cli("schedule", "set", "answers", "daily", "--judge", "jury")
    for server.model in ("old", "new"):
        run = recalibrate_now(judge=Schedule.objects.get().judge, here=True)
        work_here(run.pk)
        check_run(run.pk)
    assert (len(server.requests), run.notices.get().findings[-1]["kind"]) == (3 * 8, "model")
