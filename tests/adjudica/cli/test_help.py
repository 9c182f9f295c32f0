"""The command line as someone who has never used it reads it."""

import click
import pytest
from click.testing import CliRunner

from adjudica.cli import COMMANDS, main
from adjudica.cli.common.terminal import working


def paths(command=main, path=()):
    yield path
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from paths(command.get_command(context, name), (*path, name))


@pytest.mark.parametrize("path", list(paths()), ids=" ".join)
def test_help_has_an_example_and_no_line_cut_short(path):
    text = CliRunner().invoke(main, [*path, "--help"]).output
    assert " ".join(["adjudica", *path]) in text.partition("Example")[2]
    assert not [line for line in text.splitlines()[1:] if line.endswith("...") and line[-4].islower()]


def test_help_lists_every_command_once_with_the_first_steps_first():
    listing = CliRunner().invoke(main, ["--help"]).output.partition("Start here:")[2]
    names = [line.split()[0] for line in listing.splitlines() if line.startswith("  ") and line[2] != " "]
    assert names[:6] == ["demo", "serve", "import", "judge", "run", "report"]
    assert sorted(names) == sorted(COMMANDS)


def test_a_mistyped_command_names_the_one_meant():
    result = CliRunner().invoke(main, ["improt"])
    assert (result.exit_code, "Did you mean 'import'?" in result.output) == (2, True)


@pytest.mark.parametrize("terminal", [True, False])
def test_long_work_shows_a_bar_on_a_terminal_alone(terminal, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    with working("Backing up"):
        pass
    printed = capsys.readouterr()
    assert (printed.out, "Backing up" in printed.err) == ("", terminal)
