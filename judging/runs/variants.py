"""How a probe changes what the judge is shown. The stored item is never touched."""

import copy
from collections.abc import Mapping
from typing import Any

from labeller.models import Content

PAD_A, PAD_B = "pad-A", "pad-B"
_ANSWERS = {PAD_A: "answer_a", PAD_B: "answer_b"}


def altered(content: Content, variant: str, options: Mapping[str, Any]) -> Content:
    """`options` are the run's. A single answer is kept as answer A."""
    if not variant:
        return content
    changed, field = copy.copy(content), _ANSWERS[variant]
    setattr(changed, field, f"{getattr(content, field)}\n\n{options['sentence']}")
    return changed
