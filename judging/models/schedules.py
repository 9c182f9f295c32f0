from django.db import models
from django.db.models import Q
from django.utils import timezone

from judging.models.judges import Judge
from judging.models.runs import Run, RunOnDimension
from labeller.fields import AnyJSONField
from labeller.models.projects import Annotator, Dimension


class Schedule(models.Model):
    """How often a judge is measured again."""

    class Every(models.TextChoices):
        DAILY = "daily"
        WEEKLY = "weekly"
        MONTHLY = "monthly"

    judge = models.OneToOneField(Judge, models.CASCADE, related_name="schedule")
    every = models.CharField(max_length=8, choices=Every)
    cap = models.FloatField(null=True, help_text="Dollars for each run.")
    batch = models.BooleanField(default=False)
    since = models.DateTimeField(help_text="Runs fall due whole days, weeks or months after this.")
    next_at = models.DateTimeField(db_index=True)


class Recalibration(models.Model):
    """What a scheduled run came to on one dimension. Each figure is a `Figure` as a dictionary."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="recalibrations")
    dimension = models.ForeignKey(Dimension, models.CASCADE, related_name="+")
    checked_for = models.DateTimeField(null=True, help_text="The run's `resumed_at`: one that resumes is checked anew.")

    gold_version = models.PositiveBigIntegerField(default=0, help_text="The one gold behind all three figures.")
    kappa = AnyJSONField(null=True, help_text="Null until the run is complete.")
    change = AnyJSONField(null=True, help_text="Kappa less the previous run's.")
    drift = AnyJSONField(null=True, help_text="Kappa less the baseline's.")
    gate = models.CharField(max_length=16, blank=True)
    reported_models = AnyJSONField(default=list)
    baseline = models.BooleanField(default=False, help_text="Later runs are set against the newest one so marked.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "dimension"], name="one_recalibration_a_dimension")]

    @property
    def measured(self) -> RunOnDimension:
        return self.run.on(self.run.project.dimension_with(self.dimension_id))


class Notice(models.Model):
    """What work that runs by itself found wrong. It quotes no item, no reply and no vendor's message."""

    judge = models.ForeignKey(Judge, models.CASCADE, null=True, related_name="notices", help_text="Null for the site.")
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="notices")
    annotator = models.ForeignKey(
        Annotator, models.CASCADE, null=True, related_name="notices", help_text="In place of a judge, who differs."
    )
    findings = AnyJSONField(help_text="A list of {kind, text}.")
    about = models.CharField(max_length=40, blank=True, db_default="", help_text="A failure that has yet to be mended.")
    created_at = models.DateTimeField(default=timezone.now)
    dismissed_at = models.DateTimeField(null=True)

    send_at = models.DateTimeField(null=True, db_index=True, help_text="When the webhook is next tried, if it is.")
    attempts = models.PositiveSmallIntegerField(default=0)
    delivery = models.CharField(max_length=100, blank=True, help_text="How the last attempt went.")

    @property
    def subject(self) -> Judge | Annotator | None:
        """What it is about, or None for the site's own upkeep."""
        return self.judge or self.annotator

    @property
    def is_of_production(self) -> bool:
        return any(finding["kind"] in ("rate", "routine") for finding in self.findings)

    @property
    def topic(self) -> str:
        """The one word that it is listed under."""
        if self.annotator_id:
            return "Person"
        if any(finding["kind"] == "rate" for finding in self.findings):
            return "Fall"
        return "Routine" if self.is_of_production else "Judge"


class Webhook(models.Model):
    """Where the site's notices are sent. Only a site administrator sets it."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    url = models.CharField(max_length=1000)

    class Meta:
        constraints = [models.CheckConstraint(condition=Q(id=1), name="one_webhook_a_site")]
