"""The commands for live traffic."""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from adjudica.cli.common.listing import Group
from adjudica.cli.common.options import dimension_option, json_option, judge_option, project_argument
from adjudica.cli.common.site import named_judge, on_project, on_site, only_reading
from adjudica.cli.common.terminal import print_json, print_table, say, warn, warn_of
from adjudica.cli.judging.runs import INCOMPLETE, wait_for_run

if TYPE_CHECKING:
    from labeller.models import Project

settle_option = click.option(
    "--settle", type=float, default=60, show_default=True, metavar="SECONDS", help="How long a finished trace is quiet."
)


@click.group(cls=Group)
def traces() -> None:
    """Receive OpenTelemetry traces, make items of them, and send verdicts back.

    \b
    Example:
      adjudica traces token support
    """


@traces.command()
@project_argument
@json_option
@on_site
def token(project_name: str, as_json: bool) -> None:
    """Print a token that can send traces to a project, and do nothing else. A new project is PASS/FAIL.

    \b
    Example:
      TOKEN=$(adjudica traces token support)
    """
    from judging.production.tokens import issue_trace_token, otlp_path
    from labeller.accounts.links import absolute
    from labeller.models import Project
    from labeller.projects.setup import create_project, slug_of
    from labeller.scale import SINGLE, Scale

    project = Project.objects.filter(slug=slug_of(project_name)).first()
    if project is None:
        project = create_project(name=project_name, scale=Scale.declare(SINGLE))
        warn(f"Made the project {project.slug}.")
    issued, endpoint = issue_trace_token(project), absolute(otlp_path(project))
    if as_json:
        return print_json({"token": issued, "endpoint": endpoint})
    warn(f"Send to OTEL_EXPORTER_OTLP_ENDPOINT={endpoint} with OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf")
    return say(issued)


@traces.command()
@project_argument
@settle_option
@json_option
@on_project
def status(project: "Project", settle: float, as_json: bool) -> None:
    """Count what is in the inbox.

    \b
    Example:
      adjudica traces status support
    """
    from judging.production.inbox import standing_of

    standing = standing_of(project, settle)
    warn_of(standing.warnings)
    return (
        print_json(standing.as_json())
        if as_json
        else print_table((), ((name, f"{n:,}") for name, n in standing.counts))
    )


@traces.command()
@project_argument
@click.option("--size", type=int, default=500, show_default=True, help="The most to take.")
@settle_option
@json_option
@on_project
def take(project: "Project", size: int, settle: float, as_json: bool) -> None:
    """Make items of finished traces, chosen at random. An item's id is its trace's.

    \b
    Example:
      adjudica traces take support --size 100
    """
    from judging.production.taking import take_traces

    outcome = take_traces(project=project, size=size, settle=settle)
    warn_of(outcome.warnings)
    return print_json(asdict(outcome)) if as_json else say(outcome.sentence)


@traces.command()
@project_argument
@judge_option
@click.option("--otlp", "url", metavar="URL", required=True, help="A receiver, such as http://localhost:4318.")
@click.option("--keep", is_flag=True, help="From now on, a worker sends them there. An empty URL ends that.")
@click.option("--again", is_flag=True, help="Also send those that a receiver refused before.")
@json_option
@on_project
def push(project: "Project", judge_name: str, url: str, keep: bool, again: bool, as_json: bool) -> None:
    """Send the verdicts that are not yet sent to URL/v1/logs, as events on their traces.

    It exits with 4 if the receiver did not take them all. Those that it did not answer wait for the next time.

    \b
    Example:
      adjudica traces push support --judge helpful --otlp http://localhost:4318 --keep
    """
    from judging.production import outbox

    judge = named_judge(project, judge_name, to_change=keep)
    if again or (keep and url):
        outbox.offer_again(judge)
    pushed = outbox.push(judge, url) if url or not keep else outbox.Pushed(0, 0)
    if keep:
        outbox.set_destination(judge=judge, url=url, again=False)
    print_json(asdict(pushed)) if as_json else say(pushed.summary)
    sys.exit(INCOMPLETE if pushed.problem else 0)


@click.group(cls=Group)
def routine() -> None:
    """Sample, judge and correct what comes in, each day or week.

    \b
    Example:
      adjudica routine set support weekly --judge helpful
    """


@routine.command("set")
@project_argument
@click.argument("every", type=click.Choice(["daily", "weekly"]))
@judge_option
@click.option("--size", type=int, default=500, show_default=True, help="Traces to judge in each period.")
@click.option("--labels", type=int, default=60, show_default=True, help="Items to ask people about in each.")
@click.option("--cap", type=float, metavar="DOLLARS", help="For each period.  [default: 5, if the judge has prices]")
@dimension_option
@json_option
@on_project
def set_one(project: "Project", judge_name: str, dimension_name: str, as_json: bool, **settings: Any) -> None:
    """Start or replace a project's routine. Its first period ends as soon as 20 items have come.

    \b
    Example:
      adjudica routine set support weekly --judge helpful --cap 2.50
    """
    from judging.production.routine import cap_of, sentence, set_routine

    routine = set_routine(judge=named_judge(project, judge_name, to_change=True), dimension=dimension_name, **settings)
    facts = {name: getattr(routine, name) for name in ("every", "size", "labels", "next_at")} | {"cap": cap_of(routine)}
    return print_json({"judge": judge_name, **facts}) if as_json else say(sentence(routine))


@routine.command()
@project_argument
@json_option
@on_project
def remove(project: "Project", as_json: bool) -> None:
    """End a project's routine. Its periods stay.

    \b
    Example:
      adjudica routine remove support
    """
    from judging.production.routine import remove_routine

    remove_routine(project=project)
    return print_json({}) if as_json else say(f"{project.slug} has no routine now.")


@routine.command()
@project_argument
@settle_option
@json_option
@on_project
def run(project: "Project", settle: float, as_json: bool) -> None:
    """End the current period now, judge it, and print the trend. It needs no server.

    \b
    Example:
      adjudica routine run support
    """
    from judging.production.routine import FEWEST_ITEMS, advance_here, routine_of

    routine = routine_of(project)
    last = routine.after_import
    for period in advance_here(routine.project, now=True, settle=settle):
        if period.run and period.run.is_running:
            wait_for_run(period.run)
    for period in advance_here(project, settle=settle):
        if period.problem:
            warn(period.problem)
    if routine_of(routine.project).after_import == last:
        warn(f"No period ended, since fewer than {FEWEST_ITEMS} items have come since the last.")
    _print_trend(project, routine.judge.name, routine.dimension.name, "", as_json)


@click.command()
@project_argument
@judge_option
@click.option("--label", default="", help="The label whose rate is wanted, if not PASS or A.")
@dimension_option
@json_option
@on_project
@only_reading
def trend(project: "Project", judge_name: str, label: str, dimension_name: str, as_json: bool) -> None:
    """Print a judge's raw and corrected rate for each period, or each import that it scored.

    \b
    Example:
      adjudica trend support --judge helpful
    """
    _print_trend(project, judge_name, dimension_name, label, as_json)


def _print_trend(project: "Project", judge_name: str, dimension_name: str, label: str, as_json: bool) -> None:
    from judging.judges.versions import current_version, judged_dimension
    from judging.production.trend import trend_json, trend_of

    judge = named_judge(project, judge_name)
    points = trend_of(judge, dimension := judged_dimension(current_version(judge), dimension_name), label=label)
    if as_json:
        return print_json(trend_json(judge, dimension, points))
    if not points:
        return say(f"{judge_name} has scored nothing yet. Start with `adjudica score` or `adjudica routine set`.")
    rows = (
        (
            f"{point.start:%Y-%m-%d} {point.name}".strip(),
            *point.texts,
            point.judged_by,
            f"{point.standing}; it fell" if point.dropped else point.standing,
        )
        for point in points
    )
    return print_table(("From", f"Raw {points[0].score.rate_name}", "Corrected", "Judge", "Corrected by"), rows)
