"""Removing text for good: a whole project, one item, or a person's name. Each is logged."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from adjudica.workflows.residue import UNDER_WAY, clear_residue, discard_drafts, discard_drafts_of, discard_uploads
from judging.models import Batch, Call, Delivery, Destination, Example, Exchange, JudgeVersion, Run, Trace
from judging.production.inbox import forget
from judging.runs.control import stop_run
from judging.tuning.search.control import erase_searches
from labeller import gold
from labeller.accounts import anonymising
from labeller.accounts.access import projects_of
from labeller.db.batches import batches
from labeller.db.locking import locked
from labeller.errors import InvalidInput
from labeller.items.settling import settle
from labeller.items.tags import erase_tags
from labeller.models import (
    Annotator,
    Assignment,
    Case,
    Content,
    Event,
    GoldEntry,
    Import,
    Item,
    Job,
    Label,
    Project,
    Role,
    Ruling,
    SignInLink,
    Skip,
    Source,
)
from labeller.models.jobs import BIG_PROJECT
from labeller.models.projects import DOOMED
from labeller.text.names import name_key
from labeller.text.wording import counted

BATCH = 200
ERASED_CAUSE = "It stopped on an error. The message was erased with a redacted item, which it may have quoted."


def _in_batches(rows: QuerySet[Any]) -> Iterator[list[int]]:
    """The ids of rows that the caller removes as it goes."""
    while batch := list(rows.order_by().values_list("pk", flat=True)[:BATCH]):
        started = time.monotonic()
        yield batch
        if connection.vendor == "sqlite":
            # SQLite's waiting writers poll for the lock, and would never find it free between batches.
            time.sleep(time.monotonic() - started)


def delete_project(*, project: Project, by: str) -> Job | None:
    """Access ends in one short transaction. The rows then go in batches, so other projects keep working.

    A big project's are left to the worker, whose job is returned.
    """
    big = project.items.all()[BIG_PROJECT:].exists() or _calls_of(project)[10 * BIG_PROJECT :].exists()
    size = f"{project.name}: {counted(project.items.count(), 'item')}"
    with locked(project):
        Event.objects.create(project_slug=project.slug, by=by, action="deleted the project", detail=size)
        project.imports.filter(state__in=UNDER_WAY).update(state=Import.State.STOPPED)
        discard_drafts(project)
        project.members.all().delete()
        Destination.objects.filter(judge__project=project).delete()
        SignInLink.objects.filter(project=project).delete()
        Project.objects.filter(pk=project.pk).update(slug=f"{DOOMED}{project.pk}")
        for run_id in project.runs.exclude(state=Run.State.FINISHED).values_list("pk", flat=True):
            stop_run(run_id=run_id, reason="The project was deleted.")
        project.jobs.all().delete()
        job = Job.objects.create(
            kind=Job.Kind.DELETION,
            title=f"Deleting {project.name}",
            project=project,
            by=User.objects.filter(username=by).first(),
            state=Job.State.QUEUED if big else Job.State.RUNNING,
        )
    if big:
        return job
    purge(project)
    job.delete()
    return None


def _calls_of(project: Project) -> QuerySet[Call]:
    return Call.objects.filter(run__project=project)


def purge(project: Project, report: Callable[[float], None] = lambda share: None) -> None:
    """It is safe to repeat."""
    total, done = max(1, _calls_of(project).count() + project.items.count()), 0
    discard_uploads(project)
    forget(project)
    Batch.objects.filter(run__project=project).update(problem="")
    for run in project.runs.all():
        for call_ids in _in_batches(run.calls.all()):
            Call.objects.filter(pk__in=call_ids).only("pk").delete()
            report((done := done + len(call_ids)) / total)
    for item_ids in _in_batches(project.items.all()):
        with transaction.atomic():
            items = Item.objects.filter(pk__in=item_ids)
            content_ids = list(items.values_list("content", flat=True))
            items.only("pk").delete()
            Content.objects.filter(pk__in=content_ids).only("pk").delete()
        report((done := done + len(item_ids)) / total)
    Project.objects.filter(pk=project.pk).delete()
    clear_residue()


def copies_of(item: Item) -> QuerySet[Item]:
    """The item, and any in its project with the same text under another id."""
    return Item.objects.filter(project=item.project_id, digest=item.digest)


@dataclass(frozen=True)
class Elsewhere:
    """Other projects that hold an item's text. A user may redact the `items` of those they own.

    Those that they are not a member of are only counted.
    """

    items: list[Item]
    owned: list[Project]
    not_owned: list[Project]
    unnamed: int


def elsewhere(item: Item, user: User) -> Elsewhere:
    """Copies in other projects, and the pairs made from a single answer or the answers behind a pair."""
    content, same = item.content, Q(digest=item.digest)
    made_from = Q(content__question=content.question) & ~Q(project__kind=item.project.kind)
    for answer, length in ((content.answer_a, item.length_a), (content.answer_b, item.length_b)):
        if answer:
            in_a_position = Q(length_a=length, content__answer_a=answer) | Q(length_b=length, content__answer_b=answer)
            same |= in_a_position & made_from
    others = Item.objects.exclude(project=item.project_id).exclude(project__slug__startswith=DOOMED)
    items = list(others.filter(same, redacted=False).select_related("project").order_by("project", "pk"))
    projects = list(dict.fromkeys(one.project for one in items))
    known = set(projects_of(user))
    lesser = Project.objects.filter(members__user=user, members__role__in=[Role.ANNOTATOR, Role.ADJUDICATOR])
    owned = known - set(lesser)
    return Elsewhere(
        items=[one for one in items if one.project in owned],
        owned=[project for project in projects if project in owned],
        not_owned=[project for project in projects if project in known - owned],
        unnamed=len(set(projects) - known),
    )


def redact_everywhere(*, item: Item, user: User, reason: str = "") -> None:
    """Redact an item in every project of this user's that holds its text.

    The item itself goes last: after a refusal, its text is what finds the rest again.
    """
    for other in elsewhere(item, user).items:
        try:
            redact_item(item=other, by=user.username, reason=reason)
        except InvalidInput as rejection:
            raise InvalidInput(f"In {other.project.name}: {rejection}") from rejection
    redact_item(item=item, by=user.username, reason=reason)


def versions_quoting(project: Project, item_ids: list[int]) -> list[JudgeVersion]:
    """The judge versions that put one of these items into every request, as a few-shot example."""
    quoting = Example.objects.filter(item__in=item_ids).values("version")
    versions = JudgeVersion.objects.filter(Q(pk__in=quoting) | Q(memberships__member__in=quoting))
    return list(versions.filter(judge__project=project).distinct())


def redact_item(*, item: Item, by: str, reason: str = "") -> None:
    """Erase an item's text and whatever may quote it, and exclude the item. It is safe to repeat.

    Its id, its labels' values and a hash of its text stay: an import recognises it by them.
    """
    project = item.project
    with locked(project):
        item_ids = list(copies_of(item).values_list("pk", flat=True))
        quoting = versions_quoting(project, item_ids)
        _require_quiet(project, quoting)
        for key in copies_of(item).filter(redacted=False).values_list("key", flat=True):
            detail = f"{key}: {reason}" if reason else key
            Event.objects.create(project_slug=project.slug, by=by, action="redacted an item", detail=detail)
        _erase_text(item_ids)
        erase_tags(project, item_ids)
        erase_searches(project, item_ids)
        _erase_calls(Call.objects.filter(item__in=item_ids))
        # A vendor's message may quote the request.
        project.runs.filter(stop=Run.Stop.ERROR).update(stop_reason=ERASED_CAUSE)
        Batch.objects.filter(run__project=project).update(problem="")
        _withdraw(project, item_ids)
        forget(project, Trace.objects.filter(inbox=project.pk, key__in=copies_of(item).values("key")))
        Delivery.objects.filter(item__in=item_ids).delete()
        discard_drafts(project)
        discard_uploads(project)
    # An example keeps its place, so that a repeat finds its version again. Prompts leave redacted items out.
    Example.objects.filter(item__in=item_ids).update(reason="")
    for call_ids in batches(list(Call.objects.filter(run__version__in=quoting).values_list("pk", flat=True))):
        with transaction.atomic():
            _erase_calls(Call.objects.filter(pk__in=call_ids))
    clear_residue()


def anonymise_person(*, user: User, by: User) -> None:
    annotators = list(Annotator.objects.filter(user=user).select_related("project").order_by("project"))
    anonymising.check_person(user=user, by=by)
    with transaction.atomic():
        for annotator in annotators:
            _erase_from_imports(annotator)
        discard_drafts_of(User.objects.filter(pk=user.pk))
        anonymising.anonymise_person(user=user, by=by)
    clear_residue()


def anonymise_annotator(*, annotator: Annotator, by: str) -> None:
    with locked(annotator.project):
        _erase_from_imports(annotator)
        anonymising.anonymise_annotator(annotator=annotator, by=by)
    clear_residue()


def _erase_from_imports(annotator: Annotator) -> None:
    """A file of labels carries its annotators' names, and is often called by one."""
    project = annotator.project
    _require_no_import(project)
    discard_drafts(project)
    discard_uploads(project)
    for record in project.imports.all():
        if name_key(annotator.name) in name_key(record.name):
            Import.objects.filter(pk=record.pk).update(name=anonymising.ANONYMOUS)


def _require_no_import(project: Project) -> None:
    if project.imports.filter(state__in=UNDER_WAY).exists():
        raise InvalidInput(f"An import is under way in {project.name}. Let it finish or stop it, then try again.")
    if job := project.jobs.filter(state__in=Job.UNDER_WAY).first():
        raise InvalidInput(f"{job.title} is under way. Let it finish, then try again.")


def _require_quiet(project: Project, quoting: list[JudgeVersion]) -> None:
    """Refuse while something could write the text back."""
    _require_no_import(project)
    # A reply is stored under its run's lock, so it either is here to be erased or finds the item redacted.
    runs = list(project.runs.exclude(state=Run.State.FINISHED).select_for_update(no_key=True).order_by("pk"))
    for run in runs:
        if any(run.version_id == version.pk for version in quoting) and (
            run.is_running
            or run.batches.filter(is_open=True).exists()
            or run.calls.filter(state=Call.State.LEASED, due_at__gt=timezone.now()).exists()
        ):
            raise InvalidInput(
                f"Run {run.pk} is sending this item as a few-shot example. Stop it, then redact the item."
            )


def _erase_text(item_ids: list[int]) -> None:
    blank = {field.name: None if field.null else "" for field in Content._meta.fields if not field.primary_key}
    Content.objects.filter(item__in=item_ids).update(**blank)
    Item.objects.filter(pk__in=item_ids).update(
        redacted=True, model_a="", model_b="", defect="", meta={}, group=f"redacted-{min(item_ids)}"
    )
    Label.objects.filter(item__in=item_ids).update(note="", marks=None)
    Skip.objects.filter(assignment__item__in=item_ids).update(note="")
    Ruling.objects.filter(case__item__in=item_ids).update(note="")
    GoldEntry.objects.filter(item__in=item_ids, ruling__isnull=False).update(reason="")


def _erase_calls(calls: QuerySet[Call]) -> None:
    Exchange.objects.filter(call__in=calls).delete()
    calls.update(reply="", reason="", error="", quote="", marks=None)


def _withdraw(project: Project, item_ids: list[int]) -> None:
    for dimension in project.every_dimension:
        included = (
            dimension.items.filter(pk__in=item_ids).exclude(gold_source=Source.EXCLUDED).values_list("pk", flat=True)
        )
        gold.record(dimension, [gold.Change(item_id, "", Source.EXCLUDED) for item_id in included], reason="Redacted")
    cases = Case.objects.filter(item__in=item_ids, state=Case.State.OPEN)
    cases.update(state=Case.State.DROPPED, closed_at=timezone.now(), holder=None, held_until=None)
    Assignment.objects.filter(item__in=item_ids, state=Assignment.State.OPEN).update(state=Assignment.State.LAPSED)
    settle(project, item_ids)
