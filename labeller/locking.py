"""The one lock under which a project's queue, gold and cases change."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db import transaction

from labeller.models import Project

RULES = ("overlap", "overlap_share", "third_opinion", "gold_rule", "gold_version")
_held: ContextVar[Project | None] = ContextVar("locked_project", default=None)


@contextmanager
def locked(project: Project) -> Iterator[None]:
    """A transaction in which nobody else changes this project, with `project`'s rules and gold version up to date.

    SQLite's IMMEDIATE transaction is that lock already; PostgreSQL locks the project's row. It may be nested.
    """
    if _held.get() is project:
        yield
        return
    with transaction.atomic():
        row = Project.objects.select_for_update(no_key=True).values_list(*RULES).get(pk=project.pk)
        for name, value in zip(RULES, row, strict=True):
            setattr(project, name, value)
        token = _held.set(project)
        try:
            yield
        finally:
            _held.reset(token)
