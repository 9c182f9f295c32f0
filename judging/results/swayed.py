"""Gold that people gave, or changed, when they could see what a judge had said of the item.

Such an answer leans toward the verdict. Where an answer without that sight is on record, it stands for the item's
original gold. Where none is, the item has no original gold at all.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q

from judging.models import Call
from labeller.db.batches import batches
from labeller.db.together import shared
from labeller.gold import of_dimension
from labeller.models import Exposure, GoldEntry, Import, Label, Ruling, Source
from labeller.models.projects import Dimension
from labeller.scale import FAILED, NOT_APPLICABLE


class Sway(NamedTuple):
    """From `at` on, a verdict may have shaped this item's gold.

    `gold_before` is what people said without one, and is empty if they said nothing. `differing_judges` are the
    primary keys of the judges that had said otherwise.
    """

    item_id: int
    gold_before: str
    at: datetime
    differing_judges: frozenset[int]


class _PersonsAnswer(NamedTuple):
    annotator_id: int
    value: str
    at: datetime
    swayed: bool
    was_a_score: bool


class _FirstRuling(NamedTuple):
    """A ruling that gave gold to an item without any, and the label that its adjudicator gave before the reveal."""

    at: datetime
    label: str | None
    blind: bool | None


class _PastGold(NamedTuple):
    value: str
    source: str
    version: int
    at: datetime


class _Verdict(NamedTuple):
    judge_id: int
    outcome: str
    at: datetime


@shared
def swayed_gold(dimension: Dimension, gold_version: int | None = None) -> frozenset[int]:
    """The items whose gold rests only on answers that were given in sight of a judge's verdict.

    They have no original gold to go back to, so they may count against a judge or a rate, but never for one.
    """
    first_given = {sway.item_id for sway in sways(dimension, gold_version) if not sway.gold_before}
    return frozenset(first_given | _imported_as_swayed(dimension))


@shared
def sways(dimension: Dimension, gold_version: int | None) -> list[Sway]:
    """Each item whose gold, as of this version, people gave or changed in sight of a verdict."""
    rulings = _first_rulings(dimension) if has_rulings(dimension) else {}
    labels = Label.objects.heeded().filter(_in_sight_of_a_verdict(), annotator__project=dimension.project_id)
    item_ids = {*labels.filter(dimension=dimension).values_list("item", flat=True), *rulings}
    overlap, result = dimension.project.overlap, []
    for batch in batches(sorted(item_ids)):
        answers, verdicts = _answers(dimension, batch), _verdicts(dimension, batch)
        for item_id, entries in _entries(dimension, batch, gold_version).items():
            if sway := _sway(item_id, answers[item_id], rulings.get(item_id), entries, verdicts[item_id], overlap):
                result.append(sway)
    return result


def _sway(
    item_id: int,
    answers: list[_PersonsAnswer],
    ruling: _FirstRuling | None,
    entries: list[_PastGold],
    verdicts: list[_Verdict],
    overlap: int,
) -> Sway | None:
    moments = [answer.at for answer in _new_and_swayed(answers)]
    if ruling:
        moments.append(ruling.at)
    standing = entries[-1]
    if not moments or standing.at < min(moments) or standing.source == Source.IMPORTED:
        return None
    at = min(moments)
    earlier = [entry.value for entry in entries if entry.at < at]
    if earlier and earlier[-1]:
        before = earlier[-1]
    elif not standing.value:
        return None
    elif _lacks_unswayed_labels(answers, overlap):
        before = ""
    elif ruling and ruling.blind and ruling.label and ruling.label != NOT_APPLICABLE:
        before = ruling.label
    else:
        before = _commonest_unswayed(answers)
    # Another tool showed its verdicts before they came here.
    if not any(answer.swayed and answer.was_a_score for answer in answers):
        verdicts = [verdict for verdict in verdicts if verdict.at < standing.at]
    differing = {verdict.judge_id for verdict in verdicts if verdict.outcome != before}
    return Sway(item_id, before, at, frozenset(differing))


def _new_and_swayed(answers: Iterable[_PersonsAnswer]) -> Iterator[_PersonsAnswer]:
    """The swayed answers, without those that only repeat their author's own, as editing a note does."""
    last: dict[int, str] = {}
    for answer in answers:
        if answer.swayed and answer.value != last.get(answer.annotator_id):
            yield answer
        last[answer.annotator_id] = answer.value


def _lacks_unswayed_labels(answers: list[_PersonsAnswer], overlap: int) -> bool:
    """Whether a swayed label filled one of the item's places, so that it never had its overlap of blind ones.

    A colleague's label alone will not do: their slip would have been a conflict, and judges often make the same slip.
    """
    unswayed = {answer.annotator_id for answer in answers if not answer.swayed}
    return len(unswayed) < overlap and any(answer.annotator_id not in unswayed for answer in answers)


def _commonest_unswayed(answers: Iterable[_PersonsAnswer]) -> str:
    """The label that most people last gave without sight of a verdict, the earliest on a tie. Empty if none did."""
    last = {answer.annotator_id: answer.value for answer in answers if not answer.swayed}
    counts = Counter(value for value in last.values() if value != NOT_APPLICABLE)
    return max(counts, key=counts.__getitem__, default="")


def _judged_before(item: str, dimension: str) -> Exists:
    calls = Call.objects.filter(item=OuterRef(item), dimension=OuterRef(dimension), state=Call.State.DONE)
    return Exists(calls.filter(run__created_at__lt=OuterRef("created_at")).exclude(outcome=FAILED))


def _in_sight_of_a_verdict() -> Q:
    """On labels: a judge had been run on the item, and the item was open to its author with its verdicts.

    A label without an order came from a tag or a file, and was not given here. Of those, one that was a score in
    another tool is not blind only if an evaluator's verdict was there to be seen.
    """
    exposures = Exposure.objects.filter(
        annotator=OuterRef("annotator"), item=OuterRef("item"), created_at__lte=OuterRef("created_at")
    ).exclude(how=Exposure.How.BROWSE)
    given_here = ~Q(order="") & Q(Exists(exposures)) & Q(_judged_before("item", "dimension"))
    return Q(blind=False) & (given_here | Q(_was_a_score()))


def _was_a_score() -> Exists:
    return Exists(Import.objects.filter(pk=OuterRef("source_import"), of_scores=True))


@shared
def has_rulings(dimension: Dimension) -> bool:
    """It spares building the queries on rulings, which takes longer than answering them."""
    return Ruling.objects.filter(case__project=dimension.project_id, case__dimension=dimension).exists()


def _first_rulings(dimension: Dimension) -> dict[int, _FirstRuling]:
    """Those made after a judge was run on the item, since the reveal then showed its verdict."""
    rulings = Ruling.objects.filter(
        _judged_before("case__item", "case__dimension"),
        case__project=dimension.project_id,
        case__dimension=dimension,
        gold_before="",
        outcome=Ruling.Outcome.CORRECTED,
    )
    rows = rulings.order_by("-pk").values_list(
        "case__item", "created_at", "case__blind_label__value", "case__blind_label__blind"
    )
    return {item_id: _FirstRuling(at, label, blind) for item_id, at, label, blind in rows}


def _answers(dimension: Dimension, item_ids: list[int]) -> dict[int, list[_PersonsAnswer]]:
    labels = Label.objects.heeded().filter(item__in=item_ids, dimension=dimension)
    rows = labels.annotate(swayed=_in_sight_of_a_verdict(), was_a_score=_was_a_score()).order_by("pk")
    answers = defaultdict(list)
    for item_id, *columns in rows.values_list("item", "annotator", "value", "created_at", "swayed", "was_a_score"):
        answers[item_id].append(_PersonsAnswer(*columns))
    return answers


def _entries(dimension: Dimension, item_ids: list[int], gold_version: int | None) -> dict[int, list[_PastGold]]:
    rows = of_dimension(GoldEntry.objects.filter(item__in=item_ids), dimension.pk).order_by("pk")
    entries = defaultdict(list)
    for item_id, *columns in rows.values_list("item", "value", "source", "version", "created_at"):
        entry = _PastGold._make(columns)
        if gold_version is None or entry.version <= gold_version:
            entries[item_id].append(entry)
    return entries


def _verdicts(dimension: Dimension, item_ids: list[int]) -> dict[int, list[_Verdict]]:
    calls = Call.objects.filter(item__in=item_ids, dimension=dimension, state=Call.State.DONE).exclude(outcome=FAILED)
    verdicts = defaultdict(list)
    for item_id, *columns in calls.values_list("item", "run__version__judge", "outcome", "run__created_at"):
        verdicts[item_id].append(_Verdict._make(columns))
    return verdicts


def _imported_as_swayed(dimension: Dimension) -> set[int]:
    """An export marks swayed gold by giving it as its own original, which gold that was corrected never is."""
    entries = of_dimension(GoldEntry.objects.filter(item=OuterRef("item")), dimension.pk)
    changed = Exists(entries.exclude(value=OuterRef("original_gold")).exclude(value=""))
    marked = dimension.states.exclude(original_gold="").exclude(gold="").filter(~changed)
    return set(marked.values_list("item", flat=True))
