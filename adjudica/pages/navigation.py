"""The bar at the top of a project's pages."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from django.http import HttpRequest
from django.urls import reverse

from labeller.items.cases import open_cases
from labeller.models import Member, Project, Role
from labeller.models.projects import Dimension
from labeller.queues.team import is_a_team

if TYPE_CHECKING:
    from judging.report.layout import Card

# Each tab's pages, of which it opens the first: a title, a URL name, and the least role that sees it.
TABS = {
    "Overview": [("Overview", "overview", Role.ANNOTATOR)],
    "Label": [("Label", "label", Role.ANNOTATOR)],
    "Review": [("Review", "review", Role.ADJUDICATOR)],
    "Items": [
        ("Items", "items", Role.ADJUDICATOR),
        ("Notes", "notes", Role.ADJUDICATOR),
        ("Gold", "gold", Role.ADJUDICATOR),
    ],
    "People": [("Agreement", "agreement", Role.ADJUDICATOR), ("Team", "team", Role.OWNER)],
    "Judges": [("Judges", "judges", Role.ADJUDICATOR)],
    "Results": [
        ("Experiments", "results", Role.ADJUDICATOR),
        ("Ranking", "ranking", Role.ADJUDICATOR),
        ("Production", "production", Role.ADJUDICATOR),
    ],
    "Settings": [("Settings", "settings", Role.OWNER)],
}


@dataclass(frozen=True)
class Tab:
    title: str
    url: str
    current: bool
    count: int = 0
    pages: Sequence["Tab"] = ()


def _is_of_use(name: str, project: Project) -> bool:
    """Experiments are made of single answers, and models are ranked on pairs."""
    if name == "results":
        return not project.is_pair
    if name == "ranking":
        return project.is_pair
    return name != "team" or is_a_team(project)


def tabs(member: Member, dimension: Dimension, path: str) -> list[Tab]:
    """A page is current at every address below its own, and so is the tab that holds it."""
    urls = {
        name: reverse(name, args=[dimension.path])
        for _, name, role in chain(*TABS.values())
        if member.holds(role) and _is_of_use(name, member.project)
    }
    path = _on(dimension, path)
    current = max((url for url in urls.values() if path.startswith(url)), key=len, default="")
    counts = {"Review": open_cases(member.project).count()} if "review" in urls else {}
    shown = []
    for tab_title, entries in TABS.items():
        pages = [Tab(title, urls[name], urls[name] == current) for title, name, _ in entries if name in urls]
        if pages:
            is_current = any(page.current for page in pages)
            shown.append(Tab(tab_title, pages[0].url, is_current, counts.get(tab_title, 0), pages))
    return shown


def _on(dimension: Dimension, path: str) -> str:
    """The address of the same page on another dimension."""
    return re.sub(r"^/p/[^/]+(/d/[0-9]+)?", f"/p/{dimension.path}", path)


def switcher(current: Dimension, path: str) -> list[Tab]:
    """A retired one is reached from the settings."""
    tabs = []
    for dimension in current.project.every_dimension:
        if dimension.retired and dimension != current:
            continue
        title = f"{dimension.title} (retired)" if dimension.retired else dimension.title
        tabs.append(Tab(title, _on(dimension, path), dimension == current, 0))
    return tabs


def dimension_table(current: Dimension, path: str) -> "Card":
    """The table of dimensions, in which each row leads to this page on its dimension."""
    from judging.report.dimensions import dimensions_card, newest_rows

    return dimensions_card(newest_rows(current.project), "", lambda row: _on(row.dimension, path), current)


def navigation(request: HttpRequest) -> dict[str, Any]:
    member = getattr(request, "member", None)
    if member is None:
        return {}
    dimension = vars(request)["dimension"]()
    context = {"member": member, "project": member.project, "dimension": dimension}
    context["tabs"] = cache(partial(tabs, member, dimension, request.path))
    if member.project.has_dimensions:
        context["dimension_table"] = cache(partial(dimension_table, dimension, request.path))
        context["switcher"] = switcher(dimension, request.path) if vars(request).get("switches") else []
    return context
