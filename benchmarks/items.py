"""The list of items, asked for by an owner who also labels, so that most items are concealed: the slow case."""

from functools import partial

from benchmarks.history import label_front
from benchmarks.stage import PAGES, Json, Stage, seconds

HIDDEN_COLUMNS = """UPDATE labeller_item SET model_a = 'model-' || (id % 5), defect = iif(id % 50000, '', 'rude'),
    meta = json_object('topic', 'topic-' || (id % 7))"""
LISTS = {
    "first page": "",
    "deep page": "after={deep}",
    "most labels first": "sort=labels",
    "one id": "id=pair-{deep}",
    "by gold": "gold=A",
    "unresolved": "state=unresolved",
    "a rare defect": "defect=rude",
    "a column's value": "column=topic&value=topic-1",
    "a matrix cell": "annotator=annotator-1&label=A&other=annotator-2&other_label=tie",
    "search": "q=Q{deep:07}",
}


def lists(stage: Stage) -> Json:
    """Seconds for each, once, with a tenth of the items labelled."""
    label_front(stage, 0.1)
    with stage.database() as database:
        database.execute(HIDDEN_COLUMNS)
    with stage.serving() as sign_in:
        get, deep = sign_in("labelling-owner").get, stage.pairs * 9 // 10
        get(f"{PAGES}items/")
        return {
            name: seconds(partial(get, f"{PAGES}items/?{query.format(deep=deep)}")) for name, query in LISTS.items()
        }
