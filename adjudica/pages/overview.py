"""A project's home."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from adjudica.pages.guide import guide_for
from adjudica.pages.outlook import is_told_of_looks
from adjudica.pages.progress import ProjectProgress, annotator_step
from judging.review.triage import can_check_imported_gold
from judging.schedules.notices import open_notices
from labeller.accounts.access import dimension_page
from labeller.models import Member, Role
from labeller.models.projects import Dimension
from labeller.projects.rubrics import current_rubrics
from labeller.queues.assignment import progress
from labeller.queues.feedback import rulings_against
from labeller.queues.practice import who_failed_practice

NOTICES = 5


@require_GET
@dimension_page(Role.ANNOTATOR, switches=False, remembered=True)
def overview(request: HttpRequest, member: Member, dimension: Dimension) -> HttpResponse:
    """An annotator sees their own progress and the rubric, and nothing of what anyone else's labels say."""
    from judging.gate.outlook import outlook_of

    context: dict[str, object] = {"rubrics": current_rubrics(member.project.dimensions)}
    if member.adjudicates:
        standing = ProjectProgress(member, dimension)
        context |= {"standing": standing, "mine": standing.mine, "step": standing.next_step}
        context |= {"outlook": standing.outlook, "guide": guide_for(member, dimension)}
        if standing.runs and can_check_imported_gold(standing.runs[0]):
            context["gold_checker"] = standing.runs[0]
        context["notices"] = open_notices(member.project)[:NOTICES]
        if member.is_owner:
            context["failed_practice"] = who_failed_practice(member.project)
    else:
        my_progress = progress(member)
        context |= {
            "mine": my_progress,
            "step": annotator_step(member, my_progress),
            "outlook": outlook_of(member.project),
        }
    if context["outlook"] and not is_told_of_looks(member):
        context["outlook"] = None
    context["overruled"] = rulings_against(member).count()
    return render(request, "projects/overview.html", context)
