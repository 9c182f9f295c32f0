"""Judges. An owner picks among the endpoints that a site administrator set up, and sees no address or key."""

from dataclasses import asdict
from typing import Any

from django.http import Http404
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.response import Response

from adjudica.api.fields import (
    BooleanField,
    Count,
    DimensionNames,
    IntegerField,
    Number,
    StrictSerializer,
    Text,
    for_project,
    mapping,
    rows,
    texts,
)
from adjudica.api.operations import Resource, operation
from adjudica.api.paging import Paged, page_of, plain_page, take_page
from judging.judges import versions
from judging.judges.ready import BUILT_INS, environment_blocks
from judging.models import Endpoint, JudgeVersion
from judging.models.kinds import kind_names
from judging.recorded import importing
from judging.recorded.files import VerdictOptions
from labeller.errors import InvalidInput
from labeller.files.table import quoted, table_of
from labeller.importing.mapping.options import site_limits
from labeller.models import Project, Role


class Dials(StrictSerializer):
    skill = Number(required=False)
    first = Number(required=False)
    length = Number(required=False)
    seed = Count(required=False)


class _Settings(StrictSerializer):
    model = Text(required=False)
    prompt = Text(required=False, help_text="Your own template. Empty means the default, from the rubric.")
    reason_first = BooleanField(required=False)
    per_criterion = BooleanField(required=False)
    quote = BooleanField(required=False, help_text="Also ask it to quote the place of a fault.")
    reply_format = serializers.ChoiceField(JudgeVersion.ReplyFormat.choices, required=False)
    parser = serializers.ChoiceField(JudgeVersion.Parser.choices, required=False)
    markers = mapping(help_text="Literal text, and the label that it stands for.")
    temperature = Number(required=False, allow_null=True, help_text="Null leaves it to the model.")
    max_tokens = Count(required=False)
    reasoning_effort = Text(required=False)
    input_price = Number(required=False, allow_null=True, help_text="Dollars for a million tokens.")
    output_price = Number(required=False, allow_null=True)
    cached_input_price = Number(required=False, allow_null=True)


class JudgeChange(_Settings):
    endpoint = serializers.CharField(required=False, help_text="The name of one of the site's endpoints.")
    dimensions = texts(required=False, help_text="Limit it to these. An empty list stands for all.")
    dials = Dials(required=False, help_text="A mock judge's only setting.")


class NewJudge(JudgeChange):
    name = Text()
    kind = serializers.ChoiceField(["model", "mock"], default="model")


class JudgeDetail(_Settings):
    name = Text(source="judge.name")
    version = IntegerField(source="number")
    kind = serializers.ChoiceField(kind_names())
    simulated = BooleanField()
    endpoint = Text(source="endpoint.name", allow_null=True)
    dials = serializers.SerializerMethodField()
    dimensions = DimensionNames("Those that it judges, in a project with several.")
    warning = serializers.SerializerMethodField()

    @extend_schema_field(Dials(allow_null=True))
    def get_dials(self, version: JudgeVersion) -> Any:
        return version.options if version.kind == "mock" else None

    def to_representation(self, version: JudgeVersion) -> dict[str, Any]:
        return for_project(super().to_representation(version), version.judge.project)

    def get_warning(self, version: JudgeVersion) -> str:
        return " ".join(versions.version_warnings(version))


class EndpointName(StrictSerializer):
    name = Text()


class Endpoints(Resource):
    @operation("list_endpoints", Role.OWNER, query=Paged, response=page_of(EndpointName))
    def get(self) -> Response:
        """List the endpoints that a judge can use."""
        return plain_page(self, Endpoint.objects.all(), EndpointName)


def _markers(project: Project, limit: list[int], markers: dict[str, str]) -> dict[str, str]:
    return versions.read_marker_lines(
        [f"{text}={label}" for text, label in markers.items()], versions.marked_scale(project, limit)
    )


def _settings(project: Project, version: JudgeVersion, given: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `save_judge`, for a new version after this one."""
    limit = {"limit": versions.limit_named(project, given.pop("dimensions"))} if "dimensions" in given else {}
    if misplaced := [name for name in given if (name == "dials") != (version.kind == "mock")]:
        raise InvalidInput(f"A {version.kind} judge has no setting {misplaced[0]}.")
    if version.kind == "mock":
        return {"kind": "mock", "options": version.options | given.get("dials", {})} | limit
    settings = given | limit | {"kind": "model"}
    if "markers" in given:
        settings["markers"] = _markers(project, limit.get("limit", version.limit), given["markers"])
    if "endpoint" in given:
        known = {endpoint.name: endpoint for endpoint in Endpoint.objects.order_by("name")}
        if given["endpoint"] not in known:
            choice = f"The endpoints are: {', '.join(known)}." if known else "There are none yet."
            raise InvalidInput(
                f"No endpoint is named {quoted(given['endpoint'])}. A site administrator adds them. {choice}"
            )
        settings["endpoint"] = known[given["endpoint"]]
    return settings


READY = texts(help_text="The built-in judges and those of the site's environment, which run as they are.")


class Judges(Resource):
    @operation("list_judges", Role.ADJUDICATOR, query=Paged, response=page_of(JudgeDetail, ready=READY))
    def get(self) -> Response:
        """List the judges, each in its newest version."""
        page, following = take_page(self, self.project.judges.values_list("pk", flat=True), int)
        found = versions.current_versions(self.project).filter(judge__in=page).order_by("judge")
        ready = [*environment_blocks(), *BUILT_INS]
        return Response({"results": JudgeDetail(found, many=True).data, "next": following, "ready": ready})

    @operation("create_judge", Role.OWNER, request=NewJudge, response={201: JudgeDetail})
    def post(self) -> Response:
        """Make a judge."""
        name, blank = self.given.pop("name"), JudgeVersion(kind=self.given.pop("kind"))
        version = versions.create_judge(project=self.project, name=name, **_settings(self.project, blank, self.given))
        return Response(JudgeDetail(version).data, 201)


class OneJudge(Resource):
    def version_of(self, name: str) -> JudgeVersion:
        try:
            return versions.planned_version(self.project, name)
        except InvalidInput as rejection:
            raise Http404(str(rejection)) from rejection

    @operation("read_judge", Role.ADJUDICATOR, response=JudgeDetail)
    def get(self, name: str) -> Response:
        """Read a judge's newest version."""
        return Response(JudgeDetail(self.version_of(name)).data)

    @operation("change_judge", Role.OWNER, request=JudgeChange, response=JudgeDetail)
    def patch(self, name: str) -> Response:
        """Give a judge a new version.

        What you leave out stays as it is, and changing nothing makes no version.
        """
        version = self.version_of(name)
        versions.check_editable(version)
        versions.stored(version)
        saved = versions.save_judge(project=self.project, name=name, **_settings(self.project, version, self.given))
        return Response(JudgeDetail(saved).data)


class NewVerdicts(StrictSerializer):
    judge = Text()
    rows = rows(
        {"id": "q1", "order": "AB", "verdict": "A"},
        help_text="Each has id, order (AB or BA), and verdict or reply. Both name the position as it was shown.",
    )
    map = mapping(help_text="For a role such as verdict, the column that holds it.")
    values = mapping(help_text="For a value in the rows, the label that it means.")
    markers = mapping(help_text="For literal text in a reply, the label that it means.")
    mapped_back = BooleanField(default=False, help_text="Verdicts under BA name the stored answers already.")


class RecordedRun(StrictSerializer):
    run = IntegerField()
    judge = Text()
    added = IntegerField()
    unchanged = IntegerField()
    items = IntegerField()
    invalid = IntegerField()
    columns = mapping(help_text="For each role, the column that was used.")
    warnings = texts()


class RecordedVerdicts(Resource):
    @operation(
        "add_verdicts", Role.OWNER, request=NewVerdicts, response=RecordedRun, dimension="those that the rows name"
    )
    def post(self) -> Response:
        """Record verdicts that a judge gave elsewhere, as one finished evaluation.

        All or nothing. The same verdicts again add no run.
        """
        given, markers = self.given, _markers(self.project, [self.dimension.pk], self.given.get("markers", {}))
        options = VerdictOptions(
            given.get("map", {}), given.get("values", {}), markers, given["mapped_back"], self.named
        )
        table = table_of(given["rows"], site_limits())
        outcome = importing.import_verdicts(project=self.project, table=table, judge=given["judge"], options=options)
        return Response(asdict(outcome))
