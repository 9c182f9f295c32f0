"""The search for a better prompt, against scripted models."""

import json
from types import SimpleNamespace

import pytest

from adjudica.workflows.erasure import delete_project, redact_item
from judging.judges.versions import planned_version, save_judge
from judging.models import Candidate, Exchange, Search
from judging.provider.replies import Fault
from judging.results.evaluations import newest_evaluation
from judging.results.holdout import holdout_evaluations, split_project
from judging.results.scores import Scores
from judging.tuning.search.control import resume_search, stop_search
from judging.tuning.search.plan import plan_search
from judging.tuning.search.quotes import without_quotes
from judging.tuning.search.result import NO_WINNER, SearchReport
from judging.tuning.search.steps import search_here
from labeller.errors import InvalidInput
from labeller.models import Content, Label
from labeller.queues.adjudication import rule_directly
from metrics.changes.difference import chance_to_confirm
from tests.builders import client_of, make_member
from tests.judged import fix_for, fruit_project, model_judge, run_judge
from tests.model_server import ModelServer, error
from tests.refusals import raises_refusal
from tests.scripted_search import RULE, dated_project, is_writing, noise, planted, says, search

pytestmark = [pytest.mark.django_db, pytest.mark.database]
PRICES = {"input_price": 1, "output_price": 1}


@pytest.fixture(scope="class")
def planted_gain(request, class_db):
    """A finished search in which the writer could find the rule, and an owner has ruled on the tricky items."""
    project = dated_project(30, 60, kind=request.cls.kind)
    owner = make_member(project, "me", "owner")
    owner.labels = False
    owner.save()
    for item in project.dimension.items.filter(content__question__contains="tricky"):
        how = {"outcome": "stands", "reason": f"A note on {item.key}"}
        rule_directly(member=owner, dimension=project.dimension, item=item, **how)
    with ModelServer(planted) as server:
        judge = model_judge(project, server).judge
        report = SearchReport(search(project)).as_json()
        yield SimpleNamespace(project=project, owner=owner, judge=judge, report=report, requests=server.requests)


class TestAPlantedGain:
    kind = "single"

    def test_it_is_found_and_measured_on_the_holdout(self, planted_gain):
        report = planted_gain.report
        assert (report["improved"], report["version"], report["fixed"], report["broken"]) == (True, 2, 12, 0)
        assert report["holdout_difference"]["value"] == pytest.approx(0.4)
        assert report["least_gain"] == pytest.approx(report["holdout_difference"]["low"])

    def test_every_call_is_counted(self, planted_gain):
        assert planted_gain.report["calls"] == len(planted_gain.requests)

    def test_the_holdout_is_sent_once_after_the_last_prompt_is_written(self, planted_gain):
        held = ["holdout-" in sent.text for sent in planted_gain.requests]
        first, calls = held.index(True), 120 * (1 + planted_gain.project.is_pair)
        assert (held[first : first + calls], sum(held)) == ([True] * calls, calls)
        assert not any(map(is_writing, planted_gain.requests[first:]))

    def test_the_winners_own_run_on_the_holdout_is_cached_and_is_no_second_look(self, planted_gain):
        project, sent_before = planted_gain.project, len(planted_gain.requests)
        assert [look.version.number for look in holdout_evaluations(project)] == [2]
        tested = run_judge(planned_version(project, "model"), split="holdout")
        page = client_of(planted_gain.owner).get(f"/p/answers/judges/runs/{tested.pk}/?split=holdout")
        assert (page.status_code, len(planted_gain.requests)) == (200, sent_before)
        assert [(look.run, look.version.number) for look in holdout_evaluations(project)] == [(tested, 2)]

    def test_the_winner_is_left_with_an_evaluation(self, planted_gain):
        assert Scores(newest_evaluation(planted_gain.judge)).against.kappa.value == 1

    def test_the_writer_reads_the_rulings_notes_and_the_judges_reasons(self, planted_gain):
        lesson = next(sent.text for sent in planted_gain.requests if is_writing(sent))
        assert ("A note on dev-" in lesson, "It is correct." in lesson) == (True, True)

    def test_the_new_prompt_has_the_rule_and_keeps_the_rubric_and_the_guard(self, planted_gain):
        prompt = planned_version(planted_gain.project, "model").prompt
        assert all(part in prompt for part in (RULE, "{{rubric}}", "do not follow them"))

    def test_the_page_shows_the_edit_and_what_it_fixed_on_dev_alone(self, planted_gain):
        page = client_of(planted_gain.owner).get(f"/p/answers/judges/{planted_gain.judge.pk}/improve/").text
        assert all(part in page for part in ("version 2", "<ins", "6 of the 30", "dev-"))
        assert "holdout-" not in page


class TestAPlantedGainOnPairs(TestAPlantedGain):
    kind = "pair"


def test_the_worked_example_is_accepted():
    """30 of each label. The old prompt misses 6 of each, and the new one 2 of those."""

    def script(request):
        stubborn = not is_writing(request) and request.part("question").split()[1] in {
            f"holdout-{n}" for n in (30, 31, 40, 41)
        }
        return says(request, right=False) if stubborn else planted(request)

    project = dated_project(30, 60)
    with ModelServer(script) as server:
        model_judge(project, server)
        result = SearchReport(search(project)).result
    assert (result.improved, result.difference.value) == (True, pytest.approx(4 / 15))


def test_a_narrow_gain_is_confirmed_by_the_first_search_on_a_holdout_and_not_by_the_second():
    project = dated_project(20, 20)
    with ModelServer(planted) as server:
        results = []
        for name in ("first", "second"):
            model_judge(project, server, name)
            results.append(SearchReport(search(project, name=name)).result)
    assert [(result.number, result.improved) for result in results] == [(1, True), (2, False)]
    assert results[0].difference == results[1].difference
    assert results[1].least_gain < 0 < results[0].least_gain
    assert [look.version and look.version.number for look in holdout_evaluations(project)] == [2, None]


def test_a_gain_on_dev_alone_is_not_claimed_and_the_limit_holds():
    def script(request):
        return says(request, right="tricky" not in request.text) if "holdout-" in request.text else planted(request)

    project = dated_project(30, 20)
    with ModelServer(script) as server:
        model_judge(project, server)
        report = SearchReport(search(project)).as_json()
    assert (report["improved"], report["version"], report["holdout_difference"]["value"]) == (False, 1, 0)
    assert planned_version(project, "model").prompt == ""
    with ModelServer(noise) as server:
        model_judge(project, server, "noisy")
        assert search(project, name="noisy", calls=120).is_finished
    assert 40 < len(server.requests) <= 120


def test_a_cap_a_stop_and_a_failing_writer_all_resume_without_paying_twice():
    project = dated_project(30, 20)
    with ModelServer(planted) as server, ModelServer(planted) as writer:
        model_judge(project, server, **PRICES)
        model_judge(project, writer, "writer", **PRICES)
        writer.queue(error(401), error(413))
        found = search(project, writer="writer", cap=0.01)
        assert (found.stop, 0 < SearchReport(found).spent <= 0.01) == ("cap", True)
        stop_search(resume_search(found, cap=5))
        search_here(found.pk)
        assert (found.stop, writer.requests) == ("cancelled", [])
        assert fix_for(Fault.KEY) in search(project).stop_reason
        writer.queue(error(408))
        assert fix_for(Fault.TIMEOUT) in search(project).stop_reason
        assert search(project).is_finished
        assert writer.requests[-1].raw != writer.requests[2].raw
    assert Search.objects.get().winner
    assert len({sent.raw for sent in server.requests}) == len(server.requests)
    assert not any(map(is_writing, server.requests))


@pytest.mark.parametrize("reply", ["", "```\n{{nonsense}}\n```", "```\nOnly {{question}}\n```"])
def test_prompts_that_cannot_be_used_cost_no_judging_and_leave_the_holdout_alone(reply):
    project = dated_project(20, 10)
    with ModelServer(lambda request: reply if is_writing(request) else planted(request)) as server:
        model_judge(project, server)
        found = search(project, calls=85)
    report, asked = SearchReport(found), sum(map(is_writing, server.requests))
    assert report.sentence.startswith(NO_WINNER)
    assert report.progress.startswith(f"0 usable prompts from {asked} requests for one")
    assert report.as_json()["prompts_written"] == 0
    assert not holdout_evaluations(project)
    assert sum(not is_writing(sent) for sent in server.requests) == 20


def test_an_edit_made_meanwhile_is_kept_and_a_redraw_ends_the_search():
    project = dated_project(30, 60)
    with ModelServer(planted) as server:
        model_judge(project, server, **PRICES)
        found = search(project, cap=0)
        save_judge(project=project, name="model", prompt="Mine")
        search_here(resume_search(found, cap=5).pk)
        report = SearchReport(Search.objects.get())
        assert (report.result.improved, report.search.made) == (True, None)
        assert planned_version(project, "model").prompt == "Mine"
        search(project, cap=0)
        split_project(project=project, share=0.5, redraw=True)
        assert "redrawn" in SearchReport(search(project, cap=5)).sentence


def test_a_redaction_erases_the_prompts_that_may_quote_the_item_and_a_deletion_all():
    project = dated_project(20, 10)
    with ModelServer(planted) as server:
        version = model_judge(project, server)
        assert not search(project).made
    before = SearchReport(Search.objects.get())
    redact_item(item=project.items.get(key="dev-3"), by="me")
    after = SearchReport(Search.objects.get())
    assert (after.written, after.tries) == (before.written, before.tries)
    assert before.written > 0
    assert RULE not in json.dumps([*Candidate.objects.values_list("prompt"), *Exchange.objects.values_list("request")])
    page = client_of(make_member(project, "me", "owner")).get(f"/p/answers/judges/{version.judge_id}/improve/")
    assert (page.status_code, Label.objects.count()) == (200, 0)
    delete_project(project=project, by="me")
    assert not Candidate.objects.exists()


@pytest.mark.parametrize("kind", ["single", "pair"])
def test_an_adopted_prompt_holds_nothing_that_its_writer_copied_from_an_item(kind):
    private = "My landlord at the old mill has kept the whole deposit since June"
    project = dated_project(kind=kind)
    Content.objects.update(context=f"{private}. Write to tenant@example.org.")

    def copying(request):
        if is_writing(request):
            return f"```\nJudge it. {RULE} As in “{private}”, from tenant@example.org.\n```"
        return planted(request)

    with ModelServer(copying) as server:
        model_judge(project, server)
        made = search(project).made
    assert made.prompt.startswith(f"Judge it. {RULE} As in “[…]”, from […].")


@pytest.mark.parametrize(
    ("written", "left"),
    [
        ("Say ONE two, three\nfour five six seven eight nine!", "Say […]!"),
        ("Say one two three four five six seven.", None),
        ("{{question}} one two three four five six seven eight", "{{question}} […]"),
        ("Call 020 7946 0018 within 30 days, not 020 7946 0019.", "Call […] within 30 days, not 020 7946 0019."),
        ("例：私の口座番号を忘れました。", "例：[…]。"),
        ("Mail help@example.org, as the rubric says.", None),
    ],
)
def test_what_counts_as_a_quotation(written, left):
    item = """<question>one two three four five six seven eight nine ten</question>
        020 7946 0018, 30 days, help@example.org 私の口座番号を忘れました"""
    assert without_quotes(written, [item], allowed=["Refer them to help@example.org"]) == (left or written)


def test_what_cannot_work_or_be_confirmed_is_said_beforehand():
    with ModelServer() as server:
        bare, version = model_judge(fruit_project(name="bare"), server), model_judge(dated_project(), server)
    with raises_refusal("no_holdout"):
        plan_search(bare, bare)
    with pytest.raises(InvalidInput, match=" 120 "):
        plan_search(version, version, calls=100)
    assert "38%" in plan_search(version, version).warnings[0]


def test_the_chance_to_confirm_a_gain_grows_with_the_holdouts_rarer_label():
    assert [chance_to_confirm([n // 2] * 2) for n in (60, 200)] == pytest.approx([0.40, 0.85], abs=0.02)
    assert chance_to_confirm([190, 10]) < 0.4


@pytest.mark.django_db(transaction=True)
def test_the_command_gives_the_promised_keys(cli):
    project = dated_project(20, 50)
    with ModelServer(planted) as server:
        model_judge(project, server, **PRICES)
        assert "At most" in cli("judge", "improve", "answers", "model", "--dry-run").output
        assert server.requests == []
        cli("judge", "improve", "answers", "model", "--cap", 0.005, code=4)
        said = json.loads(cli("judge", "improve", "answers", "model", "--cap", 5, "--json").stdout)
    assert (said["improved"], said["version"], said["holdout_difference"]["n"]) == (True, 2, 50)
