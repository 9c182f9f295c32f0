"""The commands that read a judge's runs: report, compare and gate, and the gate's thresholds."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from adjudica.cli.common.options import (
    Command,
    confident_option,
    dimension_option,
    full_option,
    json_option,
    junit_option,
    markdown_option,
    name_first,
    name_last,
    project_argument,
    split_option,
    version_option,
)
from adjudica.cli.common.site import on_project, only_reading
from adjudica.cli.common.terminal import print_json, print_table, say, warn_of
from adjudica.workflows.whole_file import whole_file
from labeller.errors import InvalidInput
from labeller.hints import joined

if TYPE_CHECKING:
    from judging.models import RunOnDimension
    from judging.report.build import Report
    from judging.report.dimensions import AcrossDimensions
    from judging.report.layout import Card, Link
    from labeller.models import Dimension, Project


def one_run(command: Command) -> Command:
    """The options that choose a run and the gold to score it against, for `_chosen`."""
    judge = click.option("--judge", metavar="NAME", help="Use this judge's newest evaluation.")
    run = click.option("--run", metavar="ID", help="Use this run instead.")
    return project_argument(judge(run(split_option(version_option(dimension_option(command))))))


@click.command()
@one_run
@click.option("--epsilon", type=float, default=0.2, show_default=True, help="The Alternative Annotator Test's margin.")
@full_option
@junit_option
@markdown_option
@json_option
@on_project
@only_reading
def report(epsilon: float, full: bool, junit: Path | None, markdown: Path | None, as_json: bool, **choice: Any) -> None:
    """Print a judge's report: its verdict, four figures, its gate and its errors.

    \b
    Example:
      adjudica report answers --judge correctness --gold-version launch
    """
    _print_report(_chosen(**choice), as_json=as_json, full=full, epsilon=epsilon, junit=junit, markdown=markdown)


def print_report(run: "RunOnDimension", as_json: bool, *, alone: bool, full: bool = False) -> None:
    from judging.report.dimensions import read_across

    _print_report(read_across(run, alone=alone, newest=False), as_json=as_json, full=full)


def _print_report(
    across: "AcrossDimensions",
    *,
    as_json: bool,
    full: bool,
    junit: Path | None = None,
    markdown: Path | None = None,
    **options: Any,
) -> None:
    """With several dimensions, the terminal has their table and each one's summary, and the files have everything."""
    from judging.report.build import build_report
    from judging.report.cards.judge import byline, cards_of, figures_card, opening_cards
    from judging.report.ci_files import markdown_summary
    from judging.report.layout import unlinked

    reports = [build_report(scores, gate=gate, **options) for scores, gate in across.measured]
    first, title = reports[0], _title(across)
    summaries = [report.scores.dimension.about(str(report.summary)) for report in reports]
    opening = [*([] if across.named else [byline(first)]), *summaries, *across.unmeasured, first.simulated]

    def cards(of: Callable[["Report", "Link"], list["Card"]]) -> list["Card"]:
        return [
            card
            for report in reports
            for card in _headed(report.scores.dimension, [figures_card(report), *of(report, unlinked)])
        ]

    warnings = [report.scores.dimension.about(warning) for report in reports for warning in report.warnings]
    write_file(junit, across.junit)
    write_file(markdown, lambda: markdown_summary(title, [*opening, *warnings], [*across.cards, *cards(cards_of)]))
    across.count_shown()
    warn_of(warnings)
    if as_json:
        return print_json(across.report_json(reports, examples=True))
    print_cards(title, opening, [*across.cards, *cards(cards_of)] if full else across.cards or cards(opening_cards))
    if not full:
        flags = "--dimension NAME or --full" if across.named else "--full"
        return say(f"`adjudica report` with {flags} gives the rest.")
    for kind in first.invalid.kinds:
        for example in kind.examples:
            say(
                f"Invalid reply ({kind.kind}) on {example['id']} {example['order']}".strip() + f": {example['reply']!r}"
            )


def _title(across: "AcrossDimensions") -> str:
    return f"{across.measured[0][0].title}: gate {across.verdict}"


def _headed(dimension: "Dimension", cards: Iterable["Card"]) -> list["Card"]:
    return [replace(card, title=dimension.about(card.title)) for card in cards]


@click.command()
@one_run
@confident_option
@junit_option
@markdown_option
@json_option
@on_project
@only_reading
def gate(confident: bool, junit: Path | None, markdown: Path | None, as_json: bool, **choice: Any) -> None:
    """Hold a judge to the project's thresholds.

    It exits with 0 if the judge passes, 1 if it fails, 3 if that cannot be told, and 4 if the run is incomplete.
    With several dimensions, the worst verdict counts.

    \b
    Example:
      adjudica gate answers --judge correctness --confident --junit gate.xml
    """
    from judging.report.cards.judge import gate_card
    from judging.report.cautions import cautions, simulated_note
    from judging.report.ci_files import markdown_summary
    from judging.report.summary import summarise

    across = _chosen(confident=confident, **choice)
    title = _title(across)
    gated = [(scores.dimension, scores, result) for scores, result in across.measured]
    opening = [dimension.about(str(summarise(scores, result))) for dimension, scores, result in gated]
    opening += [*across.unmeasured, simulated_note(gated[0][1])]
    cards = [
        *across.cards,
        *(
            card
            for dimension, scores, result in gated
            for card in _headed(dimension, [gate_card(result, scores.run_text)])
        ),
    ]
    warnings = [dimension.about(warning) for dimension, scores, _ in gated for warning in cautions(scores)]
    write_file(junit, across.junit)
    write_file(markdown, lambda: markdown_summary(title, [*opening, *warnings], cards))
    across.count_shown()
    warn_of(warnings)
    if as_json:
        print_json(across.gate_json())
    else:
        print_cards(title, opening, cards)
    sys.exit(across.verdict.exit_code)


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
@dimension_option
@on_project
@only_reading
def compare(
    project: "Project",
    run_ids: tuple[str, ...],
    split: str | None,
    gold_version: str | None,
    gated: bool,
    confident: bool,
    junit: Path | None,
    markdown: Path | None,
    as_json: bool,
    dimension_name: str,
) -> None:
    """Set every judge side by side on the same items, with cost beside quality.

    \b
    Example:
      adjudica compare answers --gate --markdown summary.md
    """
    from judging.report.ci_files import junit_xml, markdown_summary
    from judging.report.compare import compare_on_each, comparison_cards, comparisons_json, verdict_on_all
    from judging.results.evaluations import find_run
    from labeller.projects.dimensions import chosen_dimensions

    runs = [find_run(project, run_id) for run_id in dict.fromkeys(run_ids)]
    dimensions = chosen_dimensions(project, dimension_name)
    comparisons = compare_on_each(dimensions, runs=runs, gold_version=gold_version, split=split, confident=confident)
    title, by_dimension = f"The judges of {project.name}", comparisons.items()
    cards = [
        card
        for dimension, comparison in by_dimension
        for card in _headed(dimension, comparison_cards(comparison, linked=False))
    ]
    opening = [
        dimension.about(text)
        for dimension, comparison in by_dimension
        for text in (comparison.byline, comparison.summary)
    ]
    opening += dict.fromkeys(comparison.simulated for comparison in comparisons.values())
    warnings = [dimension.about(warning) for dimension, comparison in by_dimension for warning in comparison.warnings]
    write_file(
        junit,
        lambda: junit_xml(
            [(entry.scores, entry.gate) for _, comparison in by_dimension for entry in comparison.entries]
        ),
    )
    write_file(markdown, lambda: markdown_summary(title, [*opening, *warnings], cards))
    for comparison in comparisons.values():
        comparison.count_shown()
    warn_of(warnings)
    if as_json:
        print_json(comparisons_json(dimensions, comparisons, dimension_name))
    else:
        print_cards(title, opening, cards)
    if gated:
        sys.exit(verdict_on_all(dimensions, comparisons).exit_code)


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
@dimension_option
@on_project
def bars(
    project: "Project",
    values: dict[str, str],
    defect_criteria: dict[str, str],
    reset: bool,
    as_json: bool,
    dimension_name: str,
) -> None:
    """Show or change the thresholds that a project's judges must clear.

    \b
    Example:
      adjudica bars answers --set kappa=0.7 --set trap_rate=20% --set flip_rate=off
    """
    from judging.results.thresholds import set_thresholds_of_all, thresholds_for, thresholds_json
    from labeller.projects.dimensions import chosen_dimensions, with_each

    dimensions = chosen_dimensions(project, dimension_name)
    if values or defect_criteria or reset:
        set_thresholds_of_all(dimensions, values=values, defect_criteria=defect_criteria, reset=reset)
    stored = {dimension: thresholds_json(dimension) for dimension in dimensions}
    if as_json:
        return print_json(with_each(stored, dimension_name))
    for dimension, thresholds in stored.items():
        rows = [
            [threshold.name, threshold.title, threshold.text(thresholds["bars"][threshold.name])]
            for threshold in thresholds_for(dimension.scale)
        ]
        print_table([dimension.about("Threshold"), "Meaning", "Value"], rows)
        if thresholds["defect_criteria"]:
            print_table(["Defect", "Criterion"], thresholds["defect_criteria"].items())


def _chosen(
    project: "Project", judge: str | None, run: str | None, dimension_name: str, **how: Any
) -> "AcrossDimensions":
    from judging.report.dimensions import read_chosen

    if not judge and run is None:
        raise InvalidInput("Name a judge with --judge NAME, or a run with --run ID.")
    return read_chosen(project, judge=judge, run=run, dimension=dimension_name, **how)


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
    say(joined("\n", [title, *filter(None, opening), ""]))
    for card in cards:
        say(joined("\n", [card.title.upper(), *card.lead]))
        for table in card.flat_tables:
            if table.folded:
                say(f"{table.folded}:")
            print_table(table.headings, ([cell.text for cell in row] for row in table.rows))
        if card.notes or not card.flat_tables:
            say("\n".join([*card.notes, ""]))
