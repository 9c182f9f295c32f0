"""Finding the items that pass some filters, and parting those that a member may see from those that are concealed."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, When
from django.utils.functional import cached_property

from labeller.db.batches import among
from labeller.db.scanning import scanned
from labeller.db.searching import containing
from labeller.db.text_index import TEXTS, Candidates, candidates_for
from labeller.items.exposure import (
    concealed_from,
    concealed_in_project,
    expose,
    may_be_concealed,
    may_be_visible,
    visible,
)
from labeller.models import Item, Label, Member
from labeller.models.items import Items
from labeller.models.projects import Dimension

FEW = 4
# Up to this many matches of a search, or of a costly filter, are named by primary key in the queries that follow.
FEW_FOUND, FEW_PASSING = 2000, 10_000
FEW_LABELS = 300


@dataclass(frozen=True)
class Filter:
    """`names` are its parameters. It is `hidden` if passing it tells something that an annotator may not know.

    `labels` are those that it reads, where they may not be each person's newest. It is `costly` if it may read a great
    many rows to find a few, and it `scans` if those are every item's own row.

    A match passes `test`, and its stored state passes `state`. If the filter is `labelled`, a match has such a
    state, and one of the labels in any `given`. A query starts from those, which spares it the untouched items.
    """

    names: tuple[str, ...]
    phrase: str
    test: Q
    hidden: bool = True
    labels: QuerySet[Label] | None = None
    costly: bool = False
    scans: bool = False
    state: Q = field(default_factory=Q)
    labelled: bool = False
    given: QuerySet[Label] | None = None


@dataclass(frozen=True)
class Found:
    """What one member may be told of a query's items.

    `listed` may hold concealed items, of which only the text can be shown. `withheld` are concealed items that
    can be counted and revealed, but not listed. They match the query if `exact`, and otherwise only the part
    that singles items out.

    `passing` are the same items as `listed`, without the `start` that tells the database where to look for them.
    """

    passing: Items
    withheld: Items
    exact: bool = True
    start: Q = field(default_factory=Q)

    @property
    def listed(self) -> Items:
        return self.passing.filter(self.start)


@dataclass(frozen=True)
class FilteredItems:
    dimension: Dimension
    search: str
    filters: list[Filter]

    @property
    def items(self) -> Items:
        """Every match, concealed or not. Anything shown to a member goes through `found_by` instead."""
        return self._filtered.filter(self._searched)

    @property
    def _filtered(self) -> Items:
        return self._passing_from(self._start)

    @property
    def _tests(self) -> Q:
        return Q(*(item_filter.test for item_filter in self.filters if item_filter.test))

    @property
    def _state(self) -> Q:
        return Q(*(item_filter.state for item_filter in self.filters if item_filter.state))

    @property
    def _labelled(self) -> bool:
        return any(item_filter.labelled for item_filter in self.filters)

    @property
    def _given(self) -> list[QuerySet[Label]]:
        return [item_filter.given for item_filter in self.filters if item_filter.given is not None]

    @property
    def _start(self) -> Q:
        """Given several lists of keys, SQLite would look up every item of any one of them. So it gets a single list."""
        if not self._labelled:
            return Q()
        sources: list[QuerySet[Any]] = [*self._given]
        if self._state:
            sources.append(self.dimension.states.filter(self._state))
        first, *others = (rows.values("item") for rows in sources)
        return Q(pk__in=first.intersection(*others) if others else first)

    def _start_among(self, doubtful: Q) -> Q:
        """The same for labelled matches whose state passes another test, which few states do."""
        if not doubtful:
            return self._start
        item_ids = self.dimension.states.filter(self._state, doubtful).values("item")
        if self._given:
            return Q(pk__in=self._given[0].filter(item__in=item_ids).values("item"))
        return Q(pk__in=item_ids)

    @property
    def _asks_for_answers(self) -> bool:
        """The answers of experiments are left out, unless a search, an id or an experiment's name asks for them."""
        return bool(self.search) or any(item_filter.names[0] in ("id", "experiment") for item_filter in self.filters)

    @property
    def _scope(self) -> Items:
        return self.dimension.items if self._asks_for_answers else self.dimension.regular_items

    def _passing_from(self, start: Q) -> Items:
        """Those of a start's items that pass the filters."""
        if start and not self.search and all(item_filter.labelled for item_filter in self.filters):
            # A start holds only the project's items, and SQLite would look each one up in the project's index too.
            return Item.objects.regular().on(self.dimension).filter(start, self._tests)
        return self._scope.filter(start, self._tests)

    @cached_property
    def _candidates(self) -> Candidates:
        return candidates_for(self.dimension.project, self.search)

    @property
    def _searched(self) -> Q:
        if not self.search:
            return Q()
        return self._candidates.in_id_or_text & containing(self.search, "key", *TEXTS)

    @property
    def labels(self) -> QuerySet[Label]:
        """The labels to show beside its items: those that a filter went by, or else each person's newest."""
        for item_filter in self.filters:
            if item_filter.labels is not None:
                return item_filter.labels
        return Label.objects.filter(dimension=self.dimension).current()

    @property
    def tells_verdicts(self) -> bool:
        return any("run" in item_filter.names for item_filter in self.filters)

    def _singles_out(self, item_filter: Filter) -> bool:
        """An id does, and so does a metadata column's value that only a few items have."""
        if item_filter.names[0] not in ("id", "column"):
            return False
        of_experiment = [other.test for other in self.filters if "experiment" in other.names]
        return not self._scope.filter(item_filter.test, *of_experiment)[FEW:].exists()

    @cached_property
    def _few_matches(self) -> Items | None:
        """The matches by primary key, if they are costly to find and few. They are then looked for only once."""
        if not self.search and not any(item_filter.costly for item_filter in self.filters):
            return None
        if self.search and self._labelled:
            # The concealed items of such a list are counted by the search alone, so nothing would be looked for twice.
            return None
        most = FEW_FOUND if self.search else FEW_PASSING
        items: QuerySet[Item] = self.items
        if not self.search and all(item_filter.scans for item_filter in self.filters):
            items = scanned(self.dimension.project, self._tests).filter(experiment=None)
        item_ids = list(items.values_list("pk", flat=True)[: most + 1])
        if len(item_ids) > most:
            return None
        return Item.objects.on(self.dimension).filter(among(item_ids))

    @property
    def _matches(self) -> Items:
        return self.items if self._few_matches is None else self._few_matches

    @cached_property
    def _few_labelled(self) -> Items | None:
        """The items that have the labels which a costly filter asks for, if they are few. Not all need be matches."""
        sources = [by_label.given for by_label in self.filters if by_label.costly and by_label.given is not None]
        if not sources:
            return None
        if len(sources) > 1:
            sources.sort(key=_rarity, reverse=True)
        rarest, *others = sources
        labels = rarest.filter(*(Exists(other.filter(item=OuterRef("item"))) for other in others))
        item_ids = list(labels.values_list("item", flat=True)[: FEW_PASSING + 1])
        return self._scope.filter(among(item_ids), self._searched) if len(item_ids) <= FEW_PASSING else None

    def _parted(self, member: Member, *, verdicts: bool = True) -> Found:
        """The matches that are visible, and those that are concealed."""
        is_concealed = concealed_from(member, verdicts=verdicts)
        if (few := self._few_labelled) is not None:
            # Whether a label counts takes longer to tell than whether its item is concealed.
            shown, hidden = (
                few.filter(_tested_last(side & self._state & self._tests)) for side in (~is_concealed, is_concealed)
            )
            return Found(shown, hidden.filter(may_be_concealed(member, verdicts=verdicts)))
        if (few := self._few_matches) is not None:
            return Found(few.filter(~is_concealed), few.filter(is_concealed))
        listed = self.items.filter(_tested_last(~is_concealed))
        if self._labelled:
            start = self._start_among(may_be_concealed(member, "item", verdicts=verdicts))
            return Found(listed, self._passing_from(start).filter(self._searched, _tested_last(is_concealed)))
        failing = Q(dimension=self.dimension) & ~self._state if self._state else Q()
        start = may_be_visible(member, verdicts=verdicts, except_states=failing)
        return Found(listed, _concealed(member, self.items, verdicts=verdicts), start=start)

    def found_by(self, member: Member, *, hidden_order: bool = False) -> Found:
        if member.alone and not self.tells_verdicts:
            if not self._asks_for_answers:
                return Found(self._matches, self._matches.none())
            parted = self._parted(member, verdicts=False)
            if self.search and self.filters:
                # With one answer singled out, even a count would answer "is it this experiment's?".
                searched = _concealed(member, self._scope.filter(self._searched), verdicts=False)
                return replace(parted, withheld=searched, exact=not searched.exists())
            return parted
        if hidden_order or any(item_filter.hidden for item_filter in self.filters):
            parted = self._parted(member)
            if not self.search and len(self.filters) < 2:
                return parted
            singling = [item_filter.test for item_filter in self.filters if self._singles_out(item_filter)]
            if not self.search and len(singling) in (0, len(self.filters)):
                return parted
            # With one item singled out, even a count would answer "is its gold A?".
            wider = self._scope.filter(self._searched if self.search else Q(*singling))
            if not self.filters:
                wider = self._matches
            if not wider[FEW:].exists():
                # Of an item that is open to them, an empty list answers that too.
                expose(member=member, item_ids=visible(member, wider).values_list("pk", flat=True))
            return replace(parted, withheld=_concealed(member, wider), exact=False)
        items = self._matches
        if not self.search:
            return Found(items, items.none())
        telling = self._candidates.in_id & containing(self.search, "key") & ~containing(self.search, *TEXTS)
        if self.dimension.project.every_experiment.exists():
            # A list is in the order of import, which would tell whose answer is whose.
            telling |= Q(experiment__isnull=False) & self._searched
        # Whatever is telling matches the search, so the text of other items need not be read again.
        withheld = self._filtered if self._few_matches is None else items
        return Found(items.filter(~(telling & concealed_from(member))), _concealed(member, withheld.filter(telling)))

    def count_withheld(self, member: Member, findable: Found) -> int:
        """The number that a hidden order leaves out. Without a filter that may be most of a project."""
        if self.search or self.filters or member.alone:
            return findable.withheld.count()
        count = concealed_in_project(member)
        return findable.withheld.count() if count is None else count


def _rarity(labels: QuerySet[Label]) -> float:
    """A guess: the later it was that a few hundred such labels had been given, the fewer there are."""
    return next(iter(labels.order_by("pk").values_list("pk", flat=True)[FEW_LABELS : FEW_LABELS + 1]), math.inf)


def _concealed(member: Member, items: Items, *, verdicts: bool = True) -> Items:
    is_concealed = _tested_last(concealed_from(member, verdicts=verdicts))
    return items.filter(may_be_concealed(member, verdicts=verdicts), is_concealed)


def _tested_last(test: Q) -> Case:
    """SQLite tries each test as soon as it can. This one reads the item's state, so cheaper tests of that go first."""
    return Case(When(Q(label_count__gte=0) & test, then=True), default=False)
