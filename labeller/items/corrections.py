"""Which correction of an item stands: the only one that people gave, or the one chosen or written in review."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from labeller.content.corrections import checked_correction, essence_of
from labeller.content.view import View
from labeller.db.batches import batches
from labeller.errors import InvalidInput
from labeller.items.deciding import deciding, refuse_if_overtaken
from labeller.models import ChosenCorrection, Item, ItemState, Label, Member, Project, Source
from labeller.models.labels import LabelQuerySet

LONE, CHOSEN, REFUSED, UNDECIDED = "lone", "chosen", "none", "undecided"


@dataclass
class ItemCorrections:
    """`given` has the label that carries each person's correction. `offers` were imported without their labels."""

    given: list[Label] = field(default_factory=list)
    offers: list[ChosenCorrection] = field(default_factory=list)
    chosen: ChosenCorrection | None = None

    @property
    def by_text(self) -> dict[str, list[Label]]:
        """People who wrote the same, but for the space around it, gave one correction. An offer has no labels."""
        alike = defaultdict(list)
        for label in self.given:
            alike[essence_of(str(label.correction))].append(label)
        offered = {offer.text: list[Label]() for offer in self.offers if essence_of(offer.text) not in alike}
        return {str(labels[0].correction): labels for labels in alike.values()} | offered

    @property
    def state(self) -> str:
        if self.chosen:
            return CHOSEN if self.chosen.text else REFUSED
        return UNDECIDED if len(self.by_text) > 1 else LONE

    @property
    def text(self) -> str:
        """The correction that stands. Empty if none does."""
        if self.chosen:
            return self.chosen.text
        return next(iter(self.by_text), "") if self.state == LONE else ""


def carrying_label(labels: Sequence[Label]) -> Label | None:
    """Of one person's labels on an item, oldest first, the one whose correction they still stand by.

    They take it back by saving that label again without it, or by giving another label in a later round or in review.
    Nobody has to type it again to keep it, and a slip that they mend at once takes nothing back.
    """
    last_of_occasion = {(label.dimension_id, label.round_id, label.case_id): label for label in labels}
    carriers: dict[int, Label] = {}
    newest = None
    for label in sorted(last_of_occasion.values(), key=labels.index):
        carrier = carriers.get(label.dimension_id)
        if label.correction:
            if newest and newest.correction != label.correction:
                carriers = {}
            newest = carriers[label.dimension_id] = label
        elif carrier and carrier.value != label.value:
            newest, carriers = None, {}
    return newest


def given_corrections(labels: LabelQuerySet) -> dict[int, list[Label]]:
    """By item, the carrying label of each person who has one among these labels."""
    by_person = defaultdict(list)
    correcting = Label.objects.filter(item=OuterRef("item"), annotator=OuterRef("annotator"), correction__isnull=False)
    for label in labels.filter(Exists(correcting)).prefetch_related("annotator").order_by("pk"):
        by_person[label.item_id, label.annotator_id].append(label)
    given = defaultdict(list)
    for label in filter(None, map(carrying_label, by_person.values())):
        given[label.item_id].append(label)
    return given


def corrections_on(item_ids: list[int]) -> dict[int, ItemCorrections]:
    """For those of a batch of items that have any. An exercise's correction counts no more than its label does."""
    labels = Label.objects.filter(item__in=item_ids, annotator__set_aside=False).without_exercises()
    corrections = {item_id: ItemCorrections(given) for item_id, given in given_corrections(labels).items()}
    choices = ChosenCorrection.objects.filter(item__in=item_ids, item__redacted=False).select_related("by")
    for choice in choices.order_by("pk"):
        of_item = corrections.setdefault(choice.item_id, ItemCorrections())
        if choice.is_offer:
            of_item.offers.append(choice)
        else:
            of_item.chosen = choice
    return corrections


def _correcting_labels(project: Project) -> LabelQuerySet:
    return Label.objects.filter(dimension__in=project.every_dimension, correction__isnull=False)


def corrected_items(project: Project, *, excluded: bool = False) -> QuerySet[Item]:
    """The items that may have a correction. Unless asked for, those that are `excluded` on every dimension stay out."""
    chosen = ChosenCorrection.objects.values("item")
    items = project.items.filter(Q(pk__in=_correcting_labels(project).values("item")) | Q(pk__in=chosen))
    if excluded:
        return items
    states = ItemState.objects.filter(item=OuterRef("pk"), dimension__in=project.dimensions)
    exclusions = states.filter(gold_source=Source.EXCLUDED)
    return items.filter(~Exists(exclusions[len(project.dimensions) - 1 :]), redacted=False)


def uses_corrections(project: Project) -> bool:
    return project.corrections or corrected_items(project).exists()


def undecided_among(project: Project, items: QuerySet[Item]) -> Iterator[int]:
    """The primary keys of those corrected items on which people's corrections differ, and none is chosen."""
    people = _correcting_labels(project).values("item").annotate(people=Count("annotator", distinct=True))
    offers, choices = (ChosenCorrection.objects.filter(is_offer=is_offer).values("item") for is_offer in (True, False))
    likely = items.filter(Q(pk__in=people.filter(people__gt=1).values("item")) | Q(pk__in=offers), ~Q(pk__in=choices))
    for batch in batches(list(likely.order_by("pk").values_list("pk", flat=True))):
        yield from sorted(pk for pk, corrections in corrections_on(batch).items() if corrections.state == UNDECIDED)


def count_undecided(project: Project) -> int:
    return sum(1 for _ in undecided_among(project, corrected_items(project)))


def choose_correction(
    *, member: Member | None, project: Project, item: Item, text: str, supersedes: int | None = None
) -> ChosenCorrection:
    """Make this text the item's correction, or with an empty one leave it with none. A command has no `member`.

    `supersedes` is the primary key of the choice that they saw, or 0 if they saw none.
    """
    with deciding(project, item, member):
        correction = checked_correction(text, View(item.content, project))
        if text.strip() and not correction:
            raise InvalidInput("That is the answer as it is. Edit it, or use no correction.", code="corrects_nothing")
        standing = item.chosen_corrections.filter(is_offer=False).select_related("by").order_by("pk").last()
        if standing and standing.text == correction:
            return standing
        refuse_if_overtaken(standing, supersedes)
        return ChosenCorrection.objects.create(item=item, text=correction, by=member.annotator if member else None)
