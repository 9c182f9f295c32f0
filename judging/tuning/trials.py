"""Trying a judge on an item or a few, to see its requests and replies before paying for a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from judging.models import JudgeVersion, Run
from judging.results.evaluations import covered_items
from judging.runs.specs import RunSpec
from labeller.db.batches import among
from labeller.errors import InvalidInput
from labeller.items.exposure import visible
from labeller.items.splits import HOLDOUT
from labeller.models import Item, ItemOn, Member
from labeller.models.projects import Dimension

TRIED_AT_ONCE, MAX_TRIED = 5, 50


@dataclass(frozen=True)
class Trial(RunSpec):
    purpose: str = Run.Purpose.TRIAL

    def unfinished(self) -> Run | None:
        """A trial of the same items that is under way."""
        going = self.version.runs.filter(purpose=self.purpose, state=Run.State.RUNNING, fresh=self.fresh)
        item_ids = set(self.items.values_list("pk", flat=True))
        alike = filter(self.is_under_same_rubrics, going)
        return next((run for run in alike if set(run.calls.values_list("item", flat=True)) == item_ids), None)


def one_item_trial(member: Member, version: JudgeVersion) -> Trial:
    """A trial of one item. It bypasses the cache, so that it always makes a call."""
    return Trial(version, _next_item(member, version), fresh=True)


def _next_item(member: Member, version: JudgeVersion) -> QuerySet[Item]:
    """Each trial that ends moves on by one, among the items that this member may see if there are any."""
    items = covered_items(version.dimensions).order_by("digest", "pk")
    visible_items = visible(member, items)
    if visible_items.exists():
        items = visible_items
    place = version.runs.filter(purpose=Run.Purpose.TRIAL).exclude(state=Run.State.RUNNING).count()
    place %= items.count() or 1
    return member.project.items.filter(pk__in=list(items.values_list("pk", flat=True)[place : place + 1]))


def items_to_try(
    version: JudgeVersion,
    dimension: Dimension,
    *,
    member: Member | None = None,
    items: Sequence[ItemOn] = (),
    count: int | None = None,
) -> QuerySet[Item]:
    """These items, or else `count` that the judge's last evaluation got wrong, made up with others.

    The choice stays the same until the next evaluation, so that one edit can be set against another.
    """
    project = version.judge.project
    count = len(items) or (TRIED_AT_ONCE if count is None else count)
    if not 1 <= count <= MAX_TRIED:
        raise InvalidInput(f"A trial takes 1 to {MAX_TRIED} items. For more, run the judge.", code="bad_size")
    for item in items:
        if item.split == HOLDOUT:
            raise InvalidInput(f"{item.key!r} is in the hold-out, which is not for trying prompts on.")
        if item.excluded or item.pk in version.example_item_ids:
            raise InvalidInput(f"{item.key!r} is {'excluded' if item.excluded else 'an example'}, so it is not scored.")
    return project.items.filter(pk__in=[item.pk for item in items] or _worth_trying(version, dimension, member, count))


def _worth_trying(version: JudgeVersion, dimension: Dimension, member: Member | None, count: int) -> list[int]:
    """Wrong ones first. Within the wrong and the rest, those that this member may see come first."""
    from judging.tuning.changes import measured, on_dev

    items = covered_items([dimension]).exclude(pk__in=version.example_item_ids).order_by("digest", "pk")
    pools = [items]
    if run := measured(version, dimension).first():
        outcomes = on_dev(run)
        pools.insert(0, items.filter(among(outcomes.items[outcomes.differs])))
    if member:
        pools = [part for pool in pools for part in (visible(member, pool), pool)]
    chosen: dict[int, None] = {}
    for pool in pools:
        if len(chosen) < count:
            chosen |= dict.fromkeys(pool.values_list("pk", flat=True)[:count])
    return list(chosen)[:count]


def shown_by(trial: Run) -> QuerySet[Item]:
    """The items that a trial's page gives away: its own, and the few-shot examples in its request."""
    return trial.project.items.filter(Q(pk__in=trial.calls.values("item")) | Q(pk__in=trial.version.example_item_ids))
