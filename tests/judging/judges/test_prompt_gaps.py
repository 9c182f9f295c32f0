import pytest

from judging.judges.ensembles import save_ensemble
from judging.judges.versions import add_model_judge, version_warnings
from labeller.errors import InvalidInput
from labeller.projects.rubrics import RubricText
from tests.adjudica.api.clients import Api
from tests.builders import client_of, make_item, make_member, make_project

pytestmark = [pytest.mark.django_db, pytest.mark.sqlite]
URL = "http://127.0.0.1:9/v1"
BARE = "Is this right? {{answer}}"
LEFT_OUT = "The prompt leaves out the question, context and criteria, which people are shown."


@pytest.fixture
def project():
    project = make_project(kind="single", rubric=RubricText("Is this right?", "", [{"name": "Sums"}], ""))
    make_item(project, context="A passage")
    make_item(project)
    return project


def judge(project, prompt, name="mine"):
    return add_model_judge(project=project, name=name, base_url=URL, model="m", prompt=prompt)


@pytest.mark.parametrize(
    ("prompt", "said"),
    [
        ("", ""),
        ("{{rubric}}\n\n{{examples}}", ""),
        (r'Is this  right? Mind the Sums. Write \boxed{PASS} or {"a": 1}', ""),
        ("{{rubric}} {question} {answer}", ""),
        (BARE, f"{LEFT_OUT} Add {{{{question}}}}, {{{{context}}}} and {{{{criteria}}}} to give the judge the same."),
        ("Be strict. {{criteria}}", "The prompt leaves out the instruction,"),
        ("{{rubric}} {{question}} {{context}} {{answer}}", "{{context}} fills with nothing for 1 of 2 items."),
        ("{{rubric}} See {{reference}}", "{{reference}} fills with nothing: the rubric has none."),
        ("{{rubric}} Like these: {{examples}}", "{{examples}} fills with nothing: the judge has none."),
        ("{{rubric}} {truth} {{ item.input }}", "Nothing fills in {truth} and {{ item.input }},"),
    ],
)
def test_a_prompt_is_held_to_what_people_are_shown(project, prompt, said):
    assert [gap[: len(said)] for gap in version_warnings(judge(project, prompt))] == ([said] if said else [])


def test_every_way_to_save_a_prompt_says_what_it_leaves_out(project, cli):
    member = make_member(project, "owner", "owner")
    added = cli("judge", "add", "answers", "mine", "--model", "m", "--base-url", URL, "--prompt", BARE)
    assert LEFT_OUT in added.stderr
    assert LEFT_OUT in cli("judge", "edit", "answers", "mine", "--prompt", f"{BARE}!").stderr
    assert LEFT_OUT in Api(member).patch("judges/mine/", {"prompt": BARE})["warning"]
    client, page = client_of(member), f"/p/answers/judges/{project.judges.get().pk}/"
    assert LEFT_OUT in client.post(f"{page}workbench/", {"prompt": BARE, "reason_first": True}, follow=True).text
    assert LEFT_OUT in client.get(page).text


def test_a_panel_has_the_gaps_of_its_members(project):
    judge(project, BARE)
    (gap,) = version_warnings(save_ensemble(project=project, name="both", kind="panel", members=["mine", "keyword"]))
    assert gap.startswith(f"mine: {LEFT_OUT}")


def test_a_prompt_cannot_copy_an_item_without_limit(project):
    with pytest.raises(InvalidInput, match="1,000 times"):
        judge(project, "{{answer}}" * 1000)
