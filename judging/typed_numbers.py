"""Reading a number as someone types it."""

import math


def read_number(text: str) -> float:
    """30%, 0.3 and 0,3 are one number. Anything that is none is NaN, which lies in no range."""
    return round(read_score(text), 8)


def read_score(text: str) -> float:
    """The same with every digit kept, since scores may differ only in their last."""
    typed = text.strip().replace("−", "-").replace(",", ".")
    try:
        number = float(typed.removesuffix("%")) / (100 if typed.endswith("%") else 1)
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan
