"""The `adjudica` command. Each command's module loads only when it is asked for."""

import sys
from importlib import import_module

import click

from labeller.errors import Refusal

# Command name: "module:function" under adjudica.cli.
COMMANDS = {
    "demo": "server:demo",
    "serve": "server:serve",
    "worker": "worker:worker",
    "judge": "judges:judge",
    "run": "runs:run",
    "schedule": "schedules:schedule",
    "split": "splitting:split",
    "probe": "probes:probe",
    "splits": "joint:splits",
    "second-opinion": "joint:second_opinion",
    "report": "reports:report",
    "compare": "reports:compare",
    "gate": "reports:gate",
    "score": "scoring:score",
    "summary": "summary:summary",
    "bars": "reports:bars",
    "import": "importing:import_items",
    "import-verdicts": "importing:import_verdicts",
    "export": "exporting:export",
    "agreement": "agreement:agreement",
    "gold": "gold:gold",
    "copy": "copying:copy",
    "pairs": "copying:pairs",
    "backup": "backing_up:backup",
    "restore": "backing_up:restore",
    "invite": "accounts:invite",
    "token": "accounts:token",
    "reset-password": "accounts:reset_password",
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

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            from adjudica.cli.terminal import warn

            warn(f"Error: {refusal}")
            sys.exit(2)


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
