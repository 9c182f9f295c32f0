"""The ways in which a list spares itself most of a big project find what a test of every item finds."""

from functools import partial
from urllib.parse import parse_qsl

import pytest
from django.test import Client

from adjudica.pages import item_list
from adjudica.workflows import filtered_items
from adjudica.workflows.erasure import redact_item
from adjudica.workflows.item_filters import choose_items
from labeller.accounts.tokens import issue_token
from labeller.db import scanning
from labeller.importing.imports import add_rows
from labeller.importing.mapping.options import Options
from labeller.items import slices
from labeller.items.exposure import concealed, reveal, visible
from labeller.models import Member
from labeller.projects.dimensions import add_dimension, change_dimension, plan_dimension
from labeller.scale import Scale
from tests.builders import client_of, make_member, make_project

pytestmark = [pytest.mark.database, pytest.mark.usefixtures("db")]

# By the start of their ids, what two people said of four items each.
LABELS = {
    "untouched": ("", ""),
    "begun": ("PASS", ""),
    "passed": ("PASS", "PASS"),
    "failed": ("FAIL", "FAIL"),
    "split": ("PASS", "FAIL"),
}
MATCHES = {
    "": "untouched begun passed failed split",
    "gold=PASS": "passed",
    "source=none": "untouched begun split",
    "source=any": "passed failed",
    "state=waiting": "untouched begun",
    "state=unresolved": "split",
    "compared=1": "passed failed split",
    "label=FAIL": "failed split",
    "label=FAIL&source=none": "split",
    "annotator=first&label=PASS": "begun passed split",
    "annotator=first&label=PASS&gold=PASS": "passed",
    "annotator=first&label=PASS&other=second&other_label=FAIL": "split",
    "model=split": "split",
    "model=split&gold=PASS": "",
    "column=kind&value=begun": "begun",
    "column=KIND&value=Begun": "begun",
    "column=kind&value=absent": "",
}


def project_of_every_kind(name):
    """The owner has revealed the first item of each kind. Beside them are a redacted item and an experiment."""
    project = make_project(name, "single", ("PASS", "FAIL"), overlap=2)
    owner = make_member(project, "owner", "owner")
    rows = [
        {"id": f"{kind}-{number}", "question": f"{kind} {number}?", "answer": "Yes" * (number + 1), "model": kind}
        | {"kind": kind, "label:first": first, "label:second": second}
        for number in range(4)
        for kind, (first, second) in LABELS.items()
    ]
    add_rows(project=project, rows=[*rows, {"id": "erased", "question": "A secret?", "answer": "Kept"}])
    add_rows(project=project, rows=[{"question": "New?", "answer": "Very"}], options=Options(experiment="v2"))
    redact_item(item=project.items.get(key="erased"), by="owner")
    reveal(member=owner, items=project.items.filter(key__endswith="-0"))
    return owner


def keys_of(items):
    return set(items.values_list("key", flat=True)) - {"erased"}


def concealed_by_api(member):
    headers = {"Authorization": f"Bearer {issue_token(user=member.user)}"}
    return Client().get(f"/api/v1/projects/{member.project.slug}/items/", headers=headers).json()["concealed"]


class TestShortcuts:
    @pytest.fixture(scope="class")
    @classmethod
    def owner_id(cls, class_db):
        """An earlier and a later project have items that would pass the same filters."""
        add_rows(project=make_project("earlier"), rows=[{"question": "Q", "answer_a": "a", "answer_b": "b"}])
        owner = project_of_every_kind("listed")
        row = {"question": "Q", "answer": "Long" * 9, "model": "split", "kind": "begun", "gold": "PASS"}
        add_rows(project=make_project("later", "single", ("PASS", "FAIL")), rows=[row])
        return owner.pk

    @pytest.fixture
    def owner(self, owner_id, monkeypatch):
        monkeypatch.setattr(scanning, "MANY_ITEMS", 10)
        return Member.objects.get(pk=owner_id)

    @pytest.mark.parametrize("few", [1, 100])
    @pytest.mark.parametrize("query", MATCHES)
    def test_the_matches_are_parted_as_each_ones_own_test_parts_them(self, owner, monkeypatch, query, few):
        monkeypatch.setattr(filtered_items, "FEW_PASSING", few)
        monkeypatch.setattr(slices, "READ_FOR_SPELLINGS", few)
        keys = [f"{kind}-{number}" for kind in MATCHES[query].split() for number in range(4)]
        matches = owner.project.items.filter(key__in=keys)
        selection = choose_items(owner.project.dimension, dict(parse_qsl(query)))
        findable = selection.found_by(owner, hidden_order=True)
        assert keys_of(selection.items) == set(keys)
        assert keys_of(findable.listed) == keys_of(visible(owner, matches))
        assert keys_of(findable.withheld) == keys_of(concealed(owner, matches))
        for items in (findable.listed, findable.withheld):
            assert not items.exclude(project=owner.project).exists()

    def test_the_api_counts_concealed_items_as_dimensions_come_and_go(self, owner):
        # Of the untouched, the begun and the split, all but the first are concealed.
        assert concealed_by_api(owner) == 9
        scale = Scale.declare("single", ("PASS", "FAIL"))
        added = add_dimension(project=owner.project, plan=plan_dimension("tone", scale))
        assert concealed_by_api(owner) == 20
        row = {"question": "passed 1?", "answer": "YesYes", "label:first": "PASS", "label:second": "PASS"}
        add_rows(project=added.project, rows=[row | {"id": "passed-1"}], options=Options(dimensions=["tone"]))
        assert concealed_by_api(owner) == 19
        change_dimension(dimension=added, by="owner", retired=True)
        owner = Member.objects.get(pk=owner.pk)
        assert concealed_by_api(owner) == concealed(owner, owner.project.items.regular()).count() == 9

    def test_the_page_counts_only_the_projects_regular_items(self, owner):
        assert client_of(owner).get("/p/listed/items/").context["total"] == 21

    @pytest.mark.parametrize("sort", ["labels", "longest"])
    def test_a_page_is_the_same_when_counting_stops_early(self, owner, monkeypatch, sort):
        monkeypatch.setattr(item_list, "PAGE", 2)
        page_at = partial(item_list.listing, owner, owner.project.dimension)

        def pages():
            walked = [page_at({"sort": sort})]
            while walked[-1].after:
                walked.append(page_at({"sort": sort, "after": str(walked[-1].after)}))
            return [page.item_ids for page in walked]

        whole = pages()
        monkeypatch.setattr(item_list, "MAX_COUNTED", 4)
        assert pages() == whole
        assert len(whole) == {"labels": 6, "longest": 11}[sort]
