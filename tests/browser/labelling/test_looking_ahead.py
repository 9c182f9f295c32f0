"""The next item is shown at once, and the page then catches up with what the server says."""

import pytest
from playwright.sync_api import expect

from labeller.importing.imports import add_rows
from labeller.models import Skip
from labeller.projects.rubrics import RubricText, edit_rubric
from tests.browser.labelling.test_labelling import stored
from tests.browser.labelling.test_outbox import label, sit, write  # noqa: F401
from tests.browser.link import Desk
from tests.builders import label_next, make_member, make_project
from tests.media import picture

pytestmark = [pytest.mark.sqlite, pytest.mark.slow]
WARNS_ON_LEAVING = "() => !dispatchEvent(new Event('beforeunload', { cancelable: true }))"


def test_the_page_goes_one_item_ahead_of_what_is_stored_and_says_saved_only_once_it_is(sit):  # noqa: F811
    desk = sit(items=5)
    desk.press("p")
    assert (desk.question, desk.status, desk.page.evaluate(WARNS_ON_LEAVING)) == ("Question 1?", "Saving…", True)
    desk.wait()
    desk.press("f")
    assert (desk.question, stored("value")) == ("Question 1?", [])
    desk.carry()
    assert (desk.question, desk.status) == ("Question 1?", "Saving…")
    desk.carry()
    assert (desk.question, desk.status, desk.page.evaluate(WARNS_ON_LEAVING)) == ("Question 2?", "✓ Saved", False)
    desk.wait()
    desk.press("s")
    write(desk, "Begun early")
    desk.carry_all()
    assert (desk.question, desk.page.locator("#note").input_value()) == ("Question 3?", "Begun early")
    desk.wait()
    desk.press("Enter", "p")
    assert desk.question == "Question 4?"
    desk.carry_all()
    assert stored("item__key", "value", "note") == [
        ("item-0", "PASS", ""),
        ("item-1", "FAIL", ""),
        ("item-3", "PASS", "Begun early"),
    ]


def test_two_unsent_labels_outlive_a_reload_and_neither_item_is_asked_again(sit):  # noqa: F811
    desk = sit(items=4)
    desk.press("p")
    desk.wait()
    desk.press("f")
    desk.page.reload()
    desk.carry_all()
    assert (desk.question, stored("value")) == ("Question 2?", [("PASS",), ("FAIL",)])


def test_an_item_that_someone_else_took_gives_way_and_takes_no_label(sit):  # noqa: F811
    desk = sit(items=2, overlap=1)
    label_next(make_member(desk.project, "two"), "PASS")
    desk.press("p")
    desk.wait()
    desk.press("f")
    assert desk.question == "Question 1?"
    desk.carry_all()
    expect(desk.page.get_by_role("alert")).to_contain_text("Not saved. That item left your queue")
    expect(desk.page.get_by_text("Nothing is left for you to label")).to_be_visible()
    assert "is saved" not in desk.text_of("#item")
    assert stored("annotator__name", "item__key") == [("two", "item-1"), ("one", "item-0")]


def test_the_count_is_right_when_the_queue_ends_while_a_note_is_being_written(sit):  # noqa: F811
    desk = sit(items=2, overlap=1)
    label_next(make_member(desk.project, "two"), "PASS")
    desk.press("p")
    write(desk, "On an item that is taken")
    desk.carry_all()
    expect(desk.page.locator("#count")).to_have_text("1 of 1")


def test_each_refused_label_brings_its_item_back_whatever_was_done_on_the_next(sit):  # noqa: F811
    desk = sit(items=7)
    member = desk.project.members.get()

    def shown():
        desk.carry_all()
        desk.wait()
        return desk.question, desk.status, desk.text_of("#trouble")[:28]

    refused = ("✕ Not saved", "Not saved. You have labelled")
    label_next(member, "FAIL")
    desk.press("p", "u")
    assert shown() == ("Question 0?", *refused)

    label(desk, "Escape")
    label_next(member, "FAIL")
    label_next(member, "FAIL")
    desk.press("p")
    desk.wait()
    write(desk, "Written ahead")
    desk.press("Enter", "p")
    assert shown() == ("Question 1?", *refused)
    desk.press("Escape")
    assert (shown(), desk.page.locator("#note").input_value()) == (("Question 2?", *refused), "Written ahead")

    label(desk, "Escape")
    label_next(member, "FAIL")
    desk.press("p", "x")
    desk.carry_all()
    desk.page.keyboard.type("Cut off\n")
    assert shown() == ("Question 3?", *refused)
    assert (set(stored("value")), Skip.objects.get().assignment.item.key) == ({("FAIL",)}, "item-4")


def test_an_item_that_was_ready_before_a_new_rubric_is_shown_again_under_it(sit):  # noqa: F811
    desk = sit()
    label(desk, "p")
    edit_rubric(dimension=desk.project.dimension, text=RubricText("Is it polite?"))
    desk.press("p")
    write(desk, "Begun early")
    label(desk, "Enter")
    assert (desk.page.locator("#note").input_value(), desk.text_of("#trouble")) == ("Begun early", "")
    expect(desk.page.locator("#rubric")).to_contain_text("Is it polite?")
    assert (desk.question, desk.text_of("#item b")) == ("Question 2?", "Is it polite?")
    label(desk, "Enter", "f")
    assert stored("round__number", "note") == [(1, ""), (1, ""), (2, "Begun early")]


def test_the_next_items_picture_is_there_when_the_item_is(page_of):
    project = make_project(kind="single")
    add_rows(project=project, rows=[{"question": "Why?", "image": picture(seed), "answer": "So."} for seed in (1, 2)])
    desk = Desk(page_of(make_member(project, "ann")))
    desk.page.wait_for_load_state("networkidle")
    first = desk.page.locator("#item img").get_attribute("src")
    second, width = desk.page.evaluate("""() => {
      document.querySelector("[data-choice=PASS]").click();
      const image = document.querySelector("#item img");
      return [image.getAttribute("src"), image.naturalWidth];
    }""")
    assert second != first
    assert width > 0
