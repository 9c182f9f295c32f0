"""Reading a number as someone types it."""

import math


def read_number(text: str) -> float:
    """30%, 0.3 and 0,3 are one number. Anything that is none is NaN, which lies in no range."""
    typed = text.strip().replace("−", "-").replace(",", ".")
    try:
        return round(float(typed.removesuffix("%")) / (100 if typed.endswith("%") else 1), 8)
    except ValueError:
        return math.nan
