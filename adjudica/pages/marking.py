"""Everyone's marks on an item, for a page that may show its labels."""

import json
import re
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
        quote = f"“{shortened(one.quote, 300)}”"
        return _sentence(f"Quoted {quote}" if one.marks else f"Quoted what is not in the text: {quote}")
    return _sentence(f"Marked {described(as_shown(one.marks, order), view)}") if one.marks else ""


def _sentence(text: str) -> str:
    """A quotation's own full stop ends the sentence too."""
    return text if re.search(r"[.!?…。！？][\"'’”)*\s]*”\Z", text[-20:]) else f"{text}."
