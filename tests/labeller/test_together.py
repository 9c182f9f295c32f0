"""What is read once for a whole page, and when it is read again."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from judging.models import Run
from judging.production.routine import advance, routine_of, set_routine
from judging.production.trend import trend_of
from judging.runs.chunk import work_here
from labeller.agreement.ratings import people_of
from labeller.db.together import for_each, together
from labeller.importing.imports import add_rows
from labeller.items.basis import basis_of
from labeller.models import Label
from labeller.projects.dimensions import plan_dimension
from labeller.projects.setup import create_project
from labeller.scale import Scale
from tests.builders import client_of, make_item, make_member, make_project
from tests.judged import built_in, run_judge

pytestmark = [pytest.mark.django_db, pytest.mark.database]


@pytest.fixture
def dimension():
    project = make_project()
    make_item(project, labels={"one": "A", "two": "B"})
    return project.dimension


def test_one_inside_another_shares_what_either_has_read(dimension):
    with together():
        with together():
            people = people_of(dimension)
        assert people_of(dimension) is people
    assert people_of(dimension) is not people


def test_a_write_is_seen_by_the_next_read(dimension):
    with together():
        assert len(people_of(dimension).annotators) == 2
        Label.objects.filter(value="B").update(blind=False)
        assert len(people_of(dimension).annotators) == 1


def test_a_transaction_reads_for_itself_and_leaves_nothing_that_it_took_back(dimension):
    with together():
        before = people_of(dimension)
        with transaction.atomic():
            assert people_of(dimension) is not before
            Label.objects.filter(value="B").update(blind=False)
            assert len(people_of(dimension).annotators) == 1
            transaction.set_rollback(True)
        assert len(people_of(dimension).annotators) == 2


@pytest.fixture(scope="class")
def run(class_db):
    """More gold has come since it was made, so its figures need to know when each label was given."""
    scale = Scale.declare("single")
    project = create_project(name="two", scale=scale, dimensions=[plan_dimension(name, scale) for name in "ab"])
    columns = [f"{name}/label:{person}" for name in "ab" for person in ("one", "two")]
    rows = [{"answer": f"Pear {n}"} | dict.fromkeys(columns, ("PASS", "FAIL")[n % 2]) for n in range(8)]
    add_rows(project=project, rows=rows[:6])
    run = run_judge(built_in(project, "keyword"))
    add_rows(project=project, rows=rows[6:])
    return Run.objects.get(pk=run.pk)


class TestTwoDimensions:
    def test_a_run_is_read_apart_on_each(self, run):
        names = for_each(lambda runs: {listed.pk: listed.dimension.name for listed in runs})
        first, second = map(run.on, run.project.dimensions)
        with together([first]):
            assert [names(first), names(second)] == ["a", "b"]

    @pytest.mark.parametrize("page", ["", "agreement/", "judges/runs/{run}/"])
    def test_a_page_reads_no_long_column_twice(self, run, page):
        client = client_of(make_member(run.project, "owner", "owner"))
        with CaptureQueriesContext(connection) as queries:
            assert client.get(f"/p/two/{page.format(run=run.pk)}").status_code == 200
        long_reads = [query["sql"] for query in queries if query["sql"].startswith("WITH found_0")]
        assert len(long_reads) > 3
        assert not [sql for sql, times in Counter(long_reads).items() if times > 1]


def test_a_trend_reads_the_judges_runs_and_the_samples_once_for_all_its_periods():
    project = make_project(kind="single")
    judge = built_in(project, "keyword").judge
    set_routine(judge=judge, labels=0)
    for period in range(3):
        add_rows(project=project, rows=[{"question": "Pear?", "answer": f"Pear {period} {n}"} for n in range(20)])
        for open_period in advance(routine_of(project), now=True, here=True):
            work_here(open_period.run.pk)
    with CaptureQueriesContext(connection) as queries:
        assert len(trend_of(judge, project.dimension)) == 3
    tables = Counter(query["sql"].partition(" FROM ")[2].split()[0] for query in queries if " FROM " in query["sql"])
    assert 0 < tables['"judging_run"'] < 3
    assert 0 < tables['"judging_sample"'] < 3


def test_labels_count_from_the_very_microsecond_at_which_they_were_given(dimension):
    moment = datetime(2026, 5, 4, 3, 2, 1, tzinfo=UTC)
    tick = timedelta(microseconds=1)
    Label.objects.filter(value="A").update(created_at=moment)
    Label.objects.filter(value="B").update(created_at=moment + tick)
    states = [basis_of(dimension).as_of(moment + ticks * tick).record.selection for ticks in (-1, 0, 1)]
    assert [(items.begun[0], items.answered[0]) for items in states] == [(False, False), (True, False), (True, True)]


def test_each_earlier_moment_gets_the_times_of_the_items_that_it_does_not_keep():
    project, moment = make_project(), datetime(2026, 5, 4, tzinfo=UTC)
    pks = [make_item(project, labels={"one": "A"}).pk for _ in range(6)]
    Label.objects.update(created_at=moment + timedelta(days=1))
    Label.objects.filter(item__in=pks[::2]).update(created_at=moment)
    basis = basis_of(project.dimension)

    def begun_without(*lacking):
        keeping = tuple(pk for place, pk in enumerate(pks) if place not in lacking)
        return basis.as_of(moment, keeping=keeping).record.selection.begun.astype(int).tolist()

    assert begun_without(0, 1) == [1, 0, 1, 1, 1, 1]
    assert begun_without(2, 3) == [1, 1, 1, 0, 1, 1]
    assert begun_without(*range(6)) == [1, 0, 1, 0, 1, 0]


def test_a_judges_page_counts_the_calls_of_each_run(dimension):
    run = run_judge(built_in(dimension.project, "keyword"))
    page = client_of(make_member(dimension.project, "owner", "owner")).get(f"/p/answers/judges/{run.version.judge_id}/")
    assert [listed.call_count for listed in page.context["runs"]] == [2]
