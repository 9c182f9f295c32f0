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
    """Long work that a page has left to the worker."""

    class Kind(models.TextChoices):
        COPY = "copy"
        PAIRS = "pairs"
        VERDICTS = "verdicts"
        DELETION = "deletion"

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    kind = models.CharField(max_length=16, choices=Kind)
    title = AnyTextField()
    project = models.ForeignKey(Project, models.SET_NULL, null=True, related_name="jobs")
    by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    arguments = AnyJSONField(default=dict)
    state = models.CharField(max_length=8, choices=State, default=State.QUEUED, db_index=True)
    attempt = models.PositiveIntegerField(default=0, help_text="Only the newest attempt may go on.")
    share = models.FloatField(default=0)
    said = AnyJSONField(default=list, help_text="What came of it, and then any warnings.")
    url = AnyTextField(blank=True, help_text="Where its result is.")
    touched_at = models.DateTimeField(default=timezone.now)

    UNDER_WAY = (State.QUEUED, State.RUNNING)

    @classmethod
    def submit(cls, **fields: Any) -> "Job":
        """The same one, if it is under way already. Call it with the project locked."""
        known = cls.objects.filter(state__in=cls.UNDER_WAY, project=fields["project"], by=fields["by"])
        same = (one for one in known if (one.kind, one.arguments) == (fields["kind"], fields["arguments"]))
        return next(same, None) or cls.objects.create(**fields)

    @property
    def under_way(self) -> bool:
        return self.state in self.UNDER_WAY
