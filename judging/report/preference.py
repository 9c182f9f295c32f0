"""Whether the judge is also a candidate, and favours its own answers."""

import re
from dataclasses import dataclass

import numpy as np

from judging.results.criteria import PASSES
from judging.results.outcomes import Outcomes
from labeller.db.together import shared
from labeller.models import Project
from metrics.arrays import Ints, Mask
from metrics.bias.preference import measured, self_preference
from metrics.codes import MISSING, A, B
from metrics.figure import Figure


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
    match = re.search(r"[^\W\d_]+", name)
    return match[0] if match else name


def own_answers(outcomes: Outcomes) -> OwnAnswers | None:
    """None unless one of the run's answers came from the judge's family."""
    family, models, favours = _favours(outcomes)
    if not models:
        return None
    if not (outcomes.scale.is_pair or outcomes.scale.is_pass_fail):
        undefined = Figure.missing("Self-preference is measured on pairs and on PASS/FAIL items.")
        return OwnAnswers(family, models, undefined, undefined)
    preference = self_preference(outcomes.gold, favours, outcomes.ab, outcomes.ba, groups=outcomes.groups)
    return OwnAnswers(family, models, preference.figure, preference.gold_rate)


def own_rows(outcomes: Outcomes) -> Mask:
    """The items that self-preference is measured on."""
    return measured(outcomes.gold, _favours(outcomes)[2], outcomes.ab, outcomes.ba)


@shared
def _source_models(project: Project) -> dict[int, tuple[str, str]]:
    with_models = project.items.regular().exclude(model_a="", model_b="").values_list("pk", "model_a", "model_b")
    return {pk: (first, second) for pk, first, second in with_models}


def _favours(outcomes: Outcomes) -> tuple[str, list[str], Ints]:
    """The judge's family, its models here, and the label that favours them. A recorded judge goes by its name."""
    version, scale = outcomes.run.version, outcomes.scale
    recorded = not version.backend.runnable
    family = family_of(version.model or (version.judge.name if recorded else ""))
    none = np.full(len(outcomes), MISSING)
    if not family:
        return family, [], none
    by_item = _source_models(outcomes.run.project)
    sources = [by_item.get(item, ("", "")) for item in outcomes.items.tolist()]
    models = {model for model in {model for pair in sources for model in pair} if family_of(model) == family}
    if not models or not (scale.is_pair or scale.is_pass_fail):
        return family, sorted(models), none
    first, second = np.array([[model in models for model in pair] for pair in sources]).T
    if scale.is_pair:
        return family, sorted(models), np.select([first & ~second, second & ~first], [A, B], MISSING)
    return family, sorted(models), np.where(first, PASSES, MISSING)
