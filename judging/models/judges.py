from django.db import models
from django.db.models import Q

from judging.costs import Prices
from judging.models.endpoints import Endpoint
from labeller.fields import AnyJSONField, AnyTextField
from labeller.models import Project


class Judge(models.Model):
    """A name within a project. What it does is in its versions."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="judges")
    name = AnyTextField()
    from_environment = models.BooleanField(default=False, help_text="Its model and endpoint follow a JUDGE_ block.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_judge_a_name")]


class JudgeVersion(models.Model):
    """All that decides a judge's verdicts. It never changes: an edit is a new version."""

    class Kind(models.TextChoices):
        MODEL = "model"
        MOCK = "mock"
        KEYWORD = "keyword"
        RECORDED = "recorded"
        PANEL = "panel"
        CASCADE = "cascade"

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
    kind = models.CharField(max_length=16, choices=Kind)
    created_at = models.DateTimeField(auto_now_add=True)

    endpoint = models.ForeignKey(Endpoint, models.PROTECT, null=True, related_name="versions")
    model = AnyTextField(blank=True)
    temperature = models.FloatField(null=True, default=0.0, help_text="Null leaves it to the model.")
    max_tokens = models.PositiveIntegerField(default=2048)
    reasoning_effort = models.CharField(max_length=16, blank=True)

    prompt = AnyTextField(blank=True, help_text="The user's own template. Empty means the default, from the rubric.")
    reason_first = models.BooleanField(default=True)
    per_criterion = models.BooleanField(default=False)
    examples = AnyJSONField(default=list, help_text="Worked examples: a list of {item (its pk), label, reason}.")
    reply_format = models.CharField(max_length=8, choices=ReplyFormat, default=ReplyFormat.SCHEMA)
    parser = models.CharField(max_length=8, choices=Parser, default=Parser.STRICT)
    markers = AnyJSONField(default=dict, help_text="Literal text, and the label that it stands for.")

    input_price = models.FloatField(null=True, help_text="Dollars for a million tokens.")
    output_price = models.FloatField(null=True)
    cached_input_price = models.FloatField(null=True)

    options = AnyJSONField(default=dict, help_text="What only its kind needs: a mock's dials, a panel's members.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["judge", "number"], name="one_judge_version_a_number"),
            models.CheckConstraint(
                condition=~Q(kind="model") | (Q(endpoint__isnull=False) & ~Q(model="")), name="a_model_has_an_endpoint"
            ),
        ]

    @property
    def simulated(self) -> bool:
        return self.kind in (self.Kind.MOCK, self.Kind.KEYWORD) or bool(self.options.get("simulated"))

    @property
    def simulated_note(self) -> str:
        """Empty unless it is simulated."""
        cause = "at least one of its members" if self.member_ids else "it"
        return f"This judge is simulated: {cause} calls no model." if self.simulated else ""

    @property
    def member_ids(self) -> list[int]:
        """The versions that a panel or a cascade is made of, in order. Empty for any other judge."""
        return list(self.options.get("members", ()))

    @property
    def priced(self) -> bool:
        """Whether it calls a model, and what that costs is known."""
        return self.prices is not None or bool(self.options.get("priced"))

    @property
    def prices(self) -> Prices | None:
        if self.input_price is None or self.output_price is None:
            return None
        return Prices(self.input_price, self.output_price, self.cached_input_price)

    @property
    def example_item_ids(self) -> list[int]:
        return [example["item"] for example in self.examples] + list(self.options.get("examples", ()))
