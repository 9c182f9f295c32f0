"""The demo's main project, which tells one story from labels to a caught regression.

Only the replies, the labels and the mock judges' skill are set here. The product works out every figure, the gate's
verdicts and the notice of the fall.
"""

from collections import defaultdict
from datetime import datetime, timedelta
from random import Random

from django.db.models import Q
from django.utils import timezone

from adjudica.demo import samples, versions
from adjudica.demo.annotators import HASTY_NOTES, OPPOSITE
from adjudica.demo.traffic import SupportReply, Traffic
from judging.judges.versions import save_judge
from judging.models import JudgeVersion, Period, Routine
from judging.production.periods import step
from judging.production.routine import set_routine
from judging.runs.chunk import work_here
from judging.runs.control import start_run
from judging.runs.specs import evaluation
from judging.scoring.pool import Pool, Stock
from judging.scoring.running import start_scoring
from judging.scoring.samples import draw_sample
from judging.scoring.score import PoolScore
from labeller.db.locking import locked
from labeller.importing.imports import add_rows
from labeller.items.exposure import reveal
from labeller.items.rounds import current_round
from labeller.items.settling import settle
from labeller.items.tags import add_tags, name_mode
from labeller.models import Annotator, Import, Label, Project, Role
from labeller.projects.demo import ACCOUNTS, FIRST_JUDGE, TRUSTED_JUDGE
from labeller.scale import AB, FAIL, PASS

ANNOTATORS = ("simulated-1", "simulated-2", "simulated-3", "simulated-4")
# On these shares of the items that they label, one of the two people slips, or both do.
ONE_SLIPS, BOTH_SLIP = 0.04, 0.01
WEEKLY_LABELS = 40
SKILLS = {FIRST_JUDGE: 1.0, TRUSTED_JUDGE: 3.4}
WEEK = timedelta(weeks=1)


def tell_story(project: Project) -> None:
    traffic = Traffic()
    Project.objects.filter(pk=project.pk).update(sampling=Project.Sampling.RANDOM)
    project.refresh_from_db()
    first_batch = _import(project, traffic.first_batch, "First replies, written by a model")
    to_label = list(first_batch.items.values_list("pk", flat=True))
    weeks = [_import(project, replies, "A week's replies, written by a model") for replies in traffic.weeks]
    stock = Stock(project.dimension)
    for number, week in enumerate(weeks):
        to_label += draw_sample(
            pool=Pool(project.dimension, week, share=stock), size=WEEKLY_LABELS, seed=number
        ).item_ids
    _label(project, to_label, [reply for batch in (traffic.first_batch, *traffic.weeks) for reply in batch])
    judges = {name: _measured_judge(project, name, skill) for name, skill in SKILLS.items()}
    _watch(judges[TRUSTED_JUDGE], weeks)
    versions.add_versions(judges[TRUSTED_JUDGE], samples.SOURCE)
    # The story ends on these, so the owner has seen them. The earlier weeks' replies are left to label blind.
    ending = project.items.filter(Q(source_import=weeks[-1]) | Q(experiment__isnull=False))
    reveal(member=project.members.get(user__username=ACCOUNTS[Role.OWNER]), items=ending)


def _import(project: Project, replies: list[SupportReply], name: str) -> Import:
    add_rows(project=project, rows=[reply.row for reply in replies], name=name)
    return project.imports.latest("pk")


def _label(project: Project, item_ids: list[int], replies: list[SupportReply]) -> None:
    """Two people label each item. Whoever finds a fault ticks its criterion, and one of them notes and tags it."""
    rng, round = Random(project.slug), current_round(project.dimension)
    by_key = {reply.key: reply for reply in replies}
    criteria = {criterion["defect"]: criterion for criterion in samples.read_sample("support")["criteria"]}
    people = [Annotator.objects.create(project=project, name=name, simulated=True) for name in ANNOTATORS]
    items = list(project.items.filter(pk__in=item_ids).order_by("key"))
    labels, tagged = [], defaultdict(list)
    for item, slips in zip(items, _slips(len(items), rng), strict=True):
        reply = by_key[item.key]
        is_plainly_rude = reply.is_faulty and reply.exchange.defect == "rude"
        for place, annotator in enumerate(rng.sample(people, 2)):
            label = Label(item=item, annotator=annotator, round=round, dimension=project.dimension, order=AB)
            label.value, label.seconds = FAIL if reply.is_faulty else PASS, rng.lognormvariate(2.9, 0.4)
            if place < slips and not is_plainly_rude:
                label.value = OPPOSITE[label.value]
                label.note = rng.choice(HASTY_NOTES) if reply.is_faulty else ""
            elif reply.is_faulty:
                criterion = criteria[reply.exchange.defect]
                label.failed_criteria = [criterion["name"]]
                if place:
                    label.note = reply.exchange.flaw
                    tagged[criterion["mode"], annotator].append(item.pk)
            labels.append(label)
    with locked(project):
        Label.objects.bulk_create(labels)
        settle(project, item_ids)
        for (mode, annotator), tagged_ids in tagged.items():
            add_tags(name_mode(project, mode), tagged_ids, annotator)


def _slips(count: int, rng: Random) -> list[int]:
    """For each item, how many of its two people slip."""
    slips = [1] * round(ONE_SLIPS * count) + [2] * round(BOTH_SLIP * count)
    slips += [0] * (count - len(slips))
    rng.shuffle(slips)
    return slips


def _measured_judge(project: Project, name: str, skill: float) -> JudgeVersion:
    version = save_judge(project=project, name=name, kind="mock", options={"skill": skill})
    work_here(start_run(evaluation(version), here=True).pk)
    return version


def _watch(version: JudgeVersion, weeks: list[Import]) -> None:
    """Make each week a period, so that the last ended on Monday, and take that one through the routine's own steps."""
    routine, monday = set_routine(judge=version.judge, labels=WEEKLY_LABELS), _last_monday()
    Routine.objects.filter(pk=routine.pk).update(since=monday, next_at=monday + WEEK)
    # One run for all the earlier weeks is much quicker to make than one for each.
    earlier = Pool(routine.dimension, weeks[0], last_import=weeks[-2].pk)
    earlier_run = start_scoring(score=PoolScore(version, earlier), here=True)
    assert earlier_run
    work_here(earlier_run.pk)
    for weeks_ago, week in zip(range(len(weeks), 0, -1), weeks, strict=True):
        start = monday - weeks_ago * WEEK
        span = {"start": start, "end": start + WEEK, "first_import": week.pk, "last_import": week.pk}
        period = Period(judge=version.judge, dimension=routine.dimension, **span)
        if weeks_ago > 1:
            period.state, period.run = Period.State.DONE, earlier_run
        period.save()
    step(routine, period, here=True)
    assert period.run
    work_here(period.run.pk)
    period.run.refresh_from_db()
    # One step ends the judging and looks for a fall, and the next finds the sample labelled.
    step(routine, period, here=True)
    step(routine, period, here=True)


def _last_monday() -> datetime:
    today = timezone.localtime().replace(hour=0, minute=0, second=0, microsecond=0)
    return today - timedelta(days=today.weekday())
