"""Hidden checks: items with settled gold that come in a person's queue like any other.

Their labels measure the person and nothing else. Everyone gets the same checks, so that people can be compared.
"""

import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, Max, OuterRef, QuerySet
from django.utils.crypto import salted_hmac

from labeller.content.checklists import misses
from labeller.db.locking import locked
from labeller.db.prepared import first, prepared, set_fields
from labeller.errors import InvalidInput
from labeller.items.cases import raise_cases
from labeller.models import Assignment, Case, CheckItem, Dimension, Event, ItemState, Label, Member, Project, Ruling
from labeller.projects.members import settle_what_waits_on_people
from labeller.queues.settled_gold import (
    count_kinds,
    count_settled,
    kinds_of_gold,
    never_met_by,
    settled_and_new_to,
    settled_items,
    some_with_gold,
)

USUAL_SHARE, MAX_SHARE = 0.1, 0.5
MAX_PRACTICE = 100
# About this many items become checks whenever someone has had all that there are.
ADDED_AT_ONCE = 60
# After a search in vain, the next waits until gold has changed by this share of all its changes so far.
GOLD_GROWTH = 0.02
FEWEST_MISSES = 2


@dataclass(frozen=True)
class CheckSettings:
    share: float
    practice: int
    pass_mark: float
    settled_items: int


def settings_of(project: Project) -> CheckSettings:
    return CheckSettings(project.check_share, project.practice_items, project.pass_mark, count_settled(project))


def set_checks(
    *,
    project: Project,
    by: str,
    share: float | None = None,
    practice: int | None = None,
    pass_mark: float | None = None,
) -> None:
    """Set the share of checks, the number of practice items and their pass mark. What is left out stays as it is."""
    with locked(project):
        if share is None:
            share = project.check_share
        if practice is None:
            practice = project.practice_items
        if pass_mark is None:
            pass_mark = project.pass_mark if practice else 0
        _refuse_bad_settings(share, practice, pass_mark)
        if (share, practice, pass_mark) == (project.check_share, project.practice_items, project.pass_mark):
            return
        project.check_share, project.practice_items, project.pass_mark = share, practice, pass_mark
        project.save(update_fields=["check_share", "practice_items", "pass_mark"])
        Event.objects.create(project_slug=project.slug, by=by, action="changed checks and practice")
        settle_what_waits_on_people(project)


def _refuse_bad_settings(share: float, practice: int, pass_mark: float) -> None:
    if not (share == 0 or 0.01 <= share <= MAX_SHARE):
        problem = f"Checks are a hundredth to a half of each person's items, such as {USUAL_SHARE}, or 0 for none."
        raise InvalidInput(problem, flag="--share", key="share", code="bad_share")
    if not 0 <= practice <= MAX_PRACTICE:
        problem = f"Practice is of 0 to {MAX_PRACTICE} items."
        raise InvalidInput(problem, flag="--practice", key="practice", code="bad_practice")
    if not 0 <= pass_mark <= 1:
        problem = "A pass mark is the share of answers that must be right, such as 0.8, or 0 for none."
        raise InvalidInput(problem, flag="--pass-mark", key="pass_mark", code="bad_pass_mark")
    if pass_mark and not practice:
        problem = "A pass mark needs some practice items."
        raise InvalidInput(problem, flag="--practice", key="practice", code="nothing_to_pass")


def _checks_before(member: Member, turn: int) -> int:
    """How many of this person's earlier turns are checks.

    Each stretch of 1/share turns has one, at a place that is fixed and secret. So the count of what is left can allow
    for them beforehand, and gives none away by standing still.
    """
    share = member.project.check_share
    stretch = math.floor(turn * share + 1e-9)
    start, end = (math.ceil(number / share - 1e-9) for number in (stretch, stretch + 1))
    secret = int.from_bytes(salted_hmac("checks", f"{member.pk} {stretch}").digest())
    return stretch + (start + secret % (end - start) < turn)


def with_checks(member: Member, items: int) -> int:
    """How many turns this person needs to be handed so many more items.

    It does not ask whether there are checks yet, or the count would leap as the first was handed out.
    """
    if not (items and member.project.check_share):
        return items
    so_far, turns = _checks_before(member, member.turn), 0
    while turns != (needed := items + _checks_before(member, member.turn + turns) - so_far):
        turns = needed
    return turns


def take_turn(member: Member) -> int | None:
    """Count one more item handed out. Gives the primary key of the check that it is to be, if any."""
    if not member.project.check_share:
        return None
    member.turn += 1
    set_fields(Member, [member.pk], turn=member.turn)
    if _checks_before(member, member.turn) == _checks_before(member, member.turn - 1):
        return None
    return _unmet_check(member) or (_unmet_check(member) if _add_checks(member) else None)


def return_turn(member: Member) -> None:
    """Undo the last `take_turn`, for an ordinary item that was reserved and is given back unread."""
    if member.project.check_share and member.turn:
        member.turn -= 1
        set_fields(Member, [member.pk], turn=member.turn)


@prepared
def _first_check(project_id: int, annotator_id: int, audiences: list[str] | None) -> QuerySet[CheckItem, Any]:
    items = settled_items(project_id).filter(never_met_by(annotator_id), pk=OuterRef("item"))
    if audiences is not None:
        items = items.filter(audience__in=audiences)
    # Most are passed over by this alone, which is far quicker than the rest.
    had = Assignment.objects.filter(item=OuterRef("item"), annotator=annotator_id)
    checks = CheckItem.objects.filter(~Exists(had), project=project_id).filter(Exists(items))
    return checks.order_by("pk").values_list("item")[:1]


def _unmet_check(member: Member) -> int | None:
    check = first(_first_check(member.project_id, member.annotator_id, member.audiences if member.only else None))
    return check[0] if check else None


def _add_checks(member: Member) -> bool:
    """Make checks of some items that are new to this person, keeping the labels in balance where gold allows."""
    project = member.project
    versions = sum(dimension.gold_version for dimension in project.dimensions)
    if versions <= member.sought_checks_at * (1 + GOLD_GROWTH):
        return False
    dimension = secrets.choice(project.dimensions)
    had = count_kinds(dimension, dimension.states.filter(item__in=project.check_items.values("item")))
    kinds = kinds_of_gold(dimension)
    level = max(had[label] for label in kinds) + max(1, ADDED_AT_ONCE // len(kinds))
    fresh = settled_and_new_to(member).filter(as_check=None)
    # Each label's items are spread evenly, give or take a place, so that the first few checks are in balance too.
    places = {
        item_id: had[label] + number + 2 * secrets.SystemRandom().random()
        for label in kinds
        for number, item_id in enumerate(
            some_with_gold(fresh, dimension, label, min(level - had[label], ADDED_AT_ONCE))
        )
    }
    item_ids = sorted(places, key=places.__getitem__)
    CheckItem.objects.bulk_create(CheckItem(project=project, item_id=item_id) for item_id in item_ids)
    if not item_ids:
        member.sought_checks_at = versions
        set_fields(Member, [member.pk], sought_checks_at=versions)
    return bool(item_ids)


@prepared
def _gold_of(item_id: int) -> QuerySet[ItemState, Any]:
    return ItemState.objects.filter(item=item_id).exclude(gold="").values_list("dimension", "gold")


def review_if_most_miss(project: Project, labels: Sequence[Label]) -> None:
    """Open a case on a check that most people miss, since its gold may be what is wrong."""
    item_id = labels[0].item_id
    gold = dict(_gold_of(item_id))
    for label in labels:
        dimension = project.dimension_with(label.dimension_id)
        is_miss = dimension.pk in gold and any(misses(dimension.scale, label.value, gold[dimension.pk]))
        if is_miss and _most_miss(dimension, item_id, gold[dimension.pk]):
            raise_cases(project, {(item_id, dimension.pk): Case.Reason.MISSED})


def _most_miss(dimension: Dimension, item_id: int, gold: str) -> bool:
    """Answers that an adjudicator has weighed already count no more."""
    cases = Case.objects.filter(item=item_id, dimension=dimension)
    if cases.filter(state=Case.State.OPEN).exists():
        return False
    checks = Label.objects.filter(item=item_id, dimension=dimension).counting_checks()
    if ruled_at := Ruling.objects.filter(case__in=cases).aggregate(at=Max("created_at"))["at"]:
        checks = checks.filter(created_at__gt=ruled_at)
    by_person = [misses(dimension.scale, value, gold) for value in checks.values_list("value", flat=True)]
    # On a checklist they must miss the same criterion.
    most_missed = max(map(sum, zip(*by_person, strict=True)), default=0)
    return most_missed >= FEWEST_MISSES and 2 * most_missed > len(by_person)
