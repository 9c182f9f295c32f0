import re
from dataclasses import replace

import pytest

from labeller.projects.dimensions import DimensionPlan, add_dimension
from labeller.projects.rubrics import RubricText, edit_rubric
from labeller.projects.starters import STARTERS
from labeller.queues.choices import choices
from labeller.scale import Scale
from tests.builders import client_of, make_item, make_member, make_project


@pytest.mark.parametrize(
    ("labels", "keys", "hints"),
    [
        ("1,2,3", "123", ""),
        ("8,9,10", "890", "0"),
        ("0,1,2,3,4,5,6,7,8,9,10", "0123456789Q", "Q"),
        ("-2,-1,0,1,2", "QW012", "QW"),
        ("0,0.5,1", "0Q1", "Q"),
        ("0 - bad,1 - fair,2. good", "012", ""),
        ("1 star,1 moon,2 suns", "QW2", "QW"),
        ("10,20,30", "123", "123"),
        ("3D,flat", "12", "12"),
    ],
)
def test_a_digit_never_gives_another_numbered_label(labels, keys, hints):
    found = choices(Scale.declare("single", labels.split(",")))
    assert ("".join(one.key for one in found), "".join(one.hint for one in found)) == (keys, hints)


@pytest.mark.django_db
@pytest.mark.parametrize("rubric", [None, STARTERS["one-to-five"].rubric])
def test_the_ends_of_a_scale_are_named_only_while_the_rubric_names_them(rubric):
    project = make_project(kind="single", labels="12345", ordinal=True, rubric=rubric)
    make_item(project)
    client = client_of(make_member(project, "annotator-1"))
    page = client.get("/p/answers/label/").text
    assert "data-ends" in page
    assert '<span>1</span> <span class="end quiet">worst</span>' in page
    edit_rubric(dimension=project.dimension, text=RubricText("How harmful is it?", "5 is the worst and 1 the best."))
    assert "data-ends" not in client.get("/p/answers/label/").text


@pytest.mark.django_db
def test_among_several_dimensions_each_names_its_ends_only_if_its_own_rubric_does():
    project = make_project(kind="single", labels="12345", ordinal=True)
    scale = replace(Scale.declare("single", "abc", ordinal=True), optional=True)
    for name, guidelines in (("tone", "a is the worst and c the best."), ("harm", "c does the most harm.")):
        add_dimension(project=project, plan=DimensionPlan(name, scale, RubricText(f"Rate its {name}.", guidelines)))
    make_item(project)
    page = client_of(make_member(project, "annotator-1")).get("/p/answers/label/")
    tone, harm = page.context["cards"][-2:]
    assert re.findall(r'>(\w) <span class="end quiet">(\w+)', tone) == [("a", "worst"), ("c", "best")]
    assert "data-ends" in tone
    assert "end quiet" not in harm
