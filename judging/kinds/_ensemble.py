"""What panels and cascades share. `judging.runs.stages` runs their members."""

from judging.models import Call, JudgeVersion, Run
from judging.models.kinds import Behaviour, JudgeKind
from judging.runs.estimate import Estimate, estimate_new
from judging.runs.executors import Job, Result, conclude
from judging.runs.specs import RunSpec
from labeller.db.batches import among
from labeller.errors import InvalidInput
from labeller.models import Item, Rubric
from labeller.projects.rubrics import current_rubric
from labeller.scale import FAILED

# The share that a cascade is expected to pass on, while its member has no stored verdict to go by.
USUAL_ESCALATION = 0.25


class EnsembleExecutor:
    """Its members' calls are all done by now."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def prepare(self, calls: list[Call]) -> list[Result | Job]:
        from judging.results.votes import tally

        for call, (outcome, votes) in zip(calls, tally(self._run, [call.item_id for call in calls]), strict=True):
            conclude(call, outcome).reason = votes
            call.error = "A member gave no verdict, and the others do not settle it." if outcome == FAILED else ""
        return [Result(call) for call in calls]


class EnsembleKind(JudgeKind):
    has_members = True

    def executor(self, run: Run) -> EnsembleExecutor:
        return EnsembleExecutor(run)

    def validate(self, version: JudgeVersion) -> None:
        for member in version.members:
            if member.members:
                raise InvalidInput(f"{member.judge.name!r} is a {member.kind} itself. Name its members instead.")

    def behaviour(self, version: JudgeVersion, rubric: Rubric) -> Behaviour:
        return Behaviour((version.kind, [member.backend.behaviour(member, rubric) for member in version.members]))

    def estimate(self, spec: RunSpec) -> Estimate:
        """A cascade's calls, and its worst case, assume that every item not yet known to be settled is passed on."""
        import numpy as np

        from judging.results.outcomes import stored_outcomes
        from metrics.arrays import answered
        from metrics.votes import unsettled

        rubric, asked = current_rubric(spec.project), np.array(spec.items.values_list("pk", flat=True), dtype=np.int64)
        count, chance, parts = len(asked), np.ones(len(asked)), []
        for member in spec.version.members:
            runnable, stored = member.backend.runnable, stored_outcomes(member, rubric.pk, asked)
            known = answered(stored) & (not (runnable and spec.fresh))
            wanted = ~known & runnable
            estimate = estimate_new(RunSpec(member, Item.objects.filter(among(asked[wanted])), fresh=spec.fresh))
            reused = int(known.sum()) * (2 if spec.project.scale.is_pair and runnable else 1)
            parts.append((estimate, reused, float(chance[wanted].mean()) if wanted.any() else 0.0))
            if self.escalates:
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
