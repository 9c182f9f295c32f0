"""The list of items, asked for by an owner who also labels, so that most items are concealed: the slow case."""

import time
from functools import partial

from benchmarks.history import label_front
from benchmarks.stage import API, PAGES, Json, Stage, seconds

HIDDEN_COLUMNS = """UPDATE labeller_item SET model_a = 'model-' || (id % 5), defect = iif(id % 50000, '', 'rude'),
    meta = json_object('topic', 'topic-' || (id % 7))"""
LISTS = {
    "first page": "",
    "deep page": "after={deep}",
    "most labels first": "sort=labels",
    "longest first": "sort=longest",
    "one id": "id=pair-{deep}",
    "by gold": "gold=A",
    "unresolved": "state=unresolved",
    "without gold": "source=none",
    "a rare defect": "defect=rude",
    "a column's value": "column=topic&value=topic-1",
    "a value that no item has": "column=topic&value=none",
    "a matrix cell": "annotator=annotator-1&label=A&other=annotator-2&other_label=tie",
    "search": "q=Q{deep:07}",
    "search, a common word": "q=python",
    "search, an absent word": "q=zebra",
    "search, another script": "q=Привет",
    "search, by gold": "q=python&gold=A",
}
API_LISTS = {"the API, first page": "", "the API, by gold": "gold=A", "the API, search": "q=Q{deep:07}"}
# The worker leaves a smaller project alone, and this many of the newest items.
INDEXED_FROM, UNINDEXED_TAIL = 20_000, 2000
UNINDEXED = "SELECT count(*) FROM labeller_item WHERE id > (SELECT coalesce(max(last), 0) FROM labeller_textsegment)"
LONGEST_WAIT = 900
FROM_REST = """DELETE FROM labeller_textpage; DELETE FROM labeller_textsegment;
    UPDATE labeller_assignment SET handed_at = datetime('now', '-1 hour') WHERE state = 'open';"""


def _wait_for_index(stage: Stage) -> None:
    deadline = time.monotonic() + LONGEST_WAIT
    while stage.pairs >= INDEXED_FROM and stage.value(UNINDEXED) >= UNINDEXED_TAIL:
        if time.monotonic() > deadline:
            raise TimeoutError(f"The text was not indexed after {LONGEST_WAIT} s")
        time.sleep(1)


def lists(stage: Stage) -> Json:
    """Seconds for each, once, with a tenth of the items labelled, after the server's worker has indexed their text."""
    label_front(stage, 0.1)
    with stage.database() as database:
        database.execute(HIDDEN_COLUMNS)
        # An earlier step's server has begun the index, and its open items would make the worker give way.
        database.executescript(FROM_REST)
    with stage.serving() as sign_in:
        get, deep = sign_in("labelling-owner").get, stage.pairs * 9 // 10
        get(f"{PAGES}items/")
        get(f"{API}items/?split=holdout")
        times = {"unindexed": seconds(partial(get, f"{PAGES}items/?q=zebra"))}
        times["indexing"] = times["unindexed"] + seconds(partial(_wait_for_index, stage))
        for start, queries in ((PAGES, LISTS), (API, API_LISTS)):
            for name, query in queries.items():
                times[name] = seconds(partial(get, f"{start}items/?{query.format(deep=deep)}"))
        return times
