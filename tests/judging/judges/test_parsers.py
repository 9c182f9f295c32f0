import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judging.judges.contract import Contract
from judging.judges.parsers import INVALID_KINDS, read_reply

PAIR = Contract(pair=True, labels=("A", "B", "tie"))
A = '{"reason": "r", "winner": "A"}'
B = '{"reason": "r", "winner": "B"}'
MARKERS = {"[[A]]": "A", "[[B]]": "B", "[[A]][[B]]": "tie"}


def outcome(text, contract=PAIR, **options):
    reading = read_reply(text, contract, **options)
    return reading.label or reading.invalid


@pytest.mark.parametrize(
    ("text", "strict", "lenient"),
    [
        (f" {A}\n", "A", "A"),
        ('{"winner": "tie", "reason": "r"}', "tie", "tie"),
        ('{"reason": "it says {\\"winner\\": \\"B\\"} </think>", "winner": "A"}', "A", "A"),
        (f"```json\n{A}\n```", "not_json", "A"),
        (f"I think {{so}}. {B} Done.", "not_json", "B"),
        (f"<think>Hm, B?</think>{A}", "not_json", "A"),
        (f"<think>{A}", "not_json", "not_json"),
        ('{"Reason": "r", "WINNER": "Tie"}', "wrong_keys", "tie"),
        ('{"reason": "r", "winner": "a"}', "unknown_label", "A"),
        ('{"reason": "r", "winner": "C"}', "unknown_label", "unknown_label"),
        ('{"reason": "r", "winner": ["A"]}', "unknown_label", "unknown_label"),
        ('{"winner": "A"}', "wrong_keys", "wrong_keys"),
        ('{"reason": "r", "winner": "A", "score": 1}', "wrong_keys", "wrong_keys"),
        ('{"reason": "r", "winner": "A", "winner": "B"}', "repeated_key", "repeated_key"),
        (f"{A}\n{B}", "two_verdicts", "two_verdicts"),
        (f"[{A}, {B}]", "two_verdicts", "two_verdicts"),
        (f'{A} or rather {{"winner": "b"}}', "two_verdicts", "two_verdicts"),
        ('{"reason": "Line one.\nLine two.", "winner": "A"}', "not_json", "A"),
        (r'{"reason": "\(3+3=6\), \underline{so}", "winner": "B"}', "not_json", "B"),
        ('{"reason": "It says "six" twice.", "winner": B,}', "not_json", "B"),
        (f"<think>Draft: {B}. No.</think>\n{A}", "two_verdicts", "A"),
        (f"Draft: {B}. No.</think>\n{A}", "two_verdicts", "A"),
        (f"{A} It wrote <think>hm</think> itself.", "not_json", "A"),
        (f"<think>{A}</think> I cannot say.", "not_json", "not_json"),
        ('```json\n{"reason": "A stray </think> tag.", "winner": "B"}\n```', "not_json", "B"),
        ('{"reason": "unfinished\n' + A, "not_json", "A"),
        (A + ' No: {"reason": "r", "winner": "B"', "two_verdicts", "two_verdicts"),
        ('{"reason": "It says "x", "winner": "A"} here", "winner": "B"}', "two_verdicts", "two_verdicts"),
        ('{"reason": "r", "winner": "A" or "B"}', "not_json", "unknown_label"),
        ("A", "not_json", "not_json"),
        ('{"a":' * 5000, "not_json", "not_json"),
        (" \n", "empty", "empty"),
    ],
    ids=lambda value: value[:40],
)
def test_strict_and_lenient_read_a_reply(text, strict, lenient):
    assert (outcome(text), outcome(text, parser="lenient")) == (strict, lenient)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("[[A]], yes [[A]]", "A"), ("[[A]][[B]]", "tie"), ("[[A]] or [[B]]", "two_verdicts"), ("[[a]]", "no_marker")],
)
def test_markers_are_literal(text, expected):
    assert outcome(text, parser="markers", markers=MARKERS) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((f"Score: {whole}", "4") for whole in ("4", "4.", "4.0", "4/5", "4, I think")),
        *((f"Score: {part}", "no_marker") for part in ("10", "45", "4.5", "4,5", "4.05", "4-5", "4th")),
        *((text, "no_marker") for text in ("BYPASS", "PASSABLE", "NOT_PASS", "0.3", "-3", "13")),
        *(
            (text, "5")
            for text in ("**PASS**", "_PASS_.", "结论是PASS。", "结论是合格的", "<think>Score: 1?</think>PASS")
        ),
        ("I give it 3.", "3"),
    ],
)
def test_a_marker_matches_a_whole_value(text, expected):
    markers = {"Score: 1": "1", "Score: 4": "4", "3": "3", "PASS": "5", "合格": "5"}
    assert outcome(text, parser="markers", markers=markers) == expected


def test_a_cut_off_reply_counts_only_if_it_is_a_whole_object():
    assert outcome(A, ending="truncated") == "A"
    assert outcome(f"{A} but wait", parser="lenient", ending="truncated") == "truncated"
    assert outcome(A, ending="content_filter") == "content_filter"


def test_a_point_of_a_scale_may_be_a_number():
    scale = Contract(pair=False, labels=("1", "2", "3"), ordinal=True)
    assert outcome('{"reason": "r", "verdict": 2}', scale) == "2"
    assert outcome('{"reason": "r", "verdict": true}', scale) == "unknown_label"


def test_criteria_verdicts_must_cover_every_criterion():
    contract = Contract(pair=False, labels=("PASS", "FAIL"), criteria=("Facts", "Tone"))
    whole = '{"reason": "r", "criteria": {"Facts": "FAIL", "Tone": "PASS"}, "verdict": "FAIL"}'
    assert read_reply(whole, contract).criteria == {"Facts": "FAIL", "Tone": "PASS"}
    assert read_reply(f"So: {whole}", contract, parser="lenient").criteria == {"Facts": "FAIL", "Tone": "PASS"}
    assert outcome(whole.replace(', "Tone": "PASS"', ""), contract) == "wrong_keys"


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from([A, B, "{", "}", '"winner"', ":", "</think>", "[[A]]"]) | st.text(max_size=4)))
def test_any_text_is_a_label_or_a_known_kind_of_invalid(pieces):
    for parser in ("strict", "lenient", "markers"):
        assert outcome("".join(pieces), parser=parser, markers=MARKERS) in {*PAIR.labels, *INVALID_KINDS}
