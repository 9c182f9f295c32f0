"""A dimension among others gives the figures that it gives in a project of its own, whatever is done with it."""

import json
import random

import pytest

from labeller.importing.imports import add_rows
from labeller.models import Project
from tests.adjudica.api.clients import owner_of, position_of
from tests.adjudica.dimensions.rated import ask_also, printed, rate
from tests.builders import make_project
from tests.judged import model_judge
from tests.model_server import ModelServer

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.sqlite]
ITEMS = 22
STEPS = (
    "agreement P",
    "run P --judge a",
    "run P --judge a --split holdout",
    "run P --judge all",
    "report P --judge a --split dev",
    "compare P",
    "gate P --judge a",
    "disputes P --judge all",
    "second-opinion P --judge a --from b",
    "probe padding P --judge a",
    "score P --judge a",
    "schedule history P --judge a",
)
# What names a record or a moment, or belongs to a whole call.
OWN = {
    "run",
    "runs",
    "project",
    "dimension",
    "url",
    "created_at",
    "finished_at",
    "started_at",
    "at",
    "mean_latency",
    "of",
    "seconds",
}


def rows(kind, prefixes):
    for number in range(ITEMS):
        draw = random.Random(number)
        texts = [f"ripe {number}", f"sour {number}"][:: draw.choice((1, -1))]
        answers = dict(zip(("answer_a", "answer_b"), texts, strict=True)) if kind == "pair" else {"answer": texts[0]}
        right, wrong = (("A", "B") if kind == "pair" else ("PASS", "FAIL"))[:: 1 if "ripe" in texts[0] else -1]
        row = {"id": number, "question": f"Which, {number}?", **answers, "split": "dev" if number % 3 else "holdout"}
        for prefix, slips in prefixes.items():
            for who in ("one", "two") if number < 18 else ():
                row[f"{prefix}label:{who}"] = wrong if draw.random() < slips else right
        yield row


def judge(request):
    """Right on `real` but for a few items, which differ by model, and contrary on `decoy`."""
    pair, number = request.part("answer") is None, int(request.part("question").split()[-1][:-1])
    ripe = "ripe" in request.part("answer_a" if pair else "answer")
    ripe ^= (number + ord(request.body["model"])) % 7 == 0
    parts = [
        {"reason": "So.", "winner" if pair else "verdict": label}
        for label in (("B", "A") if pair else ("FAIL", "PASS"))
    ]
    return json.dumps({"real": parts[ripe], "decoy": parts[not ripe]} if "decoy" in request.text else parts[ripe])


def flat(value, path=()):
    if isinstance(value, dict | list):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        return {at: one for key, part in parts if key not in OWN for at, one in flat(part, (*path, key)).items()}
    return {path: value.replace(" --dimension real", "").replace("among", "alone") if isinstance(value, str) else value}


def review(project, named):
    """An audited round on every item, and every case ruled for the ripe answer."""
    api = owner_of(project)
    api.post("reviews/", {"judge": "a", "audit": ITEMS}, 201, **named)
    while (reply := api.send("post", "cases/next/")).content:
        turn = reply.json()
        shown = turn["assignment"]
        choice = position_of(shown, "ripe") if project.is_pair else "PASS" if "ripe" in shown["answer"] else "FAIL"
        if turn["needs_label"]:
            rate(api, shown, **{one["name"]: choice for one in shown.get("dimensions", [{"name": "real"}])})
        case = api.post(f"/assignments/{shown['assignment']}/reveal/")
        if case["state"] == "open":
            api.post(f"cases/{case['case']}/rulings/", {"outcome": "corrected", "value": case["blind_label"]}, 201)


@pytest.mark.parametrize("kind", ["pair", "single"])
def test_every_command_gives_the_same_json(cli, kind):
    found = {}
    with ModelServer(judge) as server:
        for slug, names in (("alone", ["real"]), ("among", ["decoy", "real"])):
            project = make_project(slug, kind)
            for name in names:
                ask_also(project, name)
            add_rows(project=project, rows=rows(kind, {"real/": 0.1, "decoy/": 0.4} if names[1:] else {"": 0.1}))
            Project.objects.update(sampling="random")
            for name in "abc":
                model_judge(project, server, name, model=name)
            cli("judge", "panel", slug, "all", *(f"--of={name}" for name in "abc"))
            cli("schedule", "set", slug, "weekly", "--judge", "a")
            cli("schedule", "run", slug, "--judge", "a", code=None)
            flag = " --dimension real" * len(names[1:])
            found[slug] = {step: printed(cli, step.replace("P", slug) + flag, code=None) for step in STEPS}
            review(project, {"dimension": "real"} if flag else {})
            found[slug]["reviewed"] = printed(cli, f"report {slug} --judge a --split dev{flag}")
    among, alone = flat(found["among"]), flat(found["alone"])
    differences = [(at, among.get(at), alone.get(at)) for at in among | alone if among.get(at) != alone.get(at)]
    assert not differences, "\n".join(map(str, differences))
    assert found["among"]["reviewed"]["kappa"]["value"] > 0.5
