"""Marks with a type: given, compared for each type, and settled."""

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from adjudica.workflows.erasure import redact_item
from labeller.content import units
from labeller.content.view import View
from labeller.importing.imports import add_rows
from labeller.models import Content, GoldMarks, Item, Label, Project
from labeller.projects.mark_types import set_mark_types
from metrics.spans import span_counts
from tests.adjudica.dimensions.rated import person, printed, rated_project
from tests.builders import client_of, make_member, make_project
from tests.refusals import cause_in, raises_refusal

pytestmark = pytest.mark.django_db
TEXT = "One. Two. Three. Four."


def span(words, name=None):
    place = {"field": "answer", "start": TEXT.index(words), "end": TEXT.index(words) + len(words)}
    return place | {"type": name} if name else place


def marked_project():
    """Both people mark the first two sentences of four. They differ on the type of the second."""
    project = make_project(kind="single")
    add_rows(project=project, rows=[{"id": "count", "question": "Count?", "answer": TEXT}])
    set_mark_types(dimension=project.dimension, names=["Invented", "Rude", "Late"])
    for name, second_type in (("first", "Invented"), ("second", "Rude")):
        api = person(project, name)
        api.label(api.post("next/"), "FAIL", marks=[span("One.", "Invented"), span("Two.", second_type)])
    return project


def test_agreement_on_where_is_given_for_each_type(cli):
    marked_project()
    report = printed(cli, "agreement answers")
    assert report["marks"]["value"] == 1
    # Invented: 2 against 1 of 4 sentences differ on 1, where chance gives 2 + 1 - 2 * 2 / 4 = 2.
    values = {name: figure["value"] for name, figure in report["marks_by_type"].items()}
    assert values == {"Invented": 0.5, "Rude": 0, "Late": None}


def test_the_summary_reads_no_items_text_for_the_marks_that_it_leaves_out():
    owner = client_of(make_member(marked_project(), "owner", "owner"))

    def reads_text(page):
        with CaptureQueriesContext(connection) as queries:
            assert owner.get(f"/p/answers/{page}").status_code == 200
        return any("labeller_content" in query["sql"] for query in queries)

    assert reads_text("agreement/")
    assert not reads_text("judges/summary/")


def test_comparing_looks_only_at_the_sentences_under_each_mark(monkeypatch):
    looks, touches = [], units._touches
    monkeypatch.setattr(units, "_touches", lambda mark, unit: looks.append(unit) or touches(mark, unit))
    item = units.ItemUnits(View(Content(answer_a="Yes. " * 2000), Project(kind="single")))
    marks = [{"field": "answer", "start": 5 * number, "end": 5 * number + 4} for number in range(300)]
    touched = [item.touched(side, by_step=False) for side in (marks[:200], marks[100:])]
    counts = span_counts(touched, [0, 0], [item.graded(by_step=False)], np.array([[0, 1]]))
    assert counts.tolist() == [[200, 200, 200, 2000]]
    assert len(looks) == 400


def test_a_type_must_be_known_and_one_in_use_stays():
    project = marked_project()
    with raises_refusal("mark_type_in_use"):
        set_mark_types(dimension=project.dimension, names=["Invented"])
    set_mark_types(dimension=project.dimension, names=["Rude", " Invented", "Rude"])
    add_rows(project=project, rows=[{"question": "Again?", "answer": TEXT}])
    api = person(project, "third")
    shown = api.post("next/")
    assert shown["mark_types"] == ["Rude", "Invented"]
    assert cause_in(api.label(shown, "FAIL", 400, marks=[span("One.", "Late")])["detail"]) == "unknown_mark_type"
    api.label(shown, "FAIL", 400, marks=[span("One.", ["Rude"])])
    marks = [span("One."), span("One.", "Invented"), span("One.", "Rude"), {"step": 2, "type": "Rude"}]
    api.label(shown, "FAIL", marks=marks[::-1])
    assert Label.objects.latest("pk").marks == marks


def test_a_typed_mark_goes_to_the_dimensions_that_have_its_type(cli):
    project = rated_project([{"answer": TEXT}])
    cli("dimension", "add", "answers", "true", "--instruction", "Is it true?", "--mark-types", "Invented,Outdated")
    api = person(project, "first")
    answer = {"values": {"correct": "FAIL", "tone": "3", "true": "FAIL"}, "marks": [span("One.", "Outdated")]}
    api.post(f"/assignments/{api.post('next/')['assignment']}/label/", answer)
    assert [label.marks for label in Label.objects.order_by("dimension")] == [None, None, answer["marks"]]


def test_gold_marks_are_settled_by_page_api_or_command_and_erased_with_the_item(cli):
    project, item = marked_project(), Item.objects.get()
    client, url = client_of(make_member(project, "judge", "adjudicator")), f"/p/answers/items/{item.pk}/settle/"
    offered = client.get(url).context["settling"].offered_marks
    assert [(mark.type, mark.ticked) for mark in offered] == [("Invented", True), ("Invented", False), ("Rude", False)]
    form = {"mark": f"2:{offered[1].place}", "type-2": "Late", "type": "Rude"}
    assert cause_in(client.post(url, form | {"quote": "Five"}).text) == "quote_not_found"
    client.post(url, form | {"quote": "four"})
    api = person(project, "other", "adjudicator")
    assert api.rows("gold-marks/") == [
        {"id": "count", "marks": [span("Two.", "Late"), span("Four", "Rude")], "by": "judge"}
    ]
    assert cause_in(client.post(url, form).text) == "decided_meanwhile"
    assert api.post("gold-marks/", {"id": "count", "marks": []}, 201)["marks"] == []
    api.post("gold-marks/", {"id": "count", "marks": [{"field": "answer", "start": 0, "end": 99}]}, 400)
    cli("marks", "settle", "answers", "count", "--from", "second")
    assert printed(cli, "marks list answers")["gold_marks"][0]["marks"] == Label.objects.latest("pk").marks
    assert printed(cli, "agreement answers")["marks_by_type"]["Invented"]["value"] == 0.5
    redact_item(item=item, by="owner")
    assert list(GoldMarks.objects.values_list("marks", flat=True)) == [None] * 3


def test_a_pairs_gold_marks_name_the_stored_answers():
    project = make_project(overlap=1)
    add_rows(project=project, rows=[{"id": "pair", "question": "?", "answer_a": "A", "answer_b": TEXT, "label:x": "A"}])
    api, mark = person(project, "judge", "adjudicator"), {"field": "answer_b", "start": 5, "end": 9}
    assert api.post("gold-marks/", {"id": "pair", "marks": [mark]}, 201)["marks"] == [mark]
    refusal = api.refusal("post", "gold-marks/", {"id": "pair", "marks": [mark | {"field": "second"}]})
    assert cause_in(refusal) == "marks_by_position"


def test_a_unit_that_is_not_graded_counts_only_for_the_pairs_who_marked_it():
    counts = span_counts([{0, 7}, {0, 1, 7, 8}, {2}, set()], [0] * 4, [{0, 1, 2}], np.array([[0, 1], [0, 2], [2, 3]]))
    assert counts.tolist() == [[2, 4, 2, 5], [2, 1, 3, 4], [1, 0, 1, 3]]


def test_units_with_the_same_number_on_two_texts_are_not_the_same_unit():
    marked, graded = [{0, 5}, {0}, {0, 5}, {1, 5}], [{0, 1}, {0, 1, 5}]
    assert span_counts(marked, [0, 0, 1, 1], graded, np.array([[0, 1], [2, 3]])).tolist() == [
        [2, 1, 1, 3],
        [2, 2, 2, 3],
    ]
