"""The benchmark that times everything has a way to use each route, operation and command, or a reason not to."""

import pytest

from adjudica import cli
from benchmarks.sweep import subjects
from benchmarks.sweep.records import WORD, Records
from tests.adjudica.routes import served


def test_every_route_and_command_is_timed_or_has_its_reason():
    timed = subjects.all_subjects()
    excused = {name for _, name in subjects.UNTIMED}
    unreached = set(served()) - {subject.path for subject in timed} - excused
    assert not unreached
    assert {subject.name.split()[0] for subject in timed if subject.kind == "command"} | {
        name.split()[0] for kind, name in subjects.UNTIMED if kind == "command"
    } == set(cli.COMMANDS)
    assert len({subject.title for subject in timed}) == len(timed)


def test_every_word_in_braces_names_a_record():
    words = {
        subject.use.names.get(word, word)
        for subject in subjects.all_subjects()
        for word in WORD.findall(f"{subject.path} {subject.use.query} {subject.use.data}")
    }
    assert words - set(dir(Records)) == {"folder", "model_url"}


@pytest.mark.parametrize(("table", "name"), [(subjects.COMMANDS, "gold diff"), (subjects.OPERATIONS, "add_items")])
def test_one_that_is_left_out_is_named(monkeypatch, table, name):
    monkeypatch.delitem(table, name)
    with pytest.raises(LookupError, match=name):
        subjects.all_subjects()
