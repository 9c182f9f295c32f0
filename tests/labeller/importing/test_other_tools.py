"""Files from labelling tools, crowd platforms and spreadsheets: each imports rightly, or is refused with its cause."""

import json

import pytest

from labeller.models import Label

pytestmark = pytest.mark.django_db


def task(number, *annotations):
    """A Label Studio task. Each annotation maps questions to choices."""
    made = [
        {
            "completed_by": who,
            "result": [
                {"from_name": name, "type": "choices", "value": {"choices": [said]}} for name, said in one.items()
            ],
        }
        for who, one in enumerate(annotations, 1)
    ]
    return {"id": number, "data": {"question": f"Why {number}?", "answer": "So."}, "annotations": made}


def labels():
    return list(Label.objects.order_by("item", "annotator").values_list("value", flat=True))


def test_lists_as_numpy_writes_them_give_every_label(bring):
    header = "id,prompt,response,good.responses,good.responses.users,good.responses.status\n"
    bring(header + "1,Why?,So.,['FAIL' 'PASS'],\"['first'\n 'second']\",['submitted' 'submitted']\n")
    assert labels() == ["FAIL", "PASS"]


def test_a_choice_called_none_is_a_label(bring):
    bring([task(1, {"harm": "none"}, {"harm": "some"})], "--labels", "none,some")
    assert labels() == ["none", "some"]


def test_of_two_questions_neither_is_taken_unasked_by_a_project_under_way(bring):
    tasks = [task(1, {"good_reasoning": "FAIL", "tidy": "PASS"})]
    bring([{"id": "earlier", "question": "Why?", "answer": "So.", "gold": "PASS"}])
    assert '"good_reasoning", "tidy"' in bring(tasks, code=2).stderr
    assert "tidy" in bring(tasks, "--map", "label=good_reasoning").stderr
    assert labels() == ["FAIL"]


def test_a_second_question_far_into_the_file_is_asked_about_too(bring, monkeypatch):
    monkeypatch.setattr("labeller.importing.mapping.sample.SAMPLE_ROWS", 2)
    tasks = [*(task(number, {"tidy": "PASS"}) for number in range(3)), task(3, {"tidy": "PASS", "true": "FAIL"})]
    assert '"tidy", "true"' in bring(tasks, code=2).stderr
    bring(tasks, "--map", "label=true")
    assert labels() == ["FAIL"]


def test_an_empty_annotation_is_counted_once(bring):
    assert bring([task(1, {"good": "PASS"}), task(2, {})]).json["warnings"] == ["1 empty annotation gave no label."]


def test_of_two_lists_one_is_chosen(bring):
    wrapped = json.dumps({"about": [{"metric": "x"}], "rows": [{"question": "Why?", "answer": "So."}]})
    assert '--list "rows"' in bring(wrapped, name="in.json", code=2).stderr
    assert bring(wrapped, "--list", "rows", name="in.json").json["added"] == 1


def test_a_wide_files_last_columns_are_named(bring):
    columns = [*(f"Setting{number}" for number in range(60)), "WorkerId", "Input.text", "Answer.good"]
    refusal = bring(",".join(columns) + "\n" + ",".join("x" * len(columns)), code=2).stderr
    assert '"WorkerId", "Input.text", "Answer.good"' in refusal


@pytest.mark.parametrize(
    "text", ["StartDate,ResponseId,Q1\n2026-01-01,R_1,2\n", "Name,First,Second,Third\none,4,2,4\ntwo,4,1,3\n"]
)
def test_a_survey_is_told_how_to_be_reshaped(bring, text):
    refusal = bring(text, code=2).stderr
    assert ("a row for each person" in refusal, "--map" in refusal) == (True, False)


@pytest.mark.parametrize(
    ("encoding", "question"),
    [
        ("cp1250", "Czy w Łodzi będzie dziś świecić słońce, czy też spadnie śnieg?"),
        ("cp1254", "Yarın İstanbul'da hava nasıl olacak, yağmur yağışı bekleniyor mu?"),
        ("cp1252", "Où se trouve la bibliothèque, et à quelle heure ferme-t-elle l'été ?"),
    ],
)
def test_an_older_encoding_is_read(bring, stored, encoding, question):
    bring(f"question;answer\n{question};So.\n".encode(encoding))
    assert stored()[0][0] == question


def test_a_comma_in_a_title_is_no_separator(bring, stored):
    bring(
        "Replies, May;;\nFrage;Antwort;Team\nWann?;Bald.;Nord\nWo?;Hier.;Süd\n",
        "--map",
        "question=Frage",
        "--map",
        "answer=Antwort",
    )
    assert [row[:2] for row in stored()] == [("Wann?", "Bald."), ("Wo?", "Hier.")]


def test_the_separator_can_be_chosen(bring, stored):
    text = "question|answer\nWhy?|So.\n"
    bring(text, "--separator", "comma", code=2)
    bring(text, "--separator", "bar")
    assert stored()[0][:2] == ("Why?", "So.")
