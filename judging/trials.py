"""Trying a judge on one item, to see the exact request and reply before paying for a run."""

from django.db.models import Q, QuerySet

from judging.evaluations import HOLDOUT, covered_items
from judging.models import JudgeVersion, Run
from judging.runs.control import start_run
from labeller.errors import Refusal
from labeller.exposure import visible
from labeller.models import Item, Member


def start_trial(*, member: Member, version: JudgeVersion) -> Run:
    """Each trial takes the next item, from those that this member may see if there are any. It always calls."""
    items = covered_items(member.project).exclude(split=HOLDOUT).order_by("position")
    items = seen if (seen := visible(member, items)).exists() else items
    if not (count := items.count()):
        raise Refusal("There are no items to try the judge on yet. Import some first.")
    item = items[version.runs.filter(purpose=Run.Purpose.TRIAL).count() % count]
    return start_run(version=version, purpose=Run.Purpose.TRIAL, items=items.filter(pk=item.pk), fresh=True)


def shown_by(trial: Run) -> QuerySet[Item]:
    """The items that a trial's page gives away: its own, and the worked examples in its request."""
    return trial.project.items.filter(Q(pk__in=trial.calls.values("item")) | Q(pk__in=trial.version.example_item_ids))
