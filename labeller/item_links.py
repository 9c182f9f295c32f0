"""Links from a count to the items behind it."""

from django.urls import reverse

from labeller.models import Project


def items_url(project: Project, **query: str | int) -> str:
    return reverse("items", args=[project.slug], query=query)
