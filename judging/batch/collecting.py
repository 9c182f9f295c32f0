"""Storing what came back from a batch. It is safe to repeat: only a call that is still in the batch takes a result."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import QuerySet

from judging.batch.packing import PAGE, pages
from judging.cache import cache_key
from judging.models import Batch, Call, Endpoint, Exchange
from judging.provider.dialects import refused_parameter, without_refused
from judging.provider.replies import Completion, Failure
from judging.runs import ledger
from judging.runs.asking import ModelAsker, Result
from labeller.batches import batches

NOBODYS_TURN = -1


def calls_in(batch: Batch) -> QuerySet[Call]:
    return Call.objects.filter(run=batch.run_id or 0, state=Call.State.BATCHED, batch=batch)


def collect(batch: Batch, replies: Iterable[tuple[int, Completion | Failure]]) -> None:
    assert batch.run
    asker = ModelAsker(batch.run)
    for some in map(dict, batches(replies, PAGE)):
        for calls in pages(calls_in(batch).filter(pk__in=some)):
            _store(batch, [_result(batch, asker, call, some[call.pk]) for call in calls])


def fail_the_rest(batch: Batch, failure: Failure) -> None:
    """The calls of which the vendor said nothing have used up one try."""
    collect(batch, [(call_id, failure) for call_id in calls_in(batch).values_list("pk", flat=True)])


def _result(batch: Batch, asker: ModelAsker, call: Call, reply: Completion | Failure) -> Result:
    request = asker.request(call)
    sent, dropped = without_refused(request, batch.dropped), frozenset(batch.dropped)
    if isinstance(reply, Failure) and (parameter := refused_parameter(reply, sent)):
        batch.refused = sorted({*batch.refused, parameter})
        call.state = Call.State.PENDING
        return Result(call)
    call.attempts += 1
    if isinstance(reply, Failure):
        return Result(call, Exchange(call=call, request=sent), reply, batch.created_at)
    key = cache_key(batch.endpoint.base_url, request, call.repeat)
    return asker.answered(call, reply, sent, key, sent_at=batch.created_at, refused=dropped)


def _store(batch: Batch, results: list[Result]) -> None:
    assert batch.run_id
    with transaction.atomic():
        # The ledger's own first lock. Under it, two who collect the same batch cannot both charge for a call.
        Endpoint.objects.select_for_update(no_key=True).get(pk=batch.endpoint_id)
        waiting = set(calls_in(batch).filter(pk__in=[one.call.pk for one in results]).values_list("pk", flat=True))
        results = [result for result in results if result.call.pk in waiting]
        ledger.write(batch.run_id, NOBODYS_TURN, batch.endpoint_id, results, (), [])
        if batch.refused:
            Batch.objects.filter(pk=batch.pk).update(refused=batch.refused)
