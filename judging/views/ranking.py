"""The ranking of models. It holds figures over many items, so reading it exposes nothing."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from judging.judges.versions import planned_version
from labeller.accounts.access import dimension_page
from labeller.errors import InvalidInput
from labeller.models import Member, Role
from labeller.models.projects import Dimension


@dimension_page(Role.ADJUDICATOR, remembered=True)
def ranking(request: HttpRequest, member: Member, dimension: Dimension) -> HttpResponse:
    from judging.scoring.ranking import Ranking

    project, judge_name = member.project, request.GET.get("judge", "")
    judged = project.runs.on(dimension).order_by("version__judge__name").values_list("version__judge__name", flat=True)
    context: dict[str, object] = {"judges": list(judged.distinct()), "chosen": judge_name}
    try:
        context["ranking"] = Ranking(dimension, planned_version(project, judge_name) if judge_name else None)
    except InvalidInput as rejection:
        context["refusal"] = rejection
    return render(request, "judging/ranking.html", context)
