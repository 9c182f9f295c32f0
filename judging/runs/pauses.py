"""How long a scoring run may rest. Its verdicts and the error rates that correct them must be of one model and time."""

from datetime import timedelta

from django.db.models import Q

from judging.models import Run
from labeller.db.remembering import clock
from labeller.errors import InvalidInput

MAX_PAUSE = timedelta(days=1)


def at_work_lately() -> Q:
    since = clock() - MAX_PAUSE
    return Q(leased_until__gt=since) | Q(children__leased_until__gt=since)


def has_rested_too_long(run: Run) -> bool:
    return run.purpose == Run.Purpose.SCORING and not Run.objects.filter(at_work_lately(), pk=run.pk).exists()


def check_pause(run: Run) -> None:
    if has_rested_too_long(run):
        raise InvalidInput(
            f"Run {run.pk} has rested for over a day, and its model may have changed since. "
            "Put the judge to work again: a new run judges what this one left.",
            code="run_rested",
        )
