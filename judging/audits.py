"""How far reviewing has moved a judge's score: the gold before judges prompted corrections, and the audited kappa."""

from dataclasses import dataclass

from django.db.models import Exists, F, OuterRef, Q

from judging.models import FAILED, Call, Review, Run
from labeller.models import Case, Draw, Label, Ruling
from metrics.figure import Figure
from metrics.samples import MIN_AUDIT

NO_ROUND = "No review round with an audit has been opened on this run."


@dataclass(frozen=True)
class Audit:
    """A round's blind labels as a figure. It is agreement with the `reviewers`, so it matters what they knew."""

    review: Review
    kappa: Figure
    drawn: int
    labelled: int
    audited: int
    reviewers: tuple[str, ...]
    seen_before: int

    @property
    def indicative(self) -> bool:
        return 2 * self.seen_before > self.labelled

    @property
    def small(self) -> bool:
        agreements: int = sum(one["size"] for one in self.review.strata if one["gold"] == one["outcome"])
        return self.audited < min(MIN_AUDIT, agreements)


@dataclass(frozen=True)
class GoldAudit:
    """`original` maps each item corrected or excluded at a judge's prompting to the gold that it had before."""

    original: dict[int, str]
    prompted_by_this_judge: int
    audit: Audit | None

    @property
    def corrections(self) -> int:
        return len(self.original)

    @property
    def kappa_audited(self) -> Figure:
        return self.audit.kappa if self.audit else Figure.missing(NO_ROUND)


def gold_audit(run: Run, *, gold_version: int | None = None) -> GoldAudit:
    """The audit is the run's newest round that has a figure, or failing that its newest."""
    original, own = _prompted_corrections(run, gold_version)
    reviews = [review for review in run.reviews.select_related("round").order_by("-pk") if review.strata]
    audits = (audit_of(review) for review in reviews)
    newest = next(audits, None)
    if newest and not newest.kappa.defined:
        newest = next((audit for audit in audits if audit.kappa.defined), newest)
    return GoldAudit(original, own, newest)


def _prompted_corrections(run: Run, gold_version: int | None) -> tuple[dict[int, str], int]:
    """A change counts when a review round drew its case, or when it was made by hand after a judge had differed."""

    def prompted(**judge: int) -> Q:
        drew = Draw.objects.filter(case=OuterRef("case"), **{f"round__review__{key}": pk for key, pk in judge.items()})
        differed = Call.objects.filter(
            item=OuterRef("case__item"), state=Call.State.DONE, run__created_at__lt=OuterRef("created_at"), **judge
        ).exclude(Q(outcome=OuterRef("gold_before")) | Q(outcome=FAILED))
        return Q(Exists(drew)) | Q(Exists(differed), case__reason=Case.Reason.DIRECT)

    changes = (
        Ruling.objects.filter(case__project=run.project_id).exclude(gold_before="").exclude(value=F("gold_before"))
    )
    if gold_version is not None:
        changes = changes.filter(gold_entries__version__lte=gold_version)
    rows = changes.filter(prompted()).annotate(own=prompted(run__version__judge=run.version.judge_id)).order_by("-pk")
    before, own, now = {}, set(), {}
    for item, gold_before, current, by_this_judge in rows.values_list(
        "case__item", "gold_before", "case__item__gold", "own"
    ):
        before[item], now[item] = gold_before, current
        if by_this_judge:
            own.add(item)
    # A correction that a later ruling undid has left nothing to flatter the judge.
    original = {item: gold for item, gold in before.items() if gold_version is not None or gold != now[item]}
    return original, len(own & original.keys())


def audit_of(review: Review) -> Audit:
    from judging.outcomes import encode, outcome_codes
    from labeller.ratings import coded_scale
    from metrics.audit import Stratum, audited_kappa

    project = review.run.project
    annotated = Label.objects.filter(item=OuterRef("case__item"), annotator=OuterRef("case__blind_label__annotator"))
    draws = review.round.draws.annotate(known=Exists(annotated.exclude(case=OuterRef("case"))))
    label = "case__blind_label__"
    columns = ("value", "blind", "annotator__name", "annotator__set_aside")
    rows = list(draws.values_list("gold", "stratum", "known", *(label + column for column in columns)))
    given = [row for row in rows if row[3] and not row[6]]
    code = outcome_codes(project.scale)
    strata = [Stratum(code[one["gold"]], code[one["outcome"]], one["size"], one["sample"]) for one in review.strata]
    gold, outcomes, labels = (encode(project.scale, (row[column] for row in given)) for column in (0, 1, 3))
    return Audit(
        review=review,
        kappa=audited_kappa(strata, gold, outcomes, labels, coded_scale(project)),
        drawn=len(rows),
        labelled=len(given),
        audited=sum(row[0] == row[1] for row in rows),
        reviewers=tuple(sorted({row[5] for row in given})),
        seen_before=sum(row[2] or not row[4] for row in given),
    )
