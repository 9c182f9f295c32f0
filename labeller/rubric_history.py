"""What changed from each rubric version to the next."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

from labeller.models import Project, Round, Rubric

KEPT, ADDED, REMOVED = "kept", "added", "removed"
WORDS_AROUND = 8


class Piece(NamedTuple):
    kind: str
    text: str


@dataclass(frozen=True)
class Version:
    rubric: Rubric
    rounds: list[int]
    changes: list[tuple[str, list[Piece]]]


def history(project: Project) -> list[Version]:
    """Newest first. The first version has no changes."""
    rubrics = list(project.rubrics.order_by("version"))
    rounds = list(project.rounds.filter(kind=Round.Kind.ANNOTATION).order_by("number").values_list("rubric", "number"))
    versions = [
        Version(new, [number for rubric_id, number in rounds if rubric_id == new.pk], _changes(old, new))
        for old, new in zip([rubrics[0], *rubrics], rubrics, strict=False)
    ]
    return versions[::-1]


def _parts(rubric: Rubric) -> dict[str, str]:
    criteria = "\n".join(f"{criterion['name']}: {criterion.get('description', '')}" for criterion in rubric.criteria)
    return {
        "Instruction": rubric.instruction,
        "Guidelines": rubric.guidelines,
        "Criteria": criteria,
        "Reference text": rubric.reference,
    }


def _changes(old: Rubric, new: Rubric) -> list[tuple[str, list[Piece]]]:
    before = _parts(old)
    return [(title, difference(before[title], text)) for title, text in _parts(new).items() if text != before[title]]


def difference(before: str, after: str) -> list[Piece]:
    old, new = (re.findall(r"\n|[^\S\n]*\S+|[^\S\n]+", text) for text in (before, after))
    pieces = []
    for change, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new).get_opcodes():
        words = old[old_from:old_to]
        if change == "equal":
            if len(words) > 3 * WORDS_AROUND:
                words = [*words[:WORDS_AROUND], " … ", *words[-WORDS_AROUND:]]
            pieces.append(Piece(KEPT, "".join(words)))
        else:
            pieces += [Piece(REMOVED, "".join(words)), Piece(ADDED, "".join(new[new_from:new_to]))]
    return [piece for piece in pieces if piece.text]
