"""Pages, notices and commands say what happened, and show what they were asked for."""

import pytest
from django.urls import reverse

from adjudica.pages.reveal import Reveal
from adjudica.workflows.item_filters import choose_items
from judging.gate.checks import gate_of
from judging.models import Notice, Run
from judging.report.cards.judge import gate_card
from judging.report.summary import summarise
from judging.results.scores import Scores
from judging.schedules.webhook import payload_of
from labeller.accounts.links import absolute
from labeller.importing.imports import add_rows
from labeller.importing.undoing import undo
from labeller.items.exposure import reveal
from labeller.models import Case
from labeller.projects.rubrics import relabel
from labeller.queues.assignment import next_item
from labeller.queues.review_queue import next_case
from tests.adjudica.api.clients import Api
from tests.builders import client_of, label_next, make_item, make_member, make_project, store_item
from tests.commands import run_command
from tests.judged import fruit_project, model_judge, run_judge
from tests.judging.made_runs import scene
from tests.model_server import ModelServer
from tests.pages import numbers_in, shown_messages

pytestmark = pytest.mark.django_db
HOME = "/p/answers/"
BELOW_PEOPLE = [(43, "PASS", "PASS"), (43, "FAIL", "FAIL"), (5, "PASS", "FAIL"), (5, "FAIL", "PASS")]


@pytest.fixture
def project():
    return make_project(kind="single")


@pytest.fixture
def owner(project):
    return make_member(project, "owner", "owner")


def test_a_browser_keeps_a_polled_fragment_apart_from_its_page(project, owner):
    run = scene(project, (1, "PASS", ""), state="running")
    for headers in ({}, {"HX-Request": "true"}):
        assert "HX-Request" in client_of(owner).get(f"{HOME}judges/runs/{run.pk}/progress/", headers=headers)["Vary"]


def test_a_narrow_pass_is_one_verdict(project):
    scores = Scores(
        scene(project, (52, "PASS", "PASS"), (52, "FAIL", "FAIL"), (10, "PASS", "FAIL"), (10, "FAIL", "PASS"))
    )
    gate = gate_of(scores)
    assert (gate.passed, gate.checks[0].close) == (True, True)
    result = gate_card(gate).tables[0].rows[0][-1]
    assert (result.text, result.tone) == ("Pass", "good")
    assert str(summarise(scores, gate)) == "This judge can be used: it passes the gate with a kappa of 0.68."
    assert gate.checks[0].result(confident=True) == "Too close to call"


def test_a_pass_on_few_items_or_below_people_has_no_second_verdict(project, owner, cli, tmp_path):
    rows = [(count, "", verdict, {"labels": {"first": gold, "second": gold}}) for count, gold, verdict in BELOW_PEOPLE]
    run = scene(project, *rows)
    assert Scores(run).gap.reading == "worse than a person"
    opening = "This judge can be used: it passes the gate with a kappa of 0.79."
    printed = cli("gate", "answers", "--run", run.pk, "--markdown", tmp_path / "gate.md").output
    page = client_of(owner).get(f"{HOME}judges/runs/{run.pk}/").text
    for text in (" ".join(printed.split()), (tmp_path / "gate.md").read_text(), page):
        assert opening in text
        assert not [doubt for doubt in ("though it", "smoke test", "oo close") if doubt in text]


@pytest.mark.parametrize(("answered", "state"), [(0, "Every call failed"), (2, "Finished, with failed calls")])
def test_a_finished_run_says_how_much_failed_and_leads_to_what_did_not(project, owner, answered, state):
    run = scene(project, (answered, "PASS", "PASS"), (1, "PASS", "failed"))
    client = client_of(owner)
    page = client.get(f"{HOME}judges/runs/{run.pk}/progress/")
    assert state in page.text
    assert state in client.get(f"{HOME}judges/{run.version.judge_id}/").text
    assert ("See the result" in page.text) == bool(answered)
    if answered:
        assert client.get(page.context["result_url"]).status_code == 200


def test_a_round_holds_what_was_asked_for_or_says_how_many_to_ask_for(project, owner):
    disagreements = (2, "PASS", "FAIL"), (2, "FAIL", "PASS"), (2, "FAIL", "invalid")
    run = scene(project, *disagreements, (5, "PASS", "PASS"), (5, "FAIL", "FAIL"))
    client, url = client_of(owner), reverse("review-new", args=["answers", run.pk])
    errors = client.post(url, {"disagreements": 2, "audit": 2}).context["form"].errors
    assert {name: numbers_in(texts[0]) for name, texts in errors.items()} == {"disagreements": [3], "audit": [6]}
    assert not Case.objects.exists()
    (message,) = shown_messages(client.post(url, {"disagreements": 3, "audit": 7}, follow=True))
    assert "has 10 cases: 3 disagreements and 7 agreements" in message
    (listed,) = Api(owner).get("reviews/")["results"]
    assert (Case.objects.count(), listed["cases"], listed["agreements"]) == (10, 10, 7)


def test_triage_offers_the_cure_for_what_it_hides(project, owner):
    run = scene(project, (1, "PASS", "PASS"), (2, "FAIL", "PASS"))
    client, url = client_of(owner), f"{HOME}review/triage/?run={run.pk}"
    page = client.get(url)
    assert (page.context["hidden"], f'action="{HOME}set-labelling/"' in page.text) == (2, True)
    assert len(client.post(f"{HOME}set-labelling/", {"next": url}, follow=True).context["rows"]) == 2


@pytest.mark.parametrize("ordinal", [True, False])
def test_a_report_says_when_its_kappa_is_weighted(ordinal):
    project = make_project(kind="single", labels=list("123"), ordinal=ordinal)
    run = scene(project, (2, "1", "2"), (2, "3", "3"))
    page = client_of(make_member(project, "owner", "owner")).get(f"{HOME}judges/runs/{run.pk}/")
    assert ("It is weighted" in page.text) == ordinal


def test_someone_who_holds_an_item_of_an_undone_import_is_told_and_gets_another(project, owner):
    add_rows(project=project, rows=[{"question": "Undone?", "answer": "Yes"}])
    held = next_item(member=owner)
    undo(record=project.imports.get(), by="owner")
    add_rows(project=project, rows=[{"question": "Kept?", "answer": "Yes"}])
    client = client_of(owner)
    reply = client.post(reverse("label-step", args=["answers"]), {"action": "skip", "token": held.handed_token})
    assert (reply.status_code, "removed" in reply.json()["error"]) == (404, True)
    assert "Kept?" in client.get(f"{HOME}label/").text


def test_a_notice_links_to_a_whole_address_on_a_site_that_has_no_public_one():
    link = payload_of(Notice.objects.create(findings=[]))["url"]
    assert link.startswith("http://")
    assert link == absolute("/")


def test_tagging_again_counts_only_what_is_new(project, owner):
    for _ in range(2):
        store_item(project)
    first, second = (label_next(owner, "FAIL", note="Rude.").item_id for _ in range(2))
    reveal(member=owner, items=project.items.all())
    client = client_of(owner)
    client.post(f"{HOME}notes/tag/", {"name": "rude", "item": [first]}, follow=True)
    page = client.post(f"{HOME}notes/tag/", {"name": "Rude", "item": [first, second]}, follow=True)
    assert shown_messages(page) == ["Tagged 1 item “rude”.", "You had tagged 1 item “rude” already."]


def test_a_metadata_filter_takes_another_case_unless_an_item_has_the_one_typed(project):
    for meta in ({"Area": "Billing"}, {"Area": "billing"}, {"user": {"OS": ["iOS", "Ünix"]}}):
        store_item(project, meta=meta)

    def keys(column, value):
        return sorted(item.key for item in choose_items(project.dimension, {"column": column, "value": value}).items)

    assert keys("Area", "billing") == ["item-1"]
    assert keys("area", "BILLING") == ["item-0", "item-1"]
    assert keys("user.os", "ios") == keys("user.OS", "ünix") == ["item-2"]
    assert keys("area", "bill") == []


def test_fail_stands_out_from_pass_in_the_list(project, owner):
    for gold in ("PASS", "FAIL"):
        store_item(project, gold_value=gold)
    reveal(member=owner, items=project.items.all())
    page = client_of(owner).get(f"{HOME}items/").text
    assert '<span class="tag gold" title="Imported">PASS' in page
    assert '<span class="tag bad" title="Imported">FAIL' in page


def test_a_list_and_a_case_keep_two_rounds_apart(project, owner):
    other = make_member(project, "other")
    store_item(project, labels={"first": "PASS", "second": "PASS"})
    item = make_item(project)
    for member in (owner, other):
        label_next(member, "PASS")
    relabel(dimension=project.dimension, item_ids=[item.pk])
    label_next(owner, "FAIL")
    label_next(other, "PASS")
    next_case(member=owner)
    reveal(member=owner, items=project.items.all())
    client = client_of(owner)

    def listed(query):
        return [label.value for label in client.get(f"{HOME}items/?{query}").context["rows"][-1].labels]

    assert listed("annotator=owner&label=PASS&other=other&other_label=PASS") == ["PASS", "PASS"]
    assert listed("") == listed("round=2") == ["FAIL", "PASS"]
    answers = Reveal(owner, Case.objects.get(), names=False).shown_answers
    assert [answer.remarks[0] for answer in answers] == ["Round 1.", "Round 1.", "Round 2.", "Round 2."]


@pytest.mark.parametrize(("lines", "ruling_first"), [(1, False), (40, True)])
def test_a_case_has_its_ruling_on_the_first_screen_and_takes_ones_own_key(project, owner, lines, ruling_first):
    store_item(project, answers=["A line of the answer.\n\n" * lines])
    label_next(make_member(project, "other"), "PASS")
    label_next(owner, "FAIL")
    page = client_of(owner).get(f"{HOME}review/next/", follow=True).text
    assert (page.index('id="ruling"') < page.index("A line of the answer.")) == ruling_first
    assert 'value="corrected:FAIL" data-key="c f"' in page
    ruled = client_of(owner).post(
        f"{HOME}review/cases/{Case.objects.get().pk}/", {"ruling": "corrected:FAIL"}, follow=True
    )
    assert 'value="stands:FAIL" data-key="k"' in ruled.text


@pytest.mark.parametrize("token", ["", "adj_token"])
def test_a_command_says_that_it_does_not_reach_the_server_of_a_token(monkeypatch, token):
    monkeypatch.setenv("ADJUDICA_TOKEN", token)
    output = " ".join(run_command("agreement", "nowhere", code=2).output.split())
    assert "There is no project 'nowhere'" in output
    assert ("do not use ADJUDICA_TOKEN" in output) == bool(token)


def test_a_report_gives_the_sum_that_the_run_counted_beside_what_was_paid():
    project = fruit_project(2)
    with ModelServer() as server:
        run = run_judge(model_judge(project, server, input_price=1, output_price=1))
    Run.objects.update(spent=1.25, assumed=1.0)
    report = " ".join(run_command("report", "answers", "--judge", "model", "--full").output.split())
    assert run.is_finished
    assert "$1.25, with $1.00 for the worst case" in report
