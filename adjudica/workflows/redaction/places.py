"""The one registry of the places where an item's text can lie, and of the fields and files where it cannot.

A redaction goes through `PLACES`. A test fails on any field that can hold text, and any file in the data folder, that
is neither there nor in `WITHOUT_ITEM_TEXT` or `FILES_WITHOUT_ITEM_TEXT`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from django.contrib.sessions.models import Session
from django.db.models import Model, Q

from adjudica.workflows.redaction import stores
from adjudica.workflows.redaction.plan import RedactionPlan
from adjudica.workflows.redaction.writings import Writing, save_versions_without
from judging import models as judging
from judging.models.runs import Pin
from labeller import models as labeller

Fields = Mapping[type[Model], tuple[str, ...]]
Step = Callable[[RedactionPlan], None]


@dataclass(frozen=True)
class Place:
    """Some fields, or entries of the data folder, and how a redaction clears them. Both steps are safe to repeat.

    `ahead` is for what takes long or is found by the text. It runs outside the project's lock, while the item is still
    whole, so a redaction that dies can be made again. `erase` runs in the transaction that erases the item.
    """

    fields: Fields
    files: tuple[str, ...] = field(default=(), kw_only=True)
    ahead: Step | None = field(default=None, kw_only=True)
    erase: Step | None = field(default=None, kw_only=True)


def _blanked(model: type[Model], item: str, *only: Q, **blanks: object) -> Place:
    """Fields that are about one item. `item` is the path to it."""

    def erase(plan: RedactionPlan) -> None:
        model._default_manager.filter(*only, **{f"{item}__in": plan.item_ids}).update(**blanks)

    return Place({model: tuple(blanks)}, erase=erase)


def _note(model: type[Model], name: str, item: str) -> Writing:
    """What people wrote about the other items."""
    where = ~Q(**{name: ""})
    return Writing(model, (name,), f"{item}__project", lambda row: "notes on other items", item=item, where=where)


def _correction(model: type[Model], name: str) -> Writing:
    where = Q(**{f"{name}__isnull": False})
    return Writing(model, (name,), "item__project", lambda row: "corrections of other items", item="item", where=where)


def _rubric_title(rubric: labeller.Rubric) -> str:
    return "the rubric" + rubric.dimension.mention("of")


WRITINGS = (
    Writing(
        labeller.Rubric,
        ("instruction", "guidelines", "criteria", "reference"),
        "dimension__project",
        _rubric_title,
        by_word=True,
    ),
    Writing(
        judging.JudgeVersion,
        ("prompt",),
        "judge__project",
        lambda version: f"the prompt of {version.judge.name}",
        by_word=True,
    ),
    Writing(
        judging.Example,
        ("reason",),
        "version__judge__project",
        lambda example: f"the examples of {example.version.judge.name}",
        by_word=True,
        item="item",
    ),
    Writing(
        labeller.FailureMode,
        ("name", "description"),
        "project",
        lambda mode: f"the failure mode “{mode.name}”",
        by_word=True,
        unique="name",
    ),
    Writing(judging.Candidate, ("prompt",), "search__dimension__project", lambda row: "prompts that a search tried"),
    _note(labeller.Label, "note", "item"),
    _note(labeller.Skip, "note", "assignment__item"),
    _note(labeller.Ruling, "note", "case__item"),
    _note(labeller.Comment, "text", "case__item"),
    _correction(labeller.Label, "correction"),
    _correction(labeller.ChosenCorrection, "text"),
    # These repeat a ruling's note, a failure mode's name or a criterion's.
    Writing(labeller.GoldEntry, ("reason",), "dimension__project", where=Q(ruling__isnull=False)),
    Writing(labeller.Dimension, ("name",), "project", unique="name"),
    Writing(judging.Judge, ("name",), "project", unique="name"),
    Writing(Pin, ("name",), "run__project"),
    Writing(labeller.Event, ("detail",), "project_slug"),
    Writing(judging.Notice, ("findings",), "judge__project"),
    Writing(judging.Notice, ("findings",), "annotator__project"),
    Writing(labeller.Label, ("failed_criteria",), "item__project", where=~Q(failed_criteria=[])),
    Writing(judging.Call, ("criteria",), "run__project", where=Q(criteria__isnull=False), named=True),
    Writing(judging.Thresholds, ("defect_criteria",), "dimension__project"),
)


def _cut_writings(plan: RedactionPlan) -> None:
    if not any(plan.quoting.values()):
        return
    save_versions_without(plan.project, plan.cutter)
    for writing, pks in plan.quoting.items():
        writing.cut(plan.project, pks, plan.cutter)


def _fields_of_writings() -> Fields:
    fields: dict[type[Model], tuple[str, ...]] = {}
    for writing in WRITINGS:
        fields[writing.model] = fields.get(writing.model, ()) + writing.fields
    return fields


PLACES = (
    # First, since a search that is running refuses the redaction.
    Place({judging.Candidate: ("prompt",)}, ahead=stores.erase_searches, erase=stores.erase_searches),
    Place(
        {labeller.Content: stores.CONTENT, labeller.Item: ("group", "model_a", "model_b", "defect", "meta")},
        erase=stores.erase_item,
    ),
    Place({labeller.TextSegment: ("blocks",), labeller.TextPage: ("bits",)}, erase=stores.erase_signatures),
    Place({labeller.Attachment: ("facts", "data")}, erase=stores.erase_attachments),
    _blanked(labeller.Label, "item", note="", marks=None, correction=None),
    _blanked(labeller.GoldMarks, "item", marks=None),
    _blanked(labeller.ChosenCorrection, "item", text=""),
    _blanked(labeller.Skip, "assignment__item", note=""),
    _blanked(labeller.Ruling, "case__item", note=""),
    _blanked(labeller.Comment, "case__item", text=""),
    _blanked(labeller.GoldEntry, "item", Q(ruling__isnull=False), reason=""),
    # An example keeps its place, so that a repeat finds its version again. Prompts leave redacted items out.
    _blanked(judging.Example, "item", reason=""),
    Place({labeller.FailureMode: ("name", "description")}, erase=stores.erase_tags),
    Place(
        {
            judging.Call: ("error", "reason", "quote", "quotes", "marks", "reply"),
            judging.Exchange: ("request", "tokens"),
        },
        ahead=stores.erase_calls,
        erase=stores.erase_calls,
    ),
    Place(_fields_of_writings(), erase=_cut_writings),
    Place(
        {
            judging.Run: ("stop_reason",),
            judging.Search: ("stop_reason",),
            judging.Batch: ("problem",),
            judging.Destination: ("problem",),
            judging.Connection: ("outcome", "problem"),
            labeller.Hold: ("problem",),
        },
        erase=stores.erase_messages,
    ),
    Place({judging.Span: ("resource", "data")}, ahead=stores.erase_other_traces, erase=stores.erase_own_traces),
    Place(
        {
            labeller.Import: ("options", "outcome", "publishing", "problem"),
            labeller.StagedItem: (
                "key",
                "question_key",
                "experiment",
                "labels",
                "group",
                "model_a",
                "model_b",
                "defect",
                "meta",
            ),
            labeller.Job: ("title", "arguments", "said", "url"),
        },
        files=("uploads",),
        ahead=stores.erase_other_uploads,
        erase=stores.erase_own_uploads,
    ),
    Place({labeller.StagedVerdict: ("label", "reason")}, erase=stores.erase_staged_verdicts),
    Place({}, ahead=stores.erase_abandoned_copies),
    Place({Session: ("session_data",)}, ahead=stores.erase_drafts),
    Place({}, files=("backups",), ahead=stores.erase_backups),
    # `residue.clear_residue` rewrites the database's files after every erasure.
    Place({}, files=("*.sqlite3*",)),
)

# Names and ids that people chose, labels, settings, numbers, and Adjudica's own words.
WITHOUT_ITEM_TEXT: Fields = {
    labeller.Annotator: ("name",),
    labeller.ApiToken: ("name",),
    labeller.Assignment: ("asks",),
    labeller.Dimension: ("labels", "mark_types"),
    labeller.Draw: ("gold", "stratum"),
    labeller.Event: ("by",),
    labeller.Experiment: ("name",),
    labeller.ExperimentSample: ("questions",),
    labeller.GoldEntry: ("value",),
    labeller.GoldName: ("name",),
    labeller.Identity: ("issuer", "subject", "known_as"),
    labeller.Import: ("name", "dimension_ids", "repeats"),
    labeller.Item: ("key", "question_key", "holders", "audience"),
    labeller.ItemState: ("gold", "original_gold"),
    labeller.Label: ("value",),
    labeller.Member: ("only",),
    labeller.Project: ("name", "shown", "audiences"),
    labeller.Ruling: ("gold_before", "value"),
    labeller.StagedItem: ("gold", "formed_gold", "original_gold", "audience"),
    labeller.StagedVerdict: ("key", "evaluator"),
    labeller.WithdrawnLabel: ("value",),
    judging.Batch: ("dropped", "file_id", "vendor_id", "refused"),
    judging.Call: ("outcome", "earlier", "reported_model", "address"),
    judging.Connection: ("url", "source", "key_env", "sealed_key", "labels_from", "meanings", "filter"),
    judging.Delivery: ("refusal",),
    judging.Destination: ("url",),
    judging.Endpoint: ("name", "base_url", "key_env", "sealed_key", "refused", "excess"),
    judging.Example: ("label",),
    judging.Heartbeat: ("worker",),
    judging.Inbox: ("thinnings",),
    judging.JudgeVersion: ("model", "params_text", "markers", "quote_types", "threshold", "options"),
    judging.LinkedTrace: ("key", "spans", "answering", "labels", "evaluators", "scored_on", "pushed"),
    judging.Notice: ("delivery",),
    judging.Period: ("problem",),
    judging.Recalibration: ("kappa", "change", "drift", "reported_models"),
    judging.Relabelling: ("item_ids",),
    judging.Review: ("strata",),
    judging.Run: ("options", "stop_flag"),
    judging.Sample: ("left_out", "item_ids"),
    judging.Search: ("rubric_ids", "train", "validation", "held_out", "result"),
    judging.ServedModel: ("address", "model", "heard", "changes"),
    judging.Thresholds: ("rate_model",),
    judging.Webhook: ("url",),
}
FILES_WITHOUT_ITEM_TEXT = ("secret-key", "address", "erased", "*.lock")
