"""The demo's project with three dimensions: the support replies, rated for each quality apart.

The truth is known by construction, from the defect that a reply was written around.
"""

from random import Random

from adjudica.demo import samples
from adjudica.demo.annotators import ANSWER_KEY, NAMES
from adjudica.demo.replies import SupportExchange, general_exchanges
from adjudica.demo.samples import Row, as_sentence
from judging.kinds.mock import REASONS_COLUMN
from labeller.projects.dimensions import plan_dimension
from labeller.projects.rubrics import RubricText
from labeller.projects.setup import DimensionPlan
from labeller.scale import FAIL, PASS, SINGLE, Scale

SLUG, NAME = "reply-ratings", "Reply ratings"
POINTS = ("1", "2", "3", "4", "5")
# For each dimension: its instruction, its guidelines, and the defects that break it.
ASKED = {
    "correct": (
        "Does every fact agree with the rule card?",
        "One wrong number or invented service fails it.",
        ("wrong-number", "unsupported-claim"),
    ),
    "relevant": (
        "Does it answer what the customer asked?",
        "A true answer to another question fails.",
        ("off-question",),
    ),
    "tone": ("How courteous is it?", "1 is rude, 3 is brisk and 5 is warm.", ("rude",)),
}
# How a mock judge describes the tone at each point.
TONES = ("rude", "cold", "brisk", "courteous", "warm")
# The shares of items that the two simulated annotators leave for you, and of their labels that slip.
LEFT, SLIPS = 0.15, 0.04


def plans() -> list[DimensionPlan]:
    rule_card, dimension_plans = samples.replies().reference, []
    for name, (instruction, guidelines, _) in ASKED.items():
        scale = Scale.declare(SINGLE, POINTS, ordinal=True) if name == "tone" else Scale.declare(SINGLE)
        reference = rule_card if name == "correct" else ""
        dimension_plans.append(plan_dimension(name, scale, RubricText(instruction, guidelines, reference=reference)))
    return dimension_plans


def rows() -> list[Row]:
    """With the simulated annotators' labels, in the columns that an import reads."""
    rng, demo_rows = Random(SLUG), []
    exchanges = {exchange.question: exchange for exchange in general_exchanges()}
    for reply in samples.replies().rows:
        truth = {name: FAIL if reply["defect"] in defects else PASS for name, (_, _, defects) in ASKED.items()}
        truth["tone"] = "1" if truth["tone"] == FAIL else "4"
        row = {column: reply[column] for column in ("id", "question", "answer", "model", "topic")} | {ANSWER_KEY: truth}
        row[REASONS_COLUMN] = _reasons(exchanges[reply["question"]], reply["defect"])
        if rng.random() > LEFT:
            for who in NAMES:
                row |= {f"{name}/label:{who}": _label(value, rng) for name, value in truth.items()}
        demo_rows.append(row)
    return demo_rows


def _reasons(exchange: SupportExchange, defect: str) -> Row:
    """On each dimension, what a mock judge says with each label."""
    about = exchange.about
    reasons = {
        "correct": {
            PASS: f"I find nothing against the rule card in what it says about {about}.",
            FAIL: f"I cannot match all that it says about {about} to the rule card.",
        },
        "relevant": {
            PASS: f"The customer asks about {about}, and the reply speaks to that.",
            FAIL: f"The customer asks about {about}, and the reply strays from that.",
        },
        "tone": {
            point: f"Its answer about {about} reads as {tone}." for point, tone in zip(POINTS, TONES, strict=True)
        },
    }
    for name, (_, _, defects) in ASKED.items():
        if defect in defects:
            reasons[name][POINTS[0] if name == "tone" else FAIL] = as_sentence("It", exchange.flaw)
    return {name: {label: {"reason": why} for label, why in texts.items()} for name, texts in reasons.items()}


def _label(truth: str, rng: Random) -> str:
    slips = rng.random() < SLIPS
    if truth not in POINTS:
        return {PASS: FAIL, FAIL: PASS}[truth] if slips else truth
    point = rng.randrange(len(POINTS)) if slips else POINTS.index(truth) + rng.choice((-1, 0, 0, 0, 0, 1))
    return POINTS[max(point, 0)]
