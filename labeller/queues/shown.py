"""What an assignment shows. Every page and route that hands out work builds it from this alone."""

from django.db.models import QuerySet

from labeller.content.view import View
from labeller.db.prepared import prepared
from labeller.models import Assignment, Content, Project


@prepared
def _content_of(item_id: int) -> QuerySet[Content]:
    return Content.objects.filter(item=item_id)


def shown(assignment: Assignment, project: Project) -> View:
    return View(_content_of(assignment.item_id)[0], project, assignment.order)
