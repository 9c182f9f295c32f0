"""Choosing items by a query string, the same for the items page, the API and exports."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, When
from django.utils.functional import cached_property

from labeller import gold
from labeller.agreement.differing import missed_by, rests_on
from labeller.agreement.ratings import conflicts_among, counted_labels, labels_not_blind, people_of
from labeller.db.batches import among
from labeller.db.searching import MAX_SEARCH_LENGTH, containing
from labeller.db.text_index import TEXTS, Candidates, candidates_for
from labeller.errors import InvalidInput
from labeller.experiments.names import find_experiment
from labeller.fields import storable
from labeller.items import slices
from labeller.items.choosing import pick
from labeller.items.exposure import (
    concealed,
    concealed_from,
    expose,
    may_be_concealed,
    may_be_visible,
    visible,
)
from labeller.models import Item, ItemState, Label, Member, Round, Skip, Source, Tag
from labeller.models.items import Items
from labeller.models.projects import Dimension
from labeller.projects.members import annotator_named
from labeller.text.record_numbers import import_span

Query = Mapping[str, str]
FEW = 4
# Up to this many matches of a search, or of a costly filter, are named by primary key in the queries that follow.
FEW_FOUND, FEW_PASSING = 2000, 10_000
STATES = {**dict(ItemState.State.choices), "unresolved": "Conflict without gold", "excluded": "Excluded"}
SOURCES = {"any": "Has gold", "none": "No gold", **{source: f"Gold: {source}" for source in Source.values}}


@dataclass(frozen=True)
class Filter:
    """`names` are its parameters. It is `hidden` if passing it tells something that an annotator may not know.

    `labels` are those that it reads, where they may not be each person's newest. It is `labelled` if it starts
    from the items that have labels or gold, and `costly` if it may read a great many rows to find a few.
    """

    names: tuple[str, ...]
    phrase: str
    test: Q
    hidden: bool = True
    labels: QuerySet[Label] | None = None
    labelled: bool = False
    costly: bool = False


@dataclass(frozen=True)
class Found:
    """What one member may be told of a query's items.

    `listed` may hold concealed items, of which only the text can be shown. `withheld` are concealed items that
    can be counted and revealed, but not listed. They match the query if `exact`, and otherwise only the part
    that singles items out.
    """

    listed: Items
    withheld: Items
    exact: bool = True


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
        return self._scope.filter(*(item_filter.test for item_filter in self.filters))

    @property
    def _asks_for_answers(self) -> bool:
        """The answers of experiments are left out, unless a search, an id or an experiment's name asks for them."""
        return bool(self.search) or any(item_filter.names[0] in ("id", "experiment") for item_filter in self.filters)

    @property
    def _scope(self) -> Items:
        return self.dimension.items if self._asks_for_answers else self.dimension.regular_items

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
        most = FEW_FOUND if self.search else FEW_PASSING
        item_ids = list(self.items.values_list("pk", flat=True)[: most + 1])
        if len(item_ids) > most:
            return None
        return Item.objects.on(self.dimension).filter(among(item_ids))

    def _parted(self, member: Member, *, verdicts: bool = True) -> Found:
        """The matches that are visible, and those that are concealed."""
        if (few := self._few_matches) is not None:
            return Found(visible(member, few, verdicts=verdicts), concealed(member, few, verdicts=verdicts))
        listed = self.items
        if not any(item_filter.labelled for item_filter in self.filters):
            listed = listed.filter(may_be_visible(member, verdicts=verdicts))
        listed = listed.filter(_tested_last(~concealed_from(member, verdicts=verdicts)))
        return Found(listed, _concealed(member, self.items, verdicts=verdicts))

    def found_by(self, member: Member, *, hidden_order: bool = False) -> Found:
        items = self.items if self._few_matches is None else self._few_matches
        if member.alone and not self.tells_verdicts:
            if not self._asks_for_answers:
                return Found(items, items.none())
            parted = self._parted(member, verdicts=False)
            if self.search and self.filters:
                # With one answer singled out, even a count would answer "is it this experiment's?".
                searched = _concealed(member, self._scope.filter(self._searched), verdicts=False)
                return Found(parted.listed, searched, not searched.exists())
            return parted
        if hidden_order or any(item_filter.hidden for item_filter in self.filters):
            parted = self._parted(member)
            singling = [item_filter.test for item_filter in self.filters if self._singles_out(item_filter)]
            if not self.search and len(singling) in (0, len(self.filters)):
                return parted
            # With one item singled out, even a count would answer "is its gold A?".
            wider = self._scope.filter(self._searched if self.search else Q(*singling))
            if not self.filters:
                wider = items
            if not wider[FEW:].exists():
                # Of an item that is open to them, an empty list answers that too.
                expose(member=member, item_ids=visible(member, wider).values_list("pk", flat=True))
            return Found(parted.listed, _concealed(member, wider), False)
        if not self.search:
            return Found(items, items.none())
        telling = self._candidates.in_id & containing(self.search, "key") & ~containing(self.search, *TEXTS)
        if self.dimension.project.every_experiment.exists():
            # A list is in the order of import, which would tell whose answer is whose.
            telling |= Q(experiment__isnull=False) & self._searched
        # Whatever is telling matches the search, so the text of other items need not be read again.
        withheld = self._filtered if self._few_matches is None else items
        return Found(items.filter(~(telling & concealed_from(member))), _concealed(member, withheld.filter(telling)))


def _concealed(member: Member, items: Items, *, verdicts: bool = True) -> Items:
    is_concealed = _tested_last(concealed_from(member, verdicts=verdicts))
    return items.filter(may_be_concealed(member, verdicts=verdicts), is_concealed)


def _tested_last(test: Q) -> Case:
    """SQLite tries each test as soon as it can. This one reads the item's state, so cheaper tests of that go first."""
    return Case(When(Q(label_count__gte=0) & test, then=True), default=False)


def queue_items(*, member: Member, dimension: Dimension, query: Query) -> int:
    """Put a list's unlabelled items first in the queue, concealed ones too wherever their number may be told."""
    selection = choose_items(dimension, query)
    if not (selection.filters or selection.search):
        raise InvalidInput(
            "Give a filter or a search. Without one, the queue has these items already.", code="no_filter"
        )
    findable = selection.found_by(member)
    # Only a diff's sample puts an experiment's answers in the queue.
    items = (selection.items if findable.exact else findable.listed).filter(experiment=None)
    return pick(dimension.project, list(items.values_list("pk", flat=True)))


def choose_items(dimension: Dimension, query: Query) -> FilteredItems:
    """Unknown parameters are ignored. A value that cannot be right is a InvalidInput."""
    search = query.get("q", "").strip()
    if len(search) > MAX_SEARCH_LENGTH:
        raise InvalidInput(f"A search holds {MAX_SEARCH_LENGTH} characters at most, and this one has {len(search):,}.")
    kinds = (_by_gold, _by_state, _by_hidden_value, _by_origin, _by_labels, _by_outlier, _by_run)
    return FilteredItems(dimension, search, [item_filter for kind in kinds for item_filter in kind(dimension, query)])


def one_of(options: Mapping[str, str], name: str, value: str) -> str:
    if value not in options:
        raise InvalidInput(f"{name} cannot be {value!r}. Choose from: {', '.join(options)}.")
    return options[value]


def _label(dimension: Dimension, text: str) -> str:
    if dimension.checklist:
        raise InvalidInput(
            "A checklist has an answer for each criterion, and no one label to filter by.", code="no_label_to_filter"
        )
    label = dimension.scale.read(text)
    if label is None:
        raise InvalidInput(f"{text!r} is not one of this project's labels: {', '.join(dimension.labels)}.")
    return label


def with_state(dimension: Dimension, test: Q) -> Q:
    """The items whose stored state passes a test. Going by the states spares a look at every untouched item."""
    return Q(pk__in=dimension.states.filter(test).values("item"))


def _by_gold(dimension: Dimension, query: Query) -> Iterator[Filter]:
    if text := query.get("gold"):
        label = _label(dimension, text)
        yield Filter(("gold",), f"Gold is {label}", with_state(dimension, Q(gold=label)), labelled=True)
    if source := query.get("source"):
        tests = {"any": with_state(dimension, ~Q(gold="")), "none": Q(gold="")}
        test = tests.get(source, with_state(dimension, Q(gold_source=source)))
        yield Filter(("source",), one_of(SOURCES, "source", source), test, labelled=source != "none")


def _by_state(dimension: Dimension, query: Query) -> Iterator[Filter]:
    if state := query.get("state"):
        excluded = Q(gold_source=Source.EXCLUDED)
        open_or_split = Q(state=ItemState.State.CONFLICT) | Q(state=ItemState.State.WAITING, label_count__gt=1)
        conflict = with_state(dimension, open_or_split) & gold.in_conflict(dimension)
        tests = {
            "waiting": Q(state=state) & ~excluded,
            "conflict": conflict,
            "unresolved": conflict & gold.UNSETTLED,
            "excluded": with_state(dimension, excluded),
        }
        test = tests.get(state, with_state(dimension, Q(state=state)))
        yield Filter(("state",), one_of(STATES, "state", state), test, labelled=state != "waiting")
    if name := query.get("tag"):
        tags = Tag.objects.standing().filter(mode__project=dimension.project, mode__name=name)
        yield Filter(("tag",), f"Tagged {name}", Q(pk__in=tags.values("item")))
    if query.get("flagged"):
        flags = Skip.objects.filter(assignment__annotator__project=dimension.project, flagged=True)
        yield Filter(("flagged",), "Flagged", Q(pk__in=flags.values("assignment__item")))


def _by_hidden_value(dimension: Dimension, query: Query) -> Iterator[Filter]:
    for name, field in (("id", "key"), ("defect", "defect"), ("split", "split")):
        if value := query.get(name):
            test = Q((field, storable(value) if name == "split" else value))
            yield Filter((name,), f"{name.capitalize()}: {value}", test, costly=True)
    if model := query.get("model"):
        yield Filter(("model",), f"Model: {model}", slices.of_model(model), costly=True)
    column, value = query.get("column", ""), query.get("value", "")
    if column and value:
        test = slices.of_typed_column(dimension.project, column, value)
        yield Filter(("column", "value"), f"{column}: {value}", test, costly=True)
    elif column or value:
        raise InvalidInput("To filter by a metadata column, give both its name and a value.")
    if band := query.get("band"):
        yield Filter(
            ("band",),
            f"{slices.length_title(dimension.project)}: {band}",
            slices.of_length(dimension.project, band),
            hidden=False,
        )


def _by_origin(dimension: Dimension, query: Query) -> Iterator[Filter]:
    if name := query.get("experiment"):
        experiment = find_experiment(dimension.project, name)
        yield Filter(("experiment",), f"Experiment: {experiment.name}", Q(experiment=experiment))
    if span := import_span(query.get("import", "")):
        yield Filter(("import",), f"Imports {span[0]} to {span[1]}", Q(source_import__id__range=span))
    elif number := query.get("import"):
        titles = {str(pk): f"Import {pk}" for pk in dimension.project.imports.values_list("pk", flat=True)}
        yield Filter(("import",), one_of(titles, "import", number), Q(source_import=number))
    if number := query.get("sample"):
        titles = {str(pk): f"Random sample {pk}" for pk in dimension.project.samples.values_list("pk", flat=True)}
        phrase = one_of(titles, "sample", number)
        yield Filter(("sample",), phrase, among(dimension.project.samples.get(pk=number).item_ids), hidden=False)


def _round(dimension: Dimension, text: str) -> Round:
    rounds = {
        str(round_.number): round_ for round_ in dimension.rounds.filter(kind=Round.Kind.ANNOTATION).order_by("number")
    }
    one_of(dict.fromkeys(rounds, ""), "round", text)
    return rounds[text]


def _has(counted: QuerySet[Label], dimension: Dimension, **fields: object) -> Q:
    """The items that have such a label. Any label of the kind is quick to find, and only those items are looked at."""
    given = Label.objects.filter(dimension=dimension, annotator__project=dimension.project_id, **fields)
    counts = Exists(counted.filter(item=OuterRef("pk"), **fields))
    return Q(pk__in=given.values("item"), label_count__gt=0) & Q(counts)


def _by_labels(dimension: Dimension, query: Query) -> Iterator[Filter]:
    """These read the labels that count for agreement, so that each list matches the count that links to it."""
    if query.get("not_blind"):
        test = Q(pk__in=labels_not_blind(dimension).values("item"))
        yield Filter(("not_blind",), "Has a label that was not blind", test)
    if query.get("blind_conflict"):
        test = among(conflicts_among(dimension, people_of(dimension).ratings))
        yield Filter(
            ("blind_conflict",), "The labels behind the ceiling conflict", test, labels=counted_labels(dimension)
        )
    if not any(query.get(name) for name in ("round", "compared", "annotator", "label", "other", "other_label")):
        return
    round = _round(dimension, query["round"]) if query.get("round") else None
    counted = counted_labels(dimension, round=round)
    by_labels = partial(Filter, labels=counted, labelled=True)
    if round:
        yield by_labels(("round",), f"Labelled in round {round.number}", _has(counted, dimension, round=round))
    if query.get("compared"):
        test = with_state(dimension, Q(label_count__gt=0)) & Q(Exists(counted.filter(item=OuterRef("pk"))[1:]))
        yield by_labels(("compared",), "Labelled blind by two or more", test)
    for who, what in (("annotator", "label"), ("other", "other_label")):
        name, text = query.get(who), query.get(what)
        if name and text:
            label = _label(dimension, text)
            test = _has(counted, dimension, annotator=annotator_named(dimension.project, name), value=label)
            yield by_labels((who, what), f"{name} said {label}", test, costly=True)
        elif name:
            annotator = annotator_named(dimension.project, name)
            any_label = (
                Q(pk__in=annotator.labels.annotations().filter(dimension=dimension).values("item"))
                if annotator.set_aside
                else _has(counted, dimension, annotator=annotator)
            )
            yield by_labels((who,), f"Labelled by {name}", any_label, labels=None)
        elif text:
            label = _label(dimension, text)
            yield by_labels((what,), f"Someone said {label}", _has(counted, dimension, value=label))


def _by_outlier(dimension: Dimension, query: Query) -> Iterator[Filter]:
    if name := query.get("missed_by"):
        missed = among(missed_by(annotator_named(dimension.project, name), dimension))
        yield Filter(("missed_by",), f"{name} differed from the others", missed)
    if name := query.get("rests_on"):
        yield Filter(
            ("rests_on",), f"Gold rests on {name}", rests_on(annotator_named(dimension.project, name), dimension)
        )


def _by_run(dimension: Dimension, query: Query) -> Iterator[Filter]:
    if query.get("run"):
        from judging.selection import CHOICES, select

        if selection := select(dimension, query):
            mark = " (a simulated judge)" if selection.outcomes.run.version.simulated else ""
            yield Filter(("run", "gold_version", *CHOICES), selection.description + mark, selection.filter)
