import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from judging.judges.endpoints import key_of
from judging.models import Endpoint, JudgeVersion, Run
from judging.runs.chunk import work_here
from labeller.models import Exposure
from tests.builders import client_of, make_member
from tests.judged import built_in, fruit_project, model_judge, run_judge
from tests.model_server import ModelServer, error, prefers

pytestmark = pytest.mark.django_db
JUDGES = "/p/answers/judges/"
KEY = "sk-pasted-secret"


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
    assert "valid key" in kept[-1]
    assert "another server" in submit(administrator, f"/endpoints/{endpoint.pk}/", base_url="http://127.0.0.1/v1").text
    submit(administrator, f"/endpoints/{endpoint.pk}/", forget_key=True)
    assert key_of(Endpoint.objects.get()) == ""


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"base_url": "api.example.com"}, "starts with http"),
        ({"base_url": "http://name:secret@127.0.0.1/v1"}, "no password"),
        ({"key_env": "sk-a-key"}, "not the key itself"),
        ({"key": "two words"}, "Copy it again"),
        ({"concurrency": 0}, "1 to 256"),
    ],
)
def test_a_bad_endpoint_is_explained(administrator, change, words):
    assert words in submit(administrator, "/endpoints/new/?preset=Ollama", **change).text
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
    assert "cannot fill in" in submit(owner, edit, prompt="{{gold}}").text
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
    assert "No worker is running" in owner.get(progress).text
    run = Run.objects.get()
    owner.post(reverse("run-stop", args=["answers", run.pk]))
    assert "stopped by hand" in owner.get(progress).text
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
