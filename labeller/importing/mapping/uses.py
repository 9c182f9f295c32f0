"""What an import made of each of a file's columns."""

from typing import TypedDict

from labeller.files.table import quoted
from labeller.importing.mapping.columns import listed

MAX_LISTED = 200


class ColumnUses(TypedDict, total=False):
    """`roles` and `annotators` map a role, or an annotator, to its column, and `dimensions` a name to its own."""

    roles: dict[str, str]
    annotators: dict[str, str]
    notes: dict[str, str]
    dimensions: dict[str, list[str]]
    shown: dict[str, str]
    metadata: list[str]
    left: list[str]


def describe_uses(uses: ColumnUses) -> list[str]:
    roles = (
        role if role == column else f"{role} from {quoted(column)}" for role, column in uses.get("roles", {}).items()
    )
    lines = {
        "Columns": ", ".join(roles),
        "Also shown": listed(uses.get("shown", {}).values()),
        "Annotators' columns": listed(uses.get("annotators", {}).values(), MAX_LISTED),
        "Dimensions": listed(uses.get("dimensions", ()), MAX_LISTED),
        "Annotators' notes": listed(uses.get("notes", {}).values(), MAX_LISTED),
        "Kept as metadata": listed(uses.get("metadata", ()), MAX_LISTED),
        "Not imported": listed(uses.get("left", ()), MAX_LISTED),
    }
    return [f"{title}: {names}." for title, names in lines.items() if names]
