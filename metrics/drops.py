"""Whether a period's rate has fallen below those before it by more than chance would take it."""

import math
from collections.abc import Sequence

from metrics.figure import Figure

# A 95% margin widened to one side's 99.75%. A period has two rates, so noise raises about one alarm in 200 periods.
WIDER = 2.807 / 1.96
SMALLEST_DROP = 0.01


def fall_from(earlier: Sequence[Figure], now: Figure) -> float | None:
    """The mean of the earlier rates, if `now` is clearly under it. Margins add as in Newcombe's method."""
    known = [(one.value, one.value - one.low) for one in earlier if one.value is not None and one.low is not None]
    if not known or now.value is None or now.high is None:
        return None
    before = sum(value for value, _ in known) / len(known)
    margin = math.hypot(now.high - now.value, math.hypot(*(below for _, below in known)) / len(known))
    return before if before - now.value > max(WIDER * margin, SMALLEST_DROP) else None
