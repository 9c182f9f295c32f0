"""Playing one history: a step, then thresholds set by the truth, then the product's claims."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from judging.results.thresholds import set_thresholds, thresholds_of
from labeller.db.together import together
from labeller.errors import InvalidInput
from tests.world.claims import (
    JUDGE_GATE,
    MARGINS,
    RATE_GATE,
    Claim,
    claim_of_ceiling,
    claims_of_diff,
    claims_of_people,
    claims_of_report,
    claims_of_score,
)
from tests.world.history import History, Subject
from tests.world.items import Setting
from tests.world.stage import staged
from tests.world.steps import STEPS, THEMES, experiments, next_step, people, project
from tests.world.truth import judge_truth, true_rate

# A history ends at either. Calls are what makes one slow.
MAX_STEPS, MAX_CALLS = 15, 1500
# Off the margin, a threshold stays this far under the first truth, so the gate should pass unless things get worse.
HEADROOM = {JUDGE_GATE: 0.15, RATE_GATE: 0.10}


@dataclass(frozen=True)
class Moment:
    step: str
    did: str
    claims: list[Claim]


@dataclass(frozen=True)
class Record:
    seed: int
    setting: Setting
    moments: list[Moment]

    @property
    def claims(self) -> list[Claim]:
        return [claim for moment in self.moments for claim in moment.claims]

    @property
    def steps(self) -> list[str]:
        return [moment.step for moment in self.moments]


class Aim:
    """Chooses one gate's thresholds from the truth alone, never from what the product has said."""

    def __init__(self, history: History, gate: str) -> None:
        self.gate, self.at_the_margin = gate, history.setting.at_the_margin
        self.fixed: dict[str, float] = {}

    def threshold(self, subject: Subject, truth: float) -> float:
        if self.at_the_margin:
            return min(1.0, truth + MARGINS[self.gate])
        return self.fixed.setdefault(subject.question, max(0.2, truth - HEADROOM[self.gate]))


def play(
    seed: int, script: Sequence[str] = (), *, after_step: Callable[[History], None] | None = None, **setting: object
) -> Record:
    """The history of this seed. A `script` names its steps, and `setting` fixes parts of its world."""
    history, moments = History(seed, **setting), []
    aims = {gate: Aim(history, gate) for gate in HEADROOM}
    with staged(seed, history.vendor):
        for name in ["begin", *script] if script else _random_steps(history, moments):
            history.reload()
            try:
                did = STEPS[name].act(history)
            except InvalidInput as refusal:
                did = f"refused: {refusal}"
            if after_step:
                after_step(history)
            if did is not None:
                moments.append(Moment(name, did, [] if STEPS[name].behind_the_scenes else _look(history, aims)))
    return Record(seed, history.setting, moments)


def play_comparison(seed: int, change: str) -> Record:
    """One change to an app, in a project that holds nothing else. It is looked at after each step from the diff on.

    In one comparison in five someone peeks before labelling, and in one in three the sample is then made larger.
    """
    history, moments = History(seed, pairs=False, interrupted=False, experiments=True), []
    checking = [experiments.label_the_check, people.rule_on_cases]
    steps = [partial(experiments.diff, margin=None), experiments.draw_a_check]
    steps += [experiments.peek] * (history.chance.random() < 1 / 5) + checking
    steps += [experiments.draw_a_check, *checking] * (history.chance.random() < 1 / 3)
    with staged(seed, history.vendor):
        project.set_up(history)
        moments.append(Moment("import a version", experiments.import_a_version(history, change), []))
        for step in steps:
            history.reload()
            if did := step(history):
                claims = claims_of_diff(history, history.subject, history.app.candidates[-1])
                moments.append(Moment(getattr(step, "func", step).__name__, did, list(claims)))
    return Record(seed, history.setting, moments)


def _random_steps(history: History, moments: list[Moment]) -> Iterator[str]:
    name, theme = "begin", history.chance.choice(THEMES)
    while len(moments) < MAX_STEPS and history.vendor.calls < MAX_CALLS:
        yield name
        # The first version comes at once, so that there is time for all else to happen beside it.
        lacks_a_version = history.setting.experiments and history.app is None
        name = "import a version" if lacks_a_version else next_step(history, name, theme)


def _look(history: History, aims: dict[str, Aim]) -> list[Claim]:
    """While a careless person's labels count, gold is not the truth, and only who is flagged can be held to it."""
    history.reload()
    claims: list[Claim] = []
    for subject in history.subjects:
        if history.setting.guarded:
            claims += claims_of_people(history, subject)
        if not history.careless:
            claims += _claims_about(history, subject, aims)
    return claims


def _claims_about(history: History, subject: Subject, aims: dict[str, Aim]) -> list[Claim]:
    truth = judge_truth(history.vendor, subject.members, subject.question)
    threshold = aims[JUDGE_GATE].threshold(subject, truth.kappa)
    _hold_to_kappa_alone(history, subject, threshold)
    run, claims = history.evaluation(subject), []
    with together([run] if run else []):
        if run:
            claims += claims_of_report(run, subject, truth, threshold)
        if subject.scored:
            rate = true_rate(history.setting, history.pool, subject.question)
            claims += claims_of_score(history, subject, aims[RATE_GATE].threshold(subject, rate))
        if not history.setting.alone:
            claims.append(claim_of_ceiling(history, subject))
    for version in history.app.candidates[-2:] if history.app else ():
        claims += claims_of_diff(history, subject, version)
    return claims


def _hold_to_kappa_alone(history: History, subject: Subject, threshold: float) -> None:
    """Another check that failed would hide a false pass of kappa's."""
    dimension = history.dimension(subject)
    if thresholds_of(dimension).kappa != threshold:
        others = ["invalid_rate", "flip_rate", "first_slot", "trap_rate"] if history.setting.pairs else ["invalid_rate"]
        set_thresholds(dimension=dimension, values={"kappa": repr(threshold)} | dict.fromkeys(others, "off"))
