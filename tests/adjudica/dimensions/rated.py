"""A project that asks two things about each item: `correct`, and `tone` on five points."""

import json
from dataclasses import replace

from labeller.importing.imports import add_rows
from labeller.models import Project
from labeller.projects.dimensions import add_dimension, plan_dimension
from labeller.projects.rubrics import RubricText
from labeller.scale import Scale
from tests.adjudica.api.clients import Api
from tests.builders import make_member, make_project

POINTS = ["1", "2", "3", "4", "5"]


def ask_also(project, name, labels=(), *, optional=False, **rule):
    scale = replace(Scale.declare(project.kind, labels, ordinal=labels == POINTS), optional=optional)
    return add_dimension(project=project, plan=plan_dimension(name, scale, RubricText(f"Is it {name}?"), **rule))


def rated_project(rows=(), kind="single", **rules):
    """On pairs both take A, B or tie. A row is added to a numbered item."""
    project = make_project(kind=kind, **rules)
    ask_also(project, "correct")
    ask_also(project, "tone", POINTS if kind == "single" else (), optional=True)
    if rows:
        add_rows(project=project, rows=[item(number, kind) | row for number, row in enumerate(rows)], name="rows")
    return Project.objects.get(pk=project.pk)


def item(number, kind="single"):
    answers = {"answer": f"Reply {number}"} if kind == "single" else {"answer_a": "Ripe", "answer_b": "Sour"}
    return {"id": f"item-{number}", "question": f"Question {number}?", **answers}


def person(project, name, role="annotator"):
    return Api(make_member(project, name, role))


def rate(api, assignment, status=200, **values):
    return api.post(f"/assignments/{assignment['assignment']}/label/", {"values": values}, status)


def asked(assignment):
    return [one["name"] for one in assignment["dimensions"]]


def printed(cli, command, code=0):
    return json.loads(cli(*command.split(), "--json", code=code).stdout)


def exported(cli, what, *flags, project="answers"):
    return [json.loads(line) for line in cli("export", project, what, *flags).stdout.splitlines()]


def gold_of(cli, project="answers"):
    return {(row["id"], row["dimension"]): row["gold"] for row in exported(cli, "gold", project=project)}
