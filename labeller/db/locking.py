"""The one lock under which a project's queue, gold and cases change."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from labeller.db.prepared import only, prepared
from labeller.models import Project

RULES = ("overlap", "overlap_share", "third_opinion", "gold_rule", "gold_version")
_held: ContextVar[Project | None] = ContextVar("locked_project", default=None)


@prepared
def _rules_under_lock(project_id: int) -> QuerySet[Project, Any]:
    return Project.objects.select_for_update(no_key=True).values_list(*RULES).filter(pk=project_id)


@contextmanager
def locked(project: Project) -> Iterator[None]:
    """A transaction in which nobody else changes this project, with `project`'s rules and gold version up to date.

    SQLite's IMMEDIATE transaction is that lock already; PostgreSQL locks the project's row. It may be nested.
    """
    if _held.get() is project:
        yield
        return
    with transaction.atomic():
        for name, value in zip(RULES, only(_rules_under_lock(project.pk), Project), strict=True):
            setattr(project, name, value)
        token = _held.set(project)
        try:
            yield
        finally:
            _held.reset(token)
