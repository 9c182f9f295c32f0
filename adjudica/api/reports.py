"""Reports, comparisons and the gate, as the commands print them with `--json`. They tell nothing of any one item."""

from typing import TYPE_CHECKING

from rest_framework import serializers
from rest_framework.response import Response

from adjudica.api.fields import BooleanField, Count, Number, StrictSerializer, Text, Word, mapping
from adjudica.api.operations import Resource, operation
from adjudica.api.runs import WhichRun, chosen_run, split_field
from judging.gate.checks import gate_of
from judging.report.schema import Comparison, GateReport, JudgeReport
from judging.results.evaluations import find_run
from judging.results.thresholds import OFF, set_thresholds, thresholds_for, thresholds_of
from labeller.models import Role

if TYPE_CHECKING:
    from judging.results.scores import Scores


class _AgainstGold(StrictSerializer):
    gold_version = Text(required=False, help_text="A number or a name. By default, current gold.")


class _Confident(StrictSerializer):
    confident = BooleanField(default=False, help_text="Pass only if every interval clears its threshold.")


class WhichReport(WhichRun, _AgainstGold):
    epsilon = Number(required=False, min_value=0, max_value=1, help_text="The Alternative Annotator Test's margin.")


class WhichGate(WhichRun, _AgainstGold, _Confident):
    pass


class WhichComparison(_AgainstGold, _Confident):
    run = serializers.ListField(child=Count(), required=False, help_text="These runs, not each judge's newest.")
    split = split_field()


def _scores(view: Resource) -> "Scores":
    from judging.results.scores import Scores

    return Scores(chosen_run(view), gold_version=view.given.get("gold_version"), split=view.given.get("split", ""))


class Report(Resource):
    @operation("read_report", Role.ADJUDICATOR, query=WhichReport, response=JudgeReport)
    def get(self) -> Response:
        """Read a judge's report: its kappa beside the ceiling, its biases and its gate."""
        from judging.report.build import DEFAULT_EPSILON, build_report

        built = build_report(_scores(self), epsilon=self.given.get("epsilon", DEFAULT_EPSILON))
        built.scores.count_shown()
        return Response(JudgeReport(built).data)


class Compare(Resource):
    @operation("compare_judges", Role.ADJUDICATOR, query=WhichComparison, response=Comparison)
    def get(self) -> Response:
        """Set the judges side by side on the same items."""
        from judging.report.compare import compare_judges

        runs = [find_run(self.project, str(pk)) for pk in dict.fromkeys(self.given.pop("run", []))]
        comparison = compare_judges(self.project, runs=runs, **self.given)
        comparison.count_shown()
        return Response(Comparison(comparison).data)


class Gate(Resource):
    @operation("read_gate", Role.ADJUDICATOR, query=WhichGate, response=GateReport)
    def get(self) -> Response:
        """Hold a judge to the project's thresholds.

        The status is 200 whether or not it passes: read `verdict`.
        """

        scores = _scores(self)
        gate = gate_of(scores, confident=self.given["confident"])
        scores.count_shown()
        return Response(GateReport.of(scores, gate))


class ProjectBars(StrictSerializer):
    bars = serializers.DictField(
        child=Word(allow_null=True), help_text="Numbers, or null for off. Those named `rate_…` are text."
    )
    defect_criteria = serializers.DictField(
        child=Text(), help_text="For a planted defect type, the criterion that it breaks."
    )


class BarsChange(StrictSerializer):
    bars = serializers.DictField(
        child=Word(allow_null=True), required=False, help_text="Null switches a threshold off."
    )
    defect_criteria = mapping()
    reset = BooleanField(default=False, help_text="Start from the default thresholds.")


class Bars(Resource):
    def stored(self) -> Response:
        stored = thresholds_of(self.project)
        numbers = {threshold.name: getattr(stored, threshold.name) for threshold in thresholds_for(self.project.scale)}
        return Response({"bars": numbers, "defect_criteria": stored.defect_criteria})

    @operation("read_bars", Role.ADJUDICATOR, response=ProjectBars)
    def get(self) -> Response:
        """Read the thresholds that a judge must clear."""
        return self.stored()

    @operation("change_bars", Role.OWNER, request=BarsChange, response=ProjectBars)
    def patch(self) -> Response:
        """Change the thresholds that you name."""
        values = {name: OFF if value is None else value for name, value in self.given.pop("bars", {}).items()}
        set_thresholds(project=self.project, values=values, **self.given)
        return self.stored()
