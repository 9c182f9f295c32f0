"""A case from its blind label, through the reveal, to its ruling."""

from django.utils import timezone

from labeller import gold, notes
from labeller.cases import SAMPLED, raise_cases
from labeller.errors import Refusal
from labeller.exposure import concealed, expose
from labeller.locking import locked
from labeller.models import Assignment, Case, Exposure, GoldEntry, Item, Label, Member, Queue, Ruling, Source
from labeller.review_queue import RULING_LEASE, awaits_label, free_for, hold, own_label
from labeller.settling import settle

Outcome = Ruling.Outcome
STILL_BLIND = "You may still be asked to label this item blind. Label it or reveal it first."


def take_blind_label(member: Member, label: Label) -> None:
    """Attach a review label to its case. An audit whose label confirms both gold and judge closes itself."""
    case = Case.objects.select_related("item", "blind_label").get(pk=label.case_id or 0)
    if case.state != Case.State.OPEN:
        return
    if free_for(member).filter(pk=case.pk).exists():
        hold(case, member, RULING_LEASE)
    if case.revealed and not label.blind:
        return
    if case.blind_label is None or (case.blind_label.annotator_id == label.annotator_id and not case.revealed):
        case.blind_label = label
        drawn_as = set(case.draws.values_list("gold", flat=True))
        if case.reason == Case.Reason.AUDIT and drawn_as == {label.value} == {case.item.gold}:
            case.state, case.closed_at = Case.State.CONFIRMED, timezone.now()
        case.save(update_fields=["blind_label", "state", "closed_at"])


def open_reveal(*, member: Member, case: Case) -> Assignment | None:
    """Let an adjudicator see everything about a case, which is exposure. Gives their assignment, if they had one.

    An open case is revealed only after their blind label, and a closed one as any list would be.
    """
    with locked(member.project):
        case.refresh_from_db(fields=["state", "reason", "blind_label", "revealed"])
        assignment = case.assignments.filter(annotator=member.annotator).first()
        labelled = assignment is not None and not awaits_label(assignment)
        if case.state == Case.State.OPEN:
            if assignment is None or not labelled:
                raise Refusal("Take this case from the review queue and label it. The reveal comes after that.")
            if not (case.blind_label or case.revealed) and (label := own_label(assignment)):
                # A sampled case that was flagged has no review, and an annotation behind its gold is not one.
                case.blind_label = label if label.case_id or case.reason not in SAMPLED else None
            case.revealed = True
            case.save(update_fields=["blind_label", "revealed"])
        elif concealed(member, Item.objects.filter(pk=case.item_id)).exists() and not (
            labelled and case.item.cases.latest("pk") == case
        ):
            raise Refusal(STILL_BLIND)
        expose(member=member, item_ids=[case.item_id], how=Exposure.How.CASE)
    return assignment


def standing_ruling(case: Case) -> Ruling | None:
    return case.rulings.select_related("by").order_by("-pk").first()


def last_ruling(member: Member) -> Ruling | None:
    """The one to go back to, after a wrong key."""
    return Ruling.objects.filter(by=member.annotator_id).order_by("-pk").first()


def rule(
    *,
    member: Member,
    case_id: int,
    outcome: str,
    value: str = "",
    cause: str = "",
    note: str = "",
    supersedes: int | None = None,
) -> Ruling:
    """Rule on a case that this member has seen revealed. `value` is the new gold, in stored terms, for a correction.

    With `stands` it may name the gold that the member saw, in case a label has changed it since.
    A ruled case takes a new ruling only if `supersedes` names its standing one, so none is overruled unseen.
    """
    note, cause = notes.checked(note), notes.checked(cause, "cause tag", notes.LONGEST_CAUSE)
    with locked(member.project):
        case = Case.objects.select_related("item").filter(project=member.project, pk=case_id).first()
        if case is None:
            raise Refusal("This project has no such case.")
        if (case.reason, case.state) != (Case.Reason.DIRECT, Case.State.OPEN):
            open_reveal(member=member, case=case)
        standing = standing_ruling(case)
        outcome, value = _decision(member, case.item, outcome, value, standing)
        said = {
            "by_id": member.annotator_id,
            "outcome": outcome,
            "value": value,
            "cause": notes.unless_redacted(case.item_id, cause),
            "note": notes.unless_redacted(case.item_id, note),
        }
        if standing and all(getattr(standing, name) == given for name, given in said.items()):
            return standing
        _check_turn(member, case, standing, supersedes)
        ruling = Ruling.objects.create(case=case, gold_before=case.item.gold, supersedes=standing, **said)
        case.state, case.closed_at = Case.State.RULED, ruling.created_at
        case.save(update_fields=["state", "closed_at"])
        _apply(member, case.item, ruling)
    return ruling


def _decision(member: Member, item: Item, outcome: str, value: str, standing: Ruling | None) -> tuple[str, str]:
    """The outcome, and the gold that it leaves."""
    if outcome not in Outcome.values:
        raise Refusal(f"A ruling is one of {', '.join(Outcome.values)}.")
    if item.redacted and outcome != Outcome.EXCLUDED:
        raise Refusal("This item is redacted, so it stays excluded.")
    if outcome == Outcome.CORRECTED:
        scale = member.project.scale
        label = scale.read(value)
        if label is None:
            raise Refusal(f"A correction names the new gold: one of {', '.join(scale.labels)}.")
        unchanged = label == item.gold and not (standing and standing.outcome == Outcome.CORRECTED)
        return Outcome.STANDS if unchanged else outcome, label
    if outcome == Outcome.STANDS and not item.gold:
        raise Refusal("This item has no gold to stand. Choose its label instead.")
    if outcome == Outcome.STANDS and value and member.project.scale.read(value) != item.gold:
        raise Refusal("Gold has changed since you saw this case. Look again, then rule.")
    if outcome == Outcome.UNCLEAR and standing:
        return outcome, _gold_without(standing.case).value
    return outcome, "" if outcome == Outcome.EXCLUDED else item.gold


def _gold_without(case: Case) -> gold.Change:
    """The item's gold had this case never been ruled on, which is where a ruling of unclear leaves it."""
    entry = GoldEntry.objects.filter(item=case.item_id).exclude(ruling__case=case).order_by("pk").last()
    if entry is None or not entry.value:
        return gold.Change(case.item_id, "", Source.WITHDRAWN)
    return gold.Change(case.item_id, entry.value, entry.source)


def _check_turn(member: Member, case: Case, standing: Ruling | None, supersedes: int | None) -> None:
    if standing and supersedes != standing.pk:
        raise Refusal(f"{standing.by.name} has ruled on this case meanwhile. Read that ruling before you supersede it.")
    if case.state != Case.State.OPEN:
        if case.item.cases.filter(pk__gt=case.pk).exists():
            raise Refusal("This item has a newer case. Rule on that one.")
    elif not free_for(member).filter(pk=case.pk).exists():
        raise Refusal("Another adjudicator is working on this case.")


def _apply(member: Member, item: Item, ruling: Ruling) -> None:
    if ruling.outcome == Outcome.EXCLUDED:
        change = None if item.excluded else gold.Change(item.pk, "", Source.EXCLUDED)
    elif ruling.outcome == Outcome.UNCLEAR and ruling.supersedes_id:
        before = _gold_without(ruling.case)
        change = None if (before.value, before.source) == (item.gold, item.gold_source or Source.WITHDRAWN) else before
    elif ruling.value != item.gold:
        change = gold.Change(item.pk, ruling.value, Source.CORRECTED if item.gold else Source.ADJUDICATED)
    else:
        change = gold.Change(item.pk, "", Source.WITHDRAWN) if item.excluded else None
    gold.record(member.project, [change] if change else [], by=member.annotator, reason=ruling.note, ruling=ruling)
    if ruling.outcome == Outcome.EXCLUDED:
        held = item.assignments.filter(queue=Queue.LABEL, state=Assignment.State.OPEN)
        held.update(state=Assignment.State.LAPSED)
    settle(member.project, [item.pk], same_version=change is not None)


def rule_directly(*, member: Member, item: Item, outcome: str, value: str = "", reason: str) -> Ruling:
    """Correct or exclude an item from its own page, with no blind label. That needs a reason."""
    if not reason.strip():
        raise Refusal("Give the reason for this change. It is kept in the item's history.")
    with locked(member.project):
        if concealed(member, Item.objects.filter(pk=item.pk)).exists():
            raise Refusal(STILL_BLIND)
        expose(member=member, item_ids=[item.pk])
        case = item.cases.filter(state=Case.State.OPEN).first()
        if case is None:
            if resent := _same_as_last(member, item, outcome, value, reason):
                return resent
            case = raise_cases(member.project, {item.pk: Case.Reason.DIRECT})[item.pk]
        return rule(member=member, case_id=case.pk, outcome=outcome, value=value, note=reason)


def _same_as_last(member: Member, item: Item, outcome: str, value: str, reason: str) -> Ruling | None:
    """The item's newest ruling, if this one only repeats it, as a double click does."""
    last = Ruling.objects.filter(case__item=item).order_by("pk").last()
    if last is None or (last.by_id, last.note) != (member.annotator_id, notes.checked(reason)):
        return None
    return last if (last.outcome, last.value) == (outcome, member.project.scale.read(value) or "") else None
