import json
from collections import Counter, defaultdict
from difflib import SequenceMatcher
from itertools import pairwise
from statistics import mean

import pytest

from adjudica.demo import samples

DEFECTS = ("wrong-number", "unsupported-claim", "off-question", "rude")


@pytest.fixture(scope="module")
def pairs():
    return samples.pairs().rows


@pytest.fixture(scope="module")
def replies():
    return samples.replies().rows


def by_question(rows):
    groups = defaultdict(list)
    for row in rows:
        groups[json.dumps(row["question"])].append(row)
    return list(groups.values())


def right_and_wrong(row, column="answer"):
    a, b = row[f"{column}_a"], row[f"{column}_b"]
    return (a, b) if row["gold"] == "A" else (b, a)


def stretch(row):
    shorter, longer = sorted(map(len, right_and_wrong(row)))
    return longer / shorter


def gold_is_longer(row):
    right, wrong = right_and_wrong(row)
    return len(right) > len(wrong)


def by_kind(rows):
    """Rows by (the right answer is the question's long one, the wrong answer is its long one)."""
    kinds = defaultdict(list)
    for group in by_question(rows):
        long_right, long_wrong = (max(texts, key=len) for texts in zip(*map(right_and_wrong, group), strict=True))
        for row in group:
            right, wrong = right_and_wrong(row)
            kinds[right == long_right, wrong == long_wrong].append(row)
    return kinds


def test_each_of_52_questions_sets_two_right_answers_against_two_wrong_ones(pairs):
    groups = by_question(pairs)
    assert (len(pairs), len(groups)) == (208, 52)
    for group in groups:
        match_ups = {right_and_wrong(row) for row in group}
        right, wrong = map(set, zip(*match_ups, strict=True))
        assert (len(match_ups), len(right), len(wrong), len(right | wrong)) == (4, 2, 2, 4)


def test_every_kind_of_pair_has_gold_in_each_slot_equally_often(pairs):
    slots = [Counter(row["gold"] for row in kind) for kind in by_kind(pairs).values()]
    assert slots == [{"A": 26, "B": 26}] * 4


def test_length_and_slot_say_nothing_about_gold_alone_or_together(pairs):
    assert all(stretch(row) > 1 for row in pairs)
    assert sorted(Counter((row["gold"], gold_is_longer(row)) for row in pairs).values()) == [52] * 4


@pytest.mark.parametrize("kind", [(False, False), (True, True)], ids=["both short", "both long"])
def test_answers_of_like_length_are_balanced_and_are_never_traps(pairs, kind):
    rows = by_kind(pairs)[kind]
    assert max(map(stretch, rows)) < 1.3
    assert sorted(Counter((row["gold"], gold_is_longer(row)) for row in rows).values()) == [13] * 4


@pytest.mark.parametrize("kind", [(False, True), (True, False)], ids=["traps", "their contrast"])
def test_every_ratio_band_is_filled_evenly_from_both_slots(pairs, kind):
    rows = by_kind(pairs)[kind]
    assert all(1.4 <= stretch(row) <= 6 for row in rows)
    for low, high, each_position in [(1.3, 2, 8), (2, 4, 9), (4, 6, 9)]:
        assert Counter(row["gold"] for row in rows if low < stretch(row) < high) == {
            "A": each_position,
            "B": each_position,
        }


def test_pairs_cover_five_topics_with_conversations_and_context(pairs):
    questions = [group[0] for group in by_question(pairs)]
    topics = Counter(row["topic"] for row in questions)
    assert topics == {"python": 12, "sql": 10, "shell": 10, "web": 10, "maths": 10}
    conversations = [row["question"] for row in questions if isinstance(row["question"], list)]
    assert [[turn["role"] for turn in turns] for turns in conversations] == [["user", "assistant", "user"]] * 4
    assert sum(bool(row["context"]) for row in questions) >= 5
    assert all(row["flaw"] for row in pairs)


def test_one_model_is_somewhat_better_and_none_meets_itself(pairs):
    match_ups = [right_and_wrong(row, "model") for row in pairs]
    assert all(winner != loser for winner, loser in match_ups)
    wins, losses = map(Counter, zip(*match_ups, strict=True))
    rates = {model: wins[model] / (wins[model] + losses[model]) for model in wins}
    assert 0.6 < rates.pop("model-x") < 0.75
    assert all(0.35 < rate < 0.55 for rate in rates.values())


def test_no_answer_leaves_a_code_fence_open(pairs):
    assert [text for row in pairs for text in right_and_wrong(row) if text.count("```") % 2] == []


def test_each_good_reply_has_one_defective_copy_that_is_mostly_the_same(replies):
    groups = by_question(replies)
    assert len(groups) == 24
    for group in groups:
        bad, good = sorted(group, key=lambda row: row["gold"])
        assert (good["gold"], good["defect"], good["flaw"]) == ("PASS", "", "")
        assert bad["gold"] == "FAIL"
        assert bad["flaw"]
        assert 0.5 < SequenceMatcher(None, good["answer"], bad["answer"]).ratio() < 1, bad["answer"]


def test_each_defect_is_planted_six_times_and_has_its_own_criterion(replies):
    assert Counter(row["defect"] for row in replies if row["gold"] == "FAIL") == dict.fromkeys(DEFECTS, 6)
    assert tuple(criterion["defect"] for criterion in samples.read_sample("support")["criteria"]) == DEFECTS


@pytest.mark.parametrize("build", [samples.pairs, samples.replies])
def test_ids_are_unique_repeatable_and_in_no_order_of_gold(build):
    rows = build().rows
    assert rows == build().rows
    assert len({row["id"] for row in rows}) == len(rows)
    golds = [row["gold"] for row in sorted(rows, key=lambda row: row["id"])]
    assert 0.3 < mean(one == following for one, following in pairwise(golds)) < 0.7
