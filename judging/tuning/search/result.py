"""What a search has spent and found."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from django.db.models import Sum

from judging.costs import dollars
from judging.models import Call, HoldoutEvaluation, Search
from judging.tuning.differences import VersionDiff
from labeller.models import Project
from labeller.text.wording import counted, interval, signed
from metrics.figure import Figure
from metrics.multiplicity import lower_limit, tail_of_try

NO_WINNER = "No prompt did better on dev, so the hold-out was not used."


@dataclass(frozen=True)
class SearchResult:
    """The test of a search's winner on the hold-out, which was the project's `number`-th such test.

    `harmed` names the judge's other dimensions on which the winner is clearly worse.
    """

    difference: Figure = field(default_factory=lambda: Figure.missing(NO_WINNER))
    better: bool = False
    fixed: int = 0
    broken: int = 0
    harmed: list[str] = field(default_factory=list)
    number: int = 1

    @classmethod
    def of(cls, search: Search) -> "SearchResult":
        if not search.result:
            return cls(Figure.missing("The search has not finished."))
        return cls(**search.result | {"difference": Figure(**search.result["difference"])})

    def stored(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def least_gain(self) -> float | None:
        """The lower limit at this test's own level. The estimate of a gain that was confirmed leans high."""
        return lower_limit(self.difference, tail_of_try(self.number))

    @property
    def improved(self) -> bool:
        return self.better and not self.harmed


def next_test_number(project: Project) -> int:
    """The place of the next test among those that searches have made on the hold-out. A redraw resets nothing."""
    tested = HoldoutEvaluation.objects.filter(run__project=project, run__candidate__isnull=False)
    return tested.values("run__candidate__search").distinct().count() + 1


def calls_made(search: Search) -> int:
    """Those under way count, and those that the cache answered do not."""
    judged = Call.objects.filter(run__in=search.runs, follows=False, cached=False).count()
    return judged + search.candidates.count() - 1


def spent(search: Search) -> float:
    judged = search.runs.aggregate(sum=Sum("spent", default=0.0))["sum"]
    return float(judged + search.candidates.aggregate(sum=Sum("cost", default=0.0))["sum"])


class SearchReport:
    def __init__(self, search: Search) -> None:
        self.search, self.result = search, SearchResult.of(search)
        # The first candidate is the judge's own prompt. One without a prompt is a reply that held none.
        answered = search.candidates.filter(written=True)
        usable = answered.exclude(prompt="", erased=False)
        self.tries, self.written = answered.count() - 1, max(0, usable.count() - 1)
        unsent = Call.objects.filter(run__in=search.runs, follows=False).exclude(state=Call.State.DONE)
        self.calls, self.spent = calls_made(search) - unsent.count(), spent(search)

    @property
    def priced(self) -> bool:
        return self.search.version.priced and self.search.writer.priced

    @property
    def progress(self) -> str:
        search = self.search
        money = f" · {dollars(self.spent)} spent" if self.priced else ""
        money += "" if search.cap is None else f" of a {dollars(search.cap)} cap"
        prompts = f"{counted(self.written, 'prompt')} written"
        if self.tries > self.written:
            prompts = f"{counted(self.written, 'usable prompt')} from {counted(self.tries, 'request')} for one"
        return f"{prompts} · {self.calls:,} of at most {search.max_calls:,} calls{money}"

    @property
    def sentence(self) -> str:
        search, result = self.search, self.result
        if search.is_running:
            return "Testing the winner on the hold-out." if search.winner_id else "Searching on dev."
        if not search.is_finished:
            return f"The search stopped. {search.stop_reason}"
        stays = f"The judge stays at version {search.version.number}."
        if not result.difference.defined:
            return f"{result.difference.undefined} {stays}"
        finding = self._finding
        if search.made:
            return f"The hold-out confirms a better prompt, which is now version {search.made.number}. {finding}"
        if result.improved:
            return (
                f"The hold-out confirms a better prompt. {finding} The judge was edited meanwhile, so it was not saved."
            )
        if result.better:
            return f"The best prompt does worse on {', '.join(result.harmed)}. {finding} {stays}"
        return f"The hold-out does not confirm that the best prompt is better. {finding} {stays}"

    @property
    def _finding(self) -> str:
        result, figure = self.result, self.result.difference
        moved = f"On {counted(figure.n, 'held-out item')} it fixed {result.fixed:,} and broke {result.broken:,}"
        if result.better:
            change = f"a gain in kappa of at least {signed(result.least_gain)}"
        else:
            change = f"a change in kappa of {signed(figure.value)} ({interval(figure, 'signed')})"
        if result.number == 1:
            return f"{moved}, {change}."
        earlier = counted(result.number - 1, "earlier winner")
        return f"{moved}, {change}. The test was stricter, since the hold-out had already tested {earlier}."

    @cached_property
    def difference(self) -> VersionDiff | None:
        version, winner = self.search.version, self.search.winner
        if not (winner and winner.prompt):
            return None
        improved = version.with_prompt(winner.prompt)
        improved.number = self.search.made.number if self.search.made else version.number + 1
        return VersionDiff(version, improved)

    def as_json(self) -> dict[str, Any]:
        search, result = self.search, self.result
        return {
            "search": search.pk,
            "state": search.state,
            "stop": search.stop or None,
            "summary": self.sentence,
            "improved": result.improved,
            "version": (search.made or search.version).number,
            "holdout_difference": result.difference.as_dict(),
            "least_gain": result.least_gain,
            "holdout_test": result.number if result.difference.defined else None,
            "fixed": result.fixed,
            "broken": result.broken,
            "prompt": self.difference and self.difference.new.prompt,
            "diff": self.difference and self.difference.unified,
            "prompts_written": self.written,
            "calls": self.calls,
            "max_calls": search.max_calls,
            "spent": round(self.spent, 8) if self.priced else None,
        }
