"""Everyone who has a say on whether gold is right, and what they said. It loads numpy, so import it where needed."""

from dataclasses import dataclass, replace

import numpy as np

from judging.judges.sameness import behaviour_of
from judging.judges.versions import rule_of
from judging.models import Run, RunOnDimension
from judging.results.evaluations import newest_evaluations
from judging.results.outcomes import Outcomes, coded_calls
from judging.results.scored import ladder_codes, numbers_of
from judging.results.verdicts import encode
from judging.review.second_opinions import opinions_on
from labeller.db.columns import read_columns
from labeller.gold import FROM_LABELS
from labeller.models import Label, Source
from labeller.projects.rubrics import current_rubric
from metrics import codes
from metrics.arrays import Floats, Ints, Mask, numbered
from metrics.dawid_skene import distance_from_gold
from metrics.verdicts.outcomes import combine_orders


@dataclass(frozen=True, eq=False)
class PeoplesVotes:
    """One entry for each vote: its item's row, its voter's number, and the label."""

    rows: Ints
    voters: Ints
    labels: Ints


@dataclass(frozen=True, eq=False)
class JudgesVotes:
    """One judge's outcome on each row. `distances` say how far its scores lie from gold's threshold, if it has any."""

    outcomes: Ints
    distances: Floats


def annotators_votes(outcomes: Outcomes) -> tuple[PeoplesVotes, Mask]:
    """Each heeded person's newest label on these items, and the rows on which one of those came in a file."""
    dimension = outcomes.run.dimension
    labels = Label.objects.current().filter(annotator__project=dimension.project_id, dimension=dimension)
    item_ids, annotator_ids, values, import_ids = read_columns(labels, "item", "annotator", "value", "source_import")
    items, label_codes = np.array(item_ids, dtype=np.int64), encode(outcomes.scale, values)
    counted = np.isin(items, outcomes.items) & (label_codes >= 0)
    rows = np.searchsorted(outcomes.items, items[counted])
    labelled_in_a_file = np.zeros(len(outcomes), dtype=bool)
    labelled_in_a_file[rows[np.array(import_ids, dtype=bool)[counted]]] = True
    voters = numbered(np.array(annotator_ids, dtype=np.int64)[counted])[1]
    return PeoplesVotes(rows, voters, label_codes[counted]), labelled_in_a_file


def gold_votes(outcomes: Outcomes, labelled_in_a_file: Mask) -> PeoplesVotes:
    """Gold that labels did not make is a vote: a file's is that of voter 0, and a ruling's that of voter 1.

    A file's gold is often the majority of the labels beside it, so it has no vote where a file gave labels too.
    """
    states = outcomes.run.dimension.states.exclude(gold="").exclude(gold_source__in=FROM_LABELS)
    item_ids, sources = map(np.array, read_columns(states, "item", "gold_source"))
    from_a_file = np.isin(sources, [Source.IMPORTED.value])
    imported, ruled = outcomes.among(item_ids[from_a_file]), outcomes.among(item_ids[~from_a_file])
    rows = np.flatnonzero((imported & ~labelled_in_a_file) | ruled)
    return PeoplesVotes(rows, ruled[rows].astype(np.int64), outcomes.gold[rows])


def judges_votes(outcomes: Outcomes) -> dict[int, JudgesVotes]:
    """Each judge's one vote on these items, by its primary key. Where its runs overlap, the first verdict counts."""
    by_judge: dict[int, JudgesVotes] = {}
    for run in _runs_with_a_say(outcomes.run):
        votes = _votes_in(run, outcomes)
        if earlier := by_judge.get(run.version.judge_id):
            voted = earlier.outcomes >= 0
            votes = JudgesVotes(
                np.where(voted, earlier.outcomes, votes.outcomes), np.where(voted, earlier.distances, votes.distances)
            )
        by_judge[run.version.judge_id] = votes
    return {judge_id: votes for judge_id, votes in by_judge.items() if (votes.outcomes >= 0).any()}


def _runs_with_a_say(run: RunOnDimension) -> list[RunOnDimension]:
    """This run, the second opinions on it, and the other judges' newest evaluations. Members vote for an ensemble."""
    evaluations = newest_evaluations(run.dimension).exclude(version__judge=run.version.judge_id)
    rubrics = [run.rubric, current_rubric(run.dimension)]
    runs = [run]
    for other in (*opinions_on(run), *evaluations):
        # An edited prompt or a replaced model leaves the verdicts those of some judge. Another rubric leaves them
        # answers to another question.
        asked = behaviour_of(other.version, other.rubric)
        if any(asked == behaviour_of(other.version, rubric) for rubric in rubrics):
            runs.append(other)
    single_runs = [part for whole in runs for part in _members_runs(whole) or [whole]]
    # A mock judge is given the answer key, so it would be gold's second vote. It fills in where nothing else ran.
    return [part for part in single_runs if not part.version.backend.sees_gold] or single_runs


def _members_runs(run: RunOnDimension) -> list[RunOnDimension]:
    if not run.version.backend.has_members:
        return []
    children = Run.objects.filter(parent=run).select_related("version__judge", "project").order_by("pk")
    return [child.on(run.dimension) for child in children]


def _votes_in(run: RunOnDimension, outcomes: Outcomes) -> JudgesVotes:
    """A pair's two orders make one vote. A few-shot example gets none, since the judge was given its answer."""
    verdicts, _ = coded_calls(run).laid_out(outcomes.items)
    combined = np.where(outcomes.among(run.version.example_item_ids), codes.MISSING, combine_orders(*verdicts))
    return JudgesVotes(combined, _distances(run, outcomes))


def _distances(run: RunOnDimension, outcomes: Outcomes) -> Floats:
    rule = rule_of(run.version)
    cuts = rule.cuts(run.dimension)
    if not cuts:
        return np.zeros(len(outcomes))
    gold_steps = np.argmax(outcomes.gold[:, None] == np.array(ladder_codes(rule, run)), axis=1)
    return distance_from_gold(numbers_of(replace(outcomes, run=run)), cuts, gold_steps)
