"""Whether two versions of a judge are the same judge. Names and prices change no verdict, so they are no part of it."""

from copy import copy
from dataclasses import dataclass
from typing import Any

from judging.judges.members import Kind, members_of
from judging.judges.prompts import Prompt
from judging.models import JudgeVersion, Run
from labeller.models import Content, Rubric
from labeller.scale import AB

# An item's text goes into every request in the same way, so one item stands for all.
_ANY_ITEM = {"question": "?", "context": "...", "answer_a": "1", "answer_b": "2"}


@dataclass(frozen=True)
class Behaviour:
    """Equal ones give the same verdicts. Where only `reading` differs, the same replies are read in another way."""

    requests: Any
    reading: Any = None


def behaviour_of(version: JudgeVersion, rubric: Rubric) -> Behaviour:
    if version.member_ids:
        return Behaviour((version.kind, [behaviour_of(member, rubric) for member in members_of(version)]))
    if version.kind == Kind.RECORDED:
        return Behaviour(version.pk)
    if version.endpoint is None:
        return Behaviour((version.kind, version.options, rubric.pk))
    scale = version.judge.project.scale
    prompt = Prompt(version, rubric, scale)
    request = prompt.request(Content(**_ANY_ITEM), AB if scale.is_pair else "")
    return Behaviour((version.endpoint.base_url, request), (version.parser, version.markers, prompt.contract))


def edits_between(old: Run, new: Run) -> list[str]:
    """What people changed from one run to the next, among model, prompt and rubric."""
    return edits(old.version, new.version, new.rubric) + (["rubric"] if old.rubric_id != new.rubric_id else [])


def edits(old: JudgeVersion, new: JudgeVersion, rubric: Rubric) -> list[str]:
    """Which of model and prompt differ. The prompt stands for the parameters and the parser too."""
    if old == new or behaviour_of(old, rubric) == behaviour_of(new, rubric):
        return []
    if old.member_ids and old.options["names"] == new.options["names"]:
        pairs = zip(members_of(old), members_of(new), strict=True)
        return sorted({edit for pair in pairs for edit in edits(*pair, rubric)})
    if old.endpoint is None:
        return ["model"]
    moved = copy(old)
    moved.endpoint, moved.model = new.endpoint, new.model
    before, between, after = (behaviour_of(version, rubric) for version in (old, moved, new))
    return ["model"] * (before != between) + ["prompt"] * (between != after)
