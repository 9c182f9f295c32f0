"""Making a project, and changing the rules by which its labels become gold."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django.db.models import Exists, OuterRef
from django.utils.text import slugify

from labeller.content.marks import checked_types
from labeller.db.locking import RULES, locked, read_dimensions
from labeller.errors import InvalidInput
from labeller.gold.consensus import usual_spread
from labeller.items.settling import settle_all
from labeller.models import ItemState, Project, Role
from labeller.models.projects import DOOMED, UNNAMED, Dimension
from labeller.projects.members import join
from labeller.projects.rubrics import RubricText, default_rubric, first_rubric
from labeller.scale import MAX_LABELS, NA_SPELLINGS, Scale, plain

MAX_OVERLAP = 50
# Two labels on this many items give a ceiling that is worth reading.
ENOUGH_FOR_A_CEILING = 50


@dataclass(frozen=True)
class Rules:
    """The gold rule and its spread are each dimension's own. The rest are the project's."""

    overlap: int = 2
    overlap_share: float = 1.0
    gold_rule: str = Dimension.GoldRule.MAJORITY.value
    third_opinion: bool = False
    spread: int = 0
    solo: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.overlap <= MAX_OVERLAP:
            raise InvalidInput(f"The overlap is the number of labels an item gets: 1 to {MAX_OVERLAP}.")
        if not 0 <= self.overlap_share <= 1:
            raise InvalidInput("The share of items that get the overlap lies between 0 and 1.")
        if self.gold_rule not in Dimension.GoldRule.values:
            raise InvalidInput(f"The gold rule is one of {', '.join(Dimension.GoldRule.values)}.")
        if not 0 <= self.spread < MAX_LABELS:
            raise InvalidInput(f"The spread is a number of points on the scale: 0 to {MAX_LABELS - 1}.")

    @classmethod
    def of(cls, dimension: Dimension) -> "Rules":
        project, rule = dimension.project, str(dimension.gold_rule)
        return cls(project.overlap, project.overlap_share, rule, project.third_opinion, dimension.spread, project.solo)

    def starting_on(self, scale: Scale) -> "Rules":
        """These rules, with the gold rule that a scale starts with: the median if it is ordered."""
        if scale.ordinal:
            return replace(self, gold_rule=Dimension.GoldRule.MEDIAN.value, spread=usual_spread(scale.labels))
        return replace(self, gold_rule=Dimension.GoldRule.MAJORITY.value, spread=0)

    @property
    def shared(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in RULES}


ALONE = Rules(overlap=1, solo=True)


@dataclass(frozen=True)
class DimensionPlan:
    """A dimension to be made."""

    name: str
    scale: Scale
    rubric: RubricText
    gold_rule: str = Dimension.GoldRule.MAJORITY.value
    spread: int = 0
    retired: bool = False
    mark_types: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_rule(Rules(gold_rule=self.gold_rule, spread=self.spread), self.scale)
        check_optional(self.scale)
        checked_types(self.mark_types)

    def unsaved(self, project: Project) -> Dimension:
        scale = {"labels": list(self.scale.labels), "ordinal": self.scale.ordinal, "optional": self.scale.optional}
        scale["checklist"] = self.scale.checklist
        rule = {"gold_rule": self.gold_rule, "spread": self.spread}
        types = checked_types(self.mark_types)
        return Dimension(project=project, name=self.name, retired=self.retired, mark_types=types, **scale, **rule)

    def make(self, project: Project) -> Dimension:
        (dimension := self.unsaved(project)).save()
        first_rubric(dimension, self.rubric)
        read_dimensions(project)
        return project.dimension_with(dimension.pk)


def check_rule(rules: Rules, scale: Scale) -> None:
    if rules.gold_rule == Dimension.GoldRule.MEDIAN and not scale.ordinal:
        raise InvalidInput("The median makes gold on an ordered scale only.")


def check_optional(scale: Scale) -> None:
    if scale.optional and (taken := [label for label in scale.labels if plain(label) in NA_SPELLINGS]):
        raise InvalidInput(f"{taken[0]!r} is a label here, so “not applicable” cannot be an answer beside it.")


def check_one_checklist(in_use: Sequence[Dimension], added: Sequence[DimensionPlan | Dimension]) -> None:
    """An item has one checklist, so a second such dimension would ask the same again."""
    if sum(entry.scale.checklist and not entry.retired for entry in (*in_use, *added)) > 1:
        raise InvalidInput("A project asks one checklist at most. Retire the other first.", code="second_checklist")


def slug_of(name: str) -> str:
    """The name of a project in URLs and commands."""
    slug = slugify(name)[:50].strip("-")
    if not slug:
        raise InvalidInput(f"A project's short name needs a Latin letter or a digit, and {name!r} has none.")
    return slug


def free_slug(name: str) -> str:
    """For a new project, whose name may be in another alphabet and leave nothing for the URL."""
    numbered = (f"project-{number}" for number in count(1))
    slug = (
        slug_of(name) if slugify(name).strip("-") else next(s for s in numbered if not Project.objects.filter(slug=s))
    )
    if Project.objects.filter(slug=slug).exists():
        raise InvalidInput(f"A project named {slug!r} exists already. Choose another name.", code="project_exists")
    return slug


def find_project(name: str) -> Project:
    project = Project.objects.filter(slug=slug_of(name)).first()
    if project is None:
        listed = Project.objects.exclude(slug__startswith=DOOMED)
        slugs: Sequence[str] = list(listed.order_by("slug").values_list("slug", flat=True)[:20])
        hint = f"The projects are: {', '.join(slugs)}." if slugs else "Make one with `adjudica import`."
        if os.environ.get("ADJUDICA_TOKEN"):
            hint += (
                f" Commands work on this machine's data, in {settings.ADJUDICA_HOME}, and do not use ADJUDICA_TOKEN."
                " To reach a server, use the Python client or the API, or run the command on that server."
            )
        raise InvalidInput(f"There is no project {name!r}. {hint}")
    return project


def create_project(
    *,
    name: str,
    scale: Scale,
    slug: str = "",
    owner: User | None = None,
    rules: Rules | None = None,
    rubric: RubricText | None = None,
    dimensions: Sequence[DimensionPlan] = (),
    grade: str = "",
) -> Project:
    """Without `dimensions` it has one, of this scale, rubric and gold rule."""
    slug = slug_of(slug or name)
    rules = rules or Rules().starting_on(scale)
    plans = dimensions or [
        DimensionPlan(UNNAMED, scale, rubric or default_rubric(scale), rules.gold_rule, rules.spread)
    ]
    check_one_checklist([], plans)
    try:
        with transaction.atomic():
            project = Project.objects.create(slug=slug, name=name.strip(), kind=scale.kind, grade=grade, **rules.shared)
            for plan in plans:
                plan.make(project)
            if owner:
                join(project=project, user=owner, role=Role.OWNER)
    except IntegrityError as error:
        raise InvalidInput(
            f"A project named {slug!r} exists already. Choose another name.", code="project_exists"
        ) from error
    return project


def describe_project(*, project: Project, name: str, sampling: Project.Sampling) -> None:
    """The slug stays as it is, so links and scripts keep working."""
    project.name, project.sampling = name.strip(), sampling
    project.save(update_fields=["name", "sampling"])


def change_rules(*, dimension: Dimension, rules: Rules) -> None:
    """Gold, cases and the queue follow the new rules. Imported and ruled gold stands."""
    check_rule(rules, dimension.scale)
    with locked(dimension):
        if Rules.of(dimension) == rules:
            return
        project = dimension.project
        Project.objects.filter(pk=project.pk).update(**rules.shared)
        Dimension.objects.filter(pk=dimension.pk).update(gold_rule=rules.gold_rule, spread=rules.spread)
        project.refresh_from_db(fields=RULES)
        begun = ItemState.objects.filter(item=OuterRef("pk"), round__isnull=False)
        settle_all(project, project.items.filter(Exists(begun)))


def awaits_second_person(project: Project) -> bool:
    return project.solo and project.overlap == 1 and project.members.count() < 2


def usual_share(project: Project) -> float:
    """How much of one person's work a second should label too: a fifth, or more where that would be too few."""
    labelled = project.dimension.items.filter(label_count__gt=0).count() or project.items.count()
    return min(1.0, max(0.2, math.ceil(10 * ENOUGH_FOR_A_CEILING / max(labelled, 1)) / 10))


def ask_for_second_labels(project: Project, share: float | None = None) -> None:
    """Gold stays as it is until a second label differs."""
    share = usual_share(project) if share is None else share
    change_rules(
        dimension=project.dimension, rules=replace(Rules.of(project.dimension), overlap=2, overlap_share=share)
    )
