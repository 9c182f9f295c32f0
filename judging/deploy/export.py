"""All that code in any language needs to send what was measured, read the reply, and know how often it errs."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models import Q

from judging.gate.checks import gate_of
from judging.judges.item_text import CHECKLIST_TAG_GUARD, CONVERSATION, TAG_GUARD, Blanks, item_fields
from judging.judges.joint import current_pins, prompt_for
from judging.judges.probability import HOW_TO_SCORE
from judging.judges.prompts import Prompt, contract_of
from judging.judges.versions import rule_of
from judging.models import JudgeVersion, Run
from judging.models.runs import Pin
from judging.provider.dialects import without_refused
from judging.request_parts import as_sent, as_text, attached_in
from judging.results.evaluations import evaluations
from judging.results.scores import Scores
from judging.runs.outdated import change_since
from labeller.attachments.store import bytes_of
from labeller.content.messages import GAP
from labeller.db.together import together
from labeller.models import Content
from labeller.models.projects import Dimension
from labeller.projects.dimensions import with_each
from labeller.scale import NO, YES
from metrics.arrays import answered
from metrics.checklists.values import MET
from metrics.rates import share

Json = dict[str, Any]
FORMAT = 1
PAIRS = (
    "Send the request twice, the second time with the answers swapped. In each reply A is the answer shown first. "
    "If the two do not name the same answer, the verdict is inconsistent."
)
PANEL = "The verdict of more than half of all the members. With none, it is inconsistent."
CASCADE = "Ask the members in order. The first whose verdict is neither invalid nor inconsistent decides, or the last."
TYPED = (
    "Some items are conversations or have passages, which are written out between further tags. "
    "`grade` with dry_run gives the exact request for any item."
)
ATTACHED = (
    "Some items have attachments. Send the user's message as a list of parts, with each file in its place in the text: "
    "an image as image_url, a sound as input_audio and a PDF as file. `grade` with dry_run gives the exact request."
)
CHECKLIST = (
    "Write each of the item's criteria as `criterion`, with n from 1, and join them by newlines in the place of "
    "`placeholder`. If the request has a schema, add each n as a string to `required` in the object at `schema_path`, "
    'and to its `properties` as {"type": "boolean"}. The verdict is an object with true or false for each n.'
)


@together()
def export_judge(version: JudgeVersion, *, split: str = "") -> Json:
    """Figures from the hold-out count as a look at it."""
    project = version.judge.project
    pins = current_pins(version)
    warnings = list[str]()
    by_dimension = {dimension: _on_dimension(version, dimension, split, warnings) for dimension in version.dimensions}
    exported: Json = {"format": FORMAT, "project": project.slug, "judge": version.judge.name, "version": version.number}
    exported |= {"kind": version.kind, "simulated": version.simulated, "request": None, "parser": None}
    if version.endpoint and version.backend.has_prompt:
        contracts = {pin.name: contract_of(version, pin.rubric, pin.dimension.scale) for pin in pins}
        reply: Json = {"parts": list(contracts), "verdict_key": "verdict"}
        if len(pins) == 1:
            reply = {"parts": None, "verdict_key": contracts[pins[0].name].verdict_key}
        exported |= {
            "base_url": version.endpoint.base_url,
            "parser": version.parser,
            "markers": version.markers,
            **reply,
        }
        exported |= _request(version, prompt_for(version, pins), pins)
        if version.probability:
            exported["score"] = HOW_TO_SCORE
        typed = Q(*(Q(**{f"{name}__isnull": False}) for name in ("turns", "turns_a", "passages")), _connector=Q.OR)
        if Content.objects.filter(typed, item__project=project).exists():
            warnings.append(TYPED)
        if Content.objects.filter(item__project=project, attachments__isnull=False).exists():
            warnings.append(ATTACHED)
    if version.members:
        exported["rule"] = CASCADE if version.backend.escalates else PANEL
        exported["members"] = [export_judge(member, split=split) for member in version.members]
    if function := version.options.get("function"):
        exported["function"] = function
    return (
        exported
        | ({"pairs": PAIRS} if project.is_pair and version.backend.served else {})
        | with_each(by_dimension, "")
        | {"warnings": warnings}
    )


def _request(version: JudgeVersion, prompt: Prompt, pins: Sequence[Pin]) -> Json:
    """A field that no item has is left out. One that only some have can be, and then takes its tags with it."""
    project = version.judge.project
    assert version.endpoint
    refused = version.endpoint.refused.get(version.model_key, ())

    def request(fills: dict[str, str], criteria: str = "") -> Json:
        return without_refused(prompt.request_about(Blanks(project, fills, criteria)), refused)

    # The rubric or an example may itself hold such a text.
    stable, contents = json.dumps(request({})["messages"]), Content.objects.filter(item__project=project)
    marks = {
        name: next(mark for mark in _marks(name) if json.dumps(mark)[1:-1] not in stable)
        for name in item_fields(project)
    }
    if "context" not in prompt.used and not contents.exclude(context="").exists():
        del marks["context"]
    whole = request(marks)
    text = as_text(whole["messages"][-1])
    marks = {name: mark for name, mark in marks.items() if mark in text}
    dropped = {}
    for name, mark in marks.items():
        rest = as_text(request({field: marks[field] for field in marks if field != name})["messages"][-1])
        section = Blanks(project, marks).section(name, mark)
        # An answer always comes last, and a whole conversation first.
        pieces = [section + GAP, GAP + section][:: -1 if CONVERSATION in marks or prompt.places_item else 1]
        if piece := next((part for part in (*pieces, GAP + mark) if text.replace(part, "") == rest), None):
            dropped[name] = piece
    guard = {} if prompt.places_item else {"tag_guard": TAG_GUARD}
    checklist = {}
    if prompt.asks_checklist:
        taken = stable + json.dumps(marks)
        criteria = next(mark for mark in _marks("checklist") if mark not in taken)
        whole = request(marks, criteria)
        checklist["checklist"] = _checklist(Blanks(project, {}, criteria), criteria, whole, pins)
    whole = as_sent(whole, bytes_of(facts["sha256"] for facts in attached_in(whole)))
    return {"request": whole, "placeholders": marks, "leave_out_when_empty": dropped, **guard, **checklist}


def _checklist(blanks: Blanks, placeholder: str, request: Json, pins: Sequence[Pin]) -> Json:
    """How an item's criteria enter the request."""
    part = [key for pin in pins if len(pins) > 1 and pin.dimension.checklist for key in ("properties", pin.name)]
    path = ["response_format", "json_schema", "schema", *part, "properties", "verdict"]
    return {
        "rule": CHECKLIST,
        "placeholder": placeholder,
        "criterion": blanks.criterion,
        "leave_out_when_empty": GAP + blanks.checklist_sections[0],
        "schema_path": path if "json_schema" in request.get("response_format", ()) else None,
        "tag_guard": CHECKLIST_TAG_GUARD,
    }


def _marks(name: str) -> Iterator[str]:
    yield f"{{{{{name}}}}}"
    yield from (f"{{{{{name}#{number}}}}}" for number in range(1, 10**6))


def _on_dimension(version: JudgeVersion, dimension: Dimension, split: str, warnings: list[str]) -> Json:
    rule = rule_of(version)
    cuts, ladder = rule.cuts(dimension), rule.ladder(dimension)
    exported: Json = {"labels": dimension.labels, "threshold": cuts[0] if len(cuts) == 1 else None, "measured": None}
    exported |= {"cut_points": cuts, "labels_by_score": ladder} if cuts else {}
    run = evaluations(dimension, split).filter(version__judge=version.judge).first()
    if run is None or not run.is_finished:
        warnings.append(dimension.about(f"{version.judge.name} has no finished evaluation, so nothing is measured."))
    elif (change := change_since(run)) and change.edits:
        edits = " and ".join(change.edits)
        warnings.append(dimension.about(f"Nothing is measured: {edits} changed after run {run.pk}."))
    elif change:
        warnings.append(dimension.about(f"Nothing is measured by run {run.pk}. {change.cause}"))
    elif _asks_otherwise(version, run):
        warnings.append(dimension.about(f"Nothing is measured: what it is asked changed after run {run.pk}."))
    else:
        exported["measured"] = _measured(Scores(run, split=split))
    return exported


def _asks_otherwise(version: JudgeVersion, run: Run) -> bool:
    """One request holds every dimension, so a change to another's is a change to it."""
    now = [pin.rubric_id for pin in current_pins(version)]
    return (
        version.backend.has_prompt
        and max(len(now), len(run.pinned)) > 1
        and now != [pin.rubric_id for pin in run.pinned]
    )


def _measured(scores: Scores) -> Json:
    rows = scores.original.outcomes
    figures = {
        "kappa": scores.headline.figure,
        "ceiling": scores.people.ceiling.figure,
        "agreement": scores.original.against.agreement,
        "invalid_rate": scores.counts.invalid_rate,
    }
    if rows.checklists:
        ticks = rows.ticks()
        parts = {YES: ticks.where(ticks.first == MET), NO: ticks.where(ticks.first != MET)}
        errors = {label: part.share(part.first != part.second) for label, part in parts.items()}
    else:
        errors = {
            label: share(rows.outcome != code, among=(rows.gold == code) & answered(rows.outcome), groups=rows.groups)
            for code, label in enumerate(scores.scale.labels)
        }
    scores.count_shown()
    return {
        "run": scores.run.pk,
        "split": scores.split or None,
        "gold_version": rows.gold_version,
        "gate": str(gate_of(scores).of_judge.verdict),
        **{name: figure.as_dict() for name, figure in figures.items()},
        "error_rates": {label: figure.as_dict() for label, figure in errors.items()},
    }
