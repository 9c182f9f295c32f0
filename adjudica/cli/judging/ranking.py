"""The command that ranks models."""

from typing import TYPE_CHECKING

import click

from adjudica.cli.common.options import dimension_option, json_option, project_argument
from adjudica.cli.common.site import on_project, only_reading
from adjudica.cli.common.terminal import print_json, print_table, say, warn

if TYPE_CHECKING:
    from labeller.models import Project


@click.command()
@project_argument
@click.option("--judge", "judge_name", default="", metavar="NAME", help="Add this judge's ranking, and correct it.")
@dimension_option
@json_option
@on_project
@only_reading
def rank(project: "Project", judge_name: str, dimension_name: str, as_json: bool) -> None:
    """Rank the models of a pair project, with an interval on each rank.

    \b
    Example:
      adjudica rank answers
    """
    from judging.judges.versions import planned_version
    from judging.scoring.ranking import Ranking
    from labeller.projects.dimensions import named_or_only

    ranking = Ranking(
        named_or_only(project, dimension_name), planned_version(project, judge_name) if judge_name else None
    )
    if as_json:
        return print_json(ranking.as_json())
    for title, table in ranking.titled:
        say(title)
        print_table(
            ("Rank", "Model", "Strength"),
            ((standing.ranks, standing.model, standing.strength_text) for standing in table),
        )
        say("")
    for warning in ranking.warnings:
        warn(warning)
    return None
