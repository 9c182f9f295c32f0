"""What people and judges said of an item. Showing it to a member is exposure."""

from django.db.models import Q

from judging.models import Call, HoldoutEvaluation, Run
from labeller.items.splits import HOLDOUT
from labeller.items.timeline import skips_of
from labeller.models import Item, Label, Skip
from labeller.models.projects import Dimension


def labels_on(item: Item, dimension: Dimension) -> list[Label]:
    """Each person's newest label in each round and case, oldest first."""
    labels = item.labels.filter(dimension=dimension).select_related("annotator", "round").order_by("pk")
    return list(
        {(label.annotator_id, label.round_id, label.case_id, label.purpose): label for label in labels}.values()
    )


def skips_on(item: Item, dimension: Dimension) -> list[Skip]:
    """The flags, and the skips that came with a note."""
    skips = skips_of(item, dimension).filter(Q(flagged=True) | ~Q(note=""))
    return list(skips.select_related("assignment__annotator").order_by("pk"))


def calls_on(item: Item, dimension: Dimension, *, scored: bool = False) -> list[Call]:
    """Each judge's calls from its newest evaluation of the item, and from any run whose review round drew it.

    Its newest second opinion comes too, and its newest verdict in a diff. On a held-out item, they come only from runs
    whose hold-out evaluation has been counted. With `scored`, a judge that was not evaluated on the item speaks
    through the newest run that scored it.
    """
    purposes = [Run.Purpose.EVALUATION, Run.Purpose.OPINION, Run.Purpose.EXPERIMENT]
    if scored:
        purposes.append(Run.Purpose.SCORING)
    done = item.calls.filter(dimension=dimension, state=Call.State.DONE, run__purpose__in=purposes)
    if item.split == HOLDOUT:
        done = done.filter(run__in=HoldoutEvaluation.objects.values("run"))
    calls = list(done.select_related("run__version__judge").order_by("run__version__judge", "run", "order"))
    newest = {(call.run.version.judge_id, call.run.purpose): call.run_id for call in calls}
    for judge_id, purpose in list(newest):
        if purpose == Run.Purpose.EVALUATION:
            newest.pop((judge_id, Run.Purpose.SCORING), None)
    reviewed = Run.objects.filter(
        reviews__round__draws__case__item=item, reviews__round__dimension=dimension
    ).values_list("pk", flat=True)
    call_ids = {*newest.values(), *reviewed}
    return [call for call in calls if call.run_id in call_ids]
