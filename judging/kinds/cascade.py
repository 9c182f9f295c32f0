"""Several judges in turn, each asked where the one before flipped or was invalid."""

from judging.kinds._ensemble import EnsembleKind
from judging.models import JudgeVersion


class Kind(EnsembleKind):
    escalates = True

    def describe(self, version: JudgeVersion) -> str:
        return f"A cascade: {', then '.join(version.member_names)}"
