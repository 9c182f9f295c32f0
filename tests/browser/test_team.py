"""Five annotators, one of them careless, from their invitations to mended gold."""

import re

import pytest
from playwright.sync_api import expect

from adjudica.workflows.differing import update_notices
from labeller.importing.imports import add_rows
from labeller.models import Project
from labeller.projects.members import set_labelling
from tests.browser.labelling.test_labelling import read
from tests.browser.test_setting_up import choose_password
from tests.builders import make_member, make_project
from tests.teams import always_pass, row, truth, work

pytestmark = pytest.mark.slow
*CAREFUL, CARELESS = NAMES = [f"annotator-{number}" for number in range(1, 6)]


def label(page, *, careless=False):
    shown = page.locator("#item").get_attribute("data-token")
    read(page)
    page.keyboard.press("p" if careless or "PASS" in page.locator(".answer").inner_text() else "f")
    expect(page.locator("#item")).not_to_have_attribute("data-token", shown)


def wrong_gold():
    items = Project.objects.get().dimension.items.exclude(gold="").values_list("gold", "content__answer_a")
    return sum(gold not in text for gold, text in items)


def invite_with_checks_and_practice(owner):
    owner.goto("/p/answers/settings/members/")
    owner.get_by_label("User names").fill("\n".join(NAMES))
    owner.get_by_role("button", name="Make their links").click()
    links = re.findall(r"http://[^\s\"<]+/link/[^\s\"<]+", owner.content())
    owner.get_by_role("button", name="Switch checks on").click()
    owner.get_by_role("link", name="Checks and practice").click()
    owner.get_by_label("Share of checks").fill("50")
    owner.get_by_label("Practice items").fill("1")
    owner.get_by_role("button", name="Save").click()
    return dict(zip(NAMES, dict.fromkeys(links), strict=True))


def join_and_practise(page, link, *, careless):
    page.goto(link)
    choose_password(page)
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_text("Practice 1 of 1.")).to_be_visible()
    label(page, careless=careless)
    expect(page.get_by_text("Gold is")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator(".answer")).to_be_visible()
    for _ in range(2):
        label(page, careless=careless)


def test_a_careless_annotator_is_found_and_their_gold_is_made_again(page_of, new_page):
    project = make_project(kind="single", overlap=1)
    settled = [row(number) | {"label:lead": "PASS" if number % 3 else "FAIL"} for number in range(90)]
    add_rows(project=project, rows=settled)
    add_rows(project=project, rows=[row(number) for number in range(90, 300)])
    set_labelling(member=(lead := make_member(project, "lead", "owner")), labels=False)
    owner = page_of(lead)
    for name, link in invite_with_checks_and_practice(owner).items():
        join_and_practise(new_page(), link, careless=name == CARELESS)
    # The rest of their shifts take the same path without the keys, each of which would wait a quarter of a second.
    members = {member.annotator.name: member for member in Project.objects.get().members.all()}
    for name in NAMES:
        work(members[name], 80, always_pass if name == CARELESS else truth)
    assert wrong_gold() > 0

    update_notices(project.pk)
    owner.goto("/p/answers/")
    owner.get_by_role("link", name="See why").click()
    expect(owner.get_by_role("heading", name="differs from the others")).to_contain_text([CARELESS])
    owner.get_by_role("link", name="See the misses").click()
    expect(owner.get_by_text(f"{CARELESS} differed from the others")).to_be_visible()
    owner.go_back()
    owner.get_by_role("button", name="Set aside").click()
    expect(owner.get_by_role("link", name="Set aside")).to_be_visible()

    work(members[CAREFUL[0]])
    owner.reload()
    expect(owner.get_by_text("Every item has its labels.")).to_be_visible()
    assert (wrong_gold(), project.dimension.items.exclude(gold="").count()) == (0, 300)
