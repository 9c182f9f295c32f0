"""Someone who differs from the others, from their labels to the owner's answer, and how the team's work goes."""

import csv
import io
import json
import random
from datetime import timedelta

import pytest
from django.utils import timezone

from adjudica.workflows import periodic
from judging.models import Notice
from judging.schedules.webhook import payload_of
from labeller.accounts.anonymising import anonymise_annotator
from labeller.agreement.differing import compare_people
from labeller.importing.imports import add_rows
from labeller.importing.mapping.options import Options
from labeller.models import Assignment, Event, Exposure, Hold, Label, Project
from labeller.projects.members import set_aside, set_labelling
from labeller.queues.assignment import next_item
from labeller.queues.team import team_report
from tests.adjudica.api.clients import owner_of
from tests.background import do_due
from tests.builders import answer, client_of, label_next, make_member, make_project, store_item
from tests.judged import built_in, run_judge
from tests.pages import message_levels, numbers_in, shows

pytestmark = [pytest.mark.django_db, pytest.mark.database]
HOME, PEOPLE = "/p/answers/", "/p/answers/people/"
TRUTH = ("PASS", "FAIL")
CARELESS = "=third"


def bring(project, labels, start=0):
    """Import an item for each dictionary of labels by annotator."""
    rows = [
        {"id": f"q{number}", "question": f"Question {number}?", "answer": f"Answer {number}."} | given
        for number, given in enumerate(labels, start)
    ]
    names = sorted({name for given in labels for name in given})
    add_rows(project=project, rows=rows, name=f"from-{start}.csv", options=Options(annotators=names))
    return Project.objects.get(pk=project.pk)


def one_careless(count):
    """Two people are always right, and the third is wrong on half of each label."""
    return [
        {"first": TRUTH[number % 2], "second": TRUTH[number % 2], CARELESS: TRUTH[number // 2 % 2]}
        for number in range(count)
    ]


def two_who_pass_everything():
    """With an overlap of two: 30 items between the two, and 40 that each shares with a careful third."""
    together = [{"hire-1": "PASS", "hire-2": "PASS"}] * 30
    return together + [{"careful": TRUTH[n // 2 % 2], f"hire-{n % 2 + 1}": "PASS"} for n in range(80)]


def people(cli):
    return json.loads(cli("people", "answers", "--json").stdout)


def flagged(project):
    return [person.annotator.name for person in team_report(project).people if person.flagged]


def onlooker(project):
    owner = make_member(project, "owner", "owner")
    set_labelling(member=owner, labels=False)
    return client_of(owner)


@pytest.fixture(scope="class")
def project(class_db):
    return bring(make_project(kind="single", overlap=3), one_careless(80))


@pytest.mark.usefixtures("project")
class TestOneCarelessPerson:
    @pytest.fixture
    def careless(self, project):
        return project.annotators.get(name=CARELESS)

    def test_the_command_and_the_api_give_the_same_people(self, cli, project):
        api = owner_of(project)
        report = people(cli)
        keys = ("labels", "seconds", "checks", "missed", "flagged")
        by_name = {person["name"]: [person[key] for key in keys] for person in report["people"]}
        assert (by_name["first"], by_name[CARELESS]) == ([80, 0, 40, 0, False], [80, 0, 80, 40, True])
        assert api.get("people/") == report
        assert report["findings"][0]["summary"] in " ".join(cli("people", "answers").stdout.split())

    def test_the_export_is_safe_for_a_spreadsheet(self, cli):
        rows = csv.DictReader(io.StringIO(cli("export", "answers", "people", "--format", "csv").stdout))
        assert [(row["name"][0], row["missed"]) for row in rows if row["flagged"] == "true"] == [("'", "40")]

    def test_the_page_gives_the_finding_and_its_misses(self, project):
        client = onlooker(project)
        page = client.get(PEOPLE)
        (outlier,) = page.context["team"].outliers
        assert shows(page, outlier.person.reason)
        assert (numbers_in(outlier.person.reason), outlier.resting) == ([40, 80, 0], 0)
        assert not Exposure.objects.exists()
        assert len(client.get(f"{HOME}items/", {"missed_by": CARELESS}).context["rows"]) == 40

    def test_the_headline_blames_the_person_and_not_the_rubric(self, cli):
        report = json.loads(cli("agreement", "answers", "--json").stdout)
        assert (report["differing_annotators"], report["ceiling_with_set_aside"]) == ([CARELESS], None)
        assert numbers_in(report["summary"])[-2:] == [0.33, 1]
        assert "rubric" not in report["summary"]

    def test_one_notice_is_raised_and_shown_and_stays_dismissed(self, project, cli):
        client = onlooker(project)
        do_due(Hold.Kind.TEAM)
        notice = Notice.objects.get()
        assert periodic.waiting(Hold.Kind.TEAM) == []
        assert shows(client.get(HOME), notice.findings[0]["text"])
        assert [(row["judge"], row["annotator"]) for row in owner_of(project).rows("notices/")] == [(None, CARELESS)]
        assert CARELESS in cli("schedule", "list", "answers").stdout
        client.post(f"{HOME}notices/{notice.pk}/dismiss/")
        bring(project, one_careless(4), start=80)
        assert periodic.waiting(Hold.Kind.TEAM) == [project.pk]
        do_due(Hold.Kind.TEAM)
        assert (Notice.objects.count(), list(client.get(HOME).context["notices"])) == (1, [])

    def test_a_notice_keeps_no_name(self, careless):
        do_due(Hold.Kind.TEAM)
        assert payload_of(Notice.objects.get())["annotator"] == CARELESS
        anonymise_annotator(annotator=careless, by="owner")
        assert "third" not in json.dumps(payload_of(Notice.objects.get()))

    def test_someone_who_is_fine_is_flagged_again_only_for_new_labels(self, project, careless):
        client, url = onlooker(project), f"{HOME}agreement/people/{careless.pk}/fine/"
        do_due(Hold.Kind.TEAM)
        assert message_levels(client.post(url, follow=True)) == ["success"]
        assert (flagged(project), list(client.get(HOME).context["notices"])) == ([], [])
        assert Event.objects.filter(action="said to be fine", by="owner", detail=CARELESS).exists()
        assert message_levels(client.post(url, follow=True)) == ["error"]
        bring(project, one_careless(40), start=80)
        do_due(Hold.Kind.TEAM)
        (notice,) = client.get(HOME).context["notices"]
        assert numbers_in(notice.findings[0]["text"])[:2] == [20, 40]
        card = client.get(HOME).text.split("Needs a look")[1].split("</section>")[0]
        assert all(part in card for part in (">Person<", CARELESS, f'href="{HOME}people/"'))

    def test_setting_them_aside_sends_their_items_out_again(self, project, careless):
        client = onlooker(project)
        do_due(Hold.Kind.TEAM)
        newcomer = make_member(project, "newcomer")
        assert next_item(member=newcomer) is None
        page = client.post(f"{HOME}agreement/people/{careless.pk}/set-aside/", {"from_team": ""}, follow=True)
        assert (page.context["team"].outliers, page.context["team"].finish.left) == ([], 80)
        assert list(client.get(HOME).context["notices"]) == []
        assert next_item(member=newcomer) is not None

    def test_once_they_are_set_aside_reports_give_both_ceilings(self, project, cli):
        store_item(project, gold_value="PASS")
        owner_of(project).post("people/", {"name": CARELESS, "decision": "set-aside"}, 204)
        run_judge(built_in(project, "keyword"))
        for command in (["agreement", "answers"], ["report", "answers", "--judge", "keyword"]):
            report = json.loads(cli(*command, "--json").stdout)
            both = [report[key]["value"] for key in ("ceiling", "ceiling_with_set_aside")]
            assert both == pytest.approx([1, 1 / 3])
            assert "0.33 (" in cli(*command).output
        assert shows(onlooker(project).get(f"{HOME}agreement/"), "0.33")


def test_two_who_pass_everything_are_flagged_with_the_gold_that_they_made():
    project = bring(make_project(kind="single"), two_who_pass_everything())
    outliers = team_report(project).outliers
    assert [(outlier.person.annotator.name, outlier.resting) for outlier in outliers] == [
        ("hire-1", 50),
        ("hire-2", 50),
    ]
    assert len(onlooker(project).get(f"{HOME}items/", {"rests_on": "hire-1"}).context["rows"]) == 50
    set_aside(annotator=outliers[0].person.annotator, aside=True, by="owner")
    assert flagged(project) == ["hire-2"]


def test_misses_that_an_owner_may_still_label_stay_concealed():
    project = bring(make_project(kind="single"), one_careless(12))
    client = client_of(make_member(project, "owner", "owner"))
    client.post(f"{HOME}items/relabel/?q=Question")
    for name in ("missed_by", "rests_on"):
        assert client.get(f"{HOME}items/", {name: CARELESS}).context["rows"] == []
    client.post(f"{HOME}items/reveal/?missed_by=%3Dthird")
    assert len(client.get(f"{HOME}items/", {"missed_by": CARELESS}).context["rows"]) == 6


def test_two_people_meet_none_of_this():
    project = bring(make_project(kind="single"), [{"careful": TRUTH[n % 2], "hire": "PASS"} for n in range(60)])
    report = team_report(project)
    assert (report.is_compared, report.outliers, report.advice) == (False, [], "")
    assert periodic.waiting(Hold.Kind.TEAM) == []


def test_a_file_sorted_by_one_persons_labels_flags_nobody_and_blames_the_rubric(cli):
    rng = random.Random(0)
    labels = [{name: TRUTH[n % 2 ^ (rng.random() < 0.2)] for name in ("first", "second", "third")} for n in range(400)]
    project = bring(make_project(kind="single"), sorted(labels, key=lambda given: given["first"]))
    assert flagged(project) == []
    assert "No one person stands out" in cli("agreement", "answers").stdout


def test_labels_that_were_not_blind_are_not_compared():
    project = bring(make_project(kind="single"), one_careless(12))
    Label.objects.filter(annotator__name=CARELESS, value="PASS").update(blind=False)
    compared = {person.annotator.name: person.checks.compared for person in compare_people(project.dimension)}
    assert compared[CARELESS] == 6
    assert team_report(project).advice


def test_a_third_opinion_makes_nobody_miss_a_check():
    project = make_project(kind="single", third_opinion=True)
    store_item(project)
    members = [make_member(project, name) for name in ("first", "second", "third")]
    for member, value in zip(members, ("PASS", "FAIL", "PASS"), strict=True):
        label_next(member, value)
    counts = [(person.checks.compared, person.beside_one.missed) for person in compare_people(project.dimension)]
    assert counts == [(0, 1), (0, 1), (0, 0)]


def test_time_leaves_out_breaks_and_the_recent_pace_gives_a_date(cli):
    project = make_project(kind="single")
    for _ in range(20):
        store_item(project)
    member = make_member(project, "first")
    for _ in range(9):
        last = label_next(member, "PASS", seconds=10)
    answer(member, last, "FAIL", seconds=4)
    assert (people(cli)["readings_left"], people(cli)["done_at"]) == (31, None)
    label_next(member, "PASS", seconds=5000)
    Assignment.objects.update(answered_at=timezone.now() - timedelta(days=2))
    (person,) = people(cli)["people"]
    assert [person[key] for key in ("labels", "seconds", "median_seconds", "items_last_week")] == [10, 394, 10, 10]
    finish = team_report(project).finish
    assert (finish.left, round(finish.per_day, 2)) == (30, 5)
    assert abs(finish.done_at - timezone.now() - timedelta(days=6)) < timedelta(minutes=1)
