"""The manual, held to the product: its list of commands, its links and its command lines."""

import re
import shlex
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt

from adjudica.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def commands(command=main, path=()):
    if not isinstance(command, click.Group):
        return {path: command}
    context = click.Context(command)
    below = (commands(command.get_command(context, name), (*path, name)) for name in command.list_commands(context))
    return {path: one for found in below for path, one in found.items()}


def tokens(page):
    for block in MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8")):
        yield from (block, *(block.children or ()))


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
    named = tuple(word for word in named if word not in ("", "COMMAND"))
    meant = [command for path, command in commands().items() if path[: len(named)] == named]
    if not meant:
        return [" ".join(named)]
    flags = {
        "--help",
        *(flag for one in meant for option in one.params for flag in option.opts + option.secondary_opts),
    }
    return [word for word in words if re.match(r"--?[a-z]", word) and word.partition("=")[0] not in flags]


def test_the_page_of_commands_lists_each_once_and_no_other():
    listed = re.findall(r"(?m)^\| `([a-z -]+)` \|", (ROOT / "docs/commands.md").read_text(encoding="utf-8"))
    assert sorted(listed) == sorted(" ".join(path) for path in commands())


def test_the_readme_links_every_page():
    linked = {token.attrs["href"].partition("#")[0] for token in tokens(PAGES[0]) if token.type == "link_open"}
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= linked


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
