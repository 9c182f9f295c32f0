"""One judge on each dimension: the table that pages open on, and the gate over all of them.

It loads numpy, so import it where it is needed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from judging.gate.checks import gate_of
from judging.gate.result import Blocker, Gate, Verdict, worst
from judging.judges.versions import current_version
from judging.models import RunOnDimension
from judging.report.build import Report
from judging.report.ci_files import junit_suites, suite_of
from judging.report.layout import Card, CardTable, Cell, page_url
from judging.report.schema import GateReport, Json, JudgeReport
from judging.results.evaluations import choose_run, evaluations, runs_by_dimension
from judging.results.scores import Scores, current_scores
from labeller.agreement.ratings import people_of
from labeller.gold.versions import check_shared_version
from labeller.hints import Hinted, with_option
from labeller.models import Project
from labeller.models.projects import Dimension
from labeller.projects.dimensions import with_each
from labeller.text.wording import STYLES, interval
from metrics.figure import Figure


@dataclass(frozen=True)
class DimensionRow:
    """Without `scores`, the judge has not been run on it. It has no `gate` if the judge does not judge it."""

    dimension: Dimension
    scores: Scores | None = None
    gate: Gate | None = None


@dataclass(frozen=True)
class AcrossDimensions:
    """`named`: a project's several dimensions were asked for, so what is printed says which each is."""

    rows: list[DimensionRow]
    named: bool

    @property
    def measured(self) -> list[tuple[Scores, Gate]]:
        return [(row.scores, row.gate) for row in self.rows if row.scores and row.gate]

    @property
    def verdict(self) -> Verdict:
        return worst(row.gate.verdict for row in self.rows if row.gate)

    @property
    def unmeasured(self) -> list[str]:
        return [reason for row in self.rows if row.gate and not row.scores for reason in row.gate.reasons]

    @property
    def cards(self) -> list[Card]:
        return [dimensions_card(self.rows, self.measured[0][0].title)] if self.named else []

    def count_shown(self) -> None:
        for scores, _ in self.measured:
            scores.count_shown()

    def junit(self) -> bytes:
        version = self.measured[0][0].run.version
        return junit_suites(
            suite_of(row.scores, row.gate) if row.scores else (version, row.dimension, "", row.gate)
            for row in self.rows
            if row.gate
        )

    def report_json(self, reports: Sequence[Report], **context: bool) -> Json:
        """The first dimension's report, with each one's under `dimensions`."""
        by_dimension = {report.scores.dimension: JudgeReport(report, context=context).data for report in reports}
        return with_each(by_dimension, "" if self.named else reports[0].scores.dimension.name)

    def gate_json(self) -> Json:
        """That of the dimension that does worst, with each one's under `dimensions`."""
        by_name = {scores.dimension.name: GateReport.of(scores, gate) for scores, gate in self.measured}
        lowest = max(by_name.values(), key=lambda result: list(Verdict).index(Verdict(result["verdict"])))
        if not self.named:
            return lowest
        name = next(name for name, result in by_name.items() if result is lowest)
        whole = {"verdict": str(self.verdict), "passed": self.verdict == Verdict.PASSED, "dimensions": by_name}
        whole["judge_verdict"] = str(worst(row.gate.of_judge.verdict for row in self.rows if row.gate))
        summary = Hinted(f"{name}: ", lowest["summary"]) if lowest["verdict"] == self.verdict else self.unmeasured[0]
        return {**lowest, **whole, "summary": summary, "obstacles": [*lowest["obstacles"], *self.unmeasured]}


def read_across(
    run: RunOnDimension,
    *,
    alone: bool,
    newest: bool,
    gold_version: str | None = None,
    split: str = "",
    confident: bool = False,
) -> AcrossDimensions:
    """`alone` keeps to the run's own dimension. For `newest`, see `runs_by_dimension`."""
    across = run.project.has_dimensions and not alone
    runs = runs_by_dimension(run, newest=newest, split=split or None) if across else {run.dimension: run}
    check_shared_version(list(runs), gold_version)
    rows = []
    for dimension, dimension_run in runs.items():
        if dimension_run:
            scores = Scores(dimension_run, gold_version=gold_version, split=split)
            rows.append(DimensionRow(dimension, scores, gate_of(scores, confident=confident)))
        else:
            rows.append(_not_run(dimension, f"The judge has not been run on {dimension.name}. Run it again."))
    if across and newest:
        rows += map(_never_asked, current_version(run.version.judge).unasked_dimensions)
    return AcrossDimensions(sorted(rows, key=lambda row: row.dimension.pk), across)


def _not_run(dimension: Dimension, reason: str) -> DimensionRow:
    return DimensionRow(
        dimension, None, Gate([], [Blocker(Verdict.INCONCLUSIVE, "Not run", reason)], False, "", "", False)
    )


def _never_asked(dimension: Dimension) -> DimensionRow:
    reason = (
        f"The judge was written before {dimension.name} was added, and is not asked about it. "
        "Edit the judge and choose the dimensions that it is for."
    )
    return _not_run(dimension, with_option(reason, "--dimension NAME"))


def read_chosen(
    project: Project,
    *,
    judge: str | None,
    run: int | str | None,
    dimension: str | None,
    split: str | None = None,
    **how: Any,
) -> AcrossDimensions:
    """What a command's or a request's options name."""
    chosen_run = choose_run(project, judge=judge, run=run, split=split, dimension=dimension)
    return read_across(chosen_run, alone=bool(dimension), newest=run is None, split=split or "", **how)


def project_rows(project: Project, run: RunOnDimension, *, newest: bool = True, split: str = "") -> list[DimensionRow]:
    """A row for every dimension in use, with this run's judge on those that it judges."""
    rows = {row.dimension: row for row in read_across(run, alone=False, newest=newest, split=split).rows}
    return [rows.get(dimension) or DimensionRow(dimension) for dimension in project.dimensions]


def newest_rows(project: Project) -> list[DimensionRow]:
    """A row for every dimension in use, with the judge that was last evaluated on it."""
    runs = {dimension: evaluations(dimension, None).first() for dimension in project.dimensions}
    rows = []
    for dimension, run in runs.items():
        if run:
            scores = current_scores(run)
            rows.append(DimensionRow(dimension, scores, gate_of(scores)))
        else:
            rows.append(DimensionRow(dimension))
    return rows


def dimensions_card(
    rows: Sequence[DimensionRow],
    judge: str = "",
    link: Callable[[DimensionRow], str] = lambda row: "",
    current: Dimension | None = None,
) -> Card:
    """A card with a row for each dimension. Without `judge`, it names the judges of the rows."""
    judges = list(dict.fromkeys(row.scores.title for row in rows if row.scores))
    several = len(judges) > 1 and not judge
    judge = judge or " and ".join(judges)

    rated = any(row.gate and row.gate.of_product for row in rows)

    def rate_cells(row: DimensionRow) -> list[Cell]:
        if row.gate and (rate := row.gate.of_product):
            return [Cell(rate.verdict.capitalize(), tone=rate.verdict.tone)]
        return [Cell("–", quiet=True)] if rated else []

    def cells(row: DimensionRow) -> list[Cell]:
        scores, gate = row.scores, row.gate
        ceiling = (scores.people if scores else people_of(row.dimension)).ceiling.figure
        figures = [
            (ceiling, "decimal"),
            (scores.headline.figure if scores else None, "decimal"),
            (scores.gap.figure if scores else None, "signed"),
        ]
        verdict = Cell("Not run" if gate else "–", quiet=True)
        if scores and gate:
            fitness = gate.of_judge.verdict
            verdict = Cell(fitness.capitalize(), page_url("report", scores) if link(row) else "", tone=fitness.tone)
        name = Cell(row.dimension.title, link(row), current=row.dimension == current)
        judge = scores.title if scores else "–"
        judged_by = [Cell(judge, quiet=True)] if several else []
        return [
            name,
            *(_figure_cell(figure, style) for figure, style in figures),
            verdict,
            *rate_cells(row),
            *judged_by,
        ]

    whose = f"Kappa, the gap to a person and the gate are those of {judge}." if judge else "No judge has been run yet."
    if several:
        whose = "Kappa, the gap to a person and the gate are those of the judge that was run last on each."
    if split := next((row.scores.split for row in rows if row.scores and row.scores.split), ""):
        whose += f" A row with a kappa is of the {split} split alone, its ceiling included."
    headings = ["Dimension", "Ceiling", "Kappa", "Gap to a person", "Gate"]
    if rated:
        headings.append("Product's rate")
    if several:
        headings.append("Judge")
    table = CardTable(tuple(headings), list(map(cells, rows)))
    return Card("dimensions", "By dimension", tables=[table], notes=[f"{whose} In brackets are 95% intervals."])


def _figure_cell(figure: Figure | None, style: str) -> Cell:
    if figure is None or not figure.defined:
        return Cell("–", quiet=True)
    return Cell(f"{STYLES[style](figure.value)} ({interval(figure, style)})")
