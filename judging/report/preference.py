"""Whether the judge is also a candidate, and favours its own answers."""

import re
from dataclasses import dataclass

import numpy as np

from judging.criteria import PASSES
from judging.models import JudgeVersion
from judging.outcomes import Outcomes
from metrics.codes import MISSING, A, B
from metrics.figure import Figure
from metrics.preference import self_preference


@dataclass(frozen=True)
class OwnAnswers:
    """`models` are the source models of the judge's family. `excess` is how much more than gold it favours them."""

    family: str
    models: list[str]
    excess: Figure
    gold_rate: Figure


def family_of(model: str) -> str:
    """The first word of a model's name, after any vendor's prefix: `vendor/Name-3.1-large` is of the family `name`."""
    name = re.split(r"/|(?<=[a-z])\.(?=[a-z])", model.casefold())[-1]
    return match[0] if (match := re.search(r"[^\W\d_]+", name)) else name


def own_answers(outcomes: Outcomes) -> OwnAnswers | None:
    """None unless one of the run's answers came from the judge's family. A recorded judge goes by its name."""
    version, scale = outcomes.run.version, outcomes.scale
    recorded = version.kind == JudgeVersion.Kind.RECORDED
    family = family_of(version.model or (version.judge.name if recorded else ""))
    if not family:
        return None
    named = outcomes.run.project.items.exclude(model_a="", model_b="").values_list("pk", "model_a", "model_b")
    by_item = {pk: (first, second) for pk, first, second in named}
    sources = [by_item.get(item, ("", "")) for item in outcomes.items.tolist()]
    models = {model for model in {model for pair in sources for model in pair} if family_of(model) == family}
    if not models:
        return None
    first, second = np.array([[model in models for model in pair] for pair in sources]).T
    if scale.is_pair:
        favours = np.select([first & ~second, second & ~first], [A, B], MISSING)
    elif scale.is_pass_fail:
        favours = np.where(first, PASSES, MISSING)
    else:
        undefined = Figure.missing("Self-preference is measured on pairs and on PASS/FAIL items.")
        return OwnAnswers(family, sorted(models), undefined, undefined)
    found = self_preference(outcomes.gold, favours, outcomes.ab, outcomes.ba, groups=outcomes.groups)
    return OwnAnswers(family, sorted(models), found.figure, found.gold_rate)
