"""After every step of a history, each remembered page is the same as that page worked out afresh."""

from collections import Counter

import pytest

from tests.builders import client_of
from tests.remembering import is_recalled, shown, shown_afresh
from tests.world.play import play
from tests.world.test_histories import PLAIN, TEAM

pytestmark = [pytest.mark.slow, pytest.mark.django_db, pytest.mark.usefixtures("remembering")]

HISTORIES = {
    "a team": (
        2,
        TEAM,
        "label, evaluate, rule, model changes its id, try one item, audit, review, hold out",
    ),
    "one person": (3, PLAIN, "label, evaluate, correct by hand, edit rubric, tag and ask, score"),
}


class Onlooker:
    """Keeps one browser, so that each step meets the pages that were remembered after the step before."""

    def __init__(self):
        self.client, self.last, self.changes = None, {}, Counter()

    def __call__(self, history):
        history.reload()
        self.client = self.client or client_of(history.member())
        base = f"/p/{history.dimension(history.subject).path}/"
        pages = {"overview": "", "glance": "glance/", "agreement": "agreement/", "people": "agreement/people/"}
        if run := history.evaluation(history.subject):
            pages["report"] = f"judges/runs/{run.pk}/"
            pages["compare"] = "judges/compare/"
        for name, url in pages.items():
            page = shown(self.client, base + url)
            assert page == shown_afresh(self.client, base + url), name
            assert is_recalled(self.client, base + url), name
            self.changes[name] += self.last.get(name, page) != page
            self.last[name] = page


@pytest.mark.parametrize("name", HISTORIES)
def test_no_step_leaves_a_stale_page(name):
    seed, setting, steps = HISTORIES[name]
    onlooker = Onlooker()
    play(seed, steps.split(", "), after_step=onlooker, **setting)
    assert len(onlooker.changes) == 6
    assert min(onlooker.changes.values()) >= 1, onlooker.changes
