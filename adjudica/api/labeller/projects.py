"""Projects and their rubrics."""

from dataclasses import fields, replace
from typing import Any

from django.db.models import OuterRef, Subquery
from rest_framework import serializers
from rest_framework.response import Response

from adjudica.api.common.fields import (
    BooleanField,
    IntegerField,
    Number,
    StrictSerializer,
    Text,
    WholeNumber,
    Word,
    for_project,
    texts,
)
from adjudica.api.common.operations import FIRST, NEEDED, Resource, operation
from adjudica.api.common.paging import Dated, page_of, plain_page
from adjudica.api.labeller.dimensions import DimensionDetail
from adjudica.workflows.erasure import delete_project
from labeller.accounts.access import projects_of, require_creator
from labeller.db.locking import locked
from labeller.errors import InvalidInput
from labeller.gold.consensus import spread_under
from labeller.models import Member, Project, Role
from labeller.models.projects import Dimension
from labeller.projects.dimensions import named_or_only
from labeller.projects.grading import set_grade
from labeller.projects.mark_types import ask_for_corrections
from labeller.projects.rubrics import RubricText, current_rubric, edit_rubric
from labeller.projects.setup import (
    ALONE,
    MAX_OVERLAP,
    Rules,
    change_rules,
    check_rule,
    create_project,
    describe_project,
)
from labeller.queues.asks import asks_of, rubrics_for
from labeller.queues.labelling import assignment_of
from labeller.scale import PAIR, SINGLE, Scale
from labeller.views.forms import MAX_PROJECT_NAME_LENGTH


class _Rules(StrictSerializer):
    overlap = WholeNumber(
        required=False, min_value=1, max_value=MAX_OVERLAP, help_text="How many people label an item."
    )
    overlap_share = Number(required=False, min_value=0, max_value=1, help_text="The share of items that get it.")
    gold_rule = serializers.ChoiceField(Dimension.GoldRule.choices, required=False)
    spread = WholeNumber(required=False, help_text="Under the median: labels more points apart than this open a case.")
    third_opinion = BooleanField(required=False, help_text="Ask a third person when two differ.")
    solo = BooleanField(required=False, help_text="For one person: a first label is gold, and the overlap starts at 1.")
    grade = serializers.ChoiceField(Project.Grade.choices, required=False)


class NewProject(_Rules):
    name = serializers.CharField(max_length=MAX_PROJECT_NAME_LENGTH)
    slug = serializers.CharField(required=False, help_text="Its name in URLs. By default, made from the name.")
    kind = serializers.ChoiceField([PAIR, SINGLE], default=PAIR)
    labels = serializers.ListField(child=Word(), required=False, help_text="By default A, B and tie, or PASS and FAIL.")
    ordinal = BooleanField(default=False, help_text="The labels are in order, from worst to best.")
    checklist = BooleanField(default=False, help_text="Ask each single answer's own criteria, in place of labels.")


class ProjectChange(_Rules):
    corrections = BooleanField(required=False, help_text="Whether the labelling page offers to correct the answer.")
    name = serializers.CharField(required=False, max_length=MAX_PROJECT_NAME_LENGTH)
    sampling = serializers.ChoiceField(Project.Sampling.choices, required=False)


class ProjectDetail(StrictSerializer):
    slug = Text()
    name = Text()
    role = Text(allow_null=True, help_text="Yours. Null for a site administrator who is not a member.")
    kind = serializers.ChoiceField([PAIR, SINGLE])
    labels = texts(source="dimension.labels")
    choices = texts(source="dimension.scale.choices", help_text="The values that an assignment takes.")
    ordinal = BooleanField(source="dimension.ordinal")
    checklist = BooleanField(source="dimension.checklist")
    overlap = IntegerField()
    overlap_share = Number()
    gold_rule = Text(source="dimension.gold_rule")
    third_opinion = BooleanField()
    solo = BooleanField()
    corrections = BooleanField()
    mark_types = texts(source="dimension.mark_types")
    sampling = Text()
    grade = Text(source="graded", help_text="What is graded: the last `answer`, or the whole `conversation`.")
    gold_version = IntegerField(source="dimension.gold_version")
    created_at = serializers.DateTimeField()
    dimensions = DimensionDetail(
        many=True, required=False, help_text="Where there are several. The keys above are the first's."
    )

    def to_representation(self, project: Project) -> dict[str, Any]:
        return for_project(super().to_representation(project), project)


class _Projects(Resource):
    def mine(self) -> Any:
        role = Member.objects.filter(project=OuterRef("pk"), user=self.user).values("role")
        return projects_of(self.user).prefetch_related("dimension_set").annotate(role=Subquery(role))

    def detail(self, project: Project, status: int = 200) -> Response:
        return Response(ProjectDetail(self.mine().get(pk=project.pk)).data, status)

    def rules(self, start: Rules, scale: Scale) -> Rules:
        rules = replace(
            start, **{rule.name: self.given[rule.name] for rule in fields(Rules) if rule.name in self.given}
        )
        former_spread = start.spread if rules.gold_rule == start.gold_rule else None
        return replace(
            rules, spread=spread_under(rules.gold_rule, scale.labels, self.given.get("spread", former_spread))
        )


class Projects(_Projects):
    @operation("list_projects", None, query=Dated, response=page_of(ProjectDetail))
    def get(self) -> Response:
        """List your projects."""
        return plain_page(self, self.mine(), ProjectDetail)

    @operation("create_project", None, request=NewProject, response={201: ProjectDetail})
    def post(self) -> Response:
        """Make a project, and become its owner.

        For site administrators, and for people who own a project already.
        """
        require_creator(self.user)
        fields = self.given
        scale = Scale.declare(
            fields["kind"], fields.get("labels", ()), ordinal=fields["ordinal"], checklist=fields["checklist"]
        )
        names = {"name": fields["name"], "slug": fields.get("slug", ""), "grade": fields.get("grade", "")}
        start = ALONE if fields.get("solo") else Rules()
        rules = self.rules(start.starting_on(scale), scale)
        return self.detail(create_project(**names, scale=scale, owner=self.user, rules=rules), 201)


class Confirmation(StrictSerializer):
    confirm = Text(help_text="The project's slug again.")


class OneProject(_Projects):
    @operation("read_project", Role.ANNOTATOR, response=ProjectDetail)
    def get(self) -> Response:
        """Read a project's labels and rules."""
        return self.detail(self.project)

    @operation(
        "change_project",
        Role.OWNER,
        request=ProjectChange,
        response=ProjectDetail,
        dimension="the only one in use, for a gold rule",
    )
    def patch(self) -> Response:
        """Change a project's name or rules.

        Gold, cases and the queue follow the new rules. Imported and ruled gold stands.
        """
        project = self.project
        dimension = (
            named_or_only(project, self.dimension_name)
            if self.given.keys() & {"gold_rule", "spread"}
            else self.dimension
        )
        rules = self.rules(Rules.of(dimension), dimension.scale)
        check_rule(rules, dimension.scale)
        if "grade" in self.given:
            set_grade(project=project, grade=self.given["grade"])
        if "corrections" in self.given:
            ask_for_corrections(project=project, asked=self.given["corrections"])
        sampling = Project.Sampling(self.given.get("sampling", project.sampling))
        describe_project(project=project, name=self.given.get("name", project.name), sampling=sampling)
        change_rules(dimension=dimension, rules=rules)
        return self.detail(project)

    @operation("delete_project", Role.OWNER, query=Confirmation, response={204: None})
    def delete(self) -> Response:
        """Delete a project and all that it holds, for good."""
        if self.given["confirm"] != self.project.slug:
            raise InvalidInput(f"To delete it, send confirm={self.project.slug}.")
        delete_project(project=self.project, by=self.user.username)
        return Response(status=204)


class Criterion(StrictSerializer):
    name = serializers.CharField()
    description = Text(default="")


class RubricChange(StrictSerializer):
    instruction = serializers.CharField(required=False, help_text="The one-line question shown above every item.")
    guidelines = Text(required=False)
    criteria = Criterion(many=True, required=False)
    reference = Text(required=False, help_text="Facts to check answers against.")


class RubricVersion(StrictSerializer):
    version = IntegerField()
    instruction = Text()
    guidelines = Text()
    criteria = Criterion(many=True)
    reference = Text()


class WhichRubric(StrictSerializer):
    assignment = serializers.SlugField(required=False, help_text="Gives the version that this assignment is under.")


class ProjectRubric(Resource):
    @operation("read_rubric", Role.ANNOTATOR, query=WhichRubric, response=RubricVersion, dimension=FIRST)
    def get(self) -> Response:
        """Read the rubric."""
        assignment = assignment_of(self.member, self.given["assignment"]) if "assignment" in self.given else None
        asks = (
            [ask for ask in asks_of(self.member, assignment) if ask.dimension in self.every_dimension]
            if assignment
            else []
        )
        return Response(RubricVersion(rubrics_for(asks)[0] if asks else current_rubric(self.dimension)).data)

    @operation("change_rubric", Role.OWNER, request=RubricChange, response=RubricVersion, dimension=NEEDED)
    def patch(self) -> Response:
        """Save a new version of the rubric.

        What you leave out stays as it is. Part-labelled items finish under the version that they began with.
        """
        with locked(dimension := named_or_only(self.project, self.dimension_name)):
            text = replace(RubricText.of(current_rubric(dimension)), **self.given)
            return Response(RubricVersion(edit_rubric(dimension=dimension, text=text)).data)
