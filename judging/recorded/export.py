"""A row for each call that has an outcome, in the shape that `import-verdicts` reads."""

from collections.abc import Sequence

from django.db.models import Exists, Max, OuterRef, Q, QuerySet

from judging.models import Call, Run
from judging.results.evaluations import choose_run
from judging.results.holdout import count_holdout_evaluation, holdout_use
from labeller.exporting.sheet import Sheet, columns_of, hidden_fields, read_items, texts
from labeller.files.table import Row
from labeller.files.writing import Holds
from labeller.items.splits import HOLDOUT
from labeller.models import Project
from labeller.scale import reorder

CALL = {
    "order": ("order", Holds.TEXT),
    "outcome": ("outcome", Holds.TEXT),
    "reason": ("reason", Holds.TEXT),
    "reply": ("reply", Holds.TEXT),
    "criteria": ("criteria", Holds.JSON),
    "invalid_kind": ("invalid_kind", Holds.TEXT),
    "error": ("error", Holds.TEXT),
    "repeat": ("repeat", Holds.INTEGER),
    "variant": ("variant", Holds.TEXT),
    "reported_model": ("reported_model", Holds.TEXT),
    "input_tokens": ("input_tokens", Holds.INTEGER),
    "output_tokens": ("output_tokens", Holds.INTEGER),
    "cost": ("cost", Holds.NUMBER),
    "latency": ("latency", Holds.NUMBER),
    "cached": ("cached", Holds.FLAG),
}
RUN = {"judge": Holds.TEXT, "judge_version": Holds.INTEGER, "run": Holds.INTEGER, "simulated": Holds.FLAG}


def newest_runs(project: Project) -> QuerySet[Run]:
    """Each judge's newest evaluation of each split, and the scoring runs of the last version that has any."""
    full = project.runs.filter(purpose__in=[Run.Purpose.EVALUATION, Run.Purpose.SCORING])
    newest = full.values("version__judge", "purpose", "split").annotate(newest=Max("pk")).values("newest")
    # A scoring run holds only the verdicts that earlier ones lacked.
    scoring = full.filter(purpose=Run.Purpose.SCORING)
    alike = scoring.filter(pk__in=newest, version=OuterRef("version"), rubric=OuterRef("rubric"))
    earlier = scoring.filter(Exists(alike)).values("pk")
    return full.filter(Q(pk__in=newest) | Q(pk__in=earlier)).select_related("version__judge").order_by("pk")


def chosen_runs(project: Project, *, judge: str, run: int | None) -> list[Run]:
    return [choose_run(project, judge=judge, run=run)] if judge or run is not None else list(newest_runs(project))


def verdict_sheet(project: Project, runs: Sequence[Run]) -> Sheet:
    """`verdict` names the position as shown, like the reply beside it; `outcome` is in stored terms, like gold."""
    about = {
        run.pk: dict(zip(RUN, (run.version.judge.name, run.version.number, run.pk, run.version.simulated), strict=True))
        for run in runs
    }
    calls = Call.objects.filter(run__in=about, state=Call.State.DONE)
    fields = {"id": "key", "gold": "gold", **hidden_fields(project)}
    columns = texts("id") | RUN | texts("verdict") | {column: holds for column, (_, holds) in CALL.items()}
    columns |= columns_of(fields)

    def rows(item_ids: list[int]) -> list[Row]:
        items = {item_id: row | hidden for item_id, row, hidden in read_items(item_ids, fields, columns)}
        found = calls.filter(item__in=item_ids).order_by("item", "run", "variant", "repeat", "order")
        written = []
        for item_id, run_id, *values in found.values_list("item", "run", *(field for field, _ in CALL.values())):
            call, item = dict(zip(CALL, values, strict=True)), items[item_id]
            verdict = reorder(call["outcome"], call["order"])
            written.append({"id": item["id"], **about[run_id], "verdict": verdict, **call, **item})
        return written

    notes = [f"Run {run.pk} is not finished: calls still to make have no row." for run in runs if not run.is_finished]
    if held := set(calls.filter(item__split=HOLDOUT).values_list("run", flat=True).distinct()):
        for run in runs:
            if run.pk in held:
                count_holdout_evaluation(run)
        notes.append(f"These verdicts include the hold-out's. {holdout_use(project).sentence}")
    if len(runs) > 1:
        named = ", ".join(f"{run.pk} ({run.version.judge.name})" for run in runs)
        notes.append(f"These are the verdicts of runs {named}. To import them elsewhere, export one run at a time.")
    name = f"verdicts-run-{runs[0].pk}" if len(runs) == 1 else "verdicts"
    items = project.items.filter(Exists(calls.filter(item=OuterRef("pk"))))
    return Sheet(name, items, columns, rows, hidden=True, notes=tuple(notes))
