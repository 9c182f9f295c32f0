"""Blindness for people who can open lists and reports.

Whatever shows a member an item's id, labels, gold, verdicts or metadata takes its items from `visible` and calls
`expose` on those it shows. That holds for a list filtered by such a value too: being in it gives the value away.
Figures over many items are shown freely.

Someone who works alone has nobody to be blind to but a judge. What shows no verdict says so with `verdicts=False`, and
then conceals from them only the answers of experiments, whose ids tell which version wrote them.

An owner who imported gold came to check it, so it conceals no item from them until they begin to label. What they are
shown meanwhile is exposure like any other.
"""

from collections.abc import Iterable
from typing import Any, TypeVar

from django.db import connection
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from labeller.db.batches import batches
from labeller.db.scanning import count_of, item_count
from labeller.db.together import shared
from labeller.gold import of_dimension
from labeller.items.cases import SAMPLED
from labeller.models import (
    Annotator,
    Assignment,
    Case,
    Exposure,
    GoldEntry,
    Item,
    ItemState,
    Label,
    Member,
    Queue,
    Source,
)
from labeller.models.labels import asks_in
from labeller.models.projects import Dimension

Some = TypeVar("Some", bound="QuerySet[Any]")
FEW_TOUCHED = 250_000


def exposed_to(annotator: Annotator | int, item: str = "pk", *, through: int = 0) -> Exists:
    """`through` is a dimension that was there to be seen."""
    exposures = Exposure.objects.filter(annotator=annotator, item=OuterRef(item), through__gte=through)
    return Exists(exposures.exclude(how=Exposure.How.BROWSE))


def annotated_by(annotator: Annotator | int, item: str = "pk", **on: Dimension | F) -> Exists:
    return Exists(Label.objects.annotations().filter(annotator=annotator, item=OuterRef(item), **on))


def needs_label_from(annotator: Annotator | int) -> Q:
    """The test of a case that this person labels before the reveal.

    Someone who annotated a conflict has done so already.
    """
    return Q(reason__in=SAMPLED) | Q(~annotated_by(annotator, "item", dimension=OuterRef("dimension")))


def concealed_from(member: Member, *, verdicts: bool = True) -> Q:
    """On items: this member may still be asked to label it blind, and has not seen its labels and metadata.

    One dimension that they may be asked about conceals the item on all.
    """
    if member.automated:
        return Q(pk__isnull=True)
    awaits = _awaits_blind_label(member, except_own_gold=member.is_owner)
    if not verdicts and member.alone:
        return Q(experiment__isnull=False) & awaits
    return awaits


@shared
def _awaits_blind_label(member: Member, *, except_own_gold: bool) -> Q:
    me = member.annotator
    dimension_ids = [dimension.pk for dimension in member.project.dimensions]
    # Whoever has taken a case may give or change its label until their reveal, which is exposure.
    undecided = Q(blind_label=None) | Q(Exists(Assignment.objects.filter(case=OuterRef("pk"), annotator=me)))
    cases = Case.objects.filter(item=OuterRef("pk"), state=Case.State.OPEN, dimension__in=dimension_ids)
    may_be_given = Q(Exists(cases.filter(needs_label_from(me), undecided)))
    if member.takes_items:
        by_me = {"annotator": me, "item": OuterRef("item")}
        labelled = Exists(Label.objects.annotations().filter(**by_me, round=OuterRef("round")))
        declined = Assignment.objects.filter(asks_in(OuterRef("round")), **by_me, case=None, exercise="")
        # The cast keeps SQLite on the item's index, and off the one by which it would read all that they declined.
        declined = declined.alias(ended=Cast("state", TextField())).filter(ended=Assignment.State.DECLINED)
        past = ~Q(state=ItemState.State.WAITING) | Q(gold_source=Source.EXCLUDED) | Q(labelled) | Q(Exists(declined))
        if except_own_gold:
            past |= _only_checking_own_gold(member)
        done = ItemState.objects.filter(past, item=OuterRef("pk"), dimension__in=dimension_ids)
        may_be_given = Q(~Exists(done[len(dimension_ids) - 1 :]), redacted=False) | may_be_given
    return may_be_given & Q(~exposed_to(me, through=dimension_ids[-1]))


def _only_checking_own_gold(member: Member) -> Q:
    """On states: this member imported the gold, has not been handed the item, and has labelled none in the queue.

    A command belongs to no account, so what it imports is every owner's. A copy's gold is nobody's: whoever made the
    copy may still be blind to the original.
    """
    imports = member.project.imports.filter(Q(by=member.user_id) | Q(by=None), of_a_copy=False)
    entries = of_dimension(GoldEntry.objects.filter(item=OuterRef("item")), OuterRef("dimension"))
    # The imports are matched by a sum, as the dimension is, to keep SQLite on the item's index.
    theirs = entries.alias(imported_in=F("source_import") + 0).filter(imported_in__in=imports, value=OuterRef("gold"))
    begun = Assignment.objects.filter(annotator=member.annotator_id, queue=Queue.LABEL, state=Assignment.State.LABELLED)
    handed = Assignment.objects.filter(annotator=member.annotator_id, item=OuterRef("item"), case=None)
    return Q(~Exists(begun), Exists(theirs), ~Exists(handed), gold_source=Source.IMPORTED)


def visible(member: Member, items: Some, *, verdicts: bool = True) -> Some:
    return items.filter(~concealed_from(member, verdicts=verdicts))


def concealed(member: Member, items: Some, *, verdicts: bool = True) -> Some:
    return items.filter(concealed_from(member, verdicts=verdicts))


def may_be_concealed(member: Member, item: str = "pk", *, verdicts: bool = True) -> Q:
    """On a dimension's items or states: a test that every concealed one passes, and that costs far less on many."""
    among = f"{item}__in"
    if member.automated:
        return Q((among, []))
    if not verdicts and member.alone:
        return Q((among, _answers(member)))
    if not member.takes_items:
        return Q((among, _in_review(member)))
    if member.project.every_dimension[1:]:
        return Q()
    return Q(state=ItemState.State.WAITING) | Q((among, _in_review(member)))


def may_be_visible(member: Member, *, verdicts: bool = True, except_states: Q | None = None) -> Q:
    """The like for visible items, which are few for someone who labels in a project that is barely begun.

    `except_states` are those of items that the caller leaves out anyway.
    """
    if member.automated or not member.takes_items or (not verdicts and member.alone):
        return Q()
    # A redacted item has a state too, since it is excluded.
    touched = _states(member).exclude(except_states or Q()).values("item")
    if _states(member)[FEW_TOUCHED:].exists() or _seen(member)[FEW_TOUCHED:].exists():
        return Q()
    return Q(pk__in=touched.union(_seen(member), all=True))


def concealed_in_project(member: Member) -> int | None:
    """How many of all the project's regular items are concealed, or None where testing each item is as quick.

    Most items are plain: they are concealed unless every dimension is past waiting, and so they are counted by their
    states. Only the rest are put to the whole test.
    """
    if member.automated or not member.takes_items or _seen(member)[FEW_TOUCHED:].exists():
        return None
    if connection.vendor != "sqlite":
        # PostgreSQL tests all items by hashing, in less time than it would take to compile this query.
        return None
    project, waiting = member.project, Q(state=ItemState.State.WAITING)
    first, *others = (dimension.states.exclude(waiting) for dimension in project.dimensions)
    finished = first.filter(*(Exists(states.filter(item=OuterRef("item"))) for states in others))
    # A redacted item is among these, since it is excluded.
    unusual = _states(member).filter(waiting | Q(gold_source=Source.EXCLUDED)).values("item")
    rest = Item.objects.filter(pk__in=unusual.union(_in_review(member), _seen(member), _answers(member), all=True))
    unfinished = Q(~Exists(finished.filter(item=OuterRef("pk"))))
    correction = Count("pk", filter=Q(experiment=None) & concealed_from(member)) - Count("pk", filter=unfinished)
    return int(rest.aggregate(count=correction + item_count(project) - count_of(finished))["count"])


def _states(member: Member) -> QuerySet[ItemState]:
    return ItemState.objects.filter(dimension__in=member.project.every_dimension)


def _seen(member: Member) -> QuerySet[Any, Any]:
    return Exposure.objects.filter(annotator=member.annotator_id).values("item")


def _in_review(member: Member) -> QuerySet[Any, Any]:
    return Case.objects.filter(project=member.project_id, state=Case.State.OPEN).values("item")


def _answers(member: Member) -> QuerySet[Any, Any]:
    return Item.objects.filter(experiment__project=member.project_id).values("pk")


def expose(
    *, member: Member, item_ids: Iterable[int], how: Exposure.How = Exposure.How.PAGE, verdicts: bool = True
) -> None:
    """Record that a member is shown these items' labels and metadata.

    Their later labels on them are not blind, except on a dimension that is added afterwards.
    """
    if member.automated:
        return
    for batch in batches(item_ids):
        shown_ids = set(batch)
        if not verdicts and member.alone:
            # Their own gold is among these, since seeing it is still no sight of a verdict.
            unjudged = Item.objects.filter(_awaits_blind_label(member, except_own_gold=False), pk__in=batch)
            shown_ids -= set(unjudged.values_list("pk", flat=True))
            swayed = unjudged.filter(_answered_by_others(member)).values_list("pk", flat=True)
            _record(member, set(swayed), Exposure.How.BROWSE)
        _record(member, shown_ids, how)


def _answered_by_others(member: Member) -> Q:
    their_labels = Label.objects.filter(item=OuterRef("pk")).exclude(annotator=member.annotator_id)
    return Q(Exists(their_labels)) | Q(
        Exists(ItemState.objects.filter(item=OuterRef("pk"), gold_source=Source.IMPORTED))
    )


def _record(member: Member, item_ids: set[int], how: Exposure.How) -> None:
    newest, browse = member.project.every_dimension[-1].pk, Exposure.How.BROWSE.value
    exposures = Exposure.objects.filter(annotator=member.annotator, through__gte=newest, item__in=item_ids)
    if new := item_ids - set(
        (exposures if how == browse else exposures.exclude(how=browse)).values_list("item", flat=True)
    ):
        # In SQL, since a model instance for each item would double the time that a large export takes.
        with connection.cursor() as cursor:
            now = connection.ops.adapt_datetimefield_value(timezone.now())
            cursor.execute(
                f"""INSERT INTO labeller_exposure (annotator_id, how, created_at, through, item_id)
                    SELECT %s, %s, %s, %s, id FROM labeller_item WHERE id IN ({", ".join(["%s"] * len(new))})
                    ON CONFLICT (annotator_id, item_id) DO UPDATE SET through = excluded.through, how = CASE
                        WHEN '{browse}' IN (excluded.how, labeller_exposure.how) THEN excluded.how
                        ELSE labeller_exposure.how END, created_at = CASE
                        WHEN labeller_exposure.how = '{browse}' THEN excluded.created_at
                        ELSE labeller_exposure.created_at END
                    WHERE labeller_exposure.through < excluded.through OR labeller_exposure.how = '{browse}'""",
                [member.annotator_id, str(how), now, newest, *new],
            )


def reveal(*, member: Member, items: QuerySet[Item]) -> int:
    """The deliberate step that shows concealed items. Gives their number."""
    item_ids = list(concealed(member, items).values_list("pk", flat=True))
    expose(member=member, item_ids=item_ids, how=Exposure.How.REVEAL)
    return len(item_ids)
