"""Two versions of the support app, answering the same questions. The newer is friendlier, and gives refunds away."""

from collections.abc import Iterator

from adjudica.demo.replies import NEW_GREETING, hire_exchanges
from adjudica.demo.samples import Row
from judging.experiments.comparison import DiffRequest, ExperimentComparison
from judging.experiments.running import answers_to_judge
from judging.models import JudgeVersion
from judging.runs.chunk import work_here
from judging.runs.control import start_run
from labeller.importing.imports import add_rows
from labeller.importing.mapping.options import Options

BASELINE, CANDIDATE = "main", "new-prompt"
# The numbers of the questions that each version gets wrong. The first 18 are about refunds.
FAULTY = {
    BASELINE: {9, 22, 31, 40, 57, 68},
    CANDIDATE: {1, 2, 3, 5, 6, 7, 8, 9, 10, 12, 13, 14, 16, 17, 18, 27, 31, 50, 57},
}


def rows(version: str) -> Iterator[Row]:
    for number, exchange in enumerate(hire_exchanges(), start=1):
        greeting = NEW_GREETING if version == CANDIDATE and number % 4 else ""
        yield {"id": f"q{number:02}"} | exchange.row(is_faulty=number in FAULTY[version], greeting=greeting)


def add_versions(judge: JudgeVersion, source: str) -> None:
    """Import both versions, and have the judge read their answers."""
    project = judge.judge.project
    for version in (BASELINE, CANDIDATE):
        add_rows(project=project, rows=rows(version), name=source, options=Options(experiment=version))
    comparison = ExperimentComparison(project, DiffRequest(baseline=BASELINE, candidate=CANDIDATE, version=judge))
    if spec := answers_to_judge(comparison):
        work_here(start_run(spec, here=True).pk)
