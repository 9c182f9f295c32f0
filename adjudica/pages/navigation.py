"""The bar at the top of a project's pages."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from django.http import HttpRequest
from django.urls import reverse

from labeller.items.cases import open_cases
from labeller.models import Member, Role

# Title, URL name, and the least role that sees it.
TABS = [
    ("Overview", "overview", Role.ANNOTATOR),
    ("Label", "label", Role.ANNOTATOR),
    ("Items", "items", Role.ADJUDICATOR),
    ("Agreement", "agreement", Role.ADJUDICATOR),
    ("Judges", "judges", Role.ADJUDICATOR),
    ("Review", "review", Role.ADJUDICATOR),
    ("Gold", "gold", Role.ADJUDICATOR),
    ("Settings", "settings", Role.OWNER),
]


@dataclass(frozen=True)
class Tab:
    title: str
    url: str
    current: bool
    count: int


def tabs(member: Member, path: str) -> list[Tab]:
    """A tab is current on every page below its URL."""
    urls = {title: reverse(name, args=[member.project.slug]) for title, name, role in TABS if member.holds(role)}
    current = max((url for url in urls.values() if path.startswith(url)), key=len, default="")
    return [
        Tab(title, url, url == current, open_cases(member.project).count() if title == "Review" else 0)
        for title, url in urls.items()
    ]


def navigation(request: HttpRequest) -> dict[str, Any]:
    member = getattr(request, "member", None)
    if member is None:
        return {}
    return {"member": member, "project": member.project, "tabs": partial(tabs, member, request.path)}
