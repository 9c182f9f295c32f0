import json
from types import SimpleNamespace

import pytest

from judging.judges.versions import save_judge
from judging.models import Call, Run
from judging.models.runs import Pin
from judging.results.audits import NO_ROUND, leading_audit, prompted_corrections
from judging.review.errors_left import errors_left_after
from judging.review.rounds import ReviewPool, open_review, pool_of
from labeller.items.cases import open_cases
from labeller.items.rounds import current_round
from labeller.items.settling import settle
from labeller.models import Case, Exposure, Label
from labeller.projects.rubrics import current_rubric, relabel
from labeller.queues.adjudication import rule, rule_directly
from labeller.queues.review_queue import next_case, take_case
from metrics.figure import Figure
from tests.adjudica.api.clients import Api
from tests.builders import answer, client_of, label_next, make_item, make_member, make_project, standing_of
from tests.refusals import raises_refusal

pytestmark = [pytest.mark.django_db, pytest.mark.database, pytest.mark.slow]


def gold_audit(run, gold_version=None):
    (original, own), audit = prompted_corrections(run, gold_version), leading_audit(run)
    kappa = audit.kappa if audit else Figure.missing(NO_ROUND)
    return SimpleNamespace(original=original, own=own, audit=audit, kappa_audited=kappa)


def judged(project, verdicts, name="judge"):
    """A finished run whose verdicts are given by item."""
    version = save_judge(project=project, name=name, kind="recorded")
    run = Run.objects.create(project=project, version=version, state="finished")
    run.pin_to([Pin.of(current_rubric(project.dimension))])
    run = run.on(project.dimension)
    for item, verdict in verdicts.items():
        Call.objects.create(
            run=run, dimension=run.dimension, item=item, state="done", outcome=verdict, reason=f"Said {verdict}"
        )
    return run


@pytest.fixture
def scene():
    """Gold and judge agree on 20 PASS and 15 FAIL, and differ on 5 and 10: kappa 0.4."""
    project = make_project(kind="single")
    cells = [("PASS", "PASS")] * 20 + [("PASS", "FAIL")] * 5 + [("FAIL", "PASS")] * 10 + [("FAIL", "FAIL")] * 15
    verdicts = {make_item(project, labels={"one": gold, "two": gold}): verdict for gold, verdict in cells}
    return project, make_member(project, "owner", "owner"), judged(project, verdicts), verdicts


def review_all(member, label_of):
    while assignment := next_case(member=member):
        value = label_of(assignment.item)
        answer(member, assignment, value)
        if open_cases(member.project).filter(pk=assignment.case_id).exists():
            rule(member=member, case_id=assignment.case_id, outcome="corrected", value=value)


def test_a_round_mixes_a_sample_of_disagreements_with_an_audit(scene):
    project, owner, run, _ = scene
    assert pool_of(run) == ReviewPool(15, 0, 35, fewest_disagreements=2, fewest_agreements=6)
    review = open_review(run=run, by=owner.annotator, audit=7, disagreements=6, seed=1)
    assert sorted((one["size"], one["sample"]) for one in review.strata) == [(5, 2), (10, 4), (15, 3), (20, 4)]
    assert sorted(open_cases(project).values_list("reason", flat=True)) == ["audit"] * 7 + ["judge"] * 6
    assert gold_audit(run).kappa_audited.undefined


def test_a_reviewer_who_agrees_with_gold_gives_back_the_original_kappa(scene):
    _, owner, run, _ = scene
    open_review(run=run, audit=7, disagreements=6)
    review_all(owner, lambda item: standing_of(item).gold)
    found = gold_audit(run)
    assert found.kappa_audited.value == pytest.approx(0.4)
    assert (len(found.original), found.audit.reviewers, found.audit.seen_before) == (0, ("owner",), 0)
    assert Case.objects.filter(state="confirmed").count() == 7


def test_only_blind_labels_enter_the_audited_kappa(scene):
    _, owner, run, verdicts = scene
    open_review(run=run, audit=6)
    while assignment := next_case(member=owner):
        answer(owner, assignment, standing_of(assignment.item).gold)
        if verdicts[assignment.item] != standing_of(assignment.item).gold:
            rule(member=owner, case_id=assignment.case_id, outcome="corrected", value=verdicts[assignment.item])
    found = gold_audit(run)
    assert found.kappa_audited.value == pytest.approx(0.4)
    assert (len(found.original), len(found.own)) == (15, 15)
    assert gold_audit(judged(run.project, verdicts, "other")).own == set()
    assert gold_audit(run, gold_version=run.reviews.get().gold_version).original == {}


def test_a_correction_by_hand_counts_as_prompted_only_where_a_judge_differed(scene):
    _, owner, run, verdicts = scene
    agreeing, differing = list(verdicts)[19:21]
    for item in (agreeing, differing):
        rule_directly(
            member=owner,
            dimension=owner.project.dimension,
            item=item,
            outcome="corrected",
            value="FAIL",
            reason="Wrong number",
        )
    assert gold_audit(run).original == {differing.pk: "PASS"}


def test_a_finished_round_says_how_many_errors_are_left_less_those_corrected_since(scene):
    project, owner, run, verdicts = scene
    review, api = open_review(run=run, audit=7, disagreements=6, seed=1), Api(owner)

    def errors_left():
        return api.get("reviews/1/errors-left/")

    def on_the_overview():
        return client_of(owner).get("/p/answers/glance/").context["glance"].figures[0].aside

    assert (errors_left()["value"], on_the_overview()) == (None, None)
    # All 4 that are drawn of the 10 with gold FAIL and verdict PASS prove wrong, which leaves 6.
    review_all(owner, lambda item: "PASS" if verdicts[item] == "PASS" else standing_of(item).gold)
    assert (errors_left()["value"], errors_left()["n"]) == (6, 13)
    unreviewed = [item for item in verdicts if (standing_of(item).gold, verdicts[item]) == ("FAIL", "PASS")]
    for item, outcome in zip(unreviewed, ("corrected", "excluded"), strict=False):
        value = "PASS" if outcome == "corrected" else ""
        rule_directly(member=owner, dimension=project.dimension, item=item, outcome=outcome, value=value, reason="Odd")
    assert errors_left()["value"] == 4
    assert "About 4 " in client_of(owner).get(f"/p/answers/review/rounds/{review.round.number}/").text
    assert on_the_overview() == ("about 4 may be wrong", "/p/answers/review/rounds/1/")
    for _ in range(2):
        make_item(project, labels={"one": "PASS", "two": "PASS"})
    assert on_the_overview()[0] == "about 4 of 50 may be wrong"


def test_a_reviewers_slip_that_the_ruling_overturns_is_no_error_in_gold(scene):
    _, owner, run, _ = scene
    review = open_review(run=run, audit=6, disagreements=2)
    while assignment := next_case(member=owner):
        answer(owner, assignment, "FAIL" if standing_of(assignment.item).gold == "PASS" else "PASS")
        rule(member=owner, case_id=assignment.case_id, outcome="stands")
    figure = errors_left_after(review)
    assert (figure.value, figure.low, figure.high > 0) == (0, 0, True)


def test_an_unfinished_run_cannot_be_reviewed(scene):
    run = scene[2]
    run.state = "running"
    with raises_refusal("run_unfinished"):
        open_review(run=run)


@pytest.fixture(scope="class")
def triage(class_db):
    """Four items on which the judge differs from gold, in `ranked` from the likeliest error in gold to the least."""
    project = make_project(kind="single")
    owner = make_member(project, "owner", "owner")
    agreed = {"one": "PASS", "two": "PASS"}
    plain, unchecked, outvoted, fine = (make_item(project, labels=agreed, defect=flaw) for flaw in ("rude", "", "", ""))
    split = make_item(project, labels=agreed | {"three": "FAIL"})
    run = judged(project, {plain: "FAIL", unchecked: "FAIL", outvoted: "FAIL", split: "FAIL", fine: "PASS"})
    judged(project, {plain: "PASS", outvoted: "FAIL", split: "FAIL", fine: "PASS"}, "other")
    url = f"/p/answers/review/triage/?run={run.pk}"
    return SimpleNamespace(owner=owner, run=run, url=url, ranked=[split, outvoted, unchecked, plain])


class TestTriage:
    def test_it_shows_and_exposes_nothing_until_a_run_is_chosen(self, triage):
        assert "rows" not in client_of(triage.owner).get("/p/answers/review/triage/").context
        assert not Exposure.objects.exists()

    def test_it_ranks_the_likeliest_label_errors_first_and_says_why(self, triage):
        suspects = [suspect for suspect, *_ in client_of(triage.owner).get(triage.url).context["rows"]]
        assert [suspect.item_id for suspect in suspects] == [item.pk for item in triage.ranked]
        assert suspects[0].reasons == ("2 judges agree against gold", "Annotators split 2 to 1")
        assert suspects[3].reasons == ("1 judge differs from gold", "1 judge matched gold", "2 annotators agreed")

    @pytest.mark.parametrize(("query", "count"), [("defect=rude", 1), ("direction=Gold FAIL, judge PASS", 0)])
    def test_it_is_filtered(self, triage, query, count):
        assert client_of(triage.owner).get(f"{triage.url}&{query}").context["found"] == count

    def test_it_queues_cases_in_that_order_and_they_are_no_audit(self, triage):
        client, taken = client_of(triage.owner), []
        client.get(triage.url)
        client.post(triage.url)
        review_all(triage.owner, lambda item: taken.append(item) or "PASS")
        assert taken == triage.ranked
        assert client.get(triage.url).context["found"] == 0
        assert gold_audit(triage.run).audit is None


def label_one_of_each_kind(owner, review, value_of):
    for draw in {(draw.gold, draw.stratum): draw for draw in review.round.draws.all()}.values():
        answer(owner, take_case(member=owner, case_id=draw.case_id), value_of(draw))


def gate_json(cli):
    return json.loads(cli("gate", "answers", "--judge", "judge", "--json", code=1).stdout)


def test_a_round_that_has_only_begun_cannot_pass_a_judge_or_displace_a_finished_one(scene, cli):
    _, owner, run, _ = scene
    first = open_review(run=run)
    label_one_of_each_kind(owner, first, lambda draw: draw.stratum)
    assert gold_audit(run).kappa_audited.value == 1
    assert gate_json(cli)["kappa_used"] == "kappa"
    review_all(owner, lambda item: standing_of(item).gold)
    label_one_of_each_kind(owner, open_review(run=run), lambda draw: draw.stratum)
    assert gold_audit(run).audit.review == first


def test_an_audit_of_the_easy_items_cannot_pass_a_judge_once_the_conflicts_have_gold(cli):
    project = make_project(kind="single")
    owner = make_member(project, "owner", "owner")
    verdicts = {make_item(project, labels={"one": gold, "two": gold}): gold for gold in ["PASS", "FAIL"] * 5}
    verdicts |= {make_item(project, labels={"one": "PASS", "two": "FAIL"}): "PASS" for _ in range(5)}
    run = judged(project, verdicts)
    assert "settle them first" in client_of(owner).get(f"/p/answers/review/new/{run.pk}/").text
    open_review(run=run)
    review_all(owner, lambda item: standing_of(item).gold or "FAIL")
    assert gold_audit(run).kappa_audited.value == 1
    assert gate_json(cli)["lines"][0]["figure"]["value"] == pytest.approx(0.4)


def test_gold_that_changes_after_a_disagreement_was_ruled_unclear_counts_as_prompted():
    project = make_project(kind="single", overlap=1)
    item, owner = make_item(project, labels={"one": "PASS"}), make_member(project, "owner", "owner")
    run = judged(project, {item: "FAIL"})
    open_review(run=run)
    assignment = next_case(member=owner)
    answer(owner, assignment, "FAIL")
    rule(member=owner, case_id=assignment.case_id, outcome="unclear")
    relabel(dimension=project.dimension, item_ids=[item.pk])
    before = project.dimension.gold_version
    assert gold_audit(run).original == {}
    label_next(make_member(project, "annotator-1"), "FAIL")
    assert (gold_audit(run).original, gold_audit(run).own) == ({item.pk: "PASS"}, {item.pk})
    assert [len(gold_audit(run, gold_version=version).original) for version in (before, before + 1)] == [0, 1]


def test_a_round_is_offered_before_a_list_of_the_runs_items_exposes_any(scene):
    project, owner, run, _ = scene
    client, url = client_of(owner), f"/p/answers/items/?run={run.pk}&differs=1"
    for _ in range(2):
        offer = client.get(url).text
        assert f"/review/new/{run.pk}/" in offer
        assert "15 items" in offer
    assert not Exposure.objects.exists()
    assert len(client.post(url, follow=True).context["rows"]) == Exposure.objects.count() == 15
    assert len(client.get(f"/p/answers/items/?run={run.pk}").context["rows"]) == 50
    assert "rows" in client_of(owner).get(url).context, "Nothing in it is new to them."
    other = client_of(make_member(project, "adjudicator", "adjudicator"))
    assert "rows" not in other.get(url).context
    open_review(run=run, audit=0, disagreements=2)
    assert len(other.get(url).context["rows"]) == 13


@pytest.mark.parametrize(
    ("narrowed", "prompted"),
    [("differs=1", 15), ("truth=FAIL&outcome=PASS", 10), ("scored=1", 0), ("review=original&scored=1", 0)],
)
def test_labelling_a_judges_disagreements_again_does_not_raise_its_original_kappa(scene, cli, narrowed, prompted):
    project, owner, run, verdicts = scene
    client_of(owner).post(f"/p/answers/items/relabel/?run={run.pk}&{narrowed}")
    assert gold_audit(run).original == {}
    queued, newest = project.dimension.items.filter(state="waiting"), current_round(project.dimension)
    for number, item in enumerate(queued.order_by("-pk")):
        # Both now side with the judge, but for one new conflict.
        values = [verdicts[item], standing_of(item).gold if number == 0 else verdicts[item]]
        for name, value in zip(("one", "two"), values, strict=True):
            Label.objects.create(
                item=item,
                annotator=project.annotators.get(name=name),
                dimension=project.dimension,
                round=newest,
                value=value,
            )
    settle(project, [item.pk for item in verdicts])
    report = json.loads(cli("report", "answers", "--judge", "judge", "--json").stdout)
    assert report["kappa"]["value"] > 0.75
    assert report["kappa_original_gold"]["value"] == pytest.approx(0.4 if prompted else 1)
    assert len(gold_audit(run).own) == prompted
    other = gold_audit(judged(project, verdicts, "other"))
    assert (len(other.original), len(other.own)) == (prompted, 0)
