from django.contrib.auth.models import User
from django.db import models
from django.db.models import Q

from labeller.fields import AnyJSONField, AnyTextField
from labeller.scale import PAIR, SINGLE, Scale

# A project that is being deleted gets a slug that starts with this, which no URL or command can spell.
DOOMED = "~"


class Project(models.Model):
    class GoldRule(models.TextChoices):
        MAJORITY = "majority", "A strict majority makes gold"
        UNANIMOUS = "unanimous", "Only unanimity makes gold"

    class Sampling(models.TextChoices):
        UNKNOWN = "unknown", "Not recorded"
        RANDOM = "random", "A random sample of the items"
        BALANCED = "balanced", "Balanced by label"
        PICKED = "picked", "Planted or hand-picked"

    slug = models.SlugField(unique=True)
    name = AnyTextField()
    kind = models.CharField(max_length=8, choices=[(PAIR, "Pairs"), (SINGLE, "Single answers")])
    labels = AnyJSONField()
    ordinal = models.BooleanField(default=False)
    overlap = models.PositiveSmallIntegerField(default=2)
    overlap_share = models.FloatField(default=1.0)
    third_opinion = models.BooleanField(default=False)
    gold_rule = models.CharField(max_length=16, choices=GoldRule, default=GoldRule.MAJORITY)
    sampling = models.CharField(max_length=16, choices=Sampling, default=Sampling.UNKNOWN)
    gold_version = models.PositiveBigIntegerField(default=0)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(overlap__gte=1), name="overlap_is_positive"),
            models.CheckConstraint(condition=Q(overlap_share__range=(0, 1)), name="overlap_share_is_a_share"),
        ]

    @property
    def scale(self) -> Scale:
        return Scale(self.kind, tuple(self.labels), self.ordinal)

    def has_simulated_annotators(self) -> bool:
        return self.annotators.filter(simulated=True).exists()


class Rubric(models.Model):
    """One version of what people and judges are told. It never changes."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="rubrics")
    version = models.PositiveIntegerField()
    instruction = AnyTextField(help_text="The one-line question put to annotators and judges.")
    guidelines = AnyTextField(blank=True)
    criteria = AnyJSONField(default=list, help_text="A list of {name, description}.")
    reference = AnyTextField(blank=True, help_text="Reference text, such as a rule card.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "version"], name="one_rubric_a_version")]

    @property
    def gist(self) -> str:
        """The guidelines' first line, where it is a short plain sentence that fits beside the question."""
        line = self.guidelines.strip().partition("\n")[0].strip()
        return line if len(line) <= 80 and line.endswith(".") and not set(line) & set("*_`#[") else ""

    @property
    def criterion_names(self) -> list[str]:
        return [criterion["name"] for criterion in self.criteria]


class Round(models.Model):
    """A pass over some items under one rubric version. Review round 0 holds the cases that open by themselves."""

    class Kind(models.TextChoices):
        ANNOTATION = "annotation"
        REVIEW = "review"

    project = models.ForeignKey(Project, models.CASCADE, related_name="rounds")
    kind = models.CharField(max_length=16, choices=Kind)
    number = models.PositiveIntegerField()
    rubric = models.ForeignKey(Rubric, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "kind", "number"], name="one_round_a_number")]


class Annotator(models.Model):
    """A name within a project. Imported labels belong to one with no account."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="annotators")
    name = AnyTextField()
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    simulated = models.BooleanField(default=False)
    set_aside = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "name"], name="one_annotator_a_name"),
            models.UniqueConstraint(fields=["project", "user"], name="one_annotator_an_account"),
        ]


class Role(models.TextChoices):
    """Each role may do all that the ones before it may."""

    ANNOTATOR = "annotator"
    ADJUDICATOR = "adjudicator"
    OWNER = "owner"


class Member(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="members")
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    annotator = models.OneToOneField(Annotator, models.CASCADE, related_name="member")
    role = models.CharField(max_length=16, choices=Role)
    labels = models.BooleanField(default=True, help_text="Whether this person takes items to label.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_membership")]

    def holds(self, role: Role) -> bool:
        return Role.values.index(self.role) >= Role.values.index(role)

    @property
    def is_owner(self) -> bool:
        return self.holds(Role.OWNER)

    @property
    def adjudicates(self) -> bool:
        return self.holds(Role.ADJUDICATOR)

    @property
    def takes_items(self) -> bool:
        return self.labels and not self.annotator.set_aside
