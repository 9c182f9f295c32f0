"""Making items of finished traces, through the ordinary import."""

import logging
import random
from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from django.contrib.auth.models import User
from django.utils import timezone
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1 import trace_pb2

from judging.models import Span, Trace
from judging.production import bounds
from judging.production.inbox import SETTLE_SECONDS, finished, forget, standing_of
from labeller.db.batches import batches
from labeller.errors import InvalidInput
from labeller.files.folders import Finder
from labeller.files.media import OverLimit
from labeller.files.spool import Spool
from labeller.files.table import MEGABYTE, Row, table_of
from labeller.importing.imports import add_rows
from labeller.importing.mapping.cells.attaching import Attacher
from labeller.importing.mapping.cells.content import TextReader
from labeller.importing.mapping.columns import ITEM_ROLES, Roles
from labeller.importing.mapping.options import Options, site_limits
from labeller.importing.mapping.problems import BadCell
from labeller.importing.outcome import ImportOutcome
from labeller.importing.traces.assembly import row_of
from labeller.importing.traces.causes import NO_ANSWER, TOO_LARGE, UNEXPECTED, Unreadable
from labeller.importing.traces.otlp import steps_of
from labeller.models import Project

log = logging.getLogger(__name__)

USUAL_SIZE, MAX_SIZE = 500, 20_000
ROLES = {"id": "id", "messages": "messages", "context": "contexts"}
MAX_TRACE_BYTES = 64 * MEGABYTE
# An attribute may hold JSON, whose values take far more memory than bytes.
MAX_VALUES_IN_A_SPAN, MAX_VALUES_IN_A_TRACE = 300_000, 3_000_000
# A trace's pk, key and size.
Listed = tuple[int, str, int]
# Whether each is a log record, its bytes, and its resource.
StoredSpans = list[tuple[bool, bytes, dict[str, str]]]
# The rows of so many bytes of traces are kept from choosing to importing.
MAX_KEPT_BYTES = 16 * MEGABYTE


class _Redacted(Unreadable):
    """A trace that has come since its very text was redacted under another id."""


def _stored(trace: Listed) -> StoredSpans:
    pk, _, size = trace
    if size > MAX_TRACE_BYTES:
        raise Unreadable(TOO_LARGE)
    spans = Span.objects.filter(trace=pk).order_by("pk").values_list("is_log", "data", "resource")
    return [(is_log, bytes(data), resource) for is_log, data, resource in spans[: bounds.MAX_RECORDS + 1]]


def _row(key: str, stored: StoredSpans, spool: Spool, *, checked: bool, redacted: Container[str] = ()) -> Row:
    """The trace as an import takes it. Whatever is wrong with it is raised as `Unreadable`, and stops no other."""
    try:
        steps = steps_of(_parsed(stored))
        for step in steps:
            step.lift_attachments(spool)
        row = row_of(key, steps)
        if checked:
            _check_importable(row, spool, redacted)
    except Unreadable:
        raise
    except (InvalidInput, OverLimit, BadCell):
        raise Unreadable(TOO_LARGE) from None
    except Exception as error:
        # The error's own words could quote the trace, which a log would keep beyond erasure.
        log.warning("Trace %s could not be read: %s", key, type(error).__name__)
        raise Unreadable(UNEXPECTED) from None
    return row


def _parsed(stored: StoredSpans) -> Iterator[tuple[trace_pb2.Span | LogRecord, dict[str, str]]]:
    """A trace may come in many requests, so it is held to their bounds again."""
    tally, values = bounds.FieldTally(), 0
    for is_log, data, resource in stored:
        record = LogRecord() if is_log else trace_pb2.Span()
        tally.add(data, record.DESCRIPTOR)
        values += (in_span := sum(map(data.count, b",[{")))
        if in_span > MAX_VALUES_IN_A_SPAN or values > MAX_VALUES_IN_A_TRACE:
            raise Unreadable(TOO_LARGE)
        record.ParseFromString(data)
        yield record, resource


def _check_importable(row: Row, spool: Spool, redacted: Container[str]) -> None:
    """A row that the import refused would be chosen again at every take, and would use up a place in the sample."""
    _, plain = next(table_of([row], site_limits()).rows())
    cells = {"question": [], "answer": plain["messages"], "context": plain["contexts"]}
    roles = Roles(cells, ITEM_ROLES, {role: role for role in cells})
    attacher = Attacher(Finder(spool), (), ())
    digest = TextReader(roles, {}, is_pair=False, cells_are_text=False, attacher=attacher).read(cells, plain).digest
    if not digest:
        raise Unreadable(NO_ANSWER)
    if digest in redacted:
        raise _Redacted(NO_ANSWER)


class _Rows:
    """An import reads its rows more than once. Long traces are too many to hold, so only the first are kept."""

    def __init__(self, spool: Spool) -> None:
        self.spool, self.traces = spool, list[Listed]()
        self._kept: dict[Listed, tuple[StoredSpans, Row]] = {}
        self._bytes = 0

    def add(self, trace: Listed, redacted: Container[str]) -> None:
        """Raises `Unreadable` if the trace would make no item."""
        _, key, size = trace
        stored = _stored(trace)
        row = _row(key, stored, self.spool, checked=True, redacted=redacted)
        self.traces.append(trace)
        self._bytes += size
        if self._bytes <= MAX_KEPT_BYTES:
            self._kept[trace] = stored, row

    def __iter__(self) -> Iterator[Row]:
        for trace in self.traces:
            # It may have grown, or been erased, since it was chosen.
            with suppress(Unreadable):
                stored, kept = _stored(trace), self._kept.get(trace)
                yield kept[1] if kept and kept[0] == stored else _row(trace[1], stored, self.spool, checked=False)


def take_traces(
    *,
    project: Project,
    size: int = USUAL_SIZE,
    settle: float = SETTLE_SECONDS,
    since: datetime | None = None,
    by: User | None = None,
) -> ImportOutcome:
    """At random, and in random order, so that a run that stops at its cap has judged a fair part."""
    if not 1 <= size <= MAX_SIZE or not 0 <= settle <= 10**7:
        raise InvalidInput(f"Take 1 to {MAX_SIZE:,} traces at a time, after 0 or more seconds.")
    began = timezone.now()
    traces = list(finished(project, settle, since).values_list("pk", "key", "size"))
    random.SystemRandom().shuffle(traces)
    spool = site_limits().spool()
    selected = _choose(project, traces, size, began, spool)
    standing = standing_of(project, settle)
    if not selected.traces:
        waiting = f" Still open: {standing.open:,}." if standing.open else ""
        return ImportOutcome(project.slug, warnings=[f"No finished trace is waiting.{waiting}", *standing.warnings])
    options = Options(dict(ROLES), skip_bad=True)
    outcome = add_rows(
        project=project,
        rows=selected,
        spool=spool,
        by=by,
        name=f"Traces, {began:%Y-%m-%d %H:%M}",
        options=options,
        of_traces=True,
    )
    return replace(outcome, warnings=[*outcome.warnings, *standing.warnings])


def _choose(project: Project, traces: list[Listed], size: int, began: datetime, spool: Spool) -> _Rows:
    """The first `size` traces that make items.

    Each that does not is marked with its cause, unless more of it has come since.
    """
    selected, unreadable = _Rows(spool), defaultdict[str, list[int]](list)
    redacted = set(project.items.filter(redacted=True).values_list("digest", flat=True))
    for trace in traces:
        try:
            selected.add(trace, redacted)
        except _Redacted:
            forget(project, Trace.objects.filter(pk=trace[0]))
        except Unreadable as problem:
            unreadable[problem.cause].append(trace[0])
        if len(selected.traces) == size:
            break
    for cause, pks in unreadable.items():
        for batch in batches(pks):
            Trace.objects.filter(pk__in=batch, touched_at__lte=began).update(unreadable=True, cause=cause)
    return selected
