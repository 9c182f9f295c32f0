"""Making a panel or a cascade."""

from collections.abc import Sequence

from judging.judges.members import Kind, joint_options
from judging.judges.versions import create_judge, current_version, find_judge, save_judge
from judging.models import JudgeVersion
from labeller.db.locking import locked
from labeller.errors import Refusal
from labeller.models import Project

MOST_MEMBERS = 15


def save_joint(*, project: Project, name: str, kind: str, members: Sequence[str], new: bool = False) -> JudgeVersion:
    """Make one of the judges with these names, or unless `new`, give it other members. A cascade keeps this order."""
    if len(set(members)) < len(members):
        raise Refusal(f"Name each judge once: in a {kind}, a judge named twice would only repeat itself.")
    if not 2 <= len(members) <= MOST_MEMBERS:
        raise Refusal(f"A {kind} is made of 2 to {MOST_MEMBERS} judges.")
    with locked(project):
        names = sorted(members) if kind == Kind.PANEL else members
        versions = [current_version(find_judge(project, member)) for member in names]
        for version in versions:
            if version.member_ids:
                raise Refusal(f"{version.judge.name!r} is a {version.kind} itself. Name its members instead.")
        save = create_judge if new else save_judge
        return save(project=project, name=name, kind=kind, options=joint_options(versions))


def advice_on(version: JudgeVersion) -> str:
    if version.kind == Kind.PANEL and len(version.member_ids) % 2 == 0:
        return (
            "With an even number of members a level vote has no majority, and counts as a miss. An odd one is better."
        )
    return ""
