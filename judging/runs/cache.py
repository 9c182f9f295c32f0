"""Replies already paid for, invalid ones included. The cache is the exchanges of earlier calls."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from judging.models import Endpoint, Exchange
from judging.provider.dialects import without_refused


class Lookup(NamedTuple):
    request: dict[str, Any]
    repeat: int
    item_id: int
    order: str


def cache_key(base_url: str, request: dict[str, Any], repeat: int) -> str:
    """A reply is stored under the request that was really sent."""
    return hashlib.sha256(json.dumps([base_url, request, repeat], sort_keys=True).encode()).hexdigest()


def cached_exchanges(endpoint: Endpoint, lookups: list[Lookup]) -> list[Exchange | None]:
    """For each, the newest reply to the request, or to what this endpoint would be sent in its place.

    Where items repeat, each gets back the reply that it got before.
    """
    forms = [_forms(endpoint, one) for one in lookups]
    rows = Exchange.objects.filter(key__in={key for each in forms for key in each}).order_by("pk")
    newest: dict[object, int] = {}
    for pk, key, item_id, order in rows.values_list("pk", "key", "call__item", "call__order"):
        newest[key] = newest[key, item_id, order] = pk
    wanted = [
        sorted((newest.get((key, one.item_id, one.order), newest[key]) for key in each if key in newest), reverse=True)
        for one, each in zip(lookups, forms, strict=True)
    ]
    found = Exchange.objects.select_related("call").in_bulk({pk for pks in wanted for pk in pks})
    # A key alone is no proof: an upgraded site holds some that name a parameter which was left out.
    return [
        next((found[pk] for pk in pks if pk in found and found[pk].request in each.values()), None)
        for pks, each in zip(wanted, forms, strict=True)
    ]


def _forms(endpoint: Endpoint, lookup: Lookup) -> Mapping[str, dict[str, Any]]:
    refused = endpoint.refused.get(lookup.request["model"])
    requests = [lookup.request, without_refused(lookup.request, refused)] if refused else [lookup.request]
    return {cache_key(endpoint.base_url, request, lookup.repeat): request for request in requests}
