"""Claiming background work, and what becomes of work that fails or whose worker dies."""

import threading
import time
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.utils import timezone
from django.utils.module_loading import import_string

from adjudica.workflows import periodic
from judging.models import Notice, Schedule
from judging.schedules import timetable
from judging.schedules.webhook import payload_of
from labeller.db import holding
from labeller.db.holding import Lost, hold
from labeller.db.locking import locked
from labeller.models import Hold, Job, Project
from tests.background import do_due, let_holds_run_out
from tests.builders import client_of, make_member, make_project
from tests.judged import built_in, fruit_project

pytestmark = [pytest.mark.django_db, pytest.mark.database]


def fail(*arguments):
    raise ValueError("some item's text")


def try_again(kind, times):
    for _ in range(times):
        let_holds_run_out()
        do_due(kind)


def test_every_kind_of_hold_is_in_the_table_and_is_taken_up_within_30_seconds_of_a_crash():
    assert set(periodic.WORK) == set(Hold.Kind)
    for work in periodic.WORK.values():
        assert all(callable(import_string(f"{work.module}.{name}")) for name in (work.do, work.give_up) if name)
    for kind in Hold.Kind:
        hold(kind, 7)
    assert periodic.abandoned() == []
    let_holds_run_out()
    assert sorted(periodic.abandoned()) == sorted((kind, 7) for kind in Hold.Kind)
    assert holding.LEASE.total_seconds() + periodic.RESCUE_SECONDS < 25


def test_work_is_held_by_one_at_a_time():
    with hold("job", 1):
        assert (hold("job", 1), bool(hold("job", 2))) == (None, True)
    assert hold("job", 1)


def test_a_holder_that_was_taken_for_dead_neither_writes_nor_releases_the_new_hold():
    project = make_project()
    with hold("routine", 1):
        let_holds_run_out()
        successor = hold("routine", 1)
        with pytest.raises(Lost), locked(project):
            Project.objects.update(name="Stale")
    assert (Project.objects.get().name, hold("routine", 1), successor.renew()) == ("answers", None, True)


@pytest.mark.django_db(transaction=True)
def test_slow_work_keeps_its_hold_past_the_lease(monkeypatch):
    monkeypatch.setattr(holding, "RENEW_SECONDS", 0.01)
    with hold("search", 1):
        let_holds_run_out()
        deadline = time.monotonic() + 20
        while Hold.objects.get().until <= timezone.now() and time.monotonic() < deadline:
            time.sleep(0.01)
        assert hold("search", 1) is None


@pytest.mark.django_db(transaction=True)
def test_of_many_who_claim_at_once_one_wins():
    barrier, won = threading.Barrier(6), []

    def claim():
        barrier.wait()
        won.append(bool(hold("job", 1)))
        connection.close()

    threads = [threading.Thread(target=claim) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(won) == [False] * 5 + [True]


def test_a_schedule_that_fails_stops_no_other_shows_why_and_raises_one_notice_until_it_is_mended(monkeypatch):
    broken, sound = (built_in(fruit_project(name=name), "keyword").judge for name in ("broken", "sound"))
    for judge in (broken, sound):
        timetable.set_schedule(judge=judge, every="weekly")
    client, start = client_of(make_member(broken.project, "me", "owner")), timetable._start
    page = "/p/broken/judges/production/"
    with monkeypatch.context() as patched:
        patched.setattr(
            timetable,
            "_start",
            lambda schedule, here: fail() if schedule.judge == broken else start(schedule, here=here),
        )
        do_due("schedule")
        assert (sound.project.runs.count(), Notice.objects.count(), periodic.waiting("schedule")) == (1, 0, [])
        try_again("schedule", 4)
    assert (Notice.objects.get().judge, "ValueError" in client.get(page).text) == (broken, True)
    assert "some item's text" not in str([Notice.objects.get().findings, Hold.objects.get().problem])
    try_again("schedule", 1)
    assert (broken.project.runs.count(), Notice.objects.filter(dismissed_at=None).count()) == (1, 0)
    assert "ValueError" not in client.get(page).text
    assert Schedule.objects.filter(next_at__gt=timezone.now() + timedelta(days=6)).count() == 2


def test_a_chore_that_fails_is_shown_to_administrators_and_sent_as_a_notice(monkeypatch):
    owner = make_member(make_project(), "me", "owner")
    monkeypatch.setattr("judging.runs.calls.cache.evict_oldest", fail)
    try_again("cache", 3)
    assert "ValueError" not in client_of(owner).get("/").text
    User.objects.update(is_superuser=True)
    assert "ValueError" in client_of(owner).get("/").text
    assert payload_of(Notice.objects.get())["project"] is None


def test_a_job_that_kills_every_worker_is_given_up_and_says_so():
    job = Job.objects.create(kind="copy", title="Copying", project=make_project())
    for _ in range(periodic.MAX_FAILURES):
        hold("job", job.pk)
        let_holds_run_out()
    do_due("job")
    assert Job.objects.values_list("state", "said").get() == ("failed", [periodic.KEEPS_DYING])
    assert not Hold.objects.exists()
