"""The figures on the overview, and on a project's card."""

from unittest.mock import patch

import pytest
from django.contrib.auth.models import User
from django.test import Client

from judging.gate import checks
from judging.results.holdout import holdout_use
from labeller.items.tags import add_tags
from labeller.models import FailureMode
from tests.builders import client_of, make_item, make_member, make_project
from tests.judging.made_runs import make_run

pytestmark = pytest.mark.django_db
HOME = "/p/answers/"


def figures(client, page="glance/"):
    return {figure.title: figure for figure in client.get(HOME + page).context["glance"].figures}


def labelled(project, **fields):
    """Eighteen items on which two people agree, and two on which they do not."""
    pairs = ["AA", "BB"] * 9 + ["AB", "BA"]
    return [make_item(project, labels={"first": first, "second": second}, **fields) for first, second in pairs]


def test_a_card_appears_once_it_has_something_to_say_and_equals_its_own_page():
    project = make_project()
    client = client_of(make_member(project, "owner", "owner"))
    assert not client.get(f"{HOME}glance/").text.strip()
    items = labelled(project)
    assert list(figures(client)) == ["Gold", "People agree"]

    verdicts = dict(zip(items, "AB" * 10, strict=True))
    make_run(project, verdicts | {items[0]: "B"}, name="good")
    make_run(project, dict.fromkeys(items, "A"), name="lazy")
    shown = figures(client)
    assert [figure.value for figure in shown.values()] == ["18 of 20", "0.80", "0.89"]
    assert shown["Gold"].detail == "2 conflicts"
    assert shown["Best judge"].detail.startswith("good v1")
    for title in ("People agree", "Best judge"):
        assert shown[title].value in client.get(shown[title].url).text
    assert figures(client, "glance/brief/") == shown
    assert "How it fails" not in client.get(f"{HOME}glance/").text

    add_tags(FailureMode.objects.create(project=project, name="Invents a policy"), [items[0].pk], None)
    assert [(mode.name, mode.item_count) for mode in client.get(f"{HOME}glance/").context["glance"].modes] == [
        ("Invents a policy", 1)
    ]


def test_only_the_best_judge_is_held_to_the_gate():
    project = make_project()
    items = labelled(project)
    make_run(project, dict(zip(items, "AB" * 10, strict=True)), name="good")
    make_run(project, dict.fromkeys(items, "A"), name="lazy")
    with patch.object(checks, "kappa_check", wraps=checks.kappa_check) as kappa_check:
        best = figures(client_of(make_member(project, "owner", "owner")))["Best judge"]
    assert best.tags[0][0].startswith("Gate")
    assert [call.args[0].name for call in kappa_check.call_args_list] == ["good"]


def test_the_hold_out_is_neither_shown_nor_counted_as_seen():
    project = make_project()
    client = client_of(make_member(project, "owner", "owner"))
    dev, held = (dict(zip(labelled(project, split=name), "AB" * 10, strict=True)) for name in ("dev", "holdout"))
    make_run(project, held, name="tested", split="holdout")
    before = holdout_use(project)
    assert "Best judge" not in figures(client)
    make_run(project, dev | dict.fromkeys(held, "A"))
    best = figures(client)["Best judge"]
    assert (best.value, best.detail.endswith("split dev")) == ("1.00", True)
    assert holdout_use(project) == before


def test_the_figures_are_fetched_only_for_members_who_may_see_them():
    project = make_project()
    labelled(project)
    administrator = Client()
    administrator.force_login(User.objects.create(username="administrator", is_superuser=True))
    adjudicator, annotator = (client_of(make_member(project, role, role)) for role in ("adjudicator", "annotator"))
    assert f"{HOME}glance/brief/" in adjudicator.get("/").text
    assert f"{HOME}glance/" in adjudicator.get(HOME).text
    for page in (annotator.get("/"), annotator.get(HOME), administrator.get("/")):
        assert "glance/" not in page.text
