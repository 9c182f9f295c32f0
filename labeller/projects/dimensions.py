"""Adding a dimension to a project, finding one by name, and retiring one."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from django.db import transaction
from django.db.models import Count, Exists, ManyToOneRel, OuterRef, Q, QuerySet

from labeller import gold
from labeller.db.batches import among
from labeller.db.locking import locked, read_dimensions
from labeller.db.slices import Step
from labeller.errors import InvalidInput
from labeller.gold.consensus import spread_under
from labeller.items.settling import settle, settle_all
from labeller.models import Assignment, Event, Item, ItemState, Label, Project, Rubric, Ruling, Source
from labeller.models.labels import asks_about
from labeller.models.projects import UNNAMED, Dimension
from labeller.projects.mark_types import add_mark_types, set_mark_types
from labeller.projects.rubrics import RubricText, current_rubric, default_rubric, named_rubric, worded
from labeller.projects.setup import DimensionPlan, Rules, change_rules, check_one_checklist, check_optional
from labeller.projects.starters import STARTERS
from labeller.scale import PAIR, SINGLE, Scale
from labeller.text.names import name_key

MAX_DIMENSIONS = 20
MAX_NAME_LENGTH = 60


def dimension_named(project: Project, name: str) -> Dimension | None:
    return next(
        (dimension for dimension in project.every_dimension if name_key(dimension.name) == name_key(name)), None
    )


def find_dimension(project: Project, name: str | None) -> Dimension:
    """Find a dimension by its name. With no name, give the first that is in use."""
    if not name:
        return project.dimension
    if dimension := dimension_named(project, name):
        return dimension
    names = ", ".join(dimension.name for dimension in project.every_dimension)
    raise InvalidInput(f"{project.slug} has no dimension {name!r}. Its dimensions are: {names}.")


def chosen_dimensions(project: Project, name: str | None) -> list[Dimension]:
    """The one that is named, or else all that are in use."""
    return [find_dimension(project, name)] if name else project.dimensions


def named_or_only(project: Project, name: str | None) -> Dimension:
    """For what must not fall on the wrong one unnoticed."""
    if not name and len(project.dimensions) > 1:
        names = ", ".join(dimension.name for dimension in project.dimensions)
        raise InvalidInput(f"Say which dimension this is for: {names}.")
    return find_dimension(project, name)


def checked_name(name: str) -> str:
    name = name.strip()
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        raise InvalidInput(
            f"A dimension's name is 1 to {MAX_NAME_LENGTH} printable characters, which {name[:80]!r} is not."
        )
    if re.search(r"(^|/)(label|note)\s*:", name, re.IGNORECASE):
        raise InvalidInput(f"In a file, {name!r} would be taken for a person's column. Choose another name.")
    return name


def plan_dimension(
    name: str,
    scale: Scale,
    rubric: RubricText | None = None,
    gold_rule: str = "",
    spread: int | None = None,
    mark_types: Sequence[str] = (),
) -> DimensionPlan:
    """On an ordered scale the median makes gold, unless another rule is given."""
    name, rule = checked_name(name), gold_rule or Rules().starting_on(scale).gold_rule
    spread = _spread(rule, scale.labels, spread)
    return DimensionPlan(name, scale, rubric or named_rubric(name, scale), rule, spread, mark_types=tuple(mark_types))


def is_unused(dimension: Dimension) -> bool:
    """Whether nothing would be lost with it: nobody was asked about it, and nothing was measured on it."""
    assignments = Assignment.objects.filter(asks_about(dimension.pk), annotator__project=dimension.project_id)
    rows: list[QuerySet[Any]] = [
        dimension.states.exclude(gold="", label_count=0),
        Label.objects.filter(annotator__project=dimension.project_id, dimension=dimension),
        assignments,
        Ruling.objects.filter(case__dimension=dimension),
        dimension.gold_names.all(),
        dimension.gold_marks.all(),
    ]
    # Another app's records, of which this one knows only that they exist.
    for model, path in ((Dimension, ""), (Rubric, "__dimension")):
        for relation in model._meta.get_fields(include_hidden=True):
            if isinstance(relation, ManyToOneRel) and relation.field.model._meta.app_label != model._meta.app_label:
                rows.append(relation.field.model._default_manager.filter(**{relation.field.name + path: dimension}))
    return not any(related.exists() for related in rows) and not dimension.project.is_being_added_to()


def placeholder_of(project: Project) -> Dimension | None:
    """The one dimension of a project for which nobody has chosen or used any. A file's dimensions replace it."""
    first, *later = project.every_dimension
    usual = Scale.declare(project.kind)
    if later or first.mark_types or (first.name, first.scale) != (UNNAMED, usual):
        return None
    offered = [default_rubric(usual), *(starter.rubric for starter in STARTERS.values())]
    defaults = [worded(rubric, project) for rubric in offered if rubric]
    return first if RubricText.of(current_rubric(first)) in defaults and is_unused(first) else None


def default_question_of(project: Project) -> Dimension | None:
    """The placeholder, unless it has a starter's rubric. An owner who chose that and asks more means to keep it."""
    placeholder = placeholder_of(project)
    if placeholder is None:
        return None
    default = worded(default_rubric(placeholder.scale), project)
    return placeholder if RubricText.of(current_rubric(placeholder)) == default else None


def is_blank(project: Project) -> bool:
    """Whether nothing in the project depends yet on whether it holds pairs."""
    first, *later = project.every_dimension
    untouched = not later and first.rubrics.count() == 1 and is_unused(first)
    return untouched and not project.items.exists() and not project.judges.exists()


def change_kind(*, project: Project, kind: str) -> None:
    """Give a blank project another kind, with that kind's usual scale and rubric."""
    with locked(project):
        if kind in (PAIR, SINGLE) and kind != project.kind and is_blank(project):
            project.kind = kind
            project.save(update_fields=["kind"])
            project.dimension_set.all().delete()
            DimensionPlan(UNNAMED, scale := Scale.declare(kind), default_rubric(scale)).make(project)


def check_room(existing: Sequence[Dimension], added: int) -> None:
    if (count := sum(not dimension.retired for dimension in existing) + added) > MAX_DIMENSIONS:
        raise InvalidInput(f"A project has {MAX_DIMENSIONS} dimensions in use at most, and this would make {count:,}.")


def add_dimension(*, project: Project, plan: DimensionPlan) -> Dimension:
    """People are then asked only what each item lacks. Adding the same one again changes nothing."""
    with locked(project):
        dimension = dimension_named(project, plan.name)
        replaced = default_question_of(project)
        if dimension is None or dimension == replaced:
            dimension = _store(project, [plan], replaced)[0]
        elif dimension.retired:
            raise InvalidInput(f"{dimension.name!r} is a retired dimension. Bring it back, or choose another name.")
        elif (dimension.scale, current_rubric(dimension).instruction) != (plan.scale, plan.rubric.instruction):
            raise InvalidInput(f"There is a dimension named {dimension.name!r} already. Choose another name.")
        add_mark_types(dimension=dimension, names=plan.mark_types)
    return dimension


def store_dimensions(project: Project, plans: Sequence[DimensionPlan]) -> list[Dimension]:
    """Store these dimensions, in place of the project's placeholder if it has one. Call it with the project locked."""
    return _store(project, plans, placeholder_of(project))


def _store(project: Project, plans: Sequence[DimensionPlan], placeholder: Dimension | None) -> list[Dimension]:
    check_room(
        [dimension for dimension in project.every_dimension if dimension != placeholder],
        sum(not plan.retired for plan in plans),
    )
    check_one_checklist(project.dimensions, plans)
    # What is excluded on every dimension is a bad item.
    excluded = ItemState.objects.filter(dimension__in=project.dimensions, gold_source=Source.EXCLUDED)
    bad = list(
        excluded.values("item").annotate(n=Count("pk")).filter(n=len(project.dimensions)).values_list("item", flat=True)
    )
    if placeholder:
        Dimension.objects.filter(pk=placeholder.pk).delete()
    added = [plan.make(project) for plan in plans]
    changes = [gold.GoldChange(item_id, "", Source.EXCLUDED) for item_id in bad]
    gold.record_all(
        project, {dimension.pk: changes for dimension in added}, reason="Excluded before this dimension was added"
    )
    if any(not dimension.retired for dimension in added):
        withheld = project.items.exclude(offered=True, holders="").values_list("pk", flat=True)
        OFFERING.apply(project, sorted(set(withheld) - set(bad)), dimension_ids=[dimension.pk for dimension in added])
    settle(project, bad)
    if any(dimension.checklist for dimension in added):
        settle_all(project, project.items.filter(content__checklist__isnull=True))
    return added


def _offer_slice(project: Project, item_ids: list[int], dimension_ids: list[int]) -> None:
    """Offer to everyone the items that nobody has had on these new dimensions, which is all that settling would do."""
    if any(dimension.pk in dimension_ids for dimension in project.dimensions):
        settled_since = ItemState.objects.filter(item=OuterRef("pk"), dimension__in=dimension_ids)
        wanting_labels = Q(experiment=None) | Q(drawn=True)
        Item.objects.filter(among(item_ids), wanting_labels, ~Exists(settled_since)).update(offered=True, holders="")


OFFERING = Step("offer", "Putting a new dimension in the queue", _offer_slice)


def change_dimension(
    *,
    dimension: Dimension,
    by: str,
    name: str | None = None,
    optional: bool | None = None,
    gold_rule: str | None = None,
    spread: int | None = None,
    retired: bool | None = None,
    mark_types: Sequence[str] | None = None,
) -> None:
    """What is None stays as it is. Answers of "not applicable" stay when it is no longer offered."""
    with locked(dimension), transaction.atomic():
        name = dimension.name if name is None else checked_name(name)
        optional = dimension.optional if optional is None else optional
        rule = gold_rule or dimension.gold_rule
        check_optional(replace(dimension.scale, optional=optional))
        if dimension_named(dimension.project, name) not in (None, dimension):
            raise InvalidInput(f"There is a dimension named {name!r} already. Choose another name.")
        Dimension.objects.filter(pk=dimension.pk).update(name=name, optional=optional)
        former_spread = dimension.spread if rule == dimension.gold_rule else None
        rules = replace(
            Rules.of(dimension), gold_rule=rule, spread=_spread(rule, dimension.labels, spread, former_spread)
        )
        change_rules(dimension=dimension, rules=rules)
        if mark_types is not None:
            set_mark_types(dimension=dimension, names=mark_types)
        if retired is not None:
            _set_retired(dimension, retired, by)
        read_dimensions(dimension.project)
        if retired is not None:
            requeue(dimension.project)


def _spread(rule: str, labels: Sequence[str], spread: int | None, former_spread: int | None = None) -> int:
    if spread is not None and rule != Dimension.GoldRule.MEDIAN:
        raise InvalidInput("A spread goes with the median as gold rule.")
    return spread_under(rule, labels, former_spread if spread is None else spread)


def _set_retired(dimension: Dimension, retired: bool, by: str) -> None:
    """Stop asking people and judges about it, or start again. Its labels, gold and figures stay."""
    project = dimension.project
    if dimension.retired == retired:
        return
    if project.dimensions == [dimension]:
        raise InvalidInput("This is the only dimension in use. Add another first.", code="only_dimension")
    check_room(project.every_dimension, added=0 if retired else 1)
    Dimension.objects.filter(pk=dimension.pk).update(retired=retired)
    action = "retired a dimension" if retired else "brought back a dimension"
    Event.objects.create(project_slug=project.slug, by=by, action=action, detail=dimension.name)
    read_dimensions(project)
    check_one_checklist(project.dimensions, [])
    still_asked = Q(
        Q(case__dimension__retired=False), *(asks_about(active.pk) for active in project.dimensions), _connector=Q.OR
    )
    in_hand = Assignment.objects.filter(annotator__project=project, state=Assignment.State.OPEN)
    in_hand.exclude(still_asked).update(state=Assignment.State.LAPSED)


def requeue(project: Project) -> None:
    """Settle the items again after a change in which dimensions are asked. An untouched item is offered either way."""
    settle_all(project, project.items.filter(Exists(ItemState.objects.filter(item=OuterRef("pk")))))


def remove_unused(project: Project, dimensions: Iterable[Dimension]) -> None:
    """Delete those of these dimensions that are unused.

    Call it with the project locked. A project that is left with none gets the usual one.
    """
    if unused := [dimension.pk for dimension in dimensions if is_unused(dimension)]:
        if all(dimension.pk in unused for dimension in project.dimensions):
            if any(dimension.pk not in unused for dimension in project.every_dimension):
                return
            Dimension.objects.filter(pk__in=unused, name=UNNAMED).update(name="")
            usual = Scale.declare(project.kind)
            store_dimensions(project, [DimensionPlan(UNNAMED, usual, default_rubric(usual))])
        Dimension.objects.filter(pk__in=unused).delete()
        read_dimensions(project)
        requeue(project)


def with_each(objects: Mapping[Dimension, Mapping[str, Any]], name: str | None) -> dict[str, Any]:
    """The JSON of the first. Where a project has several and none was named, each one's is under `dimensions` too."""
    first, whole = next(iter(objects.items()))
    by_name = {dimension.name: fields for dimension, fields in objects.items()}
    return {**whole, "dimensions": by_name} if first.project.has_dimensions and not name else dict(whole)
