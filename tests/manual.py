"""The manual's pages, and the examples in them.

In a page, a `text` block is what the block before it prints, and a block with `title="NAME"` is that file. A command
that should not exit with 0 ends in `# exits N`.
"""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from tests.processes import ROOT

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [*MANUAL, ROOT / "client/README.md"]


@dataclass
class Example:
    section: str
    language: str
    code: str
    file: str = ""
    prints: str = ""

    @property
    def lines(self):
        return [line for line in re.sub(r"\s*\\\n\s*", " ", self.code).splitlines() if line]

    def check(self, printed):
        for line in self.prints.splitlines():
            assert " ".join(line.split()) in " ".join(printed.split()), printed


def tokens(page):
    for block in MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8")):
        yield from (block, *(block.children or ()))


def examples(page, section=None):
    """Those of a page, named from the repository's root, or of one of its sections."""
    found, heading, parts = [], "", list(tokens(ROOT / page))
    for place, token in enumerate(parts):
        assert token.type != "code_block", f"Fence this and name its language: {token.content}"
        if token.type == "heading_open":
            heading = parts[place + 1].content
        elif token.type == "fence" and token.info == "text":
            assert (parts[place - 1].type, found[-1].language, found[-1].prints) == ("fence", "sh", ""), token.content
            found[-1].prints = token.content
        elif token.type == "fence":
            language, file = re.fullmatch(r'(\w+)(?: title="(.+)")?', token.info).groups("")
            found.append(Example(heading, language, token.content, file))
    return [one for one in found if section in (None, one.section)]


def run_here(example, cli):
    """Write a file, or run commands: `adjudica` in this process, which saves a second each, and the rest in a shell."""
    if example.file:
        Path(example.file).write_text(example.code, encoding="utf-8")
        return
    assert example.language == "sh"
    example.check("".join(_run(line, cli) for line in example.lines))


def _run(line, cli):
    if not line.startswith("adjudica "):
        return _shell(line)
    ending = r"(?: > (\S+))?(?: \|\| \[ \$\? -eq (\d) \])?(?: +# exits (\d))?"
    words, file, allowed, expected = re.fullmatch(rf"adjudica (.+?){ending}", line).groups()
    result = cli(*_shell(rf"printf '%s\0' {words}").split("\0")[:-1], code=None)
    assert result.exit_code in (int(expected or 0), allowed and int(allowed)), f"{line}\n{result.output}"
    if file:
        Path(file).write_text(result.stdout, encoding="utf-8")
    return "" if file else result.stdout


def _shell(line):
    return subprocess.run(["sh", "-euc", line], check=True, stdout=subprocess.PIPE, text=True).stdout
