import math
from collections import Counter

import pytest

from judging.judges.versions import save_judge
from judging.kinds.keyword import keyword_verdict
from judging.kinds.mock import MockParameters, mock_verdict
from labeller.scale import Scale
from tests.builders import make_item, make_project
from tests.judged import built_in, fruit_project, outcomes, run_judge

PAIR, SINGLE = Scale.declare("pair"), Scale.declare("single")
SHORT, LONG = "x" * 99, "x" * 399
DRAWS = 1500


def shares(parameters, scale, answers, right):
    drawn = Counter(mock_verdict(parameters, scale, answers, right=right, showing=str(n))[0] for n in range(DRAWS))
    return {label: drawn[label] / DRAWS for label in scale.labels}


@pytest.mark.parametrize(
    ("parameters", "scale", "answers", "right", "label", "log_odds"),
    [
        (MockParameters(3, 0, 0), PAIR, [SHORT, LONG], "A", "A", 3),
        (MockParameters(3, 0, 0), PAIR, [SHORT, LONG], "tie", "tie", 3),
        (MockParameters(3, 0, 0), PAIR, [SHORT, LONG], "", "A", 0),
        (MockParameters(3, 2.4, 0), PAIR, [SHORT, LONG], "B", "A", -3 + 2.4),
        (MockParameters(3, 0, 3), PAIR, [SHORT, LONG], "A", "A", 3 + 3 * math.log(1 / 4)),
        (MockParameters(3, 0, 0), SINGLE, [SHORT], "FAIL", "FAIL", 3),
        (MockParameters(3, 2.4, 0), SINGLE, [SHORT], "FAIL", "PASS", -3 + 2.4),
        (MockParameters(3, 0, 3), SINGLE, [LONG], "FAIL", "PASS", -3 + 3 * math.log(2)),
        (MockParameters(1, 0, 0), Scale.declare("single", "wxyz"), [SHORT], "y", "y", 1),
    ],
)
def test_a_mock_draws_from_its_logistic_model(parameters, scale, answers, right, label, log_odds):
    assert shares(parameters, scale, answers, right)[label] == pytest.approx(1 / (1 + math.exp(-log_odds)), abs=0.035)


def test_on_an_ordered_scale_a_mock_errs_by_little():
    drawn = shares(MockParameters(1, 0, 0), Scale.declare("single", "12345", ordinal=True), [SHORT], "5")
    assert list(drawn.values()) == sorted(drawn.values())


@pytest.mark.django_db
def test_a_mock_repeats_itself_in_any_project_until_its_seed_changes():
    def verdicts(project, seed):
        return outcomes(
            run_judge(save_judge(project=project, name="m", kind="mock", options={"skill": 0, "seed": seed}))
        )

    one, other = fruit_project(), fruit_project(name="other")
    assert verdicts(one, 1) == verdicts(other, 1) != verdicts(one, 2)


@pytest.mark.django_db
def test_a_mocks_answer_key_is_the_planted_one_then_gold_then_the_majority():
    project = make_project(overlap=4)
    make_item(project, gold_value="A", meta={"answer_key": "B"})
    make_item(project, gold_value="A", labels={"annotator-1": "B"})
    make_item(project, labels={"annotator-1": "A", "annotator-2": "tie", "annotator-3": "tie"})
    run = run_judge(save_judge(project=project, name="sure", kind="mock", options={"skill": 50}))
    assert outcomes(run) == ["B", "B", "A", "A", "tie", "tie"]


@pytest.mark.django_db
def test_the_keyword_judge_never_follows_gold():
    project = make_project()
    for gold in "AB":
        make_item(project, question="Sort a list", answers=["No idea", "Sort the list"], gold_value=gold)
    assert outcomes(run_judge(built_in(project, "keyword"))) == ["B"] * 4


def test_the_keyword_judge_fails_a_number_that_the_reference_lacks():
    verdicts = [keyword_verdict(SINGLE, "Refund days?", "30 days", [f"Refund in {n} days"])[0] for n in (30, 60)]
    assert verdicts == ["PASS", "FAIL"]
