from django.db import models
from django.utils import timezone

from judging.models.judges import JudgeVersion
from judging.models.runs import Run
from labeller.fields import AnyJSONField, AnyTextField
from labeller.models.projects import Dimension


class Search(models.Model):
    """A search on dev for a better prompt than one version's, and the one test of its winner on the hold-out."""

    version = models.ForeignKey(JudgeVersion, models.CASCADE, related_name="searches")
    writer = models.ForeignKey(JudgeVersion, models.CASCADE, related_name="+", help_text="Its model writes prompts.")
    dimension = models.ForeignKey(Dimension, models.CASCADE, related_name="+")
    max_calls = models.PositiveIntegerField()
    cap = models.FloatField(null=True, help_text="Dollars.")

    # Fixed at the start, so that going over the search again leads to the same place.
    rubric_ids = AnyJSONField()
    train = AnyJSONField(help_text="The dev items to learn from, as [primary key, gold].")
    validation = AnyJSONField(help_text="The dev items that choose the winner, in the same form.")
    held_out = AnyJSONField(help_text="The primary keys of the items that test it.")
    test_calls = models.PositiveIntegerField(help_text="Set aside for that test.")

    state = models.CharField(max_length=8, choices=Run.State, default=Run.State.RUNNING, db_index=True)
    stop = models.CharField(max_length=16, choices=Run.Stop, blank=True)
    stop_reason = AnyTextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    winner = models.ForeignKey("Candidate", models.SET_NULL, null=True, related_name="+", help_text="Set once.")
    # `SearchResult.stored` writes it.
    result = AnyJSONField(default=dict, help_text="Once finished, a `Result`.")
    made = models.ForeignKey(JudgeVersion, models.SET_NULL, null=True, related_name="found_by")

    @property
    def is_running(self) -> bool:
        return self.state == Run.State.RUNNING

    @property
    def is_finished(self) -> bool:
        return self.state == Run.State.FINISHED

    @property
    def runs(self) -> models.QuerySet[Run]:
        return Run.objects.filter(candidate__search=self)


class Candidate(models.Model):
    """A prompt that a search has tried. Its first is the version's own, and each other one took a call to write."""

    search = models.ForeignKey(Search, models.CASCADE, related_name="candidates")
    prompt = AnyTextField(blank=True)
    written = models.BooleanField(default=False, help_text="False for a call that brought no reply.")
    erased = models.BooleanField(db_default=False, default=False, help_text="It had a prompt, until a redaction.")
    cost = models.FloatField(default=0, help_text="Of writing it: the worst case, until the reply says.")

    class Meta:
        ordering = ["pk"]
