"""Projects and their rubrics."""

from dataclasses import fields, replace
from typing import Any

from django.db.models import OuterRef, Subquery
from rest_framework import serializers
from rest_framework.response import Response

from adjudica.api.fields import BooleanField, Count, IntegerField, Number, StrictSerializer, Text, Word, texts
from adjudica.api.operations import Resource, operation
from adjudica.api.paging import Paged, page_of, plain_page
from labeller.accounts.access import projects_of, require_creator
from labeller.db.locking import locked
from labeller.models import Member, Project, Role
from labeller.projects.rubrics import RubricText, current_rubric, edit_rubric, rubric_for
from labeller.projects.setup import MAX_OVERLAP, Rules, change_rules, create_project, describe_project
from labeller.queues.labelling import assignment_of
from labeller.scale import PAIR, SINGLE, Scale
from labeller.views.forms import MAX_PROJECT_NAME_LENGTH


class _Rules(StrictSerializer):
    overlap = Count(required=False, min_value=1, max_value=MAX_OVERLAP, help_text="How many people label an item.")
    overlap_share = Number(required=False, min_value=0, max_value=1, help_text="The share of items that get it.")
    gold_rule = serializers.ChoiceField(Project.GoldRule.choices, required=False)
    third_opinion = BooleanField(required=False, help_text="Ask a third person when two differ.")


class NewProject(_Rules):
    name = serializers.CharField(max_length=MAX_PROJECT_NAME_LENGTH)
    slug = serializers.CharField(required=False, help_text="Its name in URLs. By default, made from the name.")
    kind = serializers.ChoiceField([PAIR, SINGLE], default=PAIR)
    labels = serializers.ListField(child=Word(), required=False, help_text="By default A, B and tie, or PASS and FAIL.")
    ordinal = BooleanField(default=False, help_text="The labels are in order, from worst to best.")


class ProjectChange(_Rules):
    name = serializers.CharField(required=False, max_length=MAX_PROJECT_NAME_LENGTH)
    sampling = serializers.ChoiceField(Project.Sampling.choices, required=False)


class ProjectDetail(StrictSerializer):
    slug = Text()
    name = Text()
    role = Text(allow_null=True, help_text="Yours. Null for a site administrator who is not a member.")
    kind = serializers.ChoiceField([PAIR, SINGLE])
    labels = texts()
    choices = texts(source="scale.choices", help_text="The values that an assignment takes.")
    ordinal = BooleanField()
    overlap = IntegerField()
    overlap_share = Number()
    gold_rule = Text()
    third_opinion = BooleanField()
    sampling = Text()
    gold_version = IntegerField()
    created_at = serializers.DateTimeField()


class _Projects(Resource):
    def mine(self) -> Any:
        role = Member.objects.filter(project=OuterRef("pk"), user=self.user).values("role")
        return projects_of(self.user).annotate(role=Subquery(role))

    def detail(self, project: Project, status: int = 200) -> Response:
        return Response(ProjectDetail(self.mine().get(pk=project.pk)).data, status)

    def rules(self, start: Rules) -> Rules:
        return replace(start, **{rule.name: self.given[rule.name] for rule in fields(Rules) if rule.name in self.given})


class Projects(_Projects):
    @operation("list_projects", None, query=Paged, response=page_of(ProjectDetail))
    def get(self) -> Response:
        """List your projects."""
        return plain_page(self, self.mine(), ProjectDetail)

    @operation("create_project", None, request=NewProject, response={201: ProjectDetail})
    def post(self) -> Response:
        """Make a project, and become its owner.

        For site administrators, and for people who own a project already.
        """
        require_creator(self.user)
        given = self.given
        scale = Scale.declare(given["kind"], given.get("labels", ()), ordinal=given["ordinal"])
        names = {"name": given["name"], "slug": given.get("slug", "")}
        return self.detail(create_project(**names, scale=scale, owner=self.user, rules=self.rules(Rules())), 201)


class OneProject(_Projects):
    @operation("read_project", Role.ANNOTATOR, response=ProjectDetail)
    def get(self) -> Response:
        """Read a project's labels and rules."""
        return self.detail(self.project)

    @operation("change_project", Role.OWNER, request=ProjectChange, response=ProjectDetail)
    def patch(self) -> Response:
        """Change a project's name or rules.

        Gold, cases and the queue follow the new rules. Imported and ruled gold stands.
        """
        project = self.project
        rules = self.rules(Rules(**{rule.name: getattr(project, rule.name) for rule in fields(Rules)}))
        sampling = Project.Sampling(self.given.get("sampling", project.sampling))
        describe_project(project=project, name=self.given.get("name", project.name), sampling=sampling)
        change_rules(project=project, rules=rules)
        return self.detail(project)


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
    @operation("read_rubric", Role.ANNOTATOR, query=WhichRubric, response=RubricVersion)
    def get(self) -> Response:
        """Read the rubric."""
        assignment = assignment_of(self.member, self.given["assignment"]) if "assignment" in self.given else None
        return Response(RubricVersion(rubric_for(self.project, assignment)).data)

    @operation("change_rubric", Role.OWNER, request=RubricChange, response=RubricVersion)
    def patch(self) -> Response:
        """Save a new version of the rubric.

        What you leave out stays as it is. Part-labelled items finish under the version that they began with.
        """
        with locked(self.project):
            text = replace(RubricText.of(current_rubric(self.project)), **self.given)
            return Response(RubricVersion(edit_rubric(project=self.project, text=text)).data)
