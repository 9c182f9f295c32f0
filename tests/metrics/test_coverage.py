"""A short run of the benchmark, so that an interval that stops covering fails the build."""

import pytest

from benchmarks.coverage import SETTINGS, measure

NAMES = ["3 people", "2 people, an equal judge", "Scale of 5, audit of 50", "200 of 2,000 labelled at random"]


@pytest.mark.parametrize("name", NAMES)
def test_intervals_cover_the_true_value(name):
    (setting,) = (setting for setting in SETTINGS if setting.name == name)
    bias, coverage = next(measure(setting, runs=100, seed=0)).split(" | ")[3:5]
    assert abs(float(bias)) < 0.02
    assert float(coverage.removesuffix("%")) >= 88
