"""A judge's caps for the day, on the calls that belong to no run."""

from collections.abc import Callable
from datetime import UTC

from django.db.models import F
from django.utils import timezone

from judging.costs import dollars
from judging.models import Judge
from labeller.errors import InvalidInput


class OverCap(InvalidInput):
    """The day's cap is used up, which time mends."""


def reserve(judge: Judge, worst: float, calls: int) -> Callable[[float], object]:
    """One conditional update, so that callers who come at once cannot pass the caps together.

    Gives the function to call with what was really charged.
    """
    day, own = timezone.now().astimezone(UTC).date(), Judge.objects.filter(pk=judge.pk)
    own.exclude(graded_on__gte=day).update(graded_on=day, graded_spent=0, graded_calls=0)
    room = own.filter(graded_spent__lte=F("daily_cap") - worst, graded_calls__lte=F("daily_calls") - calls)
    if not room.update(graded_spent=F("graded_spent") + worst, graded_calls=F("graded_calls") + calls):
        raise OverCap(
            f"This could take {judge.name} past today's cap of {dollars(judge.daily_cap)} or "
            f"{judge.daily_calls:,} calls. Raise daily_cap or daily_calls in its settings, or wait until 00:00 UTC."
        )
    return lambda charged: own.filter(graded_on=day).update(graded_spent=F("graded_spent") - worst + charged)
