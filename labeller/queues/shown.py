"""What an assignment shows. Every page and route that hands out work builds it from this alone."""

from typing import Any

from django.db.models import QuerySet, Subquery

from labeller.content.view import View
from labeller.db.prepared import prepared, stored_instance
from labeller.models import Assignment, Content, Exposure, Project


@prepared
def _content_of(item_id: int, annotator_id: int) -> QuerySet[Content, Any]:
    """With this person's exposure, which would otherwise cost each save a query."""
    exposures = Exposure.objects.filter(annotator=annotator_id, item=item_id).values("through")
    fields = (field.attname for field in Content._meta.concrete_fields)
    return Content.objects.filter(item=item_id).values_list(*fields, Subquery(exposures))


def shown_and_seen(assignment: Assignment, project: Project) -> tuple[View, int]:
    """With the newest dimension on which its holder is no longer blind, or 0."""
    *content, seen_through = _content_of(assignment.item_id, assignment.annotator_id)[0]
    return View(stored_instance(Content, content), project, assignment.order), seen_through or 0


def shown(assignment: Assignment, project: Project) -> View:
    return shown_and_seen(assignment, project)[0]
