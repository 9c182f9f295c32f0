"""Everyone's marks on an item, for a page that may show its labels."""

import json
from collections.abc import Iterable

from judging.models import Call
from labeller.content.marks import as_shown, described
from labeller.content.view import View
from labeller.models import Label
from labeller.text.markup import shortened


def painted(said: Iterable[tuple[str, Label | Call]], order: str) -> str:
    """As marks.js takes them, from who said what. Empty if there is none."""
    marks = [
        mark | {"by": who, "judge": isinstance(one, Call)} for who, one in said for mark in as_shown(one.marks, order)
    ]
    return json.dumps(marks) if marks else ""


def marked(one: Label | Call, view: View, order: str) -> str:
    """The same in words."""
    if isinstance(one, Call) and one.quote:
        return f"Quoted “{shortened(one.quote, 300)}”" + ("." if one.marks else ", which is not in the text.")
    return f"Marked {described(as_shown(one.marks, order), view)}." if one.marks else ""
