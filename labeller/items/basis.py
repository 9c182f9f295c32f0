"""Which labelled items a figure counts, and with what weight. Every figure gets both from `basis_of`.

It reads the record that `labeller.items.choosing` keeps, and `metrics.sampling.selection` has the rule. It loads numpy.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from django.db.models import Case, Exists, Max, OuterRef, Q, QuerySet, TextField, Value, When
from django.db.models.functions import Coalesce
from numpy.typing import ArrayLike

from labeller.db.batches import among
from labeller.db.columns import flag, read_columns
from labeller.db.together import shared
from labeller.db.words import Words
from labeller.gold import of_dimension
from labeller.items.choosing import BY_CHANCE, BY_HAND, FROM_A_FILE, draw_of
from labeller.models import Assignment, Chosen, GoldEntry, Item, ItemState, Label, Project, Source
from labeller.models.labels import LabelQuerySet
from labeller.models.projects import Dimension
from labeller.text.wording import counted
from metrics.arrays import Floats, Ints, Mask, numbered
from metrics.sampling.design import Design
from metrics.sampling.selection import FEWEST_IN_A_CELL, IN_FULL, Selection, Weights, weigh

WEIGHTED = (
    "The labelled items were not all as likely to be chosen, so figures and confusion matrices weight each by how "
    "many it stands for. Lists and other counts of items are not weighted."
)


@dataclass(frozen=True, eq=False)
class ChoiceRecord:
    """A dimension's items in order of primary key, without those that were excluded before anyone labelled them."""

    items: Ints
    selection: Selection
    # Labels that came with an item, or that its owner says were balanced or planted, are of no product's output.
    test_set: Mask
    # It came from a file without all its labels, and people are giving it the rest here.
    being_completed: Mask
    # It was picked from outside a connection's random share, whose own picks already stand for it.
    surplus: Mask


class _Times(NamedTuple):
    """For each row of a record, when it got its first label or gold, and its answer. Infinite if it has none.

    They are `known` only for some of the rows.
    """

    known: Mask
    begun: Floats
    answered: Floats


class Basis:
    """The labelled items of one dimension as evidence. `among` narrows the order of labels to some items.

    Nothing is read until it is asked for, and a dimension on which every item counts once is never read whole.
    """

    def __init__(self, dimension: Dimension, *, among: Mask | None = None, within: Mask | None = None) -> None:
        self.dimension, self._among, self._within = dimension, among, within
        self._times: _Times | None = None

    @cached_property
    def record(self) -> ChoiceRecord:
        return _read(self.dimension)

    @cached_property
    def weights(self) -> Weights:
        return weigh(self.record.selection, self._within).without(self.record.surplus)

    @cached_property
    def _reasons(self) -> set[str]:
        reason = Case(When(_out_of_turn(self.dimension.project), then=Value(Chosen.PICKED.value)), default="chosen")
        return set(_regular_states(self.dimension).order_by().values_list(reason, flat=True).distinct())

    @cached_property
    def _plain(self) -> bool:
        """Whether it is certain, without reading every item, that each counts once."""
        if self._within is not None or self._reasons & {*BY_HAND, Chosen.ADDED_LATER}:
            return False
        project = self.dimension.project
        if project.audiences:
            return False
        return not (project.items.filter(stratum__gt="").exists() or project.samples.exclude(split="").exists())

    def rows_of(self, item_ids: ArrayLike) -> tuple[Ints, Mask]:
        """These items' rows in the record, and which of them it holds at all."""
        return _rows_of(item_ids, self.record.items)

    def design(self, item_ids: Sequence[int] | Ints, groups: ArrayLike) -> Design:
        """For `metrics`, in a figure of agreement: just the groups, where each of these items counts once."""
        if not len(item_ids) or self._plain:
            return np.asarray(groups)
        return self._design(item_ids, groups, self.weights.weight)

    def design_of_rate(self, item_ids: Sequence[int] | Ints, groups: ArrayLike) -> Design:
        """The same for a rate or a ranking, in which each batch of items counts by its size."""
        rows, present = self.rows_of(item_ids)
        if not present.any():
            return np.asarray(groups)
        stands_for = self.weights.stands_for
        usual = stands_for[rows[present]].mean()
        return self._design(item_ids, groups, stands_for / (usual or 1))

    def _design(self, item_ids: Sequence[int] | Ints, groups: ArrayLike, weights: Floats) -> Design:
        rows, present = self.rows_of(item_ids)
        if not present.any():
            return np.asarray(groups)
        return self.weights.design(rows, groups, np.where(present, weights[rows], 1))

    @property
    def left_out(self) -> int:
        """How many labelled items count for nothing, because someone chose them and chance has not reached them."""
        if self._plain:
            return 0
        return int((self.record.selection.begun & (self.weights.weight == 0)).sum())

    @property
    def share_unheard(self) -> float:
        """The share of the items whose audience has too few answers to speak for it, while people label others."""
        if not self.dimension.project.audiences:
            return 0
        items = self.record.selection
        if not ((items.queued | items.drawn) & items.answered).any():
            return 0
        sizes, answers = np.bincount(items.audience), np.bincount(items.audience, self.weights.counted)
        return float(sizes[answers < np.minimum(FEWEST_IN_A_CELL, sizes)].sum() / sizes.sum())

    @property
    def cautions(self) -> list[str]:
        if self._plain:
            return []
        weights = self.weights.weight[self.record.selection.begun]
        notes = [] if np.allclose(weights[weights > 0], 1) else [WEIGHTED]
        if self.left_out:
            notes.append(
                f"Figures leave out {counted(self.left_out, 'labelled item')} that someone picked, tagged or sent as "
                "a dispute, since such items are no sample. Each counts once the queue or a sample reaches it."
            )
        return notes

    @cached_property
    def _turns(self) -> Ints:
        """Each row's turn: the finished set comes first, and within it and after it the queue's random order holds."""
        order = np.lexsort((self.record.selection.place, ~self._finished_set))
        return np.argsort(order)

    @cached_property
    def _counted(self) -> Mask:
        return self.weights.counted if self._among is None else self.weights.counted & self._among

    @cached_property
    def _finished_set(self) -> Mask:
        """What files brought whole, or else the first sample once it is labelled. Its size was fixed beforehand."""
        items, nothing = self.record.selection, np.zeros(len(self.record.items), dtype=bool)
        among = ~nothing if self._among is None else self._among
        if (from_files := (items.given | items.declared) & among).any():
            return nothing if (self.record.being_completed & among).any() else from_files
        if not (drawn := items.drawn & among).any():
            return nothing
        first: Mask = drawn & (items.sample == items.sample[drawn].min())
        return first if (first & items.answered).sum() >= IN_FULL * first.sum() else nothing

    @cached_property
    def in_order(self) -> Ints:
        """The primary keys of the answered items that chance or a file chose, in their stored order."""
        rows = np.flatnonzero(self._counted)
        return self.record.items[rows[np.argsort(self._turns[rows])]]

    @property
    def finished(self) -> int:
        """How many at the head of `in_order` came as a finished set."""
        return int((self._finished_set & self._counted).sum())

    @cached_property
    def growing(self) -> bool:
        """Whether labels beyond a finished set have been given, and more can come."""
        if not self._reasons & {*BY_CHANCE, *BY_HAND} and not _people_complete_a_file(self.dimension):
            return False
        return self.waiting > 0 and len(self.in_order) > self.finished

    @property
    def waiting(self) -> int:
        """How many items have yet to get their labels."""
        waiting = ~self.record.selection.answered
        return int((waiting if self._among is None else waiting & self._among).sum())

    @shared
    def first(self, count: int) -> "Basis":
        """The same as it was when only this many of `in_order` had their answers."""
        if count >= len(self.in_order):
            return self
        last = np.sort(self._turns[self._counted])[count - 1] if count else -1
        within = self._turns <= last
        return self._narrowed(self._among, within if self._among is None else within | ~self._among)

    def among(self, item_ids: ArrayLike) -> "Basis":
        """With the same weights, but whose order of labels holds only these items."""
        narrowed = self._narrowed(np.isin(self.record.items, item_ids), self._within)
        narrowed.weights = self.weights
        return narrowed

    @shared
    def as_of(self, moment: datetime, *, keeping: tuple[int, ...] = ()) -> "Basis":
        """Without the labels that came after this moment, except on the items to keep.

        It is for a figure that lacks those labels. Weights that counted on them would tilt it toward the rest.
        """
        return _Earlier(self, moment, keeping)

    def _times_of(self, wanted: Mask) -> _Times:
        """A run mostly lacks few items, so only those are looked up. Several runs share one read of them all."""
        if self._times is None and 2 * wanted.sum() < len(wanted):
            items = Item.objects.filter(among(self.record.items[wanted].tolist()))
            entries = of_dimension(GoldEntry.objects.filter(item__in=items), self.dimension.pk)
            self._times = self._read_times(wanted, entries, Label.objects.filter(item__in=items))
        elif self._times is None or (wanted & ~self._times.known).any():
            labels = Label.objects.filter(annotator__project=self.dimension.project_id)
            self._times = self._read_times(np.ones_like(wanted), self.dimension.gold_entries.all(), labels)
        return self._times

    def _read_times(self, known: Mask, entries: QuerySet[GoldEntry], labels: LabelQuerySet) -> _Times:
        first_gold, _ = self._first_and_last(entries)
        first_label, last_label = self._first_and_last(labels.annotations().filter(dimension=self.dimension))
        return _Times(known, np.minimum(first_gold, first_label), np.minimum(first_gold, last_label))

    def _first_and_last(self, records: QuerySet[Any]) -> tuple[Floats, Floats]:
        """For each row, when the first and the last of these records of its item were made. Infinite if none was."""
        item_ids, moments = read_columns(records, "item", "created_at")
        rows, present = self.rows_of(item_ids)
        rows, times = rows[present], _timestamps(moments)[present]
        first, last = np.full(len(self.record.items), np.inf), np.full(len(self.record.items), -np.inf)
        np.minimum.at(first, rows, times)
        np.maximum.at(last, rows, times)
        return first, np.maximum(first, last)

    def _narrowed(self, among: Mask | None, within: Mask | None) -> "Basis":
        narrowed = Basis(self.dimension, among=among, within=within)
        narrowed.record, narrowed._reasons = self.record, self._reasons
        return narrowed


class _Earlier(Basis):
    """What `Basis.as_of` gives. It reads nothing that the basis it came from has read."""

    def __init__(self, later: Basis, moment: datetime, keeping: Sequence[int]) -> None:
        super().__init__(later.dimension)
        self._later, self._moment, self._keeping = later, moment.timestamp(), keeping

    @cached_property
    def _reasons(self) -> set[str]:
        return self._later._reasons

    @cached_property
    def _plain(self) -> bool:
        return self._later._plain

    def _times_of(self, wanted: Mask) -> _Times:
        return self._later._times_of(wanted)

    @cached_property
    def record(self) -> ChoiceRecord:
        record, items = self._later.record, self._later.record.selection
        keeping = np.isin(record.items, self._keeping)
        times = self._times_of((items.begun | items.answered) & ~keeping)
        begun = items.begun & (keeping | (times.begun <= self._moment))
        answered = items.answered & (keeping | (times.answered <= self._moment))
        then = replace(
            items, begun=begun, answered=answered, declared=items.declared & begun, given=items.given & begun
        )
        return replace(record, selection=then)


@shared
def basis_of(dimension: Dimension) -> Basis:
    return Basis(dimension)


@shared
def basis_at(dimension: Dimension, gold_version: int | None) -> Basis:
    """The basis as it was at a version of gold, so that labels given since leave that version's figures alone."""
    if gold_version is None or gold_version >= dimension.gold_version:
        return basis_of(dimension)
    moment = dimension.gold_entries.filter(version__lte=gold_version).aggregate(at=Max("created_at"))["at"]
    return basis_of(dimension).as_of(moment) if moment else basis_of(dimension)


def _rows_of(item_ids: ArrayLike, items: Ints) -> tuple[Ints, Mask]:
    ids = np.asarray(item_ids, dtype=np.int64)
    rows = np.searchsorted(items, ids).clip(max=max(len(items) - 1, 0))
    return rows, items[rows] == ids if len(items) else np.zeros(len(ids), dtype=bool)


def _timestamps(moments: list[str]) -> Floats:
    """As `datetime.timestamp` gives them. Both databases write UTC, and PostgreSQL says so."""
    microseconds = np.array([moment.removesuffix("+00:00") for moment in moments], dtype="datetime64[us]")
    return microseconds.astype(np.int64) / 1e6


def _regular_states(dimension: Dimension) -> QuerySet[ItemState]:
    """Most projects have no experiment, and are spared the join that leaves out its answers."""
    states = dimension.states.all()
    return states.filter(item__experiment=None) if dimension.project.every_experiment.exists() else states


@shared
def _people_complete_a_file(dimension: Dimension) -> bool:
    """Whether a file's items still lack labels, and people have begun to give such items theirs."""
    from_files = _regular_states(dimension).filter(chosen__in=FROM_A_FILE)
    if not from_files.filter(state=ItemState.State.WAITING, gold="").exclude(gold_source=Source.EXCLUDED).exists():
        return False
    given_here = Assignment.objects.for_annotation().filter(
        annotator__project=dimension.project_id, state=Assignment.State.LABELLED
    )
    with_labels = from_files.exclude(gold_source=Source.IMPORTED).filter(item=OuterRef("item"))
    return given_here.filter(Exists(with_labels)).exists()


def _out_of_turn(project: Project) -> Q:
    """A ruling or a file gave it gold while it waited for labels. That is a pick, and no sign of how far chance got."""
    return Q(state=ItemState.State.WAITING, label_count__lt=project.overlap) & (
        Q(gold_source__in=(Source.ADJUDICATED, Source.CORRECTED), chosen__in=BY_CHANCE)
        | Q(gold_source=Source.IMPORTED, chosen=Chosen.QUEUE)
    )


@shared
def _item_columns(project: Project) -> tuple[list[Ints], list[Words]]:
    """What the record takes from the items themselves, in order of primary key. Every dimension has the same."""
    numbers = ("pk", Coalesce("source_import", 0), "cohort", "position", "priority", flag(Q(drawn=True)))
    words = ("picked", "stratum", "split", Coalesce("audience", Value(""), output_field=TextField()))
    columns = read_columns(project.items.regular(), *numbers, *words)
    order = np.argsort(np.array(columns[0], dtype=np.int64))
    return (
        [np.array(column, dtype=np.int64)[order] for column in columns[: len(numbers)]],
        [Words.of(column)[order] for column in columns[len(numbers) :]],
    )


def _state_columns(dimension: Dimension, items: Ints) -> tuple[list[Mask], Words]:
    """Whether each item is begun, answered, out of turn and excluded, and why it was chosen."""
    project, excluded = dimension.project, Q(gold_source=Source.EXCLUDED)
    begun = Q(label_count__gt=0) | ~Q(gold="") | (excluded & ~Q(chosen=""))
    # An item that is queued again has had its labels once.
    answered = ~Q(gold="") | ~Q(state=ItemState.State.WAITING) | Q(label_count__gte=project.overlap) | excluded
    flags = map(flag, (begun, answered, _out_of_turn(project), excluded))
    item_ids, reasons, *columns = read_columns(dimension.states.all(), "item", "chosen", *flags)
    # An untouched item has no state, and takes the blank one that is put last.
    state_of = np.full(len(items), len(item_ids))
    rows, present = _rows_of(item_ids, items)
    state_of[rows[present]] = np.flatnonzero(present)
    return [np.array([*column, 0], dtype=bool)[state_of] for column in columns], Words.of([*reasons, ""])[state_of]


def _read(dimension: Dimension) -> ChoiceRecord:
    project = dimension.project
    numbers, words = _item_columns(project)
    (is_begun, is_answered, is_out_of_turn, is_excluded), reasons = _state_columns(dimension, numbers[0])
    kept = is_begun | ~is_excluded
    items, imports, cohort, place, priority, drawn = (column[kept] for column in numbers)
    is_begun, is_answered, is_out_of_turn = is_begun[kept], is_answered[kept], is_out_of_turn[kept]
    reasons, picked, strata, splits, audiences = (column[kept] for column in (reasons, *words))

    undrawn, by_hand = picked.among([Chosen.UNDRAWN]), reasons.among(BY_HAND)
    from_file = reasons.among(FROM_A_FILE) & is_begun & ~undrawn
    declared = from_file & (project.sampling == Project.Sampling.RANDOM)
    later = reasons.among([Chosen.ADDED_LATER]) & ~declared
    selection = Selection(
        batch=imports * (cohort.max(initial=0) + 1) + cohort,
        audience=audiences.numbered_by(str),
        frame=_frames(project, items, imports, splits),
        draw=strata.numbered_by(draw_of),
        stratum=strata.numbered_by(str),
        place=place,
        begun=is_begun,
        answered=is_answered,
        queued=reasons.among([Chosen.QUEUE]),
        drawn=(drawn > 0) | reasons.among([Chosen.SAMPLE]),
        sample=priority,
        declared=declared,
        given=from_file & ~declared & ~later | undrawn,
        picked=by_hand & ~undrawn | later,
        picked_first=picked.among([Chosen.PICKED_FIRST]) | reasons.among([Chosen.PICKED_FIRST]),
    )
    test_set = selection.given & reasons.among([Chosen.IMPORTED]) | _declared_a_test_set(project, selection) | undrawn
    incomplete = from_file & ~is_answered
    being_completed = incomplete & (incomplete.any() and _people_complete_a_file(dimension))
    selection = replace(selection, queued=selection.queued & ~is_out_of_turn, picked=selection.picked | is_out_of_turn)
    return ChoiceRecord(items, selection, test_set, being_completed, surplus=undrawn & by_hand)


def _frames(project: Project, items: Ints, imports: Ints, splits: Words) -> Ints:
    """A number for each set of samples that could have drawn an item, and 0 where none could."""
    frames = np.zeros(len(items), dtype=np.int64)
    spans = project.samples.order_by().values_list("source_import", "last_import", "split", "last_item").distinct()
    for first, last, split, last_item in sorted(spans, key=str):
        inside = items <= last_item
        if first:
            inside &= (imports >= first) & (imports <= (last or first))
        if split:
            inside &= splits.among([split])
        frames[inside] += frames.max() + 1
        frames = numbered(np.append(frames, 0))[1][:-1]
    return frames


def _declared_a_test_set(project: Project, items: Selection) -> Mask:
    """Where the labelled items are said to be balanced or planted, the batches that were labelled whole are those."""
    if project.sampling not in (Project.Sampling.BALANCED, Project.Sampling.PICKED):
        return np.zeros(len(items.batch), dtype=bool)
    output = ~items.begun | items.drawn | items.picked
    return np.isin(items.batch, items.batch[output], invert=True)
