"""`adjudica agreement`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from adjudica.cli.common.options import dimension_option, json_option, project_argument
from adjudica.cli.common.site import on_project, only_reading
from adjudica.cli.common.terminal import print_json, print_table, say, warn_of
from labeller.text.wording import counted, decimal, figure_text, interval, percent

if TYPE_CHECKING:
    from labeller.agreement.report import AgreementReport
    from labeller.models import Project

MAX_PAIRS = 50


@click.command()
@project_argument
@json_option
@dimension_option
@on_project
@only_reading
def agreement(project: Project, as_json: bool, dimension_name: str) -> None:
    """Show how well people agree: the ceiling for a judge.

    \b
    Example:
      adjudica agreement answers
    """
    from labeller.agreement.report import agreement_report
    from labeller.projects.dimensions import chosen_dimensions, with_each

    dimensions = chosen_dimensions(project, dimension_name)
    reports = {
        dimension: agreement_report(dimension, most_pairs=None if as_json else MAX_PAIRS) for dimension in dimensions
    }
    if as_json:
        print_json(with_each({dimension: report.as_json() for dimension, report in reports.items()}, dimension_name))
    elif len(reports) == 1:
        _print(reports[dimensions[0]])
    else:
        rows = (
            (
                dimension.name,
                figure_text(report.ceiling),
                figure_text(report.alpha),
                report.unresolved,
                report.not_applicable,
            )
            for dimension, report in reports.items()
        )
        print_table(["Dimension", "Ceiling (kappa)", "Alpha", "Conflicts without gold", "Not applicable"], rows)
        say("Each figure has its 95% interval and its items. --dimension NAME gives the rest.")
    warn_of(dimension.about(warning) for dimension, report in reports.items() for warning in report.warnings)


def _print(report: AgreementReport) -> None:
    say(report.sentence)
    if report.explanation:
        say(report.explanation)
    say()
    if report.pairs:
        _print_figures(report)
    say(f"{counted(report.conflicts, 'conflict')} in these labels; {report.unresolved:,} without gold.")
    if report.not_blind:
        say(f"Left out as not blind: {counted(report.not_blind, 'label')}.")
    if report.not_applicable:
        say(f"Left out as not applicable: {counted(report.not_applicable, 'answer')}.")
    for title, names in (("Set aside", report.set_aside), ("Simulated annotators", report.simulated)):
        if names:
            say(f"{title}: {', '.join(names)}.")
    if report.advice:
        say(report.advice)


def _print_figures(report: AgreementReport) -> None:
    figures = [
        ("Ceiling (kappa)", figure_text(report.ceiling)),
        ("Raw agreement", figure_text(report.agreement, "percent")),
    ]
    if not report.checklist:
        others = {"Krippendorff's alpha": report.alpha, "Fleiss' kappa": report.fleiss, "Gwet's AC1": report.ac1}
        figures += [(title, figure_text(figure)) for title, figure in others.items()]
    if report.ceiling_with_set_aside:
        figures.insert(1, ("Ceiling with those set aside", figure_text(report.ceiling_with_set_aside)))
    if report.marks.defined:
        figures.append(("Agreement on where (marks)", figure_text(report.marks)))
    figures += [(f"  {name}", figure_text(figure)) for name, figure in report.marks_by_type.items() if figure.defined]
    print_table(["Figure", "Value (95% interval, items)"], figures)
    pairs = [
        (
            " and ".join(annotator.name for annotator in pair.annotators),
            f"{pair.agreement.n:,}",
            percent(pair.agreement.value),
            decimal(pair.kappa.value),
            interval(pair.kappa),
        )
        for pair in report.pairs
    ]
    print_table(["Annotators", "Items", "Agreement", "Kappa", "95% interval"], pairs)
    if len(pairs) < report.pair_count:
        say(f"These {len(pairs)} pairs share the most items. --json gives all {report.pair_count:,}.")
