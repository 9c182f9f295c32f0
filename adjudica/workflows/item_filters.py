"""Choosing items by a query string, the same for the items page, the API and exports."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from django.db.models import Exists, OuterRef, Q, QuerySet

from adjudica.workflows.filtered_items import Filter, FilteredItems
from labeller import gold
from labeller.agreement.differing import missed_by, rests_on
from labeller.agreement.ratings import conflicts_among, counted_labels, labels_not_blind, people_of
from labeller.db.batches import among
from labeller.db.searching import MAX_SEARCH_LENGTH
from labeller.errors import InvalidInput
from labeller.experiments.names import find_experiment
from labeller.fields import storable
from labeller.items import slices
from labeller.items.choosing import pick
from labeller.items.splits import HOLDOUT
from labeller.models import ItemState, Label, Member, Round, Skip, Source, Tag
from labeller.models.projects import Dimension
from labeller.projects.members import annotator_named
from labeller.text.record_numbers import import_span

Query = Mapping[str, str]
STATES = {**dict(ItemState.State.choices), "unresolved": "Conflict without gold", "excluded": "Excluded"}
SOURCES = {"any": "Has gold", "none": "No gold", **{source: f"Gold: {source}" for source in Source.values}}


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


def _of_state(name: str, phrase: str, state: Q, test: Q | None = None) -> Filter:
    """The items that have a stored state which passes a test, and that pass any further `test`."""
    return Filter((name,), phrase, test or Q(), state=state, labelled=True)


def _of_state_or_none(name: str, phrase: str, state: Q) -> Filter:
    """The same where an untouched item passes too."""
    return Filter((name,), phrase, state, state=state)


def _by_gold(dimension: Dimension, query: Query) -> Iterator[Filter]:
    if text := query.get("gold"):
        label = _label(dimension, text)
        yield _of_state("gold", f"Gold is {label}", Q(gold=label))
    if source := query.get("source"):
        phrase = one_of(SOURCES, "source", source)
        if source == "none":
            yield _of_state_or_none("source", phrase, Q(gold=""))
        else:
            yield _of_state("source", phrase, ~Q(gold="") if source == "any" else Q(gold_source=source))


def _by_state(dimension: Dimension, query: Query) -> Iterator[Filter]:
    if state := query.get("state"):
        phrase, excluded = one_of(STATES, "state", state), Q(gold_source=Source.EXCLUDED)
        if state in ("conflict", "unresolved"):
            open_or_split = Q(state=ItemState.State.CONFLICT) | Q(state=ItemState.State.WAITING, label_count__gt=1)
            unsettled = gold.UNSETTLED if state == "unresolved" else Q()
            yield _of_state("state", phrase, open_or_split, gold.in_conflict(dimension) & unsettled)
        elif state == ItemState.State.WAITING:
            yield _of_state_or_none("state", phrase, Q(state=state) & ~excluded)
        else:
            yield _of_state("state", phrase, excluded if state == "excluded" else Q(state=state))
    if name := query.get("tag"):
        tags = Tag.objects.standing().filter(mode__project=dimension.project, mode__name=name)
        yield Filter(("tag",), f"Tagged {name}", Q(pk__in=tags.values("item")))
    if query.get("flagged"):
        flags = Skip.objects.filter(assignment__annotator__project=dimension.project, flagged=True)
        yield Filter(("flagged",), "Flagged", Q(pk__in=flags.values("assignment__item")))


def _by_hidden_value(dimension: Dimension, query: Query) -> Iterator[Filter]:
    for name, column in (("id", "key"), ("defect", "defect"), ("split", "split")):
        if value := query.get(name):
            test = Q((column, storable(value) if name == "split" else value))
            indexed = name == "id" or (name, value) == ("split", HOLDOUT)
            yield Filter((name,), f"{name.capitalize()}: {value}", test, costly=True, scans=not indexed)
    if model := query.get("model"):
        yield Filter(("model",), f"Model: {model}", slices.of_model(model), costly=True, scans=True)
    column, value = query.get("column", ""), query.get("value", "")
    if column and value:
        test = slices.of_typed_column(dimension.project, column, value)
        yield Filter(("column", "value"), f"{column}: {value}", test, costly=True, scans=True)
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


def _has(
    names: tuple[str, ...], phrase: str, counted: QuerySet[Label], dimension: Dimension, **fields: object
) -> Filter:
    """The items that have such a label. Any label of the kind is quick to find, and only those items are looked at."""
    given = Label.objects.filter(dimension=dimension, annotator__project=dimension.project_id, **fields)
    test = Q(label_count__gt=0) & Q(Exists(counted.filter(item=OuterRef("pk"), **fields)))
    return Filter(names, phrase, test, labels=counted, labelled=True, given=given)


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
    has = partial(_has, counted=counted, dimension=dimension)
    if round:
        yield has(("round",), f"Labelled in round {round.number}", round=round)
    if query.get("compared"):
        test = Q(Exists(counted.filter(item=OuterRef("pk"))[1:]))
        yield replace(
            _of_state("compared", "Labelled blind by two or more", Q(label_count__gt=0), test), labels=counted
        )
    for who, what in (("annotator", "label"), ("other", "other_label")):
        name, text = query.get(who), query.get(what)
        if name and text:
            label = _label(dimension, text)
            annotator = annotator_named(dimension.project, name)
            yield replace(has((who, what), f"{name} said {label}", annotator=annotator, value=label), costly=True)
        elif name:
            annotator = annotator_named(dimension.project, name)
            names, phrase = (who,), f"Labelled by {name}"
            if annotator.set_aside:
                labels = annotator.labels.annotations().filter(dimension=dimension)
                yield Filter(names, phrase, Q(pk__in=labels.values("item")))
            else:
                yield replace(has(names, phrase, annotator=annotator), labels=None)
        elif text:
            label = _label(dimension, text)
            yield has((what,), f"Someone said {label}", value=label)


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
