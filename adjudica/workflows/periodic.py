"""The one table of what workers do by themselves, and the one task that does it.

Each piece of work runs under its own hold, so it runs once at a time, outlives its worker, and fails alone. Functions
are named and not imported, since some of them load numpy or the SDK.
"""

import logging
from dataclasses import dataclass
from typing import Any

from celery import shared_task
from django.db import connection
from django.utils import timezone
from django.utils.module_loading import import_string

from judging.models import Judge
from judging.runs.chunk import closing
from judging.runs.dispatch import wake
from judging.schedules.notices import Finding, raise_notice, withdraw_notices
from labeller.db.holding import Held, Lost, fenced, hold
from labeller.errors import InvalidInput
from labeller.models import Hold

log = logging.getLogger(__name__)

Kind = Hold.Kind
# After this many failures in a row, work is given up or raises a notice. Fewer may be a busy database.
MAX_FAILURES = 3
RESCUE_SECONDS = 2
KEEPS_DYING = "The worker died each time that it tried this. It may have run out of memory."


@dataclass(frozen=True)
class Work:
    """Every `seconds`, `due` gives the primary keys that need `do`. Without it, `do` is a chore with no argument.

    `do` is safe to repeat, and checks for itself that it is still wanted. Work that a person asked for has `give_up`,
    which tells them of a lasting failure and gives True. Other work raises a notice and is tried again. `judge` is the
    lookup from a judge to that primary key, for a notice that belongs in a project.
    """

    seconds: float
    module: str
    do: str
    due: str = ""
    give_up: str = ""
    judge: str = ""

    def call(self, name: str, *arguments: object) -> Any:
        return import_string(f"{self.module}.{name}")(*arguments)


WORK: dict[str, Work] = {
    Kind.IMPORT: Work(1, "adjudica.workflows.uploaded", "work", "stranded", give_up="give_up"),
    Kind.JOB: Work(1, "adjudica.workflows.jobs", "work", "due", give_up="give_up"),
    Kind.SEARCH: Work(
        2, "judging.tuning.search", "steps.advance", "control.idle_searches", give_up="control.stop_on_failure"
    ),
    Kind.COPY: Work(2, "labeller.projects.removal", "discard_copy", "unfinished_copies"),
    Kind.VERDICTS: Work(2, "judging.recorded.arriving", "discard", "arriving_runs"),
    Kind.SCHEDULE: Work(2, "judging.schedules.timetable", "start_if_due", "due_schedules", judge="schedule"),
    Kind.CHECK: Work(2, "judging.schedules.checking", "check_run", "unchecked_runs", judge="versions__runs"),
    Kind.WEBHOOK: Work(2, "judging.schedules.webhook", "deliver", "due_notices", give_up="give_up"),
    Kind.ROUTINE: Work(4, "judging.production.routine", "work", "due_routines", judge="routines"),
    Kind.OUTBOX: Work(5, "judging.production.outbox", "push_if_due", "due_destinations", judge="destination"),
    Kind.SYNC: Work(
        2, "judging.connections.syncing", "work", "due_connections", give_up="give_up", judge="project__connection"
    ),
    Kind.SCORES: Work(1, "judging.recorded.evaluators", "record_waiting", "waiting_projects"),
    Kind.TEXT_INDEX: Work(10, "adjudica.workflows.indexing", "build_index", "unindexed_projects"),
    Kind.INBOX: Work(30, "judging.production.routine", "trim_inbox", "inboxes"),
    Kind.TEAM: Work(60, "adjudica.workflows.differing", "update_notices", "changed_teams"),
    Kind.OLD_JOBS: Work(60, "adjudica.workflows.jobs", "tidy"),
    Kind.COMPACTING: Work(60, "adjudica.workflows.residue", "compact_if_due"),
    Kind.CACHE: Work(300, "judging.runs.calls.cache", "evict_oldest"),
    Kind.OLD_FILES: Work(600, "labeller.importing.uploads", "forget_old_files"),
    Kind.OLD_BATCHES: Work(600, "judging.runs.batch.polling", "forget_batches"),
}
# These take no hold, and run in the worker's own clock. Runs and batches have leases of their own.
UNHELD = [
    (RESCUE_SECONDS, "adjudica.workflows.periodic.rescue"),
    (1, "judging.runs.dispatch.sweep"),
    (1, "judging.runs.batch.polling.sweep"),
    (60, "judging.judges.endpoints.load_sdk"),
]


def waiting(kind: str) -> list[int]:
    """The subjects of this kind that are due, and that are neither held nor resting."""
    work = WORK[kind]
    due = set(work.call(work.due)) if work.due else {0}
    taken = Hold.objects.filter(kind=kind, until__gt=timezone.now()).values_list("subject", flat=True)
    return sorted(due - set(taken)) if due else []


def sweep(kind: str) -> None:
    for subject in waiting(kind):
        wake(kind, subject)


def abandoned() -> list[tuple[str, int]]:
    """The work whose holder has died, or whose rest after a failure is over."""
    return list(Hold.objects.filter(until__lte=timezone.now()).values_list("kind", "subject"))


def rescue() -> None:
    """Such work does not wait for its next turn. If it is no longer wanted, this clears its hold and its notice."""
    for kind, subject in abandoned():
        wake(kind, subject)


@shared_task(name="adjudica.work")
def carry_out(kind: str, subject: int) -> None:
    """It is safe to lose, and safe to deliver twice."""
    if closing.is_set() or (lease := hold(kind, subject)) is None:
        return
    with lease:
        if problem := _attempt(kind, subject, lease):
            _suffer(kind, subject, lease, problem)
        elif lease.failures and lease.renew():
            withdraw_notices(about=lease.name)


def _attempt(kind: str, subject: int, lease: Held) -> str:
    """Gives what went wrong, if anything did."""
    work = WORK[kind]
    if lease.after_crash and lease.failures >= MAX_FAILURES:
        return KEEPS_DYING
    try:
        if work.due:
            work.call(work.do, subject)
        else:
            work.call(work.do)
    except Lost:
        log.warning("Another process took over %s %s", kind, subject)
    except InvalidInput as rejection:
        return str(rejection)
    except Exception as error:
        log.exception("The work on %s %s failed", kind, subject)
        if not connection.in_atomic_block:
            connection.close()
        return f"Adjudica met an unexpected error ({type(error).__name__}). The worker's log has the details."
    return ""


def _suffer(kind: str, subject: int, lease: Held, problem: str) -> None:
    work = WORK[kind]
    with fenced():
        if lease.failures + 1 >= MAX_FAILURES:
            if work.give_up and work.call(work.give_up, subject, problem):
                return
            _raise_notice(kind, subject, about=lease.name)
        lease.rest(problem)


def _raise_notice(kind: str, subject: int, about: str) -> None:
    """The problem itself could quote an item, so it stays on the page."""
    lookup = WORK[kind].judge
    judge = Judge.objects.filter(**{lookup: subject}).first() if lookup else None
    text = f"{Kind(kind).label} keeps failing, and is tried again by itself. The page gives the cause."
    finding = Finding("routine" if kind in (Kind.ROUTINE, Kind.OUTBOX, Kind.SYNC) else "stopped", text)
    raise_notice(judge=judge, findings=[finding], about=about)
