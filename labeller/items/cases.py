"""Opening cases, and dropping those whose cause has gone."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from labeller.db.batches import batches
from labeller.db.locking import locked
from labeller.db.prepared import insert_all, prepared
from labeller.items.rounds import new_round, standing_reviews
from labeller.models import Case, Draw, Project, Round, Ruling
from labeller.models.projects import Dimension

Reason = Case.Reason
# An item and a dimension, by primary keys.
Key = tuple[int, int]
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
    """Those of a retired dimension wait, unseen, in case it is brought back."""
    cases = Case.objects.filter(project=project, state=Case.State.OPEN)
    retired = [one.pk for one in project.every_dimension if one.retired]
    return cases.exclude(dimension__in=retired) if retired else cases


def settled_by_ruling(item: str, dimension: int | F) -> Exists:
    """On what has a `round`: a ruling in that round fixed its gold.

    Such an item is finished though it lacks labels, as one does for good once it is flagged in a team of two.
    """
    rulings = Ruling.objects.filter(Q(case__dimension=dimension), case__item=OuterRef(item), superseded_by=None)
    began = Round.objects.filter(pk=OuterRef(OuterRef("round")), created_at__gt=OuterRef("created_at"))
    return Exists(rulings.filter(~Exists(began), outcome__in=[Ruling.Outcome.STANDS, Ruling.Outcome.CORRECTED]))


@prepared
def _open_on(item_ids: list[int]) -> QuerySet[Case]:
    return Case.objects.filter(item__in=item_ids, state=Case.State.OPEN)


def _most_pressing(*reasons: str) -> str:
    return max(reasons, key=Reason.values.index)


def _open_among(keys: Collection[Key]) -> dict[Key, Case]:
    found = {(case.item_id, case.dimension_id): case for case in _open_on(list({item_id for item_id, _ in keys}))}
    return {key: found[key] for key in keys if key in found}


def raise_cases(project: Project, reasons: Mapping[Key, str], round: Round | None = None) -> dict[Key, Case]:
    """The open case of each item on its dimension, opened now if it had none."""
    cases: dict[Key, Case] = {}
    with locked(project):
        for batch in batches(reasons):
            for key, case in _open_among(batch).items():
                cases[key] = case
                if (reason := _most_pressing(case.reason, reasons[key])) != case.reason:
                    case.reason = reason
                    case.save(update_fields=["reason"])
            if new := [key for key in batch if key not in cases]:
                rounds = {round.dimension_id: round.pk} if round else standing_reviews(project)
                made = [
                    Case(project=project, item_id=item, dimension_id=on, round_id=rounds[on], reason=reasons[item, on])
                    for item, on in new
                ]
                insert_all(made)
                cases.update(zip(new, made, strict=True))
    return cases


def drop_cases(keys: Collection[Key]) -> None:
    """These items' labels give no cause for a case. One that a review round drew stays, for that reason."""
    for case in _open_among(keys).values() if keys else ():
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


def open_review_round(*, dimension: Dimension, sample: Sequence[Drawn], ranked: bool = False) -> Round:
    """Put a sample of items into the blind queue, where each case takes a random place.

    A `ranked` sample goes to the front in its own order instead, by taking positions below zero. Cases that were open
    already keep their places, since another round may rely on their being random.
    """
    with locked(dimension):
        round = new_round(dimension, Round.Kind.REVIEW)
        raised = raise_cases(dimension.project, {(one.item_id, dimension.pk): one.reason for one in sample}, round)
        cases = {item_id: case for (item_id, _), case in raised.items()}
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
