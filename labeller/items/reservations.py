"""The item that is reserved for a person while they read the one before it, so that their page can show it at once.

A reservation is an open assignment with `ahead` set. It holds a place as any other does, and lapses for the same
reasons. Nobody has read its item yet, so it also gives way: to a person with nothing else to label, to labels that
filled its place meanwhile, and to a new rubric.
"""

from collections import defaultdict

from django.db.models import Exists, OuterRef, Q, QuerySet

from labeller.db.batches import batches
from labeller.db.bulk import upsert
from labeller.errors import InvalidInput
from labeller.items.facts import ItemFacts, load
from labeller.items.settling import Settler, settle
from labeller.models import Assignment, ItemState, Label, Member, Project, Queue
from labeller.models.items import STATE_KEYS
from labeller.models.labels import asks_about, asks_in
from labeller.models.projects import Dimension

State = Assignment.State
PLACE_TAKEN = "place_taken"


def _reservations(project: Project, *states: State) -> QuerySet[Assignment]:
    people = project.annotators.all()
    return Assignment.objects.filter(state__in=states, annotator__in=people, queue=Queue.LABEL, ahead=True)


def has_its_place(member: Member, reservation: Assignment) -> bool:
    """Whether the queue could give this person that item now, to answer the same dimensions in the same rounds."""
    project = member.project
    item = load(project, [reservation.item_id])[reservation.item_id]
    if item.redacted or not member.may_label(item.audience):
        return False
    if reservation.exercise:
        return True
    item.release(reservation.asks, member.annotator_id)
    free = Settler(project).open_to(item, member.annotator_id)
    in_use = {dimension.pk for dimension in project.dimensions}
    return all(free.get(pk) == round_id for pk, round_id in reservation.rounds.items() if pk in in_use)


def refuse_if_taken(member: Member, assignment: Assignment) -> None:
    """A late label on an item that was handed over is always kept. One on an item that never was needs a free place."""
    if assignment.ahead and not has_its_place(member, assignment):
        raise InvalidInput("That item left your queue before your answer to it arrived.", code=PLACE_TAKEN)


def withdraw_twins(late: Assignment) -> None:
    """A lapsed assignment is being labelled, so its holder is not asked the same again under another.

    They are given another when the dimensions change between the two. The caller settles the item.
    """
    same_round = Q(*map(asks_in, late.rounds.values()), _connector=Q.OR)
    twins = Assignment.objects.for_annotation().filter(same_round, item=late.item_id, annotator=late.annotator_id)
    twins.filter(state__in=(State.OPEN, State.SKIPPED)).exclude(pk=late.pk).update(state=State.LAPSED)


def in_the_way_of(member: Member) -> list[list[Assignment]]:
    """For each item that only other people's reservations keep from this person, those that must give way."""
    project = member.project
    of_others = _reservations(project, State.OPEN).filter(member.within_limit("item__"), exercise="")
    by_item = defaultdict(list)
    for reservation in of_others.exclude(annotator=member.annotator_id).order_by("pk"):
        by_item[reservation.item_id].append(reservation)
    settler, in_the_way = Settler(project), []
    for item_ids in batches(by_item):
        for item_id, item in load(project, item_ids).items():
            if giving_way := _fewest_to_give_way(settler, item, member, by_item[item_id]):
                in_the_way.append(giving_way)
    return in_the_way


def _fewest_to_give_way(
    settler: Settler, item: ItemFacts, member: Member, reservations: list[Assignment]
) -> list[Assignment]:
    """There are none if the item has a place for this person already, or would have none without them all."""
    _forget_skips(item, member)
    if settler.open_to(item, member.annotator_id):
        return []
    for count, reservation in enumerate(reservations, 1):
        item.release(reservation.asks, reservation.annotator_id)
        if settler.open_to(item, member.annotator_id):
            return reservations[:count]
    return []


def _forget_skips(item: ItemFacts, member: Member) -> None:
    """An item that they skipped once is still theirs to come back to."""
    for facts in item.on.values():
        for (round_id, annotator_id), state in list(facts.assignments.items()):
            if annotator_id == member.annotator_id and state == State.SKIPPED:
                del facts.assignments[round_id, annotator_id]


def leave_round(dimension: Dimension, round_id: int) -> None:
    """Make untouched again the items that are in this round only because they were reserved.

    Call it with the project locked, once a later round has begun.
    """
    project = dimension.project
    on_item = {"item": OuterRef("item")}
    handed = Assignment.objects.filter(asks_about(dimension.pk), **on_item, ahead=False)
    labelled = Label.objects.filter(**on_item, dimension=dimension)
    reserved = _reservations(project, State.OPEN, State.LAPSED).filter(asks_in(round_id), exercise="")
    unread = reserved.filter(~Exists(handed), ~Exists(labelled))
    item_ids = sorted(set(unread.values_list("item", flat=True)))
    unread.update(state=State.LAPSED)
    upsert(ItemState, STATE_KEYS, ["round_id"], [(pk, dimension.pk, None) for pk in item_ids])
    settle(project, item_ids)
