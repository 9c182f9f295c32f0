"""From calls to the codes that `metrics` takes, with a row for each order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from labeller.content.checklists import is_ticks
from labeller.scale import BA, FAILED, INCONSISTENT, INVALID, Scale
from metrics import codes
from metrics.arrays import Ints, Mask
from metrics.checklists.values import code_of, value_of


def outcome_codes(scale: Scale) -> dict[str, int]:
    """Each label's code, then those of the outcomes that are not labels. A checklist's values are too many to list."""
    labels = {} if scale.checklist else {label: code for code, label in enumerate(scale.labels)}
    return labels | {INCONSISTENT: codes.INCONSISTENT, INVALID: codes.INVALID, FAILED: codes.FAILED}


def encode(scale: Scale, words: Iterable[str]) -> Ints:
    """Labels or outcomes as codes. Anything else, such as the empty gold of an item without any, is MISSING."""
    if scale.checklist:
        others = outcome_codes(scale)
        coded = (code_of(word) if is_ticks(word) else others.get(word, codes.MISSING) for word in words)
        return np.fromiter(coded, dtype=np.int64)
    return np.fromiter(map(outcome_codes(scale).get, words, repeat(codes.MISSING)), dtype=np.int64)


def decode(scale: Scale, code: int) -> str:
    """The label or outcome that a code stands for; empty for MISSING."""
    if scale.checklist and code >= 0:
        return value_of(code)
    return next((word for word, word_code in outcome_codes(scale).items() if word_code == code), "")


def verdicts_on(item_ids: Sequence[int], calls: Iterable[tuple[int, str, str]], scale: Scale) -> tuple[Ints, Mask]:
    """From each call's item, order and outcome: a row of verdicts for each order, and the items still pending."""
    return CodedCalls.of_rows(calls, scale).laid_out(np.array(item_ids, dtype=np.int64))


@dataclass(frozen=True, eq=False)
class CodedCalls:
    """Each call's item, its side (1 for the order BA, or else 0), and its outcome's code."""

    items: Ints
    sides: Ints
    outcomes: Ints

    @classmethod
    def of_columns(cls, columns: Sequence[Sequence[Any]], scale: Scale) -> "CodedCalls":
        items, orders, outcomes = columns
        sides = np.fromiter(map(BA.__eq__, orders), dtype=np.int64)
        return cls(np.array(items, dtype=np.int64), sides, encode(scale, outcomes))

    @classmethod
    def of_rows(cls, calls: Iterable[tuple[int, str, str]], scale: Scale) -> "CodedCalls":
        return cls.of_columns(list(zip(*calls, strict=True)) or [(), (), ()], scale)

    def laid_out(self, items: Ints) -> tuple[Ints, Mask]:
        """A row of verdicts on these items for each order, and the items still pending."""
        in_items, ranking = np.isin(self.items, items), np.argsort(items)
        row = ranking[np.searchsorted(items, self.items[in_items], sorter=ranking)]
        outcomes = self.outcomes[in_items]
        verdicts, pending = np.full((2, len(items)), codes.MISSING), np.zeros(len(items), dtype=bool)
        verdicts[self.sides[in_items], row] = np.where(outcomes == codes.MISSING, codes.FAILED, outcomes)
        pending[row[outcomes == codes.MISSING]] = True
        return verdicts, pending
