"""Which columns an import of verdicts uses, and what it says of them."""

import json

import pytest

from judging.models import Call, Judge, Run
from tests.builders import make_item, make_project

pytestmark = pytest.mark.django_db
GOLD = {"w": "PASS", "x": "FAIL", "y": "PASS", "z": "FAIL"}
OTHER = {"PASS": "FAIL", "FAIL": "PASS"}
MARKERS = ("--marker", "[[PASS]]=PASS", "--marker", "[[FAIL]]=FAIL")


@pytest.fixture
def project():
    project = make_project(kind="single")
    for key, gold in GOLD.items():
        make_item(project, key=key, gold_value=gold)
    return project


@pytest.fixture
def record(cli, project, tmp_path):
    def run(rows, *flags, code=0):
        (path := tmp_path / "verdicts.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return cli("import-verdicts", "answers", path, "--judge", "mine", *flags, code=code)

    return run


@pytest.mark.parametrize("name", ["label", "winner", "gold"])
def test_gold_beside_the_replies_is_never_the_verdict_unasked(cli, record, name):
    rows = [{"id": key, name: gold, "rounds": [{"text": f"So [[{OTHER[gold]}]]"}]} for key, gold in GOLD.items()]
    assert "No column holds the reply" in record(rows, *MARKERS, code=2).stderr
    assert f'"{name}" may hold people' in record(rows, code=2).stderr
    assert not Judge.objects.exists()
    said = record(rows, *MARKERS, "--map", "reply=rounds").stdout
    assert '"id" as the id' in said
    assert '"rounds" as the reply' in said
    assert "−1.00" in cli("report", "answers", "--judge", "mine").stdout
    assert json.loads(record(rows, "--map", f"verdict={name}", "--json").stdout)["columns"]["verdict"] == name


def test_a_label_that_first_appears_late_does_not_take_over_the_verdict(record):
    rows = [{"id": "w", "reply": "FAIL"}] * 1001 + [{"id": "x", "reply": "PASS", "label": "FAIL", "score": "FAIL"}]
    assert "Counted once: 1,000 rows" in record(rows).stderr
    assert list(Call.objects.order_by("item").values_list("outcome", flat=True)) == ["FAIL", "PASS"]


def test_markers_that_are_not_used_are_said(record):
    assert "markers were not used" in record([{"id": "w", "verdict": "PASS", "reply": "[[FAIL]]"}], *MARKERS).stderr


def test_a_marker_is_found_at_the_start_of_a_line_in_a_nested_reply(record):
    record([{"id": "w", "reply": [{"text": "Right.\nGrade: good"}]}], "--marker", "Grade: good=PASS")
    assert Call.objects.get().outcome == "PASS"


def test_the_same_file_after_a_redaction_adds_no_run_and_brings_no_text_back(project, record):
    rows = [{"id": "w", "verdict": "PASS", "reason": "It quotes a secret."}]
    record(rows)
    project.items.filter(key="w").update(redacted=True)
    record(rows)
    assert Run.objects.count() == 1
    record([*rows, {"id": "x", "verdict": "FAIL"}])
    assert set(Run.objects.latest("pk").calls.values_list("reason", flat=True)) == {""}
