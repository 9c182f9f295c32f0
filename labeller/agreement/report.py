"""The agreement report: how well people agree, and what that means. The page, the terminal and JSON all show this."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from labeller import gold
from labeller.agreement.differing import PersonCompared, compare_people
from labeller.agreement.marks import AgreementOnWhere, people_on_where
from labeller.agreement.ratings import (
    People,
    ceiling_with_set_aside,
    conflicts_among,
    counted_answers,
    labels_not_blind,
    people_of,
)
from labeller.content.checklists import MET
from labeller.models import Annotator, Label
from labeller.models.projects import Dimension
from labeller.scale import NOT_APPLICABLE, Scale
from labeller.text.wording import counted, decimal, interval, percent
from metrics.figure import Figure
from metrics.sampling.samples import labels_needed, sample_warnings

if TYPE_CHECKING:
    from metrics.kappa import Table

HIGH_AGREEMENT, LOW_KAPPA, DOMINANT = 0.8, 0.6, 0.75
# The least kappa that earns each verdict, and what to do next.
VERDICTS = (
    (0.8, "agree very well", "Their gold is a sound test for a judge."),
    (0.6, "agree well", "That is enough to measure a judge against."),
    (0.4, "agree only moderately", "Read the conflicts and sharpen the rubric before you rely on a judge's score."),
    (-1.0, "agree poorly", "Until the rubric is clearer, a judge's score against their gold will say little."),
)
RUBRIC_ADVICE = [advice for least, _, advice in VERDICTS if least < LOW_KAPPA]
# An interval wider than this spans several verdicts.
TOO_WIDE = 0.5
TARGET_WIDTH = 0.2


@dataclass(frozen=True)
class Pair:
    """Two annotators' agreement. The first one's labels are the rows of `table`."""

    annotators: tuple[Annotator, Annotator]
    kappa: Figure
    agreement: Figure
    table: Table


@dataclass(frozen=True)
class AgreementReport:
    """`pairs` may hold only some of the `pair_count` pairs: those who share the most items."""

    dimension: Dimension
    labels: tuple[str, ...]
    checklist: bool
    annotators: list[Annotator]
    set_aside: list[str]
    differing: list[str]
    ceiling: Figure
    ceiling_with_set_aside: Figure | None
    agreement: Figure
    alpha: Figure
    fleiss: Figure
    ac1: Figure
    pairs: list[Pair]
    pair_count: int
    sentence: str
    explanation: str
    warnings: list[str]
    items_needed: int
    conflicts: int
    unresolved: int
    not_blind: int
    not_applicable: int

    @property
    def simulated(self) -> list[str]:
        return [annotator.name for annotator in self.annotators if annotator.simulated]

    @cached_property
    def _on_where(self) -> AgreementOnWhere:
        """It is worked out on demand, since it takes the text of every item that two people marked."""
        return people_on_where(self.dimension)

    @property
    def marks(self) -> Figure:
        return self._on_where.overall

    @property
    def marks_by_type(self) -> dict[str, Figure]:
        return self._on_where.by_type

    @property
    def mark_types(self) -> list[tuple[str, Figure]]:
        """For a template, where a type that is named "items" would hide the method."""
        return list(self.marks_by_type.items())

    @property
    def advice(self) -> str:
        if not self.items_needed:
            return ""
        more = counted(self.items_needed, "more item")
        return f"About {more} labelled by two people would narrow the ceiling to ±{decimal(TARGET_WIDTH / 2)}."

    def as_json(self) -> dict[str, Any]:
        figures = ("ceiling", "alpha", "agreement", "fleiss", "ac1", "marks")
        words = ("explanation", "warnings", "labels")
        counts = ("items_needed", "conflicts", "unresolved", "not_blind", "not_applicable")
        pairs = [
            {
                "annotators": [annotator.name for annotator in pair.annotators],
                "kappa": pair.kappa.as_dict(),
                "agreement": pair.agreement.as_dict(),
                "table": pair.table,
            }
            for pair in self.pairs
        ]
        return {
            **{name: getattr(self, name).as_dict() for name in figures},
            "marks_by_type": {name: figure.as_dict() for name, figure in self.marks_by_type.items()},
            "pairs": pairs,
            "summary": self.sentence,
            "simulated_annotators": self.simulated,
            "set_aside_annotators": self.set_aside,
            "differing_annotators": self.differing,
            "ceiling_with_set_aside": self.ceiling_with_set_aside and self.ceiling_with_set_aside.as_dict(),
            **{name: getattr(self, name) for name in counts + words},
        }


def agreement_report(dimension: Dimension, *, most_pairs: int | None = None) -> AgreementReport:
    from metrics.people.panel import fleiss_kappa, gwet_ac1, krippendorff_alpha
    from metrics.people.raters import pair_agreements, raw_agreement

    people = people_of(dimension)
    ratings, ceiling = people.ratings, people.ceiling.figure
    raw, counts = raw_agreement(ratings), _items_by_label(people)
    compared = compare_people(dimension)
    pairs = [
        Pair(
            (people.annotators[pair.annotators[0]], people.annotators[pair.annotators[1]]),
            pair.kappa,
            pair.agreement,
            pair.table,
        )
        for pair in pair_agreements(ratings, limit=most_pairs)
    ]
    return AgreementReport(
        dimension=dimension,
        labels=dimension.scale.labels,
        checklist=dimension.checklist,
        annotators=list(people.annotators.values()),
        set_aside=list(
            dimension.project.annotators.filter(set_aside=True).order_by("pk").values_list("name", flat=True)
        ),
        differing=[person.annotator.name for person in compared if person.flagged],
        ceiling=ceiling,
        ceiling_with_set_aside=ceiling_with_set_aside(dimension),
        agreement=raw,
        alpha=krippendorff_alpha(ratings),
        fleiss=fleiss_kappa(ratings),
        ac1=gwet_ac1(ratings),
        pairs=pairs,
        pair_count=people.ceiling.pairs,
        sentence=_sentence(people, raw, compared),
        explanation=_explanation(dimension, ceiling, raw, counts),
        warnings=_warnings(dimension, people, counts),
        items_needed=max(0, (labels_needed(ceiling, TARGET_WIDTH) or 0) - ceiling.n),
        conflicts=len(conflicts_among(dimension, ratings)),
        unresolved=len(gold.unresolved_splits(dimension)),
        not_blind=labels_not_blind(dimension).count(),
        not_applicable=_not_applicable(dimension),
    )


def _not_applicable(dimension: Dimension) -> int:
    """Finding the answers that count is slow, and most dimensions have none of these."""
    labels = Label.objects.filter(dimension=dimension, value=NOT_APPLICABLE)
    return counted_answers(dimension).filter(pk__in=labels.values("pk")).count() if labels.exists() else 0


def _items_by_label(people: People) -> list[float]:
    """How the compared items divide between the labels. An item is shared out among the labels that it was given."""
    import numpy as np

    from metrics.checklists.values import value_of

    ratings = people.ratings
    on_item = ratings.labels_on[ratings.item]
    if ratings.checklists:
        met = np.array([value_of(code).count(MET) / len(value_of(code)) for code in ratings.code.tolist()])
        return [float(share @ ((on_item > 1) / on_item)) for share in (met, 1 - met)]
    return [float(count) for count in np.bincount(ratings.code, (on_item > 1) / on_item, ratings.scale.size)]


def _sentence(people: People, raw: Figure, compared: list[PersonCompared]) -> str:
    """How well people agree, and whether the rubric or a person is what to look at."""
    finding, advice = _verdict(people.ceiling.figure, raw, scale=people.basis.dimension.scale)
    if outliers := [person.annotator for person in compared if person.flagged]:
        advice = _advice_on_outliers(people, outliers)
    elif advice in RUBRIC_ADVICE and compared and all(person.could_be_flagged for person in compared):
        advice = f"No one person stands out as the cause. {advice}"
    return f"{finding} {advice}".strip()


def _advice_on_outliers(people: People, outliers: list[Annotator]) -> str:
    import numpy as np

    from metrics.people.raters import ceiling

    ratings = people.ratings
    is_outlier = np.isin(ratings.annotator_ids, [annotator.pk for annotator in outliers])
    rest = ceiling(ratings.where(~is_outlier[ratings.annotator])).figure
    names = " and ".join(annotator.name for annotator in outliers)
    differ = f"{names} {'differs' if len(outliers) == 1 else 'differ'} from the others"
    if rest.value is None:
        return f"{differ}, so read their labels before you rely on this figure or change the rubric."
    if round(rest.value, 2) >= LOW_KAPPA:
        return f"{differ}, whose kappa is {decimal(rest.value)} without them. Look at their labels first."
    return f"{differ}, but kappa is only {decimal(rest.value)} without them, so the rubric needs work too."


def _verdict(ceiling: Figure, raw: Figure, *, scale: Scale) -> tuple[str, str]:
    """What the ceiling says, and what to do next if it says enough."""
    if raw.value is None:
        return "No item has blind labels from two people yet, so there is no ceiling.", ""
    same = f"give the same label {percent(raw.value)} of the time"
    if scale.checklist:
        same = f"give the same answer on {percent(raw.value)} of the criteria"
    if ceiling.value is None or ceiling.low is None or ceiling.high is None:
        return f"Your annotators {same}, but each pair has used one label only, so there is no ceiling yet.", ""
    if ceiling.high - ceiling.low > TOO_WIDE and ceiling.high >= LOW_KAPPA:
        return f"It is too early to tell. Your annotators {same}, but their kappa could be {interval(ceiling)}.", ""
    verdict, advice = next(words for least, *words in VERDICTS if max(-1, round(ceiling.value, 2)) >= least)
    kappa = "their kappa, which gives credit for a near miss," if scale.ordinal else "their kappa"
    return f"Your annotators {verdict}: they {same}, and {kappa} is {decimal(ceiling.value)}.", advice


def _explanation(dimension: Dimension, ceiling: Figure, raw: Figure, counts: list[float]) -> str:
    """Why kappa is low although people nearly always agree, where that is so."""
    if raw.value is None or raw.value < HIGH_AGREEMENT or (ceiling.value or 0) >= LOW_KAPPA:
        return ""
    commonest = max(counts)
    if commonest < DOMINANT * sum(counts):
        return ""
    label = dimension.labels[counts.index(commonest)]
    return (
        f"Agreement is high and kappa is not, because {percent(commonest / sum(counts))} of the labels are {label}. "
        f"Two people who nearly always said {label} without reading would agree almost as often, and kappa gives no "
        f"credit for that. Add items that deserve another label to learn whether people agree on those."
    )


def _warnings(dimension: Dimension, people: People, counts: list[float]) -> list[str]:
    import numpy as np

    from metrics.arrays import numbered

    groups = len(numbered(people.ratings.comparisons.group)[0])
    # Rounded as running totals, so that the whole numbers still add up to the items compared.
    whole = np.diff(np.cumsum([0, *counts]).round()).astype(int).tolist()
    return [
        *people.basis.cautions,
        *(
            warning.message
            for warning in sample_warnings(whole, dimension.labels, groups=groups, labels=not dimension.checklist)
        ),
    ]
