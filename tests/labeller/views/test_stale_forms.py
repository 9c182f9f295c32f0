"""A page that was opened before someone else's change never undoes it."""

import pytest

from labeller.models import Project
from tests.builders import client_of, make_member, make_project

pytestmark = [pytest.mark.django_db, pytest.mark.sqlite]
SETTINGS = "/p/answers/settings/"


@pytest.fixture
def client():
    return client_of(make_member(make_project(overlap_share=0.07), "owner", "owner"))


def filled_in(response, **typed):
    """What a browser would send from this page."""
    shown = {field.html_name: field.value() for field in response.context["form"]}
    return {name: value for name, value in (shown | typed).items() if value not in (None, False)}


@pytest.mark.parametrize(
    ("newer", "named"),
    [
        ({"overlap": 3}, "“3”"),
        ({"gold_rule": "unanimous"}, "“Only unanimity makes gold”"),
        ({"third_opinion": "on"}, "“on”"),
    ],
)
def test_settings_from_an_old_tab_are_refused_until_the_newer_value_has_been_shown(client, newer, named):
    old_tab = filled_in(client.get(SETTINGS), name="Renamed")
    assert client.post(SETTINGS, filled_in(client.get(SETTINGS), **newer)).status_code == 302
    stored = Project.objects.values().get()
    for _ in range(2):
        refused = client.post(SETTINGS, old_tab)
        assert f"changed to {named}" in refused.text
        assert Project.objects.values().get() == stored
    assert client.post(SETTINGS, filled_in(refused)).status_code == 302
    assert Project.objects.get().name == "Renamed"


def test_the_same_settings_sent_twice_are_no_conflict(client):
    sent = filled_in(client.get(SETTINGS), name="Renamed", share="12.5", overlap=3, third_opinion="on")
    assert [client.post(SETTINGS, sent).status_code for _ in range(2)] == [302, 302]
    assert Project.objects.values_list("name", "overlap", "overlap_share").get() == ("Renamed", 3, 0.125)
