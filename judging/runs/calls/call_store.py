"""A chunk's one write: store the results that have arrived, renew its leases, and claim the next calls."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from judging.models import Call, Endpoint, Run
from judging.models.runs import SHOWING
from judging.runs.calls import backoff, billing, cap, evidence
from judging.runs.calls.cut_calls import fail_cut_calls, fail_followers
from judging.runs.calls.executors import CallToSend, Result, redacted
from judging.runs.calls.finishing import finish
from judging.runs.cuts import CUT, FIX
from labeller.db.prepared import only, prepared, set_fields, upsert_all
from labeller.scale import FAILED

LEASE = timedelta(seconds=10)
# Cut prompts are looked for after this many replies, and again each time that their number doubles.
FIRST_LOOK = 8
OPEN = (Call.State.PENDING, Call.State.LEASED, Call.State.BATCHED)
_IDENTITY = ("id", *SHOWING, "dimension", "follows", "turn", "earlier")
_RESULT_FIELDS = [field.name for field in Call._meta.fields if field.name not in _IDENTITY]


@dataclass(frozen=True)
class WriteResult:
    """What one write did. `used` are the offered calls that it dealt with: claimed, or found to be taken."""

    ours: bool
    claimed: Sequence[CallToSend] = ()
    used: Collection[int] = ()
    refused: frozenset[str] = frozenset()
    answered: bool = False
    address: str = ""


def take_over(run_id: int, fencing_token: int) -> bool:
    """Become the one who works a run. Whoever had it stores what is in flight and claims no more."""
    waiting = Run.objects.filter(pk=run_id, fencing_token=fencing_token, state=Run.State.RUNNING, starting=False)
    return bool(waiting.update(fencing_token=fencing_token + 1, leased_until=timezone.now() + LEASE))


@prepared
def _locked_endpoint(pk: int) -> QuerySet[Endpoint]:
    return Endpoint.objects.select_for_update(no_key=True).filter(pk=pk)


@prepared
def _locked_run(pk: int) -> QuerySet[Run]:
    return Run.objects.select_for_update(of=["self"], no_key=True).select_related("version").filter(pk=pk)


@prepared
def _standing(call_ids: list[int]) -> QuerySet[Call, Any]:
    return Call.objects.filter(pk__in=call_ids).values_list("pk", "state", "attempts", "item__redacted")


@prepared
def _runs_of_calls_in_flight(endpoint_id: int, now: datetime) -> QuerySet[Call, Any]:
    return _in_flight(now).filter(run__in=Run.objects.filter(version__endpoint=endpoint_id)).values_list("run")


@prepared
def _runs_at_work(endpoint_id: int, now: datetime) -> QuerySet[Run, Any]:
    runs = Run.objects.filter(version__endpoint=endpoint_id, state=Run.State.RUNNING, batch=False)
    return runs.filter(leased_until__gt=now).values_list("pk")


def write(
    run_id: int,
    fencing_token: int,
    endpoint_id: int | None,
    results: list[Result],
    in_flight: Collection[int],
    jobs: list[CallToSend],
    most: int = 0,
) -> WriteResult:
    """`held` are the calls whose leases to renew. `jobs` are offered in order, and up to `most` are claimed."""
    with transaction.atomic():
        # Always the endpoint, then the run. The endpoint's lock is what makes its limit hold across workers.
        endpoint = only(_locked_endpoint(endpoint_id), Endpoint) if endpoint_id else None
        run = only(_locked_run(run_id), Run)
        before = dict(vars(run))
        now = timezone.now()
        pace = _pace(endpoint)
        if endpoint:
            run.version.endpoint = endpoint
        store(run, endpoint, results, now)
        if in_flight:
            Call.objects.filter(pk__in=in_flight, state=Call.State.LEASED).update(due_at=now + LEASE)
        claimed, used = (
            _claim(run, endpoint, jobs, most, now) if endpoint and jobs and _ours(run, fencing_token) else ([], set())
        )
        if run.is_running and not run.starting and not claimed and not run.calls.filter(state__in=OPEN).exists():
            finish(run)
        elif endpoint and run.stop and not _in_flight(now).filter(run=run).exists():
            evidence.look_for_a_change(run)
        if endpoint:
            _look_for_cuts(run, before["replies"])
        if _ours(run, fencing_token):
            run.leased_until = now + LEASE
        if changed := {name: value for name, value in vars(run).items() if before.get(name, value) != value}:
            set_fields(Run, [run.pk], **changed)
        if endpoint and _pace(endpoint) != pace:
            set_fields(Endpoint, [endpoint.pk], **_pace(endpoint))
    if run.parent_id and run.spent != before["spent"]:
        cap.add_up_members(run.parent_id)
    refused = frozenset(endpoint.refused.get(run.version.model_key, ())) if endpoint else frozenset[str]()
    address = endpoint.base_url if endpoint else ""
    return WriteResult(_ours(run, fencing_token), claimed, used, refused, run.answered, address)


def store(run: Run, endpoint: Endpoint | None, results: list[Result], now: datetime) -> None:
    """The first result for a call stands: after a lease has run out, two chunks may both bring one."""
    if not results:
        return
    rows = _standing([result.call.pk for result in results])
    is_redacted = {pk: gone for pk, state, _, gone in rows if state in OPEN}
    erased = {pk for pk, _, _, gone in rows if gone}
    for result in results:
        if result.failure and result.call.pk in erased:
            # The vendor's words may quote the item, and could become the reason that the run stopped.
            result = replace(result, failure=replace(result.failure, detail="its words were erased with the item"))
        cap.charge(run, result)
        run.replies += bool(result.exchange and result.exchange.key)
        if endpoint:
            _learn(run, endpoint, result, now)
    for result in results:
        # A model's executor knows better, since its reply may be from the cache.
        if not (result.failure or result.call.address):
            result.call.address, result.call.asked_at = endpoint.base_url if endpoint else "", now
    if endpoint:
        _hear(run, results)
    storable = [redacted(r.call) if is_redacted[r.call.pk] else r for r in results if r.call.pk in is_redacted]
    # An upsert, because bulk_update builds a CASE for each field and is many times slower.
    upsert_all([result.call for result in storable], key="id", names=_RESULT_FIELDS)
    followers = [call for result in storable for call in result.followers]
    Call.objects.bulk_create(
        followers, update_conflicts=True, unique_fields=[*SHOWING, "dimension"], update_fields=_RESULT_FIELDS
    )
    fail_followers(
        run, [result.call.pk for result in storable if result.call.outcome == FAILED and not result.followers]
    )
    exchanges = [result.exchange for result in storable if result.exchange]
    upsert_all(exchanges, key="call", names=["key", "ending", "request", "tokens"])


def free_places(endpoint: Endpoint, run_id: int, now: datetime) -> int:
    """How many more calls this run may have in flight. Runs that share an endpoint share its limit evenly."""
    if endpoint.paused_until and endpoint.paused_until > now:
        return 0
    limit = min(int(endpoint.window or endpoint.concurrency), endpoint.concurrency)
    in_flight = [pk for (pk,) in _runs_of_calls_in_flight(endpoint.pk, now)]
    working = len({run_id, *(pk for (pk,) in _runs_at_work(endpoint.pk, now))})
    return max(0, min(limit - len(in_flight), math.ceil(limit / working) - in_flight.count(run_id)))


def release_expired(run_id: int) -> None:
    """Give back the calls of a chunk that died. They may have been served, so each costs what it held."""
    expired = Call.objects.filter(run=run_id, state=Call.State.LEASED, due_at__lte=timezone.now())
    if not expired.exists():
        return
    with transaction.atomic():
        run = only(_locked_run(run_id), Run)
        cap.charge_unseen(run_id, sum(expired.values_list("reserved", flat=True)))
        expired.update(state=Call.State.PENDING, due_at=None)
    if run.parent_id:
        cap.add_up_members(run.parent_id)


def _claim(
    run: Run, endpoint: Endpoint, jobs: list[CallToSend], most: int, now: datetime
) -> tuple[list[CallToSend], set[int]]:
    places = min(most, free_places(endpoint, run.pk, now))
    affordable = cap.affordable(run, jobs, places, now) if places else []
    if affordable is None:
        _stop(run, Run.Stop.CAP, cap.cap_reason(run, jobs[0]))
    if not affordable:
        return [], set()
    rows = _standing([job.call.pk for job in affordable])
    # A call that was redacted, or tried by another chunk, since this job was made is left to be read again.
    untouched = {(pk, attempts) for pk, state, attempts, gone in rows if state == Call.State.PENDING and not gone}
    claimed = [job for job in affordable if (job.call.pk, job.call.attempts) in untouched]
    for reserved, alike in groupby(claimed, lambda job: cap.most_for(run, job)):
        set_fields(Call, [job.call.pk for job in alike], state=Call.State.LEASED, due_at=now + LEASE, reserved=reserved)
    return claimed, {job.call.pk for job in affordable}


def _hear(run: Run, results: list[Result]) -> None:
    by_address = defaultdict(list)
    for result in results:
        if result.sent_at and not result.failure:
            by_address[result.call.address].append((result.call.reported_model, result.sent_at))
    for address, replies in by_address.items():
        evidence.hear(address, run.version.model, replies, sitting=evidence.sitting_of(run))


def _look_for_cuts(run: Run, replies_before: int) -> None:
    doubled = run.replies >= FIRST_LOOK and run.replies.bit_length() > replies_before.bit_length()
    if (doubled or not run.is_running) and fail_cut_calls(run) == run.replies and replies_before < FIRST_LOOK:
        _stop(run, Run.Stop.ERROR, f"{CUT} of every call so far. {FIX}")


def _learn(run: Run, endpoint: Endpoint, result: Result, now: datetime) -> None:
    if result.sent_at is None:
        return
    if result.failure is None:
        backoff.succeed(run, endpoint)
        billing.add_excess(endpoint, run.version, result.excess)
        # Remembered only once the request has worked without them.
        if not result.refused <= (already_refused := set(endpoint.refused.get(run.version.model_key, ()))):
            endpoint.refused = endpoint.refused | {run.version.model_key: sorted(already_refused | result.refused)}
    elif backoff.fail(run, endpoint, result.call, result.failure, sent_at=result.sent_at, now=now):
        _stop(run, Run.Stop.ERROR, f"{result.failure.cause} {result.failure.fix}")


def _stop(run: Run, stop: Run.Stop, reason: str) -> None:
    if run.is_running:
        run.state, run.stop, run.stop_reason = Run.State.STOPPED, stop, reason


def _in_flight(now: datetime) -> QuerySet[Call]:
    return Call.objects.filter(state=Call.State.LEASED, due_at__gt=now)


def _ours(run: Run, fencing_token: int) -> bool:
    return run.is_running and not run.starting and run.fencing_token == fencing_token


def _pace(endpoint: Endpoint | None) -> dict[str, Any]:
    if endpoint is None:
        return {}
    return {name: getattr(endpoint, name) for name in ("window", "paused_until", "refused", "excess")}
