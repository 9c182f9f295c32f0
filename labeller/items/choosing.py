"""The record of why each item came to be labelled, written when it is chosen. Figures read it through `basis_of`.

Whatever moves items ahead in the queue says why on the item. `settling.settle` then gives each dimension's state
its reason when the item is first handed out, labelled or ruled on, so no way of labelling can leave it unrecorded.
"""

import re
from collections import defaultdict
from collections.abc import Iterable

from django.db.models import Exists, Max, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast

from labeller.db.batches import among, batches
from labeller.db.bulk import upsert
from labeller.db.locking import locked
from labeller.db.slices import Step
from labeller.gold import FROM_LABELS
from labeller.items.facts import Facts, ItemFacts
from labeller.models import Assignment, Chosen, Item, ItemState, Label, Project, Source
from labeller.models.items import STATE_KEYS
from labeller.models.projects import Dimension

BY_CHANCE = (Chosen.QUEUE, Chosen.SAMPLE)
PICKS = (Chosen.PICKED_FIRST, Chosen.PICKED, Chosen.DISPUTED)
BY_HAND = (*PICKS, Chosen.TAGGED, Chosen.RULED)
FROM_A_FILE = (Chosen.IMPORTED, Chosen.ADDED, Chosen.ADDED_LATER)
# Fewer labels than this are someone trying the queue, and do not make a file's labels an afterthought.
A_TRY = 10

_LABELLED = Q(label_count__gt=0) | ~Q(gold="")


def stratum_name(draw: int, number: int, size: int) -> str:
    """Every item that a sample by verdict could have drawn is marked with the draw, its stratum and that one's size."""
    return f"{draw:x}/{number}/{size}"


def is_stratum(text: str) -> bool:
    return bool(re.fullmatch(r"([0-9a-f]{1,16}/[0-9]{1,3}/[1-9][0-9]{0,11})?", text))


def draw_of(stratum: str) -> str:
    return stratum.partition("/")[0]


def reason_for(item: ItemFacts, facts: Facts) -> str:
    """An item's reason on one dimension. The first stands for as long as it has a label, gold or a holder."""
    own_gold = facts.gold and facts.gold_source not in FROM_LABELS
    if not (facts.assignments or facts.labels or own_gold):
        return facts.place.chosen if facts.gold_source == Source.EXCLUDED else ""
    if facts.place.chosen:
        return facts.place.chosen
    if item.drawn:
        return Chosen.SAMPLE.value
    if facts.assignments:
        return item.picked or Chosen.QUEUE.value
    return Chosen.RULED.value if facts.ruling else Chosen.IMPORTED.value


def record_reason(dimension: Dimension, item_ids: Iterable[int], reason: Chosen) -> None:
    """Record why these items were chosen, for labels that come by no assignment.

    Call it with the project locked, before the items are settled.
    """
    for batch in batches(item_ids):
        unchosen = dimension.items.filter(pk__in=batch, chosen="").values_list("pk", flat=True)
        upsert(ItemState, STATE_KEYS, ("chosen",), [(pk, dimension.pk, reason.value) for pk in unchosen])


def record_added(dimension: Dimension, item_ids: list[int]) -> None:
    """A file has labelled items that were here already. It may be the sample or the picks, labelled elsewhere."""
    unchosen = dimension.items.filter(pk__in=item_ids, chosen="", drawn=False)
    rows = list(unchosen.values_list("pk", "picked", "source_import"))
    queued = dimension.items.filter(_LABELLED, chosen=Chosen.QUEUE)
    sampled = dimension.project.items.filter(drawn=True)
    late = {
        source
        for source in {source for _, _, source in rows}
        if sampled.filter(source_import=source).exists() or queued.filter(source_import=source)[A_TRY - 1 :].exists()
    }
    added = {False: Chosen.ADDED.value, True: Chosen.ADDED_LATER.value}
    reasons = [(pk, dimension.pk, picked or added[source in late]) for pk, picked, source in rows]
    upsert(ItemState, STATE_KEYS, ("chosen",), reasons)


def record_flagged(dimension: Dimension, item_ids: list[int]) -> None:
    """People in another tool chose these by an evaluator's verdicts, so they are picks, and no part of a sample."""
    for batch in batches(item_ids):
        with locked(dimension.project):
            dimension.states.filter(item__in=batch, chosen=Chosen.ADDED).update(chosen=Chosen.PICKED_FIRST)


def put_sample_first(project: Project, item_ids: list[int]) -> None:
    """Move a sample's items ahead of the other untouched ones. Among themselves they stay in random order."""
    with locked(project):
        priority = top_priority(project)
        for batch in batches(item_ids):
            project.items.filter(pk__in=batch).update(priority=priority, drawn=True)


def pick(project: Project, item_ids: list[int]) -> int:
    """Put first those of these items that nobody has touched or put first, as chosen by hand. Gives their number."""
    return _put_picks_first(project, item_ids, Chosen.PICKED)


def put_disputes_first(project: Project, item_ids: list[int]) -> int:
    return _put_picks_first(project, item_ids, Chosen.DISPUTED)


def record_taken(project: Project, item_id: int) -> None:
    """Someone goes straight to an item. Even one of a sample is then a pick, since the sample's order did not reach it.

    Call it with the project locked, before the item is handed out.
    """
    if not pick(project, [item_id]) and project.items.filter(pk=item_id, drawn=True).exists():
        for dimension in project.dimensions:
            record_reason(dimension, [item_id], Chosen.PICKED)


def awaits_its_turn() -> Exists:
    """On items: chance got it a label, and it waits for the rest.

    The queue has such items at its front already. Their order shows how far chance has got, so none may jump it.
    """
    labels = Label.objects.filter(item=OuterRef("item"), dimension=OuterRef("dimension"))
    waiting = Q(state=ItemState.State.WAITING, gold="", dimension__retired=False)
    return Exists(ItemState.objects.filter(waiting, Exists(labels), item=OuterRef("pk"), chosen__in=BY_CHANCE))


def _put_picks_first(project: Project, item_ids: list[int], reason: Chosen) -> int:
    """The slices follow the queue's random order, so the picks that people get meanwhile are those they would get."""
    picks = Item.objects.filter(among(item_ids)).values_list("position", "pk", "source_import", "project")
    rows = sorted((position, pk, source) for position, pk, source, owner in picks if owner == project.pk)
    with locked(project):
        sources = {source for _, _, source in rows}
        untouched = [source for source in sources if _only_picks_so_far(project.items.filter(source_import=source))]
        how = {"priority": top_priority(project), "reason": reason.value, "untouched": untouched}
        moved = PICKING.apply(project, [pk for _, pk, _ in rows], **how)
    return moved.count


def _pick_slice(project: Project, item_ids: list[int], priority: int, reason: str, untouched: list[int | None]) -> int:
    items = Item.objects.regular().filter(among(item_ids), ~awaits_its_turn(), priority=0)
    if reason == Chosen.PICKED:
        # An item that is only reserved is unread, and goes back in the queue when something is put before it.
        reserved = Assignment.objects.for_annotation().filter(item=OuterRef("pk"), ahead=True)
        # The cast keeps SQLite on the item's index.
        reserved = reserved.alias(held=Cast("state", TextField())).filter(held=Assignment.State.OPEN)
        labelled = ItemState.objects.filter(_LABELLED, item=OuterRef("pk"))
        items = items.filter(~Exists(labelled), Q(offered=True) | Q(Exists(reserved)))
    by_reason = defaultdict(list)
    for pk, source, earlier in items.values_list("pk", "source_import", "picked"):
        if earlier == Chosen.UNDRAWN:
            by_reason[earlier].append(pk)
        else:
            by_reason[Chosen.PICKED_FIRST.value if source in untouched else reason].append(pk)
    return sum(Item.objects.filter(among(pks)).update(priority=priority, picked=why) for why, pks in by_reason.items())


PICKING = Step("pick", "Putting items first in the queue", _pick_slice)


def _only_picks_so_far(items: QuerySet[Item]) -> bool:
    """Whether picks among these are independent of chance.

    Once chance has got some labelled, a list's unlabelled items are those that it missed. Weighting the labelled
    ones up to the rest would then count that kind of item twice.
    """
    otherwise = ItemState.objects.filter(_LABELLED, item=OuterRef("pk")).exclude(chosen__in=PICKS)
    return not items.filter(Q(drawn=True) | Q(Exists(otherwise))).exists()


def top_priority(project: Project) -> int:
    """Above those put first earlier too: this week's sample matters more than last week's."""
    highest: int = project.items.filter(priority__gt=0).aggregate(highest=Max("priority", default=0))["highest"]
    return highest + 1
