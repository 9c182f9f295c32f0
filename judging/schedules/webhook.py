"""Sending notices to the site's webhook."""

import html
import json
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from judging.judges.endpoints import is_web_address
from judging.models import Notice, Webhook
from judging.runs.dispatch import send
from labeller.errors import InvalidInput

SECONDS = 5.0
# The waits between attempts. The shortest is far longer than an attempt, so two are never in flight together.
WAITS = [timedelta(minutes=minutes) for minutes in (1, 10, 60)]
DELIVERED = "Delivered"


def webhook_url() -> str:
    return Webhook.objects.values_list("url", flat=True).first() or ""


def set_webhook(*, url: str) -> None:
    """An empty URL removes it."""
    if not (url := url.strip()):
        Webhook.objects.all().delete()
    elif is_web_address(url) and len(url) <= 1000:
        Webhook.objects.update_or_create(pk=1, defaults={"url": url})
    else:
        raise InvalidInput("A webhook's URL starts with http:// or https://, and holds no spaces.")


def send_test() -> None:
    if not (url := webhook_url()):
        raise InvalidInput("No webhook is set yet.")
    outcome, _ = _post_json(url, {"event": "test", "text": "Adjudica's notices will arrive here."})
    if outcome != DELIVERED:
        raise InvalidInput(f"The test message was not delivered. {outcome}.")


def sweep() -> None:
    for notice_id, attempts in list(Notice.objects.filter(send_at__lte=timezone.now()).values_list("pk", "attempts")):
        send("judging.deliver_notice", notice_id, attempts)


def deliver(notice_id: int, attempts: int) -> None:
    """Make one attempt, unless someone else has. The next is booked first, so a crash loses nothing."""
    now, notices = timezone.now(), Notice.objects.filter(pk=notice_id)
    again_at = now + WAITS[attempts] if attempts < len(WAITS) else None
    if not notices.filter(attempts=attempts, send_at__lte=now).update(attempts=attempts + 1, send_at=again_at):
        return
    notice, url = notices.select_related("judge__project").first(), webhook_url()
    outcome, passing = _post_json(url, payload_of(notice)) if url and notice else ("The webhook was removed", False)
    notices.update(delivery=outcome, send_at=again_at if passing else None)


def payload_of(notice: Notice) -> dict[str, Any]:
    judge, project = notice.judge, notice.judge.project
    page = reverse("judge-history", args=[project.slug, judge.pk])
    if notice.is_of_production:
        page = reverse("production", args=[project.slug])
    link = settings.ADJUDICA_URL.rstrip("/") + page
    summary = f"{judge.name} in {project.name}: {' '.join(finding['text'] for finding in notice.findings)}"
    return {
        "event": "notice",
        "id": notice.pk,
        "created_at": notice.created_at.isoformat(),
        "project": project.slug,
        "judge": judge.name,
        "run": notice.run_id,
        "findings": notice.findings,
        "url": link,
        # Chat services show this field, and read angle brackets in it as mentions and links.
        "text": html.escape(summary, quote=False),
    }


def _post_json(url: str, payload: dict[str, Any]) -> tuple[str, bool]:
    return post(url, json.dumps(payload).encode(), {"Content-Type": "application/json"})


def post(url: str, body: bytes, headers: dict[str, str]) -> tuple[str, bool]:
    """How it went, without the URL, which is often a secret; and whether another try could go better."""
    import httpx2

    try:
        # The reply's body is never read, so it can be neither long nor slow.
        with httpx2.stream(
            "POST", url, content=body, headers=headers, timeout=SECONDS, follow_redirects=False
        ) as reply:
            status = reply.status_code
    except httpx2.TimeoutException:
        return f"No answer came in {SECONDS:g} s", True
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError):
        return "The server could not be reached", True
    if 200 <= status < 300:
        return DELIVERED, False
    redirect = ", and redirects are not followed" if 300 <= status < 400 else ""
    return f"The server answered HTTP {status}{redirect}", status >= 500 or status in (408, 429)
