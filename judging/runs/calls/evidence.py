"""What new replies show of the model behind an address: the id that it goes by, and whether its verdicts changed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from judging.judges.sameness import behaviour_of
from judging.models import Call, Run, ServedModel
from judging.results.origins import from_the_model_now, replies_among, served_model
from labeller.db.prepared import prepared
from labeller.models import ItemState
from labeller.scale import FAILED
from metrics.changes.shift import (
    LEVEL,
    Repeat,
    checklists_differ_too_often,
    checklists_lean,
    differs_too_often,
    leans_otherwise,
)

# Their verdicts stand for all the items that they cover, so they must be one model's.
WHOLE = (Run.Purpose.EVALUATION, Run.Purpose.SCORING, Run.Purpose.EXPERIMENT, Run.Purpose.MEMBER)
# A run's new replies are set against earlier ones under its lock, so both are bounded.
MAX_COMPARED, RUNS_A_PURPOSE = 500, 4

# A call's item, order and dimension.
Key = tuple[int, str, int]


def hear(address: str, model: str, replies: Sequence[tuple[str, datetime]], *, sitting: datetime) -> None:
    """Record the ids of some uncached replies, each with when it was asked for.

    Replies that come late, as a batch's do, do not overrule those that were asked for after them.
    """
    if not any(name for name, _ in replies):
        return
    with transaction.atomic(savepoint=False):
        served = _locked(address, model)
        before, now = served.heard, timezone.now().timestamp()
        # A time to come was stored by a clock that ran ahead.
        newest = max((name.sitting for name in served.names if name.sitting <= now), default=0)
        for name, asked_at in replies:
            if name and asked_at.timestamp() >= newest:
                served.hear(name, sitting)
        if served.heard != before:
            served.save(update_fields=["heard"])


def sitting_of(run: Run) -> datetime:
    """When the run last began to call. A batch stays out while its command is repeated, so that is one sitting."""
    return run.created_at if run.batch else run.resumed_at


def new_replies(run: Run) -> QuerySet[Call]:
    return replies_among(run.calls.filter(cached=False, asked_at__gte=sitting_of(run)))


def look_for_a_change(run: Run) -> None:
    """Record that the model has changed, if this sitting's verdicts clearly differ from its earlier ones.

    All that the model said before the sitting is then out of date, for every judge.
    """
    served, began = served_model(run.version), sitting_of(run)
    if run.candidate_id or (served.changed_at and served.changed_at >= began):
        return
    level, steady = LEVEL / len(run.pinned), _should_repeat_itself(run, served)
    # A trial takes the items that the judge got wrong, on which even an unchanged noisy judge does better.
    fair = run.purpose != Run.Purpose.TRIAL
    for repeats, of_checklists in _repeats(run, served):
        leans = checklists_lean if of_checklists else leans_otherwise
        differs = checklists_differ_too_often if of_checklists else differs_too_often
        if (fair and leans(repeats, level)) or (steady and differs(repeats, level)):
            with transaction.atomic(savepoint=False):
                served = _locked(served.address, served.model)
                served.changes = [*served.changes, began.isoformat()]
                served.save(update_fields=["changes"])
            return


@prepared
def _locked_by_key(key: str) -> QuerySet[ServedModel]:
    return ServedModel.objects.select_for_update().filter(key=key)


def _locked(address: str, model: str) -> ServedModel:
    key = ServedModel.unheard(address, model).key
    for served in _locked_by_key(key):
        return served
    return ServedModel.objects.select_for_update().get_or_create(key=key, address=address, model=model)[0]


def _should_repeat_itself(run: Run, served: ServedModel) -> bool:
    version = run.version
    if version.endpoint is None:
        return False
    cold = version.temperature == 0 and "temperature" not in version.endpoint.refused.get(version.model_key, ())
    # A param may turn on thinking or sampling, under whatever name its vendor chose.
    return cold and not version.reasoning_effort and not version.params and len(served.names_in_use) <= 1


def _repeats(run: Run, served: ServedModel) -> Iterator[tuple[list[Repeat], bool]]:
    """On each dimension, the new outcomes beside the last earlier ones, and beside the first for slow drift.

    Each list comes with whether its dimension is a checklist.
    """
    new = new_replies(run).filter(from_the_model_now(served), repeat=0, variant="")
    asked_again = list(new.exclude(earlier="").values_list("item", flat=True)[:MAX_COMPARED])
    alike_runs = _runs_alike(run)
    items = list(dict.fromkeys([*asked_again, *(_items_to_compare(run, new) if alike_runs else ())]))[:MAX_COMPARED]
    if not items:
        return
    now = _outcomes(new.filter(item__in=items), [run])
    old = replies_among(Call.objects.filter(run__in=alike_runs, item__in=items, repeat=0, variant=""))
    before = _outcomes(old.filter(from_the_model_now(served), asked_at__lt=sitting_of(run)), alike_runs)
    reopened = run.calls.filter(item__in=asked_again).exclude(earlier="")
    for item, order, dimension, outcome in reopened.values_list("item", "order", "dimension", "earlier"):
        before[item, order, dimension].append(outcome)
    for pin in run.pinned:
        states = ItemState.objects.filter(dimension=pin.dimension_id, item__in=items)
        gold = dict(states.values_list("item", "gold"))
        keys = [key for key in now if key[2] == pin.dimension_id and key in before]
        for place in (-1, 0):
            repeats = [Repeat(before[key][place], now[key][0], gold.get(key[0], "")) for key in keys]
            yield repeats, run.project.dimension_with(pin.dimension_id).checklist


def _runs_alike(run: Run) -> list[Run]:
    """The latest other runs, of any of the project's judges, that sent the same requests and read them alike."""
    version = run.version
    rubrics = [pin.rubric_id for pin in run.pinned]
    runs = Run.objects.filter(
        project=run.project_id,
        version__endpoint=version.endpoint_id,
        version__model=version.model,
        version__prompt=version.prompt,
        pins__rubric=rubrics[0],
    )
    if version.endpoint is None:
        runs = runs.filter(version__judge=version.judge_id)
    runs = runs.exclude(pk=run.pk).select_related("version__judge__project", "version__endpoint").order_by("-pk")
    latest = [other_run for purpose in WHOLE for other_run in runs.filter(purpose=purpose)[:RUNS_A_PURPOSE]]
    rubric = run.pinned[0].rubric
    return [
        other_run
        for other_run in latest
        if [pin.rubric_id for pin in other_run.pinned] == rubrics
        and (other_run.version == version or behaviour_of(other_run.version, rubric) == behaviour_of(version, rubric))
    ]


def _items_to_compare(run: Run, new: QuerySet[Call]) -> list[int]:
    """Those with gold come first, since they show whether the judge got better or worse."""
    with_gold = ItemState.objects.filter(dimension__in=[pin.dimension_id for pin in run.pinned]).exclude(gold="")
    parts = (new.filter(item__in=with_gold.values("item")), new)
    return [item for part in parts for item in part.values_list("item", flat=True)[:MAX_COMPARED]]


def _outcomes(replies: QuerySet[Call], runs: Sequence[Run]) -> defaultdict[Key, list[str]]:
    """What these replies said on every dimension, the oldest first."""
    times = {(run, item, order): at for run, item, order, at in replies.values_list("run", "item", "order", "asked_at")}
    calls = Call.objects.filter(run__in=runs, item__in={item for _, item, _ in times}, repeat=0, variant="")
    rows = calls.exclude(outcome__in=["", FAILED]).values_list("run", "item", "order", "dimension", "outcome")
    outcomes: defaultdict[Key, list[str]] = defaultdict(list)
    for _, item, order, dimension, outcome in sorted(
        (times[run, item, order], item, order, dimension, outcome)
        for run, item, order, dimension, outcome in rows
        if (run, item, order) in times
    ):
        outcomes[item, order, dimension].append(outcome)
    return outcomes
