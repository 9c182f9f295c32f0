"""Asking another judge about a run's disagreements with gold.

The items were chosen because one judge missed them, so no figure on them says anything of either judge. The verdicts
help to rank cases and are shown in the reveal, and that is all.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from django.db.models import QuerySet

from judging.models import JudgeVersion, Run
from judging.review.rounds import reviewable
from judging.runs.control import check_runnable, resume_run, start_run
from judging.runs.estimate import Estimate, estimate_rest, estimate_run
from labeller.db.locking import locked
from labeller.errors import Refusal
from labeller.models import Item
from labeller.text.wording import counted

if TYPE_CHECKING:
    from judging.results.outcomes import Outcomes


@dataclass(frozen=True)
class Sides:
    """Whom a second opinion backs, on those of its items where the first judge still differs from gold."""

    run: Run
    with_judge: int
    with_gold: int
    neither: int

    @property
    def sentence(self) -> str:
        version = self.run.version
        name = version.judge.name + (" (simulated)" if version.simulated else "")
        asked = counted(self.with_judge + self.with_gold + self.neither, "disagreement")
        return (
            f"Of {asked}, {name} sides with the first judge on {self.with_judge:,}, "
            f"with gold on {self.with_gold:,}, and with neither on {self.neither:,}."
        )


def estimate_opinion(run: Run, version: JudgeVersion) -> Estimate:
    items, begun = _disagreements(run, version), unfinished_opinion(run, version)
    return estimate_rest(begun) if begun else estimate_run(version, items)


def ask_opinion(
    *, run: Run, version: JudgeVersion, cap: float | None = None, shown_at: datetime | None = None, here: bool = False
) -> Run:
    """The second judge is as blind as the first: it is told neither gold nor the first verdict."""
    items = _disagreements(run, version)
    with locked(run.project):
        if begun := unfinished_opinion(run, version):
            return resume_run(run=begun, cap=cap, shown_at=shown_at, here=here)
        about = {"of": run.pk}
        return start_run(
            version=version,
            purpose=Run.Purpose.OPINION,
            items=items,
            split=run.split,
            cap=cap,
            options=about,
            shown_at=shown_at,
            here=here,
        )


def unfinished_opinion(run: Run, version: JudgeVersion) -> Run | None:
    return next((one for one in opinions_on(run) if one.version == version and not one.is_finished), None)


def opinions_on(run: Run) -> list[Run]:
    """Each judge's newest."""
    asked = Run.objects.filter(project=run.project_id, purpose=Run.Purpose.OPINION, pk__gt=run.pk).order_by("pk")
    found = asked.select_related("project", "version__judge")
    return list({one.version.judge_id: one for one in found if one.options["of"] == run.pk}.values())


def sides_of(opinion: Run, first: "Outcomes") -> Sides:
    from judging.results.outcomes import read_outcomes
    from metrics.arrays import answered

    rows = first.where(first.differs)
    said = read_outcomes(opinion).outcome_on(rows.items)
    with_judge, with_gold = int(((said >= 0) & (said == rows.outcome)).sum()), int((said == rows.gold).sum())
    return Sides(opinion, with_judge, with_gold, int(answered(said).sum()) - with_judge - with_gold)


def refuse_to_score(run: Run) -> None:
    if run.purpose == Run.Purpose.OPINION:
        raise Refusal(
            f"Run {run.pk} is a second opinion on another judge's disagreements, so it is never scored. "
            "Its verdicts are in the triage workbench, under Review."
        )


def _disagreements(run: Run, version: JudgeVersion) -> QuerySet[Item]:
    from judging.selection import among

    first = run.version
    if version.judge_id == first.judge_id or version.judge.name in first.options.get("names", ()):
        raise Refusal(f"{version.judge.name!r} has had its say in this run. A second opinion comes from another judge.")
    if version.kind == JudgeVersion.Kind.RECORDED:
        raise Refusal(f"{version.judge.name!r} is a recorded judge, and triage counts its verdicts already.")
    outcomes = reviewable(run)
    # It would only repeat the label of a worked example.
    items = run.project.items.filter(among(outcomes.items[outcomes.differs])).exclude(pk__in=version.example_item_ids)
    if not items.exists():
        raise Refusal(f"Run {run.pk} has no disagreement with gold to ask about.")
    check_runnable(version, items)
    return items
