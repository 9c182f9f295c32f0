"""The usual project, and the larger ones that it is held against."""

from dataclasses import dataclass, fields, replace

USUAL, FACTOR = "usual", 10


@dataclass(frozen=True)
class ProjectSize:
    items: int = 1000
    people: int = 4
    dimensions: int = 2
    judges: int = 3
    steps: int = 5
    periods: int = 4


AXES = [field.name for field in fields(ProjectSize)]


def size_along(axis: str, usual: ProjectSize) -> ProjectSize:
    if axis == USUAL:
        return usual
    return replace(usual, **{axis: FACTOR * getattr(usual, axis)})
