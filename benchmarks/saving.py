"""Saving a label and getting the next item: over HTTP, and from a key press in a browser."""

import json
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from benchmarks.far import delay_requests
from benchmarks.stage import ANNOTATORS, API, BETTER, PAGES, WORSE, Json, Person, Stage, median_seconds, seconds, spread

WARM_UP = 3
# From the key's own time stamp to the first frame that holds another item.
STOPWATCH = """addEventListener('keydown', (press) => {
  const token = () => document.getElementById('item').dataset.token, before = token();
  window.took = new Promise((done, fail) => {
    setTimeout(() => fail(new Error('No next item')), 30000);
    const look = () => (token() === before ? requestAnimationFrame(look) : done(performance.now() - press.timeStamp));
    requestAnimationFrame(look);
  });
}, true)"""


def page_saves(person: Person) -> Iterator[float]:
    """The time of each request that the labelling page makes. Annotators choose alike, so the second makes gold."""
    html = person.get(f"{PAGES}label/").text
    stamp = re.search(r'data-stamp="([\d,]+)"', html)
    embedded = re.search(r'<script id="ahead"[^>]*>(.*?)</script>', html)
    ahead = embedded and json.loads(embedded[1])
    while token := re.search(r'data-token="(\w*)"', html)[1]:
        choice = "first" if html.index(BETTER) < html.index(WORSE) else "second"
        step = {
            "action": "label",
            "token": token,
            "choice": choice,
            "note": "",
            "seconds": 1,
            "rubric": stamp[1] if stamp else 1,
        }
        if asked := re.findall(r'data-ask="(\d+)"', html):
            step["answers"] = json.dumps([[int(pk), choice, []] for pk in asked])
        if ahead:
            step["ready"] = ahead["token"]
        start = time.perf_counter()
        reply = person.post(f"{PAGES}label/step/", data=step).json()
        took = time.perf_counter() - start
        assert reply["counted"], "An item was served twice"
        html = ahead["html"] if reply.get("as_ready") else reply["html"]
        ahead = reply.get("ahead")
        yield took


def api_saves(person: Person) -> Iterator[float]:
    item = person.post(f"{API}next/").json()
    while item:
        value = "first" if item["first"].startswith(BETTER) else "second"
        values = {dimension["name"]: value for dimension in item.get("dimensions", ())}
        label = {"values": values} if values else {"value": value}
        start = time.perf_counter()
        item = person.post(f"/api/v1/assignments/{item['assignment']}/label/", json=label).json()["next"]
        yield time.perf_counter() - start


def over_http(stage: Stage, cycles: int) -> Json:
    cycles, found = min(cycles, stage.pairs // 40), {}
    with stage.serving() as sign_in:
        for route, saves in (("page", page_saves), ("api", api_saves)):
            for who, name in ANNOTATORS.items():
                found[f"{route}_{who}"] = spread(list(islice(saves(sign_in(name)), WARM_UP, WARM_UP + cycles)))
        person = sign_in(ANNOTATORS["first"])
        for name, page in (("open_ms", "label/"), ("progress_ms", "label/progress/")):
            found[name] = 1000 * median_seconds(lambda page=page: person.get(PAGES + page), 5)
    return found


@contextmanager
def chromium() -> Iterator[Any]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])


def labelling_page(browser: Any, person: Person, *, far: bool = False) -> tuple[Any, Json]:
    """Ready for a key, with what opening it took."""
    context = browser.new_context(viewport={"width": 1440, "height": 900})
    context.add_cookies([{"name": "sessionid", "value": person.cookies["sessionid"], "url": person.url}])
    context.add_init_script(STOPWATCH)
    page, sizes = context.new_page(), []
    network = context.new_cdp_session(page)
    network.on("Network.loadingFinished", lambda event: sizes.append(event["encodedDataLength"]))
    network.send("Network.enable")
    if far:
        delay_requests(network)
    opening = seconds(lambda: page.goto(f"{person.url}{PAGES}label/"))
    page.wait_for_timeout(2000)
    page.evaluate("document.getElementById('rubric').close()")
    return page, {"seconds": opening, "bytes": sum(sizes), "requests": len(sizes)}


def key_press(page: Any, key: str) -> float:
    page.wait_for_timeout(300)
    page.keyboard.press(key)
    return float(page.evaluate("window.took")) / 1000


def in_browser(stage: Stage, cycles: int, *, far: bool = False) -> Json:
    with stage.serving() as sign_in, chromium() as browser:
        page, first_page = labelling_page(browser, sign_in(ANNOTATORS["first"]), far=far)
        return {"first_page": first_page, "cycle": spread([key_press(page, "1") for _ in range(cycles)])}
