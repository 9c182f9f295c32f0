"""Where a project stands in the loop, and the one thing to do next."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from django.db.models import Count, Exists, OuterRef, Q
from django.urls import reverse

from judging.models import Run, RunOnDimension
from judging.results.evaluations import MAX_MISSING, newest_evaluations
from judging.views.setup.first_judge import needs_first_judge
from labeller.agreement.error_analysis import awaiting_rubric, rubric_was_mended
from labeller.experiments.names import experiments_of
from labeller.items.cases import open_cases
from labeller.items.reading import noted_items
from labeller.models import Case, ItemState, Label, Member, Source
from labeller.models.projects import Dimension
from labeller.projects.ready_made import is_ready_made
from labeller.projects.rubrics import current_rubrics, edit_starts_a_round
from labeller.queues.assignment import LabellingProgress, progress, sample_progress
from labeller.queues.settled_gold import needs_no_more_labels
from labeller.text.wording import counted

if TYPE_CHECKING:
    from judging.gate.outlook import Outlook

ENOUGH_ALONE = 100


@dataclass(frozen=True)
class Stage:
    title: str
    status: str
    url: str
    done: bool


@dataclass(frozen=True)
class NextStep:
    """A step that can be passed over has the one after it as `instead`, which `aside` introduces."""

    title: str
    why: str
    button: str = ""
    url: str = ""
    instead: NextStep | None = None
    aside: str = "Or keep it as it is:"


def annotator_step(member: Member, my_progress: LabellingProgress) -> NextStep:
    if not my_progress.left:
        return NextStep(
            "Nothing is waiting for you", "Everything you did is saved. New items appear here when they come."
        )
    why = "You work on your own: nobody's labels are shown to anyone who may still label that item."
    if member.alone:
        why = "Your label is gold. Where something is wrong, press N and say what: your notes become failure modes."
    button = "Go on labelling" if my_progress.done else "Start labelling"
    return NextStep(_labelling_title(member, my_progress), why, button, reverse("label", args=[member.project.slug]))


def _labelling_title(member: Member, my_progress: LabellingProgress) -> str:
    ahead = sample_progress(member)
    if ahead is None:
        return f"Label {counted(my_progress.left, 'item')}"
    return f"Label {counted(ahead.left, 'item')} {'put first' if ahead.has_picks else 'of the sample'}"


class ProjectProgress:
    """An item has its labels, or its gold, once it has on every dimension in use."""

    def __init__(self, member: Member, dimension: Dimension) -> None:
        self.member, self.dimension, project = member, dimension, member.project
        self.has_experiments = project.every_experiment.exists()
        self.items, counts = project.items.regular().count(), self._count_items()
        self.waiting, self.wanting = self.items - counts["labelled"], self.items - counts["labelled_or_gold"]
        self.covered = counts["labelled_or_imported" if self.wanting < self.waiting else "labelled"]
        self.compared, self.gold = counts["compared"], counts["with_gold"]
        self.whole_gold = counts["answered"] if len(project.dimensions) > 1 else self.gold
        self.lacking_gold = self.items - counts["answered_or_excluded"]
        self.mine = progress(member)
        self.people = project.members.filter(labels=True, annotator__set_aside=False).count()
        self.imported_people = project.annotators.filter(
            Exists(Label.objects.filter(annotator=OuterRef("pk"))), member=None, set_aside=False
        ).count()
        self.cases = open_cases(project).count()
        # This dimension's come first.
        first_this = dict.fromkeys((dimension, *project.dimensions)) if len(project.dimensions) > 1 else [dimension]
        self.runs = list(dict.fromkeys(run for candidate in first_this for run in newest_evaluations(candidate)))
        newest = self.runs[0].pk if self.runs else 0
        self.reviewed = project.runs.filter(reviews__isnull=False, pk__gte=newest).exists()
        self.modes = project.failure_modes.filter(proposed=False).count()
        self.imported = member.annotator.labels.filter(source_import__isnull=False).count()
        self.simulated = project.has_simulated_annotators()

    def _count_items(self) -> dict[str, int]:
        """How many items pass each test on enough dimensions. One pass over their states counts them all."""
        project = self.member.project
        states, every = ItemState.objects.filter(dimension__in=project.dimensions), len(project.dimensions)
        if self.has_experiments:
            states = states.filter(item__experiment=None)
        gold, excluded = ~Q(gold=""), Q(gold_source=Source.EXCLUDED)
        settled = ~Q(state=ItemState.State.WAITING) | excluded
        labelled = settled | needs_no_more_labels(project, "item", OuterRef("dimension"))
        answered = gold | Q(state=ItemState.State.NOT_APPLICABLE)
        tests = {
            "compared": (Q(label_count__gte=2), 1),
            "with_gold": (gold, 1),
            "labelled": (labelled, every),
            "labelled_or_gold": (settled | gold, every),
            "labelled_or_imported": (labelled | Q(gold_source=Source.IMPORTED), every),
            "answered": (answered, every),
            "answered_or_excluded": (answered | excluded, every),
        }
        passes = {f"{name}_on": Count("pk", filter=test) for name, (test, _) in tests.items()}
        counts = {name: Count("item", filter=Q((f"{name}_on__gte", least))) for name, (_, least) in tests.items()}
        return states.values("item").annotate(**passes).aggregate(**counts)

    @cached_property
    def outlook(self) -> Outlook | None:
        from judging.gate.outlook import outlook_of

        return outlook_of(self.member.project)

    def _url(self, name: str, *args: int) -> str:
        return reverse(name, args=[self.dimension.path, *args])

    @property
    def stages(self) -> list[Stage]:
        labelled = f"{self.items - self.waiting:,} of {self.items:,} have their labels"
        if self.covered > self.items - self.waiting:
            labelled = f"{self.covered:,} of {self.items:,} have their labels or imported gold"
        if len(self.member.project.dimensions) > 1:
            labelled += " on every dimension"
        review = f"{self.cases:,} to review" if self.cases else "Nothing to review"
        return [
            Stage("Import", counted(self.items, "item"), self._url("items"), self.items > 0),
            Stage("Label", labelled, self._url("label"), 0 < self.items == self.covered),
            Stage("Notes", counted(self.modes, "failure mode"), self._url("notes"), self.modes > 0)
            if self.member.alone and not self.compared
            else Stage(
                "Agree", f"{self.compared:,} with two labels or more", self._url("agreement"), self.compared > 0
            ),
            Stage("Judge", f"{counted(len(self.runs), 'judge')} run", self._url("judges"), bool(self.runs)),
            Stage("Review", review, self._url("review"), self.reviewed and not self.cases),
            Stage(
                "Gold",
                f"{self.whole_gold:,} of {self.items:,} have gold",
                self._url("gold"),
                self.gold > 0 and not self.lacking_gold,
            ),
        ]

    @property
    def next_step(self) -> NextStep:
        return (
            self._comparing()
            or self._rubric_first(self._getting_gold())
            or self._measuring()
            or self._clearing_up()
            or self._owner(
                "Export the gold",
                "The cases are closed. Take the corrected gold, or try another judge.",
                "Export",
                "export",
            )
        )

    def _owner(self, title: str, why: str, button: str, page: str) -> NextStep:
        if self.member.is_owner:
            return NextStep(title, why, button, self._url(page))
        return NextStep("Nothing is waiting for you", f"The owner's next step: {title.lower()}.")

    def _comparing(self) -> NextStep | None:
        """A diff's sample comes first, since someone waits for its result."""
        if not self.has_experiments:
            return None
        project, results = self.member.project, self._url("results")
        drawn = project.items.filter(experiment__isnull=False, drawn=True)
        unlabelled = ItemState.objects.filter(
            item__in=drawn, dimension__in=project.dimensions, state=ItemState.State.WAITING, gold=""
        )
        if drawn.filter(offered=True).exists() or unlabelled.exclude(gold_source=Source.EXCLUDED).exists():
            if sample_progress(self.member):
                return annotator_step(self.member, self.mine)
            why = "People are checking a comparison of two experiments. Its result comes once they have finished."
            return NextStep("Wait for the sample's labels", why, "See the results", results)
        if not self.items and not self.cases and experiments_of(project).exists():
            why = "See what each version of your app fixed and what it broke."
            return NextStep("Compare the experiments", why, "See the results", results)
        return None

    def _rubric_first(self, step: NextStep | None) -> NextStep | None:
        """Someone alone is not asked for a rubric, since their notes on the first items are how they find one."""
        project = self.member.project
        if not self.member.is_owner or self.member.alone or not self.wanting or self.gold or self.runs:
            return step
        if any(map(edit_starts_a_round, project.dimensions)):
            return step
        for rubric in current_rubrics(project.dimensions):
            # A checklist's criteria say what is asked.
            if not rubric.dimension.checklist and is_ready_made(rubric):
                why = "Say what a good answer is before anyone labels. People and judges are both told it."
                url = reverse("rubric", args=[rubric.dimension.path])
                return NextStep("Write the rubric", rubric.dimension.about(why), "Write it", url, instead=step)
        return step

    def _getting_gold(self) -> NextStep | None:
        if not self.items:
            why = "Upload the model's answers as a spreadsheet or JSON. Labels and gold in the file come along."
            return self._owner("Import items", why, "Import a file", "import")
        if self._short_of_people and self.member.is_owner:
            why = "How well two people agree is the ceiling for any judge, so it takes two. Each gets a link."
            return self._owner("Invite an annotator", why, "Invite", "members")
        # Someone alone with imported gold came to measure a judge, not to label what the file left out.
        only_measuring = self.gold and not self.mine.done and self.people < 2
        if self.wanting and self.mine.left and not only_measuring and not self._can_pause:
            return annotator_step(self.member, self.mine)
        if self.cases:
            return self._reviewing()
        if step := self._clearing_up(more_than=MAX_MISSING * self.gold):
            return step
        if self.gold:
            return None
        why = "Every item is excluded or redacted, so there is nothing to label or to judge."
        return self._waiting() if self.wanting else self._owner("Import more items", why, "Import a file", "import")

    def _reviewing(self) -> NextStep:
        """A first judge need not wait for the review, though its gate may."""
        title, url = f"Review {counted(self.cases, 'case')}", self._url("review-next")
        why = "You see what everyone said, and decide. Any that you have not labelled, you label blind first."
        if not self.runs and not open_cases(self.member.project).exclude(reason=Case.Reason.CONFLICT).exists():
            title = f"Settle {counted(self.cases, 'conflict')}"
            why = f"People differ on these, so they have no gold yet. {why}"
        first_run = self._first_run() if self.gold and not self.runs else None
        return NextStep(title, why, "Start reviewing", url, instead=first_run, aside="Or leave that for later:")

    @property
    def _can_pause(self) -> bool:
        """Whether there are labels enough for the next step. Once a judge has been run, the looks say so."""
        if self.outlook and self.outlook.run:
            return not self.outlook.wants_labels and not sample_progress(self.member)
        # Alone, a hundred are enough to go on with, however many the file had.
        return self.member.alone and self.whole_gold >= ENOUGH_ALONE

    def _clearing_up(self, more_than: float = 0) -> NextStep | None:
        """A few items that wait for a clearer rubric need not hold up measuring a judge."""
        if self.lacking_gold > more_than:
            for dimension in self.member.project.dimensions:
                if (unclear := awaiting_rubric(dimension).count()) > more_than:
                    why = f"Ruled unclear, and without gold until labelled again: {counted(unclear, 'item')}."
                    url = reverse("error-analysis", args=[dimension.path])
                    if rubric_was_mended(dimension):
                        why = dimension.about(f"The rubric has been edited. {why}")
                        return self._labelling_again(why, url)
                    return NextStep("Make the rubric clearer", dimension.about(why), "See what was unclear", url)
        return None

    def _labelling_again(self, why: str, url: str) -> NextStep:
        if self.member.is_owner:
            return NextStep("Label the unclear items again", why, "Queue them again", url)
        return NextStep("Nothing is waiting for you", "The owner's next step: label the unclear items again.")

    @property
    def _short_of_people(self) -> bool:
        too_few = not self.people or self.people + self.imported_people < self.member.project.overlap
        return bool(self.wanting and not self.gold and too_few)

    def _waiting(self) -> NextStep:
        why = f"Gold forms once an item has its labels. Still short of them: {counted(self.wanting, 'item')}."
        if self.member.is_owner and not self.compared:
            return NextStep("Wait for the other annotators", why, "See how far they are", self._url("team"))
        return NextStep("Wait for the other annotators", why, "See the agreement so far", self._url("agreement"))

    def _measuring(self) -> NextStep | None:
        from judging.runs.outdated import change_since

        project = self.member.project
        if not self.runs and self.member.alone and not project.has_dimensions and noted_items(project).exists():
            why = "Tag the notes that describe the same failure. One step then makes it a question with its own judge."
            return NextStep("Group your notes", why, "Open the notes", self._url("notes"))
        if not self.runs:
            return self._first_run()
        run = self.runs[0]
        name = run.version.judge.name
        if run.state != Run.State.FINISHED:
            why = "It is at work." if run.is_running else "It stopped before the end, and can be resumed."
            return NextStep(f"Finish the run of {name}", why, "See the run", self._url("run", run.pk))
        if self.outlook and self.outlook.wants_a_run and self.outlook.run:
            return self._running_again(self.outlook.run)
        if run.version.backend.served and change_since(run):
            return self._running_again(run)
        if not self.reviewed:
            why = "See whether it can be trusted. Then review its disagreements: some will be errors in gold."
            return NextStep(f"Read the report on {name}", why, "Open the report", self._url("report", run.pk))
        return self._waiting() if self.wanting and self.people > 1 else None

    def _first_run(self) -> NextStep:
        why = "There is gold to measure one against: the labels that people agree on."
        page = "first-judge" if needs_first_judge(self.member) else "judges"
        return self._owner("Run a judge", why, "Choose a judge", page)

    def _running_again(self, last: RunOnDimension) -> NextStep:
        from judging.runs.outdated import change_since

        why = "There are enough labels for the next look. Items that it has judged already come from the cache."
        if change := change_since(last):
            why = change.sentence
        return self._owner(f"Run {last.version.judge.name} again", why, "Open the judges", "judges")
