"""Each release's site, as it lay on the database of this pass, opens with every row and the same figures.

`tests/releases/make.py` wrote the sites from the backups, so a backup says what rows its site must have.
"""

import gzip
import json
import shutil
from collections import Counter

import pytest

from tests.releases import RELEASES, SECRET_KEY

pytestmark = [pytest.mark.database, pytest.mark.slow]

# Runs in the site's own process, which upgrades it first. The release's script then gives its `figures`.
OPENING = """
import hashlib, json
from django.db import connection
from django.test import Client, override_settings
from judging.models import *
from labeller.models import *
from tests.commands import run_command
def command(*words):
    return json.loads(run_command(*words, "--json", code=None).stdout)
def rounded(figure):
    return round(figure["value"], 4)
with connection.cursor() as cursor:
    def count(table):
        cursor.execute(f"SELECT COUNT(*) FROM {table}")
        return cursor.fetchone()[0]
    counts = {table: count(table) for table in connection.introspection.table_names()}
"""
CLOSING = """
statuses = []
with override_settings(ALLOWED_HOSTS=["testserver"]):
    for member in Member.objects.filter(role="owner"):
        browser = Client()
        browser.force_login(member.user)
        statuses += [browser.get(f"/p/{member.project.slug}/{page}").status_code for page in ("", "glance/", "items/")]
# A new row takes a key that no stored row has.
Event.objects.create(action="opened")
print(json.dumps({"counts": counts, "statuses": statuses, "figures": figures}))
"""
FIGURES_OF_0_1_0 = """
report = command("report", "coding-answers", "--judge", "mock-clean")
figures = [rounded(report[name]) for name in ("ceiling", "kappa", "kappa_original_gold", "kappa_audited")]
"""
FIGURES_OF_0_2_0 = """
from judging.tuning.search.result import SearchReport
search, mode = SearchReport(Search.objects.get()).as_json(), FailureMode.objects.get()
marked = mode.project.dimension.given.filter(marks__isnull=False).first()
figures = [rounded(search["holdout_difference"]), mode.name, marked.marks, len(marked.item.content.turns)]
"""
FIGURES_OF_0_3_0 = """
from judging.judges.endpoints import key_of
from judging.tuning.search.result import SearchReport
search = SearchReport(Search.objects.get()).as_json()
report = command("report", "tuned", "--run", Run.objects.filter(project__slug="tuned").earliest("pk").pk)
periods = command("trend", "shop", "--judge", "keyword")["periods"]
diff = command("diff", "versions", "main", "new", "--judge", "model")
estimate = command("run", "pairs", "--judge", "model", "--dry-run")
chart = Content.objects.get(item__key="chart-1")
figures = {
    "report": [rounded(report["kappa"]), report["items"], report["gate"]["lines"][0]["least"]],
    "search": [search["version"], rounded(search["holdout_difference"])],
    "cache": [estimate["calls"], estimate["cached"]],
    "ruling": [Ruling.objects.get().tag.mode.name, Comment.objects.get().text],
    "diff": [rounded(diff["judge_difference"]), diff["broken"], diff["fixed"], diff["sample"]["questions"]],
    "trend": [[rounded(period["raw"]), period["dropped"]] for period in periods],
    "connection": [command("connect", "show", "shop")["labels_from"], LinkedTrace.objects.count()],
    "sent": Delivery.objects.filter(sent_at__isnull=False).count(),
    "pictures": sum(hashlib.sha256(stored.data).hexdigest() == stored.sha256 for stored in Attachment.objects.all()),
    "checklist": [criterion["weight"] for criterion in chart.checklist],
    "settled": [GoldMarks.objects.get().marks, ChosenCorrection.objects.get().text],
    "exercises": sorted(set(Assignment.objects.exclude(exercise="").values_list("exercise", flat=True))),
    "redacted": list(Item.objects.filter(redacted=True).values_list("key", flat=True)),
    "accounts": [key_of(Endpoint.objects.get(name="pasted")), Identity.objects.get().user.username],
}
"""
# What `tests/releases/filling.py` planted.
KNOWN_OF_0_3_0 = {
    "report": [0.6, 60, 0.7],
    "search": [2, 0.4],
    "cache": [24, 24],
    "ruling": ["Unripe", "The plum is better."],
    "diff": [-0.25, 12, 2, 20],
    "trend": [[round(33 / 36, 4), False], [9 / 30, True]],
    "connection": [["correct"], 6],
    "sent": 66,
    "pictures": 7,
    "checklist": [3, 5, 2, -4],
    "settled": [[{"step": 10, "type": "Wrong price"}], "Done, and I charged £4 more."],
    "exercises": ["check", "practice"],
    "redacted": ["q1"],
    "accounts": ["not-a-real-key", "signed-on"],
}
KNOWN = {
    "0.1.0": (FIGURES_OF_0_1_0, [0.8478, 0.7940, 0.7350, 0.7979]),
    "0.2.0": (FIGURES_OF_0_2_0, [0.4, "false success", [{"step": 4}], 3]),
    "0.3.0": (FIGURES_OF_0_3_0, KNOWN_OF_0_3_0),
}
# Django adds to these as the models change.
OF_DJANGO = ("auth_permission", "django_content_type")
RENAMED = {"judging_bars": "judging_thresholds"}


def read_backup(version):
    """Its migrations, and the number of rows in each table that has any."""
    header, *lines = map(json.loads, gzip.decompress((RELEASES / f"{version}.backup").read_bytes()).splitlines())
    counts = Counter()
    for line in lines:
        if isinstance(line, dict):
            table = line.get("table")
        elif table not in OF_DJANGO:
            counts[RENAMED.get(table, table)] += len(line)
    return sorted(map(tuple, header["migrations"])), dict(counts)


def lay_out(site, version):
    if site.env["ADJUDICA_DATABASE_URL"]:
        site.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        site.sql(gzip.decompress((RELEASES / f"{version}-postgresql.sql.gz").read_bytes()))
    else:
        shutil.rmtree(site.home)
        shutil.unpack_archive(RELEASES / f"{version}-sqlite.tar.gz", site.home)


def assert_whole(site, version):
    script, figures = KNOWN[version]
    site.env["ADJUDICA_SECRET_KEY"] = SECRET_KEY
    opened, (_, counts) = json.loads(site.python(OPENING + script + CLOSING)), read_backup(version)
    assert {table: opened["counts"].get(table) for table in counts} == counts
    assert opened["figures"] == figures
    assert set(opened["statuses"]) == {200}


@pytest.mark.parametrize("version", KNOWN)
def test_a_releases_site_is_upgraded_in_place(site, version):
    lay_out(site, version)
    assert sorted(site.sql("SELECT app, name FROM django_migrations")) == read_backup(version)[0]
    assert_whole(site, version)


def test_the_backup_of_release_0_3_0_is_restored(site):
    site.run("restore", RELEASES / "0.3.0.backup")
    assert_whole(site, "0.3.0")
