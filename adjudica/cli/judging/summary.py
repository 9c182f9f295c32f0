"""The command that writes the hand-out."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from adjudica.cli.common.options import OUTPUT, dimension_option, project_argument, split_option, version_option
from adjudica.cli.common.site import on_project, only_reading
from adjudica.cli.common.terminal import warn
from adjudica.workflows.whole_file import whole_file

if TYPE_CHECKING:
    from labeller.models import Project


@click.command()
@project_argument
@click.option("--output", "-o", type=OUTPUT, help="Write to this file instead of standard output.")
@split_option
@version_option
@dimension_option
@on_project
@only_reading
def summary(
    project: "Project", output: Path | None, split: str | None, gold_version: str | None, dimension_name: str
) -> None:
    """Write one HTML file for someone with no account: who labelled, the ceiling, gold, judges and gate.

    \b
    Example:
      adjudica summary answers --output answers.html
    """
    from judging.report.html_summary import html_summary
    from labeller.projects.dimensions import chosen_dimensions

    html = html_summary(chosen_dimensions(project, dimension_name), gold_version=gold_version, split=split or None)
    if output is None:
        click.echo(html.page.encode(), nl=False)
    else:
        with whole_file(output) as file:
            file.write(html.page.encode())
        warn(f"Wrote {output}.")
    html.count_shown()
