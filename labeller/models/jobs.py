from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone

from labeller.fields import AnyJSONField, AnyTextField
from labeller.models.projects import Project

# Up to this many items, or bytes of a file, the work is done while the page waits.
BIG_PROJECT, BIG_FILE = 2000, 1_000_000
KEPT_FOR = timedelta(days=1)


class Job(models.Model):
    """Long work that a page has left to the worker, or that a worker finishes if its process dies."""

    class Kind(models.TextChoices):
        COPY = "copy"
        PAIRS = "pairs"
        VERDICTS = "verdicts"
        DELETION = "deletion"
        GROUPING = "grouping"
        SLICES = "slices"

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    kind = models.CharField(max_length=16, choices=Kind)
    step = models.CharField(max_length=24, blank=True, db_default="", help_text="For slices, the name of their `Step`.")
    title = AnyTextField()
    project = models.ForeignKey(Project, models.SET_NULL, null=True, related_name="jobs")
    by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    arguments = AnyJSONField(default=dict)
    state = models.CharField(max_length=8, choices=State, default=State.QUEUED, db_index=True)
    share = models.FloatField(default=0)
    said = AnyJSONField(default=list, help_text="What came of it, and then any warnings.")
    url = AnyTextField(blank=True, help_text="Where its result is.")
    touched_at = models.DateTimeField(default=timezone.now)

    UNDER_WAY = (State.QUEUED, State.RUNNING)
    # These hold items' text while they work, and could write it after an erasure.
    CARRYING_TEXT = (Kind.COPY, Kind.PAIRS, Kind.VERDICTS, Kind.GROUPING)

    @classmethod
    def submit(cls, **fields: Any) -> "Job":
        """Record a job, or give the same one if it is under way already. Call it with the project locked."""
        under_way = cls.objects.filter(state__in=cls.UNDER_WAY, project=fields["project"], by=fields["by"])
        same = (job for job in under_way if (job.kind, job.arguments) == (fields["kind"], fields["arguments"]))
        return next(same, None) or cls.objects.create(**fields)

    @property
    def under_way(self) -> bool:
        return self.state in self.UNDER_WAY


class Hold(models.Model):
    """A claim on one piece of background work, or its last failure. Only `labeller.db.holding` makes one."""

    class Kind(models.TextChoices):
        IMPORT = "import", "Finishing an import"
        JOB = "job", "Finishing a deletion or a change to many items"
        SEARCH = "search", "A search for a better prompt"
        COPY = "copy", "Removing an unfinished copy"
        VERDICTS = "verdicts", "Removing an unfinished import of verdicts"
        SCHEDULE = "schedule", "Starting a scheduled run"
        CHECK = "check", "Checking a scheduled run"
        WEBHOOK = "webhook", "Sending a notice"
        ROUTINE = "routine", "The routine"
        OUTBOX = "outbox", "Sending verdicts"
        SYNC = "sync", "Syncing a connection"
        SCORES = "scores", "Making judges of an import's scores"
        TEAM = "team", "Comparing a project's people"
        TEXT_INDEX = "text index", "Indexing a project's text"
        INBOX = "inbox", "Clearing old traces"
        OLD_JOBS = "old jobs", "Clearing old jobs"
        COMPACTING = "compacting", "Compacting the database after an erasure"
        CACHE = "cache", "Trimming the cache"
        OLD_FILES = "old files", "Clearing old uploads"
        OLD_BATCHES = "old batches", "Clearing old batches"

    # The failures of these show in their project. The others' show to the site's administrators.
    OF_A_PROJECT = (Kind.SEARCH, Kind.SCHEDULE, Kind.CHECK, Kind.ROUTINE, Kind.OUTBOX, Kind.SYNC)

    kind = models.CharField(max_length=16, choices=Kind)
    subject = models.BigIntegerField(help_text="The primary key of what is worked on, or 0 for a chore.")
    token = models.CharField(max_length=32, blank=True, help_text="Its holder's. Empty while it rests.")
    until = models.DateTimeField(help_text="When the lease or the rest ends.")
    failures = models.PositiveIntegerField(default=0, help_text="Attempts in a row that failed or died.")
    problem = AnyTextField(blank=True)
    failed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "subject"], name="one_hold_a_subject")]
