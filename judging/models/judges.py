import copy
import hashlib
import json
from typing import Any

from django.db import models
from django.db.models import Q

from judging.costs import Prices
from judging.models.endpoints import Endpoint
from judging.models.kinds import JudgeKind, kind_named
from labeller.fields import AnyJSONField, AnyTextField
from labeller.models import Item, Project
from labeller.models.projects import Dimension
from labeller.scale import MAX_VALUE_LENGTH

# How many tokens a server is asked to list at each place. Some refuse more. The param `top_logprobs` overrides it.
ALTERNATIVES = 5


class Judge(models.Model):
    """A name within a project. What it does is in its versions."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="judges")
    name = AnyTextField()
    from_environment = models.BooleanField(default=False, help_text="Its model and endpoint follow a JUDGE_ block.")
    created_at = models.DateTimeField(auto_now_add=True)
    archived = models.BooleanField(default=False, db_default=False, help_text="It is out of lists, and keeps its runs.")

    checks_cuts = models.BooleanField(
        default=True, db_default=True, help_text="Whether a call fails when its token count shows a cut prompt."
    )
    needs_attachments = models.BooleanField(
        default=True, db_default=True, help_text="Whether it leaves out the items whose attachments were not imported."
    )

    daily_cap = models.FloatField(null=True, help_text="Dollars a day for grading single items, if someone set it.")
    daily_calls = models.PositiveIntegerField(default=10_000, db_default=10_000, help_text="The same, in calls.")
    graded_on = models.DateField(null=True, help_text="The day, in UTC, that the next two count.")
    graded_spent = models.FloatField(default=0, db_default=0)
    graded_calls = models.PositiveIntegerField(default=0, db_default=0)
    first_call_until = models.DateTimeField(null=True, help_text="While one grade learns what the server bills.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_judge_a_name")]


class JudgeVersion(models.Model):
    """All that decides a judge's verdicts. It never changes once it has given any: an edit is a new version."""

    class Parser(models.TextChoices):
        STRICT = "strict", "Strict: exactly one JSON object"
        LENIENT = "lenient", "Lenient: a JSON object anywhere in the reply"
        MARKERS = "markers", "Markers: literal text such as [[A]]"

    class ReplyFormat(models.TextChoices):
        SCHEMA = "schema", "JSON, held to a schema where the endpoint can"
        JSON = "json", "JSON, asked for in the prompt alone"
        MARKERS = "markers", "Reasoning and a marker"
        OWN = "own", "Add nothing: my prompt says how to reply"

    judge = models.ForeignKey(Judge, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    kind = models.CharField(max_length=16, help_text="The name of a module in judging.kinds.")
    created_at = models.DateTimeField(auto_now_add=True)

    endpoint = models.ForeignKey(Endpoint, models.PROTECT, null=True, related_name="versions")
    model = AnyTextField(blank=True)
    temperature = models.FloatField(null=True, default=0.0, help_text="Null leaves it to the model.")
    max_tokens = models.PositiveIntegerField(default=2048)
    reasoning_effort = models.CharField(max_length=16, blank=True)
    # Text, because PostgreSQL's JSON would reorder the keys of a schema and respell its numbers.
    params_text = AnyTextField(default="{}", db_default="{}", help_text="A vendor's own options, as a JSON object.")
    probability = models.BooleanField(
        default=False, db_default=False, help_text="Whether the probability of its verdict is its score."
    )

    prompt = AnyTextField(blank=True, help_text="The user's own template. Empty means the default, from the rubric.")
    reason_first = models.BooleanField(default=True)
    per_criterion = models.BooleanField(default=False)
    quote = models.BooleanField(default=False, help_text="Whether it is asked to quote the place of a fault.")
    quote_types = AnyJSONField(default=list, help_text="With any, it is asked to quote each fault and name its type.")
    reply_format = models.CharField(max_length=8, choices=ReplyFormat, default=ReplyFormat.SCHEMA)
    parser = models.CharField(max_length=8, choices=Parser, default=Parser.STRICT)
    markers = AnyJSONField(default=dict, help_text="Literal text, and the label that it stands for.")

    input_price = models.FloatField(null=True, help_text="Dollars for a million tokens.")
    output_price = models.FloatField(null=True)
    cached_input_price = models.FloatField(null=True)
    prices_listed = models.BooleanField(default=False, db_default=False, help_text="They came from the price list.")

    threshold = AnyJSONField(default=dict, help_text="For a judge that gives numbers, a `ScoreRule`.")
    options = AnyJSONField(default=dict, help_text="What only its kind needs, such as a mock's parameters.")
    limit_assumed = models.BooleanField(
        default=False, db_default=False, help_text="Nobody chose its limit: it keeps to the only dimension there was."
    )

    _members: list["JudgeVersion"] | None = None
    _examples: list[dict[str, Any]] | None = None
    _limit: list[int] | None = None

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["judge", "number"], name="one_judge_version_a_number"),
            models.CheckConstraint(
                condition=~Q(kind="model") | (Q(endpoint__isnull=False) & ~Q(model="")), name="a_model_has_an_endpoint"
            ),
        ]

    @property
    def backend(self) -> JudgeKind:
        return kind_named(self.kind)

    @property
    def params(self) -> dict[str, Any]:
        return dict(json.loads(self.params_text))

    @params.setter
    def params(self, params: dict[str, Any]) -> None:
        self.params_text = json.dumps(dict(sorted(params.items())))

    @property
    def param_lines(self) -> list[str]:
        return [f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in self.params.items()]

    @property
    def added_to_requests(self) -> dict[str, Any]:
        """Its params, and what asks for log probabilities."""
        asked = {"logprobs": True, "top_logprobs": ALTERNATIVES} if self.probability else {}
        return asked | self.params

    @property
    def model_key(self) -> str:
        """What an endpoint's lessons about its model are kept under.

        With further options a model may refuse other parameters and bill otherwise, which says nothing of it without.
        """
        added = self.added_to_requests
        if not added:
            return self.model
        return f"{self.model} {hashlib.sha256(json.dumps(added).encode()).hexdigest()[:16]}"

    @property
    def members(self) -> list["JudgeVersion"]:
        """The versions that an ensemble is made of, in order. `save_judge` stores them, as it does `examples`."""
        if self._members is None:
            self._members = []
            if self.pk and self.backend.has_members:
                rows = self.memberships.select_related("member__judge__project", "member__endpoint")
                self._members = [row.member for row in rows]
        return self._members

    @members.setter
    def members(self, members: list["JudgeVersion"]) -> None:
        self._members = members

    @property
    def examples(self) -> list[dict[str, Any]]:
        """Each has an `item` and a `dimension`, by their primary keys, a `label` and a `reason`."""
        if self._examples is None:
            self._examples = [
                {"item": row.item_id, "dimension": row.dimension_id, "label": row.label, "reason": row.reason}
                for row in (self.example_rows.all() if self.pk else ())
            ]
        return self._examples

    @examples.setter
    def examples(self, examples: list[dict[str, Any]]) -> None:
        self._examples = examples

    @property
    def limit(self) -> list[int]:
        """The only dimensions that it judges, by primary key. With none it judges all, those added later too."""
        if self._limit is None:
            self._limit = [row.dimension_id for row in self.limits.all()] if self.pk else []
        return self._limit

    @limit.setter
    def limit(self, limit: list[int]) -> None:
        self._limit = sorted(set(limit))

    @property
    def dimensions(self) -> list[Dimension]:
        """The dimensions in use that this version judges. An ensemble judges what all its members do.

        Every judge judges a project's only dimension, even a recorded one that has no verdicts yet.
        """
        project = self.judge.project
        if not project.has_dimensions:
            return project.dimensions
        judged = {dimension.pk for dimension in project.dimensions if dimension.pk in self.limit or not self.limit}
        if not self.backend.runnable:
            judged &= set(self.runs.values_list("pins__dimension", flat=True))
        for member in self.members:
            judged &= {dimension.pk for dimension in member.dimensions}
        return [dimension for dimension in project.dimensions if dimension.pk in judged]

    @property
    def unasked_dimensions(self) -> list[Dimension]:
        """Those in use that it does not judge, though nobody chose to keep it, or any of its members, from them."""
        judges = [self, *self.members]
        if not any(version.limit_assumed and version.backend.runnable for version in judges):
            return []
        limits = [version.limit for version in judges if version.limit and not version.limit_assumed]
        judged = self.dimensions
        return [
            dimension
            for dimension in self.judge.project.dimensions
            if dimension not in judged and all(dimension.pk in limit for limit in limits)
        ]

    def with_prompt(self, prompt: str) -> "JudgeVersion":
        """A copy of this version with another prompt, for writing requests. The copy must not be saved."""
        changed = copy.copy(self)
        changed.prompt = prompt
        return changed

    @property
    def member_names(self) -> list[str]:
        return [member.judge.name for member in self.members]

    @property
    def example_item_ids(self) -> list[int]:
        return list(dict.fromkeys(example["item"] for member in self.members or [self] for example in member.examples))

    @property
    def simulated(self) -> bool:
        return self.backend.simulated or any(member.simulated for member in self.members)

    @property
    def simulated_mark(self) -> str:
        """The words that follow a simulated judge's name."""
        return " (simulated)" if self.simulated else ""

    @property
    def simulated_note(self) -> str:
        """The warning that this judge is simulated, or nothing if it is not."""
        cause = "at least one of its members" if self.members else "it"
        return f"This judge is simulated: {cause} calls no model." if self.simulated else ""

    @property
    def priced(self) -> bool:
        """Whether it calls a model, and what that costs is known."""
        paid = [member for member in self.members or [self] if member.backend.paid]
        return bool(paid) and all(member.prices for member in paid)

    @property
    def prices(self) -> Prices | None:
        if self.input_price is None or self.output_price is None:
            return None
        return Prices(self.input_price, self.output_price, self.cached_input_price)


class Membership(models.Model):
    ensemble = models.ForeignKey(JudgeVersion, models.CASCADE, related_name="memberships", db_index=False)
    member = models.ForeignKey(JudgeVersion, models.CASCADE, related_name="member_of")

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["ensemble", "member"], name="one_membership_a_member")]


class Limit(models.Model):
    version = models.ForeignKey(JudgeVersion, models.CASCADE, related_name="limits", db_index=False)
    dimension = models.ForeignKey(Dimension, models.CASCADE, related_name="+")

    class Meta:
        ordering = ["dimension_id"]
        constraints = [models.UniqueConstraint(fields=["version", "dimension"], name="one_limit_a_dimension")]


class Example(models.Model):
    """A few-shot example, sent with each of a version's calls."""

    version = models.ForeignKey(JudgeVersion, models.CASCADE, related_name="example_rows", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="examples")
    dimension = models.ForeignKey(Dimension, models.CASCADE, related_name="+")
    label = models.CharField(max_length=MAX_VALUE_LENGTH)
    reason = AnyTextField(blank=True)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["version", "item", "dimension"], name="one_example_an_item")]
