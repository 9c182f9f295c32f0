"""Removing a project's rows a few at a time, so that other projects keep working."""

from collections.abc import Callable

from django.db.models import QuerySet

from labeller.attachments.store import delete_contents
from labeller.db import text_index
from labeller.db.holding import fenced
from labeller.db.slices import slices
from labeller.models import Content, Import, Item, Project
from labeller.models.projects import UNFINISHED


def remove_project(project: Project, report: Callable[[float], None] = lambda share: None) -> None:
    """Delete a project's records, once nobody can reach it. It is safe to repeat."""
    item_ids = list(project.items.values_list("pk", flat=True))
    for part in slices(len(item_ids)):
        with fenced():
            items = Item.objects.filter(pk__in=item_ids[part])
            content_ids = list(items.values_list("content", flat=True))
            text_index.forget(project, item_ids[part])
            items.only("pk").delete()
            delete_contents(Content.objects.filter(pk__in=content_ids))
        report(part.stop / len(item_ids))
    Project.objects.filter(pk=project.pk).delete()


def unfinished_copies() -> QuerySet[Project, int]:
    """The projects that are being filled, or whose filling failed or died. Only the first are held."""
    return Project.objects.filter(slug__startswith=UNFINISHED).values_list("pk", flat=True)


def discard_copy(project_id: int) -> None:
    for project in Project.objects.filter(pk=project_id, slug__startswith=UNFINISHED):
        project.imports.update(state=Import.State.STOPPED)
        remove_project(project)
