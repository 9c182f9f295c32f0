"""A project's home."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from adjudica.standing import Standing, annotator_step
from judging.recalibration.notices import open_notices
from labeller.access import project_page
from labeller.assignment import progress
from labeller.models import Member, Role
from labeller.rubrics import current_rubric

NOTICES = 5


@require_GET
@project_page(Role.ANNOTATOR)
def overview(request: HttpRequest, member: Member) -> HttpResponse:
    """An annotator sees their own progress and the rubric, and nothing that comes from anyone else's labels."""
    context: dict[str, object] = {"rubric": current_rubric(member.project)}
    if member.adjudicates:
        standing = Standing(member)
        context |= {"standing": standing, "mine": standing.mine, "step": standing.next_step}
        context["notices"] = open_notices(member.project)[:NOTICES]
    else:
        mine = progress(member)
        context |= {"mine": mine, "step": annotator_step(member, mine)}
    return render(request, "projects/overview.html", context)
