"""The gold rule: what a set of labels comes to. Pure, so that every caller gets the same answer."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from labeller.models import Item, Project, Source


@dataclass(frozen=True)
class Consensus:
    state: Item.State
    value: str = ""
    source: str = ""


WAITING = Consensus(Item.State.WAITING)
CONFLICT = Consensus(Item.State.CONFLICT)


def labels_wanted(project: Project, position: int) -> int:
    """The overlap, or one label for an item outside the share that gets it."""
    # The position's last digits are independent of its place in the queue.
    return project.overlap if position % 1000 < round(project.overlap_share * 1000) else 1


def consensus(project: Project, values: Collection[str], wanted: int) -> Consensus:
    if len(values) < wanted:
        return WAITING
    value, votes = Counter(values).most_common(1)[0]
    if votes == len(values):
        return Consensus(Item.State.AGREED, value, Source.SINGLE if votes == 1 else Source.UNANIMOUS)
    if project.gold_rule == Project.GoldRule.MAJORITY and 2 * votes > len(values):
        return Consensus(Item.State.AGREED, value, Source.MAJORITY)
    return CONFLICT


def wants_third_opinion(project: Project, values: Collection[str], wanted: int) -> bool:
    """Whether one more label is asked for before a case opens. Under unanimity it could settle nothing."""
    asks = project.third_opinion and project.gold_rule == Project.GoldRule.MAJORITY
    return asks and len(values) == wanted and consensus(project, values, wanted) == CONFLICT
