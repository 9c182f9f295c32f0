"""Which run speaks for each item of a pool.

A model can change behind its name, so a run's verdicts are corrected only by its own verdicts on the labelled items.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from django.db.models import Q

from judging.judges.joint import prompt_for
from judging.judges.sameness import behaviour_of
from judging.models import Call, JudgeVersion, Run, RunOnDimension
from judging.models.kinds import kinds_that
from judging.results.evaluations import MAX_MISSING
from judging.results.origins import replies_among
from judging.results.outcomes import MADE, read_outcomes
from judging.results.verdicts import CodedCalls
from judging.runs.outdated import changes_between
from judging.scoring.calibration import Calibration, Method
from judging.scoring.pool import Pool
from judging.scoring.samples import FEWEST_LABELS
from labeller.db.batches import among
from labeller.db.columns import read_columns
from labeller.db.together import shared
from labeller.models import Dimension, Item, Rubric
from labeller.scale import FAILED, INVALID, reorder
from metrics import codes
from metrics.arrays import Ints, Mask, answered
from metrics.verdicts.outcomes import combine_orders

Purpose = Run.Purpose


@dataclass(frozen=True, eq=False)
class RunVerdicts:
    """One run laid over a project's items, with an entry in each array for each item of the `Stock`.

    `outcomes` are its verdicts. It speaks for `rows`, and its verdicts on `learnt` show its errors.

    A file of verdicts, or a scoring run that did not bypass the cache, may lack the labelled items. `lenders` gave
    those. `fault` says why the run cannot be corrected.
    """

    run: RunOnDimension
    outcomes: Ints
    one_order: Mask
    rows: Mask
    learnt: Mask
    lenders: tuple[Run, ...] = ()
    fault: str = ""


def own_rows(run: Run, pool: Pool, judged: Mask) -> Mask:
    """Of the `judged` items, those that a run judged for their own sake, and not only to measure its errors."""
    return judged & ~pool.stock.among(run.options.get("calibration", []))


@shared
def _runs_with_the_requests_of(
    version: JudgeVersion, rubric: Rubric, dimension: Dimension
) -> dict[RunOnDimension, bool]:
    """Newest first, each with whether it also read its replies as this version would."""
    wanted, behaviour = behaviour_of(version, rubric), cache(behaviour_of)
    runs = dimension.project.runs.on(dimension).filter(
        version__judge=version.judge, purpose__in=[Purpose.EVALUATION, Purpose.SCORING]
    )
    runs = runs.select_related("version__judge__project", "version__endpoint").prefetch_related("pins__rubric")
    behaviours = {run: behaviour(run.version, run.rubric) for run in runs.order_by("-pk")}
    return {run: sent == wanted for run, sent in behaviours.items() if sent.requests == wanted.requests}


class VerdictFinder:
    """Finds the runs that speak for a pool, among those that sent the requests of this version and rubric."""

    def __init__(self, version: JudgeVersion, rubric: Rubric, pool: Pool, calibration: Calibration) -> None:
        self._version, self._pool, self._stock = version, pool, pool.stock
        self._calibration, self._recorded = calibration, not version.backend.runnable
        self._reads_alike = _runs_with_the_requests_of(version, rubric, pool.dimension)
        self._runs = list(self._reads_alike)
        self._read = cache(self._read_run)

    def find(self) -> list[RunVerdicts]:
        """Give each item to the newest run that judged it. Unfinished runs come later, and faulty ones last."""
        nothing, left = self._stock.nothing, self._calibration.counted
        speaking: dict[int, RunVerdicts] = {}
        candidates: list[RunVerdicts] = []

        def give(part: RunVerdicts, offered: Mask) -> None:
            nonlocal left
            rows = offered & left & answered(part.outcomes)
            if rows.any():
                had = speaking[part.run.pk].rows if part.run.pk in speaking else nothing
                speaking[part.run.pk] = replace(part, rows=rows | had)
                left = left & ~rows

        for part in self._candidates():
            candidates.append(part)
            if not part.fault:
                give(part, part.rows)
            if not left.any():
                break
        # What is left goes to faulty runs, and to runs that only borrowed their verdicts on it.
        for part in candidates:
            give(part, answered(part.outcomes) if self._borrows(part.run) else part.rows)
        # A run whose every call failed speaks for nothing, and still tells failed calls from unscored items.
        idle = [replace(part, rows=nothing) for part in candidates if part.run.pk not in speaking]
        return [*speaking.values(), *idle]

    def _candidates(self) -> Iterator[RunVerdicts]:
        """The runs that could speak for some of the pool, finished ones first.

        An evaluation is among them only if it covers the pool: its verdicts on the labelled items alone are no score.
        """
        stock, counted = self._stock, self._calibration.counted
        if not counted.any():
            return
        unlabelled = counted & ~stock.labelled
        needed = unlabelled if unlabelled.any() else counted
        # A run that lacks even one wanted item cannot cover the pool, and need not be read.
        may_cover = set(Call.objects.filter(item=int(stock.items[needed][-1])).values_list("run", flat=True))
        for run in sorted(self._runs, key=lambda run: not run.is_finished):
            must_cover = run.purpose == Purpose.EVALUATION and not self._recorded
            if self._is_of_another_import(run) or (must_cover and run.pk not in may_cover):
                continue
            part = self._read(run)
            judged = part.outcomes != codes.MISSING
            if self._borrows(run):
                if (judged & needed).any():
                    its_imports = np.isin(stock.imports, stock.imports[judged & needed])
                    yield self._calibrated(replace(self._with_borrowed(part), rows=its_imports))
            elif must_cover:
                if judged[counted].all():
                    yield self._calibrated(part)
            elif (part.rows & counted).any():
                yield self._calibrated(part)

    def _is_of_another_import(self, run: Run) -> bool:
        """Whether a fresh run scored an import that has none of the counted items.

        With a run for each week, reading them all for each week's rate would be quadratic.
        """
        its_import = run.options.get("pool", {}).get("import", "")
        if not run.fresh or not its_import.isdigit():
            return False
        return not (self._stock.imports[self._calibration.counted] == int(its_import)).any()

    def _borrows(self, run: Run) -> bool:
        """Whether a run may lack the labelled items, and so takes other runs' verdicts on them."""
        return self._recorded or (run.purpose == Purpose.SCORING and not run.fresh)

    def _with_borrowed(self, part: RunVerdicts) -> RunVerdicts:
        """Add verdicts on the labelled items from the runs before it, nearest first.

        Files come in any order, so a file also borrows from the later ones.
        """
        lenders = [run for run in self._runs if run.pk < part.run.pk]
        if self._recorded:
            lenders += [run for run in reversed(self._runs) if run.pk > part.run.pk]
        needed = self._calibration.rows | (self._calibration.counted & self._stock.labelled)
        for run in lenders:
            missing = needed & ~answered(part.outcomes)
            if not missing.any():
                break
            lender = self._read(run)
            lent = missing & answered(lender.outcomes)
            if lent.any():
                part = replace(
                    part,
                    outcomes=np.where(lent, lender.outcomes, part.outcomes),
                    one_order=np.where(lent, lender.one_order, part.one_order),
                    lenders=(*part.lenders, run),
                )
        return part

    def _calibrated(self, part: RunVerdicts) -> RunVerdicts:
        """Add the labelled items that show this run's errors, or the fault that keeps it from being corrected."""
        calibration, with_gold = self._calibration, self._stock.gold >= 0
        # A random sample of the pool has each verdict from the run that scored it, so any mix of runs is sound.
        sampled = calibration.method == Method.RANDOM and not self._borrows(part.run)
        if sampled or calibration.method == Method.NONE:
            return part
        for rows in (calibration.rows, *calibration.spares):
            if (rows & with_gold & answered(part.outcomes)).sum() >= FEWEST_LABELS:
                part = replace(part, learnt=rows)
                return replace(part, fault=self._mixture(part))
        if self._recorded or (calibration.rows & with_gold).sum() < FEWEST_LABELS:
            return part
        return replace(part, fault=f"Run {part.run.pk} judged too few of the labelled items to show its errors.")

    def _mixture(self, part: RunVerdicts) -> str:
        """Why a run's verdicts on the pool and those on the labelled items may not be of one model."""
        paid = Run.objects.filter(Q(pk=part.run.pk) | Q(parent=part.run), version__kind__in=kinds_that("paid"))
        run_ids = list(paid.values_list("pk", flat=True))
        if not run_ids:
            return ""
        for run_id in run_ids:
            replies = replies_among(Call.objects.filter(run=run_id))
            if replies.filter(cached=True).count() > MAX_MISSING * replies.count():
                return f"Run {part.run.pk} read replies from the cache, and the model may have changed between them."
        labelled, scored = (
            Q(item__in=Item.objects.filter(among(self._stock.items[rows])))
            for rows in (part.learnt, part.rows & self._calibration.counted)
        )
        if changes_between([part.run, *part.lenders], [part.run], earlier_calls=labelled, later_calls=scored):
            return f"In run {part.run.pk} another model judged the labelled items than the rest."
        return ""

    def _read_run(self, run: RunOnDimension) -> RunVerdicts:
        items, scale = self._stock.items, self._pool.dimension.scale
        if run.version.members:
            rows = read_outcomes(run)
            outcomes, one_order = rows.outcome_on(items), np.isin(items, rows.items[rows.one_order])
        else:
            (ab, ba), _ = self._calls(run).laid_out(items)
            outcomes, one_order = (
                combine_orders(ab, ba),
                ((ab == codes.MISSING) != (ba == codes.MISSING)) & scale.is_pair,
            )
        in_run = own_rows(run, self._pool, outcomes != codes.MISSING)
        return RunVerdicts(run, outcomes, one_order, in_run, self._calibration.rows)

    def _calls(self, run: RunOnDimension) -> CodedCalls:
        if self._reads_alike[run]:
            return CodedCalls.of_columns(read_columns(run.verdicts, *MADE), run.scale)
        return CodedCalls.of_rows(self._read_again(run), run.scale)

    def _read_again(self, run: RunOnDimension) -> Iterator[tuple[int, str, str]]:
        """The item, order and outcome of each call, from its stored reply. It is for after a change of parser."""
        prompt, place = prompt_for(self._version, run.pinned), run.dimensions.index(run.dimension)
        stored = run.sent.values_list(*MADE, "reply", "exchange__ending", "item__content__checklist")
        for item, order, outcome, reply, ending, checklist in stored:
            if outcome not in ("", FAILED):
                read = prompt.read(reply, ending or "", checklist=checklist)[place]
                outcome = reorder(read.label, order) or INVALID
            yield item, order, outcome
