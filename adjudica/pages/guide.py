"""The steps that lead a newcomer through the demo's main project. Each opens the page that has its figures."""

from dataclasses import dataclass

from django.urls import reverse

from judging.models import Period
from judging.results.evaluations import newest_evaluations
from labeller.accounts.access import projects_of
from labeller.experiments.names import experiments_of
from labeller.models import Member, Project
from labeller.models.projects import Dimension
from labeller.projects import demo
from labeller.scale import FAIL


@dataclass(frozen=True)
class GuideStep:
    title: str
    text: str
    url: str


@dataclass(frozen=True)
class Guide:
    """`others` are the demo's other projects, each with what it shows."""

    steps: list[GuideStep]
    others: list[tuple[Project, str]]


def guide_for(member: Member, dimension: Dimension) -> Guide | None:
    """None outside the demo, and once a part of the story has been removed."""
    project = member.project
    if project.slug != demo.STORY or not project.has_simulated_annotators():
        return None
    runs = {run.version.judge.name: run.pk for run in newest_evaluations(dimension)}
    fall = Period.objects.filter(dimension=dimension, dropped=True, run__isnull=False).order_by("pk").first()
    if not (fall and {demo.FIRST_JUDGE, demo.TRUSTED_JUDGE} <= set(runs) and experiments_of(project)[1:].exists()):
        return None

    def url(route: str, *args: int, **query: object) -> str:
        return reverse(route, args=[dimension.path, *args], query=query)

    failures = url("items", run=fall.run_id, outcome=FAIL, **{"import": fall.first_import})
    steps = [
        GuideStep("People labelled", "See how well they agree with each other.", url("agreement")),
        GuideStep("A judge fell short", "It disagrees with them too often.", url("report", runs[demo.FIRST_JUDGE])),
        GuideStep("Another passed", "A better judge met the gate.", url("report", runs[demo.TRUSTED_JUDGE])),
        GuideStep("The rate fell", "It scores each week's replies.", url("production")),
        GuideStep("Read the failures", "The judge says what is wrong with each.", failures),
        GuideStep("Find the cause", "The new prompt gives refunds away.", url("diff")),
    ]
    projects = {other.slug: other for other in projects_of(member.user).filter(slug__in=demo.FEATURES)}
    return Guide(steps, [(projects[slug], feature) for slug, feature in demo.FEATURES.items() if slug in projects])
