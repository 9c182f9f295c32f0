"""What the labelling page needs for typed marks and for a correction. A project that uses neither gets nothing."""

import json
from collections.abc import Iterable, Sequence
from itertools import chain, repeat
from typing import Any

from labeller.content.corrections import MAX_CORRECTION_LENGTH, originals
from labeller.content.view import View
from labeller.models import Dimension, Label
from labeller.projects.mark_types import mark_types_of
from labeller.queues.choices import SPARE_LETTERS


def marking_context(dimensions: Sequence[Dimension], view: View, labels: Iterable[Label]) -> dict[str, Any]:
    """`labels` are the person's own earlier answers."""
    # A template is slow to find that a name is missing.
    context: dict[str, Any] = {"mark_types": [], "correcting": ""}
    if names := mark_types_of(dimensions):
        keys = chain("1234567890", SPARE_LETTERS, repeat(""))
        context["mark_types"] = [
            (name, key, " ".join(str(dimension.pk) for dimension in dimensions if name in dimension.mark_types))
            for name, key in zip(names, keys, strict=False)
        ]
    newest = max(labels, key=lambda label: label.pk, default=None)
    correction = (newest and newest.correction) or ""
    if correction or dimensions[0].project.corrections:
        texts = [original.text for original in originals(view)]
        # A save that is too large to be read would stay in the outbox, and hold up all after it.
        if correction or max(map(len, texts)) <= MAX_CORRECTION_LENGTH:
            context["correcting"] = json.dumps({"originals": texts, "given": correction})
            context["longest_correction"] = MAX_CORRECTION_LENGTH
    return context
