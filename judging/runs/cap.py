"""Holding a run to its spending cap. The call store calls these under the run's lock.

A call holds the most that it can cost while it is out. One that may have been billed without saying for how much
keeps all that it held.
"""

from datetime import datetime

from django.db.models import F, Q, Sum

from judging.costs import dollars
from judging.models import Call, Run
from judging.runs.executors import Job, Result


def charge(run: Run, result: Result) -> None:
    run.spent += result.charge
    if result.call.cost is None or result.failure:
        run.assumed += result.charge
    # Some servers add text of their own, or bill thinking beyond the token cap.
    run.overrun = max(run.overrun, result.charge - result.call.reserved)


def charge_unseen(run_id: int, amount: float) -> None:
    """For calls whose replies will never be read."""
    Run.objects.filter(pk=run_id).update(spent=F("spent") + amount, assumed=F("assumed") + amount)


def add_up_members(run_id: int) -> None:
    """Keep a panel's or a cascade's sums level with its members'. Call it holding no member's lock."""
    sums = Run.objects.filter(parent=run_id).aggregate(spent=Sum("spent"), assumed=Sum("assumed"))
    Run.objects.filter(pk=run_id, spent__lt=sums["spent"]).update(**sums)


def most_for(run: Run, job: Job) -> float:
    return job.worst_cost + run.overrun


def affordable(run: Run, jobs: list[Job], places: int, now: datetime) -> list[Job] | None:
    """The next jobs that fit, passing over any that never will. None when it is time to stop."""
    if run.cap is None:
        return jobs[:places]
    left, sharing = run.cap - run.spent, [run.pk]
    if run.parent and run.parent.cap is not None:
        others = dict(run.parent.children.exclude(pk=run.pk).values_list("pk", "spent"))
        left, sharing = min(left, run.parent.cap - run.spent - sum(others.values())), [run.pk, *others]
    held = Call.objects.filter(run__in=sharing, state=Call.State.LEASED).aggregate(
        out=Sum("reserved", filter=Q(due_at__gt=now)), lost=Sum("reserved", filter=Q(due_at__lte=now), default=0.0)
    )
    left -= held["lost"]
    possible = [job for job in jobs if most_for(run, job) <= left]
    if not possible and held["out"] is None:
        return None
    left, fitting = left - (held["out"] or 0), []
    for job in possible[:places]:
        if (left := left - most_for(run, job)) < 0:
            break
        fitting.append(job)
    return fitting


def cap_reason(run: Run, job: Job) -> str:
    return (
        f"It has spent {dollars(run.spent)}, and one more call could cost {dollars(most_for(run, job))} and pass "
        f"the spending cap of {run.cap_text}. Raise the cap and resume."
    )
