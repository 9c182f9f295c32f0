"""Reading a record's number from a link, a form or a command."""

import re


def record_number(text: str) -> int | None:
    """None unless it is plain digits, and few enough for a database to take."""
    return int(text) if re.fullmatch(r"[0-9]{1,15}", text) else None


def import_span(text: str) -> tuple[int, int] | None:
    """The two ends of "4-9"."""
    first, last = map(record_number, text.partition("-")[::2])
    return (first, last) if first and last and first < last else None
