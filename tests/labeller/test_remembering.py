"""A page is shown again from memory until its project changes, however that happens."""

import threading
from unittest.mock import patch

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.core.cache import caches
from django.db import ProgrammingError, connection, transaction
from django.test import Client
from django.utils import timezone

from adjudica.runtime import startup
from adjudica.workflows.erasure import redact_item
from judging.models import Destination, Endpoint, Heartbeat, HoldoutEvaluation, Run
from judging.results.holdout import split_project
from labeller.db import bulk, remembering, stamps
from labeller.db.holding import hold
from labeller.db.stamps import stamp_of
from labeller.models import Hold, Import, Member
from labeller.views import agreement
from tests.builders import client_of, make_member, make_project, store_item
from tests.judged import built_in, run_judge
from tests.remembering import is_recalled, shown, shown_afresh

# Inside a transaction, PostgreSQL gives no stamp.
pytestmark = [
    pytest.mark.database,
    pytest.mark.django_db(transaction=bulk.is_postgresql()),
    pytest.mark.usefixtures("remembering"),
]

OVERVIEW, AGREEMENT = "/p/answers/", "/p/answers/agreement/"
AGREE_ON_ALL = "UPDATE labeller_label SET value = 'PASS'"


@pytest.fixture
def project(db):
    project = make_project(kind="single", labels=("PASS", "FAIL"))
    for first, second in [("PASS", "PASS"), ("FAIL", "FAIL"), ("PASS", "FAIL")] * 3:
        store_item(project, labels={"first": first, "second": second})
    return project


@pytest.fixture
def owner(project):
    return client_of(make_member(project, "owner", "owner"))


@pytest.fixture
def report(project):
    run_judge(built_in(project, "mock-clean"))
    return f"/p/answers/judges/runs/{Run.objects.get().pk}/"


def test_a_second_opening_makes_few_queries_and_shows_the_same(owner, report):
    for url in (OVERVIEW, AGREEMENT, f"{AGREEMENT}?format=json", f"{OVERVIEW}glance/", report):
        assert not is_recalled(owner, url)
        assert is_recalled(owner, url)
        assert shown(owner, url) == shown_afresh(owner, url)


def test_raw_sql_makes_the_next_opening_fresh(owner):
    before = shown(owner, AGREEMENT)
    bulk.execute(AGREE_ON_ALL)
    assert before != shown(owner, AGREEMENT) == shown_afresh(owner, AGREEMENT)


def test_a_page_of_changes_that_were_rolled_back_is_not_shown_again(owner):
    with transaction.atomic():
        bulk.execute(AGREE_ON_ALL)
        undone = shown(owner, AGREEMENT)
        transaction.set_rollback(True)
    bulk.execute("UPDATE labeller_label SET value = value")
    assert undone != shown(owner, AGREEMENT) == shown_afresh(owner, AGREEMENT)


def test_a_change_while_the_page_is_worked_out_is_not_missed(owner):
    render = agreement.render

    def render_and_change(*arguments):
        response = render(*arguments)
        bulk.execute(AGREE_ON_ALL)
        return response

    with patch.object(agreement, "render", render_and_change):
        overtaken = shown(owner, AGREEMENT)
    assert overtaken != shown(owner, AGREEMENT) == shown_afresh(owner, AGREEMENT)


def stamps_so_far(project):
    """As they would be if this transaction committed now, and another began."""
    with connection.cursor() as cursor:
        if bulk.is_postgresql():
            cursor.execute("SET LOCAL adjudica.stamped = ''")
        cursor.execute(f"SELECT stamp FROM {stamps.TABLE} WHERE project IN (0, {project.pk}) ORDER BY 1")
        return tuple(cursor.fetchall())


def test_every_kind_of_write_to_every_table_with_rows_changes_the_stamp(project, owner, report):
    watched = {table.name for table in stamps.watched_tables()}
    filled = [model for model in apps.get_models() if model._meta.db_table in watched and model._base_manager.exists()]
    assert len(filled) >= 18
    for model in filled:
        table, key = model._meta.db_table, model._meta.pk.column
        with transaction.atomic():
            bulk.execute(f"CREATE TEMPORARY TABLE kept AS SELECT * FROM {table}")
            seen = [stamps_so_far(project)]
            for sql in (f"UPDATE {table} SET {key} = {key}", f"DELETE FROM {table}"):
                bulk.execute(sql)
                seen.append(stamps_so_far(project))
            if table not in stamps.REACHED_THROUGH_ITEMS:
                bulk.execute(f"INSERT INTO {table} SELECT * FROM kept")
                seen.append(stamps_so_far(project))
            assert len(set(seen)) == len(seen), table
            transaction.set_rollback(True)


def test_a_row_that_moves_changes_the_stamps_of_both_projects(project):
    other = make_project("other")
    record = Import.objects.create(project=project)
    before = {stamp_of("answers"), stamp_of("other")}
    Import.objects.filter(pk=record.pk).update(project=other)
    assert not before & {stamp_of("answers"), stamp_of("other")}


def test_what_all_projects_share_changes_every_stamp(project):
    before = stamp_of("answers")
    Endpoint.objects.create(name="local", base_url="http://localhost:1/v1")
    assert stamp_of("answers") != before


def test_housekeeping_and_other_projects_leave_the_page(project, owner):
    Destination.objects.create(judge=built_in(project, "keyword").judge, url="http://localhost:1/v1/logs")
    shown(owner, AGREEMENT)
    other = make_project("other", kind="single", labels=("PASS", "FAIL"))
    store_item(other, labels={"first": "PASS", "second": "PASS"})
    client_of(make_member(other, "newcomer"))
    run_judge(built_in(other, "mock-clean"))
    Destination.objects.update(send_at=timezone.now())
    Heartbeat.objects.create(worker="worker", at=timezone.now())
    with hold(Hold.Kind.OLD_JOBS):
        Import.objects.create(project=None)
    assert is_recalled(owner, AGREEMENT)


def test_a_page_follows_the_projects_that_its_viewer_can_open(owner):
    shown(owner, OVERVIEW)
    make_member(make_project("other"), "owner")
    assert not is_recalled(owner, OVERVIEW)


def test_a_page_that_reads_an_unwatched_table_is_not_remembered(owner):
    render = agreement.render
    with patch.object(agreement, "render", lambda *arguments: Heartbeat.objects.exists() or render(*arguments)):
        shown(owner, AGREEMENT)
    assert not is_recalled(owner, AGREEMENT)


def test_every_unwatched_table_exists():
    assert {*stamps.UNWATCHED, *stamps.REACHED_THROUGH_ITEMS} <= set(connection.introspection.table_names())


def test_nothing_is_remembered_while_a_trigger_is_missing(owner):
    before = shown(owner, AGREEMENT)
    prefix, _ = stamps._installation()
    trigger = f"{prefix} ON labeller_label" if bulk.is_postgresql() else f"{prefix}_labeller_label_UPDATE"
    bulk.execute(f"DROP TRIGGER {trigger}")
    bulk.execute(AGREE_ON_ALL)
    assert shown(owner, AGREEMENT) != before
    stamps.watch_tables()
    assert shown(owner, AGREEMENT) != before
    assert is_recalled(owner, AGREEMENT)


def test_a_site_opens_where_a_missing_trigger_cannot_be_made(owner, caplog):
    def refuse_triggers(execute, sql, *arguments):
        if sql.startswith("CREATE TRIGGER"):
            raise ProgrammingError("must be owner of table")
        return execute(sql, *arguments)

    stamps.stop_watching()
    with connection.execute_wrapper(refuse_triggers):
        startup._watch_for_changes()
    before = shown(owner, AGREEMENT)
    bulk.execute(AGREE_ON_ALL)
    after = shown(owner, AGREEMENT)
    stamps.watch_tables()
    assert "must be owner of table" in caplog.text
    assert before != after == shown_afresh(owner, AGREEMENT)


def test_nobody_gets_the_page_of_another_person_or_of_a_former_role(project, owner):
    annotator = client_of(make_member(project, "annotator"))
    shown(owner, OVERVIEW), shown(owner, AGREEMENT)
    annotator.cookies["csrftoken"] = owner.cookies["csrftoken"].value
    assert shown(owner, OVERVIEW) != shown(annotator, OVERVIEW) == shown_afresh(annotator, OVERVIEW)
    assert annotator.get(AGREEMENT).status_code == 403
    User.objects.filter(username="owner").update(is_superuser=True)
    assert shown(owner, AGREEMENT) == shown_afresh(owner, AGREEMENT)
    Member.objects.filter(user__username="owner").update(role="annotator")
    assert owner.get(AGREEMENT).status_code == 403


def test_a_form_on_a_remembered_page_works_in_each_browser(project):
    user = make_member(project, "owner", "owner").user
    make_member(project, "annotator")
    browsers = [Client(enforce_csrf_checks=True) for _ in range(2)]
    for browser in browsers:
        browser.force_login(user)
        browser.get(OVERVIEW)
    token = browser.get(OVERVIEW).text.partition('name="csrfmiddlewaretoken" value="')[2].partition('"')[0]
    assert browser.post("/sign-out/", {"csrfmiddlewaretoken": token}).status_code == 302


def test_a_message_is_shown_once(project, owner):
    owner.post(f"{AGREEMENT}people/{project.annotators.get(name='first').pk}/set-aside/")
    assert 'role="status"' in owner.get(AGREEMENT).text
    assert 'role="status"' not in owner.get(AGREEMENT).text


def test_a_look_at_the_hold_out_is_counted_however_the_page_is_shown(project, owner):
    split_project(project=project, share=0.5)
    run_judge(built_in(project, "mock-clean"), split="holdout")
    url = f"/p/answers/judges/runs/{Run.objects.get().pk}/?split=holdout"
    for _ in range(2):
        HoldoutEvaluation.objects.all().delete()
        assert not is_recalled(owner, url)
        assert HoldoutEvaluation.objects.count() == 1
        shown(owner, url)
        assert is_recalled(owner, url)


def test_memory_holds_no_text_that_can_be_read_after_a_redaction(project, owner):
    secret = "Her card number is 4111 2222 and her street is Old Mill Lane"
    item = store_item(project, question=secret)
    project.dimension.rubrics.update(guidelines=secret)
    assert secret in owner.get(OVERVIEW).text
    (kept,) = caches["pages"]._cache.values()
    assert b"Mill" not in kept
    key = stamp_of("answers")
    redact_item(item=item, by="owner")
    assert stamp_of("answers") != key
    assert "Mill" not in owner.get(OVERVIEW).text


def test_a_very_big_page_is_not_kept(owner):
    with patch.object(remembering, "MAX_BYTES", 100):
        shown(owner, AGREEMENT)
    assert not is_recalled(owner, AGREEMENT)


@pytest.mark.django_db(transaction=True)
def test_a_write_changes_the_stamp_as_it_commits_and_holds_up_no_other_writer(project):
    wrote, may_commit = threading.Event(), threading.Event()

    def write_slowly():
        with transaction.atomic():
            bulk.execute(AGREE_ON_ALL)
            wrote.set()
            may_commit.wait(30)
        connection.close()

    before, writer = stamp_of("answers"), threading.Thread(target=write_slowly)
    writer.start()
    assert wrote.wait(30)
    assert stamp_of("answers") == before
    if bulk.is_postgresql():
        for _ in range(3):
            with transaction.atomic():
                bulk.execute("SET LOCAL lock_timeout = 1000")
                project.items.update(position=1)
        assert bulk.execute(f"SELECT 1 FROM {stamps.TABLE} WHERE project = %s", [project.pk]) == 2
        before = stamp_of("answers")
    may_commit.set()
    writer.join()
    assert stamp_of("answers") != before
