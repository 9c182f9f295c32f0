"""The one lock under which a project's queue, gold and cases change."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection, transaction
from django.db.models import QuerySet

from labeller.db.prepared import only, prepared
from labeller.models import Project
from labeller.models.projects import Dimension

RULES = ("overlap", "overlap_share", "third_opinion", "solo")
_FIELDS = [field.attname for field in Dimension._meta.fields]
_held: ContextVar[Project | None] = ContextVar("locked_project", default=None)


@prepared
def _lock(project_id: int) -> QuerySet[Project, Any]:
    return Project.objects.select_for_update(no_key=True).values_list("pk").filter(pk=project_id)


@prepared
def _dimensions(project_id: int) -> QuerySet[Dimension, Any]:
    rules = (f"project__{name}" for name in RULES)
    return Dimension.objects.filter(project=project_id).order_by("pk").values_list(*_FIELDS, *rules)


def read_dimensions(project: Project) -> None:
    """Bring a project's dimensions and rules up to date."""
    rows = _dimensions(project.pk)
    vars(project).update(zip(RULES, only(rows, Project)[len(_FIELDS) :], strict=True))
    project.update_dimensions(Dimension.from_db(DEFAULT_DB_ALIAS, _FIELDS, row[: len(_FIELDS)]) for row in rows)


@contextmanager
def locked(subject: Project | Dimension) -> Iterator[None]:
    """A transaction in which nobody else changes this project, with its rules and dimensions up to date.

    SQLite's IMMEDIATE transaction is that lock already; PostgreSQL locks the project's row. It may be nested.
    """
    if isinstance(subject, Dimension):
        with locked(subject.project):
            subject.become(only([one for one in subject.project.every_dimension if one == subject], Dimension))
            yield
        return
    if _held.get() is subject:
        yield
        return
    with transaction.atomic():
        if connection.features.has_select_for_update:
            # Apart, since a join would give the dimensions as they were before the wait for the lock.
            _lock(subject.pk)
        read_dimensions(subject)
        token = _held.set(subject)
        try:
            yield
        finally:
            _held.reset(token)
