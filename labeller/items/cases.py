"""Opening cases, and dropping those whose cause has gone."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from django.db.models import QuerySet
from django.utils import timezone

from labeller.db.batches import batches
from labeller.db.locking import locked
from labeller.db.prepared import prepared
from labeller.items.rounds import new_round, standing_review
from labeller.models import Case, Draw, Project, Round

Reason = Case.Reason
# The reasons that follow from an item's labels, and so can go away again.
FROM_LABELS = (Reason.STRANDED, Reason.CONFLICT, Reason.AGAINST_GOLD)
# Only these ask for a fresh label from someone who has annotated the item already.
SAMPLED = (Reason.AUDIT, Reason.JUDGE)


@dataclass(frozen=True)
class Drawn:
    item_id: int
    reason: Case.Reason
    gold: str
    stratum: str


def open_cases(project: Project) -> QuerySet[Case]:
    return Case.objects.filter(project=project, state=Case.State.OPEN)


@prepared
def _open_on(item_ids: list[int]) -> QuerySet[Case]:
    return Case.objects.filter(item__in=item_ids, state=Case.State.OPEN)


def _most_pressing(*reasons: str) -> str:
    return max(reasons, key=Reason.values.index)


def raise_cases(project: Project, reasons: Mapping[int, str], round: Round | None = None) -> dict[int, Case]:
    """Each item's open case, opened now if it had none."""
    cases: dict[int, Case] = {}
    with locked(project):
        for batch in batches(reasons):
            for case in _open_on(batch):
                cases[case.item_id] = case
                if (reason := _most_pressing(case.reason, reasons[case.item_id])) != case.reason:
                    case.reason = reason
                    case.save(update_fields=["reason"])
            if new := [item_id for item_id in batch if item_id not in cases]:
                round = round or standing_review(project)
                made = Case.objects.bulk_create(
                    Case(project=project, item_id=item_id, round=round, reason=reasons[item_id]) for item_id in new
                )
                cases.update((case.item_id, case) for case in made)
    return cases


def drop_cases(item_ids: Collection[int]) -> None:
    """These items' labels give no cause for a case. One that a review round drew stays, for that reason."""
    for case in _open_on(list(item_ids)):
        if case.reason in FROM_LABELS:
            _keep_if_drawn(case)


def release_drawn(cases: QuerySet[Case]) -> None:
    """These open cases have lost a draw. One that was open for no other reason is dropped."""
    for case in cases.filter(reason__in=SAMPLED):
        _keep_if_drawn(case)


def _keep_if_drawn(case: Case) -> None:
    if drawn := list(case.draws.values_list("reason", flat=True)):
        case.reason = _most_pressing(*drawn)
    else:
        case.state, case.closed_at = Case.State.DROPPED, timezone.now()
    case.save(update_fields=["reason", "state", "closed_at"])


def open_review_round(*, project: Project, sample: Sequence[Drawn], ranked: bool = False) -> Round:
    """Put a sample of items into the blind queue, where each case takes a random place.

    A `ranked` sample goes to the front in its own order instead, by taking positions below zero. Cases that were open
    already keep their places, since another round may rely on their being random.
    """
    with locked(project):
        round = new_round(project, Round.Kind.REVIEW)
        cases = raise_cases(project, {drawn.item_id: drawn.reason for drawn in sample}, round)
        Draw.objects.bulk_create(
            Draw(round=round, case=cases[drawn.item_id], reason=drawn.reason, gold=drawn.gold, stratum=drawn.stratum)
            for drawn in sample
        )
        if ranked:
            new = [cases[drawn.item_id] for drawn in sample if cases[drawn.item_id].round_id == round.pk]
            for position, case in enumerate(new, -len(new)):
                case.position = position
            Case.objects.bulk_update(new, ["position"])
    return round
