"""Raising a notice, and dismissing it."""

from dataclasses import asdict, dataclass
from typing import Literal

from django.db.models import QuerySet
from django.utils import timezone

from judging.models import Judge, Notice, Run, Webhook
from labeller.models import Project


@dataclass(frozen=True)
class Finding:
    kind: Literal["drop", "drift", "gate", "model", "stopped", "rate", "routine"]
    text: str


def raise_notice(*, judge: Judge, findings: list[Finding], run: Run | None = None) -> Notice:
    """A sweep sends it to the webhook, once this transaction has ended."""
    send_at = timezone.now() if Webhook.objects.exists() else None
    return Notice.objects.create(judge=judge, run=run, findings=list(map(asdict, findings)), send_at=send_at)


def open_notices(project: Project) -> QuerySet[Notice]:
    """Newest first."""
    return Notice.objects.filter(judge__project=project, dismissed_at=None).select_related("judge").order_by("-pk")


def dismiss_notices(*, notices: QuerySet[Notice]) -> int:
    """For everyone. They stay in the judge's history."""
    return notices.filter(dismissed_at=None).update(dismissed_at=timezone.now())
