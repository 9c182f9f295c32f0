"""In the demo's other projects too, a mock judge's reason is about its item and agrees with its verdict."""

import pytest

from adjudica.demo import agent, charts, projects, ratings
from judging.kinds.mock import ANSWER_KEY_COLUMN
from judging.models import Call, Run
from judging.runs.chunk import work_here
from labeller.content.checklists import texts_of, to_list

pytestmark = pytest.mark.django_db


class TestTheOtherProjects:
    @pytest.fixture(scope="class")
    @staticmethod
    def calls(class_db):
        projects.make_projects()
        projects.fill_other_projects()
        for run in Run.objects.filter(version__judge__name="mock-clean"):
            work_here(run.pk)
        done = Call.objects.filter(state=Call.State.DONE).select_related("item__content", "dimension")
        return lambda slug: list(done.filter(item__project__slug=slug))

    def test_a_pairs_reason_names_the_chosen_answer_by_where_it_was_shown(self, calls):
        openings = set()
        for call in calls("coding-answers"):
            place = ("first", "second")[call.order.index(call.outcome)]
            is_right = call.outcome == call.item.meta[ANSWER_KEY_COLUMN]
            opening = f"The {place} answer is right." if is_right else f"Both look workable, but the {place} answer"
            assert call.reason.startswith(f"Simulated: {opening}")
            assert (call.item.meta["flaw"][1:] in call.reason) == is_right
            openings.add(opening)
        assert len(openings) == 4

    @pytest.mark.parametrize("slug", [agent.SLUG, ratings.SLUG])
    def test_each_dimension_and_verdict_has_reasons_of_its_own(self, calls, slug):
        verdicts = {(call.reason, call.dimension.name, call.outcome) for call in calls(slug)}
        assert len(verdicts) == len({reason for reason, _, _ in verdicts}) > 30
        assert [reason for reason, _, _ in verdicts if "draws" in reason] == []

    def test_a_checklists_reason_sorts_its_criteria_as_the_verdict_does(self, calls):
        assert calls(charts.SLUG)
        for call in calls(charts.SLUG):
            met = call.reason.partition("Not true")[0]
            assert [text in met for text in texts_of(call.item.content.checklist)] == to_list(call.outcome)
