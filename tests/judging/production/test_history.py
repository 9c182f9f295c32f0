"""Production is one history of periods, whatever happens to its judge."""

import re
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from django.utils import timezone

from judging.judges.versions import save_judge
from judging.models import Destination, Notice, Period, Routine
from judging.production import outbox, periods, routine
from judging.production.chart import rate_chart
from judging.production.taking import take_traces
from judging.runs.chunk import work_here
from judging.runs.control import resume_run
from judging.schedules.notices import open_notices
from labeller.errors import InvalidInput
from tests.adjudica.api.clients import owner_of
from tests.adjudica.dimensions.rated import rated_project
from tests.background import do_due, let_holds_run_out
from tests.builders import client_of, make_member, make_project
from tests.judged import built_in, model_judge
from tests.judging.production.sent import Sender, chat, span
from tests.judging.production.test_routine import advance, answers, batch
from tests.model_server import ModelServer, Response, error, verdict

pytestmark = [pytest.mark.django_db, pytest.mark.database]
PAGE = "/p/answers/judges/production/"


@pytest.fixture
def project():
    return make_project(kind="single")


@pytest.fixture
def client(project):
    return client_of(make_member(project, "me", "owner"))


def honest(request):
    return verdict("FAIL" if request.part("answer") == "no" else "PASS")


@pytest.fixture
def server():
    with ModelServer(honest) as server:
        yield server


def take_by_hand(project, count, failing, start=1):
    Sender(project).send(*(span(n, 1, chat(*turns)) for n, turns in answers(count, failing, start).items()))
    take_traces(project=project, settle=0)


def history(client):
    points = client.get(PAGE).context["points"][::-1]
    return [(point.judged_by, int(point.score.counted.sum()), point.score.overall.raw.value) for point in points]


def test_a_judge_of_another_dimension_is_neither_offered_nor_accepted(server):
    project = rated_project()
    correct, tone = project.dimensions
    judge = model_judge(project, server, limit=[tone.pk]).judge
    built_in(project, "keyword")
    client = client_of(make_member(project, "me", "owner"))
    form = {"action": "save", "judge": judge.pk, "every": "daily", "size": 77, "labels": 0}
    page = client.post(f"/p/{correct.path}/judges/production/", form)
    assert (list(page.context["form"].errors), 'value="77"' in page.text) == (["judge"], True)
    with pytest.raises(InvalidInput, match="does not judge Correct"):
        routine.set_routine(judge=judge, dimension="correct")
    assert not Routine.objects.exists()
    client.post(f"/p/{tone.path}/judges/production/", form)
    assert Routine.objects.get().dimension == tone


def test_traces_taken_before_the_routine_are_judged_and_a_file_between_them_is_not(project, client):
    take_by_hand(project, 20, 2)
    batch(project, 30, 30, start=1000)
    take_by_hand(project, 25, 5, start=2000)
    routine.set_routine(judge=built_in(project, "keyword").judge, labels=0)
    advance(project)
    assert history(client) == [("keyword v1", 20, 0.9), ("keyword v1", 25, 0.8)]


def test_a_routine_that_is_stopped_and_started_again_judges_no_trace_twice(project, client):
    judge = built_in(project, "keyword").judge
    take_by_hand(project, 20, 2)
    for _ in range(2):
        routine.set_routine(judge=judge, labels=0)
        advance(project)
        routine.remove_routine(project=project)
    assert (Period.objects.count(), history(client)) == (1, [("keyword v1", 20, 0.9)])


def stalled_by_a_wrong_key(project, server):
    server.script = lambda request: error(401, "Incorrect API key")
    routine.set_routine(judge=model_judge(project, server).judge, labels=20)
    batch(project, 30, 3)
    for _ in range(2):
        advance(project)
    server.script = honest
    return Period.objects.get()


def test_after_a_401_a_resumed_period_gets_its_sample_and_its_notice_goes(project, client, server):
    period = stalled_by_a_wrong_key(project, server)
    assert (open_notices(project).count(), period.problem in client.get(PAGE).text) == (1, True)
    work_here(resume_run(run=period.run, here=True).pk)
    do_due("routine")
    assert (project.items.filter(drawn=True).count(), open_notices(project).count()) == (20, 0)
    assert Period.objects.values_list("state", "problem").get() == ("labelling", "")
    assert history(client) == [("model v1", 30, 0.9)]
    sample_url = re.search(r'href="([^"]+)">See the sample', client.get(PAGE).text)[1]
    assert len(client.get(sample_url).context["rows"]) == 20


def test_the_trends_axis_writes_no_date_twice(project, client, server):
    routine.set_routine(judge=model_judge(project, server).judge, labels=0)
    batch(project, 30, 3)
    advance(project)
    (point,) = client.get(PAGE).context["points"]
    points = [replace(point, start=datetime(2027, 1, 1, hour, tzinfo=UTC)) for hour in (9, 9, 11)]
    assert [date.text for date in rate_chart(points).dates] == ["1 Jan, 11:00", "1 Jan, 09:00"]


def test_a_period_that_failed_is_judged_by_the_judge_once_that_is_edited(project, client, server):
    stalled_by_a_wrong_key(project, server)
    save_judge(project=project, name="model", model="another")
    advance(project)
    assert (history(client), open_notices(project).count()) == ([("model v2", 30, 0.9)], 0)


def test_a_raised_cap_lets_a_period_go_on(project, client, server):
    judge = model_judge(project, server, input_price=1, output_price=1).judge
    routine.set_routine(judge=judge, cap=0, labels=0)
    batch(project, 30, 3)
    advance(project)
    routine.set_routine(judge=judge, cap=5, labels=0)
    advance(project)
    assert (history(client), project.runs.count(), open_notices(project).count()) == ([("model v1", 30, 0.9)], 1, 0)


def test_a_stored_cap_on_a_judge_without_prices_spends_nothing_and_says_so_until_it_is_cleared(project, server):
    judge = model_judge(project, server).judge
    routine.set_routine(judge=judge, labels=0)
    Routine.objects.update(cap=5.0)
    take_by_hand(project, 20, 5)
    (period,) = routine.advance_here(project, now=True, settle=0)
    assert (period.run, "prices" in period.problem, Notice.objects.count()) == (None, True, 1)
    routine.set_routine(judge=judge, labels=0)
    (period,) = routine.advance_here(project)
    assert (period.run.calls.count(), period.problem) == (20, "")


def test_what_a_periods_earlier_run_spent_counts_against_its_cap(project, server):
    routine.set_routine(judge=model_judge(project, server, input_price=1, output_price=1).judge, cap=0, labels=0)
    batch(project, 30, 3)
    advance(project)
    project.runs.update(spent=3)
    routine.set_routine(judge=model_judge(project, server, "other", input_price=1, output_price=1).judge, cap=5)
    advance(project)
    assert Period.objects.get().run.cap == 2


def test_the_trend_outlasts_an_edit_and_a_change_of_judge_and_old_periods_open_as_they_were(project, client, server):
    routine.set_routine(judge=model_judge(project, server).judge, labels=0)
    changes = (
        lambda: save_judge(project=project, name="model", model="another"),
        lambda: routine.set_routine(judge=built_in(project, "keyword").judge, labels=0),
        lambda: routine.remove_routine(project=project),
    )
    for week, change in enumerate(changes, 1):
        batch(project, 20, week, start=1000 * week)
        advance(project)
        change()
    assert history(client) == [("model v1", 20, 0.95), ("model v2", 20, 0.9), ("keyword v1", 20, 0.85)]
    links = re.findall(r'href="([^"]+\?import=[^"]+)"', client.get(PAGE).text)
    scores = [client.get(link.replace("&amp;", "&")).context["score"] for link in links]
    assert [score.overall.raw.value for score in scores] == [0.85, 0.9, 0.95]
    trend = owner_of(project).get("trend/", judge="keyword")["periods"]
    assert [period["judge"] for period in trend] == ["model", "model", "keyword"]


def test_a_take_that_fails_stops_no_open_period_and_is_shown_and_noticed(project, client, monkeypatch):
    routine.set_routine(judge=built_in(project, "keyword").judge, labels=20)
    batch(project, 30, 3)
    work_here(routine.advance(routine.routine_of(project), here=True)[0].run.pk)
    monkeypatch.setattr(routine, "_close_period", lambda *arguments: 1 / 0)
    routine.hasten(project=project)
    for _ in range(4):
        let_holds_run_out()
        do_due("routine")
    assert (Period.objects.get().state, Notice.objects.get().is_of_production) == ("labelling", True)
    assert "ZeroDivisionError" in client.get(PAGE).text


def test_a_period_that_nobody_mends_is_closed_in_the_end_and_still_says_why(project, client, server):
    stalled_by_a_wrong_key(project, server)
    Period.objects.update(end=timezone.now() - 2 * periods.PATIENCE, checked="")
    do_due("routine")
    period = Period.objects.get()
    assert (period.state, "30 of 30" in period.problem, period.problem in client.get(PAGE).text) == ("done", True, True)


def test_a_receiver_that_stays_down_raises_one_notice_until_it_is_back(project):
    take_by_hand(project, 20, 2)
    judge = routine.set_routine(judge=built_in(project, "keyword").judge, labels=0).judge
    advance(project)
    statuses, standing = [503] * 4 + [200], []
    with ModelServer(lambda request: Response(b"", statuses.pop(0))) as receiver:
        outbox.set_destination(judge=judge, url=receiver.url)
        for _ in range(5):
            Destination.objects.update(send_at=timezone.now())
            do_due("outbox")
            standing.append(open_notices(project).count())
    assert standing == [0, 0, 1, 1, 0]
