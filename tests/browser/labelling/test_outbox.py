"""Whatever the link does, what is stored is what the person meant."""

import random
from collections import defaultdict
from dataclasses import dataclass, field

import pytest
from playwright.sync_api import expect

from labeller.models import Label, Skip
from labeller.projects.rubrics import RubricText
from tests.adjudica.dimensions.rated import POINTS, ask_also
from tests.browser.labelling.test_labelling import stored
from tests.browser.link import Desk
from tests.builders import client_of, make_item, make_member, make_project
from tests.processes import wait_for

pytestmark = pytest.mark.slow
SENTENCES = ("Ten is here.", "Two is here.", "Six is here.")


@pytest.fixture
def sit(page_of):
    def open_desk(dimensions=(), items=3, **settings):
        project = make_project(kind="single", **settings)
        for name in dimensions:
            ask_also(project, name, POINTS)
        for _ in range(items):
            make_item(project, answers=[" ".join(SENTENCES)])
        member = make_member(project, "one")
        desk = Desk.with_clock_stopped(page_of(member))
        desk.project = project
        return desk

    return open_desk


def label(desk, *keys):
    desk.press(*keys)
    desk.carry_all()
    desk.wait()


def write(desk, text):
    desk.press("n", "Control+End")
    desk.page.keyboard.type(text)


@dataclass
class Meant:
    answers: dict = field(default_factory=dict)
    note: str = ""
    marked: set = field(default_factory=set)


def standing():
    items = defaultdict(Meant)
    for label in Label.objects.current().select_related("dimension", "item__content"):
        item = items[label.item.content.question]
        item.answers[label.dimension.title], item.note = label.value, label.note
        item.marked |= {label.item.content.answer_a[mark["start"] : mark["end"]] for mark in label.marks or ()}
    return dict(items)


class Person:
    """Does things to the item that is on screen, and remembers them."""

    def __init__(self, desk, seed):
        self.desk, self.draw, self.meant, self.last_key = desk, random.Random(seed), defaultdict(Meant), None

    def answer(self):
        self.last_key = self.draw.choice(POINTS)
        asked = self.desk.text_of(".ask.active b") or self.desk.project.dimension.title
        self.meant[self.desk.question].answers[asked] = self.last_key
        self.desk.press(self.last_key)

    def note(self):
        item = self.meant[self.desk.question]
        self.desk.press("n", "Control+End")
        for letter in self.draw.choices("12su", k=2):
            self.desk.press(letter)
            item.note += letter
            self.desk.wait(self.draw.choice([0, 4000]))
            self.let_the_link_work()
        self.desk.press("Enter")
        self.desk.wait(0)

    def mark(self):
        sentence = self.draw.choice(SENTENCES)
        self.meant[self.desk.question].marked.add(sentence)
        self.desk.select(sentence[:3])
        self.desk.press("m")

    def turn(self):
        self.desk.press(self.draw.choice(["u", "u", "Escape"]))
        while self.let_the_link_work():
            if self.desk.status == "✕ Not saved":
                break

    def reload(self):
        self.desk.page.reload()

    def let_the_link_work(self):
        before = self.desk.question
        carried = self.desk.carry(self.draw.choices(["arrives", "request lost", "reply lost"], [4, 1, 1])[0])
        if self.desk.question != before and not self.meant[self.desk.question].answers and self.last_key:
            self.desk.press(self.last_key)  # The second of a double press.
        return carried

    def finished(self):
        asked = len(self.desk.project.dimensions)
        return {question: item for question, item in self.meant.items() if len(item.answers) == asked}


@pytest.mark.parametrize(("seed", "dimensions"), [(1, ""), (4, "ab")])
def test_random_keys_over_a_link_that_lags_and_drops_store_what_was_meant(sit, seed, dimensions):
    scale = {} if dimensions else {"labels": POINTS, "ordinal": True}
    person = Person(desk := sit(dimensions, items=40, **scale), seed)
    acts = [person.answer, person.note, person.mark, person.turn, person.reload, person.let_the_link_work]
    for act in person.draw.choices(acts, [10, 3, 2, 3, 1, 12], k=70):
        act()
        desk.wait()
        if desk.status.startswith("✓"):
            assert standing() == person.finished()
    desk.wait(4000)
    desk.carry_all()
    assert standing() == person.finished()
    assert len(standing()) > 2


def test_keys_typed_ahead_of_the_link_change_each_answer_of_the_item_gone_back_to(sit):
    desk = sit("abcd")
    label(desk, *"1111")
    desk.press("u", "2")
    desk.carry()
    desk.press("3", "4", "5")
    desk.carry()
    assert desk.status == "Saving…"
    desk.carry_all()
    assert list(standing()["Question 0?"].answers.values()) == list("2345")
    assert (desk.question, desk.status) == ("Question 1?", "✓ Saved")


def test_a_double_press_labels_no_unread_item_and_a_quick_back_returns_to_the_one_just_labelled(sit):
    desk = sit()
    desk.press("p", "p")
    desk.carry_all()
    for key in "ppfs":
        desk.wait(120)
        desk.press(key)
    assert not desk.carry()
    desk.wait()
    label(desk, "p", "u", "f")
    assert stored("item__key", "value") == [("item-0", "PASS"), ("item-1", "PASS"), ("item-1", "FAIL")]


def test_an_answer_to_an_item_that_was_read_counts_although_the_browsers_timers_are_late(sit):
    desk = sit()
    desk.page.evaluate("() => { window.setTimeout = () => 0; }")
    label(desk, "p")
    label(desk, "f")
    assert stored("item__key", "value") == [("item-0", "PASS"), ("item-1", "FAIL")]


def test_a_note_typed_offline_is_saved_and_the_page_waits_until_it_is_finished(sit):
    desk = sit()
    desk.press("p")
    desk.carry("request lost")
    desk.wait()
    desk.press("f")
    write(desk, "Wrong")
    desk.carry_all()
    assert (desk.question, desk.status) == ("Question 1?", "Saving…")
    desk.page.keyboard.type(" sum")
    desk.wait(4000)
    desk.carry_all()
    assert (desk.question, desk.status) == ("Question 1?", "✓ Saved")
    assert stored("value", "note")[-1] == ("FAIL", "Wrong sum")
    label(desk, "Enter")
    assert desk.question == "Question 2?"
    assert "Wrong" not in desk.kept


def test_a_stale_tab_is_told_and_shown_the_stored_label_with_its_own_note_beside_it(sit):
    desk = sit()
    other = Desk(desk.page.context.new_page())
    write(desk, "First")
    label(desk, "Enter", "f")
    write(other, "Second")
    label(other, "Enter", "p")
    assert stored("value", "note") == [("FAIL", "First")]
    assert (other.question, other.status) == ("Question 0?", "✕ Not saved")
    expect(other.page.get_by_role("alert")).to_contain_text("another tab")
    expect(other.page.locator(".dock .chosen")).to_contain_text("FAIL")
    expect(other.page.locator("#count")).to_contain_text("1 of 3")
    label(other, "p")
    assert stored("value", "note")[1:] == [("PASS", "First\nSecond")]


@pytest.mark.parametrize("way_out", ["s", "Escape", "link"])
def test_a_note_edited_after_going_back_is_the_labels_however_the_item_is_left(sit, way_out):
    desk = sit()
    label(desk, "f")
    label(desk, "u")
    write(desk, "Late")
    if way_out == "link":
        desk.page.get_by_role("link", name="answers").click()
        wait_for(lambda: "Late" not in desk.kept)
    else:
        label(desk, "Escape", way_out)
        assert desk.question == "Question 1?"
    assert (stored("value", "note"), Skip.objects.count()) == ([("FAIL", ""), ("FAIL", "Late")], 0)


def test_an_unsent_note_waits_for_its_own_account_and_is_forgotten_once_stored(sit, live_server):
    desk = sit()
    browser = desk.page.context

    def sign_in(name):
        session = client_of(make_member(desk.project, name)).session.session_key
        browser.add_cookies([{"name": "sessionid", "value": session, "url": live_server.url}])

    write(desk, "Private")
    desk.press("Enter", "f")
    sign_in("two")
    desk.carry()
    assert desk.status == "✕ Not saved"
    other = Desk(browser.new_page())
    desk.page.wait_for_url("**/sign-in/**")
    assert (other.question, other.page.locator("#note").input_value(), other.carry()) == ("Question 0?", "", False)
    sign_in("one")
    other.page.goto("/")
    wait_for(lambda: "Private" not in other.kept)
    assert stored("annotator__name", "value", "note") == [("one", "FAIL", "Private")]


def test_criteria_take_the_same_keys_beside_another_dimension_and_an_early_mark_goes_with_the_fault(page_of):
    criteria = [{"name": name, "description": ""} for name in ("True", "Polite")]
    project = make_project(kind="single", rubric=RubricText("Fit to send?", criteria=criteria))
    ask_also(project, "tone", POINTS)
    for _ in range(3):
        make_item(project, answers=[" ".join(SENTENCES)])
    desk = Desk.with_clock_stopped(page_of(make_member(project, "one")))
    label(desk, "f", "2", "f", "4")
    desk.select("Two")
    label(desk, "m", "p", "1")
    desk.press("p")
    desk.select("Ten")
    label(desk, "m", "5")
    assert stored("value", "failed_criteria", "marks") == [
        *(("FAIL", ["Polite"], None), ("4", [], None)),
        *(("PASS", [], None), ("1", [], [{"field": "answer", "start": 13, "end": 25}])),
        *(("PASS", [], None), ("5", [], [{"field": "answer", "start": 0, "end": 12}])),
    ]
