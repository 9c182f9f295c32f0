"""What a panel's or a cascade's run will take: the sum of what its members will."""

import numpy as np
from django.db.models import QuerySet

from judging.judges.members import Kind, members_of
from judging.models import JudgeVersion
from judging.results.votes import stored_outcomes
from judging.runs.estimate import Estimate, estimate_run
from judging.selection import among
from labeller.models import Item
from labeller.projects.rubrics import current_rubric
from metrics.arrays import answered
from metrics.votes import unsettled

# The share that a cascade is expected to pass on, while its member has no stored verdict to go by.
USUAL_ESCALATION = 0.25


def estimate_joint(version: JudgeVersion, items: QuerySet[Item], *, fresh: bool) -> Estimate:
    """A cascade's calls, and its worst case, assume that every item not yet known to be settled is passed on."""
    rubric = current_rubric(version.judge.project)
    asked = np.array(items.values_list("pk", flat=True), dtype=np.int64)
    count, chance, parts = len(asked), np.ones(len(asked)), []
    for member in members_of(version):
        recorded, stored = member.kind == Kind.RECORDED, stored_outcomes(member, rubric.pk, asked)
        known = answered(stored) & (recorded or not fresh)
        wanted = ~known & (not recorded)
        estimate = estimate_run(member, Item.objects.filter(among(asked[wanted])), fresh=fresh)
        reused = int(known.sum()) * (2 if version.judge.project.scale.is_pair and not recorded else 1)
        parts.append((estimate, reused, float(chance[wanted].mean()) if wanted.any() else 0.0))
        if version.kind == Kind.CASCADE:
            seen = stored[answered(stored)]
            chance *= np.where(known, unsettled(stored), unsettled(seen).mean() if len(seen) else USUAL_ESCALATION)
            still = ~known | unsettled(stored)
            asked, chance = asked[still], chance[still]
    priced = all(one.expected is not None for one, _, _ in parts)
    return Estimate(
        items=count,
        calls=sum(one.calls + reused for one, reused, _ in parts),
        cached=sum(one.cached + reused for one, reused, _ in parts),
        input_tokens=round(sum(one.input_tokens * share for one, _, share in parts)),
        expected=sum((one.expected or 0) * share for one, _, share in parts) if priced else None,
        worst=sum(one.worst or 0 for one, _, _ in parts) if priced else None,
    )
