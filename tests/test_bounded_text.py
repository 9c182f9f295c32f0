"""No text costs more to parse or render than its length warrants, and ordinary text loses nothing by that."""

import html
import re
import subprocess
import sys
from difflib import unified_diff

import pytest
from django.template.loader import render_to_string
from hypothesis import given
from hypothesis import strategies as st

from labeller.content.view import View
from labeller.models import Content, Project
from labeller.text.diffs import ADDED, REMOVED, difference, hunks
from labeller.text.highlighting import coloured
from labeller.text.markup import markdown
from tests.fuzzing import CODE, LANGUAGES
from tests.processes import ROOT

ANSWER = (
    "## Steps\n\n1. **Read** the [guide](https://example.com), then run `make`.\n2. Check *every* row.\n\n"
    "| Name | Count |\n|---|--:|\n| pears | 3 |\n\n> A note.\n\n```python\nprint('done')  # at last\n```\n\n"
)


@pytest.mark.slow
def test_costly_and_random_texts_stay_under_a_cap_on_time_and_memory():
    done = subprocess.run([sys.executable, "-m", "tests.fuzzing", "5", "1"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]


def test_a_table_far_larger_than_its_text_is_shown_as_typed():
    text = "|a" * 100 + "\n" + "|-" * 100 + "\n" + "b\n" * 100
    assert markdown(text) == f'<div class="as-typed" dir="auto">{text}</div>'


def test_a_long_ordinary_answer_is_rendered():
    assert markdown(ANSWER * 200).count("<table>") == 200


def test_a_page_has_one_budget_and_shows_all_of_its_text():
    turns = [{"role": "user", "content": f"{ANSWER * 50}Turn {number}."} for number in range(60)]
    page = render_to_string("parts/question.html", {"view": View(Content(turns=turns), Project())})
    assert '<p dir="auto">Turn 0.</p>' in page
    assert '<p dir="auto">Turn 59.</p>' not in page
    assert page.count("Turn 59.") == 2
    assert "<table>" in render_to_string("parts/answer.html", {"side": {"text": ANSWER, "field": ""}})


@given(st.lists(st.sampled_from([*CODE, "if", "&", "<b>"])).map("".join), st.sampled_from(LANGUAGES))
def test_colouring_keeps_the_code_as_it_is(code, language):
    bare = re.sub(r'<span class="\w+">|</span>', "", coloured(code, language))
    assert "<" not in bare
    assert html.unescape(bare) == code


@given(*[st.lists(st.sampled_from("abcdefg"), max_size=30)] * 2)
def test_a_diff_of_lines_is_a_unified_diff(old, new):
    assert list(hunks("\n".join(old), "\n".join(new))) == list(unified_diff(old, new, lineterm=""))[2:]


@pytest.mark.parametrize("edits", [1, 20])
def test_edits_to_a_long_text_are_found_word_by_word(edits):
    words = (ROOT / "metrics" / "README.md").read_text().split()
    changed = ["EDIT" if place % 50 == 25 and place < 50 * edits else word for place, word in enumerate(words)]
    pieces = difference(" ".join(words), " ".join(changed))
    assert [piece.text for piece in pieces if piece.kind == ADDED] == [" EDIT"] * edits
    assert sum(piece.kind == REMOVED for piece in pieces) == edits
