from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labeller.models import Content
from labeller.text.markup import markdown
from tests.builders import make_item, make_project


def tags_in(html):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script><img src=x onerror=alert(1)>",
        "![pixel](https://example.com/pixel.png)",
        "[click](javascript:alert(1))",
        '```"><script>alert(1)</script>\n<b>\n```',
        "```html\n<script>alert(1)</script>\n```",
        "| a |\n|--:|\n| <b> |",
    ],
)
def test_text_makes_no_markup_that_runs_or_loads(text):
    for tag, attributes in tags_in(markdown(text)):
        assert tag in {"p", "pre", "code", "span", "table", "thead", "tbody", "tr", "th", "td"}
        assert set(attributes) <= {"class", "dir"}


def test_code_is_coloured_and_a_citation_line_is_not_swallowed():
    html = markdown("```python\nreturn 1\n```\n\n[1]: https://example.com/source")
    assert '<span class="k">return</span>' in html
    assert "[1]: https://example.com/source" in html


@pytest.mark.django_db
def test_any_text_is_stored_unchanged_and_can_be_shown():
    text = "nul \x00, half \ud83d, escape \ufdd00041"
    make_item(make_project(), question=text, turns=[{"role": "user", "content": text}])
    content = Content.objects.get(question=text)
    assert (content.question, content.turns[0]["content"]) == (text, text)
    assert markdown(text).encode().count("\ufffd".encode()) == 3


def test_nothing_is_hidden_by_deep_nesting():
    for opening in ("".join(f"{'  ' * depth}- level {depth}\n" for depth in range(12)), "> " * 25 + "level 11\n"):
        html = markdown(opening + "\nThe conclusion.")
        assert "level 11" in html
        assert "The conclusion." in html


def test_a_quotation_takes_its_direction_from_its_first_paragraph():
    assert '<blockquote dir="auto">\n<p>' in markdown("> שלום")


@given(st.text("ab1 .!#>|-=+:()]\"'é\u00a0*_`[<&~\\", max_size=12))
@settings(max_examples=500)
def test_a_plain_line_is_drawn_as_the_parser_would_draw_it(text):
    # A second paragraph takes it past the short cut.
    assert markdown(f"a{text}\n\nb").startswith(markdown(f"a{text}"))
