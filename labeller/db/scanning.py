"""Counting or reading all of a big project's items on SQLite, where going through the project's index is the slow part.

Both shortcuts take in other projects' items too, so they are used only where there are few of those.
"""

from typing import Any

from django.db import connection
from django.db.models import F, Func, IntegerField, Model, Q, QuerySet, Subquery
from django.db.models.expressions import Combinable

from labeller.db.together import shared
from labeller.models import Item, Project

# A project with fewer items is quickly read through its index. As many of other projects' add little to a scan.
MANY_ITEMS = 100_000


def count_of(rows: QuerySet[Model, Any]) -> Subquery:
    """Their number, as part of another query. Counts that are added up in one query see the same moment."""
    return Subquery(rows.order_by().values(count=Func(template="COUNT(*)", output_field=IntegerField())))


@shared
def _fills_the_table(project: Project) -> bool:
    if connection.vendor != "sqlite" or not project.items.all()[MANY_ITEMS:].exists():
        return False
    return not any(items[MANY_ITEMS // 2 :].exists() for items in _of_others(project))


def _of_others(project: Project) -> tuple[QuerySet[Item], QuerySet[Item]]:
    """Those of earlier projects and of later ones. Each is one range of the index."""
    return Item.objects.filter(project__lt=project.pk), Item.objects.filter(project__gt=project.pk)


def item_count(project: Project) -> Combinable:
    """The number of a project's items, as part of a query. SQLite counts a whole table by its pages."""
    if not _fills_the_table(project):
        return count_of(project.items.all())
    earlier, later = _of_others(project)
    return count_of(Item.objects.all()) - count_of(earlier) - count_of(later)


def regular_item_count(project: Project) -> int:
    """The number of a project's items that are no answers of experiments. It is read from indexes alone."""
    count = item_count(project) - count_of(Item.objects.filter(experiment__project=project))
    return int(Project.objects.values_list(count, flat=True).get(pk=project.pk))


def scanned(project: Project, *tests: Q) -> QuerySet[Item]:
    """The project's items that pass tests of their own columns, which no index could help with."""
    if not _fills_the_table(project):
        return project.items.filter(*tests)
    # The tests go first, since most items fail them. The sum keeps SQLite off the index.
    return Item.objects.filter(*tests).alias(of_project=F("project") + 0).filter(of_project=project.pk)


def found_in_a_scan(project: Project, *tests: Q) -> Q:
    """The same as a test, on the project's items, that few of them pass."""
    return Q(pk__in=scanned(project, *tests).values("pk")) if _fills_the_table(project) else Q(*tests)
