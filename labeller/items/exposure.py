"""Blindness for people who can open lists and reports.

Whatever shows a member an item's id, labels, gold, verdicts or metadata takes its items from `visible` and calls
`expose` on those it shows. That holds for a list filtered by such a value too: being in it gives the value away.
Figures over many items are shown freely.
"""

from collections.abc import Iterable

from django.db import connection
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from labeller.db.batches import batches
from labeller.items.cases import SAMPLED
from labeller.models import Annotator, Assignment, Case, Exposure, Item, Label, Member
from labeller.models.items import USABLE


def exposed_to(annotator: Annotator | int, item: str = "pk") -> Exists:
    return Exists(Exposure.objects.filter(annotator=annotator, item=OuterRef(item)))


def annotated_by(annotator: Annotator | int, item: str = "pk") -> Exists:
    return Exists(Label.objects.annotations().filter(annotator=annotator, item=OuterRef(item)))


def needs_label_from(annotator: Annotator) -> Q:
    """On cases: this person labels it before the reveal. Someone who annotated a conflict has done so already."""
    return Q(reason__in=SAMPLED) | Q(~annotated_by(annotator, "item"))


def concealed_from(member: Member) -> Q:
    """On items: this member may still be asked to label it blind, and has not seen its labels and metadata."""
    me = member.annotator
    # Whoever has taken a case may give or change its label until their reveal, which is exposure.
    undecided = Q(blind_label=None) | Q(Exists(Assignment.objects.filter(case=OuterRef("pk"), annotator=me)))
    reviewable = Case.objects.filter(needs_label_from(me), undecided, item=OuterRef("pk"), state=Case.State.OPEN)
    may_be_given = Q(Exists(reviewable))
    if member.takes_items:
        in_its_round = {"annotator": me, "item": OuterRef("pk"), "round": OuterRef("round")}
        labelled = Exists(Label.objects.filter(**in_its_round))
        declined = Exists(Assignment.objects.filter(**in_its_round, case=None, state=Assignment.State.DECLINED))
        in_queue = Q(state=Item.State.WAITING) & USABLE
        # An untouched item has no round. Asking that first spares the look-ups on most rows of a long list.
        may_be_given = (in_queue & (Q(round=None) | Q(~labelled, ~declined))) | may_be_given
    return may_be_given & Q(~exposed_to(me))


def visible(member: Member, items: QuerySet[Item]) -> QuerySet[Item]:
    return items.filter(~concealed_from(member))


def concealed(member: Member, items: QuerySet[Item]) -> QuerySet[Item]:
    return items.filter(concealed_from(member))


def expose(*, member: Member, item_ids: Iterable[int], how: Exposure.How = Exposure.How.PAGE) -> None:
    """Record that a member is shown these items' labels and metadata. Their later labels on them are not blind."""
    seen = Exposure.objects.filter(annotator=member.annotator)
    for batch in batches(item_ids):
        if new := set(batch) - set(seen.filter(item__in=batch).values_list("item", flat=True)):
            # In SQL, since a model instance for each item would double the time that a large export takes.
            with connection.cursor() as cursor:
                cursor.execute(
                    f"""INSERT INTO labeller_exposure (annotator_id, how, created_at, item_id) SELECT %s, %s, %s, id
                        FROM labeller_item WHERE id IN ({", ".join(["%s"] * len(new))}) ON CONFLICT DO NOTHING""",
                    [member.annotator_id, str(how), connection.ops.adapt_datetimefield_value(timezone.now()), *new],
                )


def reveal(*, member: Member, items: QuerySet[Item]) -> int:
    """The deliberate step that shows concealed items. Gives their number."""
    item_ids = list(concealed(member, items).values_list("pk", flat=True))
    expose(member=member, item_ids=item_ids, how=Exposure.How.REVEAL)
    return len(item_ids)
