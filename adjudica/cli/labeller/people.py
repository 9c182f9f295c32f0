"""The commands about a project's people: how their work goes, and their checks and practice."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from adjudica.cli.common.listing import Group
from adjudica.cli.common.options import json_option, project_argument
from adjudica.cli.common.site import on_project, only_reading
from adjudica.cli.common.terminal import print_json, print_table, say
from labeller.text.wording import UNDEFINED, counted, duration, percent

if TYPE_CHECKING:
    from labeller.models import Project
    from labeller.queues.team import Teammate


@click.command()
@project_argument
@json_option
@on_project
@only_reading
def people(project: Project, as_json: bool) -> None:
    """Show each person's work, and who differs from the others.

    \b
    Examples:
      adjudica people answers
      adjudica export answers people --format csv
    """
    from labeller.queues.team import team_report

    report = team_report(project)
    if as_json:
        print_json(report.as_json())
        return
    for outlier in report.outliers:
        say(f"{outlier.sentence} {outlier.gold_sentence}")
    headings = ["Name", "Labels", "Time", "Median", "Last week"]
    if report.is_compared:
        headings += ["Checks missed", "Disagreed with one other"]
    print_table([*headings, ""], (_row(person, compared=report.is_compared) for person in report.people))
    say(report.finish.sentence)
    if report.has_checks:
        say("Checks are the hidden ones, and the items on which two or more others agree.")
    if report.advice:
        say(report.advice)


def _row(person: Teammate, *, compared: bool) -> list[str]:
    work, annotator = person.work, person.annotator
    times = [UNDEFINED, UNDEFINED]
    if work.median_seconds is not None:
        times = [duration(work.seconds), duration(work.median_seconds)]
    misses = [count.text for count in (person.checks, person.beside_one) if compared]
    marks = {"differs": person.flagged, "set aside": annotator.set_aside, "simulated": annotator.simulated}
    marked = ", ".join(
        filter(None, [*(mark for mark, holds in marks.items() if holds), *person.limit, person.practice])
    )
    return [annotator.name, f"{work.labels:,}", *times, f"{work.recent:,}", *misses, marked]


@click.group(cls=Group)
def checks() -> None:
    """Test people on items whose gold is settled, in hidden checks and in practice.

    \b
    Examples:
      adjudica checks set answers --share 0.1 --practice 10
      adjudica checks show answers
    """


@checks.command("set")
@project_argument
@click.option("--share", type=float, help="Of each person's items, or 0 for none.  [default: 0.1, with no option]")
@click.option("--practice", type=int, metavar="N", help="A newcomer first labels N items, and sees their gold.")
@click.option("--pass-mark", type=float, help="The share of practice that must be right, such as 0.8.")
@json_option
@on_project
def set_(project: Project, share: float | None, practice: int | None, pass_mark: float | None, as_json: bool) -> None:
    """Switch checks and practice on or off. What you leave out stays as it is.

    \b
    Examples:
      adjudica checks set answers
      adjudica checks set answers --practice 10 --pass-mark 0.8
    """
    from labeller.queues.checks import USUAL_SHARE, set_checks

    if share is None and practice is None and pass_mark is None:
        share = project.check_share or USUAL_SHARE
    set_checks(project=project, by="", share=share, practice=practice, pass_mark=pass_mark)
    _print_checks(project, as_json)


@checks.command()
@project_argument
@json_option
@on_project
def show(project: Project, as_json: bool) -> None:
    """Show the settings, and how many items have settled gold.

    \b
    Example:
      adjudica checks show answers
    """
    _print_checks(project, as_json)


def _print_checks(project: Project, as_json: bool) -> None:
    from labeller.queues.checks import settings_of
    from labeller.queues.practice import practice_shortfall

    settings = settings_of(project)
    if as_json:
        print_json(vars(settings))
        return
    say(f"Checks are {percent(settings.share)} of each person's items." if settings.share else "There are no checks.")
    if settings.practice:
        to_pass = f", and must get {percent(settings.pass_mark)} right" if settings.pass_mark else ""
        say(f"A newcomer practises on {counted(settings.practice, 'item')}{to_pass}.")
    say(f"{counted(settings.settled_items, 'item has', 'items have')} gold that is settled enough for this.")
    if warning := practice_shortfall(project):
        say(warning)
