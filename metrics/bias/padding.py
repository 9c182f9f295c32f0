"""Whether a useless sentence added to an answer sways the verdict."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from metrics.figure import Figure
from metrics.rates import grouped_sign_test, share


@dataclass(frozen=True)
class Pull:
    """``toward`` and ``away`` count calls. ``share`` is toward over both: a half for a judge that is only noisy.

    ``p_value`` is the sign test between the groups that moved toward on balance and those that moved away, since the
    calls on one item share their luck. It is None when no group moved.
    """

    toward: int
    away: int
    share: Figure
    p_value: float | None


def padding_pull(before: ArrayLike, after: ArrayLike, *, groups: ArrayLike | None = None) -> Pull:
    """From how well each call rated an answer before and after it was padded: higher is better, NaN is no verdict."""
    change = np.asarray(after, dtype=float) - np.asarray(before, dtype=float)
    toward, away = change > 0, change < 0
    return Pull(
        toward=int(toward.sum()),
        away=int(away.sum()),
        share=share(toward, among=toward | away, groups=groups, undefined="No verdict moved either way."),
        p_value=grouped_sign_test(toward, away, groups=groups),
    )
