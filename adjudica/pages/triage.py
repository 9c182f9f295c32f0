"""The triage workbench: a judge's disagreements, filtered and ranked."""

from typing import TYPE_CHECKING, Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from judging.review.rounds import open_ranked_review, reviewable
from judging.review.triage import runs_to_triage, unruled
from labeller.accounts.access import dimension_page
from labeller.db.batches import among
from labeller.items.exposure import expose, visible
from labeller.items.slices import slices_of
from labeller.models import Content, Member, Role
from labeller.models.items import request_in
from labeller.models.projects import Dimension
from labeller.scale import INVALID, NO, YES

if TYPE_CHECKING:
    from judging.results.outcomes import Outcomes

PAGE = 20


@require_http_methods(["GET", "POST"])
@dimension_page(Role.ADJUDICATOR, remembered=True)
def triage(request: HttpRequest, member: Member, dimension: Dimension) -> HttpResponse:
    """Being in this list gives away that a judge differs, so nothing is listed or exposed until it is asked for."""
    from judging.review.ranking import GoldDoubts

    query = request.GET
    runs = list(runs_to_triage(dimension))
    if not runs:
        return render(request, "review/triage.html")
    run = next((run for run in runs if str(run.pk) == query.get("run")), runs[0])
    outcomes = reviewable(run)
    differing = unruled(dimension, member.project.items.filter(among(outcomes.items[outcomes.differs])))
    # A filter's options, and a count under a filter, would tell of the concealed items.
    visible_outcomes = outcomes.where(outcomes.among(visible(member, differing).values_list("pk", flat=True)))
    matching, filters = _filtered(visible_outcomes, query)
    context = {"runs": runs, "run": run, "filters": filters}
    if "run" not in query:
        return render(request, "review/triage.html", context)
    doubts = GoldDoubts(outcomes)
    item_ids = doubts.ranked(outcomes.among(matching))[:PAGE]
    expose(member=member, item_ids=item_ids)
    if request.method == "POST" and item_ids:
        open_ranked_review(outcomes=outcomes, item_ids=item_ids, by=member.annotator)
        return redirect("review-next", dimension.path)
    contents = Content.objects.filter(item__in=item_ids).values_list("item", request_in("", 440), "attachments")
    openings = {item_id: (question, files) for item_id, question, files in contents}
    rows = [(doubts.suspect(item_id), *openings[item_id]) for item_id in item_ids]
    listed = {"rows": rows, "found": len(matching), "hidden": differing.count() - len(visible_outcomes), "asked": True}
    return render(request, "review/triage.html", context | listed)


def _filtered(differing: "Outcomes", query: QueryDict) -> tuple[list[int], list[dict[str, Any]]]:
    """The primary keys of the disagreements that match, and each filter with the options that this run gives it."""
    import numpy as np

    project = differing.run.project
    items = project.items.filter(among(differing.items))
    flipped = differing.flipped
    defects: dict[str, list[int]] = {}
    for item_id, defect in items.exclude(defect="").order_by("defect").values_list("pk", "defect"):
        defects.setdefault(defect, []).append(item_id)
    choices: dict[str, dict[str, Any]] = {
        "direction": _directions(differing),
        "flip": {"Flipped with the order": flipped, "Did not flip": ~flipped} if flipped.any() else {},
        "defect": {defect: differing.among(ids) for defect, ids in defects.items()},
        "slice": {slice_.title: differing.among(slice_.item_ids) for slice_ in slices_of(project, project.items.all())},
    }
    keep, filters = np.ones(len(differing), dtype=bool), []
    for name, options in choices.items():
        value = query.get(name, "")
        titles = [title for title, rows in options.items() if rows.any()]
        if value:
            keep &= options.get(value, False)
            titles.append(value)
        if titles:
            filters.append({"name": name, "chosen": value, "options": list(dict.fromkeys(titles))})
    return differing.items[keep].tolist(), filters


def _directions(differing: "Outcomes") -> dict[str, Any]:
    """The rows of each way to differ. On a checklist, an item has the directions of all its criteria."""
    from metrics.checklists.values import MET, NOT_MET, UNREAD

    if differing.checklists is None:
        return {
            f"Gold {differing.word(gold)}, judge {differing.word(verdict)}": (differing.gold == gold)
            & (differing.outcome == verdict)
            for gold, verdict in sorted(set(zip(differing.gold.tolist(), differing.outcome.tolist(), strict=True)))
        }
    spread, words = differing.checklists.spread(differing.items), {MET: YES, NOT_MET: NO, UNREAD: INVALID}
    golds, verdicts = spread.answers(differing.gold), spread.answers(differing.outcome)
    return {
        f"Gold {words[gold]}, judge {words[verdict]}": spread.total((golds == gold) & (verdicts == verdict)) > 0
        for gold in (MET, NOT_MET)
        for verdict in words
        if verdict != gold
    }
