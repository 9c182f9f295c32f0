"""Setting up the demo's projects and accounts. Running it again keeps what has been done in them."""

from collections.abc import Callable
from functools import partial
from types import ModuleType

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db import transaction

from adjudica.demo import agent, charts, ratings, samples
from adjudica.demo.annotators import ANSWER_KEY, label_most
from adjudica.demo.story import tell_story
from judging.judges.versions import ready_version
from judging.runs.control import start_run
from judging.runs.specs import evaluation
from labeller.db.locking import locked
from labeller.errors import InvalidInput
from labeller.importing.imports import add_rows
from labeller.importing.mapping.options import Options
from labeller.models import Project, Role
from labeller.models.projects import UNNAMED
from labeller.projects.demo import ACCOUNTS, STORY
from labeller.projects.members import join
from labeller.projects.rubrics import RubricText
from labeller.projects.setup import DimensionPlan, create_project
from labeller.scale import PAIR, SINGLE, Scale

# Enough for a first report and a comparison. The other built-in judges are left to try.
JUDGES_OF_PAIRS = ("mock-clean", "mock-wordy")
# The projects whose rows bring their simulated labels with them.
IMPORTED_WHOLE = (charts, agent, ratings)


def make_projects() -> dict[Role, User]:
    """The accounts and their projects, still empty. The story's is made last, so the front page has it first."""
    people = {}
    for role, name in ACCOUNTS.items():
        people[role], _ = User.objects.get_or_create(username=name, defaults={"password": make_password(None)})
    for module in IMPORTED_WHOLE:
        _make_project(module.SLUG, module.NAME, module.plans(), people)
    for kind, sample in ((PAIR, samples.pairs()), (SINGLE, samples.replies())):
        _make_project(sample.slug, sample.name, _plans(sample, kind), people)
    return people


def fill_main_project() -> None:
    _fill(STORY, tell_story)


def fill_other_projects() -> None:
    """Their runs are left to a worker. The server may be answering meanwhile."""
    _fill(samples.pairs().slug, _fill_pairs)
    for module in IMPORTED_WHOLE:
        _fill(module.SLUG, partial(_import_whole, module))


def _fill(slug: str, fill: Callable[[Project], None]) -> None:
    """In one transaction, so that a start that is interrupted leaves no project half filled."""
    with transaction.atomic():
        project = Project.objects.filter(slug=slug).first()
        if project and not project.has_simulated_annotators():
            fill(project)


def _import_whole(module: ModuleType, project: Project) -> None:
    options = Options(simulated=True, corrections=module in (agent, charts))
    add_rows(project=project, rows=module.rows(), name=samples.SOURCE, options=options)
    Project.objects.filter(pk=project.pk).update(sampling=Project.Sampling.PICKED)
    start_run(evaluation(ready_version(project, "mock-clean")))


def _plans(sample: samples.DemoSet, kind: str) -> list[DimensionPlan]:
    rubric = RubricText(sample.instruction, sample.guidelines, sample.criteria, sample.reference)
    return [DimensionPlan(UNNAMED, Scale.declare(kind), rubric)]


def _make_project(slug: str, name: str, plans: list[DimensionPlan], people: dict[Role, User]) -> None:
    project = Project.objects.filter(slug=slug).first()
    if project is None:
        project = create_project(name=name, slug=slug, scale=plans[0].scale, dimensions=plans, owner=people[Role.OWNER])
        join(project=project, user=people[Role.ANNOTATOR], role=Role.ANNOTATOR)
    elif not project.members.filter(user=people[Role.OWNER]).exists():
        raise InvalidInput(f"This site has a project {slug!r} of its own. Give the demo another ADJUDICA_HOME.")


def _fill_pairs(project: Project) -> None:
    """The true answer goes in a metadata column, which only mock judges read: gold is the annotators' to make."""
    pairs = samples.pairs().rows
    rows = [{ANSWER_KEY if name == "gold" else name: value for name, value in row.items()} for row in pairs]
    add_rows(project=project, rows=rows, name=samples.SOURCE)
    with locked(project):
        label_most(project)
        project.sampling = Project.Sampling.RANDOM
        project.save(update_fields=["sampling"])
    for name in JUDGES_OF_PAIRS:
        start_run(evaluation(ready_version(project, name)))
