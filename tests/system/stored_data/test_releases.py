"""What a release stored opens whole today. Each file in tests/releases is one that its release wrote."""

import gzip
import hashlib
import json
import shutil
from collections import Counter

import pytest

from tests.releases import RELEASES

pytestmark = [pytest.mark.database, pytest.mark.slow]

EDITS_SINCE_THE_CASCADES_RUN = """
from judging.models import Run
from judging.runs.outdated import change_since
change = change_since(Run.objects.get(version__kind="cascade").on_first_dimension())
print(change and change.edits)
"""


def with_causes(stored, path):
    """The demo's rulings have none, so two in three get one."""
    lines = [json.loads(line) for line in gzip.decompress(stored.read_bytes()).splitlines()]
    at = next(n for n, line in enumerate(lines) if "table" in line and line["table"] == "labeller_ruling")
    for n, row in enumerate(lines[at + 1]):
        row[lines[at]["columns"].index("cause")] = ["", "date", "Date"][n % 3]
    path.write_bytes(gzip.compress("".join(f"{json.dumps(line)}\n" for line in lines).encode()))
    return path


def test_the_reviewed_demo_of_release_0_1_0(site):
    site.run("restore", with_causes(RELEASES / "0.1.0.backup", site.folder / "causes.backup"))
    rows = {"items": 208, "labels": 380, "gold": 184, "verdicts": 784, "rulings": 39}
    assert {what: site.run("export", "coding-answers", what).stdout.count("\n") for what in rows} == rows
    causes = Counter(
        json.loads(line)["cause"] for line in site.run("export", "coding-answers", "rulings").stdout.splitlines()
    )
    assert causes == {"": 13, "date": 13, "Date": 13}
    report = json.loads(site.run("report", "coding-answers", "--judge", "mock-clean", "--json").stdout)
    figures = {"ceiling": 0.8478, "kappa": 0.7940, "kappa_original_gold": 0.7350, "kappa_audited": 0.7979}
    assert {name: report[name]["value"] for name in figures} == pytest.approx(figures, abs=1e-4)


@pytest.mark.parametrize("stored", [pytest.param("0.1.0-folder.tar.gz", marks=pytest.mark.sqlite), "0.1.0-key.backup"])
def test_a_small_site_of_release_0_1_0_keeps_its_pasted_key_and_its_people(site, stored):
    if stored.endswith(".backup"):
        site.run("restore", RELEASES / stored)
    else:
        shutil.unpack_archive(RELEASES / stored, site.home)
    report = json.loads(site.run("report", "answers", "--judge", "keyword", "--json").stdout)
    assert (report["ceiling"]["value"], report["kappa"]["n"]) == (pytest.approx(0.4), 2)
    script = """
from judging.judges.endpoints import key_of
from judging.models import Endpoint
from labeller.models import Annotator
print(key_of(Endpoint.objects.get()), *Annotator.objects.order_by("pk").values_list("name", flat=True))
"""
    assert site.python(script) == "not-a-real-key Rater other rater\n"


class TestTheCascadeOfRelease010:
    @pytest.fixture(scope="class")
    @staticmethod
    def site(class_site):
        class_site.run("restore", RELEASES / "0.1.0-cascade.backup")
        return class_site

    def test_its_report_has_its_members_its_example_and_its_threshold(self, site):
        report = json.loads(site.run("report", "answers", "--judge", "ladder", "--json").stdout)
        assert [member["judge"] for member in report["members"]["members"]] == ["taught", "keyword"]
        # Of the four items, the first is the member's example.
        assert (report["items"], report["simulated"], report["gate"]["lines"][0]["least"]) == (3, True, 0.7)

    def test_the_example_keeps_its_reason(self, site):
        assert "It says why" in site.run("judge", "example", "answers", "taught").stdout

    def test_its_members_replies_are_still_cached(self, site):
        estimate = json.loads(site.run("run", "answers", "--judge", "taught", "--dry-run", "--json").stdout)
        assert (estimate["cached"], estimate["worst"]) == (estimate["calls"], 0)
        assert estimate["calls"] > 0

    def test_its_run_is_not_out_of_date(self, site):
        assert site.python(EDITS_SINCE_THE_CASCADES_RUN) == "None\n"

    def test_imported_gold_names_its_import(self, site):
        reasons = site.sql("SELECT reason FROM labeller_goldentry WHERE source_import_id IS NOT NULL")
        assert reasons == [("Import 2",)]


class TestRelease020:
    @pytest.fixture(scope="class")
    @staticmethod
    def site(class_site):
        class_site.run("restore", RELEASES / "0.2.0.backup")
        return class_site

    def test_its_traces_failure_modes_and_search_open(self, site):
        script = """
from judging.models import Search
from judging.report.compare import compare_judges
from judging.tuning.search.result import SearchReport
from labeller.models import FailureMode
found, mode = SearchReport(Search.objects.get()).as_json(), FailureMode.objects.get()
print(found["version"], found["holdout_difference"]["value"], mode.name, mode.tags.count(), mode.project.solo)
print(*mode.dimension.items.order_by("key").values_list("gold", flat=True), sep=",")
marked = mode.project.dimension.given.filter(marks__isnull=False).first()
print(marked.marks, len(marked.item.content.turns))
for dimension in (Search.objects.get().dimension, mode.project.dimension):
    print(*sorted(f"{one.scores.title}:{one.kappa.n}" for one in compare_judges(dimension).entries))
"""
        assert site.python(script).splitlines() == [
            "2 0.4 false success 3 True",
            ",FAIL,,FAIL,,FAIL",
            "[{'step': 4}] 3",
            "model v2:20 scorer v1:20",
            "jury v1 (simulated):6 keyword v1 (simulated):6",
        ]

    def test_a_daily_cap_that_nobody_chose_is_no_longer_set(self, site):
        assert site.sql("SELECT DISTINCT daily_cap, daily_calls FROM judging_judge") == [(None, 10_000)]


def test_a_token_for_traces_of_release_0_2_0_stops_with_an_owner(site):
    """That backup has no token, so one is put in."""
    lines = [json.loads(line) for line in gzip.decompress((RELEASES / "0.2.0.backup").read_bytes()).splitlines()]
    places = {line["table"]: n for n, line in enumerate(lines) if "table" in line}
    members = lines[places["labeller_member"]]["columns"]
    rows = [dict(zip(members, row, strict=True)) for row in lines[places["labeller_member"] + 1]]
    owner = next(row for row in rows if row["role"] == "owner")
    token = [1, hashlib.sha256(b"old").hexdigest(), "old", "2026-01-01 00:00:00+00:00", owner["project_id"]]
    lines.insert(places["judging_tracetoken"] + 1, [token])
    path = site.folder / "token.backup"
    path.write_bytes(gzip.compress("".join(f"{json.dumps(line)}\n" for line in lines).encode()))
    site.run("restore", path)
    script = f"""
from judging.production.tokens import project_of_token
from labeller.accounts.users import set_active
from labeller.models import Member
from tests.labeller.people import make_user
print(project_of_token("old").pk)
make_user("another", is_superuser=True)
set_active(user=Member.objects.get(pk={owner["id"]}).user, active=False, by="another")
print(project_of_token("old"))
"""
    assert site.python(script).split() == [str(owner["project_id"]), "None"]


def test_a_site_of_release_0_2_0_gets_the_reasons_for_its_labels(site):
    """Of 160 items 120 pass, and the judge errs on 30. Those were sent as disputes, picked, or tagged."""
    site.run("restore", RELEASES / "0.2.0-choices.backup")
    score = json.loads(site.run("score", "disputes", "--judge", "grader", "--json").stdout)
    assert (score["items"], score["corrected"]["value"]) == (160, 0.75)
    report = json.loads(site.run("report", "picks", "--judge", "grader", "--json").stdout)
    assert (report["kappa"]["n"], report["kappa"]["value"]) == (160, pytest.approx(5 / 11))
    reasons = """SELECT d.name, s.chosen, COUNT(*) FROM labeller_itemstate s
        JOIN labeller_dimension d ON d.id = s.dimension_id JOIN labeller_project p ON p.id = d.project_id
        WHERE p.slug = 'tags' AND s.chosen <> '' GROUP BY 1, 2 ORDER BY 1, 2"""
    assert site.sql(reasons) == [
        *(("invents", "queue", 25), ("invents", "tagged", 20)),
        *(("overall", "added-later", 1), ("overall", "imported", 1), ("overall", "queue", 30)),
    ]
    assert site.sql("SELECT COUNT(*) FROM labeller_item WHERE position < 0 OR stratum = 'picked'") == [(0,)]


SCHEMA = """
from django.db import connection
def enforced(column):
    # SQLite enforces no length, so `WidenField` leaves its columns as they were declared.
    if connection.vendor == "sqlite":
        column = column._replace(type_code=column.type_code.partition("(")[0], display_size=None)
    return repr(column)
with connection.cursor() as cursor:
    look = connection.introspection
    found = {
        table: sorted(map(enforced, look.get_table_description(cursor, table)))
        + sorted(repr(sorted(one.items(), key=str)) for one in look.get_constraints(cursor, table).values())
        for table in look.table_names()
    }
    cursor.execute("SELECT app, name FROM django_migrations ORDER BY 1, 2")
    found["migrations"] = list(map(repr, cursor.fetchall()))
"""


def test_a_new_site_has_the_tables_that_the_migrations_make(site, db):
    """The tests' own database is made by the migrations."""
    exec(SCHEMA, migrated := {})
    assert json.loads(site.python(f"{SCHEMA}import json; print(json.dumps(found))")) == migrated["found"]
