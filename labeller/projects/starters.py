"""The templates that a new project can start from."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.contrib.auth.models import User

from labeller.errors import InvalidInput
from labeller.models import Project
from labeller.projects.rubrics import RubricText, worst_to_best
from labeller.projects.setup import ALONE, Rules, create_project, free_slug
from labeller.scale import PAIR, SINGLE, Scale

OWN, FROM_FILE = "own", "file"


@dataclass(frozen=True)
class Starter:
    title: str
    summary: str
    scale: Scale | None = None
    rubric: RubricText | None = None


_PREFERENCE = (
    "Prefer the answer that is correct and does what was asked. "
    "Length and polish earn nothing, and neither does coming first.\n\n"
)
_ONE_TO_FIVE = Scale.declare(SINGLE, ["1", "2", "3", "4", "5"], ordinal=True)
STARTERS = {
    FROM_FILE: Starter("Let the file decide", "Pairs or single answers, with its labels if it has any."),
    "pair": Starter(
        "Pair preference",
        "Which of two answers is better, or is it a tie?",
        Scale.declare(PAIR),
        RubricText("Which answer is better?", _PREFERENCE + "Choose a tie only when neither is better."),
    ),
    "forced-pair": Starter(
        "Pair preference, no tie",
        "One of the two answers must win.",
        Scale.declare(PAIR, ["A", "B"]),
        RubricText("Which answer is better?", _PREFERENCE + "If they are close, choose the one you would rather get."),
    ),
    "pass-fail": Starter(
        "PASS or FAIL",
        "One answer, checked against criteria that you can edit.",
        Scale.declare(SINGLE),
        RubricText(
            "Does this answer pass?",
            "An answer passes only if it meets every criterion. Length and polish earn nothing.",
            [
                {"name": "Correct", "description": "Every fact and number is right."},
                {"name": "Supported", "description": "It makes no claim that lacks grounds."},
                {"name": "Relevant", "description": "It answers the question that was asked."},
                {"name": "Polite", "description": "Its tone is courteous."},
            ],
        ),
    ),
    "one-to-five": Starter(
        "1 to 5",
        "One answer, rated on an ordered scale.",
        _ONE_TO_FIVE,
        RubricText(
            "How good is this answer?",
            f"{worst_to_best(_ONE_TO_FIVE)} Length and polish earn nothing.\n\n"
            "Rate whether the answer is correct and does what was asked.\n\n"
            "- **1**: wrong, or off the question\n"
            "- **2**: mostly wrong, with something of use\n"
            "- **3**: partly right, with a mistake or gap that matters\n"
            "- **4**: right, with a small flaw\n"
            "- **5**: right and complete",
        ),
    ),
    OWN: Starter("Your own categories", "One answer, given one of the labels that you name."),
}


def start_project(
    *, name: str, starter: str, owner: User, categories: Sequence[str] = (), ordinal: bool = False, alone: bool = False
) -> Project:
    template = STARTERS[starter]
    if starter == FROM_FILE:
        raise InvalidInput("Choose a file, or say what people will decide.")
    if template.scale is None and not categories:
        raise InvalidInput("Name your categories, such as: helpful, unhelpful, harmful.", code="no_categories")
    scale = template.scale or Scale.declare(SINGLE, categories, ordinal=ordinal)
    rules = ALONE if alone else Rules()
    return create_project(
        name=name,
        slug=free_slug(name),
        scale=scale,
        owner=owner,
        rubric=template.rubric,
        rules=rules.starting_on(scale),
    )
