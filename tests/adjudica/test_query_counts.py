"""Every page makes as many queries for a big project as for a small one."""

from collections import Counter
from contextlib import contextmanager, nullcontext

import pytest
from django.db import connection, transaction
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from judging.review.rounds import open_review
from labeller.accounts.tokens import issue_token
from labeller.gold.versions import name_version
from labeller.importing.imports import add_rows
from labeller.queues.adjudication import rule
from labeller.queues.assignment import next_item
from labeller.queues.review_queue import next_case
from tests.adjudica.routes import ADMINISTRATOR, OWNER, ROUTES
from tests.adjudica.scene import LABELS, Scene, judge_says, request, row
from tests.builders import answer, client_of, label_next, make_item, make_member, make_project
from tests.judged import model_judge, run_judge
from tests.model_server import ModelServer, prefers

pytestmark = pytest.mark.django_db(transaction=True)
# A summary has a report for each judge, and a comparison, which the overview's figures hold, reads each review round.
EACH_JUDGE = {
    f"{start}{page}/" for start in ("p/{slug}/judges/", "api/v1/projects/{slug}/") for page in ("compare", "summary")
} | {"p/{slug}/glance/", "p/{slug}/glance/brief/"}


def grow(scene, step, judge):
    """Add some of everything, and point the scene at the new run and review round."""
    project, owner = scene.project, scene.members[OWNER]
    rows = [
        {name.replace("person", f"person-{step}"): value for name, value in row(number).items()}
        | {"id": f"more-{step}-{copy}-{number}", "group": f"{step}-{copy}", "context": f"{step} {copy}"}
        | {"model_a": f"model-{step}", "defect": f"defect-{step}"}
        for copy in range(3)
        for number in LABELS
    ]
    add_rows(project=project, rows=rows, name=f"more-{step}.csv")
    # The queues' order is fixed, since it decides whether a report has corrections to read.
    project.items.update(position=F("pk"))
    colleague = make_member(project, f"colleague-{step}", "adjudicator")
    for member in (colleague, owner, make_member(project, f"annotator-{step}")):
        label_next(member, "A", note="Riper.")
    scene.version, scene.run = judge, run_judge(judge)
    scene.review = open_review(run=scene.run, audit=1)
    project.cases.update(position=F("item"))
    project.cases.filter(reason="judge").update(position=-F("item"))
    for _ in range(3):
        assignment = next_case(member=colleague)
        answer(colleague, assignment, "tie")
        rule(member=colleague, case_id=assignment.case_id, outcome="corrected", value="tie", cause=f"cause-{step}")
    name_version(dimension=project.dimension, name=f"name-{step}", by=owner.annotator)
    make_member(make_project(f"project-{step}"), owner.user.username, "owner")
    issue_token(user=owner.user)
    # Otherwise the first route to be asked would be the one that hands the owner an item.
    next_item(member=owner)


@contextmanager
def half_labelled_item_next(project):
    """Reserving an item reads its labels and its cases only if it has any, so each count is made on the same kind."""
    with transaction.atomic():
        project.items.filter(cases__isnull=False).update(offered=False)
        make_item(project, labels={"early": "A"})
        yield
        transaction.set_rollback(True)


def queries_of(scene, routes):
    clients, found = {person: scene.client(person) for person in (OWNER, ADMINISTRATOR)}, {}
    for route in routes:
        person = ADMINISTRATOR if ROUTES[route] == ADMINISTRATOR else OWNER
        url, made = scene.url(route, person), Counter()

        def count(execute, sql, *rest, made=made):
            made[sql.partition(" FROM ")[2][:120] or sql[:60]] += 1
            return execute(sql, *rest)

        arranged = half_labelled_item_next(scene.project) if route == "p/{slug}/label/" else nullcontext()
        with arranged, connection.execute_wrapper(count):
            response, _ = request(clients[person], "get", url)
        if response.status_code == 200:
            found[route] = made
    return found


def grown(before, after):
    more = {route: made - before[route] for route, made in after.items() if made.total() > before[route].total()}
    return "\n".join(f"{route} also asks {dict(extra)}" for route, extra in more.items())


def test_no_page_makes_more_queries_as_the_project_grows():
    scene = Scene()
    with ModelServer(judge_says) as server:
        # Some queries are made only once there is something to find, such as a second judge or work under way.
        judge = model_judge(scene.project, server, "second")
        grow(scene, 0, judge)
        grow(scene, 1, judge)
        before = queries_of(scene, ROUTES)
        assert len(before) > 60
        grow(scene, 2, judge)
        assert not grown(before, queries_of(scene, before.keys() & EACH_JUDGE))
        grow(scene, 3, model_judge(scene.project, server, "third"))
    assert not grown(before, queries_of(scene, before.keys() - EACH_JUDGE))


@pytest.mark.parametrize(("kind", "labels"), [("pair", "AB"), ("single", ("PASS", "FAIL"))])
def test_a_comparison_makes_as_many_queries_for_more_judges(kind, labels):
    project, counts = make_project(kind=kind), []
    for n in range(6):
        make_item(project, labels=dict.fromkeys(("one", "two"), labels[n % 2]))
    client = client_of(make_member(project, "owner", "owner"))
    with ModelServer(prefers("1")) as server:
        for names in ("ab", "cdefg"):
            for name in names:
                run_judge(model_judge(project, server, name, model=name))
            with CaptureQueriesContext(connection) as made:
                assert f"{names[-1]} v1" in client.get("/p/answers/judges/compare/").text
                assert len(client.get("/p/answers/judges/compare/?format=json").content) > 100
            counts.append(len(made))
    assert counts[0] == counts[1]
