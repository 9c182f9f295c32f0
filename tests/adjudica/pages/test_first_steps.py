"""A new owner's way in, and the next step on a project's home."""

import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile

from judging.judges.endpoints import PRESETS, key_of
from judging.models import Endpoint, JudgeVersion
from judging.report.cards.judge import CEILING_MEANING
from judging.review.rounds import open_review
from labeller.models import Import, Project, Ruling
from labeller.projects.members import set_aside, set_labelling
from labeller.projects.rubrics import RubricText, current_rubric, edit_rubric
from labeller.queues.adjudication import rule
from labeller.queues.assignment import next_item
from labeller.queues.review_queue import next_case
from tests.builders import answer, client_of, label_next, make_item, make_member, make_project
from tests.judging.made_runs import make_run
from tests.pages import message_levels

pytestmark = pytest.mark.django_db
WRITTEN = RubricText("Which reply would you send?")


def next_step(member):
    return client_of(member).get(f"/p/{member.project.slug}/").context["step"].title


def owner_of(*items, rubric=WRITTEN, **rules):
    project = make_project(rubric=rubric, **rules)
    for item in items:
        make_item(project, **item)
    return make_member(project, "owner", "owner")


@pytest.mark.parametrize(
    ("items", "step"),
    [
        ([], "Import items"),
        ([{}], "Invite an annotator"),
        ([{"gold_value": "A"}], "Run a judge"),
        ([{"gold_value": "A"}, {}], "Run a judge"),
        ([{"labels": {"first": "A"}}], "Label 1 item"),
        ([{"labels": {"first": "A", "second": "A"}}], "Run a judge"),
        ([{"labels": {"first": "A", "second": "B"}}], "Settle 1 conflict"),
    ],
)
def test_the_next_step_follows_from_what_was_imported(items, step):
    assert next_step(owner_of(*items)) == step


@pytest.mark.parametrize("way_on", ["write", "label"])
def test_an_owner_is_asked_for_a_rubric_until_it_is_written_or_labelling_begins(way_on):
    owner = owner_of({}, {}, rubric=None)
    annotator = make_member(owner.project, "annotator-1")
    step = client_of(owner).get("/p/answers/").context["step"]
    assert (step.url, step.instead.url) == ("/p/answers/settings/rubric/", "/p/answers/label/")
    assert next_step(annotator) == "Label 2 items"
    if way_on == "write":
        edit_rubric(dimension=owner.project.dimension, text=WRITTEN)
    else:
        label_next(annotator, "A")
    assert next_step(owner) == "Label 2 items"


def test_imported_gold_needs_neither_labels_nor_a_rubric():
    page = client_of(owner_of({"gold_value": "A"}, {"gold_value": "B"}, rubric=None)).get("/p/answers/")
    stage = page.context["standing"].stages[1]
    assert (stage.status, stage.done) == ("2 of 2 have their labels or imported gold", True)
    assert page.context["step"].title == "Run a judge"


def test_an_owner_is_not_left_waiting_for_people_who_do_not_exist():
    owner = owner_of({"labels": {"first": "A", "second": "A"}}, overlap=3)
    set_labelling(member=owner, labels=False)
    assert next_step(owner) == "Invite an annotator"


def test_a_team_of_two_is_led_from_labelling_to_a_judge():
    owner = owner_of({})
    other = make_member(owner.project, "annotator-1")
    assert next_step(owner) == "Label 1 item"
    label_next(owner, "A")
    assert next_step(owner) == "Wait for the other annotators"
    label_next(other, "A")
    assert next_step(owner) == "Run a judge"
    set_aside(annotator=other.annotator, aside=True, by="owner")
    assert next_step(owner) == "Invite an annotator"


def new_project(client, content):
    file = SimpleUploadedFile("replies.csv", content)
    return client.post("/new/", {"name": "Replies", "starter": "pass-fail", "file": file}, follow=True)


def test_a_template_and_a_file_lead_straight_to_a_preview_with_everyday_headings_matched(admin_client, uploads_folder):
    page = new_project(admin_client, b"Ticket,Customer question ,Bot Reply\n1,Where is it?,On its way.\n")
    assert [(row.content.question, row.sides[0].text) for row in page.context["preview"].rows] == [
        ("Where is it?", "On its way.")
    ]
    assert Import.objects.get().project.dimension.labels == ["PASS", "FAIL"]


def test_a_file_that_cannot_be_read_leaves_the_project_and_asks_for_another(admin_client, uploads_folder):
    page = new_project(admin_client, b"")
    assert message_levels(page) == ["error"]
    assert page.request["PATH_INFO"] == f"/p/{Project.objects.get().slug}/items/import/"


@pytest.fixture
def uploads_folder(settings, tmp_path):
    settings.ADJUDICA_HOME = tmp_path


def test_a_finished_import_offers_invitations_until_someone_is_invited(cli, tmp_path):
    owner = owner_of()
    (tmp_path / "items.csv").write_text("question,answer_a,answer_b\nWhich?,This,That\n")
    cli("import", "answers", tmp_path / "items.csv")
    url = f"/p/answers/items/import/{Import.objects.get().pk}/"
    assert 'name="names"' in client_of(owner).get(url).text
    make_member(owner.project, "annotator-1")
    assert 'name="names"' not in client_of(owner).get(url).text


def test_the_rubric_and_the_invitations_are_saved_together_or_not_at_all():
    owner = owner_of({}, rubric=None)
    client, dimension = client_of(owner), owner.project.dimension
    typed = {"version": 1, "instruction": "Which is kinder?", "role": "annotator"}
    refused = client.post("/p/answers/start/", typed | {"names": f"ann\n{'x' * 200}"})
    assert "Which is kinder?" in refused.text
    assert (current_rubric(dimension).version, owner.project.members.count()) == (1, 1)
    saved = client.post("/p/answers/start/", typed | {"names": "ann"}, follow=True)
    assert [secret.title for secret in saved.context["secrets"]] == ["Link for ann"]
    assert current_rubric(dimension).instruction == "Which is kinder?"
    assert client.get("/p/answers/start/").context["start"].rubric is None


def test_a_first_judge_is_saved_with_its_server_and_only_a_vendors_own_address_gets_its_variable(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-the-site")
    owner = owner_of({"gold_value": "A"})
    client, page = client_of(owner), "/p/answers/judges/first/"
    assert client.get("/p/answers/").context["step"].url == "/p/answers/judges/"
    User.objects.update(is_superuser=True)
    assert client.get("/p/answers/").context["step"].url == page
    assert client.post(page, {"model": "keyword", "base_url": "http://localhost:9/v1"}).context["form"].errors
    assert not Endpoint.objects.exists()
    client.post(page, {"model": "vendor/local", "base_url": "http://localhost:9/v1"})
    client.post(page, {"model": "hosted", "base_url": PRESETS["OpenAI"][0]})
    client.post(page, {"model": "pasted", "base_url": PRESETS["OpenAI"][0], "key": "sk-pasted"})
    keys = {version.judge.name: key_of(version.endpoint) for version in JudgeVersion.objects.all()}
    assert keys == {"local": "", "hosted": "sk-of-the-site", "pasted": "sk-pasted"}


def test_a_report_keeps_a_column_name_as_typed_and_heads_the_rest_of_its_slices(cli):
    project = make_project()
    items = [make_item(project, gold_value="AB"[n % 2], meta={"cmp_key": f"k{n // 20}"}) for n in range(140)]
    make_run(project, dict.fromkeys(items, "A"))
    text = cli("report", "answers", "--judge", "judge", "--full").output
    assert "cmp_key: k0" in text
    assert "more slices:" in text


def test_a_ruling_made_by_mistake_is_one_key_away_and_the_queue_goes_on_after_it():
    conflict = {"labels": {"first": "A", "second": "B"}}
    owner = owner_of(conflict, conflict)
    client, assignment = client_of(owner), next_case(member=owner)
    case = f"/p/answers/review/cases/{assignment.case_id}/"
    assert 'data-key="u"' not in client.get("/p/answers/review/next/").text
    answer(owner, assignment, "A")
    ruled = client.post(case, {"ruling": "excluded", "note": "Kept for next time"}, follow=True)
    assert "Your ruling is saved" in ruled.text
    following = client.get("/p/answers/review/next/")
    assert "Kept for next time</textarea>" in client.get(case).text
    assert f'href="{case}" data-key="u"' in following.text
    mended = client.post(case, {"ruling": "corrected:A", "supersedes": Ruling.objects.get().pk}, follow=True)
    assert 'href="/p/answers/review/next/" data-key="enter"' in mended.text
    assert owner.project.dimension.items.get(pk=assignment.item_id).gold == "A"


def test_the_reveal_does_not_count_an_adjudicator_again_among_the_annotators():
    owner = owner_of({"labels": {"first": "B"}})
    label_next(owner, "A")
    reveal = client_of(owner).get("/p/answers/review/next/", follow=True).context["reveal"]
    assert sorted([tag.text for tag in tags] for _, _, tags in reveal.answers) == [["1 annotator"], ["You"]]


def test_a_report_says_what_its_figures_mean_and_that_a_low_ceiling_is_easy_to_reach():
    owner = owner_of()
    pairs = [{"first": first, "second": second} for first in "AB" for second in "AB"] * 20
    items = [make_item(owner.project, gold_value="A", labels=labels) for labels in pairs]
    run = make_run(owner.project, dict.fromkeys(items, "A"))
    text = client_of(owner).get(f"/p/answers/judges/runs/{run.pk}/").text
    assert CEILING_MEANING in text
    assert "agree little with each other (kappa 0.00)" in text


def test_agreement_on_an_ordered_scale_says_why_kappa_can_be_high_with_few_labels_the_same(cli):
    project = make_project(kind="single", labels=list("12345"), ordinal=True)
    for first, second in ["12", "21", "45", "54", "11", "55"] * 10:
        make_item(project, labels={"first": first, "second": second})
    assert "33% of the time, and their kappa, which gives credit for a near miss," in cli("agreement", "answers").output


def test_after_a_review_the_home_page_points_to_unfinished_labelling_then_to_a_newer_judge():
    owner = owner_of({"gold_value": "A"})
    item = owner.project.items.get()
    open_review(run=make_run(owner.project, {item: "B"}), by=owner.annotator, audit=0)
    assignment = next_case(member=owner)
    answer(owner, assignment, "A")
    rule(member=owner, case_id=assignment.case_id, outcome="stands")
    assert next_step(owner) == "Export the gold"
    make_member(owner.project, "annotator-1")
    make_item(owner.project)
    while assignment := next_item(member=owner):
        answer(owner, assignment, "A")
    assert next_step(owner) == "Wait for the other annotators"
    make_run(owner.project, {item: "A"}, name="second")
    assert next_step(owner) == "Read the report on second"
