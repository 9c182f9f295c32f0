"""Starting, stopping and resuming a search, and handing its steps to workers."""

from datetime import datetime

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from judging.costs import NO_CAP
from judging.judges.prompts import prompt_text
from judging.judges.versions import stored
from judging.models import Call, Exchange, Judge, Run, Search
from judging.runs.control import check_spending, resume_run, stop_run
from judging.runs.dispatch import wake
from judging.tuning.search.result import SearchResult, spent
from labeller.db.locking import locked
from labeller.errors import InvalidInput
from labeller.models import Hold, Project
from labeller.scale import FAILED
from metrics.figure import Figure


def newest_search(judge: Judge) -> Search | None:
    return Search.objects.filter(version__judge=judge.pk).order_by("pk").last()


def unfinished_search(judge: Judge) -> Search | None:
    """The search to carry on with. A search that stopped before the judge was edited is left behind."""
    search = newest_search(judge)
    if search is None or search.is_finished:
        return None
    outdated = not search.is_running and judge.versions.filter(pk__gt=search.version_id).exists()
    return None if outdated else search


def start_search(search: Search, *, cap: float | None = None, shown_at: datetime | None = None) -> Search:
    """Save a planned search, or take up the judge's unfinished one. One begun since `shown_at` is a repeat."""
    for version in (search.version, search.writer):
        check_spending(version, cap=cap)
    with locked(project := search.dimension.project):
        search.version, search.writer = stored(search.version), stored(search.writer)
        if earlier := unfinished_search(search.version.judge):
            return resume_search(earlier, cap=cap)
        if shown_at and (earlier := newest_search(search.version.judge)) and earlier.created_at > shown_at:
            return earlier
        search.cap = None if cap == NO_CAP else cap
        search.save()
        search.candidates.create(prompt=prompt_text(search.version, project), written=True)
        transaction.on_commit(lambda: wake(Hold.Kind.SEARCH, search.pk))
    return search


def stop_search(search: Search, stop: str = Run.Stop.CANCELLED, reason: str = "It was stopped by hand.") -> None:
    with locked(search.dimension.project):
        going = Search.objects.filter(pk=search.pk, state=Run.State.RUNNING)
        going.update(state=Run.State.STOPPED, stop=stop, stop_reason=reason)
        for run_id in search.runs.filter(state=Run.State.RUNNING).values_list("pk", flat=True):
            stop_run(run_id=run_id)
    search.refresh_from_db()


def resume_search(search: Search, *, cap: float | None = None) -> Search:
    """Carry on with a search."""
    for version in (search.version, search.writer):
        check_spending(version, cap=cap)
    with locked(search.dimension.project):
        search.refresh_from_db()
        if search.is_finished:
            return search
        if cap is not None:
            search.cap = None if cap == NO_CAP else cap
        search.state, search.stop, search.stop_reason = Run.State.RUNNING, "", ""
        search.save(update_fields=["cap", "state", "stop", "stop_reason"])
        run = search.runs.order_by("pk").last()
        if run and (not run.is_finished or mostly_failed(run)):
            resume_run(run=run, cap=run.spent + left_to_spend(search))
    return search


def left_to_spend(search: Search) -> float:
    return NO_CAP if search.cap is None else max(0.0, search.cap - spent(search))


def mostly_failed(run: Run) -> bool:
    """A few items may fail under any prompt, such as those that are too long, and are passed over."""
    return 2 * run.sent.filter(outcome=FAILED).count() > run.sent.count()


def end_search(search: Search, why: str) -> None:
    """End a search for good, without testing a winner."""
    with locked(search.dimension.project):
        stop_search(search)
        ended = {"stop": "", "stop_reason": "", "result": SearchResult(Figure.missing(why)).stored()}
        Search.objects.filter(pk=search.pk).exclude(state=Run.State.FINISHED).update(state=Run.State.FINISHED, **ended)


def give_up(search: Search) -> None:
    end_search(search, "The search was given up.")


def erase_searches(project: Project, item_ids: list[int]) -> None:
    """For a redaction: a prompt that a model wrote may quote the items that it was shown. Call it under the lock."""
    for search in Search.objects.filter(dimension__project=project):
        if {pk for pk, _ in (*search.train, *search.validation)}.isdisjoint(item_ids):
            continue
        if search.is_running or search.runs.filter(calls__state=Call.State.LEASED, calls__due_at__gt=timezone.now()):
            raise InvalidInput("A search for a better prompt is using this item. Stop it, then redact the item.")
        end_search(search, "An item that it used was redacted.")
        written = search.candidates.filter(pk__gt=search.candidates.earliest("pk").pk)
        Exchange.objects.filter(call__run__candidate__in=written).delete()
        Call.objects.filter(run__candidate__in=written).update(reply="", reason="", error="", quote="")
        written.exclude(prompt="").update(prompt="", erased=True)


def idle_searches() -> QuerySet[Search, int]:
    """The searches that wait for no run."""
    busy = Exists(Run.objects.filter(candidate__search=OuterRef("pk"), state=Run.State.RUNNING))
    return Search.objects.filter(~busy, state=Run.State.RUNNING).values_list("pk", flat=True)


def stop_on_failure(search_id: int, problem: str) -> bool:
    for search in Search.objects.filter(pk=search_id):
        stop_search(search, Run.Stop.ERROR, problem)
    return True


def wake_search(run_id: int) -> None:
    """After a run has ended, so that its search need not wait for the sweep."""
    for pk in Search.objects.filter(candidates__runs=run_id, state=Run.State.RUNNING).values_list("pk", flat=True):
        wake(Hold.Kind.SEARCH, pk)
