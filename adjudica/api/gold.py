"""People's labels, how well they agree, and the gold that they make."""

from typing import Any

from rest_framework import serializers
from rest_framework.response import Response

from adjudica.api.fields import BooleanField, IntegerField, StrictSerializer, Text, Word, texts
from adjudica.api.operations import Resource, operation
from adjudica.api.paging import Paged, item_page, page_of, plain_page, row_of, sheet_page
from judging.report.schema import Figure
from labeller import gold
from labeller.agreement.report import agreement_report
from labeller.exporting import labels
from labeller.exporting.gold import PROVENANCE, items_with_gold
from labeller.files.writing import Holds
from labeller.gold.versions import find_version, name_version
from labeller.models import Role

LabelRow = row_of("LabelRow", {column: holds for column, (_, holds) in labels.FIELDS.items()})
GoldRow = row_of("GoldRow", {"id": Holds.TEXT} | {column: holds for column, (_, holds) in PROVENANCE.items()})


class WhichLabels(Paged):
    history = BooleanField(
        default=False, help_text="Changed and review labels too, with `kind`, `case` and `standing`."
    )


class Labels(Resource):
    @operation("list_labels", Role.ADJUDICATOR, query=WhichLabels, response=page_of(LabelRow, blind=True))
    def get(self) -> Response:
        """List each person's newest label on each item.

        `limit` counts items, so an item's labels are always on one page.
        """
        return sheet_page(self, labels.label_sheet(self.project, history=self.given["history"]))


class AnnotatorPair(StrictSerializer):
    annotators = texts()
    kappa = Figure()
    agreement = Figure()
    table = serializers.ListField(
        child=serializers.ListField(child=IntegerField()), help_text="The first one's are the rows."
    )


class AgreementReport(StrictSerializer):
    ceiling = Figure()
    alpha = Figure()
    agreement = Figure()
    fleiss = Figure()
    ac1 = Figure()
    pairs = AnnotatorPair(many=True)
    items_needed = IntegerField()
    conflicts = IntegerField()
    unresolved = IntegerField()
    not_blind = IntegerField()
    summary = Text()
    explanation = Text()
    warnings = texts()
    simulated_annotators = texts()
    set_aside_annotators = texts()
    labels = texts()


class Agreement(Resource):
    @operation("read_agreement", Role.ADJUDICATOR, response=AgreementReport)
    def get(self) -> Response:
        """Find how well people agree: the ceiling for a judge."""
        return Response(agreement_report(self.project).as_json())


class WhichGold(Paged):
    gold_version = Text(required=False, help_text="A number or a name. By default, the newest.")


class Gold(Resource):
    @operation("list_gold", Role.ADJUDICATOR, query=WhichGold, response=page_of(GoldRow, blind=True))
    def get(self) -> Response:
        """List gold, as it is or as of a version."""
        version = find_version(self.project, self.given.get("gold_version"))

        def rows(item_ids: list[int]) -> list[dict[str, Any]]:
            entries = gold.entries_of(item_ids, version).order_by("item")
            found = entries.values_list("item__key", *(field for field, _ in PROVENANCE.values()))
            return [dict(zip(("id", *PROVENANCE), values, strict=True)) for values in found]

        return item_page(self, items_with_gold(self.project, version), rows)


class NamedVersion(StrictSerializer):
    name = Text()
    version = IntegerField()
    created_at = serializers.DateTimeField()


class NewName(StrictSerializer):
    name = Text()
    version = Word(required=False, help_text="By default, the newest.")


class GoldVersions(Resource):
    @operation(
        "list_gold_versions", Role.ADJUDICATOR, query=Paged, response=page_of(NamedVersion, newest=IntegerField())
    )
    def get(self) -> Response:
        """List the named versions of gold.

        Every number up to `newest` is a version too.
        """
        return plain_page(self, self.project.gold_names.all(), NamedVersion, newest=self.project.gold_version)

    @operation("name_gold_version", Role.OWNER, request=NewName, response={201: NamedVersion})
    def post(self) -> Response:
        """Name a version of gold.

        A name never moves.
        """
        named = name_version(project=self.project, by=self.member.annotator, **self.given)
        return Response(NamedVersion(named).data, 201)
