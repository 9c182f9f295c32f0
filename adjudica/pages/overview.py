"""A project's home."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from adjudica.pages.progress import ProjectProgress, annotator_step
from judging.schedules.notices import open_notices
from labeller.accounts.access import project_page
from labeller.models import Member, Role
from labeller.projects.rubrics import current_rubric
from labeller.queues.assignment import progress

NOTICES = 5


@require_GET
@project_page(Role.ANNOTATOR)
def overview(request: HttpRequest, member: Member) -> HttpResponse:
    """An annotator sees their own progress and the rubric, and nothing that comes from anyone else's labels."""
    context: dict[str, object] = {"rubric": current_rubric(member.project)}
    if member.adjudicates:
        standing = ProjectProgress(member)
        context |= {"standing": standing, "mine": standing.mine, "step": standing.next_step}
        context["notices"] = open_notices(member.project)[:NOTICES]
    else:
        mine = progress(member)
        context |= {"mine": mine, "step": annotator_step(member, mine)}
    return render(request, "projects/overview.html", context)
