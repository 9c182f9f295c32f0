"""The routine that runs by itself. Each step is safe to repeat, so a worker may die at any point."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import groupby

from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.utils import timezone

from judging.costs import dollars
from judging.judges.caps import cap_in_force, check_cap
from judging.judges.versions import check_in_use, current_version, judged_dimension
from judging.models import Call, Inbox, Judge, Period, Routine, Run
from judging.production.periods import periods_of, retry_stalled, step
from judging.runs.control import check_served
from judging.schedules.notices import withdraw_notices
from judging.schedules.timetable import next_due
from labeller.db.holding import Lost, end_rest, wait_for
from labeller.db.locking import locked
from labeller.errors import InvalidInput
from labeller.models import Hold, Import, Item, Project
from labeller.models.projects import DOOMED

State = Period.State
USUAL_SIZE, USUAL_LABELS = 500, 60
# With fewer new items than this, a period stays open.
FEWEST_ITEMS = 20
RETRY = timedelta(minutes=1)


def set_routine(
    *,
    judge: Judge,
    every: str = Routine.Every.WEEKLY,
    size: int = USUAL_SIZE,
    labels: int = USUAL_LABELS,
    cap: float | None = None,
    dimension: str = "",
) -> Routine:
    """A new one's first period is due at once. A judge with prices is capped even if no cap is given."""
    from judging.production.taking import MAX_SIZE

    project, version = judge.project, current_version(judge)
    if every not in Routine.Every.values:
        raise InvalidInput("A routine is daily or weekly.")
    if not FEWEST_ITEMS <= size <= MAX_SIZE or not (labels == 0 or FEWEST_ITEMS <= labels <= size):
        raise InvalidInput(
            f"A period takes {FEWEST_ITEMS} to {MAX_SIZE:,} traces. People can label from {FEWEST_ITEMS} of them "
            "to all of them, or 0 if you want no labels."
        )
    for member in version.members or [version]:
        if not member.backend.runnable:
            raise InvalidInput(
                f"The verdicts of {member.judge.name} are recorded elsewhere, so it cannot run by itself."
            )
        check_served(member)
    check_in_use(judge)
    watched = judged_dimension(version, dimension)
    if watched not in version.dimensions:
        judged = ", ".join(covered.title for covered in version.dimensions) or "none that is in use"
        raise InvalidInput(f"{judge.name} does not judge {watched.title}. It judges: {judged}.")
    check_cap(version, cap)
    with locked(project):
        routine = Routine.objects.filter(project=project).first() or Routine(project=project)
        if routine.pk and every != routine.every and routine.next_at > timezone.now():
            routine.next_at = next_due(routine.since, every, after=timezone.now())
        routine.judge, routine.dimension = judge, watched
        routine.every, routine.size, routine.labels, routine.cap = every, size, labels, cap
        if routine.pk is None:
            _begin(routine)
        routine.save()
        _try_again(routine)
    return routine


def cap_of(routine: Routine) -> float | None:
    """The cap on each period, for the judge as it now is."""
    return cap_in_force(current_version(routine.judge), routine.cap)


def sentence(routine: Routine) -> str:
    cap = cap_of(routine)
    capped = "" if cap is None else f" for up to {dollars(cap)}"
    and_labels = f", and people are asked to label {routine.labels:,}" if routine.labels else ""
    period = "day" if routine.every == Routine.Every.DAILY else "week"
    judged = f"up to {routine.size:,} traces and any new imports"
    return f"Each {period}, {routine.judge.name} judges {judged}{capped}{and_labels}."


def waits_for_items(routine: Routine) -> bool:
    """Whether the period's time is up. Its `next_at` is then only the next try, and no time to tell anyone."""
    return routine.next_at <= timezone.now() + RETRY


def _unjudged_traces(project: Project) -> list[list[Import]]:
    """The imports of traces that no period holds and no judge has scored, in runs that no other import breaks."""
    in_a_period = periods_of(project).filter(first_import__lte=OuterRef("pk"), last_import__gte=OuterRef("pk"))
    scored = Call.objects.filter(item__source_import=OuterRef("pk"), run__purpose=Run.Purpose.SCORING)
    imports = project.imports.filter(Exists(Item.objects.regular().filter(source_import=OuterRef("pk")))).order_by("pk")
    unjudged = set(imports.filter(~Exists(in_a_period), ~Exists(scored), of_traces=True).values_list("pk", flat=True))
    return [list(run) for is_unjudged, run in groupby(imports, lambda record: record.pk in unjudged) if is_unjudged]


def _begin(routine: Routine) -> None:
    """Say where a new routine starts. Call it with the project locked.

    What was imported before is the set that the judge was measured on, or has been scored by hand. Traces that were
    taken by hand are production: the latest join the first period, and earlier ones get periods of their own.
    """
    project = routine.project
    routine.after_import = project.imports.aggregate(last=Max("pk", default=0))["last"]
    for imports in _unjudged_traces(project):
        first, last = imports[0], imports[-1]
        if project.items.regular().filter(source_import__gt=last.pk).exists():
            times = {"start": first.created_at, "end": last.created_at}
            span = {"first_import": first.pk, "last_import": last.pk}
            Period.objects.create(judge=routine.judge, dimension=routine.dimension, **times, **span)
        else:
            routine.after_import = first.pk - 1


def _live() -> QuerySet[Routine]:
    return Routine.objects.exclude(project__slug__startswith=DOOMED)


def due_routines() -> QuerySet[Routine, int]:
    open_periods = Period.objects.filter(dimension__project=OuterRef("project")).exclude(state=State.DONE)
    return _live().filter(Q(next_at__lte=timezone.now()) | Q(Exists(open_periods))).values_list("pk", flat=True)


def work(routine_id: int) -> None:
    for routine in _live().filter(pk=routine_id).select_related("project", "judge"):
        advance(routine)


def inboxes() -> QuerySet[Inbox, int]:
    return Inbox.objects.values_list("pk", flat=True)


def trim_inbox(project_id: int) -> None:
    from judging.production.inbox import trim

    for project in Project.objects.filter(pk=project_id, inbox__isnull=False):
        trim(project)


def advance_here(project: Project, *, now: bool = False, settle: float | None = None) -> list[Period]:
    """`advance` for a command, which waits for any worker that is at it and then works the runs itself."""
    with wait_for(Hold.Kind.ROUTINE, routine_of(project).pk) as lease:
        if now:
            retry_stalled(project)
        periods = advance(routine_of(project), now=now, settle=settle, here=True)
        withdraw_notices(about=lease.name)
    return periods


def advance(routine: Routine, *, now: bool = False, settle: float | None = None, here: bool = False) -> list[Period]:
    """Take each open period as far as it can go, and give them. With `now`, the current one ends early.

    A part that fails stops no other. The first failure is raised at the end.
    """
    project = routine.judge.project = routine.project
    failures: list[Exception] = []
    if now or routine.next_at <= timezone.now():
        with _collecting(failures):
            _close_period(routine, settle)
    periods = list(periods_of(project).exclude(state=State.DONE).select_related("judge", "run"))
    for period in periods:
        period.judge.project = project
        with _collecting(failures):
            step(routine, period, here=here)
    if failures:
        raise failures[0]
    return periods


@contextmanager
def _collecting(failures: list[Exception]) -> Iterator[None]:
    try:
        yield
    except Lost:
        raise
    except Exception as error:
        failures.append(error)


def _close_period(routine: Routine, settle: float | None) -> None:
    from judging.production.inbox import SETTLE_SECONDS, finished
    from judging.production.taking import take_traces

    project = routine.project
    end = timezone.now()
    settle = SETTLE_SECONDS if settle is None else settle
    last = periods_of(project).last()
    # A trace that had not settled when the last period ended belongs to this one.
    since = last.end - timedelta(seconds=settle) if last and last.end > routine.since else None
    new = Item.objects.regular().filter(project=project, source_import__gt=routine.after_import)
    coming = finished(project, settle, since)[:FEWEST_ITEMS].count()
    # An attempt that died may have taken this period's traces already.
    taken = new.filter(source_import__of_traces=True).count()
    if coming and coming + new.count() >= FEWEST_ITEMS and taken < routine.size:
        take_traces(project=project, size=routine.size - taken, settle=settle, since=since)
    with locked(project):
        routine_row, imports = (
            Routine.objects.filter(pk=routine.pk),
            set(new.values_list("source_import", flat=True).distinct()),
        )
        busy = project.imports.filter(
            state__in=[Import.State.RUNNING, Import.State.SETTLING], pk__lt=max(imports, default=0)
        )
        if new.count() < FEWEST_ITEMS or busy.exists():
            routine_row.filter(next_at__lte=end).update(next_at=end + RETRY)
        elif routine_row.filter(after_import=routine.after_import).update(
            after_import=max(imports), next_at=next_due(routine.since, routine.every, after=end + timedelta(hours=12))
        ):
            began = project.imports.get(pk=min(imports)).created_at
            start = last.end if since and last else min(routine.since, began)
            span = {"first_import": min(imports), "last_import": max(imports)}
            Period.objects.create(judge=routine.judge, dimension_id=routine.dimension_id, start=start, end=end, **span)
    routine.refresh_from_db(fields=["after_import", "next_at"])


def remove_routine(*, project: Project) -> None:
    """Its periods stay, and so does a sample that waits for labels."""
    Routine.objects.filter(project=project).delete()


def routine_of(project: Project) -> Routine:
    if (routine := Routine.objects.filter(project=project).select_related("judge").first()) is None:
        raise InvalidInput(f"{project.name} has no routine. Set one first.")
    routine.project = project
    return routine


def hasten(*, project: Project) -> None:
    """A worker then ends the current period."""
    routine = routine_of(project)
    Routine.objects.filter(pk=routine.pk).update(next_at=timezone.now())
    _try_again(routine)


def _try_again(routine: Routine) -> None:
    """An owner has been at the routine, so what failed need not wait."""
    retry_stalled(routine.project)
    end_rest(Hold.Kind.ROUTINE, routine.pk)
