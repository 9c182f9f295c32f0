"""Reading a run into aligned arrays: the one way from calls and gold to the codes that `metrics` takes.

It loads numpy, so import it inside the function that needs it. Call it outside any transaction.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import count, repeat
from typing import Any

import numpy as np
from django.db.models import QuerySet

from judging.models import Call, JudgeVersion, Run, RunOnDimension
from judging.models.runs import Pin
from judging.results.evaluations import stored_runs
from judging.results.holdout import count_holdout_evaluation
from judging.results.verdicts import CodedCalls, decode, encode
from judging.results.votes import read_votes
from labeller.agreement.criteria import checklists_of
from labeller.db.columns import Packed, read_columns, read_packed, unpacked
from labeller.db.together import for_each, shared
from labeller.db.words import Words
from labeller.gold import entries_at, in_conflict
from labeller.items.basis import basis_at
from labeller.items.splits import HOLDOUT, chosen_split
from labeller.models import Source
from labeller.models.projects import Dimension
from labeller.scale import Scale
from metrics import codes
from metrics.arrays import Floats, Ints, Mask, answered, numbered
from metrics.bias.position import read_in_both
from metrics.changes.difference import KappaDifference, kappa_difference
from metrics.checklists.agreement import Ticks
from metrics.checklists.criteria import Checklists
from metrics.checklists.values import partly_unread
from metrics.figure import Figure
from metrics.kappa import agreement, kappa
from metrics.looks import USUAL_TAIL
from metrics.sampling.design import Design
from metrics.verdicts.checklists import checklist_difference
from metrics.verdicts.outcomes import combine_orders

# Their items are chosen without regard to which are labelled.
UNWEIGHTED = (Run.Purpose.PROBE, Run.Purpose.SCORING)
MADE = ("item", "order", "outcome")


@dataclass(frozen=True, eq=False)
class Outcomes:
    """One row for each item of a run, in order of primary key. Verdicts are in stored A/B terms.

    A single answer's verdict is in `ab`. An order that was never asked for is MISSING. A call that is still to be
    made counts as FAILED, so that statistics leave it out, and its item is marked in `pending`. For a panel, `ab`
    and `ba` are its vote in each order alone, and `outcome` does not follow from them: see `judging.results.votes`.
    """

    run: RunOnDimension
    scale: Scale
    gold_version: int
    items: Ints
    ab: Ints
    ba: Ints
    outcome: Ints
    pending: Mask
    gold: Ints
    groups: Design
    length_a: Ints
    length_b: Ints
    split: str = ""
    restored: Mapping[int, str] | None = None
    # With these, each code is that of a value on its item's checklist.
    checklists: Checklists | None = None

    def __len__(self) -> int:
        return len(self.items)

    @property
    def coded(self) -> codes.CodedScale:
        return self.scale.coded

    @property
    def scored(self) -> Mask:
        """The rows that have both gold and a reply."""
        return (self.gold >= 0) & answered(self.outcome)

    @property
    def differs(self) -> Mask:
        """The disagreements with gold, inconsistent and invalid outcomes included."""
        return self.scored & np.not_equal(self.outcome, self.gold)

    @property
    def waiting(self) -> Mask:
        """The rows whose outcome is still to come. One invalid reply settles a pair without its other reply."""
        return self.pending & np.equal(self.outcome, codes.FAILED)

    @property
    def flipped(self) -> Mask:
        """The rows whose verdict changed with the order. A panel can be inconsistent without that."""
        return read_in_both(self.ab, self.ba) & np.not_equal(self.ab, self.ba)

    @property
    def one_order(self) -> Mask:
        """The pairs that were put to the judge in one order only."""
        unasked: Mask = (self.ab == codes.MISSING) | (self.ba == codes.MISSING)
        return unasked & self.scale.is_pair

    @property
    def tells_of_holdout(self) -> bool:
        """Whether showing these is a hold-out evaluation."""
        return self.split == HOLDOUT and bool(answered(self.outcome).any())

    @property
    def unreadable(self) -> Mask:
        """The rows with an invalid reply, or on a checklist with an invalid part of one."""
        invalid: Mask = self.outcome == codes.INVALID
        return invalid | partly_unread(self.outcome) if self.checklists else invalid

    def ticks(self, verdicts: Ints | None = None) -> Ticks:
        """A checklist's gold beside this run's outcomes, or other `verdicts` on its items, criterion by criterion."""
        assert self.checklists
        return Ticks.of(self.checklists, self.items, self.gold, self._or_own(verdicts), self.groups)

    def kappa(self, verdicts: Ints | None = None, *, tail: float = USUAL_TAIL) -> Figure:
        """Against gold, on any kind of scale: of this run's outcomes, or of other `verdicts` on its items."""
        if self.checklists:
            return self.ticks(verdicts).kappa(tail)
        return kappa(self.gold, self._or_own(verdicts), self.coded, groups=self.groups, tail=tail)

    def agreement(self) -> Figure:
        return self.ticks().agreement() if self.checklists else agreement(self.gold, self.outcome, groups=self.groups)

    def kappa_difference(self, new: Ints, old: Ints) -> KappaDifference:
        """Of two sets of verdicts on these items."""
        if self.checklists:
            return checklist_difference(self.checklists, self.items, self.gold, (new, old), self.groups)
        return kappa_difference(self.gold, new, old, self.coded, groups=self.groups)

    def misses(self, verdicts: Ints) -> Floats:
        """How much of each row's gold these verdicts get wrong. It means something only where there are both."""
        if self.checklists:
            return self.checklists.misses(self.items, self.gold, verdicts)
        return np.not_equal(verdicts, self.gold).astype(np.float64)

    def _or_own(self, verdicts: Ints | None) -> Ints:
        return self.outcome if verdicts is None else verdicts

    def of_run(self, run: Run) -> "Outcomes":
        """Another run, on the same dimension, the same split and the same reading of gold."""
        dimension = self.run.dimension
        version = None if self.gold_version == dimension.gold_version else self.gold_version
        return read_outcomes(run.on(dimension), gold_version=version, split=self.split, restored=self.restored)

    def word(self, code: int) -> str:
        """The label or outcome that a code stands for; empty for MISSING."""
        return decode(self.scale, code)

    def among(self, item_ids: Iterable[int]) -> Mask:
        return np.isin(self.items, np.fromiter(item_ids, dtype=np.int64))

    def where(self, keep: Mask | Ints) -> "Outcomes":
        columns: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(self)}
        filtered: dict[str, Any] = {name: rows[keep] for name, rows in columns.items() if isinstance(rows, np.ndarray)}
        return replace(self, **filtered)

    def outcome_on(self, items: Ints) -> Ints:
        """This run's outcomes laid out like another's `items`, MISSING where it has none."""
        result = np.full(len(items), codes.MISSING)
        _, own_rows, their_rows = np.intersect1d(self.items, items, assume_unique=True, return_indices=True)
        result[their_rows] = self.outcome[own_rows]
        return result


def plain_calls(run: RunOnDimension) -> QuerySet[Call]:
    """The calls that make a run's outcomes: not a probe's repeats or altered items."""
    return run.verdicts.filter(repeat=0, variant="")


def unresolved_among(outcomes: Outcomes) -> Mask:
    """The annotators' conflicts that lack gold in this reading of it."""
    dimension = outcomes.run.dimension
    return outcomes.among(dimension.items.filter(in_conflict(dimension)).values_list("pk", flat=True)) & (
        outcomes.gold < 0
    )


def read_outcomes(
    run: RunOnDimension,
    *,
    gold_version: int | None = None,
    split: str = "",
    restored: Mapping[int, str] | None = None,
    calls: QuerySet[Call] | None = None,
) -> Outcomes:
    """A run against current gold, or gold as of a version, on all its items or on one split's.

    Excluded and redacted items are left out, and so are the judge's few-shot examples, whose answers it was given.
    `restored` gives some items, by primary key, the gold that they once had, even if they were excluded since.
    `calls` stand in for the run's own. Where several are of one item in one order, the last counts.
    """
    dimension, scale = run.dimension, run.scale
    made = coded_calls(run) if calls is None else _calls_standing_in(run, calls)
    every_item = _item_columns(dimension, split, gold_version)
    checklists = checklists_of(made.items) if scale.checklist else None
    rows = every_item.restoring(restored or {}, scale).counted(run, checklists.items if checklists else made.items)
    items, groups = rows.items, rows.groups
    if run.purpose not in UNWEIGHTED:
        basis = basis_at(dimension, gold_version)
        if every_item.has_gold_beyond(run, made.items):
            basis = basis.as_of(run.created_at, keeping=tuple(made.items.tolist()))
        groups = basis.design(items, groups)
    verdicts, pending = made.laid_out(items)
    outcome = combine_orders(verdicts[0], verdicts[1])
    if run.version.members and scale.is_pair:
        member_calls = None if calls is None else Call.objects.filter(run__parent__in=calls.order_by().values("run"))
        votes = read_votes(run, items, member_calls)
        verdicts = np.where(pending, codes.FAILED, votes.by_order)
    return Outcomes(
        run=run,
        scale=scale,
        gold_version=dimension.gold_version if gold_version is None else gold_version,
        items=items,
        ab=verdicts[0],
        ba=verdicts[1],
        outcome=outcome,
        pending=pending,
        gold=rows.gold,
        groups=groups,
        length_a=rows.length_a,
        length_b=rows.length_b,
        split=split,
        restored=restored,
        checklists=checklists,
    )


def stored_outcomes(version: JudgeVersion, pins: Sequence[Pin], dimension: Dimension, items: Ints) -> Ints:
    """What a judge's own runs say of these items."""
    outcomes = np.full(len(items), codes.MISSING)
    for run in stored_runs(version, pins, dimension):
        if answered(outcomes).all():
            break
        outcomes = np.where(answered(outcomes), outcomes, read_outcomes(run).outcome_on(items))
    return outcomes


def shown_split(run: Run, requested: str = "") -> str:
    """The split that a person is shown of a run: dev, if there is a hold-out, unless they or the run name one."""
    return chosen_split(run.project, requested or run.split)


def read_to_show(run: RunOnDimension, *, gold_version: int | None = None) -> Outcomes:
    """`read_outcomes` for a caller that is certain to show them, so a hold-out evaluation counts at once."""
    outcomes = read_outcomes(run, gold_version=gold_version, split=shown_split(run))
    if outcomes.tells_of_holdout:
        count_holdout_evaluation(run)
    return outcomes


@for_each
def _packed_calls(runs: Sequence[RunOnDimension]) -> dict[int, Packed]:
    return dict(zip((run.pk for run in runs), read_packed(list(map(plain_calls, runs)), *MADE), strict=True))


@shared
def coded_calls(run: RunOnDimension) -> CodedCalls:
    """The run's `plain_calls`."""
    return CodedCalls.of_columns(unpacked(_packed_calls(run)), run.scale)


def _calls_standing_in(run: RunOnDimension, calls: QuerySet[Call]) -> CodedCalls:
    newest = {call[:2]: call for call in calls.filter(dimension=run.dimension).values_list(*MADE)}
    return CodedCalls.of_rows(newest.values(), run.scale)


@dataclass(frozen=True, eq=False)
class _ItemColumns:
    """Items in order of primary key, under one reading of gold."""

    items: Ints
    gold: Ints
    has_gold: Mask
    excluded: Mask
    groups: Ints
    length_a: Ints
    length_b: Ints

    def where(self, keep: Mask | Ints) -> "_ItemColumns":
        return _ItemColumns(*(getattr(self, field.name)[keep] for field in fields(self)))

    def has_gold_beyond(self, run: Run, judged: Ints) -> bool:
        """Whether some have gold and the run was not asked about them, as when labelling has gone on."""
        unjudged = self.items[self.has_gold & ~np.isin(self.items, judged)]
        return not np.isin(unjudged, run.version.example_item_ids).all()

    def restoring(self, restored: Mapping[int, str], scale: Scale) -> "_ItemColumns":
        is_restored, gold = np.isin(self.items, list(restored)), self.gold.copy()
        gold[is_restored] = encode(scale, (restored[pk] for pk in self.items[is_restored].tolist()))
        return replace(self, gold=gold, excluded=self.excluded & ~is_restored)

    def counted(self, run: Run, judged: Ints) -> "_ItemColumns":
        """Those that count for the run, with their groups numbered in the order in which they first come."""
        keep = np.isin(self.items, judged) & ~np.isin(self.items, run.version.example_item_ids) & ~self.excluded
        rows = self.where(keep)
        _, first_rows, group = np.unique(rows.groups, return_index=True, return_inverse=True)
        return replace(rows, groups=numbered(first_rows[group])[1])


def items_with_gold(dimension: Dimension, split: str, gold_version: int | None) -> Ints:
    """The regular items of a split, or of all, that have gold now or had it at a version. None is redacted."""
    columns = _item_columns(dimension, split, gold_version)
    return columns.items[columns.has_gold]


@shared
def _item_columns(dimension: Dimension, split: str, gold_version: int | None) -> _ItemColumns:
    items = dimension.regular_items.filter(redacted=False)
    pks, gold, sources, groups, *lengths = read_columns(
        items.filter(split=split) if split else items, "pk", "gold", "gold_source", "group", "length_a", "length_b"
    )
    if gold_version is not None:
        entered, values, how = read_columns(entries_at(dimension, gold_version), "item", "value", "source")
        gold = list(map(dict(zip(entered, values, strict=True)).get, pks, repeat("")))
        sources = list(map(dict(zip(entered, how, strict=True)).get, pks, repeat("")))
    group_numbers = np.fromiter(map(dict[str, int]().setdefault, groups, count()), dtype=np.int64)
    has_gold, excluded = np.fromiter(map(bool, gold), dtype=bool), Words.of(sources).among([Source.EXCLUDED])
    ids, length_a, length_b = np.array([pks, *lengths], dtype=np.int64)
    columns = _ItemColumns(ids, encode(dimension.scale, gold), has_gold, excluded, group_numbers, length_a, length_b)
    return columns.where(np.argsort(ids))
