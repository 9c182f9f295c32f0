"""Reserving the next item starves nobody, adds no label and gives nothing away."""

import pytest

from adjudica.workflows import erasure
from adjudica.workflows.experiments import delete_experiment
from labeller import gold
from labeller.importing.imports import add_rows
from labeller.items.cancelling import cancel_relabelling
from labeller.items.choosing import pick, put_sample_first
from labeller.items.reading import noted_items
from labeller.items.settling import settle_all
from labeller.models import Assignment, Experiment, Label, Skip
from labeller.projects.dimensions import change_dimension
from labeller.projects.limits import set_limit
from labeller.projects.rubrics import RubricText, edit_rubric, relabel
from labeller.projects.setup import Rules, change_rules
from labeller.queues.assignment import next_item, next_two, progress, sample_progress
from labeller.queues.labelling import Answer, give_labels, skip
from tests.adjudica.dimensions.rated import rated_project
from tests.builders import answer, client_of, label_next, make_item, make_member, make_project, standing_of
from tests.experiments import add_experiment, answers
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


def test_the_note_of_an_answer_that_found_its_place_taken_is_kept_once_and_counts_as_no_skip():
    ann, bob = team(3, overlap=1)
    hand = next_two(member=ann)
    work(bob, label_of=lambda _: "PASS")
    step = {"action": "label", "choice": "FAIL", "token": hand.ahead.handed_token, "note": "The sum is wrong."}
    replies = [client_of(ann).post("/p/answers/label/step/", step).status_code for _ in range(2)]
    assert replies == [410, 410]
    assert list(Skip.objects.values_list("assignment__item__key", "note")) == [("item-1", "The sum is wrong.")]
    assert (list(noted_items(ann.project)), ann.annotator.labels.count()) == ([hand.ahead.item], 0)
    Skip.objects.update(created_at=ann.project.created_at)
    assert not gold.skipped_at(ann.project.dimension, version=1).exists()


def test_an_item_comes_back_after_its_first_skip_though_a_note_on_it_was_kept():
    ann, bob = team(2, overlap=1)
    hand = next_two(member=ann)
    taken = next_item(member=bob)
    step = {"action": "label", "choice": "FAIL", "token": hand.ahead.handed_token, "note": "The sum is wrong."}
    assert client_of(ann).post("/p/answers/label/step/", step).status_code == 410
    skip(member=bob, assignment=taken)
    skip(member=ann, assignment=go_on(ann, hand).current)
    assert keys(next_item(member=ann)) == ["item-1"]


def test_a_skip_still_counts_when_its_item_is_reserved_for_the_same_person():
    ann, _ = team(1, overlap=1)
    skip(member=ann, assignment=next_item(member=ann))
    came_back = next_item(member=ann)
    Assignment.objects.update(state="lapsed")
    settle_all(ann.project, ann.project.items.all())
    pick(ann.project, [make_item(ann.project).pk])
    assert next_two(member=ann).ahead == came_back
    assert list(gold.skipped(ann.project.dimension)) == [came_back.item]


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


def test_an_item_that_two_others_have_reserved_is_counted_once():
    ann, bob = team(2)
    for member in (ann, bob):
        next_two(member=member)
    cat = make_member(ann.project, "cat")
    assert (progress(cat).left, keys(*work(cat, label_of=lambda _: "PASS"))) == (1, ["item-1"])


def test_a_reserved_item_can_be_picked():
    ann, _ = team(4, overlap=1)
    hand = next_two(member=ann)
    assert pick(ann.project, [hand.ahead.item_id, ann.project.items.get(key="item-3").pk]) == 2
    assert keys(*next_two(member=ann)) == ["item-0", "item-1"]
    assert standing_of(hand.ahead.item).chosen == "picked-first"


def test_a_round_in_which_an_item_is_only_reserved_can_be_cancelled():
    ann, bob = team(2, overlap=1)
    dimension, labelled = ann.project.dimension, label_next(bob, "PASS").item
    next_item(member=ann)
    relabel(dimension=dimension, item_ids=[labelled.pk])
    hand = next_two(member=ann)
    assert keys(*hand) == ["item-1", "item-0"]
    cancel_relabelling(member=bob, dimension=dimension, number=2)
    assert (go_on(ann, hand), standing_of(labelled).state) == ((None, None), "agreed")


def test_a_reserved_check_outside_a_new_limit_is_not_sent_to_the_page():
    ann = make_member(project_with_gold(items=12, settled=30, share=0.5), "ann")
    hand = next_two(member=ann)
    while not hand.ahead.exercise:
        hand = go_on(ann, hand, truth(hand.current))
    set_limit(member=ann, limit={"language": ["de"]})
    assert next_two(member=ann) == (hand.current, None)


def test_an_item_answered_ahead_is_not_asked_again_after_a_dimension_is_retired():
    project = rated_project([{}] * 3, overlap=1)
    correct, tone = project.dimensions
    hand = next_two(member=(ann := make_member(project, "ann")))
    change_dimension(dimension=tone, retired=True, by="owner")
    for assignment in hand:
        give_labels(member=ann, assignment=fresh(assignment), answers={correct.pk: Answer("PASS")})
        next_two(member=ann)
    assert len(work(ann, 5, label_of=lambda _: "PASS")) == 1


def test_an_item_that_takes_the_place_of_the_ready_one_brings_its_own_rubric():
    """By then the page shows the ready item's rubric, and no longer the one that its step names."""
    ann, _ = team(3, overlap=1)
    step = {"token": next_item(member=ann).token, "action": "label", "choice": "PASS"}
    page = (client := client_of(ann)).get("/p/answers/label/")
    erasure.redact_item(item=ann.project.items.get(key="item-1"), by="owner")
    step |= {"ready": page.context["ahead"]["token"], "rubric": page.context["stamp"]}
    reply = client.post("/p/answers/label/step/", step).json()
    assert ("Question 2?" in reply["html"], f'data-stamp="{step["rubric"]}"' in reply.get("rubric", "")) == (True, True)


def test_two_reservations_give_way_together_where_one_place_is_left():
    ann, bob = team(2)
    for member in (ann, bob):
        next_two(member=member)
    change_rules(dimension=ann.project.dimension, rules=Rules(overlap=1))
    cat = make_member(ann.project, "cat")
    assert (progress(cat).left, keys(next_item(member=cat))) == (1, ["item-1"])


def test_a_pair_that_was_ready_before_a_new_rubric_keeps_its_order_and_the_page_is_told_its_new_token(monkeypatch):
    project = make_project(overlap=1)
    for _ in range(3):
        make_item(project)
    monkeypatch.setattr("labeller.queues.assignment.draw_order", lambda _: "BA")
    hand = go_on(ann := make_member(project, "ann"), next_two(member=ann), "A")
    monkeypatch.setattr("labeller.queues.assignment.draw_order", lambda _: "AB")
    edit_rubric(dimension=project.dimension, text=RubricText("Which is kinder?"))
    again = go_on(ann, hand, "A").current
    reply = client_of(ann).post("/p/answers/label/step/", {"action": "next", "token": hand.ahead.token}).json()
    assert (again.item, again.order, reply["renamed"]) == (hand.ahead.item, "BA", [hand.ahead.token, again.token])


def test_deleting_an_experiment_keeps_the_answer_on_screen_and_not_the_reserved_one():
    ann, _ = team(0)
    add_experiment(project := ann.project, "new", answers("new", [True] * 3))
    put_sample_first(project, list(project.items.values_list("pk", flat=True)))
    settle_all(project, project.items.all())
    hand = next_two(member=ann)
    delete_experiment(experiment=Experiment.objects.get(), by="owner")
    assert (bool(hand.ahead), list(project.items.values_list("pk", flat=True))) == (True, [hand.current.item_id])
