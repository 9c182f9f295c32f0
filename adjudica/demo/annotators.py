"""The simulated annotators of the demo's pairs. They label most items and slip on some, which leaves work to do."""

from collections.abc import Iterator
from random import Random

from labeller.items.rounds import current_round
from labeller.items.settling import settle
from labeller.models import Annotator, Item, Label, Project
from labeller.scale import AB, BA, FAIL, PASS, A, B

NAMES = ("simulated-1", "simulated-2")
ANSWER_KEY = "answer_key"
OPPOSITE = {A: B, B: A, PASS: FAIL, FAIL: PASS}
RIGHT, WRONG, ABSENT = "right", "wrong", "absent"
# What the two do, and on what share of the items. On the rest both are right.
PLAN = [
    ((WRONG, WRONG), 0.035),
    ((WRONG, RIGHT), 0.035),
    ((RIGHT, WRONG), 0.035),
    ((RIGHT, ABSENT), 0.06),
    ((ABSENT, ABSENT), 0.06),
]
HASTY_NOTES = ("Looks fine.", "Reads well.", "")


def label_most(project: Project) -> None:
    rng, round = Random(project.slug), current_round(project.dimension)
    people = [Annotator.objects.create(project=project, name=name, simulated=True) for name in NAMES]
    items = list(project.items.order_by("key"))
    labels = []
    for item, doings in zip(items, _plan(len(items), rng), strict=True):
        for annotator, doing in zip(people, doings, strict=True):
            if doing != ABSENT:
                label = _label(item, rng, right=doing == RIGHT)
                label.annotator, label.round, label.dimension = annotator, round, project.dimension
                label.order = rng.choice((AB, BA))
                labels.append(label)
    Label.objects.bulk_create(labels)
    settle(project, [item.pk for item in items])


def _plan(count: int, rng: Random) -> Iterator[tuple[str, str]]:
    plan = [doings for doings, share in PLAN for _ in range(round(share * count))]
    plan += [(RIGHT, RIGHT)] * (count - len(plan))
    rng.shuffle(plan)
    return iter(plan)


def _label(item: Item, rng: Random, *, right: bool) -> Label:
    truth = item.meta[ANSWER_KEY]
    if not right:
        return Label(item=item, value=OPPOSITE[truth], seconds=rng.uniform(2, 8), note=rng.choice(HASTY_NOTES))
    note = item.meta.get("flaw", "") if rng.random() < 0.4 else ""
    return Label(item=item, value=truth, seconds=rng.lognormvariate(2.9, 0.4), note=note)
