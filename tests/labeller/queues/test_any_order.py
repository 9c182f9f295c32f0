"""Whatever people do, in whatever order, the rules of the queue, gold and cases hold."""

import random
from collections import Counter
from contextlib import suppress
from datetime import timedelta

import pytest
from django.db.models import F

from labeller import gold
from labeller.errors import InvalidInput
from labeller.items.cases import Drawn, open_cases, open_review_round
from labeller.items.exposure import reveal
from labeller.items.settling import settle
from labeller.models import Assignment, Case, Exposure, Label, Ruling
from labeller.projects.members import set_aside, set_labelling
from labeller.projects.rubrics import RubricText, edit_rubric, relabel
from labeller.projects.setup import Rules, change_rules
from labeller.queues.adjudication import open_reveal, rule, standing_ruling
from labeller.queues.assignment import next_item, next_two, progress
from labeller.queues.labelling import skip
from labeller.queues.review_queue import awaits_label, next_case
from tests.builders import answer, latest_label, make_item, make_member, make_project, standing_of

pytestmark = [pytest.mark.database, pytest.mark.slow]

SEEDS, STEPS = 8, 60


class Team:
    """Each step is one that a page or the API allows, from any tab that was ever open."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.project = make_project(third_opinion=seed % 2 == 1)
        self.items = [make_item(self.project, gold_value=value).pk for value in ("", "", "", "A")]
        roles = ("annotator", "adjudicator", "owner")
        self.members = [make_member(self.project, role, role) for role in roles]
        self.tabs, self.ready, self.labels, self.rulings = [], {}, set(), set()
        for member in self.members:
            self.take(member)

    def step(self):
        steps = {self.label: 8, self.take: 2, self.old_tab: 3, self.pass_by: 3, self.review: 5, self.manage: 3}
        with suppress(InvalidInput):
            self.random.choices(list(steps), list(steps.values()))[0](self.random.choice(self.members))

    def take(self, member):
        assignment = self.look_ahead(member) if self.random.random() < 0.6 else next_item(member=member)
        if assignment:
            assert next_item(member=member) == assignment
            assert latest_label(assignment) is None
            self.tabs.append((member, assignment))
        return assignment

    def look_ahead(self, member):
        assignment, ahead = next_two(member=member, ready=self.ready.pop(member, ""))
        if ahead:
            assert latest_label(ahead) is None
            self.ready[member] = ahead.handed_token
        return assignment

    def send(self, member, assignment):
        value, before = self.random.choice("AB"), latest_label(assignment)
        label = answer(member, assignment, value, reveal=False)
        assert answer(member, assignment, value, reveal=False) == label == latest_label(assignment)
        assert (label.value, label.annotator, label.item_id) == (value, member.annotator, assignment.item_id)
        seen = Exposure.objects.filter(annotator=member.annotator, item=assignment.item_id).exists()
        assert label == before or label.blind != seen
        self.labels.add((label.pk, value))

    def label(self, member):
        if assignment := self.take(member):
            self.send(member, assignment)

    def old_tab(self, _):
        self.send(*self.random.choice(self.tabs))

    def pass_by(self, member):
        if assignment := self.take(member):
            skip(member=member, assignment=assignment, flag=self.random.random() < 0.2)

    def review(self, member):
        if not (member.adjudicates and (assignment := next_case(member=member))):
            return
        self.tabs.append((member, assignment))
        if awaits_label(assignment):
            with pytest.raises(InvalidInput):
                open_reveal(member=member, case=assignment.case)
            self.send(member, assignment)
        if self.random.random() < 0.7:
            outcome = self.random.choice(["stands", "corrected", "corrected", "unclear", "unclear", "excluded"])
            value = self.random.choice("AB") if outcome == "corrected" else ""
            ruling = rule(member=member, case_id=assignment.case_id, outcome=outcome, value=value)
            assert standing_ruling(assignment.case) == ruling
            self.rulings.add((ruling.pk, ruling.value))

    def manage(self, member):
        project, chance = self.project, self.random
        item = project.items.get(pk=chance.choice(self.items))
        drawn = [Drawn(item.pk, chance.choice([Case.Reason.AUDIT, Case.Reason.JUDGE]), standing_of(item).gold, "A")]
        rules = Rules(chance.randint(1, 3), 1, chance.choice(["majority", "unanimous"]), chance.random() < 0.5)
        chance.choice(
            [
                lambda: Assignment.objects.update(handed_at=F("handed_at") - timedelta(days=2)),
                lambda: Case.objects.update(held_until=F("held_until") - timedelta(days=2)),
                lambda: set_aside(annotator=member.annotator, aside=not member.annotator.set_aside, by="owner"),
                lambda: member.adjudicates and set_labelling(member=member, labels=not member.labels),
                lambda: member.adjudicates and reveal(member=member, items=project.items.filter(pk=item.pk)),
                lambda: edit_rubric(dimension=project.dimension, text=RubricText(f"Which, {chance.random()}?")),
                lambda: relabel(dimension=project.dimension, item_ids=[item.pk]),
                lambda: standing_of(item).gold and open_review_round(dimension=project.dimension, sample=drawn),
                lambda: change_rules(dimension=project.dimension, rules=rules),
            ]
        )()

    def check(self):
        project = self.project
        project.refresh_from_db()
        assert set(Label.objects.values_list("pk", "value")) == self.labels
        assert set(Ruling.objects.values_list("pk", "value")) == self.rulings
        history = dict(gold.entries_at(project.dimension, project.dimension.gold_version).values_list("item", "value"))
        with_case = set(open_cases(project).values_list("item", flat=True))
        ruled = set(Ruling.objects.values_list("case__item", flat=True))
        for item in project.items.all():
            assert standing_of(item).gold == history.get(item.pk, "")
            assert not (standing_of(item).excluded and item.offered)
            assert standing_of(item).state != "conflict" or item.pk in with_case | ruled
            if standing_of(item).gold_source in gold.FROM_LABELS and item.pk not in ruled:
                assert self.majority_in_a_round(item)
        for case in project.cases.exclude(blind_label=None).select_related("blind_label"):
            assert case.blind_label.item_id == case.item_id

    def majority_in_a_round(self, item):
        labels = item.labels.filter(case=None, annotator__set_aside=False).order_by("pk")
        newest = {(label.round_id, label.annotator_id): label.value for label in labels}
        given = Counter(round_id for round_id, _ in newest)
        for_gold = Counter(round_id for (round_id, _), value in newest.items() if value == standing_of(item).gold)
        return any(2 * for_gold[round_id] > total for round_id, total in given.items())

    def finish(self):
        """Every queue can be emptied, and nothing is then left over that settling would change."""
        for member in self.members * 2:
            for _ in self.items:
                self.label(member)
        assert [progress(member).left for member in self.members] == [0, 0, 0]
        cases = set(open_cases(self.project))
        golds = set(self.project.dimension.items.values_list("pk", "gold"))
        settle(self.project, self.items)
        assert set(open_cases(self.project)) <= cases
        assert set(self.project.dimension.items.values_list("pk", "gold")) == golds
        Case.objects.update(held_until=F("held_until") - timedelta(days=2))
        owner = self.members[-1]
        for _ in cases:
            if assignment := next_case(member=owner):
                answer(owner, assignment, "tie")
                rule(member=owner, case_id=assignment.case_id, outcome="corrected", value="tie")
        assert not open_cases(self.project)


@pytest.mark.django_db
@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_rules_hold_after_any_steps(seed):
    team = Team(seed)
    for _ in range(STEPS):
        team.step()
        team.check()
    team.finish()
