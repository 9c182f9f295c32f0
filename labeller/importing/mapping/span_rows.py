"""Files with a whole span in each row."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from labeller.files.table import Row, quoted
from labeller.files.values import structure
from labeller.importing.conversations.spans import span_messages
from labeller.importing.conversations.threads import Thread
from labeller.importing.mapping.chats import displace
from labeller.importing.mapping.columns import HIDDEN_MARK, folded
from labeller.importing.mapping.labelling_tools import Omission
from labeller.importing.mapping.problems import BadCell


@dataclass(frozen=True)
class Spans:
    """`column` holds the attributes, and stays as metadata."""

    column: str
    left_out: Counter[Omission] = field(default_factory=Counter)

    def messages(self, row: Row, left: set[str] | None = None) -> tuple[Thread, Thread]:
        attributes = structure(row.get(self.column))
        return span_messages(attributes, left) if isinstance(attributes, dict) else ([], [])

    def __call__(self, given: Row) -> Row:
        row, left = dict(given), set[str]()
        sent, answered = self.messages(row, left)
        if not answered:
            raise BadCell(self.column, "the span records no model's answer. Leave such rows out (--skip-bad).")
        self.left_out.update(("span", f"had {quoted(name)}, which is kept as metadata alone") for name in sorted(left))
        displace(row, "question", "answer")
        return row | {"question": sent, "answer": answered}


def find_spans(sample: Sequence[Row]) -> Spans | None:
    columns = dict.fromkeys(name for row in sample for name in row if not name.startswith(HIDDEN_MARK))
    found = (Spans(column) for column in columns if folded(column).endswith("attributes"))
    return next((spans for spans in found if any(spans.messages(row)[1] for row in sample)), None)
