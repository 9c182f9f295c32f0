"""A judge's rate on a pool: the single source of the page, the terminal's text, the JSON and the gate's line."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from django.db.models import Q

from judging.audits import gold_audit
from judging.bars import usual_label
from judging.models import Call, JudgeVersion, Run
from judging.outcomes import Outcomes, outcome_codes, read_outcomes
from judging.scoring.calibration import Method, calibration_for
from judging.scoring.pool import Pool
from judging.scoring.samples import FEWEST_LABELS
from labeller.errors import Refusal
from labeller.models import Rubric
from labeller.rubrics import current_rubric
from labeller.scale import FAILED, TIE
from labeller.wording import counted
from metrics import codes
from metrics.arrays import Ints, Mask, answered
from metrics.correction import bounded_rate
from metrics.figure import Figure
from metrics.samples import MIN_ITEMS

NOTHING_TO_SCORE = "There are no items without gold here. Import some of your product's output to score it."


@dataclass(frozen=True)
class Rate:
    """For a `model` in pairs, `outcomes` are turned so that A is its win and B its loss."""

    model: str
    raw: Figure
    corrected: Figure
    labelled: int
    outcomes: dict[str, int]


class Score:
    """Verdicts come from the evaluations and scoring runs of one judge version under one rubric, and no others."""

    def __init__(self, version: JudgeVersion, pool: Pool, *, label: str = "", rubric: Rubric | None = None) -> None:
        self.version, self.pool, self.project, self.scale = version, pool, pool.project, pool.project.scale
        self.label = (self.scale.read(label) or "") if label else usual_label(self.scale)
        if not self.label:
            raise Refusal(f"{label!r} is not one of this project's labels: {', '.join(self.scale.labels)}.")
        self.recorded = version.kind == JudgeVersion.Kind.RECORDED
        full = version.runs.filter(purpose__in=[Run.Purpose.EVALUATION, Run.Purpose.SCORING])
        runs = list(full.select_related("rubric", "project", "version__judge").order_by("-pk"))
        # A recorded judge cannot be run again under a new rubric.
        self.rubric = rubric or (runs[0].rubric if self.recorded and runs else current_rubric(self.project))
        self.runs = [run for run in runs if run.rubric_id == self.rubric.pk]
        self.calibration = calibration_for(pool)
        fair = ~pool.stock.among(version.example_item_ids)
        self.counted: Mask = self.calibration.counted & fair
        self.learnt: Mask = self.calibration.rows & fair

    @property
    def title(self) -> str:
        return f"{self.version.judge.name} v{self.version.number}" + (" (simulated)" if self.version.simulated else "")

    @property
    def unit(self) -> str:
        return "pair" if self.scale.is_pair else "item"

    @property
    def rate_name(self) -> str:
        if self.scale.is_pair:
            return "tie rate" if self.label == TIE else f"win rate of answer {self.label}"
        return f"{self.label} rate" if self.scale.is_pass_fail else f"rate of “{self.label}”"

    @cached_property
    def outcomes(self) -> Outcomes | None:
        if not self.runs:
            return None
        # The last call for a showing wins: the newest reply, where there is one.
        calls = Call.objects.filter(run__in=self.runs).alias(replied=~Q(outcome__in=["", FAILED]))
        return read_outcomes(self.runs[0], calls=calls.order_by("replied", "run"))

    @cached_property
    def said(self) -> Ints:
        items = self.pool.stock.items
        return np.full(len(items), codes.MISSING) if self.outcomes is None else self.outcomes.outcome_on(items)

    @property
    def needed(self) -> Mask:
        return self.counted | self.learnt if self.counted.any() else self.counted

    @property
    def lacking(self) -> Mask:
        """The items that still need a reply from the judge."""
        return self.needed & ~answered(self.said)

    @property
    def started(self) -> bool:
        """An evaluation's verdicts on the labelled items alone are not a score."""
        unlabelled = self.counted & ~self.pool.stock.labelled
        return bool(answered(self.said[unlabelled if unlabelled.any() else self.counted]).any())

    @property
    def unsettled(self) -> int:
        """The items of the calibration that lack gold."""
        return int((self.learnt & (self.pool.stock.gold < 0)).sum())

    @cached_property
    def one_order(self) -> int:
        rows = self.outcomes
        return 0 if rows is None else int((rows.one_order & rows.among(self.pool.stock.items[self.needed])).sum())

    @cached_property
    def overall(self) -> Rate:
        everything = ~self.pool.stock.nothing
        return self._rate("", everything, self.pool.stock.gold, self.said, self.label)

    @cached_property
    def models(self) -> list[str]:
        stock = self.pool.stock
        if not self.scale.is_pair:
            return sorted(set(stock.model_a[self.counted]) - {""})
        rivals = self.counted & (stock.model_a != stock.model_b)
        return sorted({*stock.model_a[rivals], *stock.model_b[rivals]} - {""})

    @cached_property
    def by_model(self) -> list[Rate]:
        rates = [self.of_model(model) for model in self.models]
        return sorted(rates, key=lambda rate: -(rate.raw.value or 0))

    def rows_of(self, model: str) -> Mask:
        """A pair of two answers from one model says nothing of that model."""
        rows: Mask = (self.pool.stock.model_a == model) ^ (self.pool.stock.model_b == model)
        return rows

    def of_model(self, model: str) -> Rate:
        """For pairs, how often it wins against any other model, from either slot."""
        stock, rows = self.pool.stock, self.rows_of(model)
        if not self.scale.is_pair:
            return self._rate(model, rows, stock.gold, self.said, self.label)
        second = stock.model_b == model
        gold, said = (np.where(second & np.isin(side, (0, 1)), 1 - side, side) for side in (stock.gold, self.said))
        return self._rate(model, rows, gold, said, self.scale.labels[0])

    def _rate(self, model: str, rows: Mask, gold: Ints, said: Ints, label: str) -> Rate:
        method, pool = self.calibration.method, said[self.counted & rows]
        # A new release under a new name is the whole pool, and can only be corrected by what came before it.
        whole = not self.scale.is_pair and not (self.counted & ~rows).any()
        learnt = self.learnt if whole else self.learnt & rows
        target = self.scale.labels.index(label)
        found = bounded_rate(
            pool, gold[learnt], said[learnt], self.project.scale.coded, target=target, sampling=method.sampling
        )
        raw, corrected = found.raw, found.corrected
        if not self.started:
            reason = "The judge has not scored these items yet." if self.counted.any() else NOTHING_TO_SCORE
            raw = corrected = Figure.missing(reason)
        elif method == Method.NONE:
            corrected = Figure.missing(self.calibration.reason, raw.n)
        elif found.labelled < FEWEST_LABELS:
            corrected = Figure.missing(f"Too few labelled: {found.labelled} of the {FEWEST_LABELS} needed.", raw.n)
        counts = {word: int((pool == code).sum()) for word, code in outcome_codes(self.scale).items()}
        return Rate(model, raw, corrected, found.labelled, counts)

    @cached_property
    def simulated(self) -> str:
        """Empty when nothing behind the figures is simulated."""
        notes = [self.version.simulated_note] if self.version.simulated else []
        people = self.project.annotators.filter(simulated=True, set_aside=False).order_by("pk")
        if self.learnt.any() and (names := ", ".join(people.values_list("name", flat=True))):
            notes.append(f"The labels of {names} are simulated: no person gave them.")
        return " ".join(notes)

    @cached_property
    def warnings(self) -> list[str]:
        return [*self._about_verdicts(), *self._about_labels()] if self.started else []

    def _about_verdicts(self) -> Iterator[str]:
        if lacking := int(self.lacking.sum()):
            yield f"The figures leave out {counted(lacking, self.unit)} with no reply from the judge."
        if self.one_order:
            yield f"It saw {counted(self.one_order, 'pair')} in one order only, so a liking for one slot goes unseen."
        if self.recorded and len(self.runs) > 1:
            yield f"The verdicts come from {len(self.runs)} files, which are taken to be of one prompt and model."

    def _about_labels(self) -> Iterator[str]:
        if self.calibration.method == Method.CARRIED:
            yield (
                f"The labelled {self.unit}s are not a random sample of {self.pool.title}. The correction assumes that "
                "the judge errs here as it did on them. Label a sample of these to be sure."
            )
        if self.unsettled:
            yield (
                f"{self.unsettled:,} of the {counted(int(self.learnt.sum()), self.unit)} behind the correction lack "
                "gold, and conflicts are the hard ones. The estimate goes without them, and its interval is widened "
                "to hold however they turn out. Settle them under Review."
            )
        if not self.overall.corrected.defined:
            return
        if self.overall.labelled < MIN_ITEMS:
            yield f"The correction rests on {counted(self.overall.labelled, 'labelled ' + self.unit)}, so it is rough."
        prompted = self.pool.stock.among(list(gold_audit(self.runs[0]).original))
        if changed := int((prompted & self.learnt).sum()):
            yield (
                f"Gold was corrected on {counted(changed, self.unit)} because a judge disagreed. That can hide some "
                "of the judge's errors, and leave the corrected rate too near the raw one."
            )
