"""The demo's story holds by the product's own figures, and its guide leads through it."""

import pytest
from django.test import Client

from adjudica.demo import projects, traffic, versions
from adjudica.demo.replies import general_exchanges, hire_exchanges
from adjudica.pages.glance import Glance
from judging.experiments.comparison import DiffRequest, ExperimentComparison
from judging.experiments.diff import Shift
from judging.experiments.questions import read_questions
from judging.gate.checks import gate_of
from judging.kinds.mock import ANSWER_KEY_COLUMN
from judging.models import Call, Period
from judging.production.falls import fall_in
from judging.results.evaluations import newest_evaluation
from judging.results.scores import Scores
from judging.schedules.notices import open_notices
from labeller.accounts.links import demo_link
from labeller.models import Item, Project, Role
from labeller.projects.demo import FEATURES, FIRST_JUDGE, STORY, TRUSTED_JUDGE
from labeller.queues.assignment import progress
from tests.builders import client_of, make_member, make_project
from tests.pages import shows

pytestmark = [pytest.mark.django_db, pytest.mark.database]


def test_every_faulty_reply_differs_from_the_good_one_in_the_words_that_the_judge_quotes():
    for exchange in (*general_exchanges(), *hire_exchanges()):
        good, bad = (exchange.row(is_faulty=is_faulty)["answer"] for is_faulty in (False, True))
        assert good != bad
        assert exchange.wrong in bad


class TestTheStory:
    @pytest.fixture(scope="class")
    @staticmethod
    def people(class_db):
        people = projects.make_projects()
        projects.fill_main_project()
        return people

    @pytest.fixture
    def project(self, people):
        return Project.objects.get(slug=STORY)

    @pytest.fixture
    def owner(self, project):
        return project.members.get(role=Role.OWNER)

    def test_the_first_judge_fails_the_gate_and_the_second_passes(self, project):
        runs = [newest_evaluation(project.judges.get(name=name)) for name in (FIRST_JUDGE, TRUSTED_JUDGE)]
        assert [gate_of(Scores(run)).verdict for run in runs] == ["failed", "passed"]

    def test_the_story_lists_its_own_judges_and_no_unused_mock(self, owner):
        page = client_of(owner).get(f"/p/{STORY}/judges/")
        assert ({row.name for row in page.context["own"]}, page.context["built_in"]) == (
            {FIRST_JUDGE, TRUSTED_JUDGE},
            [],
        )

    def test_only_the_last_week_falls_and_people_correct_every_week(self, project):
        points = Glance(project.dimension).points
        assert [point.dropped for point in points] == [False] * 5 + [True]
        assert [fall_in(point.period, point.score.pool, "raw") for point in points[3:5]] == [None, None]
        for point, replies in zip(points, traffic.Traffic().weeks, strict=True):
            corrected, truth = point.score.overall.corrected, 1 - sum(reply.is_faulty for reply in replies) / 100
            assert point.own_sample
            assert corrected.low < truth < corrected.high
        assert [notice.findings[0]["kind"] for notice in open_notices(project)] == ["rate"]
        assert not Period.objects.exclude(state=Period.State.DONE).exists()

    def test_the_new_prompt_is_worse_mostly_on_refunds_and_the_judge_quotes_why(self, project):
        version = project.judges.get(name=TRUSTED_JUDGE).versions.get()
        asked = DiffRequest(baseline=versions.BASELINE, candidate=versions.CANDIDATE, version=version)
        comparison = ExperimentComparison(project, asked)
        slices = comparison.slices[project.dimension]
        assert comparison.verdict == "worse"
        assert {part.slice.by for part in slices} == {"topic"}
        assert [part.slice.value for part in slices if part.stands_out] == ["refunds"]
        (answer,) = read_questions(comparison.leading, comparison.leading.shifts[Shift.BROKEN])[0].candidate
        (mark,) = answer.call.marks
        assert answer.text[mark["start"] : mark["end"]] == answer.quote == "You will get every penny back."
        assert "It promises a full refund" in answer.reason

    def test_people_judges_and_reasons_are_marked_as_simulated_and_no_reason_serves_two_verdicts(self, project):
        assert set(project.annotators.filter(labels__isnull=False).values_list("simulated", flat=True)) == {True}
        assert Glance(project.dimension).simulated == ["Simulated annotators", "Simulated judge"]
        verdicts = set(Call.objects.values_list("reason", "outcome"))
        assert len(verdicts) == len({reason for reason, _ in verdicts}) > 72
        assert [reason for reason, _ in verdicts if not reason.startswith("Simulated: ") or "draws" in reason] == []

    def test_the_owners_link_opens_a_guide_whose_steps_all_open(self, people, owner):
        browser = Client()
        overview = browser.get(demo_link(user=people[Role.OWNER]), follow=True)
        guide = overview.context["guide"]
        assert [project.slug for project, _ in guide.others] == list(FEATURES)
        assert [shows(overview, step.url) for step in guide.steps] == [True] * 6
        pages = [browser.get(step.url) for step in guide.steps]
        assert [page.status_code for page in pages] == [200] * 6
        assert shows(pages[4], "We always refund in full when it rains.")
        reasons = [row.reason for row in pages[4].context["rows"]]
        assert all(reason.startswith("Simulated: ") for reason in reasons)
        assert shows(pages[4], reasons[0])
        assert shows(pages[5], "It promises a full refund.")
        assert progress(owner).left == 6 * 60

    def test_an_unlabelled_failure_shows_the_reason_that_production_gave(self, owner):
        calls = Call.objects.filter(run=Period.objects.latest("pk").run, outcome="FAIL", item__labels=None)
        call = calls.filter(**{f"item__meta__{ANSWER_KEY_COLUMN}": "FAIL"}).earliest("item")
        page = client_of(owner).get(f"/p/{STORY}/items/{call.item_id}/")
        assert [shown[0] for shown in page.context["calls"]] == [call]
        assert shows(page, call.reason)

    def test_an_earlier_weeks_verdict_stays_hidden_from_the_owner_who_may_still_label_it(self, owner):
        call = Call.objects.filter(run=Period.objects.earliest("pk").run, item__labels=None).earliest("item")
        assert not shows(client_of(owner).get(f"/p/{STORY}/items/{call.item_id}/"), call.reason)

    def test_an_annotator_gets_no_guide_and_nor_does_a_story_that_has_lost_its_fall(self, project, owner):
        annotator = project.members.get(role=Role.ANNOTATOR)
        assert not shows(client_of(annotator).get(f"/p/{STORY}/"), "The demo, in")
        assert shows(client_of(owner).get(f"/p/{STORY}/"), "The demo, in")
        Period.objects.filter(dropped=True).delete()
        assert not shows(client_of(owner).get(f"/p/{STORY}/"), "The demo, in")

    def test_a_second_start_adds_nothing(self, project):
        before = (Item.objects.count(), Call.objects.count())
        projects.make_projects()
        projects.fill_main_project()
        assert (Item.objects.count(), Call.objects.count()) == before


def test_a_users_own_project_of_that_name_has_no_guide():
    owner = make_member(make_project(STORY, kind="single"), "owner", "owner")
    assert client_of(owner).get(f"/p/{STORY}/").context["guide"] is None


def test_an_interrupted_start_leaves_the_project_empty_for_the_next(monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    projects.make_projects()
    monkeypatch.setattr("adjudica.demo.story.Stock", interrupt)
    with pytest.raises(KeyboardInterrupt):
        projects.fill_main_project()
    assert not Item.objects.exists()
