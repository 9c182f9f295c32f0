from django.db import models
from django.db.models import Q
from django.utils import timezone

from judging.costs import Prices, dollars
from judging.models.batches import Batch
from judging.models.judges import JudgeVersion
from labeller.fields import AnyJSONField, AnyTextField
from labeller.models import Item, Project, Rubric


class Run(models.Model):
    """One judge version over some items under one rubric. Its calls pin the items."""

    class Purpose(models.TextChoices):
        EVALUATION = "evaluation"
        TRIAL = "trial"
        PROBE = "probe"
        SCORING = "scoring"
        MEMBER = "member"  # One member's part in the run of a panel or a cascade.
        OPINION = "opinion"  # A second opinion on another run's disagreements. It is never scored.

    class State(models.TextChoices):
        RUNNING = "running"
        STOPPED = "stopped"  # It can be resumed.
        FINISHED = "finished"  # Every call has an outcome, though some may have failed.

    class Stop(models.TextChoices):
        CANCELLED = "cancelled"
        CAP = "cap"
        ERROR = "error"

    project = models.ForeignKey(Project, models.CASCADE, related_name="runs")
    version = models.ForeignKey(JudgeVersion, models.CASCADE, related_name="runs")
    rubric = models.ForeignKey(Rubric, models.CASCADE, related_name="+")
    parent = models.ForeignKey(
        "self", models.CASCADE, null=True, related_name="children", help_text="For a member's run."
    )
    purpose = models.CharField(max_length=16, choices=Purpose, default=Purpose.EVALUATION)
    split = models.CharField(max_length=16, blank=True, help_text="Empty when it covers every split.")
    gold_version = models.PositiveBigIntegerField(help_text="The project's gold version when the run began.")
    fresh = models.BooleanField(default=False, help_text="Whether it bypasses the cache.")
    batch = models.BooleanField(default=False, help_text="Whether its calls go through the Batch API.")
    options = AnyJSONField(default=dict, help_text="What only its purpose or its judge's kind needs.")

    state = models.CharField(max_length=8, choices=State, default=State.RUNNING, db_index=True)
    stop = models.CharField(max_length=16, choices=Stop, blank=True)
    stop_reason = AnyTextField(blank=True, help_text="The cause and the fix, in plain sentences.")
    cap = models.FloatField(null=True, help_text="Dollars.")
    spent = models.FloatField(default=0, help_text="Against the cap. It includes `assumed`.")
    assumed = models.FloatField(default=0, help_text="The worst cases of calls that may have been billed, unreported.")
    overrun = models.FloatField(default=0, help_text="The most by which one call has passed its worst case.")
    replies = models.PositiveIntegerField(default=0, help_text="Stored so far, for pacing the look for cut prompts.")
    truncated_prompts = models.PositiveIntegerField(default=0, help_text="Prompts that the server seems to have cut.")

    created_at = models.DateTimeField(default=timezone.now)
    resumed_at = models.DateTimeField(default=timezone.now)
    resumed_from = models.PositiveIntegerField(default=0, help_text="Calls done by then, for the time left.")
    finished_at = models.DateTimeField(null=True)

    # Whoever advances `fencing_token` works the run until `leased_until`, so a task delivered twice runs once.
    fencing_token = models.PositiveIntegerField(default=0)
    leased_until = models.DateTimeField(default=timezone.now)
    answered = models.BooleanField(default=False, help_text="Whether the endpoint has replied since it last resumed.")
    consecutive_failures = models.PositiveIntegerField(default=0, help_text="Rounds of failures since the last reply.")

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=(Q(state="stopped") & ~Q(stop="")) | (~Q(state="stopped") & Q(stop="")),
                name="a_stopped_run_says_why",
            )
        ]

    @property
    def is_running(self) -> bool:
        return self.state == self.State.RUNNING

    @property
    def is_finished(self) -> bool:
        return self.state == self.State.FINISHED

    @property
    def prices(self) -> Prices | None:
        prices = self.version.prices
        return prices.in_a_batch() if prices and self.batch else prices

    @property
    def spent_text(self) -> str:
        """Empty when the judge has no prices: unknown is not free."""
        return dollars(self.spent) if self.version.priced else ""

    @property
    def cap_text(self) -> str:
        return "" if self.cap is None else dollars(self.cap)


class Call(models.Model):
    """One item put to a judge in one order. Light columns come first, and the request is kept in `Exchange`."""

    class State(models.TextChoices):
        PENDING = "pending"
        LEASED = "leased"
        BATCHED = "batched"  # In an open batch, for as long as that takes.
        DONE = "done"

    run = models.ForeignKey(Run, models.CASCADE, related_name="calls", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="calls")
    order = models.CharField(max_length=2, blank=True, help_text="AB or BA for a pair, empty for a single answer.")
    repeat = models.PositiveSmallIntegerField(default=0)
    variant = models.CharField(max_length=32, blank=True, help_text="How a probe changed the item, if it did.")
    state = models.CharField(max_length=8, choices=State, default=State.PENDING)
    outcome = models.CharField(
        max_length=60, blank=True, help_text="A label in stored A/B terms, invalid or failed. Empty until done."
    )
    invalid_kind = models.CharField(max_length=16, blank=True, help_text="A key of parsers.INVALID_KINDS.")

    due_at = models.DateTimeField(null=True, help_text="When a pending call may be retried, or a lease ends.")
    batch = models.ForeignKey(Batch, models.SET_NULL, null=True, related_name="+", db_index=False)
    attempts = models.PositiveSmallIntegerField(default=0)
    reserved = models.FloatField(default=0, help_text="Dollars held against the run's cap while it is leased.")
    cached = models.BooleanField(default=False)
    input_tokens = models.PositiveIntegerField(null=True)
    output_tokens = models.PositiveIntegerField(null=True)
    cached_tokens = models.PositiveIntegerField(default=0, help_text="Input tokens that the vendor had cached.")
    cache_write_tokens = models.PositiveIntegerField(
        default=0, help_text="Input tokens that the vendor put in its cache."
    )
    prompt_words = models.PositiveIntegerField(null=True, help_text="The size of what was sent.")
    cost = models.FloatField(null=True, help_text="Dollars paid: 0 for a cached call, null when unknown.")
    latency = models.FloatField(null=True, help_text="Seconds.")
    reported_model = AnyTextField(blank=True)

    criteria = AnyJSONField(null=True, help_text="PASS or FAIL for each criterion's name, when asked for.")
    error = AnyTextField(blank=True, help_text="Why the last attempt failed.")
    reason = AnyTextField(blank=True, help_text="It names positions as they were shown.")
    reply = AnyTextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["run", "item", "order", "repeat", "variant"], name="one_call_a_showing"),
            models.CheckConstraint(
                condition=(Q(state="done") & ~Q(outcome="")) | (~Q(state="done") & Q(outcome="")),
                name="a_done_call_has_an_outcome",
            ),
        ]
        # Claims, progress and a report's verdicts are all read from this index alone.
        indexes = [models.Index(fields=["run", "state", "item", "order", "outcome"], name="call_outcomes")]


class Exchange(models.Model):
    """What a call sent to a model. Those with a key are the cache, so deleting a call's exchange uncaches it."""

    call = models.OneToOneField(Call, models.CASCADE, primary_key=True, related_name="exchange")
    key = models.CharField(max_length=64, blank=True, db_index=True, help_text="Empty when no reply came.")
    ending = models.CharField(max_length=16, blank=True, help_text="How the vendor cut the reply short, if it did.")
    evicted = models.BooleanField(default=False, help_text="It has left the cache, and its messages are gone.")
    request = AnyJSONField(help_text="As really sent, without headers.")

    class Meta:
        indexes = [models.Index(fields=["call"], condition=Q(evicted=False), name="exchanges_in_the_cache")]
