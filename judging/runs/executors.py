"""How each kind of judge turns a pending call into a result. Nothing here writes to the database."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from django.utils import timezone

from judging.costs import max_input_tokens
from judging.judges.endpoints import key_of
from judging.judges.offline import Dials, keyword_verdict, mock_verdict
from judging.judges.parsers import read_reply
from judging.judges.prompts import Prompt, contract_of, shown_answers
from judging.models import Call, Exchange, JudgeVersion, Run
from judging.provider.replies import Completion, Failure
from judging.runs.cache import Lookup, cache_key, cached_exchanges
from judging.runs.cuts import count_words
from judging.runs.variants import altered
from labeller.models import Item, Label
from labeller.scale import FAILED, INVALID, reorder

ANSWER_KEY_COLUMN = "answer_key"


@dataclass(frozen=True)
class Result:
    """A call with its outcome filled in, or the failure of one attempt at it."""

    call: Call
    exchange: Exchange | None = None
    failure: Failure | None = None
    sent_at: datetime | None = None  # None when no endpoint was involved.
    charge: float = 0.0
    refused: frozenset[str] = field(default_factory=frozenset)


@dataclass(frozen=True)
class Job:
    """A call that has to go to an endpoint. `send` runs in a thread of its own and touches no database."""

    call: Call
    worst_cost: float
    send: Callable[[frozenset[str]], Result]


class Asker(Protocol):
    def prepare(self, calls: list[Call]) -> list[Result | Job]:
        """Answer what needs no endpoint, and make jobs of the rest. Each call comes with its item and content."""


def conclude(call: Call, outcome: str) -> Call:
    call.state, call.outcome, call.due_at = Call.State.DONE, outcome, None
    return call


def redacted(call: Call) -> Result:
    blank = Call(pk=call.pk, run_id=call.run_id, item_id=call.item_id, error="The item's text was redacted.")
    return Result(conclude(blank, FAILED))


class OfflineAsker:
    def __init__(self, run: Run) -> None:
        self._version, self._rubric, self._scale = run.version, run.rubric, run.project.scale
        self._options = run.options
        self._verdict_key = contract_of(run.version, run.rubric, self._scale).verdict_key

    def prepare(self, calls: list[Call]) -> list[Result | Job]:
        is_mock = self._version.kind == JudgeVersion.Kind.MOCK
        keys = self._answer_keys([call.item for call in calls]) if is_mock else {}
        results: list[Result | Job] = []
        for call in calls:
            label, call.reason = self._mock(call, keys[call.item_id]) if is_mock else self._keyword(call)
            call.reply = json.dumps({"reason": call.reason, self._verdict_key: label}, ensure_ascii=False)
            call.cost = 0.0
            results.append(Result(conclude(call, reorder(label, call.order))))
        return results

    def _mock(self, call: Call, right: str) -> tuple[str, str]:
        showing = ascii((call.item.key, call.order, call.repeat))
        answers = shown_answers(altered(call.item.content, call.variant, self._options), call.order)
        dials = Dials(**self._version.options)
        return mock_verdict(dials, self._scale, answers, right=reorder(right, call.order), showing=showing)

    def _keyword(self, call: Call) -> tuple[str, str]:
        content = altered(call.item.content, call.variant, self._options)
        source = f"{self._rubric.reference}\n{content.context}"
        return keyword_verdict(self._scale, content.question, source, shown_answers(content, call.order))

    def _answer_keys(self, items: list[Item]) -> dict[int, str]:
        """The demo's planted truth, else gold, else the commonest label. Empty where the labels are level."""
        keys = {item.pk: self._scale.read(str(item.meta.get(ANSWER_KEY_COLUMN, ""))) or item.gold for item in items}
        votes: dict[int, dict[int, str]] = defaultdict(dict)
        labels = Label.objects.filter(item__in=[pk for pk, key in keys.items() if not key]).order_by("pk")
        for item_id, annotator_id, value in labels.values_list("item", "annotator", "value"):
            votes[item_id][annotator_id] = value
        for item_id, by_annotator in votes.items():
            (value, count), *others = Counter(by_annotator.values()).most_common(2)
            keys[item_id] = "" if others and others[0][1] == count else value
        return keys


class ModelAsker:
    def __init__(self, run: Run) -> None:
        assert run.version.endpoint
        self._run, self._version, self._endpoint = run, run.version, run.version.endpoint
        self._prompt = Prompt(run.version, run.rubric, run.project.scale)

    def request(self, call: Call) -> dict[str, Any]:
        return self._prompt.request(altered(call.item.content, call.variant, self._run.options), call.order)

    def prepare(self, calls: list[Call]) -> list[Result | Job]:
        lookups = [Lookup(self.request(call), call.repeat, call.item_id, call.order) for call in calls]
        hits = [None] * len(calls) if self._run.fresh else cached_exchanges(self._endpoint, lookups)
        return [
            self._from_cache(call, hit) if hit else self._job(call, lookup.request)
            for call, lookup, hit in zip(calls, lookups, hits, strict=True)
        ]

    def _job(self, call: Call, request: dict[str, Any]) -> Job:
        # Imported here: the SDK is slow to load, and a run that is wholly cached needs neither it nor a key.
        from judging.provider.client import provider_for

        provider = provider_for(self._endpoint.base_url, key_of(self._endpoint), self._endpoint.timeout)

        def send(refused: frozenset[str]) -> Result:
            sent_at = timezone.now()
            attempt = provider.complete(request, refused)
            call.latency = attempt.seconds
            return self.result(call, attempt.result, attempt.sent, sent_at=sent_at, refused=attempt.refused)

        return Job(call, self.worst_cost(request), send)

    def result(
        self,
        call: Call,
        reply: Completion | Failure,
        sent: dict[str, Any],
        *,
        sent_at: datetime,
        refused: frozenset[str],
    ) -> Result:
        """What one attempt comes to, and what it is charged."""
        call.attempts, call.reserved = call.attempts + 1, self.worst_cost(sent)
        call.cost, call.cached = None, False
        if isinstance(reply, Failure):
            return Result(
                call, Exchange(call=call, request=sent), reply, sent_at, call.reserved * reply.served, refused
            )
        self._read(call, reply)
        if (prices := self._run.prices) and reply.input_tokens and reply.output_tokens is not None:
            call.cost = prices.cost(
                input_tokens=reply.input_tokens,
                output_tokens=reply.output_tokens,
                cached_tokens=reply.cached_tokens,
                cache_write_tokens=reply.cache_write_tokens,
            )
        charge = call.reserved if call.cost is None else call.cost
        return Result(call, self._exchange(call, sent, reply.ending), None, sent_at, charge, refused)

    def _from_cache(self, call: Call, hit: Exchange) -> Result:
        old = hit.call
        usage = (old.input_tokens, old.output_tokens, old.cached_tokens, old.cache_write_tokens)
        self._read(call, Completion(old.reply, hit.ending, old.reported_model, *usage))
        call.cached, call.cost, call.latency = True, 0.0, old.latency
        return Result(call, self._exchange(call, hit.request, hit.ending))

    def _exchange(self, call: Call, sent: dict[str, Any], ending: str) -> Exchange:
        call.prompt_words = count_words(sent)
        return Exchange(
            call=call, key=cache_key(self._endpoint.base_url, sent, call.repeat), ending=ending, request=sent
        )

    def _read(self, call: Call, completion: Completion) -> None:
        parser, markers = self._version.parser, self._version.markers
        reading = read_reply(
            completion.text, self._prompt.contract, parser=parser, markers=markers, ending=completion.ending
        )
        call.reply, call.reported_model, call.error = completion.text, completion.model, ""
        call.reason, call.criteria, call.invalid_kind = reading.reason, reading.criteria or None, reading.invalid
        call.input_tokens, call.output_tokens = completion.input_tokens, completion.output_tokens
        call.cached_tokens, call.cache_write_tokens = completion.cached_tokens, completion.cache_write_tokens
        conclude(call, reorder(reading.label, call.order) or INVALID)

    def worst_cost(self, request: dict[str, Any]) -> float:
        prices, most = self._run.prices, self._version.max_tokens
        return prices.worst_cost(input_tokens=max_input_tokens(request), output_tokens=most) if prices else 0.0


def sent_elsewhere(run: Run) -> bool:
    """Whether a run's first or last reply came from another address than its endpoint has today."""
    if (endpoint := run.version.endpoint) is None:
        return False
    replies = Exchange.objects.filter(call__run=run).exclude(key="").select_related("call").order_by("pk")
    return any(
        one.key != cache_key(endpoint.base_url, one.request, one.call.repeat)
        and one.key != cache_key(endpoint.base_url, ModelAsker(run).request(one.call), one.call.repeat)
        for one in (replies.first(), replies.last())
        if one
    )


class JointAsker:
    """A panel or a cascade. Its members' calls are all done by now: see `judging.runs.stages`."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def prepare(self, calls: list[Call]) -> list[Result | Job]:
        from judging.results.votes import tally

        for call, (outcome, votes) in zip(calls, tally(self._run, [call.item_id for call in calls]), strict=True):
            conclude(call, outcome).reason = votes
            call.error = "A member gave no verdict, and the others do not settle it." if outcome == FAILED else ""
        return [Result(call) for call in calls]


# The kinds of judge that can be run.
ASKERS: dict[str, Callable[[Run], Asker]] = {
    JudgeVersion.Kind.MODEL: ModelAsker,
    JudgeVersion.Kind.MOCK: OfflineAsker,
    JudgeVersion.Kind.KEYWORD: OfflineAsker,
    JudgeVersion.Kind.PANEL: JointAsker,
    JudgeVersion.Kind.CASCADE: JointAsker,
}
