"""What is timed. The list comes from the URL table, the API's schema and the commands, and these tables say how.

A route or an operation that is only read needs no entry, unless it needs a query. A word in braces is an attribute
of `Records`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import click

from adjudica.cli import main
from tests.adjudica.api.clients import published_schema
from tests.adjudica.routes import served

PAGE, OPERATION, COMMAND = "page", "operation", "command"
PROJECT = "p/{slug}/"


@dataclass(frozen=True)
class Use:
    """One way to use a subject. `names` gives a word in its path another attribute of `Records`."""

    data: dict[str, Any] | None = None
    query: str = ""
    names: dict[str, str] = field(default_factory=dict)
    who: str = "owner"
    # It is read before the clock starts, for the records that it makes.
    needs: str = ""
    variant: str = ""


@dataclass(frozen=True)
class Subject:
    """`path` is a route, or a command's arguments."""

    kind: str
    name: str
    path: str
    method: str = "get"
    use: Use = Use()

    @property
    def title(self) -> str:
        return f"{self.kind} {self.name} {self.use.variant}".strip()


def read(query: str = "", *, who: str = "owner", needs: str = "", variant: str = "", **names: str) -> Use:
    return Use(None, query, names, who, needs, variant)


def send(data: dict[str, Any] | None = None, query: str = "", **options: str) -> Use:
    return replace(read(query, **options), data=data or {})


ON_PAIRS = read(variant="(pairs)", slug="pairs", run_id="pairs_run")
VERSIONS = {"baseline": "main", "candidate": "new", "judge": "model"}
DIFF = "baseline=main&candidate=new&judge=model"
FIRST = {"dimension": "aspect0"}

SITE_PAGES: dict[str, Use | list[Use]] = {
    "account/tokens/": send({"name": "Another"}),
    "account/tokens/{pk}/revoke/": send(pk="token"),
    "endpoints/{endpoint_id}/delete/": send(endpoint_id="unused_endpoint"),
    "import/{pk}/": read(pk="draft"),
    "jobs/{pk}/": read(pk="job"),
    "link/{secret}/": read(who="stranger"),
    "people/{pk}/": send({"action": "reset"}, pk="user"),
    "people/{pk}/anonymise/": read(pk="user"),
    "sign-in/": read(who="stranger"),
    "sign-out/": send(),
}
PROJECT_PAGES: dict[str, Use | list[Use]] = {
    "agreement/": [read(), ON_PAIRS],
    "agreement/breakdown/": [read(), ON_PAIRS],
    "agreement/cancel-round/": send({"round": "{relabelling}"}),
    "agreement/people/{pk}/bring-back/": send(pk="set_aside"),
    "agreement/people/{pk}/fine/": send(pk="flagged_person"),
    "agreement/people/{pk}/set-aside/": send(pk="annotator"),
    "feedback/": read(who="annotator"),
    "glance/": [read(), ON_PAIRS],
    "gold/difference/": read("old={middle_gold}&new={last_gold}"),
    "gold/export/download/": read("what=items&format=jsonl&concealed=leave-out"),
    "gold/name/": send({"name": "final", "version": "{last_gold}"}),
    "items/import/{pk}/": read(pk="first_import"),
    "items/queue/": send(query="state=waiting"),
    "items/relabel/": send(query="gold=FAIL"),
    "items/reveal/": send(),
    "items/{pk}/": read(pk="item"),
    "items/{pk}/label/": send(needs="alone", pk="unlabelled_item"),
    "items/{pk}/redact/": read(pk="item"),
    "items/{pk}/reveal/": send(pk="unlabelled_item"),
    "items/{pk}/settle/": read(pk="corrected_item"),
    "judges/compare/": [read(), ON_PAIRS],
    "judges/ranking/": [read(), ON_PAIRS],
    "judges/runs/{run_id}/": [read(), ON_PAIRS, read(variant="(panel)", run_id="panel_run")],
    "judges/runs/{run_id}/probe/": read(run_id="probe"),
    "judges/runs/{run_id}/progress/": [read(run_id="running"), read(variant="(trial)", run_id="trial")],
    "judges/runs/{run_id}/resume/": send(run_id="stopped"),
    "judges/runs/{run_id}/reveal-trial/": send(run_id="trial"),
    "judges/runs/{run_id}/stop/": send(run_id="running"),
    "judges/use/": send({"name": "keyword"}),
    "judges/{judge_id}/disputes/": send(judge_id="panel"),
    "judges/{judge_id}/restore/": send({"number": 1}),
    "judges/{judge_id}/schedule/baseline/": send(),
    "judges/{judge_id}/schedule/remove/": send(),
    "judges/{judge_id}/schedule/run/": send(),
    "judges/{judge_id}/trial/": send(),
    "label/": read(who="annotator"),
    "label/progress/": read(who="annotator"),
    "label/step/": send({"action": "label", "token": "{assignment}", "answers": "{page_answers}"}, who="annotator"),
    "notes/modes/{pk}/": read(pk="mode"),
    "notes/propose/": send({"model": "model"}),
    "notes/tag/": send({"name": "vague", "all": "on"}),
    "notices/{notice_id}/dismiss/": send(),
    "people/{pk}/": read(pk="member"),
    "results/diff/": read(DIFF),
    "results/diff/check/": send({"size": 30}, DIFF),
    "results/diff/judge/": send(query="baseline=main&candidate=new&judge=keyword"),
    "results/diff/markdown/": send(query=DIFF),
    "results/diff/question/": read(DIFF),
    "results/row/": read(DIFF),
    "review/cases/{case_id}/": read(who="reviewer", case_id="revealed_case"),
    "review/error-analysis/relabel/": send(needs="unclear_ruling"),
    "review/next/": read(who="reviewer"),
    "review/rounds/{number}/cancel/": send(number="new_round"),
    "set-labelling/": send({"labels": "0"}),
    "settings/members/names/{pk}/": read(pk="imported_name"),
    "settings/members/names/{pk}/merge/": read(pk="imported_name"),
    "settings/members/{pk}/": send({"action": "role", "role": "adjudicator"}, pk="member"),
}
PAGES = SITE_PAGES | {PROJECT + route: use for route, use in PROJECT_PAGES.items()}

OPERATIONS: dict[str, Use | list[Use]] = {
    "accept_baseline": send(),
    "add_dimension": send({"name": "tone", "instruction": "Is it warm?"}, slug="slug_with_room"),
    "add_items": send({"rows": "{new_rows}"}),
    "add_verdicts": send({"judge": "logged", "rows": "{new_verdicts}"}),
    "answer_calls": send({"answers": "{function_answers}"}, run="function_run"),
    "apply_config": send({"yaml": "{settings}"}),
    "cancel_run": send(run="running"),
    "change_bars": send({"reset": True} | FIRST),
    "change_dimension": send({"not_applicable": True}, name="dimension"),
    "change_examples": send({"add": ["{id}"]} | FIRST),
    "change_failure_mode": send({"name": "made-up date"}),
    "change_judge": send({"prompt": "Be brief."}),
    "change_project": send({"overlap": 3}),
    "change_role": send({"role": "adjudicator"}),
    "change_rubric": send({"instruction": "Is it right?"} | FIRST),
    "choose_correction": send({"id": "{corrected_id}", "correction": "I could not find it."}),
    "comment": send({"text": "I still think so."}, who="overruled"),
    "copy_project": send({"name": "Copy", "with_labels": True}),
    "create_from_config": send({"name": "Another", "yaml": "{settings}"}),
    "create_judge": send({"name": "another", "kind": "mock"}),
    "create_project": send({"name": "Another", "kind": "pair"}),
    "decide_on_person": send({"name": "person0", "decision": "set-aside"}),
    "delete_experiment": send(name="experiment"),
    "delete_project": send(query="confirm=agent"),
    "diff_as_junit": read(DIFF),
    "diff_as_markdown": read(DIFF),
    "diff_experiments": read(DIFF),
    "dismiss_notices": send(),
    "draw_diff_sample": send(VERSIONS | {"sample": 30}),
    "draw_holdout": send({"share": "20%", "redraw": True}),
    "draw_sample": send({"size": 60} | FIRST),
    "end_period": send(),
    "estimate_run": read("judge=model"),
    "export": [read("concealed=leave-out"), read("concealed=leave-out", variant="(corrections)", what="corrections")],
    "flag": send({"note": "It is cut off."}, who="annotator"),
    "grade": send({"question": "Where is it?", "answer": "At the depot."}),
    "invite": send({"name": "newcomer"}),
    "keep_part": send({"rows": "{new_rows}"}),
    "label": send({"values": "{api_answers}"}, who="annotator"),
    "list_diff_questions": read(f"{DIFF}&dimension=aspect0"),
    "list_feedback": read(who="annotator"),
    "list_gold_changes": read("old={middle_gold}"),
    "list_open_calls": read(run="function_run"),
    "make_pairs": send({"name": "Made pairs"} | FIRST),
    "make_trace_token": send(),
    "measure_failure_mode": send(slug="slug_with_room"),
    "name_gold_version": send({"name": "final"} | FIRST),
    "next_assignment": send(who="annotator"),
    "next_case": send(who="reviewer"),
    "open_review": send({"judge": "scorer"} | FIRST),
    "propose_failure_modes": send({"judge": "model"}),
    "queue_items": send({"state": "waiting"}),
    "read_disputes": read(name="panel_name"),
    "read_finding": read(run="probe"),
    "read_gate": read("judge=model"),
    "read_ranking": read(slug="pairs"),
    "read_report": read("judge=model"),
    "read_score": read("judge=model"),
    "read_search": read(needs="search"),
    "read_trend": read("judge=model"),
    "redact_item": send({"id": "{id}"}),
    "remove_failure_mode": send(),
    "remove_member": send(),
    "remove_routine": send(),
    "remove_schedule": send(),
    "restore_version": send({"restore": 1}),
    "resume_run": send(run="stopped"),
    "reveal_assignment": send(who="reviewer", assignment="review_assignment"),
    "reveal_case": send(who="reviewer", case="labelled_case"),
    "reveal_items": send({"all": True}),
    "revoke_trace_tokens": send(),
    "rule": send({"outcome": "excluded", "note": "It is cut off."}, who="reviewer", case="revealed_case"),
    "rule_directly": send({"id": "{id}", "outcome": "excluded", "reason": "It is cut off."} | FIRST),
    "run_schedule": send(),
    "save_function": send({"function": "checks:length", "revision": "1"}, name="new_name"),
    "send_disputes": send(name="panel_name"),
    "set_checks": send({"share": 0.05}),
    "set_destination": send({"url": "{model_url}"}),
    "set_routine": send({"judge": "model", "every": "daily"}),
    "set_schedule": send({"every": "daily"}),
    "set_threshold": send({"threshold": "0.6"}, name="scorer"),
    "settle_marks": send({"id": "{corrected_id}", "marks": []} | FIRST),
    "skip": send(who="annotator"),
    "start_diff_run": send(VERSIONS | {"judge": "keyword"}),
    "start_probe": send({"probe": "padding"}),
    "start_run": send({"judge": "keyword"}),
    "start_scoring": send({"judge": "keyword"}),
    "start_search": send(FIRST),
    "start_second_opinion": send({"ask": "keyword"} | FIRST),
    "start_trial": send(),
    "stop_search": send(needs="search"),
    "switch_labelling": send({"labelling": False}),
    "tag_items": send({"name": "vague", "ids": ["{id}"]}),
    "take_traces": send({"settle": 0}),
    "undo_import": send(id="spare_import"),
}
# The arguments after each command's name. One that would wait for a judge's calls stops short of them.
COMMANDS = {
    "agreement": "agent",
    "backup": "{folder}/site.backup",
    "bars": "agent",
    "checks set": "agent --share 0.05",
    "checks show": "agent",
    "compare": "agent",
    "config apply": "agent {settings_file}",
    "config export": "agent",
    "copy": "agent copy",
    "corrections ask": "agent --off",
    "corrections choose": "agent {corrected_id} --text Lost.",
    "corrections list": "agent",
    "diff": "agent main new --judge model",
    "dimension add": "{slug_with_room} tone --instruction Warm?",
    "dimension list": "agent",
    "dimension retire": "agent aspect1",
    "dimension set": "agent aspect1 --name tone",
    "disputes": "agent --judge panel",
    "experiments": "agent",
    "export": "agent items --output {folder}/items.jsonl",
    "gate": "agent --judge model",
    "gold diff": "agent {middle_gold} {last_gold}",
    "gold name": "agent final --dimension aspect0",
    "gold versions": "agent",
    "import": "agent {rows_file}",
    "import-verdicts": "agent {verdicts_file} --judge logged",
    "invite": "agent newcomer",
    "judge add": "agent another --model m --base-url {model_url}",
    "judge archive": "agent panel",
    "judge cascade": "agent cascade --of scorer --of model",
    "judge changes": "agent model 1 2",
    "judge diff": "agent model 1 2",
    "judge edit": "agent model --prompt Briefly.",
    "judge example": "agent model --add {id} --dimension aspect0",
    "judge export": "agent model",
    "judge improve": "agent model --dry-run --dimension aspect0",
    "judge panel": "agent jury --of scorer --of model",
    "judge prompt": "agent model",
    "judge rename": "agent model ours",
    "judge threshold": "agent scorer 0.6",
    "judge try": "agent model --dry-run",
    "marks list": "agent",
    "marks settle": "agent {corrected_id} --marks [] --dimension aspect0",
    "pairs": "agent made-pairs --dimension aspect0",
    "people": "agent",
    "probe padding": "agent --judge model --dry-run",
    "probe repeat": "agent --judge model --dry-run",
    "rank": "pairs",
    "report": "agent --judge model",
    "reset-password": "person0",
    "restore": "{backup_file} --replace",
    "routine remove": "agent",
    "routine run": "agent",
    "routine set": "agent daily --judge model",
    "run": "agent --judge model --dry-run",
    "schedule baseline": "agent --judge model",
    "schedule dismiss": "agent",
    "schedule history": "agent --judge model",
    "schedule list": "agent",
    "schedule remove": "agent --judge model",
    "schedule set": "agent daily --judge model",
    "schedule webhook": "{model_url}",
    "score": "agent --judge model --import {last_import}",
    "second-opinion": "agent --judge model --from keyword --dry-run --dimension aspect0",
    "split": "agent --holdout 20% --redraw",
    "summary": "agent --output {folder}/summary.html",
    "token": "person0",
    "traces status": "agent",
    "traces take": "agent --settle 0",
    "traces token": "agent",
    "trend": "agent --judge model",
}

_OTLP = "It takes spans, which `python -m benchmarks` times under load."
_TOOL = "It needs another tool, whose replies set its time."
_SIGN_ON = "It needs an identity provider, and reads no project."
_LASTING = "It runs until it is stopped."
UNTIMED = {
    (PAGE, "api/v1/"): "It only says that there is no such path.",
    **{(PAGE, route): _SIGN_ON for route in ("sign-on/", "sign-on/done/")},
    **{
        (PAGE, f"api/v1/projects/{{slug}}/otlp/{path}"): _OTLP
        for path in ("v1/traces", "v1/logs", "v1/metrics", "api/public/otel/v1/traces")
    },
    **{(OPERATION, f"{verb}_connection"): _TOOL for verb in ("set", "sync", "remove")},
    **{(COMMAND, f"connect {verb}"): _TOOL for verb in ("add", "show", "sync", "remove")},
    (COMMAND, "traces push"): _TOOL,
    (COMMAND, "schedule run"): "It waits for a whole run. The operation run_schedule starts the same run.",
    **{(COMMAND, name): _LASTING for name in ("demo", "serve", "worker")},
}


def all_subjects() -> list[Subject]:
    """Raises `LookupError` on whatever is neither timed nor in `UNTIMED`, and on an entry for what does not exist."""
    operations = {
        operation["operationId"]: (path.removeprefix("/"), method)
        for path, methods in published_schema()["paths"].items()
        for method, operation in methods.items()
    }
    in_the_api = {path for path, _ in operations.values()}
    existing = {(PAGE, route) for route in served() if route not in in_the_api}
    existing |= {(OPERATION, name) for name in operations} | {(COMMAND, name) for name in _command_names(main)}
    tables: dict[str, dict[str, Any]] = {PAGE: PAGES, OPERATION: OPERATIONS, COMMAND: COMMANDS}
    entered = {(kind, name) for kind, table in tables.items() for name in table} | UNTIMED.keys()
    needing_an_entry = {(kind, name) for kind, name in existing if kind == COMMAND}
    needing_an_entry |= {(OPERATION, name) for name, (_, method) in operations.items() if method != "get"}
    if faults := (needing_an_entry - entered) | (entered - existing):
        raise LookupError(f"The tables in {__name__} lack these, or have them in vain: {sorted(faults)}")

    subjects = []
    for kind, name in sorted(existing - UNTIMED.keys()):
        if kind == COMMAND:
            subjects.append(Subject(kind, name, f"{name} {COMMANDS[name]}", method=""))
            continue
        uses = tables[kind].get(name, Use())
        for use in uses if isinstance(uses, list) else [uses]:
            if kind == OPERATION:
                subjects.append(Subject(kind, name, *operations[name], use))
            else:
                subjects.append(Subject(kind, f"/{name}", name, "get" if use.data is None else "post", use))
    return subjects


def _command_names(group: click.Group) -> Iterator[str]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from (f"{name} {below}" for below in _command_names(command))
        else:
            yield name
