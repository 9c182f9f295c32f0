"""Replies already paid for, invalid ones included. The cache is the exchanges of earlier calls."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from judging.models import Call, Exchange


def cache_key(base_url: str, request: dict[str, Any], repeat: int) -> str:
    """The request is the one asked for, before any refused parameter is dropped, so a key never depends on luck."""
    return hashlib.sha256(json.dumps([base_url, request, repeat], sort_keys=True).encode()).hexdigest()


def cached_exchanges(calls: Mapping[Call, str]) -> dict[Call, Exchange]:
    """For each call and its key, the newest reply. Where items repeat, each gets back the reply that it got before."""
    rows = Exchange.objects.filter(key__in=set(calls.values())).order_by("pk")
    newest: dict[object, int] = {}
    for pk, key, item_id, order in rows.values_list("pk", "key", "call__item", "call__order"):
        newest[key] = newest[key, item_id, order] = pk
    wanted = {
        call: newest.get((key, call.item_id, call.order), newest[key]) for call, key in calls.items() if key in newest
    }
    found = Exchange.objects.select_related("call").in_bulk(wanted.values())
    return {call: found[pk] for call, pk in wanted.items() if pk in found}


def known_keys(keys: list[str]) -> set[str]:
    return set(Exchange.objects.filter(key__in=keys).values_list("key", flat=True))
