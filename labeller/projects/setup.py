"""Making a project, and changing the rules by which its labels become gold."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django.utils.text import slugify

from labeller.db.locking import locked
from labeller.errors import InvalidInput
from labeller.items.settling import settle_all
from labeller.models import Project, Role
from labeller.projects.members import join
from labeller.projects.rubrics import RubricText, default_rubric, first_rubric
from labeller.scale import Scale

MAX_OVERLAP = 50


@dataclass(frozen=True)
class Rules:
    overlap: int = 2
    overlap_share: float = 1.0
    gold_rule: str = Project.GoldRule.MAJORITY
    third_opinion: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.overlap <= MAX_OVERLAP:
            raise InvalidInput(f"The overlap is the number of labels an item gets: 1 to {MAX_OVERLAP}.")
        if not 0 <= self.overlap_share <= 1:
            raise InvalidInput("The share of items that get the overlap lies between 0 and 1.")
        if self.gold_rule not in Project.GoldRule.values:
            raise InvalidInput(f"The gold rule is one of {', '.join(Project.GoldRule.values)}.")


def slug_of(name: str) -> str:
    """The name of a project in URLs and commands."""
    slug = slugify(name)[:50].strip("-")
    if not slug:
        raise InvalidInput(f"A project's short name needs a Latin letter or a digit, and {name!r} has none.")
    return slug


def find_project(name: str) -> Project:
    project = Project.objects.filter(slug=slug_of(name)).first()
    if project is None:
        known: Sequence[str] = list(Project.objects.order_by("slug").values_list("slug", flat=True)[:20])
        hint = f"The projects are: {', '.join(known)}." if known else "Make one with `adjudica import`."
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
) -> Project:
    slug = slug_of(slug or name)
    try:
        with transaction.atomic():
            project = Project.objects.create(
                slug=slug,
                name=name.strip(),
                kind=scale.kind,
                labels=list(scale.labels),
                ordinal=scale.ordinal,
                **vars(rules or Rules()),
            )
            first_rubric(project, rubric or default_rubric(scale))
            if owner:
                join(project=project, user=owner, role=Role.OWNER)
    except IntegrityError as error:
        raise InvalidInput(f"A project named {slug!r} exists already. Choose another name.") from error
    return project


def describe_project(*, project: Project, name: str, sampling: Project.Sampling) -> None:
    """The slug stays as it is, so links and scripts keep working."""
    project.name, project.sampling = name.strip(), sampling
    project.save(update_fields=["name", "sampling"])


def store_rules(*, project: Project, rules: Rules) -> bool:
    """Whether they differ from the project's. If so, `follow_rules` comes next, outside the lock."""
    with locked(project):
        if all(getattr(project, name) == value for name, value in vars(rules).items()):
            return False
        Project.objects.filter(pk=project.pk).update(**vars(rules))
    return True


def follow_rules(project: Project) -> None:
    """Gold, cases and the queue follow new rules. Imported and ruled gold stands."""
    settle_all(project, project.items.filter(round__isnull=False))


def change_rules(*, project: Project, rules: Rules) -> None:
    if store_rules(project=project, rules=rules):
        follow_rules(project)
