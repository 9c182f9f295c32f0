"""Bands of how many times longer one answer of a pair is than the other.

A band holds its lower edge, except that a ratio of exactly `WIDEST_RATIO` is not yet over it.
"""

TRAP_RATIO, WIDE_RATIO, WIDEST_RATIO = 1.3, 2, 4

RATIO_BANDS = (
    f"under {TRAP_RATIO}",
    f"{TRAP_RATIO} to {WIDE_RATIO}",
    f"{WIDE_RATIO} to {WIDEST_RATIO}",
    f"over {WIDEST_RATIO}",
)
