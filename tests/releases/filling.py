"""A small site with every kind of record, each made by the product's own functions. Its labels are scripted."""

import os

from django.apps import apps
from django.contrib.auth.models import User
from django.test import override_settings

from adjudica.demo import agent, charts
from adjudica.workflows.backup import LEFT_OUT
from adjudica.workflows.erasure import delete_project, redact_item
from adjudica.workflows.failure_modes import measure_mode
from judging.experiments.comparison import DiffRequest, ExperimentComparison
from judging.judges.endpoints import save_endpoint
from judging.judges.ensembles import save_ensemble
from judging.models import Endpoint
from judging.production import outbox, routine
from judging.results.holdout import count_holdout_evaluation, split_project
from judging.results.thresholds import set_thresholds
from judging.review.rounds import note_relabelling, open_review
from judging.runs.chunk import work_here
from judging.schedules.timetable import recalibrate_now, set_schedule
from judging.schedules.webhook import set_webhook
from judging.scoring.pool import Pool
from judging.scoring.samples import draw_sample
from labeller.accounts.identities import Claims, sign_on
from labeller.accounts.links import invite
from labeller.accounts.tokens import issue_token
from labeller.gold.versions import name_version
from labeller.importing.imports import add_rows
from labeller.importing.mapping.options import Options
from labeller.items.corrections import choose_correction
from labeller.items.exposure import reveal
from labeller.items.gold_marks import settle_marks
from labeller.items.tags import tag_items, untag_items
from labeller.models import Project
from labeller.projects.setup import create_project
from labeller.queues.adjudication import rule
from labeller.queues.assignment import next_item
from labeller.queues.feedback import comment
from labeller.queues.labelling import skip
from labeller.queues.review_queue import next_case
from tests import experiments, scripted_search, teams
from tests.batch_server import BatchServer
from tests.builders import answer, make_member, make_project
from tests.commands import run_command
from tests.judged import built_in, fruit_project, model_judge, run_judge
from tests.judging.connections.stand_in import KEY, StandIn
from tests.judging.production.sent import Sender, chat, span
from tests.model_server import ModelServer, Response, prefers

# These hold rows only while something is under way.
PASSING = {"labeller_stageditem", "labeller_stagedverdict", "labeller_hold", "labeller_job", "judging_heartbeat"}


def fill_site():
    with override_settings(ALLOWED_HOSTS=["testserver"], ADJUDICA_OIDC_ISSUER="https://sign-on.invalid"):
        for add in (tuned_judge, reviewed_pairs, team, compared_versions, pictures, traces, production, accounts):
            add()
    models = [model for app in ("labeller", "judging") for model in apps.get_app_config(app).get_models()]
    empty = {model._meta.db_table for model in models if not model._base_manager.exists()} - PASSING - set(LEFT_OUT)
    assert not empty, f"Give these tables rows in {__file__}: {sorted(empty)}"


def owner_of(project):
    return make_member(project, "owner", "owner")


def tuned_judge():
    """The judge errs on one item in five, until a search gives its prompt a rule."""
    project = scripted_search.dated_project(name="tuned")
    owner = owner_of(project)
    set_thresholds(dimension=project.dimension, values={"kappa": "0.7"})
    name_version(dimension=project.dimension, name="first", by=owner.annotator)
    with BatchServer(scripted_search.planted) as server:
        version = model_judge(project, server)
        run_judge(version, batch=True)
        count_holdout_evaluation(run_judge(version, split="holdout"))
        set_schedule(judge=version.judge, every="weekly")
        work_here(recalibrate_now(judge=version.judge, here=True).pk)
        scripted_search.search(project)


def reviewed_pairs():
    """Of twelve pairs, the judge takes the plum every time, and one ruling agrees with it."""
    project = fruit_project(12, "pairs")
    owner = owner_of(project)
    example = {"item": project.items.earliest("pk").pk, "label": "A", "reason": "It is ripe."}
    with ModelServer(prefers("plum")) as server:
        run = run_judge(model_judge(project, server, examples=[example | {"dimension": project.dimension.pk}]))
        built_in(project, "keyword")
        run_judge(save_ensemble(project=project, name="jury", kind="panel", members=["model", "keyword"]))
    open_review(run=run, by=owner.annotator, audit=0, seed=0)
    assignment = next_case(member=owner)
    plum = "A" if "plum" in assignment.item.content.answer_a else "B"
    answer(owner, assignment, plum)
    rule(member=owner, case_id=assignment.case_id, outcome="corrected", value=plum, cause="Unripe", note="Too green.")
    comment(member=owner, case=assignment.case, text="The plum is better.")
    note_relabelling(
        dimension=project.dimension, query={"run": str(run.pk), "outcome": plum}, item_ids=[assignment.item_id]
    )


def team():
    """Practice, hidden checks, a flag, a redaction, a hold-out, and a failure mode that became a dimension."""
    project = teams.project_with_gold(items=30, settled=12, share=0.5, practice=2, pass_mark=0.5)
    owner, annotator = owner_of(project), make_member(project, "annotator-1")
    teams.work(annotator, 12)
    skip(member=annotator, assignment=next_item(member=annotator), flag=True, note="It is cut off.")
    failing = list(project.dimension.items.filter(gold="FAIL").order_by("pk").values_list("pk", flat=True))
    reveal(member=owner, items=project.items.filter(pk__in=failing))
    measure_mode(mode=tag_items(by=owner.annotator, name="Invents", item_ids=failing), name="grounded")
    untag_items(member=owner_of(Project.objects.get(pk=project.pk)), name="Invents", item_ids=failing[:1])
    redact_item(item=project.items.get(key="q1"), by="owner", reason="Personal data")
    split_project(project=project, share=0.25, seed=0)


def compared_versions():
    project = experiments.two_versions(make_project("versions", kind="single"), broken=12, fixed=2, good=20, bad=6)
    owner_of(project)
    with ModelServer(experiments.honest) as server:
        version = model_judge(project, server)
        experiments.judge_versions(project, version)
    ExperimentComparison(project, DiffRequest(baseline="main", candidate="new", version=version)).draw_sample(20)


def from_the_demo(module, count):
    plans = module.plans()
    project = create_project(name=module.NAME, slug=module.SLUG, scale=plans[0].scale, dimensions=plans)
    add_rows(project=project, rows=module.rows()[:count], options=Options(simulated=True, corrections=True))
    run_judge(built_in(project, "mock-clean"))
    return owner_of(project)


def pictures():
    from_the_demo(charts, 7)


def traces():
    """Typed marks and corrections. Those of the second trace are settled."""
    owner = from_the_demo(agent, 6)
    project, item = owner.project, owner.project.items.get(key="trace-002")
    reveal(member=owner, items=project.items.all())
    marks = [{"step": 10, "type": agent.WRONG_PRICE}]
    settle_marks(member=owner, dimension=project.dimensions[1], item=item, marks=marks)
    choose_correction(member=owner, project=project, item=item, text="Done, and I charged £4 more.")


def production():
    """A connection brings people's scores. Two periods of traces follow, in which 27 of 30 pass and then 9."""
    os.environ["SHOP_KEYS"], langfuse = KEY, StandIn()
    for number in range(6):
        langfuse.trace(number)
        langfuse.score(number, "correct", "PASS" if number % 3 else "FAIL", by="rater")
    run_command("connect", "add", "shop", "langfuse", "--url", langfuse.url, "--key-env", "SHOP_KEYS")
    run_command("connect", "sync", "shop")
    langfuse.stop()
    project = Project.objects.get(slug="shop")
    owner_of(project)
    judge, sender = built_in(project, "keyword").judge, Sender(project)
    routine.set_routine(judge=judge, labels=0)
    for first, passing in ((100, 27), (200, 9)):
        for number in range(first, first + 30):
            question = f"pear{number} plum"
            sender.send(span(number, 1, chat(question, question if number < first + passing else "no")))
        for period in routine.advance_here(project, now=True, settle=0):
            work_here(period.run.pk)
        routine.advance_here(project, settle=0)
    draw_sample(pool=Pool(project.dimension, project.imports.latest("pk")), size=20, seed=0)
    with ModelServer(lambda request: Response(headers={"Content-Type": "application/x-protobuf"})) as receiver:
        outbox.set_destination(judge=judge, url=receiver.url)
        outbox.push(judge, receiver.url)
        set_webhook(url=receiver.url)


def accounts():
    issue_token(user=User.objects.create(username="administrator", is_superuser=True), name="CI")
    sign_on(claims=Claims("subject-1", "signed-on", "signed-on", frozenset()))
    invite(project=Project.objects.get(slug="pairs"), name="invited")
    address = {"base_url": "http://127.0.0.1:1/v1", "key_env": "", "concurrency": 1, "timeout": 1}
    save_endpoint(endpoint=Endpoint(), name="pasted", key="not-a-real-key", **address)
    delete_project(project=fruit_project(2, "deleted"), by="administrator")
