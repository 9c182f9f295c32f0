"""SQLite picks its indexes without statistics, and a wrong pick makes a small job read the whole project."""

from urllib.parse import parse_qsl

import pytest
from django.db import connection
from django.test import Client

from adjudica.pages import item_list
from adjudica.workflows.indexing import build_index
from labeller.accounts.tokens import issue_token
from labeller.db import text_index
from labeller.importing import imports, publishing
from labeller.importing.imports import add_rows
from labeller.items.exposure import reveal
from tests.builders import client_of, label_next, make_member, make_project

pytestmark = pytest.mark.sqlite


def rows(numbers, **more):
    return [{"question": f"Q{n}", "answer_a": f"ripe {n}", "answer_b": "sour", **more} for n in numbers]


def steps_of(work, **given):
    """SQLite counts them, in hundreds, so the figure is the same on any machine."""
    steps = []
    connection.connection.set_progress_handler(lambda: steps.append(1), 100)
    try:
        work(**given)
    finally:
        connection.connection.set_progress_handler(None, 0)
    return len(steps)


@pytest.mark.parametrize("more", [{}, {"gold": "A"}, {"annotator": "rater", "label": "A"}])
def test_new_and_known_rows_cost_about_the_same_in_a_project_ten_times_the_size(db, more):
    steps = []
    for size in (150, 1500):
        project = make_project(f"of-{size}")
        add_rows(project=project, rows=rows(range(size), **more and {"annotator": "other", "label": "B"}))
        steps.append(steps_of(add_rows, project=project, rows=rows(range(-200, 100), **more)))
    assert steps[1] < 2 * steps[0]


def test_a_save_and_a_page_of_items_cost_about_the_same_after_ten_times_the_labels(db):
    saves, pages = [], []
    for size in (150, 1500):
        project = make_project(f"of-{size}")
        member, owner = make_member(project, "rater"), make_member(project, "owner", "owner")
        add_rows(project=project, rows=rows(range(size), **{"label:rater": "A", "label:other": "A"}))
        add_rows(project=project, rows=rows([-1]))
        assert member.annotator.labels.count() == size
        saves.append(steps_of(label_next, member=member, value="A"))
        pages.append(steps_of(client_of(owner).get, path=f"/p/{project.slug}/items/"))
    assert saves[1] < 2 * saves[0]
    # The page counts the items, at some thirty steps each.
    assert pages[1] - pages[0] < 1350


def test_an_import_whose_rows_are_labelled_in_many_ways_costs_in_proportion_to_them(db):
    steps = []
    for size in (100, 500):
        labelled = [
            row | {f"label:rater-{bit}": "AB"[number // 2 >> bit & 1] for bit in range(8)}
            for number, row in enumerate(rows(range(size)))
        ]
        steps.append(steps_of(add_rows, project=make_project(f"of-{size}"), rows=labelled))
    assert steps[1] < 6 * steps[0]


@pytest.mark.parametrize("more", [{}, {"gold": "A"}, {"annotator": "rater", "label": "A"}])
def test_a_slice_of_an_import_costs_about_the_same_with_ten_times_the_rows_to_come(db, monkeypatch, more):
    monkeypatch.setattr(publishing, "FIRST_SLICE", 20)
    monkeypatch.setattr(imports, "finish", lambda record: None)
    steps = []
    for size in (300, 3000):
        project = make_project(f"of-{size}")
        add_rows(project=project, rows=rows(range(size), **more))
        record = project.imports.get()
        place = publishing.PublishingProgress(**record.publishing)
        steps.append(steps_of(lambda given=(record, project, place, 20): publishing._Slice(*given).publish()))
        assert 40 <= project.items.count() < 50
    assert steps[1] < 1.5 * steps[0]


@pytest.mark.usefixtures("db")
class TestLists:
    """Each list is opened by an owner who labels, in two projects that differ only in their untouched items."""

    SIZES = (200, 2200)

    @pytest.fixture(scope="class")
    @classmethod
    def owners(cls, class_db):
        owners = []
        for size in cls.SIZES:
            project = make_project(f"of-{size}")
            add_rows(project=project, rows=rows(range(size)))
            add_rows(project=project, rows=rows(range(-90, 0), **{"label:rater": "A", "label:other": "A"}))
            add_rows(project=project, rows=rows(range(-99, -90), **{"label:rater": "A", "label:other": "tie"}))
            with pytest.MonkeyPatch.context() as patch:
                for name, value in {"MIN_ITEMS": 1, "MIN_TAIL": 1, "BLOCK_CHARACTERS": 500}.items():
                    patch.setattr(text_index, name, value)
                build_index(project.pk)
            owners.append(make_member(project, "owner", "owner"))
        return owners

    @pytest.mark.parametrize(
        "query",
        [
            *("gold=A", "source=any", "state=agreed", "state=unresolved", "state=conflict", "state=excluded"),
            *("state=waiting", "source=none", "sort=labels", "annotator=rater", "label=tie", "compared=1"),
            "annotator=rater&label=A&other=other&other_label=tie",
            *("q=zebra", "q=Q-95", "q=ripe -9&gold=A", "q=été"),
        ],
    )
    def test_a_list_does_not_read_untouched_items(self, owners, monkeypatch, query):
        monkeypatch.setattr(item_list, "MAX_COUNTED", 60)
        asked = dict(parse_qsl(query))
        small, large = (
            steps_of(item_list.listing, member=owner, dimension=owner.project.dimension, query=asked)
            for owner in owners
        )
        # Even a scan of the project's index takes three steps for each item.
        assert 100 * (large - small) < 2 * (self.SIZES[1] - self.SIZES[0])

    @pytest.mark.parametrize("sort", ["labels", "longest"])
    def test_a_long_list_has_the_order_of_a_short_one(self, owners, monkeypatch, sort):
        owner = owners[0]
        reveal(member=owner, items=owner.project.items.all())

        def pages():
            forwards = [item_list.listing(owner, owner.project.dimension, {"sort": sort})]
            while after := forwards[-1].after:
                forwards.append(item_list.listing(owner, owner.project.dimension, {"sort": sort, "after": str(after)}))
            backwards = [
                item_list.listing(owner, owner.project.dimension, {"sort": sort, "before": str(page.before)})
                for page in forwards[1:]
            ]
            return [page.item_ids for page in forwards + backwards]

        sorted_whole = pages()
        monkeypatch.setattr(item_list, "MAX_COUNTED", 60)
        assert pages() == sorted_whole
        assert len(sorted_whole) == 11

    def test_the_api_counts_every_concealed_item(self, owners):
        pages = [
            Client().get(f"/api/v1/projects/{owner.project.slug}/items/", headers=bearer(owner)).json()
            for owner in owners
        ]
        assert [page["concealed"] for page in pages] == [209, 2209]

    def test_the_api_counts_untouched_items_without_testing_each(self, owners):
        small, large = (
            steps_of(Client().get, path=f"/api/v1/projects/{owner.project.slug}/items/", headers=bearer(owner))
            for owner in owners
        )
        # Counting them in the project's index takes a few steps for each, and testing one takes dozens.
        assert 100 * (large - small) < 10 * (self.SIZES[1] - self.SIZES[0])


def bearer(member):
    return {"Authorization": f"Bearer {issue_token(user=member.user)}"}
