"""What a search has spent and found."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from django.db.models import Sum

from judging.costs import dollars
from judging.models import Call, Search
from judging.tuning.differences import Difference
from labeller.text.wording import counted, interval, signed
from metrics.figure import Figure

NO_WINNER = "No prompt did better on dev, so the hold-out was not used."


@dataclass(frozen=True)
class Result:
    """Of the test on the hold-out. `harmed` names the judge's other dimensions on which the winner is clearly worse."""

    difference: Figure = field(default_factory=lambda: Figure.missing(NO_WINNER))
    better: bool = False
    fixed: int = 0
    broken: int = 0
    harmed: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, search: Search) -> "Result":
        if not search.result:
            return cls(Figure.missing("The search has not finished."))
        return cls(**search.result | {"difference": Figure(**search.result["difference"])})

    def stored(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def improved(self) -> bool:
        return self.better and not self.harmed


def calls_made(search: Search) -> int:
    """Those under way count, and those that the cache answered do not."""
    judged = Call.objects.filter(run__in=search.runs, follows=False, cached=False).count()
    return judged + search.candidates.count() - 1


def spent(search: Search) -> float:
    judged = search.runs.aggregate(sum=Sum("spent", default=0.0))["sum"]
    return float(judged + search.candidates.aggregate(sum=Sum("cost", default=0.0))["sum"])


class SearchReport:
    def __init__(self, search: Search) -> None:
        self.search, self.result = search, Result.of(search)
        self.tried = search.candidates.filter(written=True).count() - 1
        unsent = Call.objects.filter(run__in=search.runs, follows=False).exclude(state=Call.State.DONE)
        self.calls, self.spent = calls_made(search) - unsent.count(), spent(search)

    @property
    def priced(self) -> bool:
        return self.search.version.priced and self.search.writer.priced

    @property
    def progress(self) -> str:
        search = self.search
        money = f" · {dollars(self.spent)} spent" * self.priced
        money += "" if search.cap is None else f" of a {dollars(search.cap)} cap"
        return f"{counted(self.tried, 'prompt')} written · {self.calls:,} of at most {search.max_calls:,} calls{money}"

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
        figure = result.difference
        found = (
            f"On {counted(figure.n, 'held-out item')} it fixed {result.fixed:,} and broke {result.broken:,}, a change "
            f"in kappa of {signed(figure.value)} ({interval(figure, 'signed')})."
        )
        if search.made:
            return f"The hold-out confirms a better prompt, which is now version {search.made.number}. {found}"
        if result.improved:
            return (
                f"The hold-out confirms a better prompt. {found} The judge was edited meanwhile, so it was not saved."
            )
        if result.better:
            return f"The best prompt does worse on {', '.join(result.harmed)}. {found} {stays}"
        return f"The hold-out does not confirm that the best prompt is better. {found} {stays}"

    @cached_property
    def difference(self) -> Difference | None:
        version, winner = self.search.version, self.search.winner
        if not (winner and winner.prompt):
            return None
        other = version.with_prompt(winner.prompt)
        other.number = self.search.made.number if self.search.made else version.number + 1
        return Difference(version, other)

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
            "fixed": result.fixed,
            "broken": result.broken,
            "prompt": self.difference and self.difference.new.prompt,
            "diff": self.difference and self.difference.unified,
            "prompts_written": self.tried,
            "calls": self.calls,
            "max_calls": search.max_calls,
            "spent": round(self.spent, 8) if self.priced else None,
        }
