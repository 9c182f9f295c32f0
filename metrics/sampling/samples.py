"""Whether a sample is large and even enough to trust, and how much larger it should be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from metrics.codes import A, B
from metrics.figure import Figure

MIN_ITEMS = 100
MIN_GROUPS = 30
MIN_RAREST = 10
MAX_POSITION_SHARE = 0.7
MIN_AUDIT = 30
DEFAULT_AUDIT = 50


@dataclass(frozen=True)
class SampleWarning:
    kind: Literal["few_items", "few_groups", "rare_label", "one_position"]
    message: str


def labels_needed(figure: Figure, width: float) -> int | None:
    """Items needed in all for an interval ``width`` wide: ``n * (width now / width)^2``, rounded up.

    None when the figure is undefined. Subtract ``figure.n`` for the number still to label.
    """
    if not width > 0:
        raise ValueError("The target width must be above zero.")
    if figure.low is None or figure.high is None:
        return None
    return math.ceil(round(figure.n * ((figure.high - figure.low) / width) ** 2, 6))


def sample_warnings(
    counts: Sequence[int], names: Sequence[str], *, groups: int | None = None, pairs: bool = False, labels: bool = True
) -> list[SampleWarning]:
    """What weakens a sample with ``counts[code]`` items of the label ``names[code]``, in ``groups`` groups.

    A label that nothing has is not rare, since an unused tie or scale point is normal, unless only one is in use.
    Where items have no single ``labels``, as on a checklist, only the sum of the counts matters.
    """
    n = sum(counts)
    if not n:
        return []
    warnings = []
    if n < MIN_ITEMS:
        text = f"There are fewer than {MIN_ITEMS} items ({n}), so the intervals are wide."
        warnings.append(SampleWarning("few_items", text))
    if groups is not None and groups < min(MIN_GROUPS, n):
        text = (
            f"These items come from fewer than {MIN_GROUPS} different questions ({groups}), "
            "so they say less than their number suggests."
        )
        warnings.append(SampleWarning("few_groups", text))
    if not labels:
        return warnings
    named = list(zip(counts, names, strict=True))
    used = [label for label in named if label[0]]
    count, name = min(used if len(used) > 1 else named, key=lambda label: label[0])
    if count < MIN_RAREST:
        text = f"The label {name} is on fewer than {MIN_RAREST} items ({count}), so little is known about it."
        warnings.append(SampleWarning("rare_label", text))
    if pairs:
        warnings.extend(_position_warnings(counts[A], counts[B]))
    return warnings


def _position_warnings(a: int, b: int) -> list[SampleWarning]:
    if max(a, b) <= MAX_POSITION_SHARE * (a + b):
        return []
    text = (
        f"Gold is answer {'A' if a > b else 'B'} on {max(a, b) / (a + b):.0%} of the pairs with a winner, "
        "so in one order a judge that favours that position looks better than it is."
    )
    return [SampleWarning("one_position", text)]


SIGNIFICANT = 0.05
