import math

import numpy as np
import pytest

from metrics.ranking import Games, rank, trust_in_judge


def games(first, second, people, judge=None, groups=None):
    groups = np.arange(len(people)) if groups is None else groups
    columns = map(np.array, (first, second, groups))
    return Games(*columns, np.array(people, float), np.ones(len(people)), judge and np.array(judge, float))


def test_a_judge_is_trusted_as_far_as_people_bear_it_out():
    people, judge = [1] * 12 + [0] * 8 + [np.nan] * 80, [1] * 15 + [0] * 5 + [1] * 65 + [0] * 15
    played = games([0] * 100, [1] * 100, people, judge)
    first, second = rank(played)
    assert trust_in_judge(played) == pytest.approx(0.8)
    assert first.strength.value - second.strength.value == pytest.approx(math.log(19 / 11))


def test_an_unbeaten_model_has_an_interval_and_a_few_pairs_rank_nobody():
    best, _ = rank(games([0] * 30, [1] * 30, [1] * 30))
    assert (best.strength.value, best.rank_high) == (pytest.approx(math.log(61) / 2), 1)
    assert best.strength.high - best.strength.low > 1
    assert [(one.rank_low, one.rank_high) for one in rank(games([0] * 5, [1] * 5, [1] * 5))] == [(1, 2), (1, 2)]


def test_models_that_never_met_are_not_ranked_against_each_other():
    places = rank(games([0, 7] * 30, [3, 5] * 30, [1] * 60))
    assert [(one.model, one.island, one.rank_low, one.rank_high) for one in places] == [
        *((0, 0, 1, 3), (3, 0, 2, 4)),
        *((7, 1, 1, 3), (5, 1, 2, 4)),
    ]


def test_repeating_a_questions_pair_does_not_narrow_the_interval():
    people = [1] * 25 + [0] * 15
    once = rank(games([0] * 40, [1] * 40, people))[0].strength
    repeated = rank(games([0] * 400, [1] * 400, people * 10, groups=list(range(40)) * 10))[0].strength
    assert repeated.high - repeated.low == pytest.approx(once.high - once.low, rel=0.1)
