"""What a joint judge's version records of its members."""

from collections.abc import Sequence
from typing import Any

from judging.models import JudgeVersion, Run

Kind = JudgeVersion.Kind


def members_of(version: JudgeVersion) -> list[JudgeVersion]:
    found = JudgeVersion.objects.select_related("judge__project", "endpoint").in_bulk(version.member_ids)
    return [found[pk] for pk in version.member_ids]


def joint_options(members: Sequence[JudgeVersion]) -> dict[str, Any]:
    """Versions never change, so what follows from the members is worked out once and needs no query later."""
    paid = [member for member in members if member.kind == Kind.MODEL]
    return {
        "members": [member.pk for member in members],
        "names": [member.judge.name for member in members],
        "simulated": any(member.simulated for member in members),
        "priced": bool(paid) and all(member.priced for member in paid),
        "examples": sorted({item for member in members for item in member.example_item_ids}),
    }


def describe_joint(version: JudgeVersion) -> str:
    names = version.options["names"]
    if version.kind == Kind.PANEL:
        return f"The majority of {', '.join(names[:-1])} and {names[-1]}"
    return f"A cascade: {', then '.join(names)}"


def stored_runs(member: JudgeVersion, rubric_id: int) -> Sequence[Run]:
    """Those that speak for a member, newest first. Recorded verdicts hold under any rubric, being all it has."""
    runs = member.runs.filter(purpose__in=[Run.Purpose.EVALUATION, Run.Purpose.SCORING]).order_by("-pk")
    return list(runs[:1] if member.kind == Kind.RECORDED else runs.filter(rubric=rubric_id))
