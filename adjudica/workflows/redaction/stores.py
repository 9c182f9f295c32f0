"""Erasing an item's text from the places that take more than blanking a field."""

from collections import defaultdict

from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import Q
from google.protobuf.text_format import MessageToString
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1 import trace_pb2

from adjudica.workflows import residue
from adjudica.workflows.redaction.item_text import Fingerprint
from adjudica.workflows.redaction.phrases import Phrase, searchable, strings_in
from adjudica.workflows.redaction.plan import RedactionPlan
from judging.models import Batch, Call, Connection, Delivery, Destination, Exchange, Run, Search, Span, Trace
from judging.production.inbox import forget
from judging.tuning.search import control
from judging.views.setup import drafts
from labeller.attachments.store import release
from labeller.db import text_index
from labeller.db.batches import batches
from labeller.db.holding import hold
from labeller.db.locking import locked
from labeller.errors import InvalidInput
from labeller.items import tags
from labeller.models import Content, Hold, Item, Project, StagedVerdict
from labeller.projects.removal import discard_copy, unfinished_copies

ERASED_CAUSE = "It stopped on an error. The message was erased with a redacted item, which it may have quoted."
CONTENT = tuple(field.name for field in Content._meta.fields if not field.primary_key)
TRACES_AT_ONCE = 50


def erase_item(plan: RedactionPlan) -> None:
    blank = {field.name: None if field.null else "" for field in Content._meta.fields if field.name in CONTENT}
    Content.objects.filter(item__in=plan.item_ids).update(**blank)
    Item.objects.filter(pk__in=plan.item_ids).update(
        redacted=True, model_a="", model_b="", defect="", meta={}, group=f"redacted-{min(plan.item_ids)}"
    )


def erase_signatures(plan: RedactionPlan) -> None:
    """The text index holds no text, but its hashes could confirm a guess."""
    text_index.forget(plan.project, plan.item_ids)


def erase_attachments(plan: RedactionPlan) -> None:
    release(Content.objects.filter(item__in=plan.item_ids))


def erase_tags(plan: RedactionPlan) -> None:
    tags.erase_tags(plan.project, plan.item_ids)


def erase_searches(plan: RedactionPlan) -> None:
    with locked(plan.project):
        control.erase_searches(plan.project, plan.item_ids)
        for search in plan.searches():
            if search.is_running:
                raise InvalidInput("A search for a better prompt is sending this text. Stop it, then redact the item.")
            control.end_search(search, "Text that it sent was redacted.")


def erase_calls(plan: RedactionPlan) -> None:
    """The item's own calls, and all those of the runs that sent its text with every request."""
    worded = ~Q(reply="", reason="", error="", quote="") | Q(marks__isnull=False) | Q(exchange__isnull=False)
    for calls in (Call.objects.filter(item__in=plan.item_ids), Call.objects.filter(run__in=plan.runs())):
        for call_ids in batches(list(calls.filter(worded).values_list("pk", flat=True))):
            with transaction.atomic():
                Exchange.objects.filter(call__in=call_ids).delete()
                Call.objects.filter(pk__in=call_ids).update(
                    reply="", reason="", error="", quote="", quotes=None, marks=None
                )


def erase_messages(plan: RedactionPlan) -> None:
    """The errors that vendors and collectors gave, which may quote what they were sent."""
    project = plan.project
    project.runs.filter(stop=Run.Stop.ERROR).update(stop_reason=ERASED_CAUSE, stop_flag="")
    Search.objects.filter(dimension__project=project, stop=Run.Stop.ERROR).update(stop_reason=ERASED_CAUSE)
    Batch.objects.filter(run__project=project).update(problem="")
    Destination.objects.filter(judge__project=project).update(problem="")
    Connection.objects.filter(project=project).update(outcome={}, problem="")
    # Work that still fails says why again at its next attempt.
    Hold.objects.exclude(problem="").update(problem="")


def erase_staged_verdicts(plan: RedactionPlan) -> None:
    keys = Item.objects.filter(pk__in=plan.item_ids).values("key")
    StagedVerdict.objects.filter(source_import__project=plan.project, key__in=keys).delete()


def erase_abandoned_copies(plan: RedactionPlan) -> None:
    """A copy that failed halfway is hidden, and holds its items until a worker removes it."""
    for project_id in list(unfinished_copies()):
        if lease := hold(Hold.Kind.COPY, project_id):
            with lease:
                discard_copy(project_id)


def erase_own_traces(plan: RedactionPlan) -> None:
    keys = Item.objects.filter(pk__in=plan.item_ids).values("key")
    forget(plan.project, Trace.objects.filter(inbox=plan.project.pk, key__in=keys))
    Delivery.objects.filter(item__in=plan.item_ids).delete()


def erase_other_traces(plan: RedactionPlan) -> None:
    forget_traces_holding(plan.project, plan.fingerprint)


def forget_traces_holding(project: Project, fingerprint: Fingerprint) -> None:
    """The same conversation comes under other ids when it is retried or goes on."""
    if not fingerprint:
        return
    trace_ids = list(Trace.objects.filter(inbox=project.pk).values_list("pk", flat=True))
    for batch in batches(trace_ids, TRACES_AT_ONCE):
        records = defaultdict[int, list[tuple[bool, bytes]]](list)
        for trace_id, is_log, data in Span.objects.filter(trace__in=batch).values_list("trace", "is_log", "data"):
            records[trace_id].append((is_log, bytes(data)))
        if holding := [trace_id for trace_id in records if _trace_holds(records[trace_id], fingerprint)]:
            forget(project, Trace.objects.filter(pk__in=holding))


def _trace_holds(records: list[tuple[bool, bytes]], fingerprint: Fingerprint) -> bool:
    """Protobuf keeps text as it is, so most traces are ruled out unread. Only reading tells where a word ends."""
    raw = b"\n".join(data for _, data in records)
    # Some writers of JSON escape each slash.
    if any(file in raw or file in raw.replace(b"\\/", b"/") for file in fingerprint.files):
        return True
    if not fingerprint.matches(searchable(raw.decode(errors="replace")), Phrase.may_be_in):
        return False
    messages = ((LogRecord if is_log else trace_pb2.Span).FromString(data) for is_log, data in records)
    return fingerprint.is_in("\n".join(MessageToString(message, as_utf8=True) for message in messages))


def erase_own_uploads(plan: RedactionPlan) -> None:
    residue.discard_uploads(plan.project)


def erase_other_uploads(plan: RedactionPlan) -> None:
    if plan.fingerprint:
        residue.discard_uploads_holding(plan.fingerprint.is_in)


def erase_backups(plan: RedactionPlan) -> None:
    if plan.fingerprint:
        residue.delete_backups_holding(plan.fingerprint.is_in)


def erase_drafts(plan: RedactionPlan) -> None:
    """A half-filled form for a judge waits in its author's session, prompt and all."""
    for session in list(Session.objects.all()):
        contents = session.get_decoded()
        text = "\n".join(strings_in(contents.get(drafts.KEY)))
        if text and (plan.fingerprint.is_in(text) or plan.cutter.finds(text)):
            del contents[drafts.KEY]
            Session.objects.filter(pk=session.pk).update(session_data=SessionStore().encode(contents))
