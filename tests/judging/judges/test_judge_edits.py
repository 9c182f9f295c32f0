"""Stale forms and repeated requests on a judge's pages, and what those pages offer."""

import pytest

from judging.judges.ensembles import save_ensemble
from judging.judges.versions import add_model_judge, current_version
from judging.models import Judge, JudgeVersion, Run
from judging.runs.control import stop_run
from judging.tuning.workbench import edit_prompt, set_examples
from labeller.queues.adjudication import rule_directly
from tests.builders import client_of, make_member
from tests.judged import built_in, evaluate, fruit_project
from tests.pages import form_errors, numbers_in, shown_messages
from tests.refusals import cause_in

pytestmark = pytest.mark.django_db
JUDGES = "/p/answers/judges/"


@pytest.fixture
def member():
    member = make_member(fruit_project(), "owner", "owner")
    member.labels = False
    member.save()
    return member


@pytest.fixture
def owner(member):
    return client_of(member)


@pytest.fixture
def judge(member):
    settings = {"model": "m", "prompt": "First.\nTwo lines.", "input_price": 1, "output_price": 2}
    return add_model_judge(project=member.project, name="mine", base_url="http://127.0.0.1:9/v1", **settings).judge


def opened(client, url):
    """A page's forms as a browser would send them untouched."""
    page = client.get(url)
    fields = [field for name in ("form", "spending") if name in page.context for field in page.context[name]]
    assert all(f'name="{field.name}"' in page.text for field in fields if field.is_hidden)
    values = {field.name: field.value() for field in fields if field.value() not in (None, False) or field.value() == 0}
    return {name: str(value).replace("\n", "\r\n") for name, value in values.items()}


@pytest.mark.parametrize("page", ["edit", "workbench"])
def test_a_stale_form_never_undoes_a_newer_prompt(owner, judge, page):
    url = f"{JUDGES}{judge.pk}/{page}/"
    stale = opened(owner, url)
    edit_prompt(judge=judge, prompt="Newer.")
    refusal = owner.post(url, stale | {"input_price": 5, "then": "run"})
    assert (list(form_errors(refusal)), "“Newer.”" in refusal.text) == (["prompt"], True)
    assert "My long work</textarea>" in owner.post(url, stale | {"prompt": "My long work"}).text
    assert (current_version(judge).number, current_version(judge).prompt, Run.objects.count()) == (2, "Newer.", 0)


@pytest.mark.parametrize("page", ["edit", "workbench"])
def test_saving_twice_makes_one_version(owner, judge, page):
    url = f"{JUDGES}{judge.pk}/{page}/"
    form = opened(owner, url) | {"prompt": "Second.\r\nTwo lines."}
    assert [owner.post(url, form).status_code for _ in range(2)] == [302, 302]
    assert judge.versions.count() == 2


def test_a_new_judge_sent_twice_is_one_judge_and_never_replaces_another(owner, judge):
    url = f"{JUDGES}new/"
    form = opened(owner, url) | {"name": "new", "model": "m", "endpoint": current_version(judge).endpoint_id}
    assert owner.post(url, form).url == owner.post(url, form).url
    assert "already" in owner.post(url, form | {"name": "mine"}).text
    assert cause_in(owner.post(url, form | {"name": "third", "prompt": "{{gold}}"}).text) == "unknown_placeholder"
    assert (Judge.objects.count(), JudgeVersion.objects.count()) == (2, 2)


def test_restoring_twice_makes_one_version_and_never_undoes_one_not_yet_seen(owner, judge):
    url, form = f"{JUDGES}{judge.pk}/restore/", {"number": 1, "replacing": 2}
    edit_prompt(judge=judge, prompt="Second.")
    assert 'name="replacing" value="2"' in owner.get(f"{JUDGES}{judge.pk}/versions/").text
    (saved,), (repeated,) = (shown_messages(owner.post(url, form, follow=True)) for _ in range(2))
    assert (current_version(judge).number, numbers_in(saved), repeated != saved) == (3, [3], True)
    edit_prompt(judge=judge, prompt="Newer.")
    assert cause_in(*shown_messages(owner.post(url, form, follow=True))) == "newer_version"
    assert current_version(judge).prompt == "Newer."


def test_an_example_added_or_removed_again_changes_nothing(member, owner, judge):
    url, item = f"{JUDGES}{judge.pk}/examples/", member.project.items.earliest("pk")
    rule_directly(
        member=member,
        dimension=member.project.dimension,
        item=item,
        outcome="corrected",
        value="B",
        reason="Plums keep.",
    )
    owner.post(url, {"item": item.pk, "reason": "Old"})
    set_examples(judge=judge, dimension=judge.project.dimension, add=[item], reason="Newer")
    owner.post(url, {"item": item.pk, "reason": "Old"})
    assert current_version(judge).examples[0]["reason"] == "Newer"
    assert [owner.post(url, {"item": item.pk, "remove": 1}).status_code for _ in range(2)] == [302, 302]
    assert (current_version(judge).number, current_version(judge).examples) == (4, [])


def test_a_panel_follows_its_member_as_it_is_saved(judge):
    panel = save_ensemble(project=judge.project, name="both", kind="panel", members=["mine", "keyword"]).judge
    assert edit_prompt(judge=judge, prompt="Newer.") in current_version(panel).members


@pytest.mark.parametrize("page", ["", "workbench/"])
def test_resuming_shows_the_cap_that_will_hold(owner, judge, page):
    url, run = f"{JUDGES}{judge.pk}/{page}", evaluate(version=current_version(judge), cap=1.5, here=True)
    stop_run(run_id=run.pk)
    form = opened(owner, url)
    assert form["cap"] == "1.5"
    owner.post(url, form | {"cap": "", "then": "run"})
    assert list(Run.objects.values_list("state", "cap")) == [("running", None)]


def test_a_trial_has_an_estimate_and_a_cap(cli, owner, judge):
    assert "10 calls" in cli("judge", "try", "answers", "mine", "--dry-run").stdout
    url = f"{JUDGES}{judge.pk}/workbench/"
    owner.post(url, opened(owner, url) | {"cap": "0.25", "then": "try"})
    assert list(Run.objects.values_list("purpose", "cap")) == [("trial", 0.25)]


def test_simulated_judges_are_offered_on_request_and_listed_once_used(member, owner):
    def offered(query=""):
        return [row.name for row in owner.get(JUDGES + query).context["built_in"]]

    assert offered() == []
    assert 'href="?simulated"' in owner.get(JUDGES).text
    assert len(offered("?simulated")) == 4
    built_in(member.project, "keyword")
    assert offered() == ["keyword"]


def test_a_new_panel_never_replaces_an_old_one_and_a_cascade_keeps_its_third_member(member, owner):
    project, url, names = member.project, "/p/answers/judges/combine/", ["mock-clean", "keyword", "mock-first"]
    for _ in range(2):
        assert owner.post(url, {"kind": "panel", "panel-name": "jury", "panel-members": names}).status_code == 302
    refused = owner.post(url, {"kind": "panel", "panel-name": "jury", "panel-members": names[:2]})
    assert ("already" in refused.text, project.judges.get(name="jury").versions.count()) == (True, 1)

    cascade = save_ensemble(project=project, name="ladder", kind="cascade", members=names).judge
    url += f"?judge={cascade.pk}"
    opened = {field.html_name: field.value() for field in owner.get(url).context["cascade"]} | {"kind": "cascade"}
    owner.post(url, opened)
    assert cascade.versions.get().member_names == names
    save_ensemble(project=project, name="ladder", kind="cascade", members=names[::-1])
    assert set(form_errors(owner.post(url, opened), "cascade")) == {"first", "member-3"}
    assert cascade.versions.count() == 2
