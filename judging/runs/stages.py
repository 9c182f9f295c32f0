"""The members' side of a joint run.

Each member gets an ordinary run of its own, a part, filled from its stored runs as far as they go. The parts go one
after another, so each can be given what is left of the cap. Then the joint run's own calls, one an item, are tallied.
"""

from typing import Any

from django.db.models import Exists, OuterRef, QuerySet, Value
from django.utils import timezone

from judging.models import Call, JudgeVersion, Run
from judging.results.evaluations import stored_runs
from judging.runs import control
from judging.runs.dispatch import ring
from judging.runs.specs import orders_of
from labeller.db.batches import among
from labeller.db.locking import locked
from labeller.models import Item
from labeller.scale import FAILED


def advance(run_id: int, *, here: bool = False) -> Run | None:
    """The part that a joint run is waiting for, set going if need be. None for any other run, or when none is left."""
    run = Run.objects.select_related("project", "version").get(pk=run_id)
    if not run.version.members:
        return None
    if part := run.parts.filter(state=Run.State.RUNNING).first():
        return part
    with locked(run.project):
        # The row's lock keeps a stop from slipping in between this check and the start of a part.
        run = Run.objects.select_for_update(no_key=True).get(pk=run_id)
        run.spent = sum(run.parts.values_list("spent", flat=True))
        run.save(update_fields=["spent"])
        return _next_part(run, here=here) if run.is_running else None


def wake_parent(run_id: int) -> None:
    """Ring for the joint run once this part has ended. If the ring is lost, a sweep does it."""
    waiting = Run.objects.filter(parts=run_id, state=Run.State.RUNNING).exclude(parts__state=Run.State.RUNNING)
    for parent_id, turn in waiting.values_list("pk", "turn"):
        ring(parent_id, turn)


def _next_part(run: Run, *, here: bool) -> Run | None:
    items: QuerySet[Item] = Item.objects.filter(calls__run=run)
    for place, member in enumerate(run.version.members):
        part = _part(run, member, items, here=here)
        if part.is_running:
            return part
        if not part.is_finished:
            _stop(run, part)
            return None
        if run.version.backend.escalates:
            items = _escalated(run, items, place)
    # An item that only recorded members were asked about, and that none of them has, is no part of this run.
    run.calls.filter(~Exists(Call.objects.filter(run__parent=run, item=OuterRef("item")))).delete()
    return None


def _part(run: Run, member: JudgeVersion, items: QuerySet[Item], *, here: bool) -> Run:
    """The member's part, with calls for all these items. It is running if any has yet to be made."""
    pinned = {name: getattr(run, name) for name in ("project", "rubric", "gold_version", "split", "fresh")}
    part, new = run.parts.get_or_create(version=member, purpose=Run.Purpose.MEMBER, defaults=pinned)
    # A part gets one go for each time that the joint run is started or resumed.
    if not new and (part.is_running or part.resumed_at >= run.resumed_at):
        return part
    recorded = not member.backend.runnable
    if recorded or not run.fresh:
        for stored in stored_runs(member, run.rubric_id):
            _copy(stored.calls.all() if recorded else stored.calls.exclude(outcome=FAILED), part, items)
    if not recorded:
        for order in orders_of(run.project):
            made = part.calls.filter(item=OuterRef("pk"), order=order)
            control.add_calls(Call(run=part, order=order), items.filter(~Exists(made)))
        if part.calls.filter(outcome__in=["", FAILED]).exists():
            cap = None if run.cap is None else max(0.0, run.cap - run.spent + part.spent)
            return control.resume_run(run=part, cap=cap, here=here)
    part.state, part.stop, part.stop_reason = Run.State.FINISHED, "", ""
    part.resumed_at = part.finished_at = timezone.now()
    part.save()
    return part


def _copy(calls: QuerySet[Call], part: Run, items: QuerySet[Item]) -> None:
    """Copies keep the part as it was when the member is run again. They were paid for once, so they cost nothing."""
    held = part.calls.filter(item=OuterRef("item"), order=OuterRef("order"))
    calls = calls.filter(~Exists(held), state=Call.State.DONE, item__in=items.values("pk"))
    fixed: dict[str, Any] = {"run": part.pk, "cached": True, "cost": 0.0, "attempts": 0, "reserved": 0.0}
    plain = [field.name for field in Call._meta.fields if not field.is_relation]
    copied = ["item", *(name for name in plain if name not in ("id", "due_at", *fixed))]
    control.insert_calls([*copied, *fixed], calls.values_list(*copied, *map(Value, fixed.values())))


def _escalated(run: Run, items: QuerySet[Item], place: int) -> QuerySet[Item]:
    import numpy as np

    from judging.results.votes import read_votes
    from metrics.votes import unsettled

    asked = np.array(items.values_list("pk", flat=True), dtype=np.int64)
    return Item.objects.filter(among(asked[unsettled(read_votes(run, asked).outcomes[place])]))


def _stop(run: Run, part: Run) -> None:
    name = part.version.judge.name
    reason = f"Its member {name} stopped. {part.stop_reason}"
    if part.stop == Run.Stop.CAP:
        reason = f"One more call to {name} could pass the spending cap of {run.cap_text}. Raise the cap and resume."
    control.stop_run(run_id=run.pk, stop=Run.Stop(part.stop), reason=reason)
