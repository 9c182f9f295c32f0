"""The demo's links sign in again and again, so they open the demo alone."""

import re

import pytest
from django.contrib.auth.models import User
from django.test import Client

from adjudica.demo import agent, charts, ratings, samples
from labeller.accounts import links
from labeller.accounts.users import set_administrator
from labeller.errors import InvalidInput
from labeller.models import Annotator, Member, Role
from labeller.projects.demo import DEMO_ONLY, PROJECTS
from tests.builders import make_item, make_project
from tests.refusals import raises_refusal

pytestmark = pytest.mark.django_db


@pytest.fixture
def visitor():
    """The demo's owner, beside a project of real data."""
    make_item(make_project("real"))
    return links.invite(project=make_project(PROJECTS[0]), name="demo-owner", role=Role.OWNER).member.user


def test_these_are_the_demos_projects():
    assert (samples.replies().slug, samples.pairs().slug, ratings.SLUG, agent.SLUG, charts.SLUG) == PROJECTS


def test_the_link_opens_the_demos_projects_and_makes_no_other(visitor, client):
    client.get(links.demo_link(user=visitor))
    pages = (f"/p/{PROJECTS[0]}/", "/p/real/", "/people/", "/endpoints/", "/new/", "/import/")
    assert [client.get(page).status_code for page in pages] == [200, 404, 403, 403, 403, 403]
    with pytest.raises(InvalidInput, match=re.escape(DEMO_ONLY)):
        links.invite(project=make_project("other"), name="demo-owner")
    with raises_refusal("demo_administrator"):
        set_administrator(user=visitor, administrator=True, by="owner")


def test_a_link_is_dead_if_its_account_has_real_data_from_an_earlier_release(visitor):
    link, real = links.demo_link(user=visitor), make_project("made-in-the-demo")
    annotator = Annotator.objects.create(project=real, name=visitor.username, user=visitor)
    Member.objects.create(project=real, user=visitor, annotator=annotator, role=Role.OWNER)
    assert Client().get(link).status_code == 410
    links.choose_password(
        link=links.find_link(links.reset_link(user=visitor).split("/")[2]), password="plum-trellis-41"
    )
    assert User.objects.get(pk=visitor.pk).check_password("plum-trellis-41")
