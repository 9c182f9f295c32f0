"""The record of a run: what was asked of which model, when, and what it cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from django.db.models import Avg, Count, Max, Q, QuerySet, Sum

from judging.costs import Prices
from judging.models import Call, Exchange, Run, RunOnDimension
from judging.models.kinds import kind_named
from judging.provider.dialects import ignored_at
from judging.runs.outdated import reported_models
from labeller.db.together import for_each_whole
from labeller.scale import FAILED


@dataclass(frozen=True)
class RunFacts:
    """`cost` is what was paid, and `full_cost` what the same calls come to without the cache. Null is unknown.

    `ignored_parameters` were sent to no effect, and are not among the `parameters`.
    """

    kind: str
    model: str
    reported_models: list[str]
    judge_version: int
    rubric_version: int
    own_prompt: bool
    parser: str
    parameters: dict[str, Any]
    ignored_parameters: list[str]
    started_at: datetime
    seconds: float | None
    calls: int
    cached_calls: int
    calls_without_usage: int
    input_tokens: int | None
    output_tokens: int | None
    mean_latency: float | None
    prices: Prices | None
    cost: float | None
    full_cost: float | None
    cost_per_thousand_items: float | None


def _done(runs: Sequence[Run]) -> QuerySet[Call]:
    return Call.objects.filter(run__in=runs, follows=False, state=Call.State.DONE)


@for_each_whole
def _sums(runs: Sequence[Run]) -> dict[int, dict[str, Any]]:
    sums = {
        "calls": Count("pk"),
        "items": Count("item", distinct=True, filter=Q(input_tokens__isnull=False)),
        "from_cache": Count("pk", filter=Q(cached=True)),
        "unmetered": Count("pk", filter=Q(input_tokens=None)),
        "read": Sum("input_tokens"),
        "written": Sum("output_tokens"),
        "reread": Sum("cached_tokens"),
        "paid": Sum("cost"),
        "wait": Avg("latency"),
        "asked": Max("address"),
    }
    nothing = {name: 0 if isinstance(total, Count) else None for name, total in sums.items()}
    by_run = {row["run"]: row for row in _done(runs).values("run").annotate(**sums)}
    return {run.pk: by_run.get(run.pk, nothing) for run in runs}


@for_each_whole
def _last_request(runs: Sequence[Run]) -> dict[int, dict[str, Any]]:
    answered = Exchange.objects.filter(call__run__in=runs).exclude(call__outcome__in=["", FAILED])
    last = answered.values("call__run").annotate(last=Max("pk")).values("last")
    requests = dict(Exchange.objects.filter(pk__in=last).values_list("call__run", "request"))
    return {run.pk: requests.get(run.pk, {}) for run in runs}


def record_of(run: RunOnDimension) -> RunFacts:
    version, sums, full_cost = run.version, _sums(run), None
    if version.prices and sums["read"] is not None:
        full_cost = version.prices.cost(
            input_tokens=sums["read"], output_tokens=sums["written"] or 0, cached_tokens=sums["reread"]
        )
    sent = _parameters(run)
    ignored = [name for name in ignored_at(sums["asked"] or "") if name in sent]
    record = RunFacts(
        kind=version.kind,
        model=version.model,
        reported_models=sorted(reported_models(run)),
        judge_version=version.number,
        rubric_version=run.rubric.version,
        own_prompt=bool(version.prompt),
        parser=run.options.get("parser", version.parser),
        parameters={name: value for name, value in sent.items() if name not in ignored},
        ignored_parameters=ignored,
        started_at=run.created_at,
        # An imported run is made finished, and its end is stamped just before its start.
        seconds=max(0.0, (run.finished_at - run.created_at).total_seconds()) if run.finished_at else None,
        calls=sums["calls"],
        cached_calls=sums["from_cache"],
        calls_without_usage=sums["unmetered"],
        input_tokens=sums["read"],
        output_tokens=sums["written"],
        mean_latency=sums["wait"],
        prices=version.prices,
        cost=_paid(run, sums["paid"]),
        full_cost=full_cost,
        cost_per_thousand_items=None if full_cost is None else 1000 * full_cost / sums["items"],
    )
    return _with_members_costs(record, run) if version.members else record


def _paid(run: Run, for_its_calls: float | None) -> float | None:
    if not run.version.prices or for_its_calls is None:
        return None
    return for_its_calls + run.superseded


def _with_members_costs(record: RunFacts, run: RunOnDimension) -> RunFacts:
    """A panel or a cascade costs what its members do. What a recorded member cost is unknown."""
    # Through the project, whose dimensions each child would otherwise read again.
    parts = run.project.runs.filter(parent=run).select_related("version")
    children = [record_of(child.on_first_dimension()) for child in parts]
    paid = [child for child in children if kind_named(child.kind).paid and child.calls]
    is_priced = run.is_finished and all(child.full_cost is not None for child in paid)
    is_priced &= all(kind_named(child.kind).runnable for child in children)
    full_cost = sum(child.full_cost or 0.0 for child in paid) if is_priced and record.calls else None
    return replace(
        record,
        calls=sum(child.calls for child in children),
        cached_calls=sum(child.cached_calls for child in children),
        calls_without_usage=sum(child.calls_without_usage for child in paid),
        input_tokens=sum(child.input_tokens or 0 for child in paid) or None,
        output_tokens=sum(child.output_tokens or 0 for child in paid) or None,
        cost=sum(child.cost or 0.0 for child in paid) if run.version.priced else None,
        full_cost=full_cost,
        cost_per_thousand_items=None if full_cost is None else 1000 * full_cost / record.calls,
    )


def _parameters(run: Run) -> dict[str, Any]:
    """Those of the last request that got a reply, since a model may refuse what the judge's settings ask for."""
    if run.version.members:
        return {}
    if run.version.simulated:
        return dict(run.version.options)
    sent = {name: value for name, value in _last_request(run).items() if name not in ("model", "messages")}
    return sent | ({"response_format": sent["response_format"].get("type")} if "response_format" in sent else {})
