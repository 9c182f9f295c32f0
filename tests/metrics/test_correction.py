import pytest

from metrics.codes import FAILED, INVALID, Scale
from metrics.correction import PICKED, TOO_WEAK, corrected_rate, evenly_sampled

PASS, FAIL = 0, 1
POOL = [PASS] * 700 + [FAIL] * 300 + [FAILED] * 5
LABELLED = [(PASS, PASS)] * 90 + [(PASS, FAIL)] * 10 + [(FAIL, PASS)] * 30 + [(FAIL, FAIL)] * 70


def correct(sampling, pool=POOL, labelled=LABELLED):
    return corrected_rate(pool, *zip(*labelled, strict=True), Scale(2), target=PASS, sampling=sampling)


def test_a_random_sample_weights_each_outcome_by_what_gold_made_of_it():
    rate = correct("random")
    assert (rate.raw.value, rate.raw.n, rate.labelled) == (0.7, 1000, 200)
    assert rate.corrected.value == pytest.approx(0.7 * 90 / 120 + 0.3 * 10 / 80)
    assert rate.corrected.high - rate.corrected.low == pytest.approx(0.12, abs=0.015)


def test_an_outcome_that_no_labelled_item_had_widens_the_interval():
    figure = correct("random", POOL + [INVALID] * 1000).corrected
    assert figure.value == pytest.approx((correct("random").corrected.value + 0.5) / 2)
    assert figure.high - figure.low > 0.45


def test_a_balanced_sample_uses_rogan_gladen_and_stays_a_rate():
    assert correct("balanced").corrected.value == pytest.approx((0.7 + 0.7 - 1) / (0.9 + 0.7 - 1))
    assert correct("balanced", [PASS] * 100).corrected.value == 1


def test_a_judge_not_shown_to_beat_chance_is_not_corrected():
    labelled = [(PASS, PASS), (FAIL, FAIL)] * 6 + [(PASS, FAIL), (FAIL, PASS)] * 4
    assert correct("balanced", labelled=labelled).corrected.undefined == TOO_WEAK
    assert "both with this label and without" in correct("balanced", labelled=LABELLED[:100]).corrected.undefined


def test_picked_items_give_only_the_raw_rate():
    rate = correct("picked")
    assert (rate.raw.value, rate.corrected.undefined) == (0.7, PICKED)


@pytest.mark.parametrize(("later", "even"), [(30, True), (22, True), (3, False), (0, False)])
def test_a_batch_with_far_too_few_labels_was_not_part_of_the_sample(later, even):
    chosen = [number < 30 for number in range(100)] + [number < later for number in range(100)]
    assert evenly_sampled([1] * 100 + [2] * 100, chosen) is even
