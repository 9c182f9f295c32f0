"""What a person can say about a file, and the limits that the site sets on any."""

from dataclasses import dataclass, field

from django.conf import settings

from labeller.files.table import Limits


@dataclass(frozen=True)
class Options:
    roles: dict[str, str] = field(default_factory=dict)
    annotators: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)
    sheet: str = ""
    encoding: str = ""
    separator: str = ""
    simulated: bool = False
    # The rest describe the project, when the import makes one.
    name: str = ""
    labels: list[str] = field(default_factory=list)
    ordinal: bool = False
    overlap: int | None = None


def site_limits() -> Limits:
    return Limits(**settings.ADJUDICA_IMPORT_LIMITS)
