"""The one lock under which a project's queue, gold and cases change."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet

from labeller.db.cursors import sharing_a_cursor
from labeller.db.holding import check_holds
from labeller.db.prepared import only, prepared, stored_instance
from labeller.models import Project
from labeller.models.projects import Dimension

RULES = ("overlap", "overlap_share", "third_opinion", "solo")
# What else the queue goes by. These are about a project's people, so no copy or export takes them along.
_FRESH = (*RULES, "check_share", "practice_items", "pass_mark", "audiences")
_FIELDS = [field.attname for field in Dimension._meta.fields]
_held: ContextVar[Project | None] = ContextVar("locked_project", default=None)
_later: ContextVar[list[Callable[[], None]] | None] = ContextVar("after_lock", default=None)


@prepared
def _lock(project_id: int) -> QuerySet[Project, Any]:
    return Project.objects.select_for_update(no_key=True).values_list("pk").filter(pk=project_id)


@prepared
def _dimensions(project_id: int) -> QuerySet[Dimension, Any]:
    rules = (f"project__{name}" for name in _FRESH)
    return Dimension.objects.filter(project=project_id).order_by("pk").values_list(*_FIELDS, *rules)


def read_dimensions(project: Project) -> None:
    """Bring a project's dimensions and rules up to date."""
    rows = _dimensions(project.pk)
    vars(project).update(zip(_FRESH, only(rows, Project)[len(_FIELDS) :], strict=True))
    project.update_dimensions(stored_instance(Dimension, row) for row in rows)


@contextmanager
def locked(subject: Project | Dimension) -> Iterator[None]:
    """A transaction in which nobody else changes this project, with its rules and dimensions up to date.

    SQLite's IMMEDIATE transaction is that lock already; PostgreSQL locks the project's row. It may be nested.
    In background work, it begins only if the work is still this thread's.
    """
    if isinstance(subject, Dimension):
        with locked(subject.project):
            subject.become(
                only([dimension for dimension in subject.project.every_dimension if dimension == subject], Dimension)
            )
            yield
        return
    if _held.get() is subject:
        yield
        return
    outer = _later.get()
    later: list[Callable[[], None]] = []
    with transaction.atomic(), sharing_a_cursor():
        check_holds()
        if connection.features.has_select_for_update:
            # Apart, since a join would give the dimensions as they were before the wait for the lock.
            _lock(subject.pk)
        read_dimensions(subject)
        held_before, later_before = _held.set(subject), _later.set(later)
        try:
            yield
        finally:
            _held.reset(held_before)
            _later.reset(later_before)
    if outer is not None:
        outer.extend(later)
        return
    for work in later:
        work()


def after_lock(work: Callable[[], None]) -> None:
    """Have the outermost `locked` call this when its transaction has ended well."""
    later = _later.get()
    assert later is not None, "Call it with the project locked."
    later.append(work)
