"""Which model gave a reply, and whether two sets of replies are of one model.

A model is known by its address, the id that its server reports, and the last time that its verdicts were seen to
change. `judging.runs.calls.evidence` keeps the last two up to date.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from django.db.models import Case, Count, IntegerField, Q, QuerySet, When

from judging.models import Call, JudgeVersion, Run, ServedModel
from labeller.db.together import for_each_whole
from labeller.scale import FAILED

# The share of replies that may be another model's, such as those under an id that a server seldom gives.
MAX_STRAY = 0.05
MAX_NAMES_SHOWN, MAX_NAME_SHOWN = 5, 100


class Origin(NamedTuple):
    """The ids that a server gives by turns are one `name`. `since` is the last change of verdicts before the reply."""

    address: str
    name: str
    since: datetime | None


Origins = Counter[Origin]


class Sign(StrEnum):
    ADDRESS = "address"
    NAME = "name"
    VERDICTS = "verdicts"


@dataclass(frozen=True)
class ModelChange:
    """How another model shows. `before` and `after` are the ids that the server gave."""

    sign: Sign
    before: str
    after: str

    @property
    def clause(self) -> str:
        if self.sign == Sign.ADDRESS:
            return "the endpoint's address changed"
        if self.sign == Sign.NAME:
            return f"the server has since answered as {self.after}, where it was {self.before}"
        return "the model changed behind its name, as its later verdicts on the same items show"


class ReplySource(NamedTuple):
    address: str
    model: str


def can_change_unseen(version: JudgeVersion) -> bool:
    """A model can, and so can whatever a user's function reads or calls."""
    return bool(version.endpoint_id) or (version.backend.runnable and not version.backend.served)


def source_of(version: JudgeVersion) -> ReplySource:
    """What a judge asks. A function has no address, and shares its model with no other judge."""
    if version.endpoint:
        return ReplySource(version.endpoint.base_url, version.model)
    return ReplySource("", f"the function of judge {version.judge_id}")


def model_change(earlier: Origins, later: Origins) -> ModelChange | None:
    """None if both are of one model, but for a few strays, or if either holds no reply."""
    if not (earlier and later):
        return None
    gone = Counter({origin: count for origin, count in earlier.items() if origin not in later})
    new = Counter({origin: count for origin, count in later.items() if origin not in earlier})
    if gone.total() <= MAX_STRAY * earlier.total() and new.total() <= MAX_STRAY * later.total():
        return None
    before = gone or earlier
    after = new or later
    sign = Sign.VERDICTS
    if {origin.address for origin in before} != {origin.address for origin in after}:
        sign = Sign.ADDRESS
    elif {origin.name for origin in before} != {origin.name for origin in after}:
        sign = Sign.NAME
    return ModelChange(sign, _names(before), _names(after))


def replaced_among(runs: Sequence[Run]) -> dict[int, ModelChange | None]:
    """For each run, by primary key, how the model that its endpoint now serves differs from the one that replied."""
    runs_of_models = [run for run in runs if can_change_unseen(run.version)]
    changes: dict[int, ModelChange | None] = dict.fromkeys(run.pk for run in runs)
    if runs_of_models:
        served = _Served(runs_of_models)
        origins = served.origins(Call.objects.filter(run__in=runs_of_models))
        for run in runs_of_models:
            changes[run.pk] = model_change(origins[run.pk], Counter([served.now(run.version)]))
    return changes


replaced = for_each_whole(replaced_among)


def origins_of(calls: QuerySet[Call], runs: Sequence[Run]) -> Origins:
    """Where these runs' calls got their replies."""
    by_run = _Served(runs).origins(calls.filter(run__in=runs))
    return sum(by_run.values(), Origins())


def served_model(version: JudgeVersion) -> ServedModel:
    unheard = ServedModel.unheard(*source_of(version))
    return ServedModel.objects.filter(pk=unheard.pk).first() or unheard


def from_the_model_now(served: ServedModel, call: str = "") -> Q:
    """The replies whose origin is the model as it now is, for a query. `call` is the path to them, such as "call__"."""
    condition = Q(**{f"{call}address": served.address})
    if served.names_in_use:
        condition &= Q(**{f"{call}reported_model__in": ["", *served.names_in_use]})
    if served.changed_at:
        condition &= Q(**{f"{call}asked_at__gte": served.changed_at})
    return condition


def replies_among(calls: QuerySet[Call]) -> QuerySet[Call]:
    return calls.filter(follows=False).exclude(outcome__in=["", FAILED])


class _Served:
    """What is known of the models that some runs asked, at every address."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._models = {run.pk: source_of(run.version).model for run in runs}
        rows = ServedModel.objects.filter(model__in=set(self._models.values()))
        self._rows = {(row.address, row.model): row for row in rows}

    def now(self, version: JudgeVersion) -> Origin:
        served = self._at(*source_of(version))
        return Origin(served.address, ", ".join(served.names_in_use), served.changed_at)

    def origins(self, calls: QuerySet[Call]) -> dict[int, Origins]:
        """Where each run's calls got their replies.

        The database counts the replies between each two changes, so a big run is never read whole.
        """
        times = sorted({time for row in self._rows.values() for time in row.change_times})
        passed = [When(asked_at__gte=time, then=count) for count, time in enumerate(times, 1)]
        periods = replies_among(calls).annotate(passed=Case(*passed[::-1], default=0, output_field=IntegerField()))
        origins = {run_id: Origins() for run_id in self._models}
        rows = periods.values_list("run", "address", "reported_model", "passed").annotate(replies=Count("*"))
        for run_id, address, name, changes_passed, replies in rows:
            served = self._at(address, self._models[run_id])
            if name in ("", *served.names_in_use) or not served.names_in_use:
                name = ", ".join(served.names_in_use)
            since = max(set(served.change_times) & set(times[:changes_passed]), default=None)
            origins[run_id][Origin(address, name, since)] += replies
        return origins

    def _at(self, address: str, model: str) -> ServedModel:
        return self._rows.get((address, model)) or ServedModel.unheard(address, model)


def _names(origins: Origins) -> str:
    return ", ".join(sorted({origin.name[:MAX_NAME_SHOWN] for origin in origins})[:MAX_NAMES_SHOWN])
