"""Reports, comparisons and the gate, as the commands print them with `--json`. They tell nothing of any one item."""

from typing import TYPE_CHECKING, Any

from rest_framework import serializers
from rest_framework.response import Response

from adjudica.api.fields import Boolean, Count, Figure, Number, Shape, Text, Whole, Word, mapping, texts
from adjudica.api.operations import Resource, operation
from adjudica.api.runs import WhichRun, chosen_run, split_field
from judging.gate.checks import Verdict, gate_of
from judging.results.evaluations import find_run
from judging.results.thresholds import OFF, bars_for, bars_of, set_bars
from labeller.models import Role

if TYPE_CHECKING:
    from judging.results.scores import Scores


def _figures(**options: Any) -> serializers.DictField:
    return serializers.DictField(child=Figure(), **options)


class _AgainstGold(Shape):
    gold_version = Text(required=False, help_text="A number or a name. By default, current gold.")


class _Confident(Shape):
    confident = Boolean(default=False, help_text="Pass only if every interval clears its bar.")


class WhichReport(WhichRun, _AgainstGold):
    epsilon = Number(required=False, min_value=0, max_value=1, help_text="The Alternative Annotator Test's margin.")


class WhichGate(WhichRun, _AgainstGold, _Confident):
    pass


class WhichComparison(_AgainstGold, _Confident):
    run = serializers.ListField(child=Count(), required=False, help_text="These runs, not each judge's newest.")
    split = split_field()


class _OfRun(Shape):
    run = Whole()
    project = Text()
    judge = Text()
    judge_version = Whole()
    state = Text()
    split = Text(allow_null=True)
    holdout_looks = Whole(allow_null=True, help_text="For figures from the hold-out, the looks at it so far.")
    gold_version = Whole()
    simulated = Boolean()
    simulated_annotators = texts()


class GateLine(Shape):
    name = Text()
    defect = Text(allow_null=True)
    title = Text()
    figure = Figure()
    least = Number(allow_null=True)
    most = Number(allow_null=True)
    verdict = Text()
    too_close_to_call = Boolean()
    more_needed = Whole(
        allow_null=True, help_text="For an inconclusive kappa, about how many more items would settle it."
    )


class GateResult(Shape):
    verdict = serializers.ChoiceField([verdict.value for verdict in Verdict])
    passed = Boolean()
    confident = Boolean()
    kappa_used = Text()
    optimistic = Boolean(help_text="Judges prompted corrections to gold, which flatter the report's plain `kappa`.")
    obstacles = texts()
    lines = GateLine(many=True)


class GateReport(_OfRun, GateResult):
    summary = Text()
    warnings = texts()


class AltTest(Shape):
    winning_rate = Number()
    advantage = Number()


class JudgeReport(_OfRun):
    """The main keys. There are more, such as `matrix`, `slices` and `record`."""

    summary = Text()
    warnings = texts()
    items = Whole()
    unresolved = Whole(help_text="Conflicts without gold.")
    kappa = Figure()
    kappa_parsed = Figure()
    agreement = Figure()
    ceiling = Figure()
    ceiling_gap = Figure()
    kappa_original_gold = Figure()
    kappa_audited = Figure()
    invalid_rate = Figure()
    outcomes = serializers.DictField(child=Whole(), help_text="Items by label, inconsistent, invalid and failed.")
    alt_test = AltTest(allow_null=True)
    flip_rate = Figure(required=False, help_text="For pairs, like the next three.")
    first_slot_rate = Figure(required=False)
    trap_rate = Figure(required=False)
    kappa_by_order = _figures(required=False)
    fail_recall = Figure(required=False, help_text="For PASS and FAIL, like the next two.")
    fail_precision = Figure(required=False)
    defect_recall = _figures(required=False)
    gate = GateResult()


class ComparedJudge(_OfRun):
    kappa = Figure()
    kappa_original_gold = Figure()
    agreement = Figure()
    invalid_rate = Figure()
    cost = Number(allow_null=True)
    cost_per_thousand_items = Number(allow_null=True)
    gate = GateResult()


class Difference(Shape):
    judges = texts()
    runs = serializers.ListField(child=Whole())
    difference = Figure()
    only_first_right = Whole()
    only_second_right = Whole()


class Comparison(Shape):
    summary = Text()
    verdict = Text(help_text="The gate's verdict on the judge that does worst.")
    items = Whole()
    kappa_used = Text(help_text="The key of the kappa that ranks the judges, and whose differences are given.")
    ceiling = Figure()
    judges = ComparedJudge(many=True)
    differences = Difference(many=True)


def _scores(view: Resource) -> "Scores":
    from judging.results.scores import Scores

    return Scores(chosen_run(view), gold_version=view.given.get("gold_version"), split=view.given.get("split", ""))


class Report(Resource):
    @operation("read_report", Role.ADJUDICATOR, query=WhichReport, gives=JudgeReport)
    def get(self) -> Response:
        """Read a judge's report: its kappa beside the ceiling, its biases and its gate."""
        from judging.report.as_json import report_json
        from judging.report.build import DEFAULT_EPSILON, build_report

        built = build_report(_scores(self), epsilon=self.given.get("epsilon", DEFAULT_EPSILON))
        built.scores.count_shown()
        return Response(report_json(built))


class Compare(Resource):
    @operation("compare_judges", Role.ADJUDICATOR, query=WhichComparison, gives=Comparison)
    def get(self) -> Response:
        """Set the judges side by side on the same items."""
        from judging.report.as_json import comparison_json
        from judging.report.compare import compare_judges

        runs = [find_run(self.project, str(pk)) for pk in dict.fromkeys(self.given.pop("run", []))]
        comparison = compare_judges(self.project, runs=runs, **self.given)
        comparison.count_shown()
        return Response(comparison_json(comparison))


class Gate(Resource):
    @operation("read_gate", Role.ADJUDICATOR, query=WhichGate, gives=GateReport)
    def get(self) -> Response:
        """Hold a judge to the project's bars.

        The status is 200 whether or not it passes: read `verdict`.
        """
        from judging.report.as_json import gate_report_json

        scores = _scores(self)
        gate = gate_of(scores, confident=self.given["confident"])
        scores.count_shown()
        return Response(gate_report_json(scores, gate))


class ProjectBars(Shape):
    bars = serializers.DictField(
        child=Word(allow_null=True), help_text="Numbers, or null for off. Those named `rate_…` are text."
    )
    defect_criteria = serializers.DictField(
        child=Text(), help_text="For a planted defect type, the criterion that it breaks."
    )


class BarsChange(Shape):
    bars = serializers.DictField(child=Word(allow_null=True), required=False, help_text="Null switches a bar off.")
    defect_criteria = mapping()
    reset = Boolean(default=False, help_text="Start from the default bars.")


class Bars(Resource):
    def stored(self) -> Response:
        stored = bars_of(self.project)
        numbers = {bar.name: getattr(stored, bar.name) for bar in bars_for(self.project.scale)}
        return Response({"bars": numbers, "defect_criteria": stored.defect_criteria})

    @operation("read_bars", Role.ADJUDICATOR, gives=ProjectBars)
    def get(self) -> Response:
        """Read the bars that a judge must clear."""
        return self.stored()

    @operation("change_bars", Role.OWNER, takes=BarsChange, gives=ProjectBars)
    def patch(self) -> Response:
        """Change the bars that you name."""
        values = {name: OFF if value is None else value for name, value in self.given.pop("bars", {}).items()}
        set_bars(project=self.project, values=values, **self.given)
        return self.stored()
