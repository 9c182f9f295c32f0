"""Reserving the next item starves nobody, adds no label and gives nothing away."""

import pytest

from adjudica.workflows import erasure
from labeller.importing.imports import add_rows
from labeller.items.choosing import put_sample_first
from labeller.models import Assignment, Label
from labeller.projects.rubrics import RubricText, edit_rubric
from labeller.queues.assignment import next_item, next_two, progress, sample_progress
from labeller.queues.labelling import skip
from tests.builders import answer, client_of, label_next, make_item, make_member, make_project, standing_of
from tests.refusals import raises_refusal
from tests.teams import exercises, project_with_gold, truth, work

pytestmark = [pytest.mark.django_db, pytest.mark.database]


def team(items, **rules):
    project = make_project(kind="single", **rules)
    for _ in range(items):
        make_item(project)
    return make_member(project, "ann"), make_member(project, "bob")


def keys(*assignments):
    return [assignment and assignment.item.key for assignment in assignments]


def go_on(member, hand, value="PASS"):
    """What the page does with a key."""
    answer(member, hand.current, value)
    return next_two(member=member, ready=hand.ahead.handed_token if hand.ahead else "")


def fresh(assignment):
    return Assignment.objects.get(pk=assignment.pk)


def test_two_people_who_look_ahead_give_each_item_its_labels_and_no_more():
    ann, bob = team(7, overlap=1)
    hands = {member: next_two(member=member) for member in (ann, bob)}
    assert keys(*hands[ann], *hands[bob]) == ["item-0", "item-1", "item-2", "item-3"]
    for member in (ann, ann, bob, ann, bob, bob, ann, bob):
        if hands[member].current:
            hands[member] = go_on(member, hands[member])
    assert sorted(Label.objects.values_list("item__key", flat=True)) == [f"item-{number}" for number in range(7)]


def test_a_reserved_item_goes_to_whoever_has_nothing_else_and_is_counted_for_them():
    ann, bob = team(3, overlap=1)
    hand = next_two(member=ann)
    assert progress(bob).left == 2
    assert keys(*work(bob, label_of=lambda _: "PASS")) == ["item-2", "item-1"]
    assert go_on(ann, hand) == (None, None)
    with raises_refusal("place_taken"):
        answer(ann, fresh(hand.ahead), "FAIL")
    assert Label.objects.count() == 3


def test_a_reservation_does_not_keep_a_skipped_item_from_coming_back():
    ann, bob = team(2, overlap=1)
    first = next_item(member=ann)
    skip(member=bob, assignment=next_item(member=bob))
    assert keys(*next_two(member=ann)) == ["item-0", "item-1"]
    assert keys(first, next_item(member=bob)) == ["item-0", "item-1"]


def test_nobody_loses_a_reservation_to_someone_who_could_not_use_it():
    ann, bob = team(2)
    work(bob, label_of=lambda _: "PASS")
    hand = next_two(member=ann)
    assert (next_item(member=bob), progress(bob).left, fresh(hand.ahead).state) == (None, 0, "open")


def test_a_reservation_that_lapsed_still_takes_a_label_while_its_place_is_free():
    ann, _ = team(2, overlap=1)
    hand = next_two(member=ann)
    Assignment.objects.update(state="lapsed")
    answer(ann, fresh(hand.ahead), "FAIL")
    assert standing_of(hand.ahead.item).gold == "FAIL"


@pytest.mark.parametrize("change", ["labelled elsewhere", "redacted"])
def test_an_item_that_no_longer_needs_the_label_is_not_handed_over(change):
    project = project_with_gold(items=3, settled=0, overlap=1)
    hand = next_two(member=(ann := make_member(project, "ann")))
    item = hand.ahead.item
    if change == "redacted":
        erasure.redact_item(item=item, by="owner")
    else:
        text = {"question": item.content.question, "answer": item.content.answer_a}
        add_rows(project=project, rows=[{"id": item.key, **text, "label:cat": "PASS"}])
    following = go_on(ann, hand)
    assert (following.current.item_id not in (item.pk, hand.current.item_id), following.ahead) == (True, None)


def test_an_item_that_was_only_reserved_is_labelled_under_a_new_rubric_by_everyone():
    ann, bob = team(3)
    hand = go_on(ann, next_two(member=ann))
    next_two(member=bob)
    edit_rubric(dimension=ann.project.dimension, text=RubricText("Is it polite?"))
    go_on(ann, hand)
    for member in (ann, bob):
        work(member, label_of=lambda _: "PASS")
    rounds = sorted(Label.objects.values_list("item__key", "round__number"))
    assert rounds == [("item-0", 1)] * 2 + [("item-1", 1)] * 2 + [("item-2", 2)] * 2


def test_a_sample_that_is_drawn_meanwhile_comes_before_the_reserved_item_when_the_page_is_opened():
    ann, _ = team(4, overlap=1)
    unread = next_two(member=ann).ahead.item
    put_sample_first(ann.project, [ann.project.items.get(key="item-3").pk])
    assert keys(*next_two(member=ann)) == ["item-0", "item-3"]
    assert standing_of(unread).chosen == ""


def test_an_overdue_skip_comes_back_although_the_page_looks_ahead():
    ann, _ = team(16, overlap=1)
    skip(member=ann, assignment=next_item(member=ann))
    hand = next_two(member=ann)
    for _ in range(11):
        hand = go_on(ann, hand)
    assert keys(hand.current) == ["item-0"]


@pytest.mark.parametrize("counts", [progress, sample_progress])
def test_checks_keep_their_share_and_show_in_no_count_however_often_the_page_is_opened(counts):
    project = project_with_gold(items=12, settled=30, share=0.25)
    if counts is sample_progress:
        put_sample_first(project, list(project.items.filter(offered=True).values_list("pk", flat=True)))
    ann, seen, done = make_member(project, "ann"), [], []
    while (hand := next_two(member=ann)).current:
        assert next_two(member=ann) == hand
        seen.append((counts(ann).done, counts(ann).left))
        done.append(hand.current)
        go_on(ann, hand, truth(hand.current))
    assert seen == [(number, len(seen) - number) for number in range(len(seen))]
    assert (len(done) - len(exercises(done)), len(exercises(done)) in (3, 4)) == (12, True)


def test_nothing_is_reserved_during_practice():
    ann = make_member(project_with_gold(practice=2), "ann")
    hand = next_two(member=ann)
    assert (hand.current.exercise, hand.ahead) == ("practice", None)


def test_the_page_is_sent_each_item_once_and_nobody_elses_label():
    ann, bob = team(3)
    label_next(bob, "FAIL")
    label_next(bob, "FAIL", note="A telling note")
    client = client_of(ann)
    page = client.get("/p/answers/label/")
    ahead = page.context["ahead"]
    step = {"token": next_item(member=ann).token, "ready": ahead["token"], "rubric": page.context["stamp"]}
    reply = client.post("/p/answers/label/step/", {"action": "label", "choice": "PASS", **step}).json()
    assert ("Question 1?" in ahead["html"], "telling" in page.text, 'data-chosen=""' in ahead["html"]) == (
        True,
        False,
        True,
    )
    assert (reply["as_ready"], "html" in reply, "Question 2?" in reply["ahead"]["html"]) == (True, False, True)
    assert not ann.annotator.exposures.exists()
