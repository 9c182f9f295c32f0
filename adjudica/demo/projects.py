"""Setting up the demo's projects and accounts. Running it again keeps what has been done in them."""

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User

from adjudica.demo import samples
from adjudica.demo.annotators import ANSWER_KEY, label_most
from judging.judges.versions import ready_version
from judging.models import Thresholds
from judging.runs.control import start_run
from judging.runs.specs import evaluation
from labeller.db.locking import locked
from labeller.errors import InvalidInput
from labeller.importing.imports import add_rows
from labeller.models import Project, Role
from labeller.projects.demo import ACCOUNTS
from labeller.projects.members import join
from labeller.projects.rubrics import RubricText
from labeller.projects.setup import create_project
from labeller.scale import PAIR, SINGLE, Scale

# Enough for a first report and a comparison. The other built-in judges are left to try.
FIRST_JUDGES = {PAIR: ("mock-clean", "mock-wordy"), SINGLE: ("keyword",)}


def set_up_demo() -> dict[Role, User]:
    people = {}
    for role, name in ACCOUNTS.items():
        people[role], _ = User.objects.get_or_create(username=name, defaults={"password": make_password(None)})
    for kind, sample in ((PAIR, samples.pairs()), (SINGLE, samples.replies())):
        project = Project.objects.filter(slug=sample.slug).first() or _create(kind, sample, people)
        if not project.members.filter(user=people[Role.OWNER]).exists():
            raise InvalidInput(
                f"This site has a project {sample.slug!r} of its own. Give the demo another ADJUDICA_HOME."
            )
        if not project.has_simulated_annotators():
            _fill(project, sample)
    return people


def _create(kind: str, sample: samples.DemoSet, people: dict[Role, User]) -> Project:
    rubric = RubricText(sample.instruction, sample.guidelines, sample.criteria, sample.reference)
    scale = Scale.declare(kind)
    project = create_project(name=sample.name, slug=sample.slug, scale=scale, rubric=rubric, owner=people[Role.OWNER])
    join(project=project, user=people[Role.ANNOTATOR], role=Role.ANNOTATOR)
    return project


def _fill(project: Project, sample: samples.DemoSet) -> None:
    """The true answer goes in a metadata column, which only mock judges read: gold is the annotators' to make."""
    rows = [{ANSWER_KEY if name == "gold" else name: value for name, value in row.items()} for row in sample.rows]
    add_rows(project=project, rows=rows, name="Sample items, written by a model")
    with locked(project):
        label_most(project, sample)
        Thresholds.objects.update_or_create(project=project, defaults={"defect_criteria": sample.defect_criteria})
        # The annotators were given a random share of the pairs, but the replies' defects are planted.
        project.sampling = Project.Sampling.RANDOM if project.scale.is_pair else Project.Sampling.PICKED
        project.save(update_fields=["sampling"])
    for name in FIRST_JUDGES[project.kind]:
        start_run(evaluation(ready_version(project, name)))
