"""Evidence that a judge shaped may count against it, but never lifts it to a pass."""

import re

import pytest

from judging.judges.ensembles import save_ensemble
from judging.results.audits import leading_audit, original_gold
from judging.results.swayed import swayed_gold
from judging.review.rounds import open_review
from labeller.items.cases import open_cases
from labeller.items.exposure import expose, reveal
from labeller.models import Project
from labeller.queues.adjudication import rule
from labeller.queues.assignment import next_item
from labeller.queues.review_queue import next_case
from tests.builders import answer, client_of, make_item, make_member, make_project, standing_of
from tests.judged import model_judge, run_judge
from tests.judging.made_runs import make_run, printed, scene
from tests.model_server import ModelServer

pytestmark = [pytest.mark.django_db, pytest.mark.database]
# What people would say blind, and what the judge says: a kappa of 0.5.
WEAK = [("PASS", "PASS")] * 15 + [("PASS", "FAIL")] * 5 + [("FAIL", "PASS")] * 5 + [("FAIL", "FAIL")] * 15
RIGHT = [("PASS", "PASS"), ("FAIL", "FAIL")] * 20


class Alone:
    """Someone who works alone, on items that a judge has been run on."""

    def __init__(self, cells):
        self.project = make_project(kind="single", overlap=1, solo=True)
        self.member = make_member(self.project, "owner", "owner")
        items = [make_item(self.project) for _ in cells]
        self.truth = {item.pk: truth for item, (truth, _) in zip(items, cells, strict=True)}
        self.verdicts = {item.pk: verdict for item, (_, verdict) in zip(items, cells, strict=True)}
        self.run = make_run(self.project, {item: self.verdicts[item.pk] for item in items})

    @property
    def dimension(self):
        return Project.objects.get(pk=self.project.pk).dimension

    def label(self, values):
        assignments = []
        while assignment := next_item(member=self.member):
            answer(self.member, assignment, values[assignment.item_id])
            assignments.append(assignment)
        return assignments


def review(member, label_of, cases=None):
    """Label cases, and let gold stand."""
    while cases != 0 and (assignment := next_case(member=member)):
        answer(member, assignment, label_of(assignment.item))
        if open_cases(member.project).filter(pk=assignment.case_id).exists():
            rule(member=member, case_id=assignment.case_id, outcome="stands")
        cases = cases and cases - 1


def kappa_used(gate):
    return gate["kappa_used"], gate["lines"][0]["figure"]["value"]


def test_labels_changed_after_seeing_verdicts_are_prompted_by_the_judge(cli):
    work = Alone(WEAK)
    assignments = work.label(work.truth)
    expose(member=work.member, item_ids=work.truth)
    for assignment in assignments:
        answer(work.member, assignment, work.verdicts[assignment.item_id], note="On a second look.")
    report = printed(cli, "report")
    assert (report["kappa"]["value"], kappa_used(report["gate"])) == (1, ("kappa_original_gold", 0.5))
    corrections = report["corrections"]
    assert (corrections["prompted"], corrections["prompted_by_this_judge"], corrections["swayed"]) == (10, 10, 0)


def test_a_slip_mended_without_seeing_a_verdict_counts(cli):
    work = Alone(RIGHT)
    first = work.label(work.truth | {min(work.truth): "FAIL"})[0]
    answer(work.member, first, "PASS")
    assert kappa_used(printed(cli, "gate")) == ("kappa", 1)


@pytest.mark.parametrize(("blind", "code"), [(0, 3), (4, 3), (40, 1)])
def test_first_labels_given_in_sight_of_verdicts_lift_no_judge(cli, blind, code):
    work = Alone([*(WEAK if blind == len(WEAK) else RIGHT[:blind]), *WEAK, *WEAK])
    seen = list(work.truth)[blind:]
    expose(member=work.member, item_ids=seen)
    work.label(work.truth | {pk: work.verdicts[pk] for pk in seen})
    assert swayed_gold(work.dimension) == set(seen)
    assert printed(cli, "report")["kappa"]["low"] > 0.6
    assert printed(cli, "gate", code=code)["kappa_used"] == "kappa_original_gold"


def test_labels_given_in_sight_of_verdicts_can_still_fail_a_judge(cli):
    work = Alone(WEAK)
    expose(member=work.member, item_ids=work.truth)
    work.label(work.truth)
    assert kappa_used(printed(cli, "gate", code=1)) == ("kappa", 0.5)


@pytest.mark.parametrize("what", ["items", "gold"])
def test_swayed_gold_is_still_swayed_after_an_export(cli, tmp_path, what):
    work = Alone(RIGHT[:6])
    expose(member=work.member, item_ids=list(work.truth)[:4])
    work.label(work.truth)
    cli("export", "answers", what, "--output", tmp_path / "out.jsonl")
    cli("import", "again", tmp_path / "out.jsonl")
    again = Project.objects.get(slug="again").dimension
    keys = again.items.filter(pk__in=swayed_gold(again)).values_list("key", flat=True)
    assert (sorted(keys), original_gold(again)) == ([f"item-{number}" for number in range(4)], {})


def test_browsing_without_verdicts_sways_nothing_even_if_they_are_read_afterwards():
    project = make_project(kind="single", overlap=2, solo=True)
    owner, item = make_member(project, "owner", "owner"), make_item(project, labels={"other": "FAIL"})
    make_run(project, {item: "PASS"})
    expose(member=owner, item_ids=[item.pk], verdicts=False)
    assert not answer(owner, next_item(member=owner), "PASS").blind
    expose(member=owner, item_ids=[item.pk])
    dimension = Project.objects.get().dimension
    assert (swayed_gold(dimension), original_gold(dimension)) == (set(), {})


@pytest.mark.parametrize(("judged_first", "original"), [(True, "FAIL"), (False, None)])
def test_a_conflict_ruled_for_the_judge_against_ones_own_blind_label_is_prompted(judged_first, original):
    project = make_project(kind="single")
    owner, item = make_member(project, "owner", "owner"), make_item(project, labels={"a": "PASS", "b": "FAIL"})
    if judged_first:
        make_run(project, {item: "PASS"})
    answer(owner, assignment := next_case(member=owner), "FAIL")
    rule(member=owner, case_id=assignment.case_id, outcome="corrected", value="PASS")
    assert original_gold(Project.objects.get().dimension).get(item.pk) == original


def test_a_colleagues_label_alone_is_no_original_gold_where_two_were_wanted():
    project = make_project(kind="single", overlap=2)
    owner, item = make_member(project, "owner", "owner"), make_item(project, labels={"other": "PASS"})
    make_run(project, {item: "PASS"})
    reveal(member=owner, items=project.items.all())
    expose(member=owner, item_ids=[item.pk])
    answer(owner, next_item(member=owner), "PASS")
    assert swayed_gold(Project.objects.get().dimension) == {item.pk}


def test_recall_is_given_without_the_misses_that_a_verdict_talked_someone_out_of(cli):
    alone = Alone(WEAK)
    assignments = alone.label(alone.truth)
    expose(member=alone.member, item_ids=list(alone.truth))
    for assignment in assignments:
        answer(alone.member, assignment, alone.verdicts[assignment.item_id])
    report = printed(cli, "report")
    assert (report["fail_recall_original_gold"]["value"], report["fail_recall"]["value"]) == (0.75, 1)
    assert "It catches 75% of the answers" in cli("report", alone.project.slug, "--run", alone.run.pk, "--full").output


class Audited:
    def __init__(self):
        self.run = scene(make_project(kind="single"), *((1, *cell) for cell in WEAK))
        self.owner = make_member(self.run.project, "owner", "owner")
        self.verdicts = dict(self.run.calls.values_list("item", "outcome"))
        open_review(run=self.run)

    def side_with_the_judge(self, cases=None):
        review(self.owner, lambda item: self.verdicts[item.pk], cases)


@pytest.mark.parametrize("seen", ["everything", "disagreements"])
def test_an_audit_that_was_not_blind_cannot_raise_kappa(cli, seen):
    audit = Audited()
    items = audit.run.project.items.all()
    differing = [item.pk for item in items if standing_of(item).gold != audit.verdicts[item.pk]]
    reveal(member=audit.owner, items=items if seen == "everything" else items.filter(pk__in=differing))
    audit.side_with_the_judge()
    assert kappa_used(printed(cli, "gate", code=1))[1] == 0.5


def test_a_few_labels_that_were_not_blind_win_the_judge_nothing(cli):
    audit = Audited()
    items = audit.run.project.items.order_by("pk")
    reveal(member=audit.owner, items=items.filter(pk__in=[items[15].pk, items[20].pk]))
    audit.side_with_the_judge()
    assert kappa_used(printed(cli, "gate")) == ("kappa_audited", 0.9)


def test_an_audit_that_was_not_blind_can_lower_kappa(cli):
    run = scene(make_project(kind="single"), *((1, *cell) for cell in RIGHT))
    owner = make_member(run.project, "owner", "owner")
    reveal(member=owner, items=run.project.items.all())
    open_review(run=run)
    changed = set(run.project.items.order_by("pk").values_list("pk", flat=True)[:20])
    review(owner, lambda item: "PASS" if item.pk in changed else standing_of(item).gold)
    assert kappa_used(printed(cli, "gate", code=1)) == ("kappa_audited", 0.5)


def test_a_blind_audit_raises_kappa_only_once_it_is_over(cli):
    audit = Audited()
    audit.side_with_the_judge(cases=39)
    assert kappa_used(printed(cli, "gate", code=1)) == ("kappa", 0.5)
    audit.side_with_the_judge()
    assert kappa_used(printed(cli, "gate")) == ("kappa_audited", 1)


def test_later_rounds_leave_a_blind_audit_as_it_was():
    audit = Audited()
    audit.side_with_the_judge()
    before = leading_audit(audit.run)
    second = make_run(audit.run.project, {call.item: call.outcome for call in audit.run.calls.all()}, name="second")
    for run in (second, audit.run):
        open_review(run=run)
        audit.side_with_the_judge()
    after = leading_audit(audit.run)
    assert (after.review, after.kappa, after.seen_before) == (before.review, before.kappa, 0)
    assert leading_audit(second).seen_before == len(WEAK)


def test_typing_the_threshold_that_auto_chose_changes_nothing(cli, tmp_path):
    project = make_project(kind="single")
    for number in range(40):
        make_item(project, key=f"i{number}", gold_value="PASS" if (number > 20) != (number % 5 == 3) else "FAIL")
    (path := tmp_path / "scores.csv").write_text("id,score\n" + "".join(f"i{n},{n / 100}\n" for n in range(40)))

    def imported(judge, threshold):
        cli("import-verdicts", "answers", path, "--judge", judge, "--threshold", threshold)
        return printed(cli, "report", judge=judge)

    auto = imported("judge", "auto")
    in_sample = max(cost["kappa"] for cost in auto["threshold_costs"])
    assert auto["kappa"]["value"] < in_sample - 0.03
    cli("judge", "threshold", "answers", "judge", auto["threshold"])
    assert printed(cli, "report")["kappa"] == imported("copy", auto["threshold"])["kappa"] == auto["kappa"]

    # Scores that come with their threshold owe it nothing.
    path.write_text("id,score\n" + "".join(f"i{n},{n}\n" for n in range(40)))
    assert imported("other", auto["threshold"] * 100)["kappa"]["value"] == pytest.approx(in_sample)


@pytest.mark.django_db(transaction=True)
def test_a_judge_that_is_never_asked_about_a_new_dimension_passes_only_if_limited_by_choice(cli):
    project = make_project(kind="single")
    for truth, _ in RIGHT[:24]:
        make_item(project, answers=[f"{truth} {project.items.count()}"], gold_value=truth)
    markers = {"parser": "markers", "reply_format": "markers", "markers": {"[[PASS]]": "PASS", "[[FAIL]]": "FAIL"}}
    with ModelServer(lambda request: f"[[{request.part('answer').split()[0]}]]") as server:
        for name in ("judge", "second"):
            run_judge(model_judge(project, server, name, **markers))
        run_judge(save_ensemble(project=project, name="both", kind="panel", members=["judge", "second"]))
    cli("dimension", "add", "answers", "tone", "--instruction", "Is it kind?")
    for judge in ("judge", "both"):
        assert "tone" in printed(cli, "gate", judge=judge, code=3)["summary"]
    printed(cli, "gate", "--dimension", "overall")
    cli("judge", "add", "answers", "judge", "--model", "m", "--base-url", server.url, "--dimension", "overall")
    for judge in ("judge", "both"):
        assert printed(cli, "gate", judge=judge)["passed"]


def test_a_product_that_misses_its_rate_is_no_fault_of_the_judge(cli):
    project = make_project(kind="single")
    run = scene(project, *((1, *cell) for cell in RIGHT), (40, "", "PASS"), (40, "", "FAIL"))
    Project.objects.update(sampling=Project.Sampling.RANDOM)
    cli("bars", "answers", "--set", "rate=95%", "--set", "rate_import=all")
    gate = printed(cli, "gate", code=1)
    assert (gate["verdict"], gate["judge_verdict"]) == ("failed", "passed")
    page = client_of(make_member(project, "owner", "owner"))
    report = page.get(f"/p/answers/judges/runs/{run.pk}/").text
    assert "Judge passed" in report
    assert "Gate failed" not in report
    compare = page.get("/p/answers/judges/compare/").text
    # The judge's gate, and then the product's rate in a column of its own.
    assert re.findall(r'class="tag \w+">(Passed|Failed)<', compare) == ["Passed", "Failed"]
    assert "Product&#x27;s rate</th>" in compare
