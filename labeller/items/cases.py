"""Opening cases, and dropping those whose cause has gone."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from labeller.db import bulk
from labeller.db.batches import batches
from labeller.db.locking import locked
from labeller.db.prepared import insert_all, prepared
from labeller.db.slices import Step
from labeller.errors import InvalidInput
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
    retired = [dimension.pk for dimension in project.every_dimension if dimension.retired]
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
    by_key = {(case.item_id, case.dimension_id): case for case in _open_on(list({item_id for item_id, _ in keys}))}
    return {key: by_key[key] for key in keys if key in by_key}


def raise_cases(project: Project, reasons: Mapping[Key, str], round: Round | None = None) -> dict[Key, Case]:
    """The open case of each item on its dimension, opened now if it had none."""
    cases: dict[Key, Case] = {}
    if not reasons:
        return cases
    with locked(project):
        for batch in batches(reasons):
            for key, case in _open_among(batch).items():
                cases[key] = case
                if (reason := _most_pressing(case.reason, reasons[key])) != case.reason:
                    case.reason = reason
                    case.save(update_fields=["reason"])
            if new := [key for key in batch if key not in cases]:
                rounds = {round.dimension_id: round.pk} if round else standing_reviews(project)
                new_cases = [
                    Case(project=project, item_id=item, dimension_id=on, round_id=rounds[on], reason=reasons[item, on])
                    for item, on in new
                ]
                insert_all(new_cases)
                cases.update(zip(new, new_cases, strict=True))
    return cases


def drop_cases(keys: Collection[Key]) -> None:
    """Drop the cases that these items' labels no longer call for.

    A case that a review round drew stays open for that reason.
    """
    if keys:
        for case in _open_among(keys).values():
            if case.reason in FROM_LABELS:
                _keep_if_drawn(case)


def release_drawn(cases: QuerySet[Case]) -> None:
    """Update open cases that have lost a draw. A case that was open for no other reason is dropped."""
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
        places = range(-len(sample), 0) if ranked else [None] * len(sample)
        entries = [
            [drawn.item_id, str(drawn.reason), drawn.gold, drawn.stratum, place]
            for drawn, place in zip(sample, places, strict=True)
        ]
        DRAWING.apply(dimension.project, entries, round_id=round.pk)
    return round


def _draw_slice(project: Project, entries: list[list[Any]], round_id: int) -> None:
    """A random sample comes in random order, so the part that is in at any moment is a random sample too."""
    round = Round.objects.filter(pk=round_id).first()
    if round is None:
        raise InvalidInput("The round was cancelled meanwhile.")
    raised = raise_cases(project, {(item_id, round.dimension_id): reason for item_id, reason, *_ in entries}, round)
    draws, positions = [], []
    for item_id, reason, gold, stratum, place in entries:
        case = raised[item_id, round.dimension_id]
        draws.append(Draw(round=round, case=case, reason=reason, gold=gold, stratum=stratum))
        if place is not None and case.round_id == round.pk:
            positions.append((place, case.pk))
    Draw.objects.bulk_create(draws)
    bulk.update(Case, ["position"], positions)
    # As a redaction does with the cases that it finds. It may have come since the sample was drawn.
    redacted = Case.objects.filter(pk__in=[case.pk for case in raised.values()], item__redacted=True)
    redacted.update(state=Case.State.DROPPED, closed_at=timezone.now())


DRAWING = Step("draw", "Opening a review round", _draw_slice)
