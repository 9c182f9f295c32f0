"""The `adjudica` command. Each command's module loads only when it is asked for."""

import contextlib
import io
import os
import sys
import traceback
from difflib import get_close_matches
from importlib import import_module
from typing import Any

import click

from adjudica.cli.common.listing import list_in_full
from adjudica.cli.common.terminal import CRASHED, warn
from labeller.errors import InvalidInput
from labeller.hints import for_command

# Command name: "module:function" under adjudica.cli.
COMMANDS = {
    "demo": "site.server:demo",
    "serve": "site.server:serve",
    "worker": "site.worker:worker",
    "judge": "judging.judges:judge",
    "run": "judging.runs:run",
    "schedule": "judging.schedules:schedule",
    "split": "judging.splitting:split",
    "probe": "judging.probes:probe",
    "disputes": "judging.ensembles:disputes",
    "second-opinion": "judging.ensembles:second_opinion",
    "report": "judging.reports:report",
    "compare": "judging.reports:compare",
    "gate": "judging.reports:gate",
    "score": "judging.scoring:score",
    "diff": "judging.experiments:diff",
    "experiments": "judging.experiments:experiments",
    "rank": "judging.ranking:rank",
    "traces": "judging.production:traces",
    "connect": "judging.connections:connect",
    "routine": "judging.production:routine",
    "trend": "judging.production:trend",
    "summary": "judging.summary:summary",
    "bars": "judging.reports:bars",
    "import": "labeller.importing:import_items",
    "import-verdicts": "labeller.importing:import_verdicts",
    "export": "labeller.exporting:export",
    "agreement": "labeller.agreement:agreement",
    "people": "labeller.people:people",
    "checks": "labeller.people:checks",
    "gold": "labeller.gold:gold",
    "dimension": "labeller.dimensions:dimension",
    "marks": "labeller.settling:marks",
    "corrections": "labeller.settling:corrections",
    "copy": "labeller.copying:copy",
    "pairs": "labeller.copying:pairs",
    "config": "site.config:config",
    "backup": "site.backing_up:backup",
    "restore": "site.backing_up:restore",
    "invite": "site.accounts:invite",
    "token": "site.accounts:token",
    "reset-password": "site.accounts:reset_password",
}
# The help, in the order in which a newcomer needs it.
SECTIONS = {
    "Start here": ["demo", "serve", "import", "judge", "run", "report"],
    "People and gold": [
        "invite",
        "people",
        "checks",
        "agreement",
        "gold",
        "dimension",
        "marks",
        "corrections",
        "export",
        "copy",
        "pairs",
        "rank",
    ],
    "Testing a judge": ["gate", "bars", "compare", "split", "import-verdicts", "probe", "disputes", "second-opinion"],
    "Putting it to work": [
        "score",
        "diff",
        "experiments",
        "summary",
        "schedule",
        "traces",
        "connect",
        "routine",
        "trend",
    ],
    "Running a site": ["worker", "config", "backup", "restore", "token", "reset-password"],
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, function = COMMANDS[cmd_name].split(":")
        command: click.Command = getattr(import_module(f"adjudica.cli.{module}"), function)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            list_in_full(formatter, title, {name: self.get_command(ctx, name) for name in names})

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing and (near := get_close_matches(args[0], COMMANDS, 1)):
            ctx.fail(f"No such command {args[0]!r}. Did you mean {near[0]!r}?")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except InvalidInput as rejection:
            warn(f"Error: {for_command(rejection.message)}")
            sys.exit(2)
        except BrokenPipeError:
            # A reader such as `head` has had enough, which needs no message. Python flushes once more as it exits.
            _discard_output()
            sys.exit(2)
        except OSError as error:
            # Such as a full disk, for which click would exit with 1.
            warn(f"Error: {error}")
            _discard_output()
            sys.exit(2)

    def main(self, *args: Any, **options: Any) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                # Windows gives a file or a pipe its legacy code page, which has no minus sign.
                stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")
        try:
            return super().main(*args, **options)
        except Exception:
            warn(traceback.format_exc())
            sys.exit(CRASHED)


def _discard_output() -> None:
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (sys.stdout, sys.stderr):
        # A stream in memory has no descriptor.
        with contextlib.suppress(io.UnsupportedOperation):
            os.dup2(nowhere, stream.fileno())
    os.close(nowhere)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="adjudica")
def main() -> None:
    """Find out whether an LLM judge can stand in for your people.

    \b
    Examples:
      adjudica demo
      adjudica import answers items.csv
      adjudica run answers --judge keyword
    """
