"""A score's verdicts, and the error rates that correct them, come from one model at one time."""

import json
import re
from collections import Counter
from datetime import timedelta

import pytest
from django.db.models import F

from judging.judges.ensembles import save_ensemble
from judging.judges.versions import current_version, save_judge
from judging.models import Call, Judge, Run
from judging.runs import pauses
from judging.runs.calls.asking_again import FIRST_CHECKS
from judging.runs.chunk import work_here
from judging.runs.control import resume_run, start_run
from judging.runs.specs import RunSpec
from labeller.models import Project
from tests.builders import client_of, make_member
from tests.judged import model_judge, move_endpoint, run_judge
from tests.model_server import ModelServer, completion, error, verdict
from tests.refusals import raises_refusal

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.sqlite]
PRICES = {"input_price": 25, "output_price": 0, "max_tokens": 50}  # A call costs $0.01.


def items(good, bad, *, labelled=False):
    """Rows of (gold, what the old model says, what the new one says).

    The old model passes 90% of good answers and 20% of bad ones. The new one passes all the good and 60% of the bad.
    """
    passed, failed = ("PASS", "FAIL") if labelled else ("", "")
    rows = [(passed, "PASS" if n % 10 else "FAIL", "PASS") for n in range(good)]
    return rows + [(failed, "FAIL" if n % 5 else "PASS", "PASS" if n % 5 < 3 else "FAIL") for n in range(bad)]


LABELLED = items(20, 20, labelled=True)


@pytest.fixture
def server():
    """Each answer spells out what either model says of it. The server's name for the model stays the same."""

    def script(request):
        said = request.part("answer").split()[server.era == "new"]
        return error(400) if server.fails(request) else completion(verdict(said), model=server.name)

    with ModelServer(script) as server:
        server.era, server.name, server.fails = "old", "m", lambda request: False
        yield server


@pytest.fixture
def bring(cli, tmp_path, server):
    def bring(name, rows, sampling="balanced", **columns):
        lines = (
            {"id": f"{name}-{n}", "question": f"{name} {n}?", "answer": f"{old} {new}", "gold": gold}
            | {column: value(n) for column, value in columns.items()}
            for n, (gold, old, new) in enumerate(rows)
        )
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
        cli("import", "shop", tmp_path / f"{name}.jsonl")
        Project.objects.update(sampling=sampling)
        return model_judge(Project.objects.get(), server, name="grader", **PRICES)

    return bring


@pytest.fixture
def record(cli, tmp_path):
    def record(era, *files):
        rows = [
            {"id": f"{name}-{n}", "verdict": row[1 + (era == "new")]}
            for name, rows in files
            for n, row in enumerate(rows)
        ]
        (tmp_path / "verdicts.jsonl").write_text("\n".join(map(json.dumps, rows)))
        cli("import-verdicts", "shop", tmp_path / "verdicts.jsonl", "--judge", "recorded")

    return record


@pytest.fixture
def score(cli):
    def score(*options, judge="grader", code=0):
        return json.loads(cli("score", "shop", "--judge", judge, "--json", *options, code=code).stdout)

    return score


def rates(found):
    return pytest.approx((found["raw"]["value"], found["corrected"]["value"]))


def a_month_passes():
    Run.objects.update(**{name: F(name) - timedelta(days=30) for name in ("created_at", "leased_until")})


def test_a_later_run_of_a_changed_model_leaves_the_score_as_it_was(bring, server, score):
    """Of 400 items 152 are good, which is 38%. The new model's error rates would make it 15%."""
    labelled = [("PASS", "PASS", "PASS")] * 45 + [("PASS", "FAIL", "PASS")] * 5 + [("FAIL", "PASS", "PASS")] * 10
    version = bring("gold", labelled + [("FAIL", "FAIL", "PASS")] * 10 + [("FAIL", "FAIL", "FAIL")] * 30)
    pool = [("", "PASS", "PASS")] * 195 + [("", "FAIL", "PASS")] * 56 + [("", "FAIL", "FAIL")] * 149
    bring("pool", pool)
    before = score()
    server.era = "new"
    run_judge(version, fresh=True)
    assert score() == before
    assert round(before["corrected"]["value"], 2) == 0.41
    assert before["corrected"]["low"] < 0.38 < before["corrected"]["high"]


def test_a_pool_judged_after_a_change_is_not_corrected_by_cached_replies(bring, server, score):
    run_judge(bring("gold", LABELLED))
    bring("pool", items(20, 30))
    server.era = "new"
    assert (score("--dry-run")["calls"], score("--dry-run")["cached"]) == (90, 0)
    assert rates(score()) == (0.76, 0.4)


def test_imports_scored_a_month_apart_are_each_corrected_by_their_own_run(bring, server, score):
    bring("gold", LABELLED), bring("may", items(20, 30))
    score()
    a_month_passes()
    server.era, paid = "new", len(server.requests)
    bring("june", items(20, 5))
    both = score()
    assert (both["corrected"]["value"], len(server.requests) - paid) == (pytest.approx(40 / 75), 25 + 40)
    assert both["runs"] == list(Run.objects.order_by("-pk").values_list("pk", flat=True))
    assert (rates(score("--import", "may.jsonl")), rates(score("--import", "newest"))) == ((0.48, 0.4), (0.92, 0.8))


def test_a_random_sample_keeps_the_verdicts_that_its_own_import_got(bring, server, score):
    bring("may", items(10, 15, labelled=True) + items(10, 15), sampling="")
    assert score()["corrected"]["value"] is None
    server.era = "new"
    bring("june", items(10, 15, labelled=True) + items(10, 15), sampling="random")
    found = score()
    assert (found["method"], rates(found)) == ("random", (0.62, 0.4))


def test_a_run_that_judged_no_labelled_item_is_scored_again_with_them(bring, server, score):
    bring("pool", items(20, 30))
    score()
    server.era = "new"
    bring("gold", LABELLED)
    assert rates(score()) == (0.76, 0.4)


def test_a_run_is_not_resumed_after_a_long_rest(bring, server, score):
    bring("gold", LABELLED), bring("pool", items(20, 30))
    score("--cap", 0.45, code=4)
    a_month_passes()
    with raises_refusal("run_rested"):
        resume_run(run=Run.objects.get(), cap=5)
    server.era = "new"
    assert (score()["runs"][0], score()["without_verdict"]) == (Run.objects.latest("pk").pk, 0)
    assert Run.objects.count() == 2


def test_a_remembered_report_follows_a_run_that_has_rested_too_long(bring, score, cli, remembering, monkeypatch):
    run = run_judge(bring("gold", LABELLED))
    bring("pool", items(20, 30))
    score("--cap", 0.45, code=4)
    cli("bars", "shop", "--set", "rate=0.3")
    owner, url = client_of(make_member(run.project, "owner", "owner")), f"/p/shop/judges/runs/{run.pk}/"

    def without_verdict():
        return int(re.search(r"It has no verdict on (\d+) items", owner.get(url).text)[1])

    left = Call.objects.filter(state=Call.State.PENDING)
    assert without_verdict() == left.count()
    monkeypatch.setattr(pauses, "MAX_PAUSE", timedelta(days=-1))
    assert without_verdict() == left.filter(item__key__startswith="pool").count() < left.count()


@pytest.mark.parametrize("shown_by", ["nothing", "its name", "its address"])
def test_a_run_that_is_resumed_after_its_model_changed_rests_on_the_new_model_alone(bring, server, score, shown_by):
    version = bring("gold", LABELLED)
    bring("pool", items(20, 30))
    score("--cap", 0.8, code=4)
    server.era = "new"
    if shown_by == "its name":
        server.name = "m-2"
    elif shown_by == "its address":
        move_endpoint(version)
        assert score("--dry-run")["cached"] == 0
    assert (rates(score("--cap", 5)), Run.objects.count()) == ((0.76, 0.4), 1)


def test_a_stored_run_whose_labelled_items_had_another_model_is_scored_again(bring, server, score):
    bring("gold", LABELLED), bring("pool", items(20, 30))
    score()
    Call.objects.filter(item__key__startswith="gold").update(reported_model="m-0")
    assert score("--dry-run")["calls"] == 90


def test_failed_calls_are_retried_in_their_own_run(bring, server, score):
    bring("gold", LABELLED), bring("pool", items(20, 30))
    server.fails = lambda request: request.part("question") in ("gold 0?", "pool 0?")
    assert score(code=4)["without_verdict"] == 2
    server.fails = lambda request: False
    assert (rates(score()), len(server.requests), Run.objects.count()) == ((0.48, 0.4), 92 + FIRST_CHECKS, 1)


def test_the_pool_is_scored_afresh_by_command_page_and_api(bring, server, score, cli, client):
    version = bring("gold", LABELLED)
    bring("pool", items(20, 30))
    old = score()
    server.era = "new"
    assert score("--fresh", "--dry-run")["calls"] == 90
    assert score("--fresh", "--cap", 0.6, code=4) == old
    assert (rates(score("--fresh", "--cap", 5)), len(server.requests)) == ((0.76, 0.4), 180 + FIRST_CHECKS)

    server.era, url = "old", f"/p/shop/judges/{version.judge_id}/score/?import=all"
    owner = client_of(make_member(version.judge.project, "owner", "owner"))
    form = {"fresh": "on", "shown_at": owner.get(url).context["afresh"]["form"]["shown_at"].value()}
    progress, run = owner.post(url, form).url, Run.objects.latest("pk")
    work_here(run.pk)
    assert (owner.post(url, form).url, rates(score())) == (progress, (0.48, 0.4))
    assert f"· run {run.pk}<" in owner.get(url).text

    headers = {"Authorization": f"Bearer {cli('token', 'owner').stdout.strip()}"}
    post = ("/api/v1/projects/shop/score/", {"judge": "grader", "fresh": True}, "application/json")
    assert len({client.post(*post, headers=headers).json()["run"] for _ in range(2)} - {run.pk}) == 1


def test_a_file_of_verdicts_on_the_labelled_items_alone_corrects_no_earlier_file(bring, record, score, cli):
    pool = items(20, 30)
    bring("gold", LABELLED), bring("pool", pool)
    record("old", ("gold", LABELLED), ("pool", pool))
    record("new", ("gold", LABELLED))
    assert rates(score(judge="recorded")) == (0.48, 0.4)
    record("new", ("pool", pool))
    found = score(judge="recorded")
    assert (rates(found), len(found["runs"])) == ((0.76, 0.4), 2)
    assert "recorded elsewhere" in cli("score", "shop", "--judge", "recorded", "--fresh", code=2).stderr


def test_a_stored_run_without_the_labelled_items_is_corrected_by_the_run_before_it(bring, server, score):
    version = bring("gold", LABELLED)
    run_judge(version)
    bring("pool", items(20, 30))
    work_here(
        start_run(RunSpec(version, version.judge.project.dimension.items.filter(gold=""), "scoring"), here=True).pk
    )
    server.era = "new"
    run_judge(version, fresh=True)
    found = score()
    assert (rates(found), "Score afresh" in found["warnings"][0]) == ((0.48, 0.4), True)


def test_a_score_outlives_an_edit_that_sends_the_same_requests(bring, server, score):
    project = bring("gold", LABELLED).judge.project
    bring("pool", items(20, 30))
    script = server.script
    server.script = lambda request: "Well: " + verdict("PASS") if "pool 0?" in request.text else script(request)
    before = score()
    save_judge(project=project, name="grader", input_price=1)
    assert score() == before | {"judge_version": 2}
    save_judge(project=project, name="grader", parser="lenient")
    assert (before["outcomes"]["invalid"], score()["outcomes"]["invalid"], len(server.requests)) == (1, 0, 90)
    save_judge(project=project, name="grader", temperature=1)
    assert score("--dry-run")["calls"] == 90


@pytest.mark.parametrize("kind", ["panel", "cascade"])
def test_the_page_scores_with_members_current_prompts_under_one_cap(bring, server, score, kind):
    project = bring("pool", items(5, 5)).judge.project
    model_judge(project, server, name="other", model="other", **PRICES)
    ensemble = save_ensemble(project=project, name="jury", kind=kind, members=["grader", "other"]).judge
    script = server.script
    server.script = lambda request: "?" if request.body["model"] == "m" and kind == "cascade" else script(request)
    save_judge(project=project, name="other", prompt="Be strict.")
    owner, url = client_of(make_member(project, "owner", "owner")), f"/p/shop/judges/{ensemble.pk}/score/"
    assert 'name="cap"' in owner.get(url).text
    owner.post(url, {"cap": 0.17})
    work_here(Run.objects.get().pk)
    assert (Run.objects.get(parent=None).stop, 10 < len(server.requests) <= 17) == ("cap", True)
    assert 'value="0.17"' in owner.get(url).text
    owner.post(url, {"cap": ""})
    work_here(Run.objects.get(parent=None).pk)
    asked = Counter((request.body["model"], "Be strict." in request.text) for request in server.requests)
    assert asked == {("m", False): 10, ("other", True): 10}
    save_judge(project=project, name="other", input_price=1)
    assert (score(judge="jury")["raw"]["n"], len(server.requests), current_version(ensemble).number) == (10, 20, 3)


def test_models_are_in_order_of_their_corrected_rates(bring, record, score):
    """The judge is kind to one model, whose raw 76% hides a true 40%. The other's raw 62% is a true 60%."""
    kind = [(gold, new, new) for gold, _, new in LABELLED + items(20, 30)]
    plain, few = LABELLED + items(30, 20), [("", "PASS", "PASS")] * 5
    for name, rows in (("kind", kind), ("plain", plain), ("few", few)):
        bring(name, rows, model=lambda n, name=name: name)
    record("old", ("kind", kind), ("plain", plain), ("few", few))
    found = score(judge="recorded")["by_model"]
    assert [(rate["model"], rate["raw"]["value"]) for rate in found] == [("plain", 0.62), ("kind", 0.76), ("few", 1)]


def test_a_stale_form_does_not_record_picked_labels_as_random(bring):
    project = bring("gold", LABELLED + items(5, 5), sampling="").judge.project
    owner, url = client_of(make_member(project, "owner", "owner")), f"/p/shop/judges/{Judge.objects.get().pk}/score/"
    seen = owner.get(url).context["sampling_form"]["seen"].value()
    Project.objects.update(sampling="picked")
    assert "after you opened" in owner.post(url, {"sampling": "random", "seen": seen}, follow=True).text
    assert Project.objects.get().sampling == "picked"


def test_rows_that_share_a_question_widen_the_corrected_rate(bring, record, score):
    pool = items(80, 120)
    bring("gold", LABELLED), bring("pool", pool)
    record("old", ("gold", LABELLED), ("pool", pool))
    apart = score(judge="recorded")["corrected"]
    for number, item in enumerate(Project.objects.get().dimension.items.filter(gold="").order_by("pk")):
        item.group = str(number // 20)
        item.save()
    together = score(judge="recorded")["corrected"]
    assert together["value"] == apart["value"] == pytest.approx(0.4)
    assert together["high"] - together["low"] > 1.2 * (apart["high"] - apart["low"])
