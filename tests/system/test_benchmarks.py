import pytest

from benchmarks.history import label_front
from benchmarks.stage import Stage
from benchmarks.table import Table

pytestmark = pytest.mark.slow

SETTLE_AGAIN = """
from labeller.models import Case, GoldEntry, Item, ItemState, Project
from labeller.items.settling import settle_all
def records():
    return [list(model.objects.order_by("pk").values_list()) for model in (Item, GoldEntry, Case, ItemState)]
before = records()
settle_all(Project.objects.get(), Item.objects.all())
print(records() == before, *map(len, before))
"""


def test_the_history_that_is_written_by_sql_is_what_the_rules_would_make(tmp_path):
    stage = Stage(tmp_path / "site", 40)
    label_front(stage, 1)
    assert stage.python(SETTLE_AGAIN).split() == ["True", "40", "36", "4", "40"]


def test_the_table_sets_our_slower_annotator_against_the_faster_peer_and_needs_both_peers():
    results = {
        "machine": "A machine",
        "pairs": {"small": 10, "medium": 100, "large": 1000},
        "save-small": {"page_first": {"median_ms": 5}, "page_second": {"median_ms": 20}},
        "label-studio-small": {"http_first_annotator": {"median_ms": 240}},
        "potato-small": {"error": "It did not start"},
    }
    assert "| 240 ms | – | 20.0 ms | – | at least 2 × as fast | – |" in Table(results).markdown()
    results["potato-small"] = {"http_first_annotator": {"median_ms": 40}, "http_second_annotator": {"median_ms": 30}}
    assert "| 30.0 ms | 20.0 ms | 1.50 × as fast | at least 2 × as fast | **no** |" in Table(results).markdown()
