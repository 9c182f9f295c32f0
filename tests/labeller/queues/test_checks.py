"""Hidden checks: who gets which, that nothing gives them away, and that they move no figure."""

import json
import re
from collections import Counter

import pytest

from adjudica.workflows import erasure
from adjudica.workflows.differing import changed_teams, update_notices
from judging.models import Notice
from labeller import gold
from labeller.agreement.differing import compare_people
from labeller.agreement.report import agreement_report
from labeller.importing.imports import add_rows
from labeller.importing.undoing import undo
from labeller.items.choosing import put_sample_first
from labeller.items.exposure import expose
from labeller.models import Case, CheckItem, ItemState, Label, Project, Source
from labeller.projects.members import set_aside
from labeller.projects.rubrics import RubricText, edit_rubric
from labeller.queues.adjudication import rule
from labeller.queues.assignment import next_item, progress, sample_progress
from labeller.queues.checks import set_checks
from labeller.queues.labelling import Answer, give_labels, skip
from labeller.queues.review_queue import next_case
from labeller.queues.settled_gold import count_settled
from labeller.queues.workload import finish_of
from tests.adjudica.api.clients import Api, owner_of
from tests.adjudica.dimensions.rated import ask_also
from tests.builders import answer, client_of, make_member, make_project, store_item
from tests.refusals import raises_refusal
from tests.teams import always_pass, exercises, project_with_gold, row, truth, work, wrong

pytestmark = [pytest.mark.django_db, pytest.mark.database]


def keys_of(assignments):
    return [assignment.item.key for assignment in assignments]


def test_everyone_gets_the_same_checks_at_the_set_share_and_balanced_by_label():
    project = project_with_gold(settled=30, share=0.25)
    ann, bob = (exercises(work(make_member(project, name), 40)) for name in ("ann", "bob"))
    assert keys_of(ann) == keys_of(bob)
    assert (len(ann), Counter(map(truth, ann))["FAIL"] in (4, 5, 6)) == (10, True)


def test_a_queue_ends_with_its_real_work():
    project = project_with_gold(items=4, share=0.5)
    done = work(make_member(project, "ann"))
    assert (len(done) - len(exercises(done)), done[-1].exercise) == (4, "")


def test_checks_move_no_gold_and_no_figure_and_stay_out_of_exports(cli):
    project = project_with_gold(share=0.5)
    exports = [("items",), ("labels",), ("labels", "--history"), ("gold",)]

    def of_settled_items():
        texts = [cli("export", "answers", *export).stdout for export in exports]
        rows = [json.loads(line) for text in texts for line in text.splitlines()]
        return [(row["id"], row.get("gold"), row.get("label:ann")) for row in rows if int(row["id"][1:]) < 12]

    before, ceiling = of_settled_items(), agreement_report(project.dimension).ceiling
    assert len(exercises(work(make_member(project, "ann"), 20, wrong))) == 10
    assert [(key, gold, label or None) for key, gold, label in of_settled_items()] == before
    assert agreement_report(Project.objects.get().dimension).ceiling == ceiling
    assert set(ItemState.objects.filter(item__as_check__isnull=False).values_list("label_count", "chosen")) == {
        (2, "imported")
    }


def test_the_page_and_the_api_show_a_check_as_any_other_item():
    project = project_with_gold(share=0.5)
    api = Api(member := make_member(project, "ann"))
    pages, replies = set(), set()
    for _ in range(4):
        page = client_of(member).get("/p/answers/label/")
        # The item that is held ready is in the page too, with its token.
        text = page.text.replace(page.context["ahead"]["token"], "")
        pages.add(re.sub(r'data-(token|progress)="[^"]*"|value="[^"]{64}"|PASSing|FAILing|\d+', "", text))
        replies.add(tuple(api.post("next/")))
        work(member := project.members.get(), 1)
    assert (len(pages), len(replies), Label.objects.filter(purpose="check").count()) == (1, 1, 2)


@pytest.mark.parametrize("share", [0.1, 0.3, 0.5])
@pytest.mark.parametrize("counts", [progress, sample_progress])
def test_the_count_of_what_is_left_falls_by_one_at_each_item(share, counts):
    project = project_with_gold(items=22, settled=40, share=share)
    if counts is sample_progress:
        put_sample_first(project, list(project.items.filter(offered=True).values_list("pk", flat=True)))
    ann, seen = make_member(project, "ann"), []
    while assignment := next_item(member=ann):
        seen.append((counts(ann).done, counts(ann).left))
        answer(ann, assignment, "PASS")
    assert seen == [(done, len(seen) - done) for done in range(len(seen))]
    assert len(seen) > 22


def test_a_skipped_check_comes_back_like_any_other_item():
    ann = make_member(project_with_gold(items=2, share=0.5), "ann")
    while not (assignment := next_item(member=ann)).exercise:
        answer(ann, assignment, "PASS")
    skip(member=ann, assignment=assignment)
    assert work(ann)[-1] == assignment


def test_only_settled_gold_serves():
    project = make_project(kind="single")
    make_member(project, "lead", "adjudicator")
    store_item(project, gold_value="PASS")
    store_item(project, labels={"first": "PASS", "second": "PASS"})
    store_item(project, labels={"first": "PASS", "second": "PASS", "third": "FAIL"})
    store_item(project, labels={"first": "PASS", "second": "FAIL"})
    store_item(project, labels={"first": "PASS", "second": "PASS"}, gold_value="FAIL")
    store_item(project, labels={"lead": "PASS"})
    assert count_settled(project) == 2
    edit_rubric(dimension=project.dimension, text=RubricText("Is it kind?"))
    assert count_settled(project) == 1


def test_with_one_label_for_each_item_an_adjudicators_gold_serves():
    project = project_with_gold(settled=0, overlap=1, share=0.5)
    work(make_member(project, "ann"), 6)
    by_the_lead = work(make_member(project, "lead", "adjudicator"), 3)
    checks = exercises(work(make_member(project, "bob"), 12))
    assert (exercises(by_the_lead), sorted(keys_of(checks))) == ([], sorted(keys_of(by_the_lead)))


def test_nobody_is_checked_on_what_they_labelled_or_saw():
    project = project_with_gold(settled=4, share=0.5)
    lead = make_member(project, "lead", "adjudicator")
    expose(member=lead, item_ids=project.items.filter(key__in=["q0", "q1"]).values_list("pk", flat=True))
    assert sorted(keys_of(exercises(work(lead, 12)))) == ["q2", "q3"]
    assert exercises(work(make_member(project, "first"), 12)) == []


def test_imported_gold_that_is_still_in_the_queue_comes_to_a_person_once():
    project = make_project(kind="single")
    add_rows(project=project, rows=[row(number, gold=number < 10) for number in range(20)])
    set_checks(project=project, by="", share=0.3)
    done = work(make_member(project, "ann"))
    assert (len(done), len(set(keys_of(done))), bool(exercises(done))) == (20, 20, True)


def label_in_turns(project, *names):
    members = [make_member(project, name) for name in names]
    while [assignment for member in members for assignment in work(member, 5)]:
        pass


@pytest.mark.parametrize("settings", [{"share": 0.1}, {"practice": 10}])
def test_exercises_leave_a_rare_label_in_the_ceiling_and_the_work_ends(settings):
    project = make_project(kind="single")
    add_rows(project=project, rows=[row(3 * number + (number >= 6), gold=True) for number in range(60)])
    set_checks(project=project, by="", **settings)
    label_in_turns(project, "ann", "bob")
    assert project.dimension.items.filter(gold="FAIL", label_count=2).count() >= 4
    assert project.dimension.items.filter(label_count__lt=2).exists()
    assert finish_of(Project.objects.get()).left == 0
    overview = client_of(make_member(project, "owner", "owner")).get("/p/answers/")
    assert "60 of 60 have their labels" in overview.text


def test_a_small_gold_set_in_a_large_project_is_balanced_by_label():
    project = make_project(kind="single")
    add_rows(project=project, rows=[row(number, gold=number < 15) for number in range(150)])
    set_checks(project=project, by="", practice=15)
    assert Counter(map(truth, exercises(work(make_member(project, "ann"), 15)))) == {"PASS": 10, "FAIL": 5}


def test_a_conflict_does_not_wait_for_a_third_opinion_from_someone_who_had_it_as_an_exercise():
    project = make_project(kind="single", third_opinion=True)
    add_rows(project=project, rows=[row(1, gold=True)])
    ann, bob, cat = (make_member(project, name) for name in ("ann", "bob", "cat"))
    set_checks(project=project, by="", practice=1)
    work(ann)
    set_checks(project=project, by="", practice=0)
    work(bob), work(cat, label_of=wrong)
    assert Case.objects.get().reason == Case.Reason.CONFLICT


def test_an_import_whose_items_became_checks_can_be_undone_before_anyone_answers_one():
    project = project_with_gold(share=0.5)
    ann = make_member(project, "ann")
    while not (assignment := next_item(member=ann)).exercise:
        answer(ann, assignment, truth(assignment))
    undo(record=project.imports.earliest("pk"), by="")
    assert (project.items.count(), CheckItem.objects.count(), next_item(member=ann).exercise) == (60, 0, "")


def test_a_notice_comes_of_checks_alone_and_goes_when_their_gold_is_mended():
    project = make_project(kind="single", overlap=1)
    add_rows(project=project, rows=[row(number, gold=True) for number in range(60)])
    add_rows(project=project, rows=[row(number) for number in range(60, 180)])
    set_checks(project=project, by="", share=0.5)
    work(make_member(project, "ann"), 60)
    missed = exercises(work(make_member(project, "bob"), 60, wrong))
    update_notices(project.pk)
    assert Notice.objects.exclude(about="").get().annotator.name == "bob"
    mended = [gold.GoldChange(check.item_id, wrong(check), Source.CORRECTED) for check in missed]
    gold.record(Project.objects.get().dimension, mended)
    assert changed_teams() == [project.pk]
    update_notices(project.pk)
    assert not Notice.objects.exclude(about="").filter(annotator__name="bob").exists()


def test_a_check_whose_gold_is_withdrawn_goes_out_again_and_counts_against_nobody():
    project = project_with_gold(items=4, settled=1, share=0.5)
    ann = make_member(project, "ann")
    work(ann, label_of=wrong)
    assert [person.checks.missed for person in compare_people(project.dimension) if person.annotator.user] == [1]
    set_aside(annotator=project.annotators.get(name="second"), aside=True, by="")
    (again,) = work(ann)
    assert (again.item.key, again.exercise, project.dimension.items.get(key="q0").gold) == ("q0", "", "FAIL")
    assert [person.checks.compared for person in compare_people(project.dimension) if person.annotator.user] == [0]


def test_a_check_that_most_people_miss_goes_to_review_and_mended_gold_clears_them():
    project = project_with_gold(settled=0, share=0.5)
    add_rows(project=project, rows=[row(99) | {"label:first": "PASS", "label:second": "PASS"}])
    for name, cases in (("ann", 0), ("bob", 1)):
        assert keys_of(exercises(work(make_member(project, name), 2))) == ["q99"]
        assert Case.objects.filter(reason="missed").count() == cases
    assert "q99" not in keys_of(work(make_member(project, "cat"), 2))
    lead = make_member(project, "lead", "adjudicator")
    answer(lead, turn := next_case(member=lead), "FAIL")
    rule(member=lead, case_id=turn.case_id, outcome="corrected", value="FAIL")
    checked = [person.checks for person in compare_people(project.dimension) if person.annotator.name in ("ann", "bob")]
    assert [(count.compared, count.missed) for count in checked] == [(1, 0), (1, 0)]


def test_misses_that_an_adjudicator_has_weighed_open_no_second_case():
    project = project_with_gold(settled=1, share=0.5)
    for name in ("ann", "bob"):
        work(make_member(project, name), 2, wrong)
    lead = make_member(project, "lead", "adjudicator")
    answer(lead, turn := next_case(member=lead), "FAIL")
    rule(member=lead, case_id=turn.case_id, outcome="stands")
    assert len(exercises(work(make_member(project, "cat"), 2, wrong))) == 1
    assert Case.objects.filter(reason="missed").count() == 1


def test_checks_alone_flag_someone_who_passes_everything(cli):
    project = project_with_gold(items=130, settled=90, overlap=1, share=0.5)
    for name in ("ann", "bob"):
        work(make_member(project, name), 80)
    fails = Counter(map(truth, exercises(work(make_member(project, "hire"), 80, always_pass))))["FAIL"]
    people = {row["name"]: row for row in json.loads(cli("people", "answers", "--json").stdout)["people"]}
    told = {name: [people[name][key] for key in ("labels", "checks", "missed", "flagged")] for name in ("ann", "hire")}
    assert told == {"ann": [40, 40, 0, False], "hire": [40, 40, fails, True]}


def test_a_check_of_a_pair_asks_every_dimension_in_a_drawn_order():
    project = make_project()
    for name in ("facts", "tone"):
        ask_also(project, name)
    rows = [{"id": number, "question": f"Q{number}", "answer_a": "a", "answer_b": "b"} for number in range(60)]
    for number, pair in enumerate(rows):
        pair |= {"facts/gold": "A" if number < 40 else "", "tone/gold": "B" if number < 30 else ""}
    add_rows(project=project, rows=rows)
    set_checks(project=project, by="", share=0.5)
    ann = make_member(project, "ann")
    for _ in range(24):
        assignment = next_item(member=ann)
        choice = Answer(project.dimension.scale.shown("A", assignment.order))
        give_labels(member=ann, assignment=assignment, answers=dict.fromkeys(assignment.rounds, choice))
    assert max(int(key) for key in CheckItem.objects.values_list("item__key", flat=True)) < 30
    counts = [person.checks for dimension in project.dimensions for person in compare_people(dimension)]
    assert [(count.compared, count.missed) for count in counts] == [(12, 0), (12, 12)]


def test_a_redacted_check_is_handed_out_no_more_and_its_note_is_erased():
    project = project_with_gold(settled=1, share=0.5)
    ann = make_member(project, "ann")
    for _ in range(2):
        answer(ann, next_item(member=ann), "FAIL", note="It says so.")
    erasure.redact_item(item=project.items.get(key="q0"), by="")
    assert list(Label.objects.filter(purpose="check").values_list("note", flat=True)) == [""]
    assert exercises(work(make_member(project, "bob"), 4)) == []


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"share": 10}, "bad_share"),
        ({"share": float("nan")}, "bad_share"),
        ({"practice": -1}, "bad_practice"),
        ({"practice": 5, "pass_mark": 80}, "bad_pass_mark"),
        ({"pass_mark": 0.8}, "nothing_to_pass"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with raises_refusal(cause):
        set_checks(project=make_project(), by="", **settings)


def test_the_command_the_api_and_the_page_share_the_settings(cli):
    project = project_with_gold()
    api, page = owner_of(project), client_of(project.members.get())
    told = json.loads(cli("checks", "set", "answers", "--share", 0.1, "--json").stdout)
    assert told == {"share": 0.1, "practice": 0, "pass_mark": 0, "settled_items": 12}
    assert api.patch("checks/", {"practice": 5, "pass_mark": 0.8}) == told | {"practice": 5, "pass_mark": 0.8}
    page.post("/p/answers/people/checks/", {"share": 10, "practice": 3})
    assert api.get("checks/") == told | {"share": 0, "practice": 3}


def test_checks_are_offered_once_a_third_person_is_invited():
    project = project_with_gold(settled=0)
    page = client_of(make_member(project, "owner", "owner"))
    for name, offered in (("ann", False), ("bob", True)):
        members = page.post("/p/answers/settings/members/", {"names": name, "role": "annotator"}, follow=True)
        has_team_page = ">Team<" in page.get("/p/answers/agreement/").text
        assert (members.context["offers_checks"], has_team_page) == (offered, offered)
    page.post("/p/answers/people/checks/", {"checks": "on", "share": members.context["usual_share"]})
    assert Project.objects.get().check_share == 0.1
