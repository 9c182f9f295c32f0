"""The commands that read a judge's runs: report, compare and gate, and the gate's thresholds."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from adjudica.cli.common.options import (
    Command,
    confident_option,
    json_option,
    junit_option,
    markdown_option,
    name_first,
    name_last,
    project_argument,
    split_option,
    version_option,
)
from adjudica.cli.common.site import on_site
from adjudica.cli.common.terminal import print_json, print_table, say, warn_of
from adjudica.workflows.whole_file import whole_file
from labeller.errors import InvalidInput

if TYPE_CHECKING:
    from judging.models import Run
    from judging.report.layout import Card
    from judging.results.scores import Scores


def one_run(command: Command) -> Command:
    """The options that choose a run and the gold to score it against, for `_scores`."""
    judge = click.option("--judge", metavar="NAME", help="Use this judge's newest evaluation.")
    run = click.option("--run", metavar="ID", help="Use this run instead.")
    return project_argument(judge(run(split_option(version_option(command)))))


@click.command()
@one_run
@click.option("--epsilon", type=float, default=0.2, show_default=True, help="The Alternative Annotator Test's margin.")
@junit_option
@markdown_option
@json_option
@on_site
def report(epsilon: float, junit: Path | None, markdown: Path | None, as_json: bool, **choice: Any) -> None:
    """Print a judge's report: its kappa beside the ceiling, its biases and its gate.

    \b
    Example:
      adjudica report answers --judge correctness --gold-version launch
    """
    _print_report(_scores(**choice), as_json=as_json, epsilon=epsilon, junit=junit, markdown=markdown)


def print_report(run: "Run", as_json: bool) -> None:
    from judging.results.scores import Scores

    _print_report(Scores(run), as_json=as_json)


def _print_report(
    scores: "Scores", *, as_json: bool, junit: Path | None = None, markdown: Path | None = None, **options: float
) -> None:
    from judging.report.build import build_report
    from judging.report.cards.judge import byline, cards_of
    from judging.report.ci_files import junit_xml, markdown_summary
    from judging.report.layout import unlinked
    from judging.report.schema import JudgeReport

    built = build_report(scores, **options)
    title, cards = f"{scores.title}: gate {built.gate.verdict}", cards_of(built, unlinked)
    opening = [byline(built), str(built.summary), built.simulated]
    write_file(junit, lambda: junit_xml([(scores, built.gate)]))
    write_file(markdown, lambda: markdown_summary(title, [*opening, *built.warnings], cards))
    scores.count_shown()
    warn_of(built.warnings)
    if as_json:
        return print_json(JudgeReport(built, context={"examples": True}).data)
    print_cards(title, opening, cards)
    for kind in built.invalid.kinds:
        for example in kind.examples:
            say(
                f"Invalid reply ({kind.kind}) on {example['id']} {example['order']}".strip() + f": {example['reply']!r}"
            )


@click.command()
@one_run
@confident_option
@junit_option
@markdown_option
@json_option
@on_site
def gate(confident: bool, junit: Path | None, markdown: Path | None, as_json: bool, **choice: Any) -> None:
    """Hold a judge to the project's thresholds.

    It exits with 0 if the judge passes, 1 if it fails, 3 if that cannot be told, and 4 if the run is incomplete.

    \b
    Example:
      adjudica gate answers --judge correctness --confident --junit gate.xml
    """
    from judging.gate.checks import gate_of
    from judging.report.cards.judge import gate_card
    from judging.report.cautions import cautions, simulated_note
    from judging.report.ci_files import junit_xml, markdown_summary
    from judging.report.schema import GateReport
    from judging.report.summary import summarise

    scores = _scores(**choice)
    result, warnings = gate_of(scores, confident=confident), cautions(scores)
    title, summary = f"{scores.title}: gate {result.verdict}", str(summarise(scores, result))
    opening, cards = [summary, simulated_note(scores)], [gate_card(result, scores.run_text)]
    write_file(junit, lambda: junit_xml([(scores, result)]))
    write_file(markdown, lambda: markdown_summary(title, [*opening, *warnings], cards))
    scores.count_shown()
    warn_of(warnings)
    if as_json:
        print_json(GateReport.of(scores, result))
    else:
        print_cards(title, opening, cards)
    sys.exit(result.verdict.exit_code)


@click.command()
@project_argument
@click.option("--run", "run_ids", metavar="ID", multiple=True, help="Compare these runs, not each judge's newest.")
@split_option
@version_option
@click.option("--gate", "gated", is_flag=True, help="Exit as `gate` would for the judge that does worst.")
@confident_option
@junit_option
@markdown_option
@json_option
@on_site
def compare(
    project_name: str,
    run_ids: tuple[str, ...],
    split: str | None,
    gold_version: str | None,
    gated: bool,
    confident: bool,
    junit: Path | None,
    markdown: Path | None,
    as_json: bool,
) -> None:
    """Set every judge side by side on the same items, with cost beside quality.

    \b
    Example:
      adjudica compare answers --gate --markdown summary.md
    """
    from judging.report.ci_files import junit_xml, markdown_summary
    from judging.report.compare import compare_judges, comparison_cards
    from judging.report.schema import Comparison
    from judging.results.evaluations import find_run
    from labeller.projects.setup import find_project

    project = find_project(project_name)
    runs = [find_run(project, run_id) for run_id in dict.fromkeys(run_ids)]
    found = compare_judges(project, runs=runs, gold_version=gold_version, split=split, confident=confident)
    title, cards = f"The judges of {project.name}", comparison_cards(found, linked=False)
    opening = [found.byline, found.summary, found.simulated]
    write_file(junit, lambda: junit_xml([(entry.scores, entry.gate) for entry in found.entries]))
    write_file(markdown, lambda: markdown_summary(title, [*opening, *found.warnings], cards))
    found.count_shown()
    warn_of(found.warnings)
    if as_json:
        print_json(Comparison(found).data)
    else:
        print_cards(title, opening, cards)
    if gated:
        sys.exit(found.verdict.exit_code)


@click.command()
@project_argument
@click.option("--set", "values", multiple=True, metavar="BAR=VALUE", callback=name_first, help="A number, or off.")
@click.option(
    "--defect",
    "defect_criteria",
    multiple=True,
    metavar="DEFECT=CRITERION",
    callback=name_last,
    help="The criterion that it breaks.",
)
@click.option("--reset", is_flag=True, help="Start from the default thresholds.")
@json_option
@on_site
def bars(
    project_name: str, values: dict[str, str], defect_criteria: dict[str, str], reset: bool, as_json: bool
) -> None:
    """Show or change the thresholds that a project's judges must clear.

    \b
    Example:
      adjudica bars answers --set kappa=0.7 --set trap_rate=20% --set flip_rate=off
    """
    from judging.results.thresholds import set_thresholds, thresholds_for, thresholds_of
    from labeller.projects.setup import find_project

    project = find_project(project_name)
    if values or defect_criteria or reset:
        set_thresholds(project=project, values=values, defect_criteria=defect_criteria, reset=reset)
    stored = thresholds_of(project)
    numbers = {threshold: getattr(stored, threshold.name) for threshold in thresholds_for(project.scale)}
    if as_json:
        return print_json(
            {
                "bars": {threshold.name: value for threshold, value in numbers.items()},
                "defect_criteria": stored.defect_criteria,
            }
        )
    print_table(
        ["Threshold", "Meaning", "Value"],
        [[threshold.name, threshold.title, threshold.text(value)] for threshold, value in numbers.items()],
    )
    if stored.defect_criteria:
        print_table(["Defect", "Criterion"], stored.defect_criteria.items())


def _scores(
    project_name: str, judge: str | None, run: str | None, split: str | None, gold_version: str | None
) -> "Scores":
    from judging.results.evaluations import choose_run
    from judging.results.scores import Scores
    from labeller.projects.setup import find_project

    if not judge and run is None:
        raise InvalidInput("Name a judge with --judge NAME, or a run with --run ID.")
    chosen = choose_run(find_project(project_name), judge=judge, run=run, split=split)
    return Scores(chosen, gold_version=gold_version, split=split or "")


def write_file(path: Path | None, content: Callable[[], bytes]) -> None:
    if path is None:
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidInput(f"{path} cannot be written: {error.strerror}.") from error
    with whole_file(path) as file:
        file.write(content())


def print_cards(title: str, opening: Iterable[str], cards: Iterable["Card"]) -> None:
    say("\n".join([title, *filter(None, opening), ""]))
    for card in cards:
        say("\n".join([card.title.upper(), *card.lead]))
        for table in card.flat_tables:
            if table.folded:
                say(f"{table.folded}:")
            print_table(table.headings, ([cell.text for cell in row] for row in table.rows))
        if card.notes or not card.flat_tables:
            say("\n".join([*card.notes, ""]))
