"""One project. Keyword arguments that are not named here go to the server as they are."""

from __future__ import annotations

import json
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias
from urllib.parse import parse_qs, quote, urlsplit

from adjudica_client.diffs import failure_message
from adjudica_client.functions import Caller, Function, name_of, revision_of
from adjudica_client.transport import AdjudicaError, Json, Transport, plain

if TYPE_CHECKING:
    import pandas as pd

    Rows: TypeAlias = Iterable[Mapping[str, Any]] | pd.DataFrame

# A first guess. A chunk that the server finds too large is halved.
CHUNK_BYTES, CHUNK_ROWS = 8_000_000, 20_000
NOT_FOUND, TOO_LARGE = 404, 413
POLL_SECONDS = 0.5


class Project:
    def __init__(self, transport: Transport, slug: str) -> None:
        self._transport, self.slug, self._root = transport, slug, f"projects/{quote(slug, safe='')}/"

    def request(self, method: str, path: str, body: object = None, **query: Any) -> Any:
        """Any operation of the API, by its path below the project, such as `request("POST", "holdout/", {...})`.

        A path that starts with a slash is below /api/v1. A reply that is a file comes as bytes.
        """
        return self._call(method.upper(), path, body, query)

    def _call(self, method: str, path: str, body: object, query: Mapping[str, Any] = {}, *, again: bool = False) -> Any:
        reply = self._transport.send(
            method, path[1:] if path.startswith("/") else self._root + path, body, query, repeatable=again
        )
        return reply.json() if reply.headers.get("Content-Type") == "application/json" else reply.content or None

    def rows(self, path: str, **filters: Any) -> Iterator[Json]:
        """Every row of a list such as "items" or "runs", a page at a time. Filters are such as `since`."""
        path, query = f"{path.strip('/')}/", {"limit": 1000, **filters}
        while True:
            page = self._call("GET", path, None, query)
            if not isinstance(page, dict) or "results" not in page:
                raise TypeError(f"{path} is no list. Use `request`.")
            if page.get("concealed"):
                warnings.warn(
                    f"Left out, since you may still be asked to label them: {page['concealed']} items.", stacklevel=2
                )
            yield from page["results"]
            if not page["next"]:
                return
            query = parse_qs(urlsplit(page["next"]).query)

    def frame(self, what: str, **options: Any) -> pd.DataFrame:
        """An export as a DataFrame: items, labels, gold, verdicts, rulings or corrections."""
        import pandas as pd

        reply = self._transport.send(
            "GET", f"{self._root}exports/{quote(what, safe='')}/", None, options | {"format": "jsonl"}
        )
        return pd.DataFrame(map(json.loads, reply.content.splitlines()))

    def corrections(self, **options: Any) -> list[Json]:
        """Rows for training, each with `prompt`, `chosen` (the correction) and `rejected` (the model's answer)."""
        reply = self._transport.send("GET", f"{self._root}exports/corrections/", None, options | {"format": "jsonl"})
        return list(map(json.loads, reply.content.splitlines()))

    def reveal(self) -> int:
        """Show yourself the concealed items, and give their number. Your later labels on them are not blind."""
        return int(self._call("POST", "reveals/", {"all": True}, again=True)["revealed"])

    def add_items(self, rows: Rows, **options: Any) -> Json:
        """Rows have the columns of an imported file. Each chunk is all or nothing, and safe to send again."""
        if "experiment" in options:
            return self.experiment(options.pop("experiment"), rows, **options)
        return _total(
            self._in_chunks(rows, lambda batch: self._call("POST", "items/", {"rows": batch, **options}, again=True))
        )

    def add_verdicts(self, judge: str, rows: Rows, **options: Any) -> Json:
        """Verdicts or scores that a judge gave elsewhere, as one evaluation. Scores need a `threshold`.

        Raw replies are repaired where they can be, unless `parser="strict"`.
        """

        def send(batch: list[Json]) -> Json:
            reply: Json = self._call("POST", "verdicts/", {"judge": judge, "rows": batch, **options}, again=True)
            options["run"] = reply["run"]
            return reply

        return _total(self._in_chunks(rows, send))

    def connect(self, tool: str, url: str, **settings: Any) -> Json:
        """Connect to "langfuse" or "phoenix", as a site administrator. Settings are such as `source` and `key`."""
        if isinstance(settings.get("labels_from"), str):
            settings["labels_from"] = [settings["labels_from"]]
        connection: Json = self._call("PUT", "connection/", {"tool": tool, "url": url, **settings}, again=True)
        return connection

    def sync(self, *, push: bool = False) -> Json:
        """Have the server take new traces and scores, wait for it, and give what it did. `push` writes gold back."""
        self._call("POST", "connection/", {"push": push}, again=True)
        while (connection := self.request("GET", "connection/")) and connection["syncing"]:
            time.sleep(POLL_SECONDS)
        if not connection or connection["problem"]:
            raise AdjudicaError(connection["problem"] if connection else "The connection was removed.")
        outcome: Json = connection["last_sync"]
        return outcome

    def _in_chunks(self, rows: Rows, send: Callable[[list[Json]], Json]) -> list[Json]:
        replies = list[Json]()
        sent = 0
        try:
            for count, reply in _send_each(_chunks(rows), send):
                replies.append(reply)
                sent += count
        except AdjudicaError as error:
            if not sent:
                raise
            where = f"The first {sent:,} rows are stored, and row numbers count from the next."
            raise AdjudicaError(f"{error} {where}", error.status) from error
        return replies

    def experiment(self, name: str, rows: Rows, *, replace: bool = False, **options: Any) -> Json:
        """Store one run of your app, whose rows' ids name their questions. It takes the options of `add_items`.

        However many rows there are, all go in or none does, and the same rows again add nothing. With `replace`, they
        take the place of the experiment of this name once they have been checked.
        """
        # The server keeps parts only for a while, so a generator that calls a slow app is run to its end first.
        chunks = list(_chunks(rows))
        sent = _send_each(chunks, lambda batch: self._call("POST", "item-parts/", {"rows": batch}, again=True))
        body = {"rows": [], "parts": [reply["part"] for _, reply in sent], "experiment": name, "replace": replace}
        imported: Json = self._call("POST", "items/", body | options, again=True)
        return imported

    def diff(
        self,
        baseline: str,
        candidate: str,
        judge: str | Function | None = None,
        function: Function | None = None,
        *,
        sample: int | None = None,
        gate: bool = False,
        margin: float | None = None,
        cap: float | None = None,
        fresh: bool = False,
        label: str | int | list[str] | None = None,
        avoid: str | int | list[str] | None = None,
        dimension: str | None = None,
        markdown: str | os.PathLike[str] | None = None,
        junit: str | os.PathLike[str] | None = None,
        revision: str | None = None,
        concurrency: int | None = None,
    ) -> Json:
        """Judge what two experiments lack, wait, and give their comparison. Without a judge it goes by gold alone.

        `judge` and `function` are as for `evaluate`, and a function alone is the judge of its own name. `cap` is for
        all the runs together. `sample` asks people to check that many questions. With `gate`, a `margin` or `junit`,
        the result has a `gate`. `markdown` and `junit` are files to write.
        """
        judge, function = _judge_and_function(judge, function)
        if judge and function:
            self._declare(judge, function, revision)
        compared = _given(baseline=baseline, candidate=candidate, judge=judge, dimension=dimension)
        compared |= {key: _as_list(labels) for key, labels in _given(label=label, avoid=avoid).items()}
        gated = compared | _given(gate=gate or junit is not None, margin=margin)
        runs = list[int]()
        while run := self._call("POST", "diff/runs/", gated | _given(cap=cap, fresh=fresh, runs=runs), again=True):
            runs.append(self.finish(run, function, concurrency=concurrency)["run"])
        if sample is not None:
            self._call("POST", "diff/sample/", compared | {"sample": sample}, again=True)
        for form, path in _given(markdown=markdown, junit=junit).items():
            content = self._call("GET", f"diff/{form}/", None, gated)
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).write_bytes(content)
        result: Json = self._call("GET", "diff/", None, gated)
        return result

    def assert_no_worse(
        self,
        baseline: str,
        candidate: str,
        judge: str | Function | None = None,
        function: Function | None = None,
        **options: Any,
    ) -> Json:
        """Give the `diff` if it passes its gate. Otherwise raise an AssertionError that says why, and what broke."""
        __tracebackhide__ = True  # pytest then points to the caller's line.
        result = self.diff(baseline, candidate, judge, function, gate=True, **options)
        if not result["gate"]["passed"]:
            raise AssertionError(failure_message(result))
        return result

    def evaluate(
        self,
        judge: str,
        function: Function | None = None,
        *,
        threshold: str | float | None = None,
        higher: str | None = None,
        dimension: str | None = None,
        split: str | None = None,
        revision: str | None = None,
        concurrency: int | None = None,
        **options: Any,
    ) -> Json:
        """Run a judge on the labelled items, wait, and give its report. Without a function, the server runs it.

        The function takes one dict, of what an annotator sees, and is called in this process. An unfinished run is
        resumed unless `fresh=True` or its code has changed. Give a `revision` where that cannot be told from the
        code, as for a model that was trained again.
        """
        if function:
            self._declare(
                judge, function, revision, threshold=threshold, higher=higher, dimensions=dimension and [dimension]
            )
        elif threshold is not None:
            raise TypeError("A threshold goes with a function. For scores that are stored, use set_threshold.")
        run = self._call("POST", "runs/", _given(judge=judge, split=split, **options), again=True)
        run = self.finish(run, function, concurrency=concurrency)
        return self.report(run=run["run"], **_given(dimension=dimension))

    def score(
        self,
        judge: str,
        function: Function | None = None,
        *,
        revision: str | None = None,
        concurrency: int | None = None,
        **options: Any,
    ) -> Json:
        """Run a judge on the items without gold, wait, and give the rate, raw and corrected."""
        if function:
            self._declare(judge, function, revision)
            # Not every change to what a function depends on can be seen, so earlier verdicts are not trusted.
            options.setdefault("fresh", True)
        if run := self._call("POST", "score/", {"judge": judge, **options}, again=True):
            self.finish(run, function, concurrency=concurrency)
        scored: Json = self.request(
            "GET", "score/", judge=judge, **{k: v for k, v in options.items() if k not in ("cap", "fresh")}
        )
        return scored

    def _declare(self, judge: str, function: Function, revision: str | None, **settings: Any) -> None:
        code = {"function": name_of(function), "revision": revision or revision_of(function)}
        self._call("PUT", f"functions/{quote(judge, safe='')}/", code | _given(**settings))

    def finish(self, run: Json, function: Function | None = None, *, concurrency: int | None = None) -> Json:
        """Wait for a run that was started, such as a probe, answering its calls if its judge is this function."""
        path = f"runs/{run['run']}/"
        if run["by_caller"] and not function:
            self._call("POST", f"{path}cancel/", None, again=True)
            raise TypeError(f"{run['judge']} is a function. Pass it.")
        if function and run["done"]:
            warnings.warn(
                f"Resuming run {run['run']}. For every item to be judged again, pass fresh=True.", stacklevel=3
            )
        if function:
            self._answer(run, function, concurrency)
        while (run := self.request("GET", path))["state"] == "running":
            _show(run)
            time.sleep(POLL_SECONDS)
        _show(run, "\n")
        if run["state"] == "stopped" or run["failed"] == run["total"]:
            raise AdjudicaError(run["stop_reason"] or " ".join(run["notes"]))
        for note in run["notes"]:
            warnings.warn(note, stacklevel=3)
        return run

    def _answer(self, run: Json, function: Function, concurrency: int | None) -> None:
        path = f"runs/{run['run']}/"

        def store(answers: list[Json]) -> bool:
            _show(progress := self._call("POST", f"{path}calls/", {"answers": answers}, again=True))
            return bool(progress["state"] == "running")

        try:
            with closing(Caller(function, concurrency)) as caller:
                while calls := self.request("GET", f"{path}calls/", limit=min(1000, 100 + 20 * caller.most))["results"]:
                    caller.answer(calls, store)
        except KeyboardInterrupt:
            self._call("POST", f"{path}cancel/", None, again=True)
            raise

    def report(self, judge: str | None = None, **options: Any) -> Json:
        report: Json = self.request("GET", "report/", judge=judge, **options)
        return report

    def export_config(self) -> str:
        """The project's dimensions, rubrics, rules, judges and thresholds, as the text of a file of YAML."""
        exported = self._call("GET", "config/", None)
        for warning in exported["warnings"]:
            warnings.warn(warning, stacklevel=2)
        return str(exported["yaml"])

    def apply_config(self, config: str | Path | Mapping[str, Any], *, dry_run: bool = False) -> Json:
        """Apply settings, given as YAML, as a `Path` or as a dict, and make the project if it is new.

        The reply has the `changes` and a `summary`. It is all or nothing, and safe to repeat.
        """
        if isinstance(config, Path):
            config = config.read_text(encoding="utf-8")
        elif not isinstance(config, str):
            config = json.dumps(config, ensure_ascii=False)
        body = {"yaml": config, "dry_run": dry_run}
        try:
            applied: Json = self._call("PUT", "config/", body, again=True)
        except AdjudicaError as error:
            if error.status != NOT_FOUND:
                raise
            applied = self._call("POST", "/config/", body | {"name": self.slug})
        for warning in applied["warnings"]:
            warnings.warn(warning, stacklevel=2)
        return applied

    def add_judge(self, name: str, **settings: Any) -> Json:
        """Make a judge, or give it a new version. Settings are such as `endpoint`, `model`, `prompt` and `params`."""
        path = f"judges/{quote(name, safe='')}/"
        try:
            self._call("GET", path, None)
        except AdjudicaError as error:
            if error.status != NOT_FOUND:
                raise
            return dict(self._call("POST", "judges/", {"name": name, **settings}, again=True))
        settings.pop("kind", None)
        return dict(self._call("PATCH", path, settings, again=True))

    def set_threshold(self, judge: str, threshold: str | float, *, higher: str | None = None) -> Json:
        """Cut a judge's stored scores somewhere else, and give its report."""
        self._call("PUT", f"judges/{quote(judge, safe='')}/threshold/", _given(threshold=threshold, higher=higher))
        return self.report(judge)

    def grade(self, judge: str, /, *, cap: float | None = None, version: int | None = None, **item: Any) -> Json:
        """Judge one item on the server, without importing it. It gives a `verdict` and a `reason`."""
        grade: Json = self.request("POST", f"judges/{quote(judge, safe='')}/grade/", item, cap=cap, version=version)
        return grade


def _given(**options: Any) -> Json:
    return {name: value for name, value in options.items() if value is not None}


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _judge_and_function(judge: str | Function | None, function: Function | None) -> tuple[str | None, Function | None]:
    """A function that comes without a judge's name gives its own."""
    if callable(judge):
        if function:
            raise TypeError("Give one function. `judge` may be its name.")
        judge, function = None, judge
    if function and not judge:
        judge = getattr(function, "__name__", "")
        if not judge.isidentifier():
            raise TypeError('This function has no name. Give both, as in judge="policy", function=...')
    return judge, function


def _send_each(chunks: Iterable[list[Json]], send: Callable[[list[Json]], Json]) -> Iterator[tuple[int, Json]]:
    """Each request's number of rows, and its reply."""
    for chunk in chunks:
        parts = [chunk]
        while parts:
            part = parts.pop()
            try:
                reply = send(part)
            except AdjudicaError as error:
                if error.status != TOO_LARGE or len(part) <= 1:
                    raise
                parts += [part[len(part) // 2 :], part[: len(part) // 2]]
            else:
                yield len(part), reply


def _chunks(rows: Rows) -> Iterator[list[Json]]:
    if hasattr(rows, "to_dict"):
        frame: Any = rows
        frame = frame.reset_index() if any(frame.index.names) and not set(frame.index.names) & set(frame) else frame
        rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    chunk, size = list[Json](), 0
    for row in rows:
        if chunk and (size > CHUNK_BYTES or len(chunk) == CHUNK_ROWS):
            yield chunk
            chunk, size = [], 0
        chunk.append(dict(row))
        size += len(json.dumps(chunk[-1], default=plain))
    yield chunk


def _total(replies: list[Json]) -> Json:
    """The last reply, with the counts and warnings of all."""
    counts = {
        key: sum(reply[key] for reply in replies)
        for key, value in replies[-1].items()
        if type(value) is int and key != "run"
    }
    return (
        replies[-1]
        | counts
        | {"warnings": list(dict.fromkeys(text for reply in replies for text in reply["warnings"]))}
    )


def _show(run: Json, end: str = "") -> None:
    if sys.stderr.isatty() or "ipykernel" in sys.modules:
        print(f"\r{run['judge']}: {run['done']:,} of {run['total']:,} calls", end=end, file=sys.stderr, flush=True)
