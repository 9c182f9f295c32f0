"""What is wrong with a file, gathered so that one attempt shows several things to fix."""

from labeller.errors import Refusal
from labeller.files.table import quoted

SHOWN = 8


class BadCell(Exception):
    """One row's fault. Rows that share a `message` are reported once."""

    def __init__(self, column: str, message: str) -> None:
        self.column, self.message = column, message


class Problems:
    def __init__(self) -> None:
        self._rows: dict[tuple[str, str], list[int]] = {}
        self._count = 0

    def __bool__(self) -> bool:
        return bool(self._rows)

    def add(self, number: int, column: str, message: str) -> None:
        """Note a problem, and stop reading once there are enough to be getting on with."""
        self._rows.setdefault((column, message), []).append(number)
        self._count += 1
        if len(self._rows) >= SHOWN or self._count >= 5000:
            raise self.refusal("There may be more after these.")

    def check(self) -> None:
        if self:
            raise self.refusal()

    def refusal(self, last: str = "") -> Refusal:
        lines = []
        for (column, message), rows in sorted(self._rows.items(), key=lambda problem: problem[1][0]):
            more = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
            place = f", column {quoted(column)}" if column else ""
            lines.append(f"Row {rows[0]}{more}{place}: {message}")
        return Refusal("\n".join([*lines, last] if last else lines))
