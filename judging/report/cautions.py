"""What a reader should know before trusting a run's figures."""

from collections.abc import Iterator

import numpy as np

from judging.judges.prompt_gaps import prompt_gaps
from judging.judges.versions import current_version, rule_of
from judging.results.outcomes import Outcomes
from judging.results.scores import Scores
from judging.runs.attachments import attachment_notes
from judging.runs.unreadable import invalid_notes, unscored_notes
from labeller.agreement.report import LOW_KAPPA
from labeller.projects.rubrics import current_rubric
from labeller.text.wording import counted, decimal, figure_text
from metrics.arrays import numbered
from metrics.sampling.samples import sample_warnings


def simulated_note(scores: Scores) -> str:
    """The sentences that say what is simulated behind the figures, or nothing."""
    return f"{scores.run.version.simulated_note} {simulated_people(scores)}".strip()


def simulated_people(scores: Scores) -> str:
    names = scores.people.simulated
    return f"The labels of {', '.join(names)} are simulated: no person gave them." if names else ""


def cautions(scores: Scores) -> list[str]:
    return [
        *_out_of_date(scores),
        *invalid_notes(scores.run, scores.counts.invalid_rate.value or 0),
        *unscored_notes(scores.run),
        *(attachment_notes(scores.run) if scores.counts.failed or scores.run.version.members else ()),
        *prompt_gaps(scores.run.version, scores.run.rubric),
        *_corrected(scores),
        *_steered(scores),
        *_left_out(scores),
        *scores.people.basis.cautions,
        *_low_ceiling(scores),
        *_set_aside(scores),
        *_fitted(scores),
        *sample_cautions(scores.outcomes),
    ]


def sample_cautions(outcomes: Outcomes) -> list[str]:
    rows = outcomes.where(outcomes.scored)
    counts = [len(rows)] if rows.checklists else np.bincount(rows.gold, minlength=rows.coded.size).tolist()
    small = sample_warnings(
        counts,
        rows.scale.labels,
        groups=len(numbered(rows.groups)[0]),
        pairs=rows.scale.is_pair,
        labels=not rows.checklists,
    )
    return [warning.message for warning in small]


def _out_of_date(scores: Scores) -> Iterator[str]:
    run = scores.run
    yield from scores.holdout_use.cautions if scores.holdout_use else ()
    if (newest := current_version(run.version.judge).number) != run.version.number:
        yield f"This run measured version {run.version.number} of the judge, which is now at version {newest}."
    if (newest := current_rubric(scores.dimension).version) != run.rubric.version:
        yield f"This run used version {run.rubric.version} of the rubric, which is now at version {newest}."


def _corrected(scores: Scores) -> Iterator[str]:
    if prompted := scores.corrections.prompted:
        yield (
            f"Figures not marked audited or original are on corrected gold. Judges' verdicts may have prompted "
            f"{counted(prompted, 'correction')} to it, so they are optimistic."
        )
    if swayed := scores.corrections.swayed:
        yield (
            f"Gold on {counted(swayed, 'item')} was first given in sight of a judge's verdict. "
            "Figures not marked audited or original count it, so they are optimistic."
        )


def _steered(scores: Scores) -> Iterator[str]:
    if steering := scores.steering:
        yield steering.sentence


def _fitted(scores: Scores) -> Iterator[str]:
    fitted = [member.judge.name for member in scores.run.version.members if rule_of(member).fit(scores.dimension)]
    if not scores.holdout_use and scores.run.version.found_by.exists():
        yield "A search on dev found this prompt, so dev flatters it. Its run on the hold-out is cached, and fairer."
    if fitted and not scores.holdout_use:
        yield f"The threshold of {' and '.join(fitted)} was chosen on these items. A hold-out tests that fairly."


def _set_aside(scores: Scores) -> Iterator[str]:
    ceiling = scores.ceiling_with_set_aside
    if ceiling and ceiling.defined:
        yield f"The ceiling leaves out people who are set aside. With their labels it is {figure_text(ceiling)}."


def has_low_ceiling(scores: Scores) -> bool:
    highest = scores.people.ceiling.figure.high
    return highest is not None and highest < LOW_KAPPA


def _low_ceiling(scores: Scores) -> Iterator[str]:
    ceiling = scores.people.ceiling.figure
    if scores.project.solo and not ceiling.n:
        yield "There is no ceiling yet: gold is one person's labels. A second person labelling a share blind gives one."
    if has_low_ceiling(scores):
        yield (
            f"Your annotators agree little with each other (kappa {decimal(ceiling.value)}), so being as good as a "
            "person means little. Make the rubric clearer first."
        )


def _left_out(scores: Scores) -> Iterator[str]:
    if absent := len(scores.unjudged):
        yield f"The figures leave out {counted(absent, 'item')} with gold that this run did not judge."
    if examples := len(scores.run.version.example_item_ids):
        yield f"The figures leave out {counted(examples, 'few-shot example')}, whose answers the judge was given."
