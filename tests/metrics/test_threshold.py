import numpy as np
import pytest

from metrics.figure import Figure
from metrics.kappa import table_kappa
from metrics.threshold import decide, items_to_settle


@pytest.mark.parametrize(
    ("right", "wrong", "decision"), [(13, 2, "inconclusive"), (52, 8, "pass"), (75, 25, "fail"), (1, 0, "inconclusive")]
)
def test_a_pass_needs_the_estimate_and_an_interval_that_starts_near_the_threshold(right, wrong, decision):
    figure = table_kappa([[right, wrong], [wrong, right]])
    assert decide(figure, 0.6) == decision
    assert bool(items_to_settle(figure, 0.6)) == (decision == "inconclusive")


def test_the_items_asked_for_would_settle_it():
    table = np.array([[13, 2], [2, 13]])
    more = items_to_settle(table_kappa(table), 0.6)
    assert decide(table_kappa(table * (1 + more / 30)), 0.6) == "pass"
    assert decide(table_kappa(table * (1 + more / 90)), 0.6) == "inconclusive"


def test_an_undefined_kappa_decides_nothing():
    assert (decide(Figure.missing("One label."), 0.6), items_to_settle(Figure.missing("One label."), 0.6)) == (
        "inconclusive",
        0,
    )
