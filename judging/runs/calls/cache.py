"""Replies already paid for, invalid ones included. The cache is the exchanges of earlier calls."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import Q

from judging.models import Endpoint, Exchange, JudgeVersion, Run
from judging.provider.dialects import without_refused
from judging.results.origins import from_the_model_now, served_model
from labeller.db.batches import batches

# It shares a thread with the other periodic jobs.
MAX_EVICTED_AT_ONCE = 20_000
# The ways in which a request may have been sent, by their keys.
Forms = Mapping[str, dict[str, Any]]


class Lookup(NamedTuple):
    request: dict[str, Any]
    repeat: int
    item_id: int
    order: str


def cache_key(base_url: str, request: dict[str, Any], repeat: int) -> str:
    """A reply is stored under the request that was really sent."""
    orders = _field_orders({name: value for name, value in request.items() if name != "messages"})
    return hashlib.sha256(json.dumps([base_url, request, repeat, *orders], sort_keys=True).encode()).hexdigest()


def _field_orders(value: dict[str, Any] | list[Any]) -> Iterator[list[str]]:
    """A model writes a schema's fields in their order, which sorting hides. Our own schemas repeat it in `required`."""
    if isinstance(value, dict):
        fields = value.get("properties")
        if isinstance(fields, dict) and list(fields) != value.get("required"):
            yield list(fields)
        value = [value[name] for name in sorted(value)]
    for inner in value:
        if isinstance(inner, (dict, list)):
            yield from _field_orders(inner)


class CacheSearch:
    """What the cache holds for some requests. Their keys are worked out once."""

    def __init__(self, version: JudgeVersion, lookups: list[Lookup]) -> None:
        assert version.endpoint
        refused = version.endpoint.refused.get(version.model_key, ())
        self._version, self._lookups = version, lookups
        self._forms = [_forms(version.endpoint, refused, lookup) for lookup in lookups]

    @cached_property
    def hits(self) -> list[Exchange | None]:
        """For each, the newest reply of the model as it now is: to the request, or to what would be sent in its place.

        Where items repeat, each gets back the reply that it got before.
        """
        return _newest(self._lookups, self._forms, from_the_model_now(served_model(self._version), "call__"))

    def count_outdated(self) -> int:
        """How many of the requests that the cache cannot answer were answered by an older model."""
        missed = [hit is None for hit in self.hits]
        older = _newest(list(compress(self._lookups, missed)), list(compress(self._forms, missed)), Q())
        return sum(exchange is not None for exchange in older)


def _newest(lookups: list[Lookup], forms: list[Forms], wanted_from: Q) -> list[Exchange | None]:
    rows = Exchange.objects.filter(
        wanted_from, key__in={key for lookup_forms in forms for key in lookup_forms}
    ).order_by("pk")
    newest: dict[object, int] = {}
    for pk, key, item_id, order in rows.values_list("pk", "key", "call__item", "call__order"):
        newest[key] = newest[key, item_id, order] = pk
    candidates = [
        sorted(
            (newest.get((key, lookup.item_id, lookup.order), newest[key]) for key in lookup_forms if key in newest),
            reverse=True,
        )
        for lookup, lookup_forms in zip(lookups, forms, strict=True)
    ]
    exchanges = Exchange.objects.select_related("call").in_bulk({pk for pks in candidates for pk in pks})
    # A key alone is no proof: an upgraded site holds some that name a parameter which was left out.
    return [
        next((exchanges[pk] for pk in pks if pk in exchanges and exchanges[pk].request in lookup_forms.values()), None)
        for pks, lookup_forms in zip(candidates, forms, strict=True)
    ]


def evict_oldest() -> None:
    """Keep the newest ADJUDICA_CACHE_SIZE requests. A hit is stored anew, so those that go have been unused longest.

    A run keeps its verdicts, replies and parameters. A trial shows its messages and an unfinished run may be resumed,
    so those stay whole.
    """
    cached, size = Exchange.objects.filter(evicted=False), settings.ADJUDICA_CACHE_SIZE
    beyond = cached.order_by("-pk").values_list("pk", flat=True)[size : size + 1].first()
    if beyond is None:
        return
    old = cached.filter(pk__lte=beyond, call__run__state=Run.State.FINISHED)
    old = old.exclude(call__run__purpose=Run.Purpose.TRIAL).order_by("pk")
    for batch in batches(list(old.values_list("pk", flat=True)[:MAX_EVICTED_AT_ONCE])):
        alike = defaultdict(list)
        for pk, request in Exchange.objects.filter(pk__in=batch).values_list("pk", "request"):
            alike[json.dumps(request | {"messages": []})].append(pk)
        for parameters, pks in alike.items():
            Exchange.objects.filter(pk__in=pks).update(
                key="", evicted=True, tokens=None, request=json.loads(parameters)
            )


def _forms(endpoint: Endpoint, refused: Collection[str], lookup: Lookup) -> Forms:
    requests = [lookup.request, without_refused(lookup.request, refused)] if refused else [lookup.request]
    return {cache_key(endpoint.base_url, request, lookup.repeat): request for request in requests}
