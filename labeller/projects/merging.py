"""Making one annotator of two that are the same person."""

from django.db.models import Exists, OuterRef, Q, Subquery

from labeller.db.locking import locked
from labeller.errors import InvalidInput
from labeller.items.settling import settle
from labeller.models import Annotator, Assignment, Event, Member, Project, Skip
from labeller.text.names import is_anonymous, name_key


def namesakes(project: Project) -> dict[int, Annotator]:
    """For each annotator who is no member, another whose name is theirs in another spelling."""
    first: dict[str, Annotator] = {}
    found = {}
    annotators = project.annotators.filter(simulated=False).select_related("member")
    for annotator in sorted(annotators, key=lambda one: (not hasattr(one, "member"), one.pk)):
        other = first.setdefault(name_key(annotator.name), annotator)
        if other != annotator and not hasattr(annotator, "member"):
            found[annotator.pk] = other
    return found


def merge_annotators(*, annotator: Annotator, into: Annotator, by: str) -> None:
    """Give one's work to the other. Where both labelled an item, the later label stands, as after a change of mind."""
    project = annotator.project
    with locked(project):
        _check(annotator, into)
        item_ids = {*annotator.labels.values_list("item", flat=True)}
        item_ids.update(annotator.assignments.values_list("item", flat=True))
        _drop_doubles(annotator, into)
        for relation in Annotator._meta.get_fields(include_hidden=True):
            if relation.one_to_many:
                name = relation.field.name  # type: ignore[union-attr]
                relation.related_model.objects.filter(**{name: annotator}).update(**{name: into})  # type: ignore[union-attr]
        Event.objects.filter(project_slug=project.slug, detail=annotator.name).update(detail=into.name)
        Event.objects.create(project_slug=project.slug, by=by, action="merged an annotator into", detail=into.name)
        annotator.delete()
        settle(project, item_ids)


def _check(annotator: Annotator, into: Annotator) -> None:
    if into == annotator or into.project_id != annotator.project_id:
        raise InvalidInput("Choose another annotator of this project.")
    if annotator.project.is_being_added_to():
        raise InvalidInput("An import is being added. Try again when it is in.")
    if Member.objects.filter(annotator=annotator).exists():
        raise InvalidInput(f"{annotator.name} is a member of this project. Remove them first.")
    if is_anonymous(annotator.name):
        raise InvalidInput("An anonymised person's work stays anonymous.")
    if annotator.simulated != into.simulated:
        raise InvalidInput("A simulated annotator cannot be merged with a person.")


def _drop_doubles(annotator: Annotator, into: Annotator) -> None:
    """A person has one exposure to an item, one tag of a kind on it, and one assignment for it in a round or a case."""
    twice = into.tags.filter(mode=OuterRef("mode"), item=OuterRef("item"), ruling=None)
    annotator.tags.filter(Exists(twice), ruling=None).delete()
    later = annotator.exposures.filter(item=OuterRef("item"), through__gt=OuterRef("through"))
    into.exposures.filter(Exists(later)).update(through=Subquery(later.values("through")))
    annotator.exposures.filter(item__in=into.exposures.values("item")).delete()
    same = Q(case=OuterRef("case")) | Q(case=None, item=OuterRef("item"), asks=OuterRef("asks"))
    kept = Assignment.objects.filter(same, annotator=into)
    for double in annotator.assignments.filter(Exists(kept)).annotate(kept=Subquery(kept.values("pk")[:1])):
        Skip.objects.filter(assignment=double).update(assignment=double.kept)
        double.delete()
    # What they were handed may have been labelled under their other name.
    into.assignments.filter(state=Assignment.State.OPEN, case=None, item__in=annotator.labels.values("item")).update(
        state=Assignment.State.LAPSED
    )
