"""The two columns of JSON that carry what an export's other columns cannot, so that it imports to the same figures."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from labeller.errors import InvalidInput
from labeller.files.table import Row
from labeller.importing.mapping.conversations import structure
from labeller.importing.mapping.problems import BadCell
from labeller.models import Project
from labeller.projects.setup import Rules
from labeller.scale import Scale

CARRIED = PROJECT_COLUMN, ITEM_COLUMN = "adjudica_project", "adjudica_item"
MAX_ROUND = 1000
DAMAGED = "it is not as the export wrote it. Export the file again, or remove the column."
MISREAD = (TypeError, ValueError, KeyError, AttributeError, OverflowError, InvalidInput)


class Vote(NamedTuple):
    """`round` is numbered as in the file, and is 0 where that gives none."""

    annotator: str
    value: str
    note: str
    blind: int
    round: int = 0


@dataclass(frozen=True)
class Declared:
    """The project that a file was exported from."""

    scale: Scale
    rules: Rules
    sampling: str

    @classmethod
    def of(cls, project: Project) -> "Declared":
        rules = Rules(project.overlap, project.overlap_share, str(project.gold_rule), project.third_opinion)
        return cls(project.scale, rules, str(project.sampling))

    @classmethod
    def read(cls, cell: Any) -> "Declared":
        try:
            said = structure(cell)
            scale = Scale.declare(said["kind"], list(said["labels"]), ordinal=said["ordinal"] is True)
            share, third = float(said["overlap_share"]), said["third_opinion"] is True
            rules = Rules(int(said["overlap"]), share, said["gold_rule"], third)
            return cls(scale, rules, Project.Sampling(said["sampling"]).value)
        except MISREAD:
            raise InvalidInput(f'Column "{PROJECT_COLUMN}": {DAMAGED}') from None

    def cell(self) -> Row:
        scale = {"kind": self.scale.kind, "labels": list(self.scale.labels), "ordinal": self.scale.ordinal}
        return scale | vars(self.rules) | {"sampling": self.sampling}


@dataclass(frozen=True)
class History:
    """What decides an item's gold and figures, beyond each person's newest label. Most items have none."""

    round: int = 0
    # For each person whose newest label is not of the item's round, the round that it is of.
    label_rounds: dict[str, int] = field(default_factory=dict)
    earlier_labels: list[Vote] = field(default_factory=list)
    # From 0 to 999: the items with the lowest draws are the share that gets the overlap.
    overlap_draw: int | None = None
    original_gold: str = ""
    upheld: bool = False
    # The digest of the text that was erased.
    redacted: str = ""

    @classmethod
    def read(cls, cell: Any) -> "History":
        try:
            # A table library gives every row all the keys that any row has, with nothing in them.
            said = {name: value for name, value in structure(cell).items() if value is not None}
            rounds = said.get("label_rounds", {})
            history = cls(
                round=_within(said.get("round", 0), 0, MAX_ROUND),
                label_rounds={name: _within(rounds[name], 1, MAX_ROUND) for name in rounds if rounds[name] is not None},
                earlier_labels=[
                    Vote(
                        one["annotator"],
                        one["label"],
                        "",
                        int(one["blind"] is True),
                        _within(one["round"], 1, MAX_ROUND),
                    )
                    for one in said.get("earlier_labels", ())
                ],
                overlap_draw=_within(said["overlap_draw"], 0, 999) if "overlap_draw" in said else None,
                original_gold=said.get("original_gold", ""),
                upheld=said.get("upheld") is True,
                redacted=said.get("redacted", ""),
            )
            named = all(type(vote.annotator) is str for vote in history.earlier_labels)
            if named and re.fullmatch(r"\w{0,32}", history.redacted, re.ASCII):
                return history
        except MISREAD:
            pass
        raise BadCell(ITEM_COLUMN, DAMAGED)

    def cell(self) -> Row | None:
        said = {name: value for name, value in vars(self).items() if value != getattr(NO_HISTORY, name)}
        if self.earlier_labels:
            said["earlier_labels"] = [
                {"annotator": vote.annotator, "label": vote.value, "round": vote.round, "blind": bool(vote.blind)}
                for vote in self.earlier_labels
            ]
        return said or None


NO_HISTORY = History()


def _within(number: Any, least: int, most: int) -> int:
    if not least <= int(number) <= most:
        raise ValueError(number)
    return int(number)
