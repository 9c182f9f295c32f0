"""Markdown as safe HTML: raw HTML stays text, and nothing is fetched from anywhere.

Rendering is counted in steps, of a few microseconds each. A text that would take too many is shown as it was typed,
and so is one that would lose some of its words.
"""

import html
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from django.utils.html import escape
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.common.utils import escapeHtml
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from labeller.fields import UNSTORABLE
from labeller.text.attachments import by_kind
from labeller.text.highlighting import coloured
from labeller.text.positions import LINE_END, Range, TextLost, record_addresses, undrawn_ranges
from labeller.text.verbatim import keep_signs

MAX_MARKDOWN_LENGTH = 200_000
STEPS_A_CHARACTER, MIN_STEPS, MAX_STEPS, MAX_PAGE_STEPS = 4, 500, 50_000, 120_000
# What one rule does between two steps is not counted, so the processor's time is limited too.
MAX_PAGE_SECONDS = 2.0
# The parser drops whatever lies deeper than this, and in a list all the text after it.
DEEPEST = 20
_INDENTED = re.compile(r"^(?: {2}|\t)[ \t]*+\S", re.MULTILINE)
# One line that starts with a letter and has no sign of Markdown's. Most turns are, and parsing is a tenth of a save.
_NO_MARKUP = re.compile(r"[^\W\d_][^\x00-\x1f*_`\[<&~\\$]*")
# A link, strong or code marks in pairs, a fence, and what opens a heading or a quotation.
_DECORATION = re.compile(
    r"!?\[([^\[\]\n]*)\]\([^()\s]*\)|^ *```\w*|(\*\*|`)([^*`\n]+)\2|^ *(?:#{1,6}|>) ", re.MULTILINE
)


class _TooCostly(Exception):
    pass


class _Rendered(NamedTuple):
    html: str
    undrawn: Sequence[Range] = ()


@dataclass
class _Budget:
    steps: int = MAX_PAGE_STEPS
    seconds: float = MAX_PAGE_SECONDS


_page: ContextVar[_Budget | None] = ContextVar("markdown_budget", default=None)


@contextmanager
def one_page() -> Iterator[None]:
    """Let all the Markdown that is rendered within the block share one budget."""
    token = _page.set(_page.get() or _Budget())
    try:
        yield
    finally:
        _page.reset(token)


class _Meter:
    """Counts one text's steps: each rule that is tried, each block token that is made, its formulas and its length."""

    def __init__(self, text: str, page: _Budget) -> None:
        self._allowed = min(MIN_STEPS + STEPS_A_CHARACTER * len(text), MAX_STEPS, page.steps)
        self._page, self._started = page, time.thread_time()
        self._steps, self._tokens = 10 + len(text) // 20, 0

    def step(self, tokens: int = 0, *, cost: int = 1) -> None:
        self._steps, self._tokens = self._steps + cost, max(self._tokens, tokens)
        if self._steps + self._tokens > self._allowed or time.thread_time() - self._started > self._page.seconds:
            raise _TooCostly

    def charge_page(self) -> None:
        self._page.steps -= self._steps + self._tokens
        self._page.seconds -= time.thread_time() - self._started


def _block_step(state: StateBlock, *_: Any) -> bool:
    state.env["meter"].step(len(state.tokens))
    return False


def _inline_step(state: StateInline, _silent: bool) -> bool:
    state.env["meter"].step()
    return False


def _image(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    image = tokens[index]
    return f'<span class="tag">Image: {escape(image.content)} ({escape(str(image.attrs["src"])[:200])})</span>'


def _dress(token: Token) -> None:
    if token.type == "inline":
        for child in token.children or ():
            if child.type == "link_open":
                child.attrs.update(target="_blank", rel="noopener noreferrer nofollow")
    elif token.type == "list_item_open" and token.info:
        # A browser would count from the first number, whatever the others are.
        token.attrs["value"] = token.info
    elif style := token.attrs.pop("style", None):
        # A table's alignment comes as an inline style, which the content security policy refuses.
        token.attrs["class"] = str(style).replace("text-align:", "align-")
    elif token.type in ("paragraph_open", "heading_open", "bullet_list_open", "ordered_list_open", "blockquote_open"):
        token.attrs["dir"] = "auto"


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("js-default", {"html": False, "breaks": True, "maxNesting": DEEPEST})
    parser.options["highlight"] = lambda code, language, _attributes: coloured(code, language)
    # As a rule that may end these blocks, it is also tried at each of their lines, and at each row of a table.
    parser.block.ruler.before("table", "meter", _block_step, {"alt": ["paragraph", "blockquote", "list"]})
    parser.inline.ruler.before("text", "meter", _inline_step)
    parser.add_render_rule("image", _image)
    keep_signs(parser)
    record_addresses(parser)
    # A link definition renders as nothing, which would hide a line such as "[1]: source" from the annotator.
    # The others are switched off by the options, and would only be tried in vain.
    return parser.disable(["reference", "linkify", "html_inline", "html_block", "replacements", "smartquotes"])


def printable(text: str) -> str:
    """Text that can be encoded: NUL and lone surrogates become the replacement character."""
    if text.isascii() and "\x00" not in text:
        return text
    return UNSTORABLE.sub("\ufffd", text)


def shortened(text: object, length: int) -> str:
    """Django's own normalises the whole text first, which takes quadratic time on a run of accents."""
    whole = str(text)
    return whole if len(whole) <= length else f"{whole[: length - 1]}…"


def excerpt(text: str, length: int) -> str:
    """The start of some Markdown as one line of plain words, for a list."""
    if not _NO_MARKUP.fullmatch(text):
        text = _DECORATION.sub(lambda match: match[1] or match[3] or "", by_kind(text[: 4 * length]))
    return shortened(" ".join(text.split()), length)


def markdown(text: str) -> SafeString:
    return SafeString(_drawn(printable(text)).html)


def _drawn(text: str) -> _Rendered:
    if _NO_MARKUP.fullmatch(text):
        return _Rendered('<p dir="auto">' + escapeHtml(text.rstrip(" ")) + "</p>\n")
    if len(text) <= MAX_MARKDOWN_LENGTH:
        meter = _Meter(text, _page.get() or _Budget())
        try:
            return _rendered(text, meter)
        except (_TooCostly, TextLost):
            pass
        finally:
            meter.charge_page()
    return _Rendered(f'<div class="as-typed" dir="auto">{escape(text)}</div>')


def item_text(text: str, field: str = "", start: int = 0) -> SafeString:
    """The text rendered, and then as typed. With a `field`, in which it lies at `start`, either form can be marked."""
    if not text.strip():
        return SafeString('<p class="quiet"><i>Empty</i></p>')
    drawn = _drawn(printable(text))
    undrawn = " ".join(f"{first}-{end}" for first, end in drawn.undrawn)
    positions = f' data-undrawn="{undrawn}"' if field and undrawn else ""
    source = typed_text(text, field, start, "as-typed source")
    return SafeString(f'<div class="prose rendered"{positions}>{drawn.html}</div>{source}')


def typed_text(text: str, field: str, start: int, classes: str = "as-typed") -> SafeString:
    # A browser would drop a NUL, and read a bare CR as LF or drop it, and so shift every offset after it.
    typed = html.escape(printable(text)).replace("\r", "&#13;")
    place = f' data-text="{field} {start}"' if field else ""
    return SafeString(f'<div class="{classes}" dir="auto"{place}>{typed}</div>')


def _with_indentation(tokens: list[Token], text: str) -> list[Token]:
    """Markdown drops the indentation of code that is not fenced.

    Between fences, all from the first block that would lose some to the last is kept as it was typed.
    """
    if not _INDENTED.search(text):
        return tokens
    lines = LINE_END.split(text)
    indented = list[Token]()
    blocks = list[list[Token]]()
    for token in tokens:
        if token.level == 0 and token.nesting >= 0:
            blocks.append([])
        blocks[-1].append(token)

    def loses(block: list[Token]) -> bool:
        block_lines = lines[slice(*block[0].map or (0, 0))]
        return block[0].type in ("paragraph_open", "code_block") and any(map(_INDENTED.match, block_lines))

    for _, group in groupby(blocks, lambda block: block[0].type == "fence"):
        run = list(group)
        if losing := [place for place, block in enumerate(run) if loses(block)]:
            start = (run[losing[0]][0].map or [0])[0]
            end = (run[losing[-1]][0].map or [0])[-1]
            typed = Token("code_block", "code", 0, map=[start, end], content="\n".join(lines[start:end]))
            run[losing[0] : losing[-1] + 1] = [[typed]]
        indented += (token for block in run for token in block)
    return indented


def _rendered(text: str, meter: _Meter) -> _Rendered:
    meter.step()
    parser = _parser()
    tokens = parser.parse(text, {"meter": meter})
    meter.step(len(tokens))
    if any(token.level >= DEEPEST - 1 for token in tokens):
        raise _TooCostly
    tokens = _with_indentation(tokens, text)
    for token in tokens:
        _dress(token)
    for outer, inner in pairwise(tokens):
        # A quotation takes its direction from its text, but passes over any that has a direction of its own.
        if outer.type == "blockquote_open":
            inner.attrs.pop("dir", None)
    return _Rendered(parser.renderer.render(tokens, parser.options, {}), undrawn_ranges(tokens, text))
