"""Gold's versions: finding one by number or name, and naming one."""

from labeller.db.locking import locked
from labeller.errors import InvalidInput
from labeller.models import Annotator, GoldName, Project

MAX_NAME_LENGTH = 60


def find_version(project: Project, wanted: str | int | None) -> int:
    """The version that a number or a name stands for. Nothing stands for the current one, and 0 is before any gold."""
    text = "" if wanted is None else str(wanted).strip()
    if not text:
        return project.gold_version
    if text.isdecimal() and len(text) <= MAX_NAME_LENGTH:
        if int(text) > project.gold_version:
            raise InvalidInput(f"There is no gold version {text}: the newest is {project.gold_version}.")
        return int(text)
    versions = dict(project.gold_names.order_by("-version").values_list("name", "version"))
    if text not in versions:
        known = f" or one of these names: {', '.join(versions)}" if versions else ""
        raise InvalidInput(f"No gold version is named {text!r}. Give a number up to {project.gold_version}{known}.")
    return versions[text]


def version_title(project: Project, version: int) -> str:
    """A version as a sentence speaks of it: "gold version 4 (launch)"."""
    names = ", ".join(project.gold_names.filter(version=version).order_by("pk").values_list("name", flat=True))
    return f"gold version {version}" + (f" ({names})" if names else "")


def name_version(*, project: Project, name: str, version: str | int | None = None, by: Annotator | None) -> GoldName:
    """Name a version, by default the current one. A name never moves, so a script that uses it keeps its meaning."""
    name = name.strip()
    if not name or name.isdecimal() or len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise InvalidInput(
            f"A version's name is one line of up to {MAX_NAME_LENGTH} characters, and not just a number."
        )
    with locked(project):
        number = find_version(project, version)
        if not number:
            raise InvalidInput("There is no gold to name: import some, or label items until their annotators agree.")
        named, _ = GoldName.objects.get_or_create(project=project, name=name, defaults={"version": number, "by": by})
    if named.version != number:
        raise InvalidInput(f"{name!r} already names gold version {named.version}. Choose another name.")
    return named
