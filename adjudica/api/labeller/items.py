"""Items: adding them, listing them, and revealing the concealed ones."""

from collections import defaultdict
from dataclasses import asdict
from functools import partial
from typing import Any

from django.http import Http404
from rest_framework import serializers
from rest_framework.response import Response

from adjudica.api.common.fields import BooleanField, IntegerField, StrictSerializer, Text, Word, mapping, rows, texts
from adjudica.api.common.operations import EACH, FIRST, Resource, operation
from adjudica.api.common.paging import IMPORTED, Dated, page_of, recent, visible_page
from adjudica.api.common.records import ItemHistory, ItemRow, history_of, item_row
from adjudica.workflows.experiments import import_replacing
from adjudica.workflows.item_filters import SOURCES, STATES, choose_items, queue_items
from judging.recorded.evaluators import with_judges
from labeller.content.checklists import as_written
from labeller.db.batches import batches
from labeller.errors import InvalidInput
from labeller.files.table import quoted
from labeller.hints import for_api, worded
from labeller.importing.imports import add_rows
from labeller.importing.mapping.options import Options
from labeller.importing.outcome import ImportOutcome
from labeller.importing.row_parts import RowsInParts, keep_part
from labeller.items import exposure
from labeller.models import Item, Label, Project, Role
from labeller.projects.dimensions import with_each
from labeller.queues.adjudication import STILL_BLIND

FILTERS = {
    "q": "Search the id, question, context and answers.",
    "gold": "Gold is this label.",
    "source": f"Where gold came from: {', '.join(SOURCES)}.",
    "state": f"One of {', '.join(STATES)}.",
    "defect": "The planted defect.",
    "split": "Such as dev or holdout.",
    "experiment": "The answers of this experiment. Otherwise only a search finds the answers of any.",
    "model": "The model that wrote an answer.",
    "column": "A metadata column's name or a dotted path into one, given with `value`.",
    "value": "What that column holds.",
    "band": "A length band, as the items page names it.",
    "round": "Labelled in this round.",
    "annotator": "Labelled by this person.",
    "label": "Given this label, by `annotator` if one is named.",
    "other": "A second person.",
    "other_label": "The second person's label.",
    "missed_by": "This person's label was a miss beside the others'.",
    "rests_on": "Its gold rests on this person's label.",
    "run": "Covered by this run. The filters that follow need it.",
    "gold_version": "Hold the run against this version of gold.",
    "truth": "Gold, as of that version.",
    "outcome": "The judge's outcome: a label, inconsistent, invalid, failed or pending.",
    "both": "In both orders the judge was right or wrong, or chose first or second.",
    "trap": "1 where gold is the shorter answer, or fell where the judge also chose the longer.",
    "invalid": "1 for any invalid reply, or its kind.",
    "planted": "1 for planted defects, or missed, or wrong-reason.",
    "beats": "Right where this other run is wrong.",
}
SWITCHES = {
    "scored": "Has gold and a reply from the run.",
    "differs": "The run differs from gold.",
    "flipped": "The run's verdict changed with the order.",
    "flagged": "Someone flagged it.",
    "tag": "It is tagged with this failure mode.",
    "compared": "Labelled blind by two or more.",
    "blind_conflict": "The gold rule cannot settle the labels behind the ceiling.",
    "not_blind": "Has a label that was not blind.",
}


def _filters(name: str, base: type[StrictSerializer]) -> type[StrictSerializer]:
    fields = {key: Text(required=False, help_text=meaning) for key, meaning in FILTERS.items()}
    return type(
        name,
        (base,),
        fields | {key: BooleanField(required=False, help_text=meaning) for key, meaning in SWITCHES.items()},
    )


def _query(parameters: dict[str, Any]) -> dict[str, str]:
    return {name: parameters.get(name, "") for name in FILTERS} | {
        name: "1" for name in SWITCHES if parameters.get(name)
    }


ItemFilters, ItemsToQueue = _filters("ItemFilters", Dated), _filters("ItemsToQueue", StrictSerializer)


EXAMPLE_ROW = {"id": "q1", "question": "What is 2 + 2?", "answer_a": "4", "answer_b": "5", "gold": "A"}


class NewItems(StrictSerializer):
    rows = rows(
        EXAMPLE_ROW,
        help_text="As in a file: id, question, context, answer or answer_a and answer_b, gold, label:NAME…",
    )
    parts = texts(required=False, help_text="The ids that `item-parts/` gave. Their rows go before `rows`.")
    experiment = Word(
        required=False, allow_blank=False, help_text="The rows are this experiment's answers, and ids name questions."
    )
    replace = BooleanField(default=False, help_text="Put them in place of the experiment's answers, if they are good.")
    map = mapping(help_text="For a role such as question, the column that holds it.")
    annotators = texts(required=False, help_text="Columns that each hold one annotator's labels.")
    values = mapping(help_text="For a value in the rows, the label that it means.")
    dimensions = texts(required=False, help_text="Columns that each hold a dimension's labels, or its gold.")
    show = texts(required=False, help_text="Further columns that people and judges see.")
    grade = serializers.ChoiceField(Project.Grade.choices, required=False)
    skip_bad = BooleanField(default=False, help_text="Import the good rows, and list the others among the warnings.")
    leave_unread = BooleanField(
        default=False, help_text="Import conversations without text that is in no message's content."
    )
    mark_types = texts(required=False, help_text="The rows' dimensions gain these types of mark.")
    dry_run = BooleanField(default=False, help_text="Check the rows and store nothing.")


class ColumnUsesSerializer(StrictSerializer):
    roles = mapping(help_text="For each role, the column that played it.")
    annotators = mapping(help_text="For each annotator, the column of their labels.")
    notes = mapping(help_text="For each annotator, the column of their notes.")
    dimensions = serializers.DictField(child=texts(), required=False, help_text="For each dimension, its columns.")
    shown = mapping(help_text="For each further thing that is shown, its column.")
    metadata = texts(help_text="Kept with the items, unseen by annotators and judges.")
    left = texts(help_text="Not imported.")


class Imported(StrictSerializer):
    project = Text()
    added = IntegerField()
    unchanged = IntegerField()
    labels = IntegerField()
    gold = IntegerField()
    skipped = IntegerField()
    warnings = texts()
    columns = ColumnUsesSerializer()
    judges = serializers.DictField(child=IntegerField(), help_text="The run of each evaluator that the rows hold.")


class WhichItems(StrictSerializer):
    ids = serializers.ListField(child=Word(), required=False)
    all = BooleanField(default=False)


class Revealed(StrictSerializer):
    revealed = IntegerField(help_text="How many of them had been concealed.")


def find_item(project: Project, key: str) -> Item:
    item = project.items.select_related("content").filter(key=key).first()
    if item is None:
        raise Http404(f"No item has the id {quoted(key)}.")
    return item


class Items(Resource):
    @operation(
        "list_items", Role.ADJUDICATOR, query=ItemFilters, response=page_of(ItemRow, blind=True), dimension=FIRST
    )
    def get(self) -> Response:
        """List items, with the filters of the items page.

        With a search or a rare column value, `concealed` counts the items that match that alone.
        """
        selection = choose_items(self.dimension, _query(self.given))
        findable = selection.found_by(self.member, hidden_order=True)
        listed, withheld = (recent(self, items, IMPORTED) for items in (findable.listed, findable.withheld))
        count = withheld.count if "since" in self.given else partial(selection.count_withheld, self.member, findable)
        return visible_page(self, listed, count, self.rows, verdicts=selection.tells_verdicts)

    def rows(self, item_ids: list[int]) -> list[dict[str, Any]]:
        labels: dict[int, dict[str, Any]] = defaultdict(dict)
        counting = Label.objects.filter(item__in=item_ids, dimension=self.dimension).current().order_by("pk")
        for item_id, name, value in counting.values_list("item", "annotator__name", "value"):
            labels[item_id][name] = as_written(self.dimension.scale, value)
        items = Item.objects.on(self.dimension).filter(pk__in=item_ids).select_related("content").order_by("pk")
        return [item_row(self.dimension, item) | {"labels": labels[item.pk]} for item in items]

    @operation("add_items", Role.OWNER, request=NewItems, response=Imported, dimension="those that the rows name")
    def post(self) -> Response:
        """Add items, with any labels and gold.

        All or nothing, and safe to repeat: rows that the project has already add nothing.
        """
        fields = self.given
        in_the_query = [self.dimension_name] if self.dimension_name else []
        options = Options(
            fields.get("map", {}),
            fields.get("annotators", []),
            dimensions=fields.get("dimensions") or in_the_query,
            values=fields.get("values", {}),
            show=fields.get("show", []),
            mark_types=fields.get("mark_types", []),
            grade=fields.get("grade", ""),
            skip_bad=fields["skip_bad"],
            leave_unread=fields["leave_unread"],
            experiment=fields.get("experiment", ""),
        )
        all_rows = RowsInParts(self.project, fields.get("parts", ()), fields["rows"])

        def importer(options: Options, dry_run: bool) -> ImportOutcome:
            name = "Rows from the API"
            return add_rows(
                project=self.project, rows=all_rows, by=self.user, name=name, options=options, dry_run=dry_run, ask=True
            )

        if fields["replace"]:
            by = self.user.get_username()
            outcome = import_replacing(
                project=self.project, options=options, importer=importer, by=by, dry_run=fields["dry_run"]
            )
        else:
            outcome = importer(options, fields["dry_run"])
        return Response(worded(asdict(with_judges(outcome)), for_api))


class NewPart(StrictSerializer):
    rows = rows(EXAMPLE_ROW)


class KeptPart(StrictSerializer):
    part = Text(help_text="Its id.")


class ItemParts(Resource):
    @operation("keep_part", Role.OWNER, request=NewPart, response=KeptPart)
    def post(self) -> Response:
        """Send a part of the rows of an import that is too large for one request.

        Nothing is added until you add items with the ids in `parts`, and then all are or none. Send a large experiment
        so, since a diff would take its first rows for the whole. A part is kept for an hour.
        """
        return Response({"part": keep_part(self.project, self.given["rows"])})


class OneItem(Resource):
    @operation("read_item", Role.ADJUDICATOR, response=ItemHistory, dimension=EACH)
    def get(self, id: str) -> Response:
        """Read an item, with what people and judges said of it.

        A concealed item is refused until you label or reveal it.
        """
        item = find_item(self.project, id)
        if exposure.concealed(self.member, Item.objects.filter(pk=item.pk)).exists():
            raise InvalidInput(STILL_BLIND)
        exposure.expose(member=self.member, item_ids=[item.pk])
        return Response(
            with_each({dimension: history_of(dimension, item.pk) for dimension in self.dimensions}, self.dimension_name)
        )


class Reveals(Resource):
    @operation("reveal_items", Role.ADJUDICATOR, request=WhichItems, response=Revealed)
    def post(self) -> Response:
        """Reveal concealed items to yourself.

        It is recorded and cannot be undone. Labels that you give them later are left out of agreement.
        """
        if self.given["all"] == ("ids" in self.given):
            raise InvalidInput('Give either the ids to reveal or "all": true.')
        items = self.project.items
        batches_of_items = (
            [items.all()] if self.given["all"] else [items.filter(key__in=ids) for ids in self.known_ids()]
        )
        return Response(
            {"revealed": sum(exposure.reveal(member=self.member, items=batch) for batch in batches_of_items)}
        )

    def known_ids(self) -> list[list[str]]:
        groups = list(batches(self.given["ids"]))
        for ids in groups:
            if unknown := set(ids) - set(self.project.items.filter(key__in=ids).values_list("key", flat=True)):
                raise InvalidInput(f"No item has the id {quoted(min(unknown))}. Nothing was revealed.")
        return groups


class Queued(StrictSerializer):
    queued = IntegerField()


class Picks(Resource):
    @operation("queue_items", Role.OWNER, request=ItemsToQueue, response=Queued, dimension=FIRST)
    def post(self) -> Response:
        """Put the unlabelled items that these filters find at the front of the labelling queue.

        They are then hand-picked, and stay out of the figures that need a random sample.
        """
        return Response({"queued": queue_items(member=self.member, dimension=self.dimension, query=_query(self.given))})
