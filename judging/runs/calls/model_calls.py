"""Putting a call to a model: from the cache, or as a job for its endpoint."""

from datetime import datetime
from typing import Any

from django.utils import timezone

from judging.costs import max_input_tokens
from judging.judges.endpoints import key_of
from judging.judges.joint import prompt_for
from judging.judges.probability import score_of
from judging.judges.versions import rule_of
from judging.models import Call, Exchange, Run
from judging.provider.dialects import with_refused_attachment
from judging.provider.replies import Completion, Failure
from judging.request_parts import attached_in
from judging.runs.attachments import ERASED, NOT_IMPORTED, is_incomplete, unread_by
from judging.runs.calls.billing import cost_of, excess_in
from judging.runs.calls.cache import CacheSearch, Lookup, cache_key
from judging.runs.calls.executors import CallToSend, Result, conclude, follower, record_quotes
from judging.runs.calls.variants import altered
from judging.runs.cuts import count_words
from labeller.scale import FAILED, INVALID, NOT_APPLICABLE, reorder


class ModelExecutor:
    def __init__(self, run: Run) -> None:
        assert run.version.endpoint
        self._run, self._version, self._endpoint = run, run.version, run.version.endpoint
        version = run.version.with_prompt(run.candidate.prompt) if run.candidate else run.version
        self._prompt = prompt_for(version, run.pinned)
        self._others = [pin.dimension_id for pin in run.pinned[1:]]
        self._dimensions = {dimension.pk: dimension for dimension in run.dimensions} if version.probability else {}

    def request(self, call: Call) -> dict[str, Any]:
        return self._prompt.request(altered(call.item.content, call.variant, self._run.options), call.order)

    def prepare(self, calls: list[Call]) -> list[Result | CallToSend]:
        whole, unjudged = list[Call](), list[Result | CallToSend]()
        for call in calls:
            if is_incomplete(self._version.judge, call.item):
                call.error = NOT_IMPORTED
                unjudged.append(Result(conclude(call, FAILED)))
            elif self._prompt.asks_checklist and not (self._others or call.item.content.checklist):
                unjudged.append(Result(conclude(call, NOT_APPLICABLE)))
            else:
                whole.append(call)
        return unjudged + self._prepare(whole)

    def _prepare(self, calls: list[Call]) -> list[Result | CallToSend]:
        lookups = [Lookup(self.request(call), call.repeat, call.item_id, call.order) for call in calls]
        hits = [None] * len(calls) if self._run.fresh else CacheSearch(self._version, lookups).hits
        return [
            self._from_cache(call, hit) if hit and not call.earlier else self._job(call, lookup.request)
            for call, lookup, hit in zip(calls, lookups, hits, strict=True)
        ]

    def _job(self, call: Call, request: dict[str, Any]) -> Result | CallToSend:
        if failure := unread_by(self._endpoint.base_url, request):
            call.error = failure.cause
            return Result(conclude(call, FAILED))
        # Imported here: the SDK is slow to load, and a run that is wholly cached needs neither it nor a key.
        from judging.provider.client import provider_for

        provider = provider_for(self._endpoint.base_url, key_of(self._endpoint), self._endpoint.timeout)

        attached, files = [facts["sha256"] for facts in attached_in(request)], dict[str, bytes]()

        def send(refused: frozenset[str]) -> Result:
            sent_at = timezone.now()
            if not files.keys() >= set(attached):
                return self.result(call, ERASED, request, sent_at=sent_at, refused=refused)
            attempt = provider.complete(request, refused, files)
            call.latency = attempt.seconds
            return self.result(call, attempt.result, attempt.sent, sent_at=sent_at, refused=attempt.refused)

        return CallToSend(call, self.worst_cost(request), send, attached, files)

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
            reply = with_refused_attachment(reply, sent)
            return Result(
                call, Exchange(call=call, request=sent), reply, sent_at, call.reserved * reply.served, refused
            )
        followers = self._read(call, reply)
        call.address, call.asked_at = self._endpoint.base_url, sent_at
        call.cost = cost_of(reply, self._run.prices)
        charge = call.reserved if call.cost is None else call.cost
        exchange, excess = self._exchange(call, sent, reply), excess_in(reply, sent, self._version.max_tokens)
        return Result(call, exchange, None, sent_at, charge, refused, followers, excess)

    def _from_cache(self, call: Call, hit: Exchange) -> Result:
        old = hit.call
        usage = (old.input_tokens, old.output_tokens, old.cached_tokens, old.cache_write_tokens)
        reply = Completion(old.reply, hit.ending, old.reported_model, *usage, tokens=hit.tokens or ())
        followers = self._read(call, reply)
        call.cached, call.cost, call.latency = True, 0.0, old.latency
        call.address, call.asked_at = old.address, old.asked_at
        return Result(call, self._exchange(call, hit.request, reply, hit.key), followers=followers)

    def _exchange(self, call: Call, sent: dict[str, Any], reply: Completion, key: str = "") -> Exchange:
        """A cached one brings its `key`, since a database may give its request back in another order."""
        call.prompt_words = count_words(sent)
        key = key or cache_key(self._endpoint.base_url, sent, call.repeat)
        return Exchange(call=call, key=key, ending=reply.ending, request=sent, tokens=reply.tokens or None)

    def _read(self, call: Call, completion: Completion) -> list[Call]:
        """Conclude a call. Gives those that follow it."""
        call.reply, call.reported_model, call.error = completion.text, completion.model, ""
        call.input_tokens, call.output_tokens = completion.input_tokens, completion.output_tokens
        call.cached_tokens, call.cache_write_tokens = completion.cached_tokens, completion.cache_write_tokens
        followers = [follower(call, pk) for pk in self._others]
        checklist = call.item.content.checklist if self._prompt.asks_checklist else None
        readings = self._prompt.read(completion.text, completion.ending, checklist=checklist)
        for answered_call, reading in zip([call, *followers], readings, strict=True):
            answered_call.reason = reading.reason
            answered_call.criteria = reading.criteria or None
            answered_call.invalid_kind = reading.invalid
            answered_call.reply = completion.text if reading.invalid else answered_call.reply
            answered_call.repaired = reading.repaired
            record_quotes(answered_call, reading, self._run.project)
            label = self._scored_label(answered_call, reading.label, completion)
            conclude(answered_call, reorder(label, call.order) or INVALID)
        return followers

    def _scored_label(self, call: Call, written: str, completion: Completion) -> str:
        """Give a call its score, and the label that the threshold makes of it. With no score it is the written one."""
        call.score = None
        if not (self._version.probability and written):
            return written
        dimension = self._dimensions[call.dimension_id]
        if dimension.checklist:
            return written
        call.score = score_of(self._prompt.probabilities(completion.tokens, written, dimension.pk), written, dimension)
        if call.score is None:
            return written
        return rule_of(self._version).label(dimension, call.score) or written

    def worst_cost(self, request: dict[str, Any]) -> float:
        prices, most = self._run.prices, self._version.max_tokens
        return prices.worst_cost(input_tokens=max_input_tokens(request), output_tokens=most) if prices else 0.0
