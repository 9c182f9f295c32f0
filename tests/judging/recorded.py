"""Runs whose verdicts a test writes out."""

from judging.judges import save_judge
from judging.models import Call, Run
from labeller.rounds import current_round


def make_run(project, verdicts, *, name="judge", state="finished", call=None, split="", **settings):
    """`verdicts` maps items to an outcome, or to one for each order, in stored terms. Empty means still pending."""
    version = save_judge(project=project, name=name, **{"kind": "recorded"} | settings)
    project.refresh_from_db()
    run = Run.objects.create(
        project=project,
        version=version,
        rubric=current_round(project).rubric,
        gold_version=project.gold_version,
        state=state,
        split=split,
    )
    orders = ("AB", "BA") if project.scale.is_pair else ("",)
    Call.objects.bulk_create(
        Call(
            run=run,
            item=item,
            order=order,
            outcome=outcome,
            state="done" if outcome else "pending",
            invalid_kind="not_json" if outcome == "invalid" else "",
            **call or {},
        )
        for item, said in verdicts.items()
        for order, outcome in zip(orders, [said] if isinstance(said, str) else said, strict=False)
    )
    return run
