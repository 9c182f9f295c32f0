"""Working a run for a short while.

One thread does all the database work and each call waits on the network in a thread of its own. So 64 calls at once
need one connection, and results that arrive together share one commit.
"""

import logging
import threading
import time
from collections.abc import Callable
from queue import Empty, SimpleQueue

from django.db import InterfaceError, OperationalError, connection
from django.db.models import Q
from django.utils import timezone

from judging.models import Batch, Call, Endpoint, Run
from judging.provider.replies import Failure, Fault
from judging.runs.batch.packing import pack, release_left_over
from judging.runs.batch.polling import poll_due
from judging.runs.calls import call_store
from judging.runs.calls.executors import CallToSend, Result, redacted
from judging.runs.control import how_to_run, stop_run
from judging.runs.dispatch import enqueue
from judging.runs.stages import advance, wake_parent
from judging.runs.starting import wait_until_started
from judging.runs.turns import IN_TURN
from labeller.errors import InvalidInput

log = logging.getLogger(__name__)

CHUNK_SECONDS = 20.0
RENEW_SECONDS = 2.0
POLL_SECONDS = 0.05
# On SQLite, commits are at least this far apart, which leaves the write lock free for annotators.
GATHER_SECONDS = 0.005
READ_AHEAD = 128
# A run opens with a few calls, so that a wrong key, model or URL is found before a whole window has been sent.
OPENING_CALLS, OPENING_SECONDS = 4, 1.0
DATABASE_TRIES = 5

# Set when this process is ending: chunks store what is in flight and leave their runs to the next sweep.
closing = threading.Event()


def work_chunk(run_id: int, fencing_token: int) -> None:
    """The body of the Celery task: work for a while, then enqueue the next chunk."""
    ends = time.monotonic() + CHUNK_SECONDS
    work(
        run_id,
        fencing_token,
        enough=lambda: time.monotonic() > ends,
        hand_over=lambda: enqueue(run_id, fencing_token + 1),
    )
    wake_parent(run_id)


def work_here(run_id: int, *, wait: bool = True, call_function: Callable[[Run], None] | None = None) -> None:
    """Work a run to its end without a broker. If someone else takes it over, watch, and take it back if they die.

    A stopped run's batches are seen to their end too. Without `wait`, it returns when only the vendor has work to do.
    `call_function` works a function's run, or stops it.
    """
    running = Run.objects.filter(pk=run_id, state=Run.State.RUNNING)
    try:
        first = True
        while (run := running.first()) is not None or Batch.objects.filter(run=run_id, is_open=True).exists():
            if run and run.starting:
                wait_until_started(run)
                continue
            if run and (child := advance(run_id, here=True)):
                work_here(child.pk, call_function=call_function)
                continue
            if run and not run.version.backend.served:
                (call_function or leave_to_its_owner)(run)
                continue
            if run and (first or run.leased_until <= timezone.now()):
                work(run_id, run.fencing_token)
            elif not poll_due(run_id):
                if not wait:
                    return
                time.sleep(5 * POLL_SECONDS)
            first = False
    finally:
        if not connection.in_atomic_block:
            connection.close()


def leave_to_its_owner(run: Run) -> None:
    """Stop a run whose judge is a user's function, and say how its owner can carry it on."""
    stop_run(run_id=run.pk, stop=Run.Stop.ERROR, reason=f"Its function is not at hand. {how_to_run(run.version)}")


def work(
    run_id: int,
    fencing_token: int,
    *,
    enough: Callable[[], bool] = lambda: False,
    hand_over: Callable[[], None] = lambda: None,
) -> None:
    """Work a run until it ends, someone else takes it, or `enough` says so. A stale token does nothing."""
    if closing.is_set() or not call_store.take_over(run_id, fencing_token):
        return
    try:
        if Run.objects.filter(pk=run_id, batch=True).exists():
            pack(run_id, fencing_token + 1)
        elif advance(run_id) is None:
            release_left_over(run_id)
            _Chunk(run_id, fencing_token + 1, enough, hand_over).work()
    except (Run.DoesNotExist, Endpoint.DoesNotExist):
        return  # Its project was deleted.
    except (OperationalError, InterfaceError):
        raise  # The leases run out and the sweep starts it again.
    except Exception as error:
        log.exception("Run %s met an unexpected error", run_id)
        reason = f"Adjudica met an unexpected error ({type(error).__name__}). The worker's log has the details."
        stop_run(run_id=run_id, stop=Run.Stop.ERROR, reason=reason)
    if closing.is_set():
        Run.objects.filter(pk=run_id, fencing_token=fencing_token + 1).update(leased_until=timezone.now())


class _Chunk:
    def __init__(
        self, run_id: int, fencing_token: int, enough: Callable[[], bool], hand_over: Callable[[], None]
    ) -> None:
        self.run = Run.objects.select_related("project", "version__endpoint").get(pk=run_id)
        self.fencing_token, self.enough, self.hand_over = fencing_token, enough, hand_over
        self.executor = self.run.version.backend.executor(self.run)
        self.claiming, self.answered = True, self.run.answered
        self.ready: list[CallToSend] = []
        self.in_flight: set[int] = set()
        self.arrivals: SimpleQueue[Result] = SimpleQueue()
        self.results: list[Result] = []
        self.opened_at: float | None = None
        self.renewed_at = self.written_at = self.read_at = float("-inf")

    def work(self) -> None:
        failures = 0
        while self.claiming or self.in_flight or self.results:
            try:
                self._step()
                failures = 0
            except (OperationalError, InterfaceError):
                # Replies in hand have been paid for, so they wait for the database to come back.
                failures += 1
                if failures == DATABASE_TRIES:
                    raise
                connection.close()
                time.sleep(failures / 2)

    def _step(self) -> None:
        if self.claiming and (closing.is_set() or self.enough()):
            self.claiming = False
            if not closing.is_set():
                self.hand_over()
        renew = time.monotonic() - self.renewed_at > RENEW_SECONDS
        if self.results or renew or self._may_proceed():
            self._write(renew=renew)
        if self.claiming and self._read_ahead():
            return
        if self.in_flight or self.claiming:
            self._wait()

    def _read_ahead(self) -> bool:
        """Prepare calls before they are claimed, so that a freed place is filled at once. True if it found any."""
        if len(self.ready) >= READ_AHEAD // 2 or time.monotonic() - self.read_at < POLL_SECONDS:
            return False
        call_store.release_expired(self.run.pk)
        due = self.run.calls.filter(Q(due_at=None) | Q(due_at__lte=timezone.now()), state=Call.State.PENDING)
        in_hand = [*self.in_flight, *(job.call.pk for job in self.ready), *(done.call.pk for done in self.results)]
        unread = due.exclude(pk__in=in_hand).select_related("item__content").order_by(*IN_TURN)
        calls = list(unread[:READ_AHEAD])
        self.read_at = float("-inf") if len(calls) == READ_AHEAD else time.monotonic()
        try:
            prepared = self.executor.prepare([call for call in calls if not call.item.redacted])
        except InvalidInput as rejection:
            stop_run(run_id=self.run.pk, stop=Run.Stop.ERROR, reason=str(rejection))
            self.claiming = False
            return False
        self.results += [redacted(call) for call in calls if call.item.redacted]
        self.results += [entry for entry in prepared if isinstance(entry, Result)]
        self.ready += [entry for entry in prepared if isinstance(entry, CallToSend)]
        self.ready.sort(key=lambda job: job.call.attempts == 0)
        return bool(calls)

    def _most(self) -> int:
        """How many of the ready jobs may start."""
        opening = not self.answered and time.monotonic() - (self.opened_at or time.monotonic()) < OPENING_SECONDS
        most = max(0, OPENING_CALLS - len(self.in_flight)) if opening else len(self.ready)
        if self.run.cap is not None and self.in_flight and not self.answered:
            return 0  # The call store would claim none, and need not be asked.
        return min(most, len(self.ready)) if self.claiming else 0

    def _may_proceed(self) -> bool:
        """Whether a write would change anything. Asking first keeps a waiting chunk off the write lock."""
        if not self.claiming:
            return False
        still_held = Run.objects.filter(pk=self.run.pk, fencing_token=self.fencing_token, state=Run.State.RUNNING)
        if not still_held.exists() or not self.run.calls.filter(state__in=call_store.OPEN).exists():
            return True
        endpoint = Endpoint.objects.filter(versions=self.run.version).first() if self._most() else None
        return endpoint is not None and call_store.free_places(endpoint, self.run.pk, timezone.now()) > 0

    def _write(self, *, renew: bool) -> None:
        to_renew = self.in_flight if renew else ()
        endpoint = self.run.version.endpoint
        entry = call_store.write(
            self.run.pk,
            self.fencing_token,
            self.run.version.endpoint_id,
            self.results,
            to_renew,
            self.ready,
            self._most(),
        )
        self.written_at = time.monotonic()
        self.renewed_at = self.written_at if renew else self.renewed_at
        self.results, self.ready = [], [job for job in self.ready if job.call.pk not in entry.used]
        if endpoint and entry.refused != frozenset(endpoint.refused.get(self.run.version.model_key, ())):
            # What will be sent has changed, and the cache may hold that.
            endpoint.refused, self.ready = {self.run.version.model_key: sorted(entry.refused)}, []
        if endpoint and entry.address != endpoint.base_url:
            # The endpoint was edited. The jobs in hand would go to its old address.
            endpoint.refresh_from_db()
            self.executor, self.ready = self.run.version.backend.executor(self.run), []
        self.claiming = self.claiming and entry.ours
        self.answered = entry.answered
        for job in entry.claimed:
            job.load_files()
            self.opened_at = self.opened_at or time.monotonic()
            self.in_flight.add(job.call.pk)
            threading.Thread(target=self._send, args=(job, entry.refused), daemon=True).start()

    def _send(self, job: CallToSend, refused: frozenset[str]) -> None:
        try:
            result = job.send(refused)
        except Exception as error:
            # Without a result the call would hold its lease for ever.
            log.exception("Call %s met an unexpected error", job.call.pk)
            job.call.attempts, job.call.reserved, job.call.cost = job.call.attempts + 1, job.worst_cost, None
            failure = Failure(Fault.SERVER, type(error).__name__)
            result = Result(job.call, failure=failure, sent_at=timezone.now(), charge=job.worst_cost)
        self.arrivals.put(result)

    def _wait(self) -> None:
        try:
            self.results.append(self.arrivals.get(timeout=POLL_SECONDS))
        except Empty:
            return
        if connection.vendor == "sqlite":
            time.sleep(max(0, self.written_at + GATHER_SECONDS - time.monotonic()))
        while not self.arrivals.empty():
            self.results.append(self.arrivals.get())
        self.in_flight -= {result.call.pk for result in self.results}
