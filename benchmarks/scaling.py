"""How work grows with people, marks and calls: `python -m benchmarks.scaling [NAMES]`.

The names are people, weights, questions, checklists, marks and traces.
The smaller and the larger case take turns inside one process, and each is given its least processor time.
"""

import json
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

TURNS = 3
LABELS, MARKED_ITEMS, SENTENCES = 6000, 100, 30
TYPES = ["invented", "rude", "late"]
WORDS = "The parcel left the depot on Monday and should arrive within three days."


def seconds_of(work: Callable[[], object]) -> float:
    began = time.thread_time()
    work()
    return time.thread_time() - began


def compare(title: str, cases: list[Callable[[], float]], sizes: list[int]) -> None:
    small, large = map(min, zip(*([case() for case in cases] for _ in range(TURNS)), strict=True))
    print(f"| {title} | {small:.2f} s | {large:.2f} s | {large / small:.1f} | {sizes[1] / sizes[0]:.1f} |", flush=True)


def plain_row(number: int) -> dict[str, Any]:
    return {"question": f"Question {number}?", "answer": " ".join([WORDS] * SENTENCES)}


def with_labels(rows: list[dict[str, Any]], people: int, overlap: int) -> list[dict[str, Any]]:
    """Each question is labelled by `overlap` of the people, drawn at random, who are right 85% of the time."""
    draw, labelled, question, chosen = random.Random(0), [], None, []
    for number, row in enumerate(rows):
        if row["question"] != question:
            question, chosen = row["question"], draw.sample(range(people), overlap)
        labels: dict[str, Any] = {f"label:p{person}": "" for person in range(people)}
        for person in chosen:
            if "checklist" in row:
                answers = [(number >> place) + (draw.random() < 0.15) for place in range(len(row["checklist"]))]
                labels[f"label:p{person}"] = [bool(answer % 2) for answer in answers]
            else:
                labels[f"label:p{person}"] = ("PASS", "FAIL")[(number + (draw.random() < 0.15)) % 2]
        labelled.append(row | labels)
    return labelled


def project_of(name: str, rows: list[dict[str, Any]]) -> Any:
    from labeller.importing.imports import add_rows
    from tests.builders import make_project

    project = make_project(name, "single", () if "checklist" in rows[0] else ("PASS", "FAIL"))
    add_rows(project=project, rows=rows, ask=True)
    return type(project).objects.get(pk=project.pk)


def labelled_project(name: str, people: int, items: int, overlap: int) -> Any:
    return project_of(name, with_labels(list(map(plain_row, range(items))), people, overlap))


def agreement_as_json(project: Any) -> str:
    from labeller.agreement.report import agreement_report

    return json.dumps(agreement_report(project.dimension).as_json(), indent=2)


def compare_agreement(remark: str, project_for: Callable[[int], Any]) -> None:
    cases = [partial(seconds_of, partial(agreement_as_json, project_for(count))) for count in (4, 88)]
    compare(f"Agreement as JSON{remark}, 4 and 88 people", cases, [LABELS, LABELS])


def people() -> None:
    compare_agreement("", lambda count: labelled_project(f"people-{count}", count, LABELS // 3, 3))


def questions() -> None:
    rows = [plain_row(number // 2) | {"answer": f"{number}: {WORDS}"} for number in range(LABELS // 3)]
    compare_agreement(
        ", two answers to each question", lambda count: project_of(f"questions-{count}", with_labels(rows, count, 3))
    )


def checklists() -> None:
    """Four criteria are the same on every item, and four are its own."""
    rows = [
        plain_row(number) | {"checklist": [f"Criterion {place} of {number * (place % 2)}" for place in range(8)]}
        for number in range(LABELS // 3)
    ]
    compare_agreement(" on checklists", lambda count: project_of(f"checklists-{count}", with_labels(rows, count, 3)))


def sampled_project(count: int) -> Any:
    """A third of its items are drawn by verdict, of which one in ten is a failure, and then labelled."""
    import numpy as np

    from judging.scoring.pool import choose_pool
    from judging.scoring.samples import draw_sample
    from labeller.agreement.ratings import people_of
    from labeller.importing.imports import add_rows
    from metrics.sampling.design import is_weighted

    rows = [plain_row(number) | {"id": str(number)} for number in range(LABELS)]
    project, verdicts = project_of(f"sampled-{count}", rows), (np.arange(LABELS) % 10 == 0).astype(np.int64)
    sample = draw_sample(pool=choose_pool(project.dimension, "all"), size=LABELS // 3, verdicts=verdicts, seed=0)
    keys = project.items.filter(pk__in=sample.item_ids).order_by("pk").values_list("key", flat=True)
    add_rows(project=project, rows=with_labels([rows[int(key)] for key in keys], count, 3))
    project = type(project).objects.get(pk=project.pk)
    if not is_weighted(people_of(project.dimension).ratings.group):
        raise RuntimeError("The labels have no weights")
    return project


def weighted_ratings(people: int) -> Any:
    """As many labels as above, on items of two strata, one of which was sampled three times as densely."""
    import numpy as np

    from metrics.codes import CodedScale
    from metrics.people.ratings import Ratings
    from metrics.sampling.design import stratified

    draw, items = np.random.default_rng(0), LABELS // 3
    item = np.repeat(np.arange(items), 3)
    annotator = np.concatenate([draw.choice(people, 3, replace=False) for _ in range(items)])
    codes, stratum = (item + (draw.random(LABELS) < 0.15)) % 2, item // (items // 2)
    design = stratified(item, stratum + 1, 0.5 + stratum, items * (1 + 2 * stratum), items // 2)
    return Ratings.from_labels(item, annotator, codes, CodedScale(2, False), groups=design)


def weights() -> None:
    from metrics.people.raters import pair_agreements

    cases = [partial(seconds_of, partial(pair_agreements, weighted_ratings(count))) for count in (4, 88)]
    compare("Each pair's figures on a weighted sample, 4 and 88 people", cases, [LABELS, LABELS])
    compare_agreement(" on a weighted sample", sampled_project)


def marked_project(count: int) -> Any:
    """Everyone labels every item, and marks three places in it, each with a type."""
    from labeller.models import Label
    from labeller.models.projects import Dimension

    project, draw = labelled_project(f"marks-{count}", count, MARKED_ITEMS, count), random.Random(0)
    Dimension.objects.filter(project=project).update(mark_types=TYPES)
    labels = list(Label.objects.filter(dimension=project.dimension))
    for label in labels:
        starts = sorted(draw.sample(range(len(WORDS) * (SENTENCES - 1)), 3))
        label.marks = [{"field": "answer", "start": at, "end": at + 40, "type": draw.choice(TYPES)} for at in starts]
    Label.objects.bulk_update(labels, ["marks"], batch_size=500)
    return type(project).objects.get(pk=project.pk)


def marks() -> None:
    from labeller.agreement.marks import people_on_where

    projects = [marked_project(count) for count in (9, 90)]
    if not all(people_on_where(project.dimension).by_type[TYPES[0]].defined for project in projects):
        raise RuntimeError("The marks were not compared")
    for title, work in (
        ("Agreement on marks", lambda project: people_on_where(project.dimension)),
        ("The whole report with marks, as JSON", agreement_as_json),
    ):
        cases = [partial(seconds_of, partial(work, project)) for project in projects]
        compare(f"{title}, 9 and 90 people", cases, [9, 90])


def agent_spans(calls: int, remembered: int) -> Iterator[dict[str, str]]:
    """A model calls a tool at every turn but the last, and is sent the last `remembered` messages again."""
    question = {"role": "user", "parts": [{"type": "text", "content": "Where are my parcels?"}]}
    history: list[dict[str, Any]] = []
    for number in range(calls):
        arguments, result = {"parcel": number}, f"Parcel {number}: {WORDS}"
        call = {"type": "tool_call", "id": f"c{number}", "name": "track", "arguments": arguments}
        is_last = number == calls - 1
        reply = {"role": "assistant", "parts": [{"type": "text", "content": WORDS} if is_last else call]}
        yield {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": json.dumps([question, *history[max(0, len(history) - remembered) :]]),
            "gen_ai.output.messages": json.dumps([reply]),
        }
        if is_last:
            return
        yield {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "track",
            "gen_ai.tool.call.arguments": json.dumps(arguments),
            "gen_ai.tool.call.result": result,
        }
        response = {"type": "tool_call_response", "id": f"c{number}", "response": result}
        history += [reply, {"role": "tool", "parts": [response]}]


def trace_request(calls: int, remembered: int) -> Any:
    from judging.production.otlp import REQUESTS

    request = REQUESTS["traces"]()
    spans = request.resource_spans.add().scope_spans.add().spans
    for number, attributes in enumerate(agent_spans(calls, remembered), 1):
        span = spans.add(trace_id=b"t" * 16, span_id=number.to_bytes(8), start_time_unix_nano=number)
        for key, value in attributes.items():
            span.attributes.add(key=key).value.string_value = value
    return request


def seconds_to_take(request: Any) -> float:
    from judging.production.inbox import receive
    from judging.production.otlp import records_in
    from judging.production.taking import take_traces
    from tests.builders import make_project

    project = make_project(f"traces-{time.time_ns()}", "single", ("PASS", "FAIL"))
    receive(project, list(filter(None, records_in("traces", request))))
    seconds = seconds_of(partial(take_traces, project=project, settle=0))
    if project.items.count() != 1:
        raise RuntimeError("The trace made no item")
    return seconds


def traces() -> None:
    for title, counts, remembered in (
        ("no history", (300, 1000), 0),
        ("the last four messages", (300, 1000), 4),
        ("the whole history", (30, 100), sys.maxsize),
    ):
        requests = [trace_request(calls, remembered) for calls in counts]
        cases = [partial(seconds_to_take, request) for request in requests]
        title = f"Taking a trace of {counts[0]:,} and {counts[1]:,} calls, each sent {title}"
        compare(title, cases, [request.ByteSize() for request in requests])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="adjudica-scaling-") as home:
        os.environ |= {"ADJUDICA_HOME": home, "ADJUDICA_DATABASE_URL": "", "ADJUDICA_BROKER_URL": ""}
        from adjudica.runtime.startup import open_site

        open_site()
        print("| Work | Smaller | Larger | Ratio of times | Ratio of sizes |\n|---|---|---|---|---|")
        for measure in (people, weights, questions, checklists, marks, traces):
            if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
                measure()
