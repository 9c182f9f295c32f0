"""What a search's winner fixed and broke on dev. The hold-out's items are only ever counted. It loads numpy."""

from judging.models import Call, Candidate, Search
from judging.results.outcomes import Outcomes, read_outcomes
from labeller.items.splits import DEV


def moved_on_dev(search: Search) -> tuple[tuple[Outcomes, Outcomes], list[int], list[int]]:
    """The old and new outcomes, then the items fixed and the items broken."""
    assert search.winner

    def outcomes(candidate: Candidate) -> Outcomes:
        runs = candidate.runs.filter(split=DEV)
        return read_outcomes(runs.latest("pk").on(search.dimension), split=DEV, calls=Call.objects.filter(run__in=runs))

    old, new = outcomes(search.candidates.earliest("pk")), outcomes(search.winner)
    was_wrong, was_right = new.among(old.items[old.differs]), new.among(old.items[old.scored & ~old.differs])
    return (
        (old, new),
        new.items[was_wrong & new.scored & ~new.differs].tolist(),
        new.items[was_right & new.differs].tolist(),
    )
