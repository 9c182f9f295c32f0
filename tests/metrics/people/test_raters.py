import numpy as np
import pytest

from metrics.codes import MISSING, CodedScale
from metrics.kappa import distances, kappa
from metrics.people.pairwise import Pairwise, kappas
from metrics.people.panel import UNEVEN, fleiss_kappa, gwet_ac1, krippendorff_alpha
from metrics.people.raters import annotator_agreements, ceiling, pair_agreements, raw_agreement
from metrics.people.ratings import Ratings
from tests.metrics.builders import ratings_of_matrix

TWO = CodedScale(2)
GAP = MISSING


def panel(items, people, *, error=0.1, overlap=None):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=(items, 1)) ^ (rng.random((items, people)) < error)
    return np.where(rng.random(labels.shape).argsort(axis=1) < (overlap or people), labels, MISSING)


def ceiling_figure(ratings):
    return ceiling(ratings).figure


@pytest.mark.parametrize("groups", [None, np.arange(60) // 5])
def test_with_two_annotators_the_ceiling_is_their_kappa(groups):
    ratings = ratings_of_matrix(panel(60, 2), TWO, groups=groups)
    (pair,) = pair_agreements(ratings)
    assert ceiling(ratings).figure == pair.kappa == annotator_agreements(ratings)[0].kappa
    assert raw_agreement(ratings).low == pytest.approx(pair.agreement.low)


@pytest.mark.parametrize("statistic", [ceiling_figure, krippendorff_alpha, fleiss_kappa, gwet_ac1, raw_agreement])
def test_a_perfect_panel_keeps_a_real_interval(statistic):
    figure = statistic(ratings_of_matrix(panel(40, 3, error=0), TWO))
    assert (figure.value, figure.high) == (1, 1)
    assert 0.85 < figure.low < 0.95


@pytest.mark.parametrize("statistic", [ceiling_figure, krippendorff_alpha, fleiss_kappa, gwet_ac1])
def test_copies_of_a_question_do_not_narrow_the_interval(statistic):
    labels = panel(60, 3)
    once = statistic(ratings_of_matrix(labels, TWO))
    copied = statistic(ratings_of_matrix(np.tile(labels, (8, 1)), TWO, groups=np.tile(np.arange(60), 8)))
    assert copied.high - copied.low == pytest.approx(once.high - once.low, rel=0.15)


def test_leaving_out_a_group_comes_close_to_recomputing_without_it():
    labels, groups = panel(120, 4, overlap=3), np.arange(120) // 4
    pairwise = Pairwise(ratings_of_matrix(labels, TWO, groups=groups), 0)
    left_out = kappas(pairwise.disagreement(pairwise.ratings.code, pairwise.ratings.code, distances(TWO)))[1:]
    expected = [ceiling_figure(ratings_of_matrix(labels[groups != group], TWO)).value for group in range(30)]
    assert left_out == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize(("ordered", "expected"), [(False, 0.743), (True, 0.815)])
def test_alpha_on_krippendorffs_example_with_missing_data(ordered, expected):
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    labels = [[MISSING if mark == "." else int(mark) - 1 for mark in unit] for unit in zip(*observers, strict=True)]
    figure = krippendorff_alpha(ratings_of_matrix(labels, CodedScale(5, ordered)))
    assert (round(figure.value, 3), figure.n) == (expected, 11)


def test_ac1_stays_high_on_skewed_labels():
    ratings = ratings_of_matrix([[0, 0]] * 98 + [[0, 1], [1, 0]], TWO)
    chance = 2 * 0.99 * 0.01
    assert gwet_ac1(ratings).value == pytest.approx((0.98 - chance) / (1 - chance))


def test_fleiss_needs_an_even_panel():
    assert fleiss_kappa(ratings_of_matrix([[0, 0, 1], [1, 1, GAP]], TWO)).undefined == UNEVEN


def test_pairs_carry_the_callers_keys_and_a_limit_keeps_the_busiest():
    rows = [("q2", "owner", 1), ("q1", "owner", 0), ("q1", "annotator-1", 1), ("q2", "annotator-1", 1)]
    ratings = Ratings.from_labels(*zip(*rows, ("q2", "annotator-2", 0), strict=True), TWO)
    assert len(pair_agreements(ratings)) == 3
    (pair,) = pair_agreements(ratings, limit=1)
    assert (pair.annotators, pair.table) == (("annotator-1", "owner"), ((0, 0), (1, 1)))


def test_an_annotator_is_compared_with_the_others_and_never_with_themselves():
    labels = panel(80, 4, error=0)
    labels[:, 2] ^= 1
    labels[:, 3] = MISSING
    first, _, contrary, absent = annotator_agreements(ratings_of_matrix(labels, TWO))
    assert (first.agreement.value, contrary.agreement.value, contrary.kappa.n) == (0.5, 0, 80)
    assert contrary.kappa.value == pytest.approx(kappa(labels[:, 2], labels[:, 0], TWO).value)
    assert not absent.kappa.defined


def test_two_labels_from_one_person_on_an_item_are_refused():
    with pytest.raises(ValueError, match="two labels on one item"):
        Ratings.from_labels([1, 1], [5, 5], [0, 1], TWO)


@pytest.mark.parametrize("scale", [TWO, CodedScale(3, ordered=True)])
def test_in_a_crowd_only_the_intervals_of_a_pairs_kappa_change(scale, monkeypatch):
    ratings = ratings_of_matrix(panel(400, 11, error=0.2, overlap=8), scale)
    crowd = pair_agreements(ratings)
    assert all(pair in crowd for pair in pair_agreements(ratings, limit=3))
    monkeypatch.setattr("metrics.people.raters.MOST_PAIRS_WITH_DRAWS", 55)
    for closed, drawn in zip(crowd, pair_agreements(ratings), strict=True):
        assert (closed.annotators, closed.agreement, closed.table) == (drawn.annotators, drawn.agreement, drawn.table)
        assert (closed.kappa.value, closed.kappa.n) == (drawn.kappa.value, drawn.kappa.n)
        assert closed.kappa != drawn.kappa
        assert (closed.kappa.low, closed.kappa.high) == pytest.approx((drawn.kappa.low, drawn.kappa.high), abs=0.04)


def test_small_teams_keep_their_draws():
    labels = panel(20, 10)
    assert pair_agreements(ratings_of_matrix(labels, TWO), limit=1)[0].kappa == kappa(labels[:, 0], labels[:, 1], TWO)


def test_a_pair_in_a_crowd_who_gave_one_label_only_has_no_kappa():
    (pair,) = pair_agreements(ratings_of_matrix(np.zeros((2, 11), int), TWO), limit=1)
    assert (pair.kappa, pair.agreement.value) == (kappa([0, 0], [0, 0], TWO), 1)
    assert not pair.kappa.defined
