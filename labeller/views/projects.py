"""The list of a person's projects."""

from django.db.models import Count, OuterRef, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from labeller.access import may_create_projects, projects_of, user_of
from labeller.models import Member


def projects(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    role = Subquery(Member.objects.filter(project=OuterRef("pk"), user=user).values("role"))
    listed = projects_of(user).annotate(role=role, item_count=Count("items")).order_by("-created_at")
    return render(request, "projects/list.html", {"projects": listed, "may_create": may_create_projects(user)})
