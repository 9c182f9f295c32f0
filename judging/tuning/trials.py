"""Trying a judge on an item or a few, to see its requests and replies before paying for a run."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Q, QuerySet

from judging.models import JudgeVersion, Run
from judging.results.evaluations import covered_items
from judging.runs.control import resume_run, start_run
from judging.runs.estimate import Estimate, estimate_run
from labeller.db.locking import locked
from labeller.errors import Refusal
from labeller.items.exposure import visible
from labeller.items.splits import HOLDOUT
from labeller.models import Item, Member
from labeller.projects.rubrics import current_rubric

TRIED_AT_ONCE, MOST_TRIED = 5, 50
TRIAL_CAUTION = "A few chosen items prove nothing, and show little of what a change broke. Run the judge to find out."


def estimate_trial(member: Member, version: JudgeVersion) -> Estimate:
    return estimate_run(version, _next_item(member, version), fresh=True)


def start_trial(
    *, member: Member, version: JudgeVersion, cap: float | None = None, shown_at: datetime | None = None
) -> Run:
    """Try the judge on one item. It always calls."""
    item = _next_item(member, version)
    if not item.exists():
        raise Refusal("There are no items to try the judge on yet. Import some first.")
    return _start(version, item, fresh=True, cap=cap, shown_at=shown_at)


def _next_item(member: Member, version: JudgeVersion) -> QuerySet[Item]:
    """Each trial that ends moves on by one, among the items that this member may see if there are any."""
    items = covered_items(member.project).order_by("position")
    items = seen if (seen := visible(member, items)).exists() else items
    place = version.runs.filter(purpose=Run.Purpose.TRIAL).exclude(state=Run.State.RUNNING).count()
    place %= items.count() or 1
    return member.project.items.filter(pk__in=list(items.values_list("pk", flat=True)[place : place + 1]))


def try_on_items(
    *,
    version: JudgeVersion,
    member: Member | None = None,
    items: Sequence[Item] = (),
    count: int | None = None,
    cap: float | None = None,
    shown_at: datetime | None = None,
    here: bool = False,
) -> Run:
    chosen = items_to_try(version, member=member, items=items, count=count)
    return _start(version, chosen, fresh=False, cap=cap, shown_at=shown_at, here=here)


def _start(
    version: JudgeVersion,
    items: QuerySet[Item],
    *,
    fresh: bool,
    cap: float | None,
    shown_at: datetime | None,
    here: bool = False,
) -> Run:
    """A trial of the same items that is under way is taken up."""
    project, wanted = version.judge.project, set(items.values_list("pk", flat=True))
    with locked(project):
        going = version.runs.filter(purpose=Run.Purpose.TRIAL, state=Run.State.RUNNING, fresh=fresh)
        for run in going.filter(rubric=current_rubric(project)):
            if set(run.calls.values_list("item", flat=True)) == wanted:
                return resume_run(run=run, cap=cap, shown_at=shown_at, here=here)
        return start_run(
            version=version, purpose=Run.Purpose.TRIAL, items=items, fresh=fresh, cap=cap, shown_at=shown_at, here=here
        )


def items_to_try(
    version: JudgeVersion, *, member: Member | None = None, items: Sequence[Item] = (), count: int | None = None
) -> QuerySet[Item]:
    """These items, or else `count` that the judge's last evaluation got wrong, made up with others.

    The choice stays the same until the next evaluation, so that one edit can be set against another.
    """
    project, count = version.judge.project, len(items) or (TRIED_AT_ONCE if count is None else count)
    if not 1 <= count <= MOST_TRIED:
        raise Refusal(f"A trial takes 1 to {MOST_TRIED} items. For more, run the judge.")
    for item in items:
        if item.split == HOLDOUT:
            raise Refusal(f"{item.key!r} is in the hold-out, which is not for trying prompts on.")
        if item.excluded or item.pk in version.example_item_ids:
            raise Refusal(f"{item.key!r} is {'excluded' if item.excluded else 'an example'}, so it is not scored.")
    return project.items.filter(pk__in=[item.pk for item in items] or _worth_trying(version, member, count))


def _worth_trying(version: JudgeVersion, member: Member | None, count: int) -> list[int]:
    """Wrong ones first. Within the wrong and the rest, those that this member may see come first."""
    from judging.selection import among
    from judging.tuning.changes import measured, on_dev

    items = covered_items(version.judge.project).exclude(pk__in=version.example_item_ids).order_by("position")
    pools = [items]
    if run := measured(version).first():
        outcomes = on_dev(run)
        pools.insert(0, items.filter(among(outcomes.items[outcomes.differs])))
    if member:
        pools = [part for pool in pools for part in (visible(member, pool), pool)]
    return list(dict.fromkeys(pk for pool in pools for pk in pool.values_list("pk", flat=True)[:count]))[:count]


def shown_by(trial: Run) -> QuerySet[Item]:
    """The items that a trial's page gives away: its own, and the worked examples in its request."""
    return trial.project.items.filter(Q(pk__in=trial.calls.values("item")) | Q(pk__in=trial.version.example_item_ids))
