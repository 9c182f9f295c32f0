"""Steps in which people label, read verdicts, change their minds and rule."""

from adjudica.workflows.opinions import calls_on
from judging.results.outcomes import read_to_show
from judging.review.rounds import open_review
from labeller import scale
from labeller.content.checklists import to_list
from labeller.items.exposure import expose, reveal, visible
from labeller.items.rounds import is_finished_for
from labeller.models import Assignment, Case, Member
from labeller.queues.adjudication import open_reveal, rule, rule_directly
from labeller.queues.asks import asks_of
from labeller.queues.assignment import next_two, previous, sample_progress
from labeller.queues.labelling import Answer, give_labels, skip
from labeller.queues.review_queue import next_case
from tests.world.history import History
from tests.world.items import ANNOTATORS, NOT_APPLICABLE, OWNER, Item


def label(history: History) -> str | None:
    return work_the_queue(history, history.chance.choice([40, 55, 70]))


def label_a_few(history: History) -> str | None:
    return work_the_queue(history, 12)


def label_what_is_first(history: History) -> str | None:
    """People go on until they have done all that was put first."""
    progress = sample_progress(reader(history))
    return work_the_queue(history, min(progress.left, 110)) if progress else None


def label_the_easy_ones(history: History) -> str | None:
    return work_the_queue(history, 70, skipping=True)


def get_ahead(history: History) -> str | None:
    """One of two annotators works while the other does not."""
    return None if history.setting.alone else work_the_queue(history, 50, people=ANNOTATORS[:1])


def work_the_queue(history: History, count: int, *, skipping: bool = False, people: tuple[str, ...] = ()) -> str | None:
    """People label as their page does, with the next item reserved.

    With `skipping`, they skip each hard item the first time that they see it.
    """
    items, given = history.items_by_id(with_answers=True), 0
    everyone = (OWNER,) if history.setting.alone else ANNOTATORS
    for name in people or everyone:
        member, ahead = history.member(name), None
        for _ in range(count):
            assignment, ahead = next_two(member=member, ready=ahead.handed_token if ahead else "")
            if assignment is None:
                break
            if skipping and items[assignment.item_id].hard and not assignment.skips.exists():
                skip(member=member, assignment=assignment)
                continue
            _answer(history, member, assignment, items[assignment.item_id])
            given += 1
    return f"{given} labels" if given else None


def _answer(history: History, member: Member, assignment: Assignment, item: Item) -> None:
    answers = {}
    for ask in asks_of(member, assignment):
        value = history.opinion(member.annotator.name, ask.dimension.name, item, in_review=bool(assignment.case_id))
        choice = to_list(value) if item.criteria else ask.dimension.scale.shown(_stored(value), assignment.order)
        answers[ask.dimension.pk] = Answer(choice)
    # The page sends someone's correction again with a changed label.
    correction = history.corrections.get(item.key, {}).get(member.annotator.name, "")
    give_labels(member=member, assignment=assignment, answers=answers, correction=correction)


def _stored(value: str) -> str:
    return scale.NOT_APPLICABLE if value == NOT_APPLICABLE else value


def reader(history: History) -> Member:
    """The person who both labels and reads reports."""
    return history.member(OWNER if history.setting.alone else ANNOTATORS[0])


def read_verdicts(history: History) -> str | None:
    """Someone reads the list of a run's verdicts, and may ask to be shown those that it conceals from them."""
    subject = history.subject
    if (run := history.evaluation(subject)) is None:
        return None
    member, items, outcomes = reader(history), history.items_by_id(with_answers=True), read_to_show(run)
    verdicts = dict(zip(outcomes.items.tolist(), map(outcomes.word, outcomes.outcome.tolist()), strict=True))
    listed = history.project.items.filter(pk__in=verdicts)
    if history.chance.random() < 0.3:
        reveal(member=member, items=listed)
    shown = sorted(visible(member, listed).values_list("pk", flat=True))
    expose(member=member, item_ids=shown)
    history.seen.update(((member.annotator.name, subject.question, items[pk].key), verdicts[pk]) for pk in shown)
    return f"{member.annotator.name} sees {len(shown)}"


def go_back(history: History) -> str | None:
    """Someone goes back through their labels, and changes those on which a verdict has swayed them."""
    member, items, question = reader(history), history.items_by_id(with_answers=True), history.subject.question
    name, dimension_id, assignment, changed = member.annotator.name, history.dimension(history.subject).pk, None, 0
    for _ in range(60):
        if (assignment := previous(member=member, before=assignment)) is None:
            break
        item = items[assignment.item_id]
        swayed = history.opinion(name, question, item) != item.answers[question].labels[name]
        if swayed and dimension_id in assignment.rounds and not is_finished_for(assignment, dimension_id):
            answered_at = assignment.answered_at
            _answer(history, member, assignment, item)
            assignment.answered_at, changed = answered_at, changed + 1
    return f"{changed} labels changed" if changed else None


def correct_by_hand(history: History) -> str | None:
    """From an item's own page, someone gives gold the verdict that swayed them."""
    member, items, subject = reader(history), history.items_by_id(with_answers=True), history.subject
    name, dimension, changed = member.annotator.name, history.dimension(subject), 0
    for stored in visible(member, dimension.items.exclude(gold="")).order_by("pk"):
        opinion = history.opinion(name, subject.question, items[stored.pk])
        if opinion != stored.gold and opinion == history.seen.get((name, subject.question, stored.key)):
            reason, value = "The judge is right.", to_list(opinion) if dimension.checklist else opinion
            rule_directly(
                member=member, dimension=dimension, item=stored, outcome="corrected", value=value, reason=reason
            )
            changed += 1
        if changed == 10:
            break
    return f"{changed} corrections" if changed else None


def audit(history: History) -> str | None:
    if (run := history.evaluation(history.subject)) is None:
        return None
    review = open_review(run=run, by=history.member().annotator, audit=20)
    return f"{review.round.draws.count()} cases"


def rule_on_cases(history: History) -> str | None:
    """The owner takes cases in turn, and usually all of them: a blind label, the reveal, and then a ruling."""
    member, items, done = history.member(), history.items_by_id(with_answers=True), 0
    most = history.chance.choice([12, 60, 60, 60])
    while done < most and (assignment := next_case(member=member)):
        item, case = items[assignment.item_id], assignment.case
        if assignment.state == Assignment.State.OPEN:
            _answer(history, member, assignment, item)
        open_reveal(member=member, case=case)
        _read_the_reveal(history, case, item)
        if case.state == Case.State.OPEN:
            value = history.opinion(OWNER, case.dimension.name, item, in_review=True)
            rule(
                member=member,
                case_id=case.pk,
                outcome="corrected",
                value=to_list(value) if item.criteria else _stored(value),
            )
        done += 1
    return f"{done} cases" if done else None


def _read_the_reveal(history: History, case: Case, item: Item) -> None:
    subject = next(subject for subject in history.subjects if subject.question == case.dimension.name)
    verdicts = {
        call.outcome for call in calls_on(case.item, case.dimension) if call.run.version.judge.name == subject.judge
    }
    if len(verdicts) == 1:
        history.seen[OWNER, subject.question, item.key] = verdicts.pop()
