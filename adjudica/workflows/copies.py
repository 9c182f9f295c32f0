"""Copying a project as a page, a command or a request asks for it."""

from collections.abc import Sequence
from dataclasses import replace

from django.contrib.auth.models import User

from judging.results.audits import original_gold
from labeller.copying import Copy, copy_items, rubric_for_copy
from labeller.models.projects import Dimension
from labeller.scale import Scale


def copy_project(
    *,
    dimensions: Sequence[Dimension],
    name: str,
    criterion: str = "",
    instruction: str = "",
    guidelines: str | None = None,
    labels: Sequence[str] = (),
    ordinal: bool = False,
    with_labels: bool = False,
    by: User | None = None,
) -> Copy:
    rubric = rubric_for_copy(dimensions[0], criterion=criterion, instruction=instruction)
    rubric = rubric if guidelines is None else replace(rubric, guidelines=guidelines)
    return copy_items(
        dimensions=dimensions,
        name=name,
        rubric=rubric if criterion or instruction or guidelines is not None else None,
        scale=Scale.declare(dimensions[0].project.kind, labels, ordinal=ordinal) if labels or ordinal else None,
        with_labels=with_labels,
        original_gold={one: original_gold(one) for one in dimensions},
        by=by,
    )
