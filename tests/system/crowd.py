"""Annotators who send a real server what the labelling page sends."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import requests

PEOPLE, ITEMS, OVERLAP = 20, 40, 3
SET_UP = f"""
import json
from tests.builders import *
project = make_project("crowd", overlap={OVERLAP})
for _ in range({ITEMS}):
    make_item(project)
members = [make_member(project, f"annotator-{{number}}") for number in range({PEOPLE})]
print(json.dumps([client_of(member).session.session_key for member in members]))
"""


class Annotator:
    """Always chooses the apple, which is stored as A, and puts the assignment's token in the note."""

    def __init__(self, session_key):
        self.cookies = {"sessionid": session_key, "csrftoken": "c" * 32}
        self.step = {"action": "next"}
        self.acknowledged = []

    def label(self, url, saved):
        """Go on until nothing is left, or give the first failure. The next call sends the same step again."""
        while self.step:
            try:
                headers = {"X-CSRFToken": self.cookies["csrftoken"]}
                reply = requests.post(
                    f"{url}/p/crowd/label/step/", self.step, cookies=self.cookies, headers=headers, timeout=120
                )
                reply.raise_for_status()
                html, ahead = reply.json()["html"], reply.json()["ahead"]
            except requests.RequestException as failure:
                return failure
            if self.step["action"] == "label":
                self.acknowledged.append(self.step["token"])
                saved()
            token = re.search(r'data-token="(.*?)"', html)[1]
            choice = "first" if html.find("Apple") < html.find("Banana") else "second"
            self.step = token and {"action": "label", "token": token, "choice": choice, "note": token}
            if token and ahead:
                self.step["ready"] = ahead["token"]
        return None


class Crowd:
    def __init__(self, site):
        self.site = site
        self.people = [Annotator(key) for key in json.loads(site.python(SET_UP))]

    def label(self, *servers, midway=None):
        """All label at once, spread over the servers. `midway` happens once, after a third. Gives their failures."""
        together, once = threading.Barrier(PEOPLE), threading.Lock()

        def saved():
            if midway and len(self.acknowledged()) >= ITEMS * OVERLAP // 3 and once.acquire(blocking=False):
                midway()

        def work(number):
            together.wait()
            return self.people[number].label(servers[number % len(servers)].url, saved)

        with ThreadPoolExecutor(PEOPLE) as pool:
            return [failure for failure in pool.map(work, range(PEOPLE)) if failure]

    def acknowledged(self):
        return sorted((token, "A") for person in self.people for token in person.acknowledged)

    def stored(self):
        return sorted(self.site.sql("SELECT note, value FROM labeller_label WHERE note <> ''"))

    def check_finished(self):
        """Each item has exactly its labels, from different people, and its gold; each label was acknowledged once."""
        assert self.stored() == self.acknowledged()
        filled = self.site.sql(
            "SELECT COUNT(*), COUNT(DISTINCT annotator_id), MAX(gold) FROM labeller_label "
            "JOIN labeller_itemstate USING (item_id, dimension_id) WHERE note <> '' GROUP BY item_id"
        )
        assert filled == [(OVERLAP, OVERLAP, "A")] * ITEMS
