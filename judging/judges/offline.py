"""The simulated judges, which call nothing. Each names the slot as shown, as a model would."""

import math
import random
import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass

from labeller.errors import Refusal
from labeller.scale import TIE, A, B, Scale

LARGEST_DIAL = 50
# A single answer has no rival, so a wordy mock compares it with this many characters.
TYPICAL_LENGTH = 200
_WORD = re.compile(r"\w{3,}")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


@dataclass(frozen=True)
class Dials:
    """The log odds that a mock adds for the right answer, the first slot, and each unit of log length ratio."""

    skill: float = 3.0
    first: float = 0.0
    length: float = 0.0
    seed: int = 0

    def __post_init__(self) -> None:
        if not all(abs(dial) <= LARGEST_DIAL for dial in (self.skill, self.first, self.length)):
            raise Refusal(f"A mock judge's dials run from -{LARGEST_DIAL} to {LARGEST_DIAL}.")


def mock_verdict(dials: Dials, scale: Scale, answers: Sequence[str], *, right: str, showing: str) -> tuple[str, str]:
    """Draw a label and its reason. `right` is the answer key as shown, or empty; `showing` names the item and order."""
    odds = _pair_odds(dials, scale, answers, right) if scale.is_pair else _single_odds(dials, scale, answers[0], right)
    top = max(odds.values())
    weights = [math.exp(value - top) for value in odds.values()]
    # The dials are in the seed so that two mocks do not make the same mistakes.
    label = random.Random(f"{[float(dial) for dial in astuple(dials)]}:{showing}").choices(list(odds), weights)[0]
    chance = math.exp(odds[label] - top) / sum(weights)
    return label, f"Simulated: this mock judge draws this verdict {chance:.0%} of the time here."


def _pair_odds(dials: Dials, scale: Scale, answers: Sequence[str], right: str) -> dict[str, float]:
    first, second = (len(answer) + 1 for answer in answers)
    push = dials.skill * {A: 1, B: -1}.get(right, 0) + dials.first + dials.length * math.log(first / second)
    odds = {A: push / 2, B: -push / 2}
    return odds | {TIE: dials.skill + math.log(2)} if right == TIE and TIE in scale.labels else odds


def _single_odds(dials: Dials, scale: Scale, answer: str, right: str) -> dict[str, float]:
    """The first slot is the first label listed. Length pushes toward the good end of the scale."""
    ranked = _worst_first(scale)
    wordiness = dials.length * math.log((len(answer) + 1) / TYPICAL_LENGTH)
    odds = {}
    for rank, label in enumerate(ranked):
        odds[label] = wordiness * rank / (len(ranked) - 1) + dials.first * (label == scale.labels[0])
        if right in ranked and label != right:
            # Among categories, the wrong ones share the odds that one wrong answer would have.
            distance = dials.skill * abs(rank - ranked.index(right))
            odds[label] -= distance if scale.ordinal else dials.skill + math.log(len(ranked) - 1)
    return odds


def keyword_verdict(scale: Scale, question: str, source: str, answers: Sequence[str]) -> tuple[str, str]:
    """Prefer the answer that repeats more of the question's words, and quotes no number that `source` lacks."""
    scores = [_keyword_score(question, source, answer) for answer in answers]
    if scale.is_pair:
        first, second = scores
        label = TIE if first == second and TIE in scale.labels else A if first >= second else B
        return label, f"Simulated: by keywords, the first answer scores {first:.2f} and the second {second:.2f}."
    ranked = _worst_first(scale)
    # Repeating half of the question's words earns the top of the scale.
    label = ranked[min(int(2 * scores[0] * len(ranked)), len(ranked) - 1)]
    return label, f"Simulated: by keywords, the answer scores {scores[0]:.2f}."


def _keyword_score(question: str, source: str, answer: str) -> float:
    asked = set(_WORD.findall(question.casefold()))
    share = len(asked & set(_WORD.findall(answer.casefold()))) / max(len(asked), 1)
    known = set(_NUMBER.findall(source))
    unsupported = known and set(_NUMBER.findall(answer)) - known - set(_NUMBER.findall(question))
    return share / 5 if unsupported else share


def _worst_first(scale: Scale) -> tuple[str, ...]:
    return scale.labels if scale.ordinal else scale.labels[::-1]
