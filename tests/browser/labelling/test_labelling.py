import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from labeller.models import Label, Skip
from labeller.projects.rubrics import RubricText
from tests.builders import client_of, make_item, make_member, make_project

pytestmark = pytest.mark.slow


@pytest.fixture
def start(page_of):
    def open_page(items=4, **project):
        project = make_project(**project)
        for _ in range(items):
            make_item(project)
        member = make_member(project, "annotator-1")
        page = page_of(member)
        page.member, page.fault = member, None
        # Chromium may miss or hang a request just after interception is switched, so it is on from the start.
        page.route("**/label/step/", lambda route: page.fault(route) if page.fault else route.continue_())
        page.goto("/p/answers/label/")
        expect(page.locator("#rubric")).to_be_visible()
        page.keyboard.press("1")
        page.keyboard.press("Enter")
        at(page, 0)
        return page

    return open_page


def read(page):
    """Waits as long as anyone needs to take in a new item. An answer that comes sooner is ignored."""
    page.wait_for_selector("#item:not([data-unread])")


def at(page, number):
    expect(page.locator(".question .rendered")).to_have_text(f"Question {number}?")
    # An item is shown before the answer to the last one is stored.
    expect(page.locator("#saving")).not_to_have_text("Saving…")
    read(page)


def stored(*fields):
    return list(Label.objects.order_by("pk").values_list(*fields))


def test_a_key_or_a_click_labels_and_advances_and_back_changes(start):
    page = start()
    page.locator(".answer", has_text="Banana 0").click()
    at(page, 1)
    page.keyboard.press("t")
    at(page, 2)
    expect(page.locator("#count")).to_have_text("2 of 4")
    page.keyboard.press("u")
    at(page, 1)
    expect(page.locator(".dock .chosen")).to_contain_text("Tie")
    page.keyboard.press("u")
    at(page, 0)
    expect(page.locator(".answer.chosen")).to_contain_text("Banana 0")
    page.locator(".answer", has_text="Apple 0").click()
    at(page, 2)
    expect(page.locator("#count")).to_have_text("2 of 4")
    assert stored("item__key", "value") == [("item-0", "B"), ("item-1", "tie"), ("item-0", "A")]


def test_a_held_key_and_typing_a_note_label_nothing(start):
    page = start()
    page.keyboard.down("t")
    at(page, 1)
    for _ in range(5):
        page.keyboard.down("t")
    page.keyboard.up("t")
    page.keyboard.press("n")
    page.keyboard.type("1 is true, 2 is false")
    page.reload()
    expect(page.locator("#note")).to_have_value("1 is true, 2 is false")
    page.keyboard.press("n")
    page.keyboard.press("Enter")
    page.keyboard.press("t")
    at(page, 2)
    assert stored("item__key", "note") == [("item-0", ""), ("item-1", "1 is true, 2 is false")]


def test_skip_flag_and_the_end_of_the_queue(start):
    page = start(items=2)
    page.keyboard.press("s")
    at(page, 1)
    page.keyboard.press("f")
    page.keyboard.type("Cut off")
    page.keyboard.press("Enter")
    expect(page.get_by_text("You skipped this earlier")).to_be_visible()
    read(page)
    page.keyboard.press("2")
    expect(page.get_by_text("Nothing is left for you to label")).to_be_visible()
    assert list(Skip.objects.order_by("pk").values_list("flagged", "note")) == [(False, ""), (True, "Cut off")]


def test_a_fail_asks_for_its_criteria(start):
    criteria = [{"name": name, "description": ""} for name in ("True", "Polite")]
    page = start(kind="single", rubric=RubricText("Fit to send?", criteria=criteria, reference="Rule **one**"))
    expect(page.locator(".reference strong")).to_have_text("one")
    page.keyboard.press("f")
    expect(page.locator("#trouble")).to_contain_text("Tick what it fails on")
    page.keyboard.press("2")
    page.keyboard.press("f")
    at(page, 1)
    page.keyboard.press("p")
    at(page, 2)
    assert stored("value", "failed_criteria") == [("FAIL", ["Polite"]), ("PASS", [])]


def test_a_numbered_scale_answers_to_its_own_digits_and_plain_text_stays_on(start):
    page = start(kind="single", labels=["0", "1", "2"], ordinal=True)
    page.keyboard.press("r")
    page.keyboard.press("0")
    expect(page.locator(".question .source")).to_have_text("Question 1?")
    expect(page.locator(".question .rendered")).to_be_hidden()
    expect(page.locator("#saving")).to_have_text("✓ Saved")
    assert stored("value") == [("0",)]


@pytest.mark.parametrize("fault", ["dropped", "server error", "reply lost"])
def test_after_a_failed_save_the_page_goes_one_item_further_and_both_are_sent_again(start, fault):
    page = start()

    def fail(route):
        if fault == "reply lost":
            route.fetch()
        route.fulfill(status=500, body="<h1>Oops</h1>") if fault == "server error" else route.abort()

    page.fault = fail
    page.keyboard.press("t")
    expect(page.locator("#trouble")).to_contain_text("Not saved yet")
    at(page, 1)
    page.keyboard.press("t")
    expect(page.locator(".dock .chosen")).to_contain_text("Tie")
    expect(page.locator("#saving")).to_have_text("✕ Not saved")
    at(page, 1)
    page.fault = None
    at(page, 2)
    expect(page.locator("#saving")).to_have_text("✓ Saved")
    expect(page.locator("#count")).to_have_text("2 of 4")
    assert stored("item__key", "value") == [("item-0", "tie"), ("item-1", "tie")]


def test_an_expired_sign_in_loses_nothing_even_if_the_tab_is_closed(start, live_server):
    page = start()
    Session.objects.all().delete()
    page.keyboard.press("t")
    expect(page.locator("#trouble")).to_contain_text("You are signed out")
    context = page.context
    page.close()
    assert stored("value") == []
    context.add_cookies(
        [{"name": "sessionid", "value": client_of(page.member).session.session_key, "url": live_server.url}]
    )
    page = context.new_page()
    page.goto("/p/answers/label/")
    at(page, 1)
    assert stored("item__key", "value") == [("item-0", "tie")]


def test_a_change_left_unsaved_is_not_pushed_out_by_the_next_answer(start):
    page = start()
    page.keyboard.press("1")
    at(page, 1)
    page.keyboard.press("u")
    at(page, 0)
    page.fault = lambda route: route.abort()
    page.keyboard.press("t")
    expect(page.locator("#trouble")).to_contain_text("Not saved yet")
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    at(page, 1)
    expect(page.locator("#trouble")).to_contain_text("Not saved yet")
    page.keyboard.press("2")
    page.fault = None
    at(page, 2)
    expect(page.locator("#saving")).to_have_text("✓ Saved")
    assert stored("item__key")[1:] == [("item-0",), ("item-1",)]
    assert stored("value")[1] == ("tie",)


def test_both_answers_stay_in_reach_beside_a_long_one_and_a_finger_on_the_text_labels_nothing(page_of):
    project = make_project()
    make_item(project, answers=("A long one.\n\n" * 200, "A short one."))
    page = page_of(make_member(project, "annotator-1"), has_touch=True)
    page.goto("/p/answers/label/")
    page.get_by_role("button", name="Continue").tap()
    page.evaluate("scrollTo(0, 2000)")
    short, long = (page.locator(".answer", has_text=text) for text in ("A short one.", "A long one."))
    expect(short.locator(".rendered")).to_be_in_viewport()

    page.set_viewport_size({"width": 390, "height": 780})
    long.locator(".rendered p").nth(100).tap()
    expect(page.locator("#saving")).to_be_empty()
    long.get_by_role("link", name="Go to the other answer").tap()
    expect(short.locator(".rendered")).to_be_in_viewport()
    page.get_by_role("button", name="Tie").tap()
    expect(page.get_by_text("Nothing is left for you to label")).to_be_visible()
    assert stored("value") == [("tie",)]
