import secrets
from collections.abc import Mapping
from typing import Self

from django.db import models
from django.db.models import Exists, F, OuterRef, Q, Value
from django.db.models.functions import Cast, Concat
from django.utils import timezone

from labeller.fields import AnyJSONField, AnyTextField
from labeller.models.items import Item
from labeller.models.projects import Annotator, Dimension, Project, Round
from labeller.scale import MAX_VALUE_LENGTH, NOT_APPLICABLE, written


def new_token() -> str:
    return secrets.token_hex(16)


class Queue(models.TextChoices):
    LABEL = "label"
    REVIEW = "review"


class Exercise(models.TextChoices):
    """Why someone is handed an item whose gold is settled. Their answer measures them, and nothing else."""

    CHECK = "check"
    PRACTICE = "practice"


class AssignmentQuerySet(models.QuerySet["Assignment"]):
    def for_annotation(self) -> Self:
        """Those whose labels make gold: neither cases nor exercises."""
        return self.filter(queue=Queue.LABEL, exercise="")


class Assignment(models.Model):
    """One item handed to one person, for one reading or one case. Its token is all that their browser knows it by."""

    class State(models.TextChoices):
        OPEN = "open"
        LAPSED = "lapsed"
        LABELLED = "labelled"
        SKIPPED = "skipped"  # It may come back at the end.
        DECLINED = "declined"  # Flagged, or skipped again: it never comes back.

    token = models.CharField(max_length=32, unique=True, default=new_token)
    annotator = models.ForeignKey(Annotator, models.CASCADE, related_name="assignments", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="assignments")
    asks = models.TextField(blank=True, help_text="Each dimension and its round, as ',2:5,3:6,'. Empty in review.")
    case = models.ForeignKey("Case", models.CASCADE, null=True, related_name="assignments")
    queue = models.CharField(max_length=8, choices=Queue)
    order = models.CharField(max_length=2)
    state = models.CharField(max_length=8, choices=State, default=State.OPEN)
    handed_at = models.DateTimeField()
    answered_at = models.DateTimeField(null=True)
    exercise = models.CharField(max_length=8, choices=Exercise, blank=True, default="", db_default="")
    ahead = models.BooleanField(
        default=False, db_default=False, help_text="It was reserved as its holder's next item, and not yet handed over."
    )

    objects = AssignmentQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["annotator", "queue", "ahead"], condition=Q(state="open"), name="one_in_hand_and_one_ahead"
            ),
            models.UniqueConstraint(
                fields=["item", "annotator", "asks", "exercise"], condition=Q(case=None), name="one_assignment_a_round"
            ),
            models.UniqueConstraint(
                fields=["case", "annotator"], condition=Q(case__isnull=False), name="one_assignment_a_case"
            ),
        ]
        indexes = [
            models.Index(fields=["annotator", "queue", "answered_at"], name="assignment_history"),
            models.Index(fields=["state", "annotator", "queue"], name="assignment_states"),
        ]

    @property
    def purpose(self) -> "Label.Purpose":
        """What the labels that answer it are for."""
        if self.exercise:
            return Label.Purpose(self.exercise)
        return Label.Purpose.REVIEW if self.case_id else Label.Purpose.ANNOTATION

    @property
    def rounds(self) -> dict[int, int]:
        return rounds_asked(self.asks)

    @property
    def handed_token(self) -> str:
        """The token as it is handed out. A suffix changes with each answer, so a resent skip differs from a new one."""
        return f"{self.token}-{self.answered_at:%H%M%S%f}" if self.answered_at else self.token


def rounds_asked(asks: str) -> dict[int, int]:
    """An assignment's round for each dimension that it asks about, by primary keys."""
    return {int(dimension): int(round_) for dimension, round_ in (ask.split(":") for ask in asks.split(",") if ask)}


def asks_text(rounds: Mapping[int, int]) -> str:
    return "".join(f",{dimension}:{round_}" for dimension, round_ in sorted(rounds.items())) + ","


def asks_in(round_id: int | F, asks: str = "asks") -> Q:
    """The test of an assignment that is part of this round."""
    if isinstance(round_id, int):
        return Q((f"{asks}__contains", f":{round_id},"))
    return Q((f"{asks}__contains", Concat(Value(":"), Cast(round_id, models.CharField()), Value(","))))


def asks_about(dimension_id: int, asks: str = "asks") -> Q:
    return Q((f"{asks}__contains", f",{dimension_id}:"))


def stored_token(handed_token: str) -> str:
    return handed_token.partition("-")[0]


# The order in which labels were given. By the bare id, SQLite would walk all of a person's labels to find an item's.
IN_ORDER = F("pk") + 0


class LabelQuerySet(models.QuerySet["Label"]):
    def annotations(self) -> Self:
        """Those given in the labelling queue or imported, and not in review."""
        return self.filter(purpose=Label.Purpose.ANNOTATION)

    def without_exercises(self) -> Self:
        return self.exclude(purpose__in=Exercise.values)

    def counting_checks(self) -> Self:
        """Each heeded person's last blind answer to a hidden check, unless they have since helped to make its gold."""
        same = Label.objects.filter(**{name: OuterRef(name) for name in ("item", "annotator", "dimension")})
        later = same.alias(place=IN_ORDER).filter(purpose=Label.Purpose.CHECK, blind=True, place__gt=OuterRef("pk"))
        checks = self.filter(purpose=Label.Purpose.CHECK, blind=True, annotator__set_aside=False)
        return checks.filter(~Exists(later), ~Exists(same.without_exercises()))

    def heeded(self, *, with_set_aside: bool = False) -> Self:
        """The annotations of everyone who is not set aside. One figure alone, a second ceiling, takes theirs too."""
        return self.annotations() if with_set_aside else self.annotations().filter(annotator__set_aside=False)

    def on_regular_items(self, project: Project) -> Self:
        """Leave out the labels of experiments' answers. Most projects have none, and are spared the join."""
        return self.filter(item__experiment=None) if project.every_experiment.exists() else self

    def applicable(self) -> Self:
        return self.exclude(value=NOT_APPLICABLE)

    def current(self, *, by_round: bool = False, blind: bool = False, with_set_aside: bool = False) -> Self:
        """Each heeded person's newest annotation of an item on a dimension.

        That is of all rounds or in each, and of any label or of the blind ones.
        """
        among = Q(blind=True) if blind else Q()
        same = {name: OuterRef(name) for name in ("item", "annotator", "round" if by_round else "dimension")}
        later = Label.objects.annotations().alias(place=IN_ORDER).filter(among, **same, place__gt=OuterRef("pk"))
        return self.heeded(with_set_aside=with_set_aside).filter(among, ~Exists(later))


class Label(models.Model):
    """A person's answer in stored A/B terms, or NOT_APPLICABLE. A change is a new row."""

    class Purpose(models.TextChoices):
        # It was given in the labelling queue, by a tag or in a file. These alone make the consensus and the ceiling.
        ANNOTATION = "annotation"
        # An adjudicator gave it in a case, before the reveal.
        REVIEW = "review"
        # It answers an `Exercise`.
        CHECK = "check"
        PRACTICE = "practice"

    item = models.ForeignKey(Item, models.CASCADE, related_name="labels", db_index=False)
    annotator = models.ForeignKey(Annotator, models.CASCADE, related_name="labels")
    dimension = models.ForeignKey(Dimension, models.CASCADE, related_name="given", db_index=False)
    round = models.ForeignKey(Round, models.CASCADE, related_name="labels", db_index=False)
    purpose = models.CharField(
        max_length=12, choices=Purpose, default=Purpose.ANNOTATION, db_default=Purpose.ANNOTATION
    )
    case = models.ForeignKey("Case", models.CASCADE, null=True, related_name="labels", db_index=False)
    source_import = models.ForeignKey("Import", models.SET_NULL, null=True, related_name="labels")
    value = models.CharField(max_length=MAX_VALUE_LENGTH)
    order = models.CharField(max_length=2, blank=True, help_text="Empty for an imported label.")
    blind = models.BooleanField(default=True)
    seconds = models.FloatField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    failed_criteria = AnyJSONField(default=list)
    marks = AnyJSONField(null=True, help_text="The places that it points to, if any.")
    correction = AnyTextField(null=True, help_text="The answer as it should have been, if given.")  # type: ignore[misc]
    note = AnyTextField(blank=True)

    objects = LabelQuerySet.as_manager()

    class Meta:
        constraints = [
            models.CheckConstraint(condition=~Q(value=""), name="label_has_a_value"),
            models.CheckConstraint(
                condition=Q(purpose="review", case__isnull=False) | (~Q(purpose="review") & Q(case=None)),
                name="only_a_review_has_a_case",
            ),
        ]
        # SQLite has no statistics to go by. Given an index on the round, or on the null case, it would take that
        # over the item's, and read most of the table for each item.
        indexes = [
            models.Index(fields=["item", "annotator", "round"], name="labels_of_an_item"),
            models.Index(fields=["case"], condition=Q(case__isnull=False), name="labels_of_a_case"),
            models.Index(fields=["dimension"], condition=Q(value=NOT_APPLICABLE), name="labels_not_applicable"),
            models.Index(fields=["dimension"], condition=Q(marks__isnull=False), name="labels_with_marks"),
            models.Index(fields=["dimension"], condition=Q(correction__isnull=False), name="labels_with_corrections"),
            models.Index(fields=["annotator", "blind"], condition=Q(blind=False), name="labels_not_blind"),
        ]

    @property
    def written(self) -> str:
        return written(self.value)

    @property
    def is_annotation(self) -> bool:
        return self.purpose == self.Purpose.ANNOTATION

    @property
    def in_review(self) -> bool:
        return self.purpose == self.Purpose.REVIEW

    @property
    def occasion(self) -> str:
        """Words such as "in review", or none for an annotation."""
        occasions = {"review": "in review", "check": "as a check", "practice": "in practice"}
        return occasions.get(self.purpose, "")


class WithdrawnLabel(models.Model):
    """A label that went with the tag or the score that gave it. It counts for nothing, and stays in the history."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="withdrawn_labels")
    annotator = models.ForeignKey(Annotator, models.CASCADE, related_name="withdrawn_labels")
    dimension = models.ForeignKey(Dimension, models.CASCADE, related_name="withdrawn_labels")
    value = models.CharField(max_length=MAX_VALUE_LENGTH)
    given_at = models.DateTimeField()
    by = models.ForeignKey(Annotator, models.CASCADE, related_name="withdrawals", help_text="Who took the tag off.")
    of_a_score = models.BooleanField(default=False, db_default=False, help_text="It was a score in a connected tool.")
    created_at = models.DateTimeField(default=timezone.now)


class Skip(models.Model):
    """A person passed an item by, or flagged it."""

    assignment = models.ForeignKey(Assignment, models.CASCADE, related_name="skips")
    flagged = models.BooleanField(default=False)
    note = AnyTextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)


class Exposure(models.Model):
    """The first time that a person was shown an item's labels and metadata."""

    class How(models.TextChoices):
        REVEAL = "reveal", "revealed it deliberately"
        PAGE = "page", "saw it in a list or report"
        CASE = "case", "saw it in a case"
        EXPORT = "export", "exported it"
        PRACTICE = "practice", "saw its gold in practice"
        FEEDBACK = "feedback", "read the ruling that overruled them"
        BROWSE = "browse", "saw it while working alone, without any judge's verdict"

    annotator = models.ForeignKey(Annotator, models.CASCADE, related_name="exposures", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="exposures")
    how = models.CharField(max_length=8, choices=How)
    created_at = models.DateTimeField(default=timezone.now)
    through = models.BigIntegerField(
        default=0, help_text="The newest dimension when it was last shown. Later ones are blind."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["annotator", "item"], name="one_exposure")]
