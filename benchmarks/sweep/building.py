"""Builds a site on which each page has something to show. Import it once a site is open."""

import json
import random
from collections import defaultdict
from typing import Any

from django.contrib.auth.models import User
from django.utils import timezone

from benchmarks.scaling import trace_request
from benchmarks.sweep.sizes import ProjectSize
from judging.experiments.comparison import DiffRequest, ExperimentComparison
from judging.experiments.running import answers_to_judge
from judging.judges.ensembles import save_ensemble
from judging.judges.score_rule import ScoreRule
from judging.judges.versions import add_model_judge, ready_version
from judging.models import Call, Routine, Run
from judging.probes.plans import make_plan, probing
from judging.production import routine
from judging.production.inbox import receive
from judging.production.otlp import records_in
from judging.recorded.files import VerdictOptions
from judging.recorded.importing import import_verdicts
from judging.results.holdout import split_project
from judging.review.rounds import open_review
from judging.runs.calls import call_store
from judging.runs.chunk import work_here
from judging.runs.control import launch, start_run
from judging.runs.specs import evaluation, orders_of
from judging.runs.starting import wait_until_started
from judging.schedules.checking import check_run
from judging.schedules.notices import Finding, raise_notice
from judging.schedules.timetable import recalibrate_now, set_schedule
from judging.tuning.trials import Trial
from labeller.db.batches import batches
from labeller.files.table import table_of
from labeller.gold.versions import name_version
from labeller.importing.imports import add_rows
from labeller.importing.mapping.options import Options, site_limits
from labeller.items import tags
from labeller.models import Assignment, Hold, Label, Member, Project
from labeller.projects.dimensions import plan_dimension
from labeller.projects.setup import create_project
from labeller.queues.adjudication import open_reveal, rule
from labeller.queues.asks import asks_of
from labeller.queues.labelling import Answer, give_labels
from labeller.queues.review_queue import next_case
from labeller.scale import Scale
from tests.background import do_due
from tests.builders import make_member

Row = dict[str, Any]
SLUG, PAIRS, MODEL, SCORER, PANEL = "agent", "pairs", "model", "scorer", "panel"
WORDS = "The parcel left the depot on Monday and should arrive within three days."
OPPOSITE = {"PASS": "FAIL", "FAIL": "PASS", "A": "B", "B": "A"}
RULINGS, WAITING_TRACES = 10, 20


def conversation(key: str, steps: int) -> list[Row]:
    """A question, a tool's call and its result for every two steps between, and an answer.

    Keys that differ only in their last character share their question.
    """
    messages: list[Row] = [{"role": "user", "content": f"Where is parcel {key[:-1]}?"}]
    for number in range((steps - 1) // 2):
        call = {"id": f"c{number}", "function": {"name": "track", "arguments": json.dumps({"leg": number})}}
        messages += [
            {"role": "assistant", "tool_calls": [call | {"type": "function"}]},
            {"role": "tool", "tool_call_id": f"c{number}", "content": f"Leg {number}. {WORDS}"},
        ]
    return [*messages, {"role": "assistant", "content": f"I found {key}. {WORDS} {WORDS}"}]


def traces_request(steps: int, count: int) -> Any:
    """OTLP spans of that many traces, each of about that many steps."""
    request = trace_request((steps + 1) // 2, 4)
    spans = request.resource_spans[0].scope_spans[0].spans
    first_trace = list(spans)
    for number in range(1, count):
        for span in first_trace:
            spans.append(span)
            spans[-1].trace_id = number.to_bytes(16)
            for attribute in spans[-1].attributes:
                attribute.value.string_value = attribute.value.string_value.replace("parcels", f"{number} parcels")
    return request


class SiteBuilder:
    """The project `agent` holds traces, and `pairs` holds as many pairs. People and judges err at random."""

    def __init__(self, size: ProjectSize, model_url: str) -> None:
        self.size, self.model_url, self.chance = size, model_url, random.Random(0)
        self.names = [f"aspect{number}" for number in range(size.dimensions)]
        self.people = [f"person{number}" for number in range(size.people)]
        User.objects.create(username="owner", is_superuser=True)
        scale = Scale.declare("single")
        plans = [plan_dimension(name, scale, mark_types=("invented", "rude")) for name in self.names]
        self.project = self._project(SLUG, scale, plans)
        self.owner = self.project.members.get(user__username="owner")

    def build(self) -> None:
        self.add_labelled_items()
        run = self.add_judges()
        self.add_review(run)
        self.add_experiments()
        self.add_production()
        self.add_pairs()
        do_due(Hold.Kind.JOB)

    def add_labelled_items(self) -> None:
        rows = [self._trace(f"item-{number}") | self._labels(number) for number in range(self.size.items)]
        add_rows(project=self.project, rows=rows, name="labelled.jsonl", options=Options(corrections=True))
        self.project = Project.objects.get(pk=self.project.pk)
        failing = Label.objects.filter(dimension=self.project.dimensions[0], value="FAIL")
        failing.update(note="It gives a date that no tool gave.", seconds=12)
        noted = sorted(set(failing.values_list("item", flat=True)))
        tags.tag_items(by=self.owner.annotator, name="invented date", item_ids=noted[::2])
        split_project(project=self.project, share=0.3, seed=0)

    def add_judges(self) -> Any:
        """A model in two versions, judges whose scores were uploaded, and a panel. Gives the model's last run."""
        project = self.project
        first = add_model_judge(project=project, name=MODEL, base_url=self.model_url, model="m")
        self._answer(launch(evaluation(first), here=True))
        version = add_model_judge(project=project, name=MODEL, base_url=self.model_url, model="m", prompt="Be strict.")
        set_schedule(judge=version.judge, every="weekly")
        run = self._answer(recalibrate_now(judge=version.judge))
        check_run(run.pk)
        raise_notice(judge=version.judge, run=run, findings=[Finding("gate", "It fails the gate.")])
        uploaded = [SCORER, *(f"{SCORER}{number}" for number in range(2, self.size.judges))]
        for name in uploaded:
            rows = [
                {"id": f"item-{number}", "dimension": dimension, "score": self._score(f"item-{number}", dimension)}
                for number in range(self.size.items)
                for dimension in self.names
            ]
            self._upload(project, name, rows, rule=ScoreRule(given=[0.5]))
        panel = save_ensemble(project=project, name=PANEL, kind="panel", members=[MODEL, *uploaded[:2]])
        work_here(launch(evaluation(panel), here=True).pk)
        tried = project.items.filter(split="dev").order_by("pk").values("pk")[:10]
        self._answer(start_run(Trial(version, project.items.filter(pk__in=tried)), here=True))
        self._answer(launch(probing(version, make_plan("repeat")), here=True))
        return run.on_first_dimension()

    def add_review(self, run: Any) -> None:
        open_review(run=run, seed=0)
        reviewer = make_member(self.project, "reviewer", "adjudicator")
        for _ in range(RULINGS):
            assignment = next_case(member=reviewer)
            value = contradict_gold(reviewer, assignment)[assignment.case.dimension_id]
            open_reveal(member=reviewer, case=assignment.case)
            rule(member=reviewer, case_id=assignment.case_id, outcome="corrected", value=value, cause="hasty")
        name_version(dimension=self.project.dimensions[0], name="reviewed", by=self.owner.annotator)

    def add_experiments(self) -> None:
        for name in ("main", "new"):
            rows = [self._trace(f"q{number}") for number in range(self.size.items // 10)]
            for row in rows:
                row["messages"][-1]["content"] += f" This is {name}."
            add_rows(project=self.project, rows=rows, options=Options(experiment=name))
        asked = DiffRequest(baseline="main", candidate="new", version=ready_version(self.project, MODEL))
        self._answer(launch(answers_to_judge(ExperimentComparison(self.project, asked)), here=True))

    def add_production(self) -> None:
        """Each period is judged, and its sample is labelled. Some traces then wait in the inbox."""
        project = self.project
        routine.set_routine(judge=project.judges.get(name=MODEL), labels=routine.FEWEST_ITEMS)
        for number in range(self.size.periods):
            count = max(self.size.items // 20, routine.FEWEST_ITEMS)
            rows = [self._trace(f"period-{number}-{place}") for place in range(count)]
            add_rows(project=project, rows=rows, name=f"period-{number}.jsonl")
            Routine.objects.update(next_at=timezone.now())
            self._answer(self._advance()[-1].run)
            self._advance()
            sampled = project.items.filter(pk__in=project.samples.latest("pk").item_ids)
            drawn = set(sampled.values_list("key", flat=True))
            add_rows(project=project, rows=[row | self._agreed(row["id"]) for row in rows if row["id"] in drawn])
        self._advance()
        receive(project, list(filter(None, records_in("traces", traces_request(self.size.steps, WAITING_TRACES)))))

    def add_pairs(self) -> None:
        project, rows, verdicts = self._project(PAIRS, Scale.declare("pair"), []), [], []
        for number in range(self.size.items):
            truth, models = self.chance.choice("AB"), self.chance.sample(range(5), 2)
            row = {"id": number, "question": f"Question {number}?", "answer_a": WORDS, "answer_b": f"{number}. {WORDS}"}
            row |= {"model_a": f"model-{models[0]}", "model_b": f"model-{models[1]}"}
            labels = {f"label:{person}": self._erring(truth, 0.07) for person in self.chance.sample(self.people, 2)}
            rows.append(row | dict.fromkeys((f"label:{person}" for person in self.people), "") | labels)
            verdicts += [
                {"id": number, "order": order, "verdict": self._erring(truth, 0.1)} for order in orders_of(project)
            ]
        add_rows(project=project, rows=rows)
        self._upload(project, SCORER, verdicts, mapped_back=True)

    def _project(self, slug: str, scale: Scale, plans: list[Any]) -> Project:
        project = create_project(name=slug, scale=scale, dimensions=plans)
        make_member(project, "owner", "owner")
        for person in self.people:
            make_member(project, person)
        return project

    def _trace(self, key: str) -> Row:
        return {"id": key, "messages": conversation(key, self.size.steps), "topic": f"topic-{self.chance.randrange(8)}"}

    def _labels(self, number: int) -> Row:
        """Of twenty items, one has no label, one has one, and the rest have two. Who fails an item marks a step."""
        key, count = f"item-{number}", min(number % 20, 2)
        people, row = self.chance.sample(self.people, count), {}
        if number == 0:
            row = {f"{name}/label:{person}": "" for name in self.names for person in self.people}
        for name in self.names:
            labels = {person: self._erring(truth_of(key, name), 0.07) for person in people}
            row |= {f"{name}/label:{person}": label for person, label in labels.items()}
            if name == self.names[0]:
                failing = [person for person, label in labels.items() if label == "FAIL"]
                marks = {person: [{"step": self.chance.choice((2, 3)), "type": "invented"}] for person in failing}
                corrections = {person: f"I could not find it, says {person}." for person in failing if number % 3 == 0}
                row[f"{name}/adjudica_item"] = {"marks": marks, "corrections": corrections}
        return row

    def _agreed(self, key: str) -> Row:
        people = self.chance.sample(self.people, 2)
        return {f"{name}/label:{person}": truth_of(key, name) for name in self.names for person in people}

    def _erring(self, truth: str, share: float) -> str:
        return OPPOSITE[truth] if self.chance.random() < share else truth

    def _score(self, key: str, dimension: str) -> float:
        return round(self.chance.gauss(truth_of(key, dimension) == "PASS", 0.4), 3)

    def _upload(self, project: Project, judge: str, rows: list[Row], **options: Any) -> None:
        table = table_of(rows, site_limits())
        import_verdicts(project=project, table=table, judge=judge, options=VerdictOptions(**options))

    def _advance(self) -> list[Any]:
        return routine.advance(routine.routine_of(self.project), settle=0, here=True)

    def _answer(self, run: Run) -> Run:
        """Store a reply to each of a model's calls, since sending them all would take minutes."""
        calls_by_outcome = defaultdict(list)
        for pk, key, dimension in run.calls.values_list("pk", "item__key", "dimension__name"):
            calls_by_outcome[verdict_on(key, dimension)].append(pk)
        reply = {"reason": WORDS, "reply": WORDS, "prompt_words": 200, "input_tokens": 300, "output_tokens": 20}
        origin = {"address": self.model_url, "asked_at": timezone.now(), "latency": 0.5}
        for outcome, pks in calls_by_outcome.items():
            for batch in batches(pks):
                Call.objects.filter(pk__in=batch).update(state=Call.State.DONE, outcome=outcome, **reply, **origin)
        run.refresh_from_db()
        call_store.write(run.pk, run.fencing_token, run.version.endpoint_id, [], (), [])
        wait_until_started(run)
        run.refresh_from_db()
        if not run.is_finished:
            raise RuntimeError(f"Run {run.pk} did not finish")
        return run


def truth_of(key: str, dimension: str) -> str:
    return "PASS" if random.Random(f"{key} {dimension}").random() < 0.7 else "FAIL"


def verdict_on(key: str, dimension: str) -> str:
    """It is the same in every run, or the runs would show a change of model and put each other out of date."""
    truth = truth_of(key, dimension)
    return OPPOSITE[truth] if random.Random(f"verdict {key} {dimension}").random() < 0.1 else truth


def contradict_gold(member: Member, assignment: Assignment) -> dict[int, str]:
    """Gives the labels, by their dimensions' primary keys."""
    dimensions = [ask.dimension for ask in asks_of(member, assignment)]
    gold = {dimension.pk: dimension.items.get(pk=assignment.item_id).gold for dimension in dimensions}
    labels = {pk: OPPOSITE.get(value, "PASS") for pk, value in gold.items()}
    give_labels(member=member, assignment=assignment, answers={pk: Answer(label) for pk, label in labels.items()})
    return labels
