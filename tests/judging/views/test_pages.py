import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from judging.costs import dollars, price
from judging.judges.endpoints import key_of
from judging.judges.ensembles import save_ensemble
from judging.judges.joint import current_pins, prompt_for
from judging.judges.prompts import prompt_text
from judging.judges.versions import save_judge
from judging.models import Endpoint, JudgeVersion, Run
from judging.provider.replies import Fault
from judging.runs.chunk import work_here
from judging.tuning.differences import VersionDiff
from labeller.importing.imports import add_rows
from labeller.models import Content, Exposure
from labeller.projects.dimensions import add_dimension, plan_dimension
from tests.background import do_due
from tests.builders import client_of, make_member
from tests.judged import built_in, fix_for, fruit_project, model_judge, run_judge
from tests.model_server import ModelServer, error, prefers
from tests.pages import shows, templates_of
from tests.refusals import cause_in

pytestmark = pytest.mark.django_db
JUDGES = "/p/answers/judges/"
KEY = "sk-pasted-secret"
# Words of the default prompt, which tell a judge that length and polish earn nothing.
FAIRNESS = "beats a long"


@pytest.fixture
def server():
    with ModelServer(prefers("ripe")) as server:
        yield server


@pytest.fixture
def project():
    return fruit_project()


@pytest.fixture
def owner(project):
    return client_of(make_member(project, "owner", "owner"))


@pytest.fixture
def administrator(project):
    member = make_member(project, "administrator", "owner")
    member.user.is_superuser = True
    member.user.save()
    return client_of(member)


def submit(client, url, **changes):
    """Post a page's form with what it shows, and these changes."""
    shown = {field.name: field.value() for field in client.get(url).context["form"]}
    return client.post(url, {name: value for name, value in (shown | changes).items() if value is not None})


def test_a_pasted_key_is_used_but_never_stored_or_shown_in_the_clear(project, administrator, server):
    submit(administrator, "/endpoints/new/?preset=OpenAI", base_url=f"{server.url}/chat/completions/", key=KEY)
    endpoint = Endpoint.objects.get()
    submit(administrator, f"/endpoints/{endpoint.pk}/", concurrency=3)
    server.script = lambda request: error(401, f"Wrong key: {KEY}")
    run = run_judge(model_judge(project, server))
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    pages = ["/endpoints/", f"/endpoints/{endpoint.pk}/", reverse("run", args=["answers", run.pk])]
    kept = [*Endpoint.objects.values(), *run.calls.values(), *(administrator.get(url).text for url in pages)]
    assert KEY not in str(kept)
    assert fix_for(Fault.KEY) in kept[-1]
    moved = submit(administrator, f"/endpoints/{endpoint.pk}/", base_url="http://127.0.0.1/v1")
    assert cause_in(moved.text) == "key_for_other_server"
    submit(administrator, f"/endpoints/{endpoint.pk}/", forget_key=True)
    assert key_of(Endpoint.objects.get()) == ""


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"base_url": "api.example.com"}, "bad_url"),
        ({"base_url": "http://name:secret@127.0.0.1/v1"}, "password_in_url"),
        ({"key_env": "sk-a-key"}, "key_as_variable"),
        ({"key": "two words"}, "bad_key"),
        ({"concurrency": 0}, "bad_concurrency"),
    ],
)
def test_a_bad_endpoint_is_explained(administrator, change, cause):
    assert cause_in(submit(administrator, "/endpoints/new/?preset=Ollama", **change).text) == cause
    assert not Endpoint.objects.exists()


def test_only_an_administrator_sets_endpoints_and_only_an_owner_spends(project, owner, server):
    judge = model_judge(project, server).judge
    adjudicator = client_of(make_member(project, "adjudicator", "adjudicator"))
    assert owner.get("/endpoints/new/").status_code == 403
    for path in ("use/", f"{judge.pk}/", f"{judge.pk}/trial/", f"{judge.pk}/edit/"):
        assert adjudicator.post(JUDGES + path, {"name": "keyword"}).status_code == 403
    assert not Run.objects.exists()


def test_saving_a_judge_makes_a_version_only_when_something_changed(project, owner, server):
    endpoint = model_judge(project, server).endpoint
    submit(owner, f"{JUDGES}new/", name="mine", model="m", endpoint=endpoint.pk)
    version = JudgeVersion.objects.get(judge__name="mine")
    assert (version.prompt, version.reason_first, version.temperature) == ("", True, 0)
    edit = f"{JUDGES}{version.judge_id}/edit/"
    submit(owner, edit)
    assert cause_in(submit(owner, edit, prompt="{{gold}}").text) == "unknown_placeholder"
    submit(owner, edit, prompt="Be\r\nstrict.")
    assert list(version.judge.versions.order_by("number").values_list("prompt", flat=True)) == ["", "Be\nstrict."]
    assert "already" in submit(owner, f"{JUDGES}new/", name="mine", model="other", endpoint=endpoint.pk).text


def test_a_mock_with_its_own_dials_is_marked_and_scored(project, owner):
    submit(owner, f"{JUDGES}new/?kind=mock", name="sure", skill=40)
    owner.post(f"{JUDGES}use/", {"name": "sure"})
    work_here(Run.objects.get().pk)
    assert owner.get(f"{JUDGES}?simulated").text.count("Simulated") == 5
    assert "1.00" in owner.get(reverse("run-kappa", args=["answers", Run.objects.get().pk])).text


def test_a_run_is_started_once_stopped_and_resumed_from_its_pages(project, owner, server):
    page = f"{JUDGES}{model_judge(project, server, input_price=1, output_price=2).judge_id}/"
    assert owner.get(page).context["estimate"].calls == 12
    progress = owner.post(page, {"cap": "1.5"}).url
    assert owner.post(page, {"cap": "1.5"}).url == progress
    waiting = owner.get(progress)
    assert (waiting.context["progress"].no_worker, "parts/start_worker.html" in templates_of(waiting)) == (True, True)
    run = Run.objects.get()
    owner.post(reverse("run-stop", args=["answers", run.pk]))
    stopped = Run.objects.get()
    assert (stopped.stop, shows(owner.get(progress), stopped.stop_reason)) == ("cancelled", True)
    owner.post(reverse("run-resume", args=["answers", run.pk]), {"cap": "2"})
    work_here(run.pk)
    assert Run.objects.get().cap == 2
    assert owner.get(progress, headers={"HX-Request": "true"})["HX-Redirect"] == reverse(
        "report", args=["answers", run.pk]
    )


def test_a_trial_hides_the_verdict_from_someone_who_may_still_label_the_item(project, owner, server):
    page = owner.post(f"{JUDGES}{model_judge(project, server).judge_id}/trial/").url
    run = Run.objects.get(purpose="trial")
    work_here(run.pk)
    assert "pear" not in owner.get(page).text
    assert not Exposure.objects.exists()
    shown = owner.post(reverse("trial-reveal", args=["answers", run.pk]), follow=True).text
    assert all(words in shown for words in ("A ripe pear 0", "It is correct.", "json_schema", "Shown B then A"))
    assert Exposure.objects.get().how == "reveal"


def test_the_list_of_judges_takes_a_fixed_number_of_queries(project, owner, server):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            owner.get(JUDGES)
        return len(captured)

    run_judge(built_in(project, "keyword"))
    few = queries()
    for version in (built_in(project, "mock-first"), model_judge(project, server), model_judge(project, server, "two")):
        run_judge(version)
    assert queries() == few


def test_a_half_filled_judge_form_survives_adding_an_endpoint(project, administrator, server, settings):
    settings.ADJUDICA_MODEL_HOST = "host.docker.internal"
    edit = f"{JUDGES}{model_judge(project, server).judge_id}/edit/"
    for number, page in enumerate((f"{JUDGES}new/", edit)):
        away = submit(administrator, page, model="typed", reason_first=None, add_endpoint="").url
        assert "http://host.docker.internal:11434/v1" in administrator.get(f"{away}&preset=Ollama").text
        back = submit(administrator, away, name=f"added-{number}", base_url=server.url).url
        assert back.startswith(page)
        submit(administrator, back, name="new")
        saved = JudgeVersion.objects.latest("pk")
        assert (saved.model, saved.reason_first, saved.endpoint.name) == ("typed", False, f"added-{number}")


def test_a_cascades_trial_shows_each_member_that_was_asked_and_its_reply(project, owner, server):
    owner.post("/p/answers/set-labelling/", {"labels": "0"})
    model_judge(project, server, "cheap")
    cascade = save_ensemble(project=project, name="both", kind="cascade", members=["cheap", "keyword"])
    page = owner.post(f"{JUDGES}{cascade.judge_id}/trial/").url
    work_here(Run.objects.get(purpose="trial").pk)
    shown = owner.get(page).text
    assert all(words in shown for words in ("The cascade", "cheap, shown B then A", "It is correct.", "json_schema"))
    assert "keyword (simulated)" not in shown


def test_a_schedules_first_run_shows_its_progress(project, owner):
    page, polling = f"{JUDGES}production/{built_in(project, 'keyword').judge_id}/", {"HX-Request": "true"}
    due = owner.post(page, {"action": "schedule", "every": "weekly"}, follow=True)
    assert (shows(due, due.context["over_time"].under_way.title), Run.objects.count()) == (True, 0)
    do_due("schedule")
    shown = owner.get(page, headers=polling).text
    assert "of 12 calls" in shown
    assert "Ask a site administrator" in shown
    owner.post(reverse("run-stop", args=["answers", Run.objects.get().pk]))
    assert owner.get(page, headers=polling)["HX-Refresh"] == "true"


def test_scoring_opens_on_the_new_import_and_counts_as_the_judges_work(project, owner, cli):
    add_rows(project=project, rows=[{"question": "New?", "answer_a": "Ripe", "answer_b": "Sour"}], name="new.csv")
    page = f"{JUDGES}{built_in(project, 'keyword').judge_id}/score/"
    opened = owner.get(page, follow=True)
    assert opened.context["score"].pool.title.endswith("(new.csv)")
    assert opened.context["sample_first"]
    progress = owner.post(f"{page}?import=all").url
    work_here(Run.objects.get().pk)
    assert owner.get(progress, follow=True).context["score"].pool.title == "all imports"
    assert "Not run yet" not in owner.get(JUDGES).text
    assert len(cli("export", "answers", "verdicts", "--judge", "keyword").stdout.splitlines()) == 14


def test_money_is_written_one_way(project, owner, server):
    assert list(map(dollars, (0, 0.05, 0.00432, 1234.5))) == ["$0.00", "$0.05", "$0.0043", "$1,234.50"]
    assert price(0.125) == "$0.125"
    version = model_judge(project, server, input_price=0.125, output_price=2)
    assert "$0.125 in, $2.00 out" in owner.get(f"{JUDGES}{version.judge_id}/").text


def test_versions_are_compared_in_words(project, server):
    tone = add_dimension(project=project, plan=plan_dimension("tone", project.dimension.scale))
    panel = save_ensemble(project=project, name="panel", kind="panel", members=["keyword", "mock-clean"])
    other = save_ensemble(project=project, name="panel", kind="panel", members=["keyword", "mock-first"])
    assert VersionDiff(panel, other).settings == [("Members", "keyword v1, mock-clean v1", "keyword v1, mock-first v1")]
    old, new = model_judge(project, server), save_judge(project=project, name="model", limit=[tone.pk])
    assert VersionDiff(old, new).settings == [("Dimensions", "all", tone.title)]


def test_polish_is_dismissed_only_on_the_first_dimension_asked_alone(project, server):
    def sent(version):
        messages = prompt_for(version, current_pins(version)).messages(Content(question="?"), "AB")
        assert (FAIRNESS in messages[0]["content"]) == (FAIRNESS in prompt_text(version, project))
        return messages[0]["content"]

    alone = sent(model_judge(project, server))
    tone = add_dimension(project=project, plan=plan_dimension("tone", project.dimension.scale))
    assert FAIRNESS in alone
    assert sent(model_judge(project, server, "first", limit=[project.dimension.pk])) == alone
    assert "polish" not in sent(model_judge(project, server, "tone", limit=[tone.pk]))
    assert FAIRNESS not in sent(model_judge(project, server, "both"))
