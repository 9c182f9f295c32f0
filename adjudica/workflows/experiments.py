"""Deleting an experiment, or replacing it. Nothing that a person did to its answers is lost."""

import secrets
from dataclasses import replace

from django.db.models import Exists, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Concat
from django.utils import timezone

from judging.models import Call, Run
from judging.results.on_experiments import bearing_on
from judging.runs.control import stop_run
from labeller.attachments.store import delete_contents
from labeller.db import text_index
from labeller.db.batches import among
from labeller.db.locking import locked
from labeller.db.slices import Step
from labeller.errors import InvalidInput
from labeller.experiments.names import check_whole, checked_name, experiments_of
from labeller.experiments.samples import QUEUEING, forget_samples, unqueue
from labeller.files.table import quoted
from labeller.hints import Hinted
from labeller.importing.mapping.options import Options
from labeller.importing.outcome import ImportOutcome
from labeller.importing.uploads import Importer
from labeller.models import Assignment, Content, Event, Experiment, Exposure, Item, Label, Project, Ruling, Skip, Tag
from labeller.models.experiments import DELETED


def delete_experiment(*, experiment: Experiment, by: str) -> None:
    """Remove its answers, their verdicts and its samples, and free its name. It is safe to repeat.

    An answer that someone has labelled here, skipped, tagged or ruled on stays, outside every figure and the queue. So
    does a redacted one, since its hash is what keeps the text from being imported again.
    """
    project = experiment.project
    _stop_judging(experiment)
    with locked(project):
        if not experiments_of(project).filter(pk=experiment.pk).exists():
            return
        check_whole(experiment)
        if QUEUEING.is_under_way(project) or _runs_on(experiment).filter(_AT_WORK).exists():
            raise InvalidInput(
                f"The answers of {quoted(experiment.name)} are being worked on. Try again in a moment.",
                code="experiment_in_use",
            )
        Event.objects.create(project_slug=project.slug, by=by, action="deleted an experiment", detail=experiment.name)
        # An export brings other sites' deleted experiments, so a primary key would not keep the names apart.
        prefix = f"{DELETED}{secrets.token_hex(4)}{DELETED}"
        Experiment.objects.filter(pk=experiment.pk).update(name=prefix + experiment.name)
        unwanted = forget_samples(experiment)
        own_answers = list(experiment.items.order_by("-priority").values_list("pk", flat=True))
        DELETING.apply(project, [*unwanted, *own_answers], experiment_id=experiment.pk, prefix=prefix)


_AT_WORK = Q(state=Run.State.RUNNING) | Q(starting=True) | Q(batches__is_open=True)


def _runs_on(experiment: Experiment) -> QuerySet[Run]:
    unfinished = experiment.project.runs.filter(purpose=Run.Purpose.EXPERIMENT).exclude(state=Run.State.FINISHED)
    return unfinished.filter(pk__in=[run.pk for run in bearing_on([experiment.pk], unfinished)])


def _stop_judging(experiment: Experiment) -> None:
    """A reply that is on its way needs its call to be there when it comes."""
    runs = list(_runs_on(experiment).values_list("pk", flat=True))
    for run_id in runs:
        stop_run(run_id=run_id, reason="One of its experiments was deleted.")
    calls = Call.objects.filter(Q(run__in=runs) | Q(run__parent__in=runs))
    if runs and calls.filter(state=Call.State.LEASED, due_at__gt=timezone.now()).exists():
        raise InvalidInput(
            "Its run has been stopped, and some replies are on their way. Try again in a moment.",
            code="experiment_in_use",
        )


def _delete_slice(project: Project, item_ids: list[int], experiment_id: int, prefix: str) -> None:
    """The entries include other experiments' answers that only its samples wanted. Those just leave the queue."""
    answers = Item.objects.filter(among(item_ids), experiment=experiment_id)
    going = dict(answers.exclude(_is_kept()).values_list("pk", "content"))
    text_index.forget(project, answers.values_list("pk", flat=True))
    answers.exclude(among(going)).exclude(key__startswith=prefix).update(key=Concat(Value(prefix), "key"))
    Item.objects.filter(among(going)).only("pk").delete()
    delete_contents(Content.objects.filter(among(going.values())))
    unqueue(project, item_ids)


def _is_kept() -> Q:
    """An answer that is on someone's screen stays too, so that the label they are about to give is stored.

    So does one that was revealed to someone who labels, since they would know it again in a later experiment.
    """
    work = (
        Label.objects.filter(item=OuterRef("pk"), source_import=None),
        Assignment.objects.filter(item=OuterRef("pk"), state=Assignment.State.OPEN, ahead=False),
        Skip.objects.filter(assignment__item=OuterRef("pk")),
        Ruling.objects.filter(case__item=OuterRef("pk")),
        Tag.objects.filter(item=OuterRef("pk")),
        Exposure.objects.filter(item=OuterRef("pk"), annotator__member__labels=True),
    )
    return Q(Q(redacted=True), *map(Exists, work), _connector=Q.OR)


def _end_deleting(project: Project, experiment_id: int, prefix: str) -> None:
    if not Item.objects.filter(experiment=experiment_id).exists():
        Experiment.objects.filter(pk=experiment_id).delete()


DELETING = Step("delete experiment", "Deleting an experiment", _delete_slice, _end_deleting)


def import_replacing(
    *, project: Project | None, options: Options, importer: Importer, by: str, dry_run: bool
) -> ImportOutcome:
    """Import an experiment in place of the one of its name, which stays if the rows are bad or only repeat it."""
    if not options.experiment:
        raise InvalidInput(
            "Only an experiment can be replaced. Name it.",
            flag="--experiment NAME",
            key="experiment",
            code="nothing_to_replace",
        )
    name = checked_name(options.experiment)
    old = experiments_of(project).filter(name=name).first() if project else None
    if old is None or _only_repeats(old, options, importer):
        return importer(options, dry_run)
    trial = importer(replace(options, experiment=f"trial {secrets.token_hex(8)}"), True)
    if dry_run:
        return trial
    delete_experiment(experiment=old, by=by)
    try:
        return importer(options, False)
    except InvalidInput as refusal:
        deleted = f" The old {quoted(name)} had been deleted by then."
        raise InvalidInput(Hinted(refusal.message, deleted), code="replaced_by_nothing") from refusal


def _only_repeats(experiment: Experiment, options: Options, importer: Importer) -> bool:
    try:
        outcome = importer(replace(options, skip_bad=False), True)
    except InvalidInput:
        return False
    return outcome.unchanged == experiment.items.count()
