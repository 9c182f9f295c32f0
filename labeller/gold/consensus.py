"""The gold rule: what a set of labels comes to. Pure, so that every caller gets the same answer."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import median

from labeller.models import ItemState, Project, Source
from labeller.models.projects import Dimension
from labeller.scale import NOT_APPLICABLE


@dataclass(frozen=True)
class Consensus:
    state: ItemState.State
    value: str = ""
    source: str = ""


WAITING = Consensus(ItemState.State.WAITING)
CONFLICT = Consensus(ItemState.State.CONFLICT)
DOES_NOT_APPLY = Consensus(ItemState.State.NOT_APPLICABLE)


def labels_wanted(project: Project, position: int) -> int:
    """The overlap, or one label for an item outside the share that gets it."""
    # The position's last digits are independent of its place in the queue.
    return project.overlap if position % 1000 < round(project.overlap_share * 1000) else 1


def usual_spread(labels: Sequence[str]) -> int:
    """Half the scale: on five points, 2, 3 and 4 make gold, and 1 beside 4 opens a case."""
    return (len(labels) - 1) // 2


def spread_under(gold_rule: str, labels: Sequence[str], given: int | None) -> int:
    """Only the median has one."""
    return 0 if gold_rule != Dimension.GoldRule.MEDIAN else usual_spread(labels) if given is None else given


def consensus(dimension: Dimension, values: Collection[str], wanted: int) -> Consensus:
    """An answer of "not applicable" counts as a vote, and makes no gold when it wins."""
    if len(values) < wanted:
        return WAITING
    value, votes = Counter(values).most_common(1)[0]
    rule = dimension.gold_rule
    wins = votes == len(values) or (rule != Dimension.GoldRule.UNANIMOUS and 2 * votes > len(values))
    if wins and value == NOT_APPLICABLE:
        return DOES_NOT_APPLY
    if votes == len(values):
        return Consensus(ItemState.State.AGREED, value, Source.SINGLE if votes == 1 else Source.UNANIMOUS)
    if rule == Dimension.GoldRule.MEDIAN:
        return _median(dimension, values)
    return Consensus(ItemState.State.AGREED, value, Source.MAJORITY) if wins else CONFLICT


def median_label(labels: Sequence[str], values: Collection[str]) -> str:
    """A median that falls between two points is the lower one."""
    points = [labels.index(value) for value in values if value != NOT_APPLICABLE]
    return labels[int(median(points))] if points else ""


def _median(dimension: Dimension, values: Collection[str]) -> Consensus:
    points = [dimension.labels.index(value) for value in values if value != NOT_APPLICABLE]
    if 2 * len(points) <= len(values) or max(points) - min(points) > dimension.spread:
        return CONFLICT
    return Consensus(ItemState.State.AGREED, median_label(dimension.labels, values), Source.MEDIAN)


def wants_third_opinion(dimension: Dimension, values: Collection[str], wanted: int) -> bool:
    """Whether one more label is asked for before a case opens. It could bring neither unanimity nor less spread."""
    asks = dimension.project.third_opinion and dimension.gold_rule == Dimension.GoldRule.MAJORITY
    return asks and len(values) == wanted and consensus(dimension, values, wanted) == CONFLICT
