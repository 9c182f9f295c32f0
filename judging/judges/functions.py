"""Making a judge of a function in its user's own code."""

from collections.abc import Sequence

from judging.judges.score_rule import ScoreRule
from judging.judges.versions import current_versions, limit_named, rule_of, save_judge
from judging.models import JudgeVersion
from labeller.db.locking import locked
from labeller.models import Project


def save_function(
    *,
    project: Project,
    name: str,
    function: str,
    revision: str,
    rule: ScoreRule,
    dimensions: Sequence[str] = (),
    importable: bool = False,
) -> JudgeVersion:
    """`revision` changes with its code, which makes a new version. A command finds an `importable` one by its name."""
    options = {"function": function, "revision": revision, "importable": importable}
    with locked(project):
        old = current_versions(project).filter(judge__name=name.strip(), kind="function").first()
        rule = rule.after(rule_of(old)) if old else rule
        if old and old.options != options:
            rule = ScoreRule(rule.auto, rule.given, rule.higher)
        limit = {"limit": limit_named(project, dimensions)} if dimensions else {}
        version = save_judge(
            project=project, name=name, kind="function", options=options, threshold=rule.stored, **limit
        )
        rule.check(version.dimensions)
    return version
