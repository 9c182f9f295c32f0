"""What can change about any judge without a new version: its name, whether it is in use, and its daily caps."""

import math

from judging.judges.ready import BUILT_INS, environment_blocks
from judging.judges.versions import checked_name
from judging.models import Judge, Routine, Run, Schedule
from judging.runs.control import stop_run
from labeller.db.locking import locked
from labeller.errors import InvalidInput

MAX_DAILY_CALLS = 10_000_000


def rename_judge(*, judge: Judge, name: str) -> None:
    """Its versions, runs and panels follow it. One that a JUDGE_ block made stops following that block."""
    if (name := checked_name(name)) == judge.name:
        return
    if judge.name in BUILT_INS:
        raise InvalidInput(f"{judge.name} is built in, and keeps its name.")
    with locked(judge.project):
        if name in (*BUILT_INS, *environment_blocks()) or judge.project.judges.filter(name=name).exists():
            raise InvalidInput(f"There is a judge named {name!r} already. Choose another name.")
        judge.name, judge.from_environment = name, False
        judge.save(update_fields=["name", "from_environment"])


def archive_judge(*, judge: Judge, archived: bool = True) -> None:
    """It leaves lists and comparisons, and spends no more by itself. Its reports stay, as do its seats in panels."""
    with locked(judge.project):
        judge.archived = archived
        judge.save(update_fields=["archived"])
        if archived:
            for standing_order in (Schedule, Routine):
                standing_order.objects.filter(judge=judge).delete()
            for run in Run.objects.filter(version__judge=judge, state=Run.State.RUNNING, parent=None):
                stop_run(run_id=run.pk, reason="Its judge was archived.")


def set_daily_caps(*, judge: Judge, daily_cap: float | None = None, daily_calls: int | None = None) -> None:
    """What is None stays as it is."""
    dollars = judge.daily_cap if daily_cap is None else daily_cap
    calls = judge.daily_calls if daily_calls is None else daily_calls
    if not (0 <= dollars < math.inf and 0 <= calls <= MAX_DAILY_CALLS):
        raise InvalidInput(f"A day's cap is an amount in dollars, and 0 to {MAX_DAILY_CALLS:,} calls.")
    judge.daily_cap, judge.daily_calls = dollars, calls
    judge.save(update_fields=["daily_cap", "daily_calls"])
