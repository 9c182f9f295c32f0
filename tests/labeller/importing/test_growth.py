"""An import's work grows with its file, and not with the file times the project."""

import pytest
from django.db import connection

from labeller.importing.imports import add_rows
from tests.builders import make_project


def rows(numbers, **more):
    return [{"question": f"Q{n}", "answer_a": f"ripe {n}", "answer_b": "sour", **more} for n in numbers]


def steps_of(project, added):
    """SQLite counts them, in hundreds, so the figure is the same on any machine."""
    steps = []
    connection.connection.set_progress_handler(lambda: steps.append(1), 100)
    try:
        add_rows(project=project, rows=added)
    finally:
        connection.connection.set_progress_handler(None, 0)
    return len(steps)


@pytest.mark.sqlite
@pytest.mark.parametrize("more", [{}, {"gold": "A"}, {"annotator": "rater", "label": "A"}])
def test_new_and_known_rows_cost_about_the_same_in_a_project_ten_times_the_size(db, more):
    steps = []
    for size in (150, 1500):
        project = make_project(f"of-{size}")
        add_rows(project=project, rows=rows(range(size), **more and {"annotator": "other", "label": "B"}))
        steps.append(steps_of(project, rows(range(-200, 100), **more)))
    assert steps[1] < 2 * steps[0]
