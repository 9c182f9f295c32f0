"""The report of one run: the single source of the page, the terminal's text and the JSON."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judging.gate.checks import gate_of
from judging.gate.result import Gate
from judging.kinds.mock import ANSWER_KEY_COLUMN
from judging.models import Run
from judging.report.cautions import cautions, simulated_note
from judging.report.kinds import KindScore, kind_scores
from judging.report.marks import Quotes, quotes_of
from judging.report.members import EnsembleScore, members_score
from judging.report.numbers import Numbers, numbers_in
from judging.report.preference import OwnAnswers, own_answers
from judging.report.record import RunFacts, record_of
from judging.report.replies import InvalidReplies, invalid_replies
from judging.report.summary import Summary, summarise
from judging.results.evaluations import evaluations
from judging.results.scored import unflattered
from judging.results.scores import Scores, agreement_of, kappa_of
from labeller.db.batches import among
from labeller.errors import InvalidInput
from labeller.gold.versions import version_title
from labeller.items.slices import slices_of
from labeller.scale import AB, BA
from metrics.figure import Figure
from metrics.kappa import kappa
from metrics.people.alt_test import EPSILONS, AltTest, alt_test
from metrics.sampling.samples import labels_needed
from metrics.verdicts.detection import FailDetection

DEFAULT_EPSILON = EPSILONS["experts"]
TARGET_WIDTHS = (0.2, 0.1)
# A smaller slice says nothing of the judge, and comes close to showing single items' verdicts.
SMALLEST_SLICE = 5
MOSTLY = 0.9


@dataclass(frozen=True)
class SliceScore:
    dimension: str
    value: str
    query: dict[str, str]
    kappa: Figure
    agreement: Figure


@dataclass(frozen=True)
class Earlier:
    """The newest evaluation of an earlier version of the same judge."""

    run: int
    judge_version: int
    kappa: Figure


@dataclass(frozen=True)
class Report:
    """`more_labels` maps a width of kappa's interval to the further items with gold that would reach it.

    The parts that read more than the gate does are worked out on demand, since a summary leaves them out.
    """

    scores: Scores
    gate: Gate
    summary: Summary
    gold_title: str
    simulated: str
    warnings: list[str]
    by_order: dict[str, Figure]
    earlier: Earlier | None
    epsilon: float
    alt_test: AltTest | None
    detection: FailDetection | None
    by_criterion: dict[str, Figure]
    wrong_reason: int | None
    invalid: InvalidReplies
    own_answers: OwnAnswers | None
    more_labels: dict[float, int]
    record: RunFacts

    @cached_property
    def members(self) -> EnsembleScore | None:
        return members_score(self.scores)

    @cached_property
    def quotes(self) -> Quotes:
        return quotes_of(self.scores.outcomes)

    @cached_property
    def numbers(self) -> Numbers | None:
        return numbers_in(self.scores.outcomes)

    @cached_property
    def kinds(self) -> list[KindScore] | None:
        return kind_scores(self.scores.outcomes)

    @cached_property
    def slices(self) -> list[SliceScore]:
        """The judge's figures on each slice."""
        return slice_scores(self.scores)


def build_report(scores: Scores, *, epsilon: float = DEFAULT_EPSILON, gate: Gate | None = None) -> Report:
    """Build a run's report, as in `build_report(Scores(run))`. Call it outside any transaction."""
    if not 0 <= epsilon <= 1:
        raise InvalidInput(
            "Epsilon lies between 0 and 1: 0.2 for experts, 0.15 for skilled annotators, 0.1 for a crowd."
        )
    rows = scores.outcomes
    gate = gate or gate_of(scores)
    family_answers = own_answers(scores.outcomes)
    per_criterion = scores.scale.is_pass_fail and bool(scores.criteria.names)
    candidate = (
        f"The judge is also a candidate: its family wrote answers here ({', '.join(family_answers.models)})."
        if family_answers
        else ""
    )
    invalid = invalid_replies(rows)
    return Report(
        scores=scores,
        gate=gate,
        summary=summarise(scores, gate),
        gold_title=version_title(scores.dimension, rows.gold_version),
        simulated=simulated_note(scores),
        warnings=cautions(scores) + [text for text in (candidate, invalid.repairs_note) if text],
        by_order=_by_order(scores) if scores.scale.is_pair else {},
        earlier=_earlier(scores),
        epsilon=epsilon,
        alt_test=_alt_test(scores, epsilon),
        detection=scores.detection,
        by_criterion=_by_criterion(scores) if per_criterion else {},
        wrong_reason=int(scores.criteria.wrong_reason(rows).sum()) if per_criterion else None,
        invalid=invalid,
        own_answers=family_answers,
        more_labels=_more_labels(scores.against.kappa),
        record=record_of(scores.run),
    )


def _alt_test(scores: Scores, epsilon: float) -> AltTest | None:
    """It sets single labels against each other, which a checklist does not have."""
    if scores.scale.checklist:
        return None
    return alt_test(scores.people.ratings, scores.outcomes.items, unflattered(scores.outcomes).outcome, epsilon=epsilon)


def _by_order(scores: Scores) -> dict[str, Figure]:
    rows, figures = scores.outcomes, {}
    for order, verdicts in ((AB, rows.ab), (BA, rows.ba)):
        figure = kappa(rows.gold, verdicts, rows.coded, groups=rows.groups)
        figures[order] = figure if figure.n else Figure.missing("No pair with gold was judged in this order.")
    return figures


def _earlier(scores: Scores) -> Earlier | None:
    version = scores.run.version
    runs = evaluations(scores.dimension, scores.split or None).filter(state=Run.State.FINISHED)
    if scores.holdout_use:
        runs = runs.filter(
            holdout_evaluations__redraws=scores.holdout_use.redraws
        )  # Or this page would take a second look unasked.
    run = runs.filter(version__judge=version.judge, version__number__lt=version.number).first()
    if run is None:
        return None
    before = scores.outcomes.of_run(run)
    return Earlier(run.pk, run.version.number, kappa_of(before.where(~before.among(version.example_item_ids))))


def _by_criterion(scores: Scores) -> dict[str, Figure]:
    criteria, rows = scores.criteria, scores.outcomes
    return {
        name: kappa(expected, verdicts, rows.coded, groups=rows.groups)
        for name, expected, verdicts in zip(criteria.names, criteria.expected, criteria.verdicts, strict=True)
    }


def slice_scores(scores: Scores) -> list[SliceScore]:
    """Weakest first, by agreement: a slice of nearly one label has a kappa near 0 however well the judge does."""
    rows, slices = scores.outcomes.where(scores.outcomes.scored), []
    for slice_ in slices_of(scores.project, scores.project.items.filter(among(rows.items))):
        if len(slice_.item_ids) >= SMALLEST_SLICE and slice_.query.get("column") != ANSWER_KEY_COLUMN:
            part = rows.where(rows.among(slice_.item_ids))
            lopsided = not part.checklists and np.bincount(part.gold).max() > MOSTLY * len(part)
            figure = Figure.missing("Gold is mostly one label.", len(part))
            figure = figure if lopsided else part.kappa()
            slices.append(SliceScore(slice_.by, slice_.value, slice_.query, figure, agreement_of(part)))
    return sorted(slices, key=lambda slice_score: (slice_score.agreement.value or 0, slice_score.kappa.value or 0))


def _more_labels(figure: Figure) -> dict[float, int]:
    needed = {width: labels_needed(figure, width) or 0 for width in TARGET_WIDTHS}
    return {width: count - figure.n for width, count in needed.items() if count > figure.n}
