"""What a run will take, worked out before it starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.db.models import Avg, QuerySet

from judging.costs import BATCH_SHARE, dollars, estimate_input_tokens, max_input_tokens
from judging.judges.prompts import Prompt
from judging.models import Call, JudgeVersion, Run
from judging.results.evaluations import covered_items
from judging.runs.cache import Lookup, cached_exchanges
from judging.runs.control import items_left, orders_of, showings, unfinished_evaluation
from judging.runs.variants import altered
from labeller.models import Content, Item
from labeller.projects.rubrics import current_rubric
from labeller.text.wording import counted

# Up to this many items are counted exactly; beyond it, a random sample of this size stands for the rest.
SAMPLE = 1000
USUAL_OUTPUT_TOKENS = 120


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


def estimate_evaluation(
    version: JudgeVersion, split: str = "", *, fresh: bool = False, batch: bool = False
) -> Estimate:
    """What `evaluate` would pay."""
    if run := unfinished_evaluation(version, split, fresh=fresh):
        return estimate_rest(run, batch=batch)
    return estimate_run(version, covered_items(version.judge.project, split), fresh=fresh, batch=batch)


def estimate_rest(run: Run, *, batch: bool | None = None) -> Estimate:
    """What resuming would pay. A run keeps its own items, and bypasses the cache if it began so."""
    left = items_left(run)
    shown = set(run.calls.values_list("repeat", "variant").distinct())
    rest = estimate_run(
        run.version,
        left,
        fresh=run.fresh,
        batch=run.batch if batch is None else batch,
        repeats=1 + max((repeat for repeat, _ in shown), default=0),
        variants=sorted({variant for _, variant in shown}),
        options=run.options,
    )
    done = run.calls.exclude(item__in=left)
    items, calls = done.values("item").distinct().count(), done.count()
    return replace(rest, items=rest.items + items, calls=rest.calls + calls, cached=rest.cached + calls)


def estimate_run(
    version: JudgeVersion,
    items: QuerySet[Item],
    *,
    fresh: bool = False,
    batch: bool = False,
    repeats: int = 1,
    variants: Sequence[str] = ("",),
    options: Mapping[str, Any] | None = None,
) -> Estimate:
    """`repeats`, `variants` and `options` are a probe's, as `start_run` takes them."""
    if version.member_ids:
        from judging.runs.ensemble_estimate import estimate_joint

        return estimate_joint(version, items, fresh=fresh)
    project = version.judge.project
    count = items.count()
    asked = [(order, *showing) for order in orders_of(project) for showing in showings(repeats, variants)]
    calls = count * len(asked)
    if version.endpoint is None or not count:
        return Estimate(count, calls)
    prompt = Prompt(version, current_rubric(project), project.scale)
    contents = Content.objects.filter(
        pk__in=items.order_by("position").values("content")[: 2 * SAMPLE // max(len(asked), 2)]
    )
    lookups = [
        Lookup(prompt.request(altered(one, variant, options or {}), order), repeat, 0, order)
        for one in contents
        for order, repeat, variant in asked
    ]
    hits = [None] * len(lookups) if fresh else cached_exchanges(version.endpoint, lookups)
    unpaid = [one.request for one, hit in zip(lookups, hits, strict=True) if hit is None]
    sums = (len(unpaid), sum(map(estimate_input_tokens, unpaid)), sum(map(max_input_tokens, unpaid)))
    to_send, tokens, most_tokens = (round(amount * calls / len(lookups)) for amount in sums)
    if not to_send:
        return Estimate(count, calls, calls)
    if version.prices is None:
        return Estimate(count, calls, calls - to_send, tokens, None, None)
    prices = version.prices.in_a_batch() if batch else version.prices
    expected = prices.cost(input_tokens=tokens, output_tokens=round(to_send * _usual_output(version)))
    worst = prices.worst_cost(input_tokens=most_tokens, output_tokens=to_send * version.max_tokens)
    return Estimate(count, calls, calls - to_send, tokens, expected, worst)


def _usual_output(version: JudgeVersion) -> float:
    """What this judge's model has written before, if it has: a trial makes the estimate better."""
    earlier = Call.objects.filter(run__version__judge=version.judge, run__version__model=version.model)
    measured = earlier.filter(output_tokens__isnull=False).order_by("-run")[:SAMPLE]
    mean = measured.aggregate(mean=Avg("output_tokens"))["mean"]
    return float(min(USUAL_OUTPUT_TOKENS if mean is None else mean, version.max_tokens))
