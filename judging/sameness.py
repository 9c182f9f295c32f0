"""Whether two versions of a judge are the same judge. Names and prices change no verdict, so they are no part of it."""

from dataclasses import dataclass
from typing import Any

from judging.joint.members import Kind, members_of
from judging.models import JudgeVersion
from judging.prompts import Prompt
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
