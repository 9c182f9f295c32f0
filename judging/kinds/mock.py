"""A judge that is given the answer key, and errs from it as its parameters say."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass
from typing import Any

from judging.kinds._simulated import SimulatedExecutor, worst_first
from judging.models import Call, JudgeVersion, Run
from judging.models.kinds import JudgeKind
from judging.runs.calls.executors import CallToSend, EachDimension, Executor, Result
from labeller.content.checklists import from_list, is_ticks, texts_of, to_list
from labeller.content.marks import located
from labeller.content.view import View
from labeller.errors import InvalidInput
from labeller.models import Content, Item, Label
from labeller.models.projects import Dimension
from labeller.scale import NO, TIE, YES, A, B, Scale, reorder

ANSWER_KEY_COLUMN = "answer_key"
# For each label, the "reason" that a mock gives with it, and perhaps a "quote" from the answer. A reason about a pair
# writes {A} and {B} for its answers.
REASONS_COLUMN = "answer_key_reasons"
MAX_PARAMETER = 50
# A single answer has no rival, so a wordy mock compares it with this many characters.
TYPICAL_LENGTH = 200


@dataclass(frozen=True)
class MockParameters:
    """The log odds that a mock adds for the right answer, the first position, and each unit of log length ratio."""

    skill: float = 3.0
    first: float = 0.0
    length: float = 0.0
    seed: int = 0

    def __post_init__(self) -> None:
        if not all(abs(parameter) <= MAX_PARAMETER for parameter in (self.skill, self.first, self.length)):
            raise InvalidInput(
                f"A mock judge's parameters run from -{MAX_PARAMETER} to {MAX_PARAMETER}.", code="bad_dial"
            )


def mock_verdict(
    parameters: MockParameters, scale: Scale, answers: Sequence[str], *, right: str, showing: str
) -> tuple[str, str]:
    """Draw a label and its reason. `right` is the answer key as shown, or empty; `showing` names the item and order."""
    odds = (
        _pair_odds(parameters, scale, answers, right)
        if scale.is_pair
        else _single_odds(parameters, scale, answers[0], right)
    )
    top = max(odds.values())
    weights = [math.exp(value - top) for value in odds.values()]
    # The parameters are in the seed so that two mocks do not make the same mistakes.
    label = random.Random(f"{[float(parameter) for parameter in astuple(parameters)]}:{showing}").choices(
        list(odds), weights
    )[0]
    chance = math.exp(odds[label] - top) / sum(weights)
    return label, f"Simulated: this mock judge draws this verdict {chance:.0%} of the time here."


def _pair_odds(parameters: MockParameters, scale: Scale, answers: Sequence[str], right: str) -> dict[str, float]:
    first, second = (len(answer) + 1 for answer in answers)
    push = (
        parameters.skill * {A: 1, B: -1}.get(right, 0) + parameters.first + parameters.length * math.log(first / second)
    )
    odds = {A: push / 2, B: -push / 2}
    return odds | {TIE: parameters.skill + math.log(2)} if right == TIE and TIE in scale.labels else odds


def _single_odds(parameters: MockParameters, scale: Scale, answer: str, right: str) -> dict[str, float]:
    """The first position is the first label listed. Length pushes toward the good end of the scale."""
    ranked = worst_first(scale)
    wordiness = parameters.length * math.log((len(answer) + 1) / TYPICAL_LENGTH)
    odds = {}
    for rank, label in enumerate(ranked):
        odds[label] = wordiness * rank / (len(ranked) - 1) + (parameters.first if label == scale.labels[0] else 0)
        if right in ranked and label != right:
            # Among categories, the wrong ones share the odds that one wrong answer would have.
            distance = parameters.skill * abs(rank - ranked.index(right))
            odds[label] -= distance if scale.ordinal else parameters.skill + math.log(len(ranked) - 1)
    return odds


def _planted(item: Item, dimension: Dimension) -> str:
    """An answer key is of the first dimension, unless it has one under each name."""
    key = item.meta.get(ANSWER_KEY_COLUMN, "")
    if isinstance(key, dict):
        key = key.get(dimension.name, "")
    elif dimension != dimension.project.every_dimension[0]:
        return ""
    if not dimension.checklist:
        return dimension.scale.read(str(key)) or ""
    if isinstance(key, list):
        return from_list(map(bool, key))
    return str(key) if is_ticks(str(key)) else ""


def _written_reason(item: Item, dimension: Dimension, label: str) -> Any:
    """Like an answer key, reasons are of the first dimension unless they stand under each name."""
    match item.meta.get(REASONS_COLUMN):
        case {dimension.name: dict(reasons)}:
            return reasons.get(label)
        case dict(reasons) if dimension == dimension.project.every_dimension[0]:
            return reasons.get(label)
    return None


def _as_shown(reason: str, order: str) -> str:
    for side in (A, B):
        reason = reason.replace(f"{{{side}}}", "first" if reorder(side, order) == A else "second")
    return reason


def _checklist_reason(criteria: Sequence[str], answers: Sequence[bool]) -> str:
    sentences = []
    for opening, wanted in (("True of this answer", True), ("Not true of it", False)):
        if texts := [f"“{text}”" for text, is_met in zip(criteria, answers, strict=True) if is_met == wanted]:
            sentences.append(f"{opening}: {', '.join(texts)}.")
    return " ".join(["Simulated:", *sentences])


class MockExecutor(SimulatedExecutor):
    def prepare(self, calls: list[Call]) -> list[Result | CallToSend]:
        self._keys = self._answer_keys([call.item for call in calls])
        return super().prepare(calls)

    def verdict(self, call: Call, content: Content) -> tuple[str, str]:
        # A mock errs apart on each dimension. On the first, it errs as it would if that were the only one.
        place = self.run.project.every_dimension.index(self.run.dimension)
        showing, right = (
            ascii((call.item.key, call.order, call.repeat)) + "+" * place,
            reorder(self._keys[call.item_id], call.order),
        )
        parameters = MockParameters(**self.run.version.options)
        answers = content.answers(self.scale, call.order)
        label, reason = mock_verdict(parameters, self.scale, answers, right=right, showing=showing)
        match written := _written_reason(call.item, self.run.dimension, reorder(label, call.order)):
            case {"reason": str(why)} if not call.variant:
                reason = f"Simulated: {_as_shown(why, call.order)}"
                if isinstance(quote := written.get("quote"), str):
                    view = View(content, self.run.project)
                    call.quote, call.marks = quote, located(quote, view, rather="answer") or None
        return label, reason

    def answers(self, call: Call, content: Content) -> tuple[list[bool], str]:
        """Each criterion is drawn as a single answer would be, with yes as the first label."""
        parameters, key = MockParameters(**self.run.version.options), self._keys[call.item_id]
        size, answers = len(content.checklist or ()), []
        rights = [""] * size
        if is_ticks(key) and len(key) == size:
            rights = [YES if met else NO for met in to_list(key)]
        for place, right in enumerate(rights):
            showing = ascii((call.item.key, call.repeat, place))
            answers.append(mock_verdict(parameters, self.scale, [content.answer_a], right=right, showing=showing)[0])
        met = [answer == YES for answer in answers]
        return met, _checklist_reason(texts_of(content.checklist), met)

    def _answer_keys(self, items: list[Item]) -> dict[int, str]:
        """The demo's planted truth, else gold, else the commonest label. Empty where the labels are level."""
        dimension = self.run.dimension
        gold = dict(Item.objects.on(dimension).filter(pk__in=[item.pk for item in items]).values_list("pk", "gold"))
        keys = {item.pk: _planted(item, dimension) or gold.get(item.pk, "") for item in items}
        votes: dict[int, dict[int, str]] = defaultdict(dict)
        labels = (
            Label.objects.filter(item__in=[pk for pk, key in keys.items() if not key], dimension=dimension)
            .without_exercises()
            .applicable()
            .order_by("pk")
        )
        for item_id, annotator_id, value in labels.values_list("item", "annotator", "value"):
            votes[item_id][annotator_id] = value
        for item_id, by_annotator in votes.items():
            if dimension.checklist:
                columns = zip(*map(to_list, by_annotator.values()), strict=True)
                keys[item_id] = from_list(2 * column.count(True) > len(column) for column in columns)
                continue
            (value, count), *runners_up = Counter(by_annotator.values()).most_common(2)
            keys[item_id] = "" if runners_up and runners_up[0][1] == count else value
        return keys


class Kind(JudgeKind):
    simulated = sees_gold = editable = True

    def describe(self, version: JudgeVersion) -> str:
        return "Skill {skill:g}, first position {first:g}, length {length:g}".format(
            **asdict(MockParameters(**version.options))
        )

    def executor(self, run: Run) -> Executor:
        return EachDimension(run, MockExecutor)

    def validate(self, version: JudgeVersion) -> None:
        MockParameters(**version.options)
