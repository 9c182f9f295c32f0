"""Whether a kappa has been shown to reach a threshold."""

import math
from typing import Literal

from metrics.figure import Figure

MARGIN = 0.10

Decision = Literal["pass", "fail", "inconclusive"]


def decide(figure: Figure, threshold: float) -> Decision:
    """An estimate that misses fails. One that reaches passes if its interval starts above the threshold less 0.10."""
    if figure.value is None or figure.low is None:
        return "inconclusive"
    if figure.value < threshold:
        return "fail"
    return "pass" if figure.low > round(threshold - MARGIN, 12) else "inconclusive"


def items_to_settle(figure: Figure, threshold: float) -> int:
    """About how many more items like these would turn an inconclusive estimate into a pass. Otherwise 0."""
    if figure.value is None or figure.low is None or decide(figure, threshold) != "inconclusive":
        return 0
    shrink = (figure.value - figure.low) / (figure.value - threshold + MARGIN)
    return max(1, math.ceil(figure.n * shrink**2) - figure.n)
