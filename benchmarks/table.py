"""The results as Markdown. Whatever was not measured shows as a dash, and no ratio is made from it."""

from collections.abc import Iterator
from typing import Any

from benchmarks.far import ROUND_TRIP_MS
from benchmarks.growth import ITEM_BYTES, JUDGES, KEYS
from benchmarks.items import API_LISTS, LISTS
from benchmarks.peers import NAMES
from benchmarks.release import VERSION
from benchmarks.stage import ANNOTATORS, Json

Value = float | None
Row = tuple[str, ...]
HEADINGS = ("Work", *NAMES.values(), "Adjudica", "Result", "Aim", "Met")
NO_PEERS = ("", "")
# Whatever has no aim of its own should be twice as fast as the faster peer.
USUAL_LEAD = 2
FRAME_MS = 1000 / 60


def _at(found: Any, path: str) -> Any:
    for name in path.split("."):
        found = found.get(name) if isinstance(found, dict) else None
    return found


def _ratio(above: Value, below: Value) -> Value:
    return above / below if above and below else None


def _text(value: Value, unit: str) -> str:
    if value is None:
        return "–"
    places = 1 if value >= 10 else 2
    if value >= 100 or unit == "queries":
        places = 0
    return f"{value:,.{places}f} {unit}".replace(" %", "%")


def _held(value: Value, unit: str, aim: float, *, at_most: bool = False) -> Row:
    met = "–"
    if value is not None:
        reached = value <= aim if at_most else value >= aim
        met = "yes" if reached else "**no**"
    return _text(value, unit), f"{'at most' if at_most else 'at least'} {aim:g} {unit}".replace(" %", "%"), met


class Table:
    def __init__(self, results: Json) -> None:
        self.results = results
        self.pairs = {size: f"{count:,}" for size, count in results["pairs"].items()}

    def get(self, path: str, factor: float = 1) -> Value:
        value = _at(self.results, path)
        return None if value is None else value * factor

    def peers(self, size: str, path: str, factor: float = 1) -> list[Value]:
        """Each peer's better annotator."""
        found = [[self.get(f"{peer}-{size}.{path.format(who)}", factor) for who in ANNOTATORS] for peer in NAMES]
        return [min(filter(None, values), default=None) for values in found]

    def save(self, step: str, route: str = "page") -> Value:
        """Our slower annotator."""
        return max(filter(None, (self.get(f"{step}.{route}_{who}.median_ms") for who in ANNOTATORS)), default=None)

    def race(self, title: str, peers: list[Value], ours: Value, unit: str, aim: float, *, rate: bool = False) -> Row:
        """Against the faster peer. With a peer's figure missing there is no telling which that is."""
        fastest = max if rate else min
        best = fastest(peers) if all(peers) else None
        lead = _ratio(ours, best) if rate else _ratio(best, ours)
        shown = [_text(value, unit) for value in peers] + [""] * (len(NAMES) - len(peers))
        return title, *shown, _text(ours, unit), *_held(lead, "× as fast", aim)

    def labelling(self) -> Iterator[Row]:
        for size in ("small", "medium"):
            peers = self.peers(size, "http_{}_annotator.median_ms")
            for route, name in (("page", "the page's request"), ("api", "the API")):
                title = f"Save and get the next, {self.pairs[size]} pairs, {name}"
                yield self.race(title, peers, self.save(f"save-{size}", route), "ms", USUAL_LEAD)
        for step, title in (("large", f"{self.pairs['large']} pairs"), ("late", f"{self.pairs['medium']}, 90% done")):
            ours = self.save(f"save-{step}")
            growth = _held(_ratio(ours, self.save("save-small")), f"× our {self.pairs['small']}", 1.5, at_most=True)
            yield f"Save and get the next, {title}", *NO_PEERS, _text(ours, "ms"), *growth
        for step, size, title, aim in (
            ("browser", "small", "Key press to next item on screen", 8),
            ("browser-far", "far", f"The same, over a round trip of {ROUND_TRIP_MS} ms", 15),
        ):
            peers = self.peers(size, "browser_{}_annotator.cycle.median_ms")
            yield self.race(title, peers, self.get(f"{step}.cycle.median_ms"), "ms", aim)
            p95 = self.get(f"{step}.cycle.p95_ms")
            yield (
                "Its 95th percentile",
                *NO_PEERS,
                _text(p95, "ms"),
                *_held(_ratio(p95, FRAME_MS), "× a frame", 1, at_most=True),
            )
        trace, pair = (self.get(f"browser-traces.{name}.median_ms") for name in ("traces", "pairs"))
        yield (
            "The same, on agent traces",
            *NO_PEERS,
            _text(trace, "ms"),
            *_held(_ratio(trace, pair), "× pairs", 2, at_most=True),
        )
        sizes = [*self.peers("small", "browser_{}_annotator.first_page.bytes", 1e-3)]
        ours = self.get("browser.first_page.bytes", 1e-3)
        yield (
            "Labelling page, empty cache",
            *(_text(size, "kB") for size in [*sizes, ours]),
            *_held(ours, "kB", 150, at_most=True),
        )

    def dimensions(self) -> Iterator[Row]:
        def took(site: str, route: str, step: str = "save-dimensions") -> Value:
            """Half of all saves are an item's first, and half make gold."""
            both = [self.get(f"{step}.{site}_{route}_{who}.median_ms") for who in ("first", "second")]
            return None if None in both else sum(both) / 2

        for route, name in (("page", "the page's request"), ("api", "the API")):
            one, five, release = (took(site, route) for site in ("one", "five", "release"))
            held = _held(_ratio(five, one), "× one", 1.5, at_most=True)
            yield (f"Save five dimensions, {name}", "", "", _text(five, "ms"), *held)
            held = _held(_ratio(one, release), f"× release {VERSION}", 1, at_most=True)
            yield (f"Save one dimension, {name}", "", "", _text(one, "ms"), *held)
            single, checklist = (took(site, route, "save-checklist") for site in ("one", "checklist"))
            held = _held(_ratio(checklist, single), "× one label", 1.5, at_most=True)
            yield (f"Save a checklist of 20, {name}", "", "", _text(checklist, "ms"), *held)

    def moving(self) -> Iterator[Row]:
        potato = _ratio(self.results["pairs"]["medium"], self.get("potato-medium.start_with_import.seconds"))
        peers = [self.get("label-studio-medium.import.rows_per_s"), potato]
        ours = self.get("import-medium.rows_per_s")
        yield self.race(f"Import, {self.pairs['medium']} pairs", peers, ours, "rows/s", USUAL_LEAD, rate=True)
        now, release = (self.get(f"import-release.{name}") for name in ("ours", "release"))
        held = _held(_ratio(now, release), f"× release {VERSION}", 1, at_most=True)
        yield f"Import, {self.results['pairs']['medium'] // 2:,} pairs", *NO_PEERS, _text(now, "s"), *held
        rate, peak = _text(self.get("import-large.rows_per_s"), "rows/s"), self.get("import-large.peak_mb")
        yield f"Import, {self.pairs['large']} pairs", *NO_PEERS, rate, *_held(peak, "MB", 300, at_most=True)
        peers = [self.get("label-studio-small.export_all.seconds")]
        yield self.race(f"Full export, {self.pairs['small']} pairs", peers, self.get("export.items_jsonl"), "s", 30)

    def judging(self) -> Iterator[Row]:
        for step, title in (("run-embedded", "embedded"), ("run-team", "Redis and PostgreSQL")):
            share = f"{step}.share_of_limit"
            held = _held(self.get(share, 100), "% of the limit", 97)
            yield f"Judge run, {title}", *NO_PEERS, _text(self.get(share, 128), "calls/s"), *held
        growth = self.results["pairs"]["medium"] / self.results["pairs"]["small"]
        for page, title in (("agreement", "Agreement page"), ("report", "Judge report")):
            ours, small = (self.get(f"reports-{size}.{page}.seconds") for size in ("medium", "small"))
            held = _held(_ratio(ours, self.get(f"reports-medium.{page}.sql_seconds")), "× bare SQL", 3, at_most=True)
            yield f"{title}, {self.pairs['medium']} items", *NO_PEERS, _text(ours, "s"), *held
            held = _held(_ratio(ours, small), f"× longer at {self.pairs['medium']}", growth, at_most=True)
            yield f"{title}, {self.pairs['small']} items", *NO_PEERS, _text(small, "s"), *held
        first = _text(self.get("reports-medium.overview.seconds"), "s")
        yield f"Overview with its figures, {self.pairs['medium']} items", *NO_PEERS, first, "", "none", ""
        for page, title in (("overview", "Overview"), ("agreement", "Agreement page"), ("report", "Judge report")):
            again = self.get(f"reports-medium.{page}.again_seconds", 1000)
            held = _held(again, "ms", 200, at_most=True)
            yield f"{title} opened again, {self.pairs['medium']} items", *NO_PEERS, _text(again, "ms"), *held

    def busy(self) -> Iterator[Row]:
        titles = {"run-embedded": "a run, embedded", "run-team": "a run, Redis", "upload": "an import, embedded"}
        rate = self.get("spans.spans_per_s")
        yield "Spans received, SQLite", *NO_PEERS, _text(rate, "spans/s"), *_held(rate, "a second", 2000)
        for step, title in (titles | {"spans": "spans, embedded"}).items():
            p95, worst = self.get(f"{step}.during.p95_ms"), self.get(f"{step}.during.max_ms")
            held = _held(_ratio(p95, self.get(f"{step}.idle.p95_ms")), "× idle", 5, at_most=True)
            yield f"Saving during {title}, p95", *NO_PEERS, f"{_text(p95, 'ms')} (worst {_text(worst, 'ms')})", *held

    def flat(self) -> Iterator[Row]:
        for key, (few, many), title, unit, aim in (
            ("queries", JUDGES, "Compare, {} to {} judges", "queries", 1),
            ("report", KEYS, "Report, {} to {} metadata keys", "s", 1.5),
            ("export", ITEM_BYTES, "Export's memory, {:,} to {:,} bytes an item", "MB", 1.5),
        ):
            first, last = (self.get(f"growth.{key}_{size}") for size in (few, many))
            both = f"{_text(first, unit)} to {_text(last, unit)}"
            yield title.format(few, many), *NO_PEERS, both, *_held(_ratio(last, first), "×", aim, at_most=True)
        worst = self.get("publishing.during.max_ms", 1e-3)
        title = f"Longest save while {self.pairs['large']} rows are published"
        yield title, *NO_PEERS, _text(worst, "s"), *_held(worst, "s", 1, at_most=True)

    def lists(self) -> Iterator[Row]:
        for name in (*LISTS, *API_LISTS):
            took = self.get(f"lists.{name}", 1000)
            title = f"List of {self.pairs['large']} items: {name}"
            yield title, *NO_PEERS, _text(took, "ms"), *_held(took, "ms", 300, at_most=True)

    def others(self) -> Iterator[Row]:
        large = self.pairs["large"]
        yield f"Opening the labelling page, {large} pairs", _text(self.get("save-large.open_ms"), "ms")
        yield f"Counting what is left, {large} pairs", _text(self.get("save-large.progress_ms"), "ms")
        for name, title in (("paced", "five seconds an item"), ("flat_out", "no pause at all")):
            p95, rate = self.get(f"crowd.{name}.p95_ms"), self.get(f"crowd.{name}.per_s")
            yield f"200 people on PostgreSQL, {title}", f"p95 {_text(p95, 'ms')}, {_text(rate, 'saves/s')}"
        if (lost := self.get("crowd.lost")) is not None:
            yield "Labels of theirs that were lost", f"{lost:,} of {self.get('crowd.acknowledged'):,}"
        yield "Import while someone labels", _text(self.get("upload.rows_per_s"), "rows/s")
        yield f"Indexing the text of {large} pairs", _text(self.get("lists.indexing"), "s")
        yield "A search of them before that", _text(self.get("lists.unindexed"), "s")
        for name, value in self.results.get("export", {}).items():
            if name != "error":
                yield f"Export of {self.pairs['small']} pairs: {name.replace('_', ' as ')}", _text(value, "s")

    def markdown(self) -> str:
        versions = [f"{name} {_at(self.results, f'{peer}-small.version') or 'not run'}" for peer, name in NAMES.items()]
        failures = [f"- `{step}` failed." for step, found in self.results.items() if _at(found, "error")]
        main = [*self.labelling(), *self.dimensions(), *self.moving(), *self.judging(), *self.busy(), *self.flat()]
        main += self.lists()
        parts = [_grid(HEADINGS, main), _grid(("Other work", "Adjudica"), list(self.others()))]
        return "\n\n".join([f"{self.results['machine']}. {', '.join(versions)}.", *parts, "\n".join(failures)]).strip()


def _grid(headings: Row, rows: list[Row]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ("---",) * len(headings), *rows))
