"""Write the manual's screenshots to docs/images, from a demo in a temporary folder. Run it with `make screenshots`."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

ROOT = Path(__file__).resolve().parent.parent
IMAGES = ROOT / "docs" / "images"
WIDTH = 1280
# The queues are in random order, so a telling item may take a few tries.
TRIES = 40
TELLING_CASE = ("text=Judge differs", ".question.brief", "button.primary:has-text('Gold stands')")


@contextmanager
def demo() -> Iterator[str]:
    """Serve the demo, and give its owner's sign-in link."""
    with TemporaryDirectory() as home:
        # Run elsewhere and without the developer's settings, so that no database or judge of theirs is used.
        env = {name: value for name, value in os.environ.items() if not name.startswith(("ADJUDICA_", "JUDGE_"))}
        env |= {"ADJUDICA_HOME": home, "PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1"}
        command = [sys.executable, "-m", "adjudica", "demo", "--port", "0"]
        with subprocess.Popen(command, env=env, cwd=home, stdout=subprocess.PIPE, text=True) as server:
            try:
                links = (link[0] for line in server.stdout or () if (link := re.search(r"http\S+/link/\S+", line)))
                yield next(links, None) or sys.exit("The demo did not start.")
            finally:
                server.terminate()


def save(page: Page, name: str, height: int) -> None:
    page.set_viewport_size({"width": WIDTH, "height": height})
    page.mouse.move(0, 0)
    # A palette more than halves the file. The default method turns small green text grey.
    picture = Image.open(BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1).save(IMAGES / f"{name}.png", optimize=True)
    print(f"Wrote docs/images/{name}.png")


def open_tab(page: Page, name: str, project: str = "Coding answers") -> None:
    page.get_by_role("link", name="Adjudica", exact=True).click()
    page.get_by_role("link", name=project).click()
    page.get_by_role("navigation", name="Project").get_by_role("link", name=name).click()


def answer_and_wait(page: Page, button: str) -> None:
    token = page.locator("#item").get_attribute("data-token")
    page.get_by_role("button", name=button).click()
    expect(page.locator(f'[data-token="{token}"]')).to_have_count(0)
    expect(page.locator("[data-unread]")).to_have_count(0)
    page.wait_for_load_state()


def overview(page: Page) -> None:
    """The owner's link opens the demo's main project."""
    chart = page.locator("section", has=page.get_by_role("heading", name="Judges beside people"))
    expect(chart).to_be_visible()
    box = chart.bounding_box()
    assert box
    save(page, "overview", round(box["y"] + box["height"]) + 8)


def wait_for_other_projects(page: Page) -> None:
    """The demo fills and judges them once it is serving."""
    page.get_by_role("link", name="Adjudica", exact=True).click()
    for _ in range(TRIES):
        page.wait_for_load_state("networkidle")
        if page.get_by_text("Best judge").count() == page.locator(".tiles > .card").count():
            return
        page.reload()
    sys.exit("The demo's other projects were not judged.")


def trace(page: Page) -> None:
    open_tab(page, "Label", "Booking agent")
    page.get_by_role("button", name="Continue").click()
    for _ in range(TRIES):
        if page.locator(".turn.failed").count() and page.get_by_text("Enjoy the ride").count():
            for key in ("f", "k", "o", "j", "j", "m", "1"):
                page.keyboard.press(key)
            return save(page, "trace", 600)
        answer_and_wait(page, "Skip")
    sys.exit("No trace with a false claim came up.")


def label(page: Page) -> None:
    open_tab(page, "Label")
    page.get_by_role("button", name="Continue").click()
    for _ in range(TRIES):
        if page.locator(".answer pre").count() and page.locator(".question.brief").count():
            return save(page, "label", 720)
        answer_and_wait(page, "Skip")
    sys.exit("No short question with code in an answer came up.")


def report(page: Page) -> None:
    open_tab(page, "Judges")
    page.locator("li", has_text="mock-wordy").get_by_role("link", name=re.compile("Report|Progress")).click()
    expect(page.get_by_role("link", name="Review disagreements")).to_be_visible()
    row = page.locator(".report-cards > .card").first.bounding_box()
    assert row
    save(page, "report", round(row["y"] + row["height"]) + 14)


def review(page: Page) -> None:
    """Goes on from the report."""
    page.get_by_role("link", name="Review disagreements").click()
    page.get_by_label("Agreements to audit").fill("0")
    page.get_by_role("button", name="Open the round").click()
    open_tab(page, "Review")
    page.get_by_role("link", name="Start reviewing").click()
    for _ in range(TRIES):
        page.locator("#item, .reveal").wait_for()
        if page.locator("#item").count():
            page.get_by_role("button", name="Answer 1").click()
            with page.expect_navigation():
                page.get_by_role("button", name="Reveal").click()
        elif all(page.locator(one).count() for one in TELLING_CASE):
            page.set_viewport_size({"width": WIDTH, "height": 600})
            return save(page, "review", page.evaluate("document.documentElement.scrollHeight"))
        else:
            with page.expect_navigation():
                page.get_by_role("button", name="Decide later").click()
    sys.exit("No short case came up on which the judge differs and gold stands.")


def main() -> None:
    chromium = os.environ.get("ADJUDICA_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        sys.exit("Chromium is not on PATH: install it, or set ADJUDICA_CHROMIUM.")
    expect.set_options(timeout=120_000)
    with demo() as link, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-lcd-text"])
        page = browser.new_page(viewport={"width": WIDTH, "height": 800}, color_scheme="light")
        page.goto(link, timeout=120_000)
        overview(page)
        wait_for_other_projects(page)
        label(page)
        trace(page)
        report(page)
        review(page)


if __name__ == "__main__":
    main()
