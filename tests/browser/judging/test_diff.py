"""A diff's page in a browser."""

from playwright.sync_api import expect

from adjudica.demo import versions
from judging.judges.versions import save_judge
from tests.builders import make_member, make_project


def test_open_a_diff_step_by_key_and_ask_people_with_one_click(page_of):
    project = make_project(kind="single")
    versions.add_versions(save_judge(project=project, name="policy", kind="mock", options={"skill": 5.0}), "Sample")
    page = page_of(make_member(project, "owner", "owner"))
    page.goto("/p/answers/results/")
    expect(page.locator("tr", has_text="new-prompt")).to_contain_text("Worse")
    page.get_by_role("link", name="new-prompt", exact=True).click()
    page.get_by_role("button", name="Reveal them one at a time").click()
    heading = page.locator("#questions h2").first
    expect(heading).to_contain_text("Broken, 1 of")
    for key, place in (("j", 2), ("j", 3), ("k", 2)):
        page.keyboard.press(key)
        expect(heading).to_contain_text(f"Broken, {place} of")
    expect(page.locator(".marked")).to_have_text(["You will get every penny back."])
    page.get_by_role("button", name="Copy as Markdown").click()
    assert "new-prompt against main" in page.get_by_label("As Markdown").input_value()
    page.get_by_role("button", name="Ask people to check it").click()
    expect(page.locator("#check progress")).to_have_attribute("max", "50")
