"""The text index changes how much a search reads, and never what it finds."""

import re
import sys
from collections import defaultdict

import pytest

from adjudica.pages.item_list import listing
from adjudica.workflows import filtered_items, indexing, periodic
from adjudica.workflows.erasure import redact_item
from adjudica.workflows.experiments import delete_experiment
from adjudica.workflows.item_filters import choose_items, queue_items
from labeller.db import bulk, text_index
from labeller.db.searching import containing
from labeller.db.signatures import folded
from labeller.importing.imports import add_rows
from labeller.importing.mapping.options import Options
from labeller.importing.undoing import undo
from labeller.items.exposure import reveal
from labeller.models import Hold, Import, Item, TextPage, TextSegment
from labeller.projects.removal import remove_project
from tests.builders import make_member, make_project

pytestmark = pytest.mark.database

ODD = [
    "Été à Nîmes",
    "ΟΔΟΣ οδός",
    "İstanbul ırmak",
    "Straße",
    "東京タワー",
    "Привет",
    "50%_off",
    "nul\x00here",
    "🙂",
    "ſ",
]
SEARCHES = [
    *("ripe", "RIPE 7", "e", "zebra", "z", "Question 41?", "item-1", "ITEM-59", "item", "\x00", "%_", "fdd0"),
    *(
        "éTÉ",
        "É",
        "οδοσ",
        "ΟΔΌΣ",
        "istanbul",
        "İSTANBUL",
        "IRMAK",
        "ırmak",
        "STRASSE",
        "STRAẞE",
        "京",
        "東京タ",
        "пРИВ",
        "🙂",
    ),
    "a long phrase that is in one answer, and has more runs than a search goes by",
]


def rows(numbers, **more):
    return [{"id": f"item-{n}", "question": f"Question {n}?", "answer": f"ripe {n}", **more} for n in numbers]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    for name, value in {"MIN_ITEMS": 30, "MIN_TAIL": 5, "BLOCK_CHARACTERS": 80, "SEGMENT_BLOCKS": 11}.items():
        monkeypatch.setattr(text_index, name, value)


@pytest.fixture
def project(db):
    project = make_project(kind="single")
    add_rows(project=project, rows=rows(range(60)))
    add_rows(project=make_project("other", kind="single"), rows=rows(range(5)))
    texts = [*ODD, f"This is {SEARCHES[-1]}."]
    add_rows(project=project, rows=[{"id": f"odd-{n}", "question": "?", "answer": odd} for n, odd in enumerate(texts)])
    return project


def keys(project, search):
    return sorted(choose_items(project.dimension, {"q": search}).items.values_list("key", flat=True))


def candidates(project, search):
    return project.items.filter(text_index.candidates_for(project, search).in_id_or_text).count()


def assert_finds_what_a_scan_does(project):
    for search in SEARCHES:
        scanned = project.items.filter(containing(search, "key", *text_index.TEXTS))
        assert keys(project, search) == sorted(scanned.values_list("key", flat=True)), search


def test_letters_that_match_each_other_fold_alike():
    letters = [chr(point) for point in range(sys.maxunicode + 1) if chr(point) != chr(point).swapcase()]
    for letter in letters:
        assert folded(letter) == folded(letter.upper()) == folded(letter.lower()), letter
    alphabet, by_fold = "".join(letters), defaultdict(set)
    for letter in letters:
        by_fold[folded(letter)].add(letter)
    for letter in letters:
        assert set(re.findall(letter, alphabet, re.IGNORECASE)) <= by_fold[folded(letter)], letter


@pytest.mark.parametrize(("named", "mask_bytes"), [(20_000, 1), (0, 1000), (0, 9)])
def test_a_search_finds_the_same_while_the_index_is_built_and_after(project, monkeypatch, named, mask_bytes):
    monkeypatch.setattr(text_index, "MAX_NAMED", named)
    monkeypatch.setattr(text_index, "MASK_BYTES", mask_bytes)
    assert text_index.add_segment(project)
    assert_finds_what_a_scan_does(project)
    periodic.carry_out(Hold.Kind.TEXT_INDEX, project.pk)
    assert indexing.unindexed_projects() == []
    assert_finds_what_a_scan_does(project)
    assert (keys(project, "東京タ"), keys(project, "ITEM-59"), candidates(project, "zebra")) == (
        ["odd-4"],
        ["item-59"],
        0,
    )
    assert candidates(project, "Question 41?") < 20


def test_only_a_big_project_gets_an_index_and_only_once_imports_are_done(project):
    assert indexing.unindexed_projects() == [project.pk]
    project.imports.update(state=Import.State.SETTLING)
    indexing.build_index(project.pk)
    assert (indexing.unindexed_projects(), TextSegment.objects.count()) == ([], 0)


def test_new_items_are_found_before_they_are_indexed(project):
    indexing.build_index(project.pk)
    add_rows(project=project, rows=rows([70], answer="zebra"))
    assert (keys(project, "zebra"), indexing.unindexed_projects()) == (["item-70"], [])


def test_items_are_found_whose_keys_were_reserved_before_those_in_the_index(project, monkeypatch):
    early = bulk.reserve_ids(Item, 1)
    add_rows(project=project, rows=rows(range(70, 80)))
    indexing.build_index(project.pk)
    reserve = bulk.reserve_ids
    monkeypatch.setattr(bulk, "reserve_ids", lambda model, count: early if model is Item else reserve(model, count))
    add_rows(project=project, rows=rows([99], answer="zebra"))
    assert project.items.get(key="item-99").pk == early[0]
    assert keys(project, "zebra") == ["item-99"]


def test_a_redaction_leaves_no_hash_of_the_text_even_when_it_comes_during_the_build(project):
    indexing.build_index(project.pk)
    assert candidates(project, "東京タワー")
    redact_item(item=project.items.get(key="odd-4"), by="owner")
    greeting = project.items.get(key="odd-5")

    def redact_once_it_is_read():
        blocks_read.append(1)
        if len(blocks_read) == last_block:
            redact_item(item=greeting, by="owner")
        return True

    blocks_read = []
    last_block = len(list(text_index._blocks(project.items.all(), *text_index.next_gap(project))))
    assert not text_index.add_segment(project, go_on=redact_once_it_is_read)
    indexing.build_index(project.pk)
    assert (candidates(project, "東京タワー"), candidates(project, "Привет")) == (0, 0)
    assert_finds_what_a_scan_does(project)


def test_an_import_that_is_undone_and_a_project_that_is_removed_leave_no_hashes(project):
    indexing.build_index(project.pk)
    odd_ones = project.items.get(key="odd-0").pk
    undo(record=project.imports.latest("pk"), by="owner")
    assert not project.text_segments.filter(last__gte=odd_ones).exists()
    assert project.text_segments.exists()
    assert_finds_what_a_scan_does(project)
    remove_project(project)
    assert not TextPage.objects.exists()


def test_an_answer_that_outlives_its_experiment_is_found_by_its_new_id(project):
    add_rows(project=project, rows=rows(range(100, 110)), options=Options(experiment="v2"))
    indexing.build_index(project.pk)
    reveal(member=make_member(project, "owner", "owner"), items=project.items.all())
    before = set(project.items.values_list("key", flat=True))
    delete_experiment(experiment=project.every_experiment.get(), by="owner")
    renamed = set(project.items.values_list("key", flat=True)) - before
    assert renamed
    assert all(keys(project, key) == [key] for key in renamed)


@pytest.mark.parametrize("few", [2000, 3])
def test_a_list_and_its_actions_take_every_match(project, monkeypatch, few):
    monkeypatch.setattr(filtered_items, "FEW_FOUND", few)
    indexing.build_index(project.pk)
    owner = make_member(project, "owner", "owner")
    by_text, by_id = (listing(owner, project.dimension, {"q": search}) for search in ("ripe", "item-1"))
    assert (len(by_text.listed.item_ids), by_text.withheld.item_ids) == (60, [])
    assert (by_id.listed.item_ids, len(by_id.withheld.item_ids)) == ([], 11)
    assert queue_items(member=owner, dimension=project.dimension, query={"q": "ripe"}) == 60
