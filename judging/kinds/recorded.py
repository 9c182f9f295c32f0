"""A judge whose verdicts were given elsewhere, and imported."""

from judging.models import JudgeVersion
from judging.models.kinds import Behaviour, JudgeKind
from labeller.models import Rubric


class Kind(JudgeKind):
    runnable = served = False
    scores = True

    def describe(self, version: JudgeVersion) -> str:
        return "Recorded verdicts"

    def behaviour(self, version: JudgeVersion, rubric: Rubric) -> Behaviour:
        return Behaviour(version.pk)
