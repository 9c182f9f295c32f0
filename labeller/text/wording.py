"""How numbers are written, the same on a page and in the terminal, and what a page leaves out of a message."""

from collections.abc import Callable

from metrics.figure import Figure

UNDEFINED = "–"


def decimal(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:z.2f}".replace("-", "−")


def signed(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:+z.2f}".replace("-", "−")


def percent(value: float | None) -> str:
    """Whole percents, except that only all is 100% and only none is 0%."""
    if value is None:
        return UNDEFINED
    if 0 < value < 0.005 or 0.995 <= value < 1:
        return "<1%" if value < 0.5 else ">99%"
    return f"{value:z.0%}".replace("-", "−")


STYLES: dict[str, Callable[[float | None], str]] = {"decimal": decimal, "signed": signed, "percent": percent}


def interval(figure: Figure, style: str = "decimal") -> str:
    """The 95% interval, or why the figure is undefined."""
    write = _signed_end if style == "signed" else STYLES[style]
    return figure.undefined or f"{write(figure.low)} to {write(figure.high)}"


def _signed_end(value: float | None) -> str:
    """A verdict goes by the side of 0 on which an interval ends, so rounding must not hide that side."""
    if value is not None and 0.0001 <= abs(value) < 0.005:
        return f"{value:+.1g}".replace("-", "−")
    return signed(value)


def figure_text(figure: Figure, style: str = "decimal") -> str:
    if figure.undefined:
        return f"undefined: {figure.undefined}"
    return f"{STYLES[style](figure.value)} ({interval(figure, style)}, n = {figure.n:,})"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
