"""Times the items and agreement pages on a large project, made by SQL in a scratch SQLite database.

    python -m benchmarks.items [ITEMS] [LABELLED]

The rows are light: about 100 characters of text each. The first LABELLED items have two labels, one in ten of them
in conflict. Pages are asked for by an owner who also labels, so every other item is concealed: the slow case.
Times are processor time, which other work on the machine disturbs less than the clock.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {items})"
FILL = [
    """INSERT INTO labeller_content (id, question, context, answer_a, answer_b) {numbers}
       SELECT i, 'What does line ' || i || ' of the script do?', '', 'It reads the file ' || i, 'It writes the log'
       FROM n""",
    """INSERT INTO labeller_item (id, project_id, content_id, position, gold, gold_source, state, label_count, offered,
           holders, round_id, length_a, length_b, split, redacted, key, digest, "group", model_a, model_b, defect, meta)
       {numbers} SELECT i, 1, i, abs(random()) / 32768,
           iif(i <= {labelled} AND i % 10, iif(i % 3, 'A', 'B'), ''), iif(i <= {labelled} AND i % 10, 'unanimous', ''),
           iif(i > {labelled}, 'waiting', iif(i % 10, 'agreed', 'conflict')), iif(i > {labelled}, 0, 2),
           i > {labelled}, iif(i > {labelled}, '', ',2,3,'), iif(i > {labelled}, NULL, 1), 20 + i % 97, 17, '', 0,
           'row-' || i, hex(randomblob(16)), 'group-' || (i / 4), 'model-' || (i % 5), 'base',
           iif(i % 50000, '', 'rude'), json_object('topic', 'topic-' || (i % 7), 'trace', 'trace-' || i) FROM n""",
    """INSERT INTO labeller_label (item_id, annotator_id, round_id, value, "order", blind, created_at, failed_criteria,
           note)
       SELECT item.id, who.id, 1, iif(item.id % 10 = 0 AND who.id = 3, 'tie', iif(item.id % 3, 'A', 'B')), '', 1,
           datetime(), '[]', ''
       FROM labeller_item item CROSS JOIN labeller_annotator who WHERE item.label_count AND who.id > 1""",
    """INSERT INTO labeller_case (project_id, item_id, round_id, reason, state, position, revealed, created_at)
       SELECT 1, id, 2, 'conflict', 'open', position, 0, datetime() FROM labeller_item WHERE state = 'conflict'""",
]
PAGES = [
    "items/",
    "items/?after={deep}",
    "items/?sort=newest",
    "items/?sort=id",
    "items/?sort=labels",
    "items/?sort=longest",
    "items/?id=row-{deep}",
    "items/?gold=A",
    "items/?gold=tie",
    "items/?state=waiting",
    "items/?state=unresolved",
    "items/?defect=rude",
    "items/?model=model-1",
    "items/?column=topic&value=topic-1",
    "items/?column=trace&value=trace-{deep}",
    "items/?annotator=one&label=A&other=two&other_label=tie",
    "items/?compared=1",
    "items/?q=script",
    "items/?q=line+{deep}+of",
    "items/7/",
    "agreement/",
    "agreement/people/",
    "agreement/breakdown/",
]


def best_of_three(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(3))


def measure(items: int, labelled: int) -> None:
    from django.db import connection, transaction

    from tests.builders import client_of, make_member, make_project

    project = make_project()
    client = client_of(make_member(project, "owner", "owner"))
    for name in ("one", "two"):
        project.annotators.create(name=name)
    with transaction.atomic(), connection.cursor() as cursor:
        for sql in FILL:
            cursor.execute(sql.format(numbers=NUMBERS.format(items=items), labelled=labelled))

    def get(page: str) -> None:
        response = client.get(f"/p/{project.slug}/{page}", headers={"host": "localhost"})
        assert response.status_code == 200, (page, response.status_code)

    def read_labels() -> None:
        connection.cursor().execute(
            'SELECT item_id, annotator_id, value, "group" FROM labeller_label JOIN labeller_item i ON i.id = item_id'
        ).fetchall()

    for page in (page.format(deep=items * 9 // 10) for page in PAGES):
        print(f"{best_of_three(partial(get, page)) * 1000:7.0f} ms  {page}", flush=True)
    print(f"{best_of_three(read_labels) * 1000:7.0f} ms  a bare SQL read of the labels")


def main(items: int = 1_000_000, labelled: int = 100_000) -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(ADJUDICA_HOME=home, ADJUDICA_DATABASE_URL="")
        from adjudica.startup import open_site

        open_site()
        measure(items, labelled)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
