"""How far reviewing has moved a judge's score: the gold before judges prompted corrections, and the audited kappa."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery

from judging.models import Call, Relabelling, Review, Run, RunOnDimension
from judging.results.evaluations import MAX_MISSING
from judging.results.swayed import has_rulings, swayed_gold, sways
from labeller.content.checklists import differing, is_ticks
from labeller.db.batches import batches
from labeller.db.together import for_each_whole, shared
from labeller.gold import entries_of, of_dimension
from labeller.models import Case, Draw, GoldEntry, Label, Ruling
from labeller.models.labels import IN_ORDER
from labeller.models.projects import Dimension
from labeller.scale import FAILED, Scale
from labeller.text.wording import counted
from metrics.figure import Figure
from metrics.looks import USUAL_TAIL
from metrics.sampling.samples import MIN_AUDIT

if TYPE_CHECKING:
    from metrics.arrays import Ints
    from metrics.audit import Stratum
    from metrics.sampling.design import Design

NO_ROUND = "No review round with an audit has been opened on this run."
NEWEST = 2**62
# A checklist's values are too many for a stratum each, so a round has two: the items that agree, and the others.
CHECKLIST_STRATA = ("gold", "other")


@dataclass(frozen=True)
class Audit:
    """A round's blind labels as a figure. It is agreement with the `reviewers`, so it matters what they knew.

    `unblind`: too many of the labels that agree with the judge were not blind, and so confirm nothing.
    `awaited` counts the open cases that have no label yet. `kappa_with` gives the figure with another tail.
    """

    review: Review
    kappa: Figure
    drawn: int
    labelled: int
    audited: int
    reviewers: tuple[str, ...]
    seen_before: int
    unblind: bool
    awaited: int
    kappa_with: Callable[[float], Figure]

    @property
    def indicative(self) -> bool:
        return 2 * self.seen_before > self.labelled

    @property
    def covered(self) -> int:
        """The items that had both gold and a verdict when the round began. The figure speaks for no others."""
        return sum(stratum["size"] for stratum in self.review.strata)

    @property
    def begun_only(self) -> bool:
        return 2 * self.labelled < self.drawn

    @property
    def flaw(self) -> str:
        """Why the round may lower a judge's kappa but not raise it, as in "its round has...". Empty if it may.

        A round counts once it is over. Before that, its reviewer could stop at a lucky moment.
        """
        if self.begun_only or self.awaited:
            return f"has only {self.labelled:,} of its {counted(self.drawn, 'blind label')}"
        if self.unblind:
            return "has too many labels that were not blind"
        return ""

    @property
    def small(self) -> bool:
        agreements: int = sum(
            stratum["size"] for stratum in self.review.strata if stratum["gold"] == stratum["outcome"]
        )
        return self.audited < min(MIN_AUDIT, agreements)


def cell_of(scale: Scale, gold: str, outcome: str) -> tuple[str, str]:
    """The gold and the outcome that name an item's stratum in a round."""
    return (CHECKLIST_STRATA[0], CHECKLIST_STRATA[outcome != gold]) if scale.checklist else (gold, outcome)


def reviews_of(run: RunOnDimension) -> QuerySet[Review]:
    return run.reviews.filter(round__dimension=run.dimension)


@for_each_whole
def _reviews(runs: Sequence[Run]) -> dict[int, list[Review]]:
    by_run: dict[int, list[Review]] = {run.pk: [] for run in runs}
    for review in Review.objects.filter(run__in=runs).select_related("round").order_by("-pk"):
        by_run[review.run_id].append(review)
    return by_run


def leading_audit(run: RunOnDimension) -> Audit | None:
    """The run's newest round that has a figure and no flaw, or else the nearest to that."""
    reviews = [review for review in _reviews(run) if review.round.dimension_id == run.dimension.pk and review.strata]
    audits = []
    for audit in map(audit_of, reviews):
        if audit.kappa.defined and not audit.flaw:
            return audit
        audits.append(audit)
    return max(audits, key=lambda audit: (audit.kappa.defined, not audit.begun_only), default=None)


class Trigger(NamedTuple):
    """A moment from which changes to an item's gold are a judge's doing. `by_this_judge`: it is the one measured."""

    item_id: int
    gold_before: str
    at: datetime
    by_this_judge: bool


def prompted_corrections(run: RunOnDimension, gold_version: int | None) -> tuple[dict[int, str], set[int]]:
    """`original_gold`, and those of its items that this run's judge prompted."""
    return _prompted(run.dimension, run.version.judge_id, gold_version)


@shared
def original_gold(dimension: Dimension, gold_version: int | None = None) -> dict[int, str]:
    """For each item corrected or excluded at a judge's prompting, the gold that it had before.

    It is the same for every judge, and goes with the items when they are exported.
    """
    return _prompted(dimension, 0, gold_version)[0]


def unshaped_gold(dimension: Dimension, gold_version: int | None = None) -> dict[int, str]:
    """All that differs in the reading of gold that no judge shaped: `original_gold`, and none where it was swayed."""
    return original_gold(dimension, gold_version) | dict.fromkeys(swayed_gold(dimension, gold_version), "")


def original_gold_to_export(dimension: Dimension, gold_version: int | None = None) -> dict[int, str]:
    """`original_gold`, with swayed gold as its own original, which is how an import knows it for swayed."""
    marked = dict(original_gold(dimension, gold_version))
    for batch in batches(swayed_gold(dimension, gold_version)):
        entries = entries_of(dimension, batch, NEWEST if gold_version is None else gold_version)
        marked |= dict(entries.exclude(value="").values_list("item", "value"))
    return marked


def _prompted(dimension: Dimension, judge_id: int, gold_version: int | None) -> tuple[dict[int, str], set[int]]:
    triggers = [prompt for kind in (_rulings, _relabellings, _imports) for prompt in kind(dimension, judge_id)]
    triggers += _sways(dimension, judge_id, gold_version)
    prompts = sorted(triggers, key=lambda prompt: prompt.at, reverse=True)
    # An export does not say which judge prompted a change, so it counts against every judge.
    carried = dict(dimension.states.exclude(original_gold="").values_list("item", "original_gold"))
    now: dict[int, tuple[str, datetime]] = {}
    for batch in batches({prompt.item_id for prompt in prompts} | carried.keys()):
        entries = entries_of(dimension, batch, NEWEST if gold_version is None else gold_version)
        now |= {item: (gold, at) for item, gold, at in entries.values_list("item", "value", "created_at")}
    prompts = [prompt for prompt in prompts if prompt.item_id in now and prompt.at <= now[prompt.item_id][1]]
    before = {prompt.item_id: prompt.gold_before for prompt in prompts} | carried
    # A correction that a later ruling undid has left nothing to flatter the judge.
    original = {item: gold for item, gold in before.items() if item not in now or gold != now[item][0]}
    by_this_judge = {prompt.item_id for prompt in prompts if prompt.by_this_judge} | carried.keys()
    return original, by_this_judge & original.keys()


def _rulings(dimension: Dimension, judge_id: int) -> Iterator[Trigger]:
    """A change counts when a review round drew its case, or when it was made by hand after a judge had differed.

    So does one that follows a ruling of unclear, which sends the item to be labelled again.
    """
    if not has_rulings(dimension):
        return iter(())

    def prompted(**judge: int) -> Q:
        drew = Draw.objects.filter(case=OuterRef("case"), **{f"round__review__{key}": pk for key, pk in judge.items()})
        differed = Call.objects.filter(
            item=OuterRef("case__item"),
            dimension=dimension,
            state=Call.State.DONE,
            run__created_at__lt=OuterRef("created_at"),
            **judge,
        ).exclude(Q(outcome=OuterRef("gold_before")) | Q(outcome=FAILED))
        return Q(Exists(drew)) | Q(Exists(differed), case__reason=Case.Reason.DIRECT)

    moved = ~Q(value=F("gold_before")) | Q(outcome=Ruling.Outcome.UNCLEAR)
    changes = Ruling.objects.filter(
        moved, prompted(), case__project=dimension.project_id, case__dimension=dimension
    ).exclude(gold_before="")
    rulings = changes.annotate(by_this_judge=prompted(run__version__judge=judge_id)).order_by("-pk")
    return map(Trigger._make, rulings.values_list("case__item", "gold_before", "created_at", "by_this_judge"))


def _sways(dimension: Dimension, judge_id: int, gold_version: int | None) -> Iterator[Trigger]:
    """An answer given in sight of a verdict counts where that verdict differed from what people had said."""
    for sway in sways(dimension, gold_version):
        if sway.gold_before and sway.differing_judges:
            yield Trigger(sway.item_id, sway.gold_before, sway.at, judge_id in sway.differing_judges)


@shared
def _replaced_by_files(dimension: Dimension) -> QuerySet[GoldEntry] | None:
    """The entries from a file that replaced some gold, each with the gold `before`. None if there are none."""
    earlier = of_dimension(
        GoldEntry.objects.filter(item=OuterRef("item"), pk__lt=OuterRef("pk")), dimension.pk
    ).order_by("-pk")
    entries = GoldEntry.objects.filter(dimension=dimension, source_import__isnull=False)
    changes = entries.annotate(before=Subquery(earlier.values("value")[:1])).filter(before__gt="")
    return changes if changes.exists() else None


def _imports(dimension: Dimension, judge_id: int) -> Iterator[Trigger]:
    """Gold that a file replaced after a judge had differed from it counts as a change by hand does."""
    changes = _replaced_by_files(dimension)
    if changes is None:
        return iter(())
    differed = Call.objects.filter(
        item=OuterRef("item"), dimension=dimension, state=Call.State.DONE, run__created_at__lt=OuterRef("created_at")
    ).exclude(Q(outcome=OuterRef("before")) | Q(outcome=FAILED))
    prompted = changes.filter(Exists(differed)).annotate(
        by_this_judge=Exists(differed.filter(run__version__judge=judge_id))
    )
    return map(Trigger._make, prompted.order_by("-pk").values_list("item", "before", "created_at", "by_this_judge"))


def _relabellings(dimension: Dimension, judge_id: int) -> Iterator[Trigger]:
    """Whatever becomes of gold that was sent back because of a verdict counts, even its loss to a new conflict."""
    for relabelling in Relabelling.objects.filter(dimension=dimension).select_related("run__version"):
        by_this_judge = relabelling.run.version.judge_id == judge_id
        for batch in batches(relabelling.item_ids):
            for item_id, gold in (
                entries_of(dimension, batch, relabelling.gold_version).exclude(value="").values_list("item", "value")
            ):
                yield Trigger(item_id, gold, relabelling.created_at, by_this_judge)


class _DrawnCase(NamedTuple):
    """A case of a round. `annotated`: its reviewer had labelled the item before."""

    item_id: int
    group: str
    state: str
    gold: str
    verdict: str
    annotated: bool
    label: str | None
    blind: bool
    reviewer: str
    set_aside: bool


def _drawn(review: Review) -> list[_DrawnCase]:
    earlier = Label.objects.alias(place=IN_ORDER).filter(
        item=OuterRef("case__item"),
        annotator=OuterRef("case__blind_label__annotator"),
        dimension=review.round.dimension_id,
        place__lte=OuterRef("case__blind_label"),
    )
    draws = review.round.draws.annotate(annotated=Exists(earlier.exclude(case=OuterRef("case"))))
    of_label = (f"case__blind_label__{name}" for name in ("value", "blind", "annotator__name", "annotator__set_aside"))
    columns = ("case__item", "case__item__group", "case__state", "gold", "stratum", "annotated", *of_label)
    return [_DrawnCase(*row) for row in draws.values_list(*columns)]


def _without_sway(cases: list[_DrawnCase], dimension: Dimension) -> list[_DrawnCase]:
    """A few labels that were not blind spoil no round, but win the judge nothing: original gold stands in for them."""
    if not any(_sides_unblind(case, dimension.scale) for case in cases):
        return cases
    original = original_gold(dimension)
    return [
        case._replace(label=original.get(case.item_id, case.gold)) if _sides_unblind(case, dimension.scale) else case
        for case in cases
    ]


def _sides_unblind(case: _DrawnCase, scale: Scale) -> bool:
    """On a checklist, it is enough to side with the judge on one criterion where that differs from gold."""
    if case.blind:
        return False
    if scale.checklist and set(differing(case.gold, case.verdict)) - set(differing(case.label or "", case.verdict)):
        return True
    return case.label == case.verdict


def _is_label(value: str | None, scale: Scale) -> bool:
    return is_ticks(value or "") if scale.checklist else value in scale.labels


def _checklist_kappa(
    strata: "list[Stratum]", cases: list[_DrawnCase], labels: "Ints", outcomes: "Ints", groups: "Design"
) -> Callable[[float], Figure]:
    import numpy as np

    from labeller.agreement.criteria import checklists_of
    from metrics.checklists.agreement import Ticks
    from metrics.verdicts.checklists import audit_design

    items = np.array([case.item_id for case in cases], dtype=np.int64)
    checklists = checklists_of(items)
    # A redaction may have taken an item's criteria.
    whole = np.isin(items, checklists.items)
    differs = np.array([case.gold != case.verdict for case in cases], dtype=np.int64)
    design = audit_design(strata, differs[whole], groups[whole])
    if isinstance(design, str):
        return lambda tail: Figure.missing(design, len(cases))
    return Ticks.of(checklists, items[whole], labels[whole], outcomes[whole], design).kappa


def audit_of(review: Review) -> Audit:
    from judging.results.verdicts import encode, outcome_codes
    from labeller.items.basis import basis_at
    from metrics.arrays import numbered
    from metrics.audit import Stratum, audited_kappa

    dimension = review.run.project.dimension_with(review.round.dimension_id)
    scale, cases = dimension.scale, _drawn(review)
    labelled = [case for case in cases if _is_label(case.label, scale) and not case.set_aside]
    unswayed = _without_sway(labelled, dimension)
    # Whoever settled the conflicts has seen those items, which does no harm while their labels repeat that gold.
    moved = sum(case.label != stand_in.label for case, stand_in in zip(labelled, unswayed, strict=True))
    siding = sum(_sides_unblind(case, scale) for case in labelled)
    unblind = moved > MAX_MISSING * len(labelled) or 2 * siding > len(labelled)
    if not unblind:
        labelled = unswayed
    code = {name: code for code, name in enumerate(CHECKLIST_STRATA)} if scale.checklist else outcome_codes(scale)
    strata = [
        Stratum(code[cell["gold"]], code[cell["outcome"]], cell["size"], cell["sample"], cell.get("weight"))
        for cell in review.strata
    ]
    gold = encode(scale, (case.gold for case in labelled))
    outcomes = encode(scale, (case.verdict for case in labelled))
    labels = encode(scale, (case.label or "" for case in labelled))
    groups = numbered([case.group for case in labelled])[1]
    if any(stratum.weight is not None for stratum in strata):
        groups = basis_at(dimension, review.gold_version).design([case.item_id for case in labelled], groups)

    def labels_kappa(tail: float) -> Figure:
        return audited_kappa(strata, gold, outcomes, labels, scale.coded, groups=groups, tail=tail)

    kappa_with = _checklist_kappa(strata, labelled, labels, outcomes, groups) if scale.checklist else labels_kappa

    return Audit(
        review=review,
        kappa=kappa_with(USUAL_TAIL),
        drawn=len(cases),
        labelled=len(labelled),
        audited=sum(case.gold == case.verdict for case in cases),
        reviewers=tuple(sorted({case.reviewer for case in labelled})),
        seen_before=sum(case.annotated or not case.blind for case in labelled),
        unblind=unblind,
        awaited=sum(case.label is None and case.state == Case.State.OPEN for case in cases),
        kappa_with=kappa_with,
    )
