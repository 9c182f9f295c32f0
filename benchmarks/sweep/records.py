"""The records that paths, bodies and arguments name. Import it once a site is open."""

import json
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from django.contrib.auth.models import User

from adjudica.workflows.backup import write_backup
from benchmarks.sweep import building
from judging.judges.endpoints import endpoint_at
from judging.judges.functions import save_function
from judging.judges.score_rule import ScoreRule
from judging.judges.versions import ready_version
from judging.models import Notice, Run, Search
from judging.review.rounds import open_review
from judging.runs.control import launch, stop_run
from judging.runs.specs import evaluation
from judging.tuning.search.control import start_search
from judging.tuning.search.plan import plan_search
from labeller.accounts.links import reset_link
from labeller.accounts.tokens import issue_token
from labeller.attachments.store import keep
from labeller.files.table import Limits
from labeller.importing.imports import add_rows
from labeller.items.corrections import corrected_items
from labeller.models import ApiToken, Import, Job, Label, Project, Ruling
from labeller.projects.dimensions import MAX_DIMENSIONS
from labeller.projects.members import set_aside
from labeller.projects.rubrics import relabel
from labeller.queues.adjudication import open_reveal, rule
from labeller.queues.assignment import next_item
from labeller.queues.review_queue import next_case
from labeller.text.attachments import hashes_in
from tests.commands import run_command
from tests.media import picture

WORD = re.compile(r"{(\w+)}")
NEW_ROWS = 100


class Records:
    """Each is looked up, or made, only when a subject names it. That is before the clock starts."""

    slug, pairs, dimension, experiment = building.SLUG, building.PAIRS, "aspect0", "new"
    name, scorer, panel_name, new_name = building.MODEL, building.SCORER, building.PANEL, "another"
    what, corrections, page = "items", "corrections", "docs/labelling.md"

    def __init__(self, folder: Path, model_url: str, steps: int) -> None:
        self.folder, self.model_url, self._steps = folder, model_url, steps
        self._project = Project.objects.get(slug=self.slug)
        self._dimension = self._project.dimensions[0]
        self._judge = self._project.judges.get(name=self.name)

    def fill(self, value: Any, names: dict[str, str]) -> Any:
        """Put records in place of the words in braces, at any depth. A word alone keeps its record's type."""
        if isinstance(value, dict):
            return {key: self.fill(inner, names) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.fill(inner, names) for inner in value]
        if not isinstance(value, str):
            return value
        records = {word: getattr(self, names.get(word, word)) for word in WORD.findall(value)}
        if alone := WORD.fullmatch(value):
            return records[alone[1]]
        return value.format(**records)

    def user_called(self, who: str) -> User:
        if who == "overruled":
            labels = Label.objects.filter(item=self._ruling.case.item_id, dimension=self._ruling.case.dimension_id)
            return labels.exclude(value=self._ruling.value).earliest("pk").annotator.user
        return User.objects.get(username="person0" if who == "annotator" else who)

    def _member(self, who: str) -> Any:
        return self._project.members.get(user=self.user_called(who))

    def _last_run(self, purpose: str, judge: str = building.MODEL, slug: str = building.SLUG) -> int:
        return Run.objects.filter(project__slug=slug, version__judge__name=judge, purpose=purpose).latest("pk").pk

    def _file(self, name: str, text: str) -> Path:
        (self.folder / name).write_text(text)
        return self.folder / name

    # People.
    user = property(lambda self: self.user_called("annotator").pk)
    member = property(lambda self: self._member("annotator").pk)
    annotator = property(lambda self: self._member("annotator").annotator.pk)
    secret = property(lambda self: reset_link(user=self.user_called("annotator")).split("/")[-2])

    @property
    def token(self) -> int:
        issue_token(user=self.user_called("owner"))
        return ApiToken.objects.latest("pk").pk

    @property
    def set_aside(self) -> int:
        set_aside(annotator=self._member("annotator").annotator, aside=True, by="owner")
        return self.annotator

    @property
    def flagged_person(self) -> int:
        """Someone who fails every item, and so differs from the others."""
        keys = self._project.items.regular().order_by("pk").values_list("key", flat=True)[:NEW_ROWS]
        add_rows(project=self._project, rows=[self._row(key) | {"aspect0/label:harsh": "FAIL"} for key in keys])
        return self._project.annotators.get(name="harsh").pk

    @property
    def imported_name(self) -> int:
        add_rows(project=self._project, rows=[self._row("imported") | {"aspect0/label:visitor": "PASS"}])
        return self._project.annotators.get(name="visitor").pk

    # Items and imports.
    _item = property(lambda self: self._settled_items().filter(gold="PASS", split="dev").earliest("pk"))
    _corrected = property(lambda self: self._settled_items().filter(pk__in=corrected_items(self._project)).first())
    item = property(lambda self: self._item.pk)
    id = property(lambda self: self._item.key)
    corrected_item = property(lambda self: self._corrected.pk)
    corrected_id = property(lambda self: self._corrected.key)
    unlabelled_item = property(lambda self: self._project.items.get(key="item-0").pk)
    first_import = property(lambda self: self._project.imports.earliest("pk").pk)
    last_import = property(lambda self: self._project.items.latest("pk").source_import_id)
    mode = property(lambda self: self._project.failure_modes.earliest("pk").pk)
    experiment_id = property(lambda self: self._project.every_experiment.latest("pk").pk)
    draft = property(lambda self: Import.objects.create(by=self.user_called("owner"), state="stopped").pk)
    new_rows = property(lambda self: [self._row(f"new-{number}") for number in range(NEW_ROWS)])
    rows_file = property(lambda self: self._file("rows.jsonl", "\n".join(map(json.dumps, self.new_rows))))

    def _settled_items(self) -> Any:
        return self._dimension.items.exclude(gold="").filter(cases=None)

    def _row(self, key: str) -> building.Row:
        return {"id": key, "messages": building.conversation(key, self._steps)}

    @property
    def spare_import(self) -> int:
        add_rows(project=self._project, rows=self.new_rows)
        return self.last_import

    @property
    def sha256(self) -> str:
        spool = Limits().spool()
        (sha256,) = hashes_in(spool.add(picture()))
        keep({self._item.content_id: [spool.facts(sha256)]}, spool)
        return sha256

    @property
    def job(self) -> int:
        return Job.objects.create(kind="copy", state="done", said=["Done."], url="/", by=self.user_called("owner")).pk

    # Labelling, review and gold.
    assignment = property(lambda self: next_item(member=self._member("annotator")).token)
    api_answers = property(lambda self: {dimension.name: "PASS" for dimension in self._project.dimensions})
    number = property(lambda self: self._dimension.rounds.filter(kind="review").latest("number").number)
    case = property(lambda self: self._ruling.case_id)
    review_assignment = property(lambda self: self._labelled_in_review.token)
    labelled_case = property(lambda self: self._labelled_in_review.case_id)
    last_gold = property(lambda self: self._dimension.gold_version)
    middle_gold = property(lambda self: self._dimension.gold_version // 2)

    @cached_property
    def _ruling(self) -> Ruling:
        return Ruling.objects.earliest("pk")

    @property
    def page_answers(self) -> str:
        return json.dumps([[dimension.pk, "PASS", []] for dimension in self._project.dimensions])

    @cached_property
    def _labelled_in_review(self) -> Any:
        """Its label contradicts any gold, so that the case stays open."""
        reviewer = self._member("reviewer")
        assignment = next_case(member=reviewer)
        building.contradict_gold(reviewer, assignment)
        return assignment

    @property
    def revealed_case(self) -> int:
        open_reveal(member=self._member("reviewer"), case=self._labelled_in_review.case)
        return self.labelled_case

    @property
    def unclear_ruling(self) -> Ruling:
        self._project.cases.filter(state="open").exclude(dimension=self._dimension).delete()
        return rule(member=self._member("reviewer"), case_id=self.revealed_case, outcome="unclear", note="Vague.")

    @property
    def new_round(self) -> int:
        run = Run.objects.get(pk=self._last_run(Run.Purpose.EVALUATION, self.scorer))
        return open_review(run=run.on(self._dimension)).round.number

    @property
    def alone(self) -> None:
        self._project.members.exclude(user=self.user_called("owner")).delete()
        Project.objects.filter(pk=self._project.pk).update(solo=True)

    @property
    def relabelling(self) -> int:
        failing = self._dimension.items.filter(gold="FAIL").values_list("pk", flat=True)
        relabel(dimension=self._dimension, item_ids=list(failing))
        return self._dimension.rounds.latest("number").number

    # Judges and runs.
    judge_id = property(lambda self: self._judge.pk)
    panel = property(lambda self: self._project.judges.get(name=self.panel_name).pk)
    endpoint_id = property(lambda self: ready_version(self._project, self.name).endpoint_id)
    unused_endpoint = property(lambda self: endpoint_at(base_url=f"{self.model_url}/unused", key_env="").pk)
    notice_id = property(lambda self: Notice.objects.earliest("pk").pk)
    run = run_id = property(lambda self: self._last_run(Run.Purpose.EVALUATION))
    trial = property(lambda self: self._last_run(Run.Purpose.TRIAL))
    probe = property(lambda self: self._last_run(Run.Purpose.PROBE))
    panel_run = property(lambda self: self._last_run(Run.Purpose.EVALUATION, self.panel_name))
    pairs_run = property(lambda self: self._last_run(Run.Purpose.EVALUATION, self.scorer, self.pairs))
    running = property(lambda self: launch(evaluation(ready_version(self._project, "keyword")), here=True).pk)
    verdicts_file = property(lambda self: self._file("verdicts.jsonl", "\n".join(map(json.dumps, self.new_verdicts))))

    @property
    def stopped(self) -> int:
        stop_run(run_id=(run_id := self.running))
        return run_id

    @property
    def new_verdicts(self) -> list[building.Row]:
        return [{"id": f"item-{number}", "dimension": "aspect0", "verdict": "PASS"} for number in range(NEW_ROWS)]

    @cached_property
    def function_run(self) -> int:
        code = {"function": "f", "revision": "1", "dimensions": [self.dimension]}
        version = save_function(project=self._project, name="function", rule=ScoreRule(), **code)
        return launch(evaluation(version), here=True).pk

    @property
    def function_answers(self) -> list[building.Row]:
        calls = Run.objects.get(pk=self.function_run).calls.order_by("turn")[:NEW_ROWS]
        return [{"call": call.pk, "returned": "PASS"} for call in calls]

    @property
    def search(self) -> Search:
        version = ready_version(self._project, self.name)
        return start_search(plan_search(version, version, dimension_name=self.dimension).search)

    # The site.
    @property
    def slug_with_room(self) -> str:
        """The project, with a dimension retired if it has as many as it may."""
        if len(self._project.dimensions) == MAX_DIMENSIONS:
            run_command("dimension", "retire", self.slug, self._project.dimensions[-1].name)
        return self.slug

    settings = property(lambda self: run_command("config", "export", self.slug).stdout)
    settings_file = property(lambda self: self._file("settings.yaml", self.settings))

    @property
    def backup_file(self) -> Path:
        write_backup(path=self.folder / "earlier.backup")
        return self.folder / "earlier.backup"
