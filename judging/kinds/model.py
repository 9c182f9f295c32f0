"""A judge that sends a prompt to a model at an endpoint."""

import math
import re
from statistics import fmean

from django.db.models import Avg, Count

from judging.costs import estimate_input_tokens, max_input_tokens
from judging.judges import ticks
from judging.judges.joint import prompt_for
from judging.judges.params import check_params
from judging.judges.probability import check_probability
from judging.judges.prompts import Prompt, check_template
from judging.judges.versions import rule_of
from judging.models import Call, JudgeVersion, Run
from judging.models.kinds import Behaviour, JudgeKind
from judging.runs.calls.billing import known_excess
from judging.runs.calls.cache import CacheSearch, Lookup
from judging.runs.calls.model_calls import ModelExecutor
from judging.runs.calls.variants import altered
from judging.runs.estimate import Estimate
from judging.runs.specs import RunSpec
from labeller.content.marks import check_known_types
from labeller.errors import InvalidInput
from labeller.models import Content, Rubric
from labeller.projects.mark_types import mark_types_of
from labeller.scale import AB

MAX_TOKENS = 1_000_000
# Up to this many items are counted exactly; beyond it, a random sample of this size stands for the rest.
SAMPLE = 1000
USUAL_OUTPUT_TOKENS = 120
# An item's text goes into every request in the same way, so one item stands for all.
_ANY_ITEM = {"question": "?", "context": "...", "answer_a": "1", "answer_b": "2"}


class Kind(JudgeKind):
    paid = has_prompt = editable = True

    def describe(self, version: JudgeVersion) -> str:
        assert version.endpoint
        return f"{version.model} at {version.endpoint.name}"

    def executor(self, run: Run) -> ModelExecutor:
        return ModelExecutor(run)

    def validate(self, version: JudgeVersion) -> None:
        dimensions = version.dimensions
        scale = (dimensions or version.judge.project.dimensions)[0].scale
        if version.endpoint is None or not version.model:
            raise InvalidInput("A judge needs an endpoint and the id of a model.", code="no_endpoint")
        check_template(version.prompt, version.judge.project)
        if "markers" in (version.parser, version.reply_format) and (len(dimensions) > 1 or len(version.limit) > 1):
            raise InvalidInput(
                "Markers give one verdict a reply. Limit this judge to one dimension.", flag="--dimension NAME"
            )
        if "markers" in (version.parser, version.reply_format) and scale.checklist:
            raise InvalidInput(
                "Markers give one verdict a reply, and a checklist needs many.", code="markers_on_checklist"
            )
        strange = set(version.markers.values()) - set(scale.labels)
        if strange and len(dimensions) == 1:
            raise InvalidInput(f"A marker stands for {min(strange)}, which is not one of {', '.join(scale.labels)}.")
        if "markers" in (version.parser, version.reply_format) and not version.markers:
            raise InvalidInput(
                f"Give the markers to look for, such as [[{scale.labels[0]}]]={scale.labels[0]}.", code="no_markers"
            )
        if version.per_criterion and (scale.is_pair or version.parser == JudgeVersion.Parser.MARKERS):
            raise InvalidInput(
                "Verdicts on each criterion are for single answers, read by the strict or lenient parser.",
                code="criteria_on_pairs",
            )
        if (version.quote or version.quote_types) and "markers" in (version.parser, version.reply_format):
            raise InvalidInput("A quotation comes in a reply of JSON, read by the strict or lenient parser.")
        check_known_types(version.quote_types, mark_types_of(dimensions))
        if not 1 <= version.max_tokens <= MAX_TOKENS:
            raise InvalidInput(f"The token cap is 1 to {MAX_TOKENS:,}.")
        if version.temperature is not None and not 0 <= version.temperature <= 2:
            raise InvalidInput("The temperature lies between 0 and 2.", code="bad_temperature")
        if not re.fullmatch(r"[a-z]{0,16}", version.reasoning_effort):
            raise InvalidInput("The reasoning effort is one word, such as low, medium or high.")
        check_params(version)
        check_probability(version)
        prices = [p for p in (version.input_price, version.output_price, version.cached_input_price) if p is not None]
        if (prices and version.prices is None) or not all(0 <= price < math.inf for price in prices):
            raise InvalidInput(
                "Give both the input and the output price, in dollars for a million tokens, or neither.",
                code="one_price",
            )

    def behaviour(self, version: JudgeVersion, rubric: Rubric) -> Behaviour:
        """On this rubric's dimension alone, so that a change to another's does not date its figures."""
        assert version.endpoint
        dimension = version.judge.project.dimension_with(rubric.dimension_id)
        scale = dimension.scale
        prompt = Prompt(version, rubric, scale)
        request = prompt.request(Content(**_ANY_ITEM), AB if scale.is_pair else "")
        # As text, the params keep what equal dicts do not: the order of a schema's fields, and true apart from 1.
        requests: tuple[object, ...] = (version.endpoint.base_url, request, version.dimensions, version.params_text)
        reading = (version.parser, version.markers, prompt.contract)
        if version.probability:
            # A reply's text alone does not give its score, so only a run, from the cache, can read it another way.
            requests += (reading, rule_of(version).cuts(dimension))
        return Behaviour(requests, reading)

    def estimate(self, spec: RunSpec) -> Estimate | None:
        version, showings, count = spec.version, spec.showings, spec.items.count()
        assert version.endpoint
        prompt, calls = prompt_for(version, spec.pins), count * len(showings)
        sample = spec.items.order_by("digest").values("content")[: 2 * SAMPLE // max(len(showings), 2)]
        contents = list(Content.objects.filter(pk__in=sample))
        lookups = [
            Lookup(prompt.request(altered(content, variant, spec.options), order), repeat, 0, order)
            for content in contents
            for order, repeat, variant in showings
        ]
        search = None if spec.fresh else CacheSearch(version, lookups)
        hits = search.hits if search else [None] * len(lookups)
        unpaid = [lookup.request for lookup, hit in zip(lookups, hits, strict=True) if hit is None]
        if not unpaid:
            return Estimate(count, calls, calls)
        sums = (len(unpaid), sum(map(estimate_input_tokens, unpaid)), sum(map(max_input_tokens, unpaid)))
        to_send, tokens, most_tokens = (round(amount * calls / len(lookups)) for amount in sums)
        outdated = round(search.count_outdated() * calls / len(lookups)) if search else 0
        if version.prices is None:
            return Estimate(count, calls, calls - to_send, tokens, None, None, outdated)
        prices = version.prices.in_a_batch() if spec.batch else version.prices
        criteria = fmean(len(content.checklist or ()) for content in contents) if prompt.asks_checklist else 0
        usual_output = _usual_output(version, len(spec.pins), criteria)
        expected = prices.cost(input_tokens=tokens, output_tokens=round(to_send * usual_output))
        worst = prices.worst_cost(input_tokens=most_tokens, output_tokens=to_send * version.max_tokens)
        worst += to_send * known_excess(version).allowance(prices)
        return Estimate(count, calls, calls - to_send, tokens, expected, worst, outdated)


def _usual_output(version: JudgeVersion, dimensions: int, criteria: float) -> float:
    """What this judge's model has written before, if it has: a trial makes the estimate better."""
    earlier = Call.objects.filter(run__version__judge=version.judge, run__version__model=version.model)
    alike = Run.objects.filter(version__judge=version.judge).annotate(n=Count("pins")).filter(n=dimensions)
    measured = earlier.filter(run__in=alike).filter(output_tokens__isnull=False).order_by("-run")[:SAMPLE]
    mean = measured.aggregate(mean=Avg("output_tokens"))["mean"]
    most = version.max_tokens + known_excess(version).output_tokens
    if mean is None:
        mean = dimensions * USUAL_OUTPUT_TOKENS + criteria * ticks.USUAL_TOKENS
    return float(min(max(mean, criteria * ticks.FEWEST_TOKENS), most))
