"""What the first report on another tool's evaluator says."""

import csv
import json
import re
import shlex

import pytest

from tests.judging.connections import reading
from tests.judging.recorded.test_scores_in_files import FILES, trace, truth
from tests.refusals import cause_in

pytestmark = pytest.mark.django_db


@pytest.fixture
def import_rows(cli, tmp_path):
    def run(rows, *flags):
        (path := tmp_path / "traces.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return cli("import", "shop", path, *flags)

    return run


def test_with_no_blind_label_it_still_opens_on_a_figure_and_marks_it(import_rows, cli):
    rows = [trace(n, ("checker", truth(n) if n else "PASS"), ("ok", truth(n), "ann")) for n in range(20)]
    (recall,) = (line for line in import_rows(rows).stdout.splitlines() if "not blind" in line and "%" in line)
    assert recall.split()[:3] == ["FAILs", "caught", "80%"]
    cli("gate", "shop", "--judge", "checker", code=3)


def hallucination_check(number):
    """Its 1 is bad."""
    word, score = {"PASS": ("factual", 0), "FAIL": ("hallucinated", 1)}[truth(number)]
    span = {"context.trace_id": f"t{number}", "context.span_id": f"s{number}", "span_kind": "LLM"}
    span |= {"attributes.input.value": f"Shelf {number}?", "attributes.output.value": "Kettles."}
    return [
        span | {"annotation_name": "ok", "annotator_kind": "HUMAN", "result.label": truth(number)},
        span | {"annotation_name": "made up", "annotator_kind": "LLM", "result.label": word, "result.score": score},
    ]


def test_the_warnings_about_a_reversed_evaluator_give_the_command_that_turns_it(import_rows, cli):
    rows = [row for number in range(8) for row in hallucination_check(number)]
    meanings = ("--value", "factual=PASS", "--value", "hallucinated=FAIL")
    turning = re.compile(r"`adjudica (judge threshold [^`]+)`")
    (command,) = turning.findall(import_rows(rows).stderr)
    assert turning.findall(import_rows(rows, *meanings).stderr) == [command]
    assert reading.report("shop", "made up")["kappa"]["value"] < 0
    cli(*shlex.split(command))
    assert reading.report("shop", "made up")["kappa"]["value"] == 1
    assert not turning.findall(import_rows(rows, *meanings).stderr)


def test_phoenixs_frames_are_read_with_their_index_and_annotations_alone_are_refused(cli, tmp_path):
    with (FILES / "scores" / "phoenix-frame.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    index, annotations = header.index("context.span_id"), header.index("id")
    for name, first, cells in (("joined", header[index], slice(None)), ("alone", "span_id", slice(annotations, None))):
        with (tmp_path / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([[first, *header[cells]], *([row[index], *row[cells]] for row in rows)])
    outcome = json.loads(cli("import", "shop", tmp_path / "joined.csv", "--json").stdout)
    assert (outcome["added"], outcome["labels"], list(outcome["judges"])) == (2, 2, ["correct"])
    assert cause_in(cli("import", "shop", tmp_path / "alone.csv", code=2).stderr) == "annotations_alone"
