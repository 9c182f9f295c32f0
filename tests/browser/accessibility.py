"""What axe-core finds on a page that was opened at a phone's width, with its script put in."""

from tests.processes import wait_for

DESK, PHONE = {"width": 1366, "height": 800}, {"width": 390, "height": 800}
SERIOUS_VIOLATIONS = """async options => (await axe.run({...options, resultTypes: ["violations"], preload: false}))
    .violations.filter(rule => ["serious", "critical"].includes(rule.impact))
    .map(rule => `${rule.id} at ${rule.nodes.slice(0, 3).map(node => node.html.slice(0, 120)).join(", ")}`)"""
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
TOO_SMALL = """[...document.querySelectorAll(":is(button, .button, select, nav a):not(.unseen, #reference *)")]
    .filter(one => one.offsetWidth && Math.min(one.offsetWidth, one.offsetHeight) < 44).map(one => one.innerText)"""
# What htmx and Swagger UI fetch after the page has loaded.
LOADING = ".htmx-request, #reference:not(:has(.opblock))"
# Swagger UI hears of a new scheme some frames later, and then fades to it, a child after its parent.
FADED_TO_DARK = """() => {
    if (document.querySelector("html:not(.dark-mode) #reference")) return false;
    const fading = document.getAnimations().filter(one => one instanceof CSSTransition);
    fading.forEach(one => one.finish());
    return !fading.length;
}"""


def faults_of(page):
    """Two passes cover both schemes and both widths: only colours differ between the schemes."""
    page.locator(LOADING).first.wait_for(state="detached")
    faults = page.evaluate(SERIOUS_VIOLATIONS, {})
    if (excess := page.evaluate(OVERFLOW)) > 0:
        faults.append(f"{excess} px too wide for a phone")
    faults += [f"{name} is too small for a finger" for name in page.evaluate(TOO_SMALL)]
    page.set_viewport_size(DESK)
    page.emulate_media(color_scheme="dark")
    wait_for(lambda: page.evaluate(FADED_TO_DARK), "the dark scheme")
    faults += [f"in the dark, {fault}" for fault in page.evaluate(SERIOUS_VIOLATIONS, {"runOnly": ["color-contrast"]})]
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="light")
    if page.locator("dialog[open]").count():
        page.keyboard.press("Enter")
        page.locator("dialog[open]").wait_for(state="detached")
        faults += faults_of(page)
    return faults
