import re

import pytest
from playwright.sync_api import expect

from judging.models import Run
from judging.runs.chunk import work_here
from labeller.accounts.links import set_up_link
from labeller.importing import uploads
from labeller.models import Project
from labeller.projects.rubrics import current_rubric
from labeller.projects.starters import STARTERS
from tests.browser.labelling.test_labelling import read
from tests.builders import make_member, make_project
from tests.labeller.people import PASSWORD
from tests.model_server import ModelServer, verdict
from tests.processes import ROOT, wait_for

pytestmark = pytest.mark.slow

ITEMS = 6
# Words of the glossary that the path uses only as any programmer would.
EVERYDAY = {"item", "label", "annotator", "metadata", "run", "mark", "check", "threshold", "invalid reply"}
EVERYDAY |= {"conflict", "disagreement"}
# Words of the product or of statistics that the glossary lacks.
OTHER_JARGON = {"blind", "interval", "recall", "precision", "slice", "probe", "parser", "concealed", "exposure"}
OTHER_JARGON |= {"alpha", "stratum", "strata", "weighted", "bootstrap", "triage", "consensus", "split", "next look"}


def choose_password(page):
    page.get_by_label("Choose a password").fill(PASSWORD)
    page.get_by_label("The same password again").fill(PASSWORD)
    page.keyboard.press("Enter")


class Walk:
    """Counts every press of a button or a link, and keeps the text that was on show before it."""

    def __init__(self):
        self.clicks, self.texts = [], []

    def look(self, page):
        self.texts.append(page.locator("body").inner_text())

    def click(self, page, role, name):
        (target := page.get_by_role(role, name=name, exact=True)).wait_for()
        self.look(page)
        self.clicks.append(name)
        target.click()

    def sign_up(self, page):
        for field in ("Choose a password", "The same password again"):
            page.get_by_label(field).fill(PASSWORD)
        self.click(page, "button", "Continue")

    def label(self, page, wrong=()):
        """Labelling, which begins with reading the rubric, is not counted in the clicks."""
        (rubric_read := page.get_by_role("button", name="Continue")).wait_for()
        self.look(page)
        rubric_read.click()
        for done in range(1, ITEMS + 1):
            read(page)
            number = int(re.search(r"\d+", page.locator(".question .rendered").inner_text())[0])
            page.keyboard.press("pf"[(number + (number in wrong)) % 2])
            expect(page.locator("#count")).to_contain_text(f"{done} of {ITEMS}")
        expect(page.get_by_text("Nothing is left for you to label")).to_be_visible()

    def new_words(self):
        glossary = (ROOT / "docs/concepts.md").read_text().partition("## Glossary")[2]
        terms = {term.lower() for term in re.findall(r"\*\*(.+?)\*\*", glossary)} | OTHER_JARGON
        shown = " ".join(self.texts).lower().replace("replies", "reply")
        return {term for term in terms - EVERYDAY if re.search(rf"\b{term}(s|es|ed|d)?\b", shown)}


def test_two_people_and_a_spreadsheet_reach_a_judged_kappa_in_twelve_clicks(live_server, new_page, tmp_path):
    rows = "".join(f"Is plum {number} ready?,It is {('ripe', 'sour')[number % 2]}.\n" for number in range(ITEMS))
    (path := tmp_path / "plums.csv").write_text(f"question,answer\n{rows}")
    walk, second = Walk(), new_page()
    owner = new_page(base_url=live_server.url, permissions=["clipboard-read", "clipboard-write"])
    owner.goto(set_up_link())
    owner.get_by_label("Choose a user name").fill("owner")
    walk.sign_up(owner)
    owner.get_by_label("Name", exact=True).fill("Plums")
    expect(owner.get_by_label("Categories", exact=True)).to_be_hidden()
    with owner.expect_file_chooser() as chooser:
        walk.click(owner, "button", "Items to label")
    chooser.value.set_files(path)
    walk.click(owner, "button", "Make the project")
    with owner.expect_navigation():
        walk.click(owner, "button", "Import and make the project")
    uploads.work(*wait_for(uploads.stranded))
    owner.get_by_label("Guidelines").fill("Only a plum that is ready passes.")
    owner.get_by_label("User names").fill("second")
    walk.click(owner, "button", "Make their links")
    walk.click(owner, "button", "Copy")
    expect(owner.get_by_role("button", name="Copied")).to_be_visible()
    second.goto(owner.evaluate("navigator.clipboard.readText()"))
    walk.sign_up(second)
    walk.label(second, wrong={3})
    walk.click(owner, "link", "Start labelling")
    walk.label(owner)
    walk.click(owner, "link", "Go to the overview")
    expect(owner.get_by_text("People agree", exact=True)).to_be_visible()
    walk.click(owner, "link", "Choose a judge")
    with ModelServer(lambda request: verdict("FAIL" if "sour" in request.part("answer") else "PASS")) as model:
        owner.get_by_label("Model").fill("stub")
        owner.get_by_label("Address of its server").fill(model.url)
        walk.click(owner, "button", "Continue")
        with owner.expect_navigation():
            walk.click(owner, "button", "Start the run")
        walk.look(owner)
        work_here(Run.objects.get().pk)
    kappa = owner.locator(".figure", has_text="Kappa against gold")
    expect(kappa).to_contain_text(re.compile(rf"1\.00.* {ITEMS - 1} items", re.DOTALL))
    walk.look(owner)

    assert "Only a plum that is ready passes." in model.requests[0].text
    assert len(walk.clicks) <= 12, walk.clicks
    assert walk.new_words() == {"judge", "gold", "rubric", "blind", "kappa", "interval", "ceiling", "gate"}


def test_an_owner_edits_the_criteria_and_signs_out(page_of):
    project = make_project("Support replies", kind="single", rubric=STARTERS["pass-fail"].rubric)
    page = page_of(make_member(project, "owner", "owner"))
    page.goto("/p/support-replies/settings/rubric/")
    page.get_by_role("button", name="Remove").first.click()
    page.get_by_role("button", name="Add a criterion").click()
    page.keyboard.type("Brief")
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.type("No padding.")
    page.get_by_role("button", name="Save as version 2").click()
    expect(page.get_by_text("Saved as version 2.")).to_be_visible()
    assert current_rubric(Project.objects.get().dimension).criterion_names == [
        "Supported",
        "Relevant",
        "Polite",
        "Brief",
    ]

    page.get_by_role("button", name="Account menu").press("Enter")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_the_bar_stays_on_one_line_with_long_names(page_of):
    project = make_project("A project with a name that is much too long to fit")
    page = page_of(make_member(project, "an-owner-with-a-very-long-user-name@example.org", "owner"))
    page.goto(f"/p/{project.slug}/settings/")
    assert page.locator("header.top").bounding_box()["height"] < 60
