import secrets
from typing import Self

from django.db import models
from django.db.models import Q

from labeller.fields import AnyJSONField, AnyTextField
from labeller.models.gold import Source
from labeller.models.projects import Project, Round
from labeller.scale import BA, Scale


def random_position() -> int:
    return secrets.randbits(48)


class Content(models.Model):
    """All of an item that an annotator or a judge may see, and nothing else."""

    question = AnyTextField(blank=True, help_text="For a conversation, its transcript.")
    turns = AnyJSONField(null=True, help_text="For a conversation, a list of {role, content}.")
    context = AnyTextField(blank=True)
    answer_a = AnyTextField(blank=True, help_text="A single item's answer is kept here.")
    answer_b = AnyTextField(blank=True)

    def answers(self, scale: Scale, order: str) -> tuple[str, ...]:
        """As a person or a judge is shown them: two for a pair, and one for a single answer."""
        if not scale.is_pair:
            return (self.answer_a,)
        return (self.answer_b, self.answer_a) if order == BA else (self.answer_a, self.answer_b)


# On items: fit to be labelled, judged or copied.
USABLE = Q(redacted=False) & ~Q(gold_source=Source.EXCLUDED)


class ItemQuerySet(models.QuerySet["Item"]):
    def usable(self) -> Self:
        return self.filter(USABLE)


class Item(models.Model):
    """An item's gold, state and metadata, kept light so that queues and reports never read its text."""

    class State(models.TextChoices):
        WAITING = "waiting", "Needs labels"
        AGREED = "agreed", "Annotators agree"
        CONFLICT = "conflict", "Annotators differ"

    project = models.ForeignKey(Project, models.CASCADE, related_name="items")
    content = models.OneToOneField(Content, models.PROTECT, related_name="item")
    source_import = models.ForeignKey("Import", models.SET_NULL, null=True, related_name="items")
    position = models.BigIntegerField(default=random_position)

    # Written by gold.record alone: the newest gold entry.
    gold = models.CharField(max_length=60, blank=True)
    gold_source = models.CharField(max_length=16, blank=True, choices=Source)

    # Brought by an import, from the project that the item was exported from.
    original_gold = models.CharField(
        max_length=60, blank=True, db_default="", help_text="Its gold before a judge prompted a change there."
    )
    upheld = models.BooleanField(default=False, db_default=False, help_text="A ruling there let its gold stand.")

    # Written by settling.settle alone, from the item's labels and assignments. The defaults describe an untouched item.
    state = models.CharField(max_length=16, choices=State, default=State.WAITING)
    label_count = models.PositiveIntegerField(default=0)
    offered = models.BooleanField(default=True, help_text="Whether a place is free for another annotator.")
    holders = models.TextField(blank=True, help_text="Who has had it in this round, as ',3,7,'.")
    round = models.ForeignKey(
        Round, models.CASCADE, null=True, related_name="+", db_index=False, help_text="Null until first touched."
    )

    length_a = models.PositiveIntegerField(default=0)
    length_b = models.PositiveIntegerField(default=0)
    split = models.CharField(max_length=16, blank=True)
    redacted = models.BooleanField(default=False)
    key = AnyTextField(help_text="The user's id.")
    digest = models.CharField(max_length=32, help_text="A hash of the content, whichever answer comes first.")
    group = AnyTextField(help_text="Items of one group are not independent: by default, same question and context.")
    model_a = AnyTextField(blank=True, help_text="A single item's model is kept here.")
    model_b = AnyTextField(blank=True)
    defect = AnyTextField(blank=True)
    meta = AnyJSONField(default=dict, help_text="The file's other columns.")

    objects = ItemQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_item_an_id")]
        indexes = [
            models.Index(fields=["project", "-holders", "position"], condition=Q(offered=True), name="item_queue"),
            models.Index(fields=["digest"], name="item_by_content"),
            models.Index(fields=["project", "state", "id"], condition=Q(state="conflict"), name="item_conflicts"),
            models.Index(fields=["project", "split"], condition=Q(split="holdout"), name="item_holdout"),
        ]

    @property
    def excluded(self) -> bool:
        return self.gold_source == Source.EXCLUDED
