"""An item's labels and metadata as JSON, in stored A/B terms. Showing any of it to a member is exposure."""

from typing import Any

from rest_framework import serializers

from adjudica.api.fields import BooleanField, IntegerField, Number, Question, StrictSerializer, Text, texts
from adjudica.workflows.opinions import calls_on, labels_on, skips_on
from labeller.models import ItemOn, ItemState, Project
from labeller.models.projects import Dimension


class _Item(StrictSerializer):
    id = Text()
    question = Question()
    context = Text()  # type: ignore[assignment]
    answer = Text(required=False, help_text="For a single answer, with `model`.")
    answer_a = Text(required=False, help_text="For a pair, with `answer_b`, `model_a` and `model_b`.")
    answer_b = Text(required=False)
    gold = Text(allow_null=True)
    gold_source = Text(allow_null=True)
    state = serializers.ChoiceField(ItemState.State.choices)
    model = Text(required=False)
    model_a = Text(required=False)
    model_b = Text(required=False)
    defect = Text()
    group = Text()
    split = Text()
    redacted = BooleanField()
    meta = serializers.DictField(help_text="The file's other columns.")


class ItemRow(_Item):
    labels = serializers.DictField(child=Text(), help_text="Each annotator's newest label, unless they are set aside.")


class GivenLabel(StrictSerializer):
    annotator = Text(source="annotator.name")
    label = Text(source="written")  # type: ignore[assignment]
    round = IntegerField(source="round.number")
    case = IntegerField(source="case_id", allow_null=True, help_text="Set for a label given in review.")
    order = Text(help_text="The order that this person saw, in which their note speaks of the answers.")
    blind = BooleanField()
    note = Text()
    failed_criteria = texts()
    seconds = Number(allow_null=True)
    simulated = BooleanField(source="annotator.simulated")
    set_aside = BooleanField(source="annotator.set_aside")


class GivenSkip(StrictSerializer):
    annotator = Text(source="assignment.annotator.name")
    flagged = BooleanField()
    order = Text(source="assignment.order")
    note = Text()


class GivenVerdict(StrictSerializer):
    judge = Text(source="run.version.judge.name")
    run = IntegerField(source="run_id")
    purpose = Text(source="run.purpose", help_text="A second opinion's is opinion: it is never scored.")
    simulated = BooleanField(source="run.version.simulated")
    order = Text(help_text="The order that the judge saw, in which its reason speaks of the answers.")
    outcome = Text(help_text="A label, invalid or failed.")
    reason = Text()
    reply = Text()
    error = Text()
    criteria = serializers.DictField(allow_null=True)


class ItemHistory(_Item):
    labels = GivenLabel(many=True)
    skips = GivenSkip(many=True)
    verdicts = GivenVerdict(many=True)
    dimensions = serializers.DictField(required=False, help_text="Where there are several: this same object for each.")


def item_row(project: Project, item: ItemOn) -> dict[str, Any]:
    content = item.content
    if project.is_pair:
        answers = {"answer_a": content.answer_a, "answer_b": content.answer_b}
        answers |= {"model_a": item.model_a, "model_b": item.model_b}
    else:
        answers = {"answer": content.answer_a, "model": item.model_a}
    return {
        "id": item.key,
        "question": content.turns or content.question,
        "context": content.context,
        **answers,
        "gold": item.gold or None,
        "gold_source": item.gold_source or None,
        **{name: getattr(item, name) for name in ("state", "defect", "group", "split", "redacted", "meta")},
    }


def history_of(dimension: Dimension, item_id: int) -> dict[str, Any]:
    item = dimension.items.select_related("content").get(pk=item_id)
    return item_row(dimension.project, item) | {
        "labels": GivenLabel(labels_on(item, dimension), many=True).data,
        "skips": GivenSkip(skips_on(item, dimension), many=True).data,
        "verdicts": GivenVerdict(calls_on(item, dimension), many=True).data,
    }
