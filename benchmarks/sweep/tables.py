"""The slowest subjects, and those that grow most, as Markdown."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from benchmarks.sweep.sizes import FACTOR, USUAL

AIM_SECONDS = 0.2
# Growth from or to less than this is mostly noise.
NOTICEABLE_SECONDS = 0.05


@dataclass
class SweepTables:
    """`results` has each site's timings by title, and `measure` is "clock" or "processor"."""

    results: dict[str, dict[str, Any]]
    measure: str
    rows: int

    @property
    def failures(self) -> list[str]:
        return [
            f"{title}, on the site {axis}: {outcome}"
            for axis, site in self.results.items()
            for title, outcome in site.items()
            if isinstance(outcome, str)
        ]

    def lines(self) -> Iterator[str]:
        for kind in ("page", "operation", "command"):
            yield from self._slowest(kind)
        if USUAL in self.results:
            for axis in self.results:
                if axis != USUAL:
                    yield from self._growth(axis)
        if "items" in self.results:
            yield from self._misses()

    def _seconds(self, axis: str) -> dict[str, list[float]]:
        timed = {title: timings for title, timings in self.results[axis].items() if not isinstance(timings, str)}
        return {title: [timing[self.measure] for timing in timings] for title, timings in timed.items()}

    def _slowest(self, kind: str) -> Iterator[str]:
        sites = [self._seconds(axis) for axis in self.results]
        titles = {title for site in sites for title in site if title.startswith(kind)}
        if not titles:
            return
        yield from _heading(f"The slowest {kind}s, in ms: first use; second", ["", *self.results])
        for title in sorted(titles, key=lambda title: -max(site.get(title, [0])[0] for site in sites))[: self.rows]:
            yield _row([title.removeprefix(kind).strip(), *(_milliseconds(site.get(title, [])) for site in sites)])

    def _growth(self, axis: str) -> Iterator[str]:
        usual, larger = self._seconds(USUAL), self._seconds(axis)
        ratios = {
            title: seconds[0] / usual[title][0]
            for title, seconds in larger.items()
            if title in usual and seconds[0] > NOTICEABLE_SECONDS
        }
        columns = ["", "Usual, ms", "Larger, ms", "Ratio", "Queries"]
        yield from _heading(f"What grows most with {FACTOR} times the {axis}, at first use", columns)
        for title in sorted(ratios, key=lambda title: -ratios[title])[: self.rows]:
            times = [_milliseconds(site[title][:1]) for site in (usual, larger)]
            queries = " to ".join(str(self.results[name][title][0]["queries"]) for name in (USUAL, axis))
            yield _row([title, *times, f"{ratios[title]:.1f}", queries])

    def _misses(self) -> Iterator[str]:
        opened = {title: both for title, both in self._seconds("items").items() if len(both) == 2}
        if not opened:
            return
        missed = {title: both for title, both in opened.items() if max(both) > AIM_SECONDS}
        summary = f"{len(missed)} of {len(opened)} pages take over {AIM_SECONDS * 1000:.0f} ms to open with more items"
        yield from _heading(summary, ["", "First; again, ms"])
        for title in sorted(missed, key=lambda title: -missed[title][0]):
            yield _row([title, _milliseconds(missed[title])])


def _heading(title: str, columns: list[str]) -> list[str]:
    return [f"\n## {title}\n", _row(columns), "|---" * len(columns) + "|"]


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _milliseconds(seconds: list[float]) -> str:
    return "; ".join(f"{1000 * each:,.0f}" for each in seconds) or "–"
