"""What the demo's support app says: a good reply to each question, and a copy of it with one known fault.

A model wrote the text, and the reasons that a mock judge gives for either verdict.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

from adjudica.demo.samples import Row, as_sentence, read_sample
from judging.kinds.mock import ANSWER_KEY_COLUMN, REASONS_COLUMN
from labeller.scale import FAIL, PASS

REFUNDS = "refunds"
# The newer prompt is friendlier, and gives refunds away.
NEW_GREETING = "Happy to help! "
# What a judge says of a reply whose defect it misses.
OVERSIGHTS = {
    "wrong-number": "It gives the customer a definite, polite answer about {about}.",
    "unsupported-claim": "It deals with {about} and offers the customer something helpful.",
    "off-question": "It is polite, it bears on {about}, and what it says is on the rule card.",
    "rude": "It is blunt, but what it says about {about} agrees with the rule card.",
}


@dataclass(frozen=True)
class SupportExchange:
    """The faulty reply has `wrong` in the place of `right`. support.toml explains the other fields."""

    topic: str
    question: str
    answer: str
    defect: str
    right: str
    wrong: str
    flaw: str
    about: str
    sound: str
    quibble: str

    @classmethod
    def of(cls, entry: dict[str, Any], hire: str = "") -> "SupportExchange":
        names = {"replace": "right", "with": "wrong"}
        return cls(**{names.get(name, name): text.format(hire=hire) for name, text in entry.items()})

    def reasons(self, *, is_faulty: bool) -> Row:
        if is_faulty:
            caught = {"reason": as_sentence("It", self.flaw), "quote": self.wrong}
            return {PASS: {"reason": OVERSIGHTS[self.defect].format(about=self.about)}, FAIL: caught}
        return {PASS: {"reason": self.sound}, FAIL: {"reason": self.quibble}}

    def row(self, *, is_faulty: bool, greeting: str = "") -> Row:
        answer = self.answer.replace(self.right, self.wrong) if is_faulty else self.answer
        return {
            "question": self.question,
            "answer": greeting + answer,
            "topic": self.topic,
            ANSWER_KEY_COLUMN: FAIL if is_faulty else PASS,
            REASONS_COLUMN: self.reasons(is_faulty=is_faulty),
        }


@cache
def general_exchanges() -> list[SupportExchange]:
    return [SupportExchange.of(entry) for entry in read_sample("support")["questions"]]


@cache
def hire_exchanges() -> list[SupportExchange]:
    sample = read_sample("support-hires")
    return [SupportExchange.of(entry, hire) for entry in sample["questions"] for hire in sample["hires"]]
