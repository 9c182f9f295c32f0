"""Among many people, every pair's figures are worked out at once. They are held to each pair's own."""

from dataclasses import astuple, replace

import numpy as np
import pytest

from benchmarks.pair_intervals import SAMPLINGS, compared, held
from metrics.checklists.criteria import Checklists
from metrics.checklists.values import ANY_VALUE, code_of
from metrics.codes import CodedScale
from metrics.figure import Figure
from metrics.kappa import ONE_LABEL, kappa
from metrics.people import raters
from metrics.people.ratings import Ratings
from metrics.sampling.design import stratified

PEOPLE = 11


def crowd(items, *, scale, weighted=False, of_a_question=1):
    """Each question goes to three people, and the first two take most. A scale of None stands for checklists."""
    random, shares = np.random.default_rng(0), np.array([6, 6] + [1] * (PEOPLE - 2)) / (PEOPLE + 10)
    item = np.repeat(np.arange(items), 3)
    teams = np.array([random.choice(PEOPLE, 3, replace=False, p=shares) for _ in range(items)])
    group, stratum = item // of_a_question, item % 3 // 2
    annotator = teams[group, np.arange(len(item)) % 3]
    design = stratified(group, stratum + 1, 0.25 + stratum, 10_000, 1000) if weighted else group
    if scale:
        codes = (random.integers(scale.size, size=items)[item] + (random.random(len(item)) < 0.2)) % scale.size
        return Ratings.from_labels(item, annotator, codes, scale, groups=design)
    # A criterion is on every item, on a few, or on one.
    texts = {n: [("all", 1.0), (f"few {n % 40}", 2.0), (f"own {n}", -1.0)][: 2 + n % 2] for n in range(items)}
    answers = (random.random((items, 3)) < 0.6)[item] ^ (random.random((len(item), 3)) < 0.15)
    codes = [code_of("".join(map(str, row[: 2 + n % 2]))) for n, row in zip(item, answers.astype(int), strict=True)]
    return replace(Ratings.from_labels(item, annotator, codes, ANY_VALUE, groups=design), checklists=Checklists(texts))


@pytest.fixture
def both_ways(monkeypatch):
    def pairs(ratings):
        together = raters.pair_agreements(ratings)
        assert len(together) > raters.MOST_PAIRS_WITH_DRAWS
        monkeypatch.setattr(raters, "MOST_PAIRS_WITH_DRAWS", PEOPLE**2)
        return list(zip(together, raters.pair_agreements(ratings), strict=True))

    return pairs


def without_interval(figure):
    return figure.value, figure.n, figure.undefined


@pytest.mark.parametrize("of_a_question", [1, 2])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("scale", [CodedScale(2), CodedScale(4, ordered=True), None])
def test_only_intervals_that_needed_draws_change(both_ways, scale, weighted, of_a_question):
    pairs = both_ways(crowd(500, scale=scale, weighted=weighted, of_a_question=of_a_question))
    for together, alone in pairs:
        assert (together.annotators, together.table) == (alone.annotators, alone.table)
        for name, needed_draws in (("kappa", scale is not None), ("agreement", weighted)):
            kept = without_interval if needed_draws else astuple
            assert kept(getattr(together, name)) == pytest.approx(kept(getattr(alone, name)), abs=1e-9)
    # The first two people share hundreds of items, and on so many the two kinds of interval agree.
    together, alone = pairs[0]
    assert astuple(together.kappa) == pytest.approx(astuple(alone.kappa), abs=0.02)
    assert astuple(together.agreement) == pytest.approx(astuple(alone.agreement), abs=0.02)


def test_a_pairs_interval_is_no_narrower_for_every_item_coming_twice():
    once = crowd(500, scale=CodedScale(2))
    columns = (np.concatenate([once.item, once.item + 500]), np.tile(once.annotator, 2), np.tile(once.code, 2))
    twice = Ratings.from_labels(*columns, once.scale, groups=np.tile(once.item, 2))
    plain, doubled = (raters.pair_agreements(ratings, limit=1)[0].kappa for ratings in (once, twice))
    assert (doubled.value, doubled.n) == (plain.value, 2 * plain.n)
    assert (doubled.low, doubled.high) == pytest.approx((plain.low, plain.high), abs=0.01)


def test_an_undefined_kappa_counts_its_items_whatever_their_weights():
    design = stratified([0, 1], 1, 0.1, 100, 50)
    assert kappa([0, 0], [0, 0], CodedScale(2), groups=design) == Figure.missing(ONE_LABEL, 2)


def test_on_a_weighted_sample_the_intervals_hold_the_truth_as_often_as_the_draws_do():
    populations = list(compared(np.random.default_rng(0), SAMPLINGS["10 to 1, by a judge's verdict"], (20, 30)))
    for name in populations[0]:
        shares = [[held(figures, truth)[0] for figures in both] for truth, *both in (row[name] for row in populations)]
        closed, drawn = np.mean(shares, axis=0)
        assert closed > max(0.88, drawn - 0.02), name
