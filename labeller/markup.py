"""Markdown as safe HTML: raw HTML stays text, and nothing is fetched from anywhere."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from django.utils.html import escape
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from labeller.fields import UNSTORABLE

# Longer text is shown as it is, and longer code without colours: parsing either can take seconds.
LONGEST_MARKDOWN = 200_000
LONGEST_COLOURED = 20_000
# The parser drops whatever lies deeper than this, and in a list all the text after it.
DEEPEST = 20


def _coloured(code: str, language: str, _attributes: str) -> str:
    if not language or len(code) > LONGEST_COLOURED:
        return ""
    try:
        return highlight(code, get_lexer_by_name(language, stripnl=False), HtmlFormatter(nowrap=True))
    except ClassNotFound:
        return ""


def _image(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    image = tokens[index]
    return f'<span class="tag">Image: {escape(image.content)} ({escape(str(image.attrs["src"])[:200])})</span>'


def _dress(token: Token) -> None:
    if token.type == "link_open":
        token.attrs.update(target="_blank", rel="noopener noreferrer nofollow")
    elif style := token.attrs.pop("style", None):
        # A table's alignment comes as an inline style, which the content security policy refuses.
        token.attrs["class"] = str(style).replace("text-align:", "align-")
    elif token.type in ("paragraph_open", "heading_open", "bullet_list_open", "ordered_list_open", "blockquote_open"):
        token.attrs["dir"] = "auto"
    for child in token.children or ():
        _dress(child)


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("js-default", {"html": False, "breaks": True, "maxNesting": DEEPEST, "highlight": _coloured})
    parser.add_render_rule("image", _image)
    # A link definition renders as nothing, which would hide a line such as "[1]: source" from the annotator.
    return parser.disable("reference")


def printable(text: str) -> str:
    """Text that can be encoded: NUL and lone surrogates become the replacement character."""
    return UNSTORABLE.sub("\ufffd", text)


def markdown(text: str) -> SafeString:
    text = printable(text)
    parser = _parser()
    tokens = parser.parse(text) if len(text) <= LONGEST_MARKDOWN else None
    if tokens is None or any(token.level >= DEEPEST - 1 for token in tokens):
        return SafeString(f'<div class="as-typed">{escape(text)}</div>')
    for token in tokens:
        _dress(token)
    for outer, inner in pairwise(tokens):
        # A quotation takes its direction from its text, but passes over any that has a direction of its own.
        if outer.type == "blockquote_open":
            inner.attrs.pop("dir", None)
    return SafeString(parser.renderer.render(tokens, parser.options, {}))
