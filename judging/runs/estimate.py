"""What a run will take, worked out before it starts."""

from dataclasses import dataclass, replace

from judging.costs import BATCH_SHARE, dollars
from judging.models import Run
from judging.runs.control import items_left
from judging.runs.specs import RunSpec
from labeller.text.wording import counted


@dataclass(frozen=True)
class Estimate:
    """Tokens and costs are for the calls that are not cached. Costs are None when the judge has no prices."""

    items: int
    calls: int
    cached: int = 0
    input_tokens: int = 0
    expected: float | None = 0.0
    worst: float | None = 0.0

    @property
    def expected_text(self) -> str:
        return "Unknown" if self.expected is None else dollars(self.expected)

    @property
    def worst_text(self) -> str:
        return "Unknown" if self.worst is None else dollars(self.worst)

    @property
    def batch_sentence(self) -> str:
        if not self.expected or not self.worst:
            return ""
        expected, worst = (dollars(amount * BATCH_SHARE) for amount in (self.expected, self.worst))
        return f"In a batch: expected cost {expected}, at worst {worst}."

    @property
    def sentence(self) -> str:
        calls = f"{counted(self.calls, 'call')} on {counted(self.items, 'item')}"
        calls += f", {self.cached:,} of them cached" if self.cached else ""
        if self.expected is None:
            return f"{calls}, about {self.input_tokens:,} tokens in. The judge has no prices, so the cost is unknown."
        if not self.worst:
            return f"{calls}, at no cost."
        return f"{calls}. Expected cost {self.expected_text}, at worst {self.worst_text}."


def estimate_run(spec: RunSpec) -> Estimate:
    """What `launch` would pay."""
    run = spec.unfinished()
    return estimate_rest(run, batch=spec.batch) if run else estimate_new(spec)


def estimate_new(spec: RunSpec) -> Estimate:
    if estimate := spec.version.backend.estimate(spec):
        return estimate
    count = spec.items.count()
    return Estimate(count, count * len(spec.showings))


def estimate_rest(run: Run, *, batch: bool | None = None) -> Estimate:
    """What resuming would pay. A run keeps its own items, and bypasses the cache if it began so."""
    left, shown = items_left(run), set(run.calls.values_list("repeat", "variant").distinct())
    spec = RunSpec(
        run.version,
        left,
        fresh=run.fresh,
        batch=run.batch if batch is None else batch,
        repeats=1 + max((repeat for repeat, _ in shown), default=0),
        variants=sorted({variant for _, variant in shown}),
        options=run.options,
        pinned=run.pinned,
    )
    rest, done = estimate_new(spec), run.sent.exclude(item__in=left)
    items, calls = done.values("item").distinct().count(), done.count()
    return replace(rest, items=rest.items + items, calls=rest.calls + calls, cached=rest.cached + calls)
