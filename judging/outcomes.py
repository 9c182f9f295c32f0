"""Reading a run into aligned arrays: the one way from calls and gold to the codes that `metrics` takes.

It loads numpy, so import it inside the function that needs it. Call it outside any transaction.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from django.db.models import QuerySet

from judging.holdout import count_look
from judging.models import FAILED, INVALID, Call, Run
from labeller.gold import disputed, entries_at
from labeller.models import Item, Source
from labeller.scale import BA, Scale
from labeller.splits import HOLDOUT, chosen_split
from metrics import codes
from metrics.arrays import Ints, Mask, answered
from metrics.outcomes import combine_orders
from metrics.position import read_in_both

INCONSISTENT = "inconsistent"


def outcome_codes(scale: Scale) -> dict[str, int]:
    """Each label's code, then those of the outcomes that are not labels."""
    labels = {label: code for code, label in enumerate(scale.labels)}
    return labels | {INCONSISTENT: codes.INCONSISTENT, INVALID: codes.INVALID, FAILED: codes.FAILED}


def encode(scale: Scale, words: Iterable[str]) -> Ints:
    """Labels or outcomes as codes. Anything else, such as the empty gold of an item without any, is MISSING."""
    known = outcome_codes(scale)
    return np.fromiter((known.get(word, codes.MISSING) for word in words), dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """One row for each item of a run, in order of primary key. Verdicts are in stored A/B terms.

    A single answer's verdict is in `ab`. An order that was never asked for is MISSING. A call that is still to be
    made counts as FAILED, so that statistics leave it out, and its item is marked in `pending`. For a panel, `ab`
    and `ba` are its vote in each order alone, and `outcome` does not follow from them: see `judging.joint.votes`.
    """

    run: Run
    scale: Scale
    gold_version: int
    items: Ints
    ab: Ints
    ba: Ints
    outcome: Ints
    pending: Mask
    gold: Ints
    groups: Ints
    length_a: Ints
    length_b: Ints
    split: str = ""

    def __len__(self) -> int:
        return len(self.items)

    @property
    def coded(self) -> codes.Scale:
        return codes.Scale(len(self.scale.labels), self.scale.ordinal)

    @property
    def scored(self) -> Mask:
        """Where there is both gold and a reply."""
        return (self.gold >= 0) & answered(self.outcome)

    @property
    def differs(self) -> Mask:
        """The disagreements with gold, inconsistent and invalid outcomes included."""
        return self.scored & np.not_equal(self.outcome, self.gold)

    @property
    def waiting(self) -> Mask:
        """Where the outcome is still to come. One invalid reply settles it without the other."""
        return self.pending & np.equal(self.outcome, codes.FAILED)

    @property
    def flipped(self) -> Mask:
        """Where the verdict changed with the order. A panel can be inconsistent without that."""
        return read_in_both(self.ab, self.ba) & np.not_equal(self.ab, self.ba)

    @property
    def one_order(self) -> Mask:
        """The pairs that were put to the judge in one order only."""
        unasked: Mask = (self.ab == codes.MISSING) | (self.ba == codes.MISSING)
        return unasked & self.scale.is_pair

    def word(self, code: int) -> str:
        """The label or outcome that a code stands for; empty for MISSING."""
        return next((word for word, known in outcome_codes(self.scale).items() if known == code), "")

    def among(self, item_ids: Iterable[int]) -> Mask:
        return np.isin(self.items, np.fromiter(item_ids, dtype=np.int64))

    def where(self, keep: Mask | Ints) -> "Outcomes":
        columns: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(self)}
        kept: dict[str, Any] = {name: rows[keep] for name, rows in columns.items() if isinstance(rows, np.ndarray)}
        return replace(self, **kept)

    def outcome_on(self, items: Ints) -> Ints:
        """This run's outcomes laid out like another's `items`, MISSING where it has none."""
        result = np.full(len(items), codes.MISSING)
        _, mine, theirs = np.intersect1d(self.items, items, assume_unique=True, return_indices=True)
        result[theirs] = self.outcome[mine]
        return result


def plain_calls(run: Run) -> QuerySet[Call]:
    """The calls that make a run's outcomes: not a probe's repeats or altered items."""
    return run.calls.filter(repeat=0, variant="")


def unresolved_among(outcomes: Outcomes) -> Mask:
    """The annotators' conflicts that lack gold in this reading of it."""
    project = outcomes.run.project
    return outcomes.among(project.items.filter(disputed(project)).values_list("pk", flat=True)) & (outcomes.gold < 0)


def read_outcomes(
    run: Run,
    *,
    gold_version: int | None = None,
    split: str = "",
    restored: Mapping[int, str] | None = None,
    calls: QuerySet[Call] | None = None,
) -> Outcomes:
    """A run against current gold, or gold as of a version, on all its items or on one split's.

    Excluded and redacted items are left out, and so are the judge's worked examples, whose answers it was given.
    `restored` gives some items, by primary key, the gold that they once had, even if they were excluded since.
    `calls` stand in for the run's own. Where several are of one item in one order, the last counts.
    """
    project, scale = run.project, run.project.scale
    found = (plain_calls(run) if calls is None else calls).values_list("item", "order", "outcome")
    made = list(found) if calls is None else list({call[:2]: call for call in found}.values())
    rows = _item_rows(run, {call[0] for call in made}, gold_version, split, restored or {})
    item_ids, gold, groups, length_a, length_b = zip(*rows, strict=True) if rows else ((),) * 5
    verdicts, pending = verdicts_on(item_ids, made, scale)
    outcome = combine_orders(verdicts[0], verdicts[1])
    if run.version.member_ids and scale.is_pair:
        from judging.joint.votes import read_votes

        verdicts = np.where(pending, codes.FAILED, read_votes(run, np.array(item_ids, dtype=np.int64)).by_order)
    numbers: dict[str, int] = {}
    return Outcomes(
        run=run,
        scale=scale,
        gold_version=project.gold_version if gold_version is None else gold_version,
        items=np.array(item_ids, dtype=np.int64),
        ab=verdicts[0],
        ba=verdicts[1],
        outcome=outcome,
        pending=pending,
        gold=encode(scale, gold),
        groups=np.array([numbers.setdefault(group, len(numbers)) for group in groups], dtype=np.int64),
        length_a=np.array(length_a, dtype=np.int64),
        length_b=np.array(length_b, dtype=np.int64),
        split=split,
    )


def read_to_show(run: Run, *, gold_version: int | None = None, split: str = "") -> Outcomes:
    """`read_outcomes` for whatever a person will see: dev unless told otherwise, and a look at the hold-out counts."""
    outcomes = read_outcomes(run, gold_version=gold_version, split=chosen_split(run.project, split or run.split))
    if outcomes.split == HOLDOUT and answered(outcomes.outcome).any():
        count_look(run)
    return outcomes


def verdicts_on(item_ids: Sequence[int], calls: Iterable[tuple[int, str, str]], scale: Scale) -> tuple[Ints, Mask]:
    """From each call's item, order and outcome: a row of verdicts for each order, and the items still pending."""
    row_of = {item: row for row, item in enumerate(item_ids)}
    made = [call for call in calls if call[0] in row_of]
    row = np.array([row_of[call[0]] for call in made], dtype=np.int64)
    side = np.array([call[1] == BA for call in made], dtype=np.int64)
    said = encode(scale, (call[2] for call in made))
    verdicts, pending = np.full((2, len(item_ids)), codes.MISSING), np.zeros(len(item_ids), dtype=bool)
    verdicts[side, row] = np.where(said == codes.MISSING, codes.FAILED, said)
    pending[row[said == codes.MISSING]] = True
    return verdicts, pending


def _item_rows(
    run: Run, judged: set[int], gold_version: int | None, split: str, restored: Mapping[int, str]
) -> list[tuple[int, str, str, int, int]]:
    items = Item.objects.filter(project=run.project_id, redacted=False).order_by("pk")
    rows = (items.filter(split=split) if split else items).values_list(
        "pk", "gold", "gold_source", "group", "length_a", "length_b"
    )
    judged = judged.difference(run.version.example_item_ids)
    then = None
    if gold_version is not None:
        entries = entries_at(run.project, gold_version).values_list("item", "value", "source")
        then = {item: (value, source) for item, value, source in entries}
    kept = []
    for pk, current, current_source, group, length_a, length_b in rows:
        gold, source = (current, current_source) if then is None else then.get(pk, ("", ""))
        if pk in judged and (source != Source.EXCLUDED or pk in restored):
            kept.append((pk, restored.get(pk, gold), group, length_a, length_b))
    return kept
