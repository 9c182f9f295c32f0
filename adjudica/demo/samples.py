"""The demo's pairs and its rubrics, built from the TOML files beside this module.

A model wrote the text. Gold is known by construction: each wrong answer was written around the error in its `flaw`.
"""

import textwrap
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import cycle, permutations
from random import Random
from typing import Any

from judging.kinds.mock import REASONS_COLUMN

Row = dict[str, Any]

SOURCE = "Sample items, written by a model"
_MODELS = ("model-w", "model-x", "model-y", "model-z")
_BETTER_MODEL = "model-x"
_RIGHT = ("short_right", "long_right")
_WRONG = ("short_wrong", "long_wrong")


@dataclass(frozen=True)
class DemoSet:
    """A project's rubric and its item rows, in the shape that an import reads."""

    slug: str
    name: str
    instruction: str
    guidelines: str
    criteria: list[dict[str, str]]
    reference: str
    rows: list[Row]


@dataclass(frozen=True)
class _SampleAnswer:
    text: str
    model: str


@dataclass(frozen=True)
class _Pair:
    columns: Row
    right: _SampleAnswer
    wrong: _SampleAnswer

    @property
    def length_ratio(self) -> float:
        return len(self.right.text) / len(self.wrong.text)

    def row(self, gold: str) -> Row:
        a, b = (self.right, self.wrong) if gold == "A" else (self.wrong, self.right)
        answers = {"answer_a": a.text, "answer_b": b.text, "model_a": a.model, "model_b": b.model}
        return self.columns | answers | {"gold": gold, REASONS_COLUMN: self._reasons(gold)}

    def _reasons(self, gold: str) -> Row:
        """A judge that chooses the wrong answer has been taken in by its length or its brevity."""
        other = "B" if gold == "A" else "A"
        charm = "is more direct" if self.length_ratio > 1 else "explains more"
        opening = textwrap.shorten(self.wrong.text.replace("`", ""), 60, placeholder="…")
        return {
            gold: {"reason": as_sentence(f"The {{{gold}}} answer is right. The {{{other}}}", self.columns["flaw"])},
            other: {"reason": f"Both look workable, but the {{{other}}} answer (“{opening}”) {charm}."},
        }


def pairs() -> DemoSet:
    """Four pairs for each coding question: both of its right answers against both of its wrong ones."""
    project = read_sample("coding")
    questions = [
        question | {"topic": topic}
        for topic in project["topics"]
        for question in read_sample(f"coding-{topic}")["questions"]
    ]
    authors = [dict(zip(_RIGHT + _WRONG, models, strict=True)) for models in _line_ups(len(questions))]
    rows: list[Row] = []
    for right in _RIGHT:
        for wrong in _WRONG:
            kind = [_pair(question, by, right, wrong) for question, by in zip(questions, authors, strict=True)]
            rows += _counterbalance(kind)
    return _sample(project, rows, id_prefix="pair")


def replies() -> DemoSet:
    """A good reply to each customer question, and a copy of it that holds one planted defect."""
    project = read_sample("support")
    rows: list[Row] = []
    # Each defect type has six questions, so the better model writes a third of the defective copies of every type.
    authors = cycle([(_BETTER_MODEL, "model-y"), (_BETTER_MODEL, "model-y"), ("model-y", _BETTER_MODEL)])
    for question, (good_model, bad_model) in zip(project["questions"], authors, strict=False):
        good = question["answer"]
        bad = good.replace(question["replace"], question["with"])
        columns = _columns(question)
        rows.append(columns | {"answer": good, "model": good_model, "gold": "PASS", "defect": "", "flaw": ""})
        rows.append(columns | {"answer": bad, "model": bad_model, "gold": "FAIL", "defect": question["defect"]})
    return _sample(project, rows, id_prefix="reply")


@cache
def read_sample(name: str) -> dict[str, Any]:
    return tomllib.loads(files("adjudica.demo").joinpath(f"{name}.toml").read_text(encoding="utf-8"))


def as_sentence(subject: str, flaw: str) -> str:
    """A flaw is written as a note, which starts at its verb."""
    return f"{subject} {flaw[0].lower()}{flaw[1:]}"


def _columns(question: dict[str, Any]) -> Row:
    text = question["question"]
    return {
        "question": text.strip() if isinstance(text, str) else text,
        "context": question.get("context", "").strip(),
        "topic": question["topic"],
        "flaw": question["flaw"],
    }


def _line_ups(count: int) -> list[tuple[str, ...]]:
    """For each question, the models credited with its right answers and then its wrong ones."""
    even = list(permutations(_MODELS))
    favoured = [models for models in even if _BETTER_MODEL in models[: len(_RIGHT)]]
    deck = even + favoured
    Random(0).shuffle(deck)
    return [deck[index % len(deck)] for index in range(count)]


def _pair(question: dict[str, Any], authors: dict[str, str], right: str, wrong: str) -> _Pair:
    return _Pair(
        columns=_columns(question),
        right=_SampleAnswer(question[right].strip(), authors[right]),
        wrong=_SampleAnswer(question[wrong].strip(), authors[wrong]),
    )


def _counterbalance(kind: list[_Pair]) -> Iterator[Row]:
    """Alternate gold's position in order of length ratio, so that no range of ratios leans towards one position."""
    for pair, gold in zip(sorted(kind, key=lambda pair: pair.length_ratio), cycle("AB"), strict=False):
        yield pair.row(gold)


def _sample(project: dict[str, Any], rows: list[Row], *, id_prefix: str) -> DemoSet:
    # Numbered after shuffling, so that an id gives away nothing about gold.
    Random(0).shuffle(rows)
    criteria = project["criteria"]
    return DemoSet(
        slug=project["slug"],
        name=project["name"],
        instruction=project["instruction"],
        guidelines=project["guidelines"].strip(),
        criteria=[{"name": criterion["name"], "description": criterion["description"]} for criterion in criteria],
        reference=project.get("reference", "").strip(),
        rows=[{"id": f"{id_prefix}-{number:03}"} | row for number, row in enumerate(rows, start=1)],
    )
