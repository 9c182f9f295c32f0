import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from judging.models import Call, Judge, Run
from tests.builders import client_of, make_item, make_member, make_project

pytestmark = pytest.mark.django_db


@pytest.fixture
def project():
    project = make_project()
    for key in "xyz":
        make_item(project, key=key)
    return project


@pytest.fixture
def record(cli, project, tmp_path):
    def run(text, *flags, code=0):
        (path := tmp_path / "verdicts.csv").write_text(text)
        return cli("import-verdicts", "answers", path, "--judge", "mine", "--json", *flags, code=code)

    return run


def outcomes():
    return list(Call.objects.order_by("pk").values_list("outcome", flat=True))


def test_a_verdict_names_the_slot_as_it_was_shown(record):
    result = record("ID;Order;Winner\nx;;a\nx;ba;A\ny;AB;Tie\ny;BA;garbage\nz;AB;\nz;BA;failed\n")
    assert outcomes() == ["A", "B", "tie", "invalid", "invalid", "failed"]
    assert json.loads(result.stdout)["invalid"] == 2
    assert Run.objects.values_list("state", "purpose", "version__kind").get() == ("finished", "evaluation", "recorded")


def test_a_flag_declares_verdicts_already_mapped_back(record):
    record("id,order,verdict\nx,BA,A\n", "--mapped-back")
    assert outcomes() == ["A"]


def test_raw_replies_are_read_by_markers_or_as_json(record):
    record("id,order,reply\nx,BA,So: [[A]]\ny,AB,[[A]] or [[B]]\n", "--marker", "[[A]]=A", "--marker", "[[B]]=B")
    record('id,reply\nx,"{""reason"": ""Shorter"", ""winner"": ""B""}"\ny,A\n')
    assert outcomes() == ["B", "invalid", "B", "A"]
    assert Call.objects.filter(reason="Shorter").count() == 1


def test_the_same_verdicts_again_add_no_run(record):
    record("id,verdict\nx,A\ny,B\n")
    assert json.loads(record("id,verdict\ny,b\nx,a\n").stdout)["unchanged"] == 2
    record("id,verdict\nx,B\n")
    assert Run.objects.count() == 2


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("id,verdict\nx,A\nw,A\n", 'Row 3, column "id": no item has the id "w"'),
        ("id,order,verdict\nx,first,A\n", 'Row 2, column "order"'),
        ("id,verdict\nx,A\nx,B\n", "another verdict in the same order"),
        ("id,verdict\nx,1\ny,2\nz,tie\n", "Say what each means"),
        ("id,said\nx,A\n", "No column holds the verdict"),
    ],
)
def test_a_refused_file_leaves_no_judge(record, text, said):
    assert said in record(text, code=2).stderr
    assert not Judge.objects.exists()


def test_verdicts_can_be_uploaded(project):
    client = client_of(make_member(project, "owner", "owner"))

    def post(**fields):
        file = SimpleUploadedFile("verdicts.csv", b"id,said\nx,1\ny,2\n")
        return client.post(reverse("import-verdicts", args=["answers"]), {"judge": "mine", "file": file, **fields})

    assert "No column holds the verdict" in post().text
    assert post(verdict="said", values="1=A\r\n2 = B").status_code == 302
    assert outcomes() == ["A", "B"]


@pytest.mark.parametrize(("judge", "inconsistent", "invalid"), [("gpt-4", 5, 0), ("palm2", 20, 2), ("falcon", 48, 0)])
def test_llmbars_replies_give_its_published_counts(cli, reference_data, judge, inconsistent, invalid):
    folder = reference_data / "llmbar"
    cli("import", "llmbar", folder / "items.jsonl")
    markers = ["--marker", "Output (a)=A", "--marker", "Output (b)=B"]
    cli("import-verdicts", "llmbar", folder / f"{judge}.jsonl", "--judge", judge, *markers)
    said = {}
    for item, outcome in Call.objects.values_list("item", "outcome"):
        said.setdefault(item, set()).add(outcome)
    assert sum(both == {"A", "B"} for both in said.values()) == inconsistent
    assert sum("invalid" in both for both in said.values()) == invalid
