"""The manual, held to the product: its size, its links, its command lines and its variables."""

import re
import shlex

import click
import pytest

from adjudica.cli import main
from tests.manual import MANUAL, PAGES, tokens
from tests.processes import ROOT

LINKED = [*PAGES, ROOT / "CHANGELOG.md", ROOT / "metrics/README.md"]
every_page = pytest.mark.parametrize("page", LINKED, ids=lambda page: page.relative_to(ROOT).as_posix())


def commands(command=main, path=()):
    if not isinstance(command, click.Group):
        return {path: command}
    context = click.Context(command)
    below = (commands(command.get_command(context, name), (*path, name)) for name in command.list_commands(context))
    return {path: one for found in below for path, one in found.items()}


def anchors(page):
    found = list(tokens(page))
    headings = (found[place + 1].content for place, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def command_lines(page):
    """What follows `adjudica` wherever code starts a command with it, up to a comment or a note beside it."""
    for token in tokens(page):
        if token.type in ("code_inline", "code_block", "fence"):
            code = re.sub(r"\s*\\\n\s*", " ", token.content)
            yield from re.findall(r"(?m)(?:^ *|\$\(|=\S+ |exec \w+ )adjudica (.+?)(?=  | \|\| | # |$)", code)


def faults_in(line):
    words = [word.strip("[]().") for word in shlex.split(line)]
    # In a synopsis, capitals or dots stand for any command, or any of a group's.
    named = tuple(words[:2] if isinstance(main.get_command(None, words[0]), click.Group) else words[:1])
    named = tuple(word for word in named if word not in ("", "COMMAND", "--help"))
    meant = [command for path, command in commands().items() if path[: len(named)] == named]
    if not meant:
        return [" ".join(named)]
    flags = {
        "--help",
        *(flag for one in meant for option in one.params for flag in option.opts + option.secondary_opts),
    }
    return [word for word in words if re.match(r"--?[a-z]", word) and word.partition("=")[0] not in flags]


def test_the_manual_is_short_enough_to_read():
    assert len(MANUAL) <= 15
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in MANUAL) <= 17_000


def test_every_image_is_shown():
    shown = {page.parent / token.attrs["src"] for page in MANUAL for token in tokens(page) if token.type == "image"}
    assert shown == set((ROOT / "docs/images").iterdir())


def test_every_variable_of_the_settings_is_documented():
    read = re.findall(r'"(ADJUDICA_[A-Z_]+[A-Z])"', (ROOT / "adjudica/settings.py").read_text(encoding="utf-8"))
    text = "".join(page.read_text(encoding="utf-8") for page in MANUAL)
    assert read
    assert [name for name in read if f"`{name}`" not in text] == []


def test_the_readme_links_every_page():
    linked = {token.attrs["href"].partition("#")[0] for token in tokens(MANUAL[0]) if token.type == "link_open"}
    assert {f"docs/{page.name}" for page in MANUAL[1:]} <= linked


@every_page
def test_links_and_their_anchors_resolve(page):
    broken = []
    for token in tokens(page):
        link = token.attrs.get("href") or token.attrs.get("src")
        if link and not re.match(r"https?:", link):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(link)
    assert broken == []


@every_page
def test_command_lines_name_real_commands_and_flags(page):
    assert {line: faults for line in command_lines(page) if (faults := faults_in(line))} == {}


def test_a_wrong_command_or_flag_is_caught_however_it_is_written(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "Run `adjudica improt a`.\n\n    A=1 adjudica serve [--prot N]\n\n"
        "```sh\nadjudica judge ad a\nadjudica run a \\\n  --judge b --quick  # --not-this\n```\n"
    )
    assert [faults_in(line) for line in command_lines(page)] == [["improt"], ["--prot"], ["judge ad"], ["--quick"]]
