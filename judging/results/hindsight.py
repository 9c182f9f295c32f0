"""Whether a threshold that someone typed could have been chosen on the items that it is measured on."""

from collections import Counter

from django.db.models import Q

from judging.judges.versions import rule_of
from judging.models import Call, Run, RunOnDimension
from judging.results.outcomes import Outcomes, plain_calls
from labeller.db.together import shared
from labeller.items.splits import HOLDOUT

# A run under another judge's name is of the same scorer if it gave this many calls the very same numbers.
COMPARED_CALLS = 30


def typed_with_hindsight(rows: Outcomes) -> bool:
    """Whether the judge's threshold was typed after its scores on these items had been shown.

    The threshold that the scores first came with owes nothing to them. Any other does, wherever it was copied from.
    """
    run = rows.run
    rule = rule_of(run.version)
    if not rule.given or not rule.cuts(run.dimension):
        return False
    first = _first_evaluation(run)
    if first is None or rule_of(first.version).given == rule.given:
        return False
    if rows.split != HOLDOUT or first.split == HOLDOUT:
        return True
    return run.project.splits.filter(created_at__gt=first.created_at).exists()


@shared
def _first_evaluation(run: RunOnDimension) -> Run | None:
    """The first one that showed this judge's scores on the dimension, under its own name or another."""
    same_scorer = Q(version__judge=run.version.judge_id) | Q(pk__in=_with_the_same_scores(run))
    earlier = run.project.runs.filter(same_scorer, purpose=Run.Purpose.EVALUATION, pk__lt=run.pk)
    with_numbers = earlier.on(run.dimension).select_related("version").order_by("pk")
    return next((evaluation for evaluation in with_numbers if rule_of(evaluation.version)), None)


def _with_the_same_scores(run: RunOnDimension) -> list[int]:
    scored = plain_calls(run).exclude(score=None).order_by("item", "order")
    sample = list(scored.values_list("item", "order", "score")[:COMPARED_CALLS])
    calls = Call.objects.filter(item__in={item for item, *_ in sample}, dimension=run.dimension, repeat=0, variant="")
    numbers = calls.exclude(score=None).values_list("run", "item", "order", "score")
    matches = Counter(row[0] for row in numbers if row[1:] in sample)
    return [run_id for run_id, count in matches.items() if count == len(sample)]
