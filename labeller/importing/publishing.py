"""Making staged rows visible, in set-based SQL.

An import of up to FIRST_SLICE rows goes in with one transaction. For a bigger one, that transaction is the point of no
return, and the rest follows in slices between which others can write. A sweep adds them if its process dies.

New items with the same labels and gold come to the same consensus, gold and case. So in each slice one item of each
pattern goes in first and is settled by the usual rule, and the rest copy what became of it.
"""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from django.db import IntegrityError, connection
from django.db.models import Exists, F, Max, Min, OuterRef, Q, Subquery
from django.utils import timezone

from labeller import gold
from labeller.db import bulk, text_index
from labeller.db.batches import among, batches
from labeller.db.bulk import upsert
from labeller.db.locking import locked
from labeller.errors import InvalidInput
from labeller.experiments.samples import Places, carry_samples
from labeller.importing.known import open_to_gold
from labeller.importing.mapping.cells.carried import MAX_ROUND
from labeller.importing.settled import Settled, carry_settled
from labeller.importing.staged import HIDDEN, MODELS, NEWS, staged
from labeller.importing.staging import Stager
from labeller.items.choosing import BY_HAND, record_added, record_reason
from labeller.items.rounds import current_round, new_round
from labeller.items.settling import settle
from labeller.items.splits import place_new_items
from labeller.items.tags import carry_tags
from labeller.models import (
    Annotator,
    Case,
    Chosen,
    Experiment,
    GoldEntry,
    Import,
    Item,
    ItemState,
    Label,
    Project,
    Round,
    Source,
    StagedItem,
)
from labeller.models.items import STATE_KEYS
from labeller.models.projects import Dimension
from labeller.projects.limits import mark_audiences
from labeller.queues.assignment import someone_is_labelling
from labeller.text.wording import counted

SETTLED_AT_ONCE = 500
OWN = ("content_id", "position", "key", "digest", "redacted", *(name for name in HIDDEN if name != "experiment"))
EXPERIMENT = """CASE WHEN s.experiment <> '' THEN
    (SELECT id FROM labeller_experiment WHERE project_id = %(project)s AND name = s.experiment) END"""
SETTLED = ("offered", "holders")
FIRST_SLICE, SLICE_SECONDS = 10_000, 0.25
# SQLite's waiting writers look for the lock ten times a second.
PAUSE_SECONDS, MAX_UNBROKEN_SECONDS = 0.11, 0.4
# Adding 0 keeps SQLite to the range of ids, and off the index on the import.
MINE = "s.import_id + 0 = %(import)s AND s.id >= %(start)s AND s.id < %(end)s"
FOLLOWING = f"{MINE} AND s.new AND s.part = 0 AND leader.pattern = s.pattern AND s.item_id <> leader.item_id"


@dataclass
class PublishingProgress:
    """How far publishing has come. The staged rows from `start` up to `end` are left, and an item's lie together."""

    first: int
    start: int
    end: int
    # For each part, its rounds in the file's order.
    rounds: list[list[int]]
    # Those under which the patterns were drawn up.
    rules: list[float]
    has_labels: bool
    tags: dict[str, list[list[str]]]
    other_gold: int = 0
    settled: Settled = field(default_factory=dict)
    experiments: dict[str, dict[str, Places]] = field(default_factory=dict)


def rules_of(project: Project) -> list[float]:
    return [project.overlap, project.overlap_share, project.solo]


class Publisher:
    """Make one before taking the project's lock, and call `begin` under it."""

    def __init__(self, record: Import, stager: Stager, rows: int) -> None:
        self.record, self.stager, self.rules = record, stager, rules_of(stager.project)
        if bulk.is_postgresql() and rows > 5000:
            # Without statistics the planner takes the table for empty, and joins it row by row.
            bulk.execute("ANALYZE labeller_stageditem (id, import_id, new, part, pattern, item_id)")
        ends = staged(record.pk).aggregate(first=Min("pk", default=0), last=Max("pk", default=0))
        self.start, self.end = ends["first"], ends["last"] + 1
        self.last_rounds = dict(staged(record.pk).filter(round__gt=1).values_list("part").annotate(Max("round")))

    def begin(self, dimensions: Sequence[Dimension], annotators: Mapping[str, dict[str, bool]]) -> None:
        """`dimensions` are those of the staged parts. `annotators` gives the fields of each, should they be new."""
        project = dimensions[0].project
        self._check_ids(project)
        # The file's first round is the dimension's current one, and its later rounds follow that.
        rounds = [
            [
                current_round(dimension).pk,
                *(new_round(dimension, Round.Kind.ANNOTATION).pk for _ in range(1, self.last_rounds.get(part, 1))),
            ]
            for part, dimension in enumerate(dimensions)
        ]
        people = [Annotator(project=project, name=name, **annotators[name]) for name in sorted(annotators)]
        Annotator.objects.bulk_create(people, ignore_conflicts=True)
        place = PublishingProgress(
            self.start, self.start, self.end, rounds, self.rules, bool(annotators), self.stager.tags
        )
        place.experiments, place.settled = self.stager.experiments, self.stager.marking.settled
        for name in place.experiments:
            Experiment.objects.get_or_create(project=project, name=name)
        if _Slice(self.record, project, place, FIRST_SLICE).publish():
            place_new_items(project)
            settle_known(self.record, project, batches_at_most=2)

    def _check_ids(self, project: Project) -> None:
        """No later slice may meet an id that is taken, so what other imports have done meanwhile is looked at now."""
        other_imports, new_rows = project.imports.exclude(pk=self.record.pk), staged(self.record.pk).filter(new=True)
        for other_import in other_imports.filter(state=Import.State.SETTLING, publishing__isnull=False):
            if new_rows.filter(Exists(staged(other_import.pk).filter(key=OuterRef("key")))).exists():
                raise InvalidInput(
                    f"{other_import.name} is being added, and has some of these ids. Try again when it is in.",
                    code="import_being_added",
                )
        if self.end - self.start > FIRST_SLICE:
            lately = other_imports.filter(touched_at__gte=self.stager.began)
            taken = Item.objects.filter(Exists(new_rows.filter(key=OuterRef("key"))), source_import__in=lately)
            if taken.exists() or lately.filter(state=Import.State.UNDONE).exists():
                raise IntegrityError("The project's items changed while the file was read.")


def publish_rest(record: Import) -> None:
    """It is safe to repeat, and to do twice at once."""
    assert record.project
    rows, paused = FIRST_SLICE // 4, time.monotonic()
    going = Import.objects.filter(pk=record.pk, state=Import.State.SETTLING, publishing__isnull=False)
    while going.exists():
        if not bulk.is_postgresql() and (someone_is_labelling() or time.monotonic() - paused > MAX_UNBROKEN_SECONDS):
            time.sleep(PAUSE_SECONDS)
            paused = time.monotonic()
        with locked(record.project):
            began = time.monotonic()
            if (fresh := going.first()) is None:
                return
            record.outcome = fresh.outcome
            _Slice(record, record.project, PublishingProgress(**fresh.publishing), rows).publish()
        fitting = round(rows * SLICE_SECONDS / (time.monotonic() - began))
        # On a slow disk the commit alone can take a slice's time, and fewer rows would not shorten it.
        rows = max(1, FIRST_SLICE // 20, min(2 * rows, fitting))


class _Slice:
    """About this many rows, under the project's lock."""

    def __init__(self, record: Import, project: Project, place: PublishingProgress, rows: int) -> None:
        self.record, self.project, self.place, self.rounds = record, project, place, place.rounds
        self.dimensions = [project.dimension_with(pk) for pk in record.dimension_ids]
        # Each query has one upper bound on the id. Given two, SQLite may read as far as the higher.
        staged_rows = StagedItem.objects.alias(of=F("import_id") + 0).filter(of=record.pk)
        beyond = staged_rows.filter(pk__gte=place.start + rows, pk__lt=place.end).order_by("pk")
        straddling = beyond.values_list("item_id", flat=True).first()
        self.end = beyond.exclude(item_id=straddling or 0).values_list("pk", flat=True).first() or place.end
        self.rows = staged_rows.filter(pk__gte=place.start, pk__lt=self.end)
        patterns = self.rows.filter(new=True, part=0).values("pattern")
        self.firsts = sorted(patterns.annotate(first=Min("pk")).values_list("first", flat=True))
        self.leading = f"labeller_stageditem s WHERE s.id IN ({', '.join(map(str, self.firsts))})"
        leaders = f"SELECT pattern, MIN(item_id) AS item_id FROM {self.leading} GROUP BY pattern"
        # CROSS JOIN keeps SQLite from reading the staged rows again for each record of each leader.
        self.followers = f"labeller_stageditem s CROSS JOIN ({leaders}) leader"
        self.values: dict[str, Any] = {
            "import": record.pk,
            "project": project.pk,
            "start": place.start,
            "end": self.end,
            "now": connection.ops.adapt_datetimefield_value(timezone.now()),
        }

    def publish(self) -> bool:
        """Publish this slice of the import, and say whether it was the last."""
        record, place = self.record, self.place
        record.outcome["labels"] += self._add_labels() if place.has_labels else 0
        if self.firsts:
            self._add_followers(self._add_leaders())
            self._mark_audiences()
            # Primary keys are reserved as rows are staged, so a later import's may be in the index already.
            text_index.forget(self.project, self.rows.filter(new=True, part=0).values_list("item_id", flat=True))
            if place.rules != rules_of(self.project):
                settle(self.project, list(self.rows.filter(new=True, part=0).values_list("item_id", flat=True)))
        place.start, place.other_gold = self.end, place.other_gold + self._other_gold()
        if last := place.start == place.end:
            carry_tags(self.project, place.tags)
            carry_settled(record, self.dimensions, place.settled)
            carry_samples(self.project, place.experiments)
            what = "whose labels come to other gold than the file's, under this project's overlap and gold rule"
            if place.other_gold:
                record.outcome["warnings"].append(f"{counted(place.other_gold, 'item')} {what}.")
        Import.objects.filter(pk=record.pk).update(
            outcome=record.outcome,
            publishing=None if last else asdict(place),
            share_read=(place.start - place.first) / (place.end - place.first),
            touched_at=timezone.now(),
        )
        return last

    def _mark_audiences(self) -> None:
        """Most projects have no limit, and most files bring none."""
        new_rows = self.rows.filter(new=True, part=0)
        if self.project.members.filter(only__isnull=False).exists() or new_rows.exclude(audience=None).exists():
            mark_audiences(self.project, Item.objects.filter(pk__in=new_rows.values("item_id")))

    def _other_gold(self) -> int:
        """The new items whose labels have come to other gold than the file says they did."""
        claims, differing = self.rows.filter(new=True, formed_gold__isnull=False), set()
        for part, pk in enumerate(self.record.dimension_ids):
            formed = ItemState.objects.filter(item=OuterRef("item_id"), dimension=pk, gold=OuterRef("formed_gold"))
            differing |= set(claims.filter(~Exists(formed), part=part).values_list("item_id", flat=True))
        return len(differing)

    def _add_labels(self) -> int:
        """Before their items, which is allowed because foreign keys are checked when the transaction ends."""
        if bulk.is_postgresql():
            join_votes, empty = (
                "CROSS JOIN jsonb_array_elements(s.labels) WITH ORDINALITY vote(value, place)",
                "'[]'::jsonb",
            )
            name, value, note, blind, round_, _, correction = (f"(vote.value ->> {place})" for place in range(7))
            same = "IS NOT DISTINCT FROM"
            in_order, marks = "ORDER BY s.id, vote.place", "NULLIF(vote.value -> 5, 'null'::jsonb)"
        else:
            # SQLite runs a CROSS JOIN as it is written, so an annotator's labels go in oldest first.
            join_votes, empty, in_order = "CROSS JOIN json_each(s.labels) vote", "'[]'", ""
            fields = (f"json_extract(vote.value, '$[{place}]')" for place in range(7))
            (name, value, note, blind, round_, marks, correction), same = fields, "IS"
        dimension = _by_part([dimension.pk for dimension in self.dimensions])
        current = _by_part([round_ids[0] for round_ids in self.rounds])
        step = MAX_ROUND + 1
        rounds = " ".join(
            f"WHEN {part * step + number} THEN {pk}"
            for part, round_ids in enumerate(self.rounds)
            for number, pk in enumerate(round_ids, 1)
        )
        their_labels = f"""labeller_label l WHERE l.item_id = s.item_id AND l.annotator_id + 0 = a.id
            AND l.dimension_id + 0 = {dimension} AND l.purpose = '{Label.Purpose.ANNOTATION}'"""
        # The last condition is for two imports of one file at the same time, which both found the label new.
        return bulk.execute(
            f"""INSERT INTO labeller_label (item_id, annotator_id, dimension_id, round_id, source_import_id, value,
                    "order", blind, created_at, failed_criteria, note, marks, correction)
                SELECT s.item_id, a.id, {dimension}, CASE s.part * {step} + CAST({round_} AS INTEGER) {rounds}
                        ELSE COALESCE(CASE WHEN NOT s.new THEN (SELECT round_id FROM labeller_itemstate
                            WHERE item_id = s.item_id AND dimension_id = {dimension}) END, {current}) END,
                    %(import)s, {value}, '', CAST({blind} AS INTEGER) = 1 AND (s.new OR NOT EXISTS (
                        SELECT 1 FROM labeller_exposure e WHERE e.annotator_id = a.id AND e.item_id = s.item_id
                            AND e.through >= {dimension})),
                    %(now)s, {empty}, {note}, {marks}, {correction}
                FROM labeller_stageditem s {join_votes} CROSS JOIN labeller_annotator a
                WHERE {MINE} AND a.project_id = %(project)s AND a.name = {name} AND (s.new OR NOT COALESCE((
                    SELECT s.round > 0 OR (l.value = {value} AND l.note = {note}
                        AND l.marks {same} {marks} AND l.correction {same} {correction})
                    FROM {their_labels} ORDER BY l.id DESC LIMIT 1), FALSE)) {in_order}""",
            self.values,
        )

    def _add_leaders(self) -> Q:
        """Gives the test of whether a record is about one of them."""
        untouched = Item()
        self.values |= {name: getattr(untouched, name) for name in SETTLED}
        self._add_items(", ".join(f"%({name})s" for name in SETTLED), self.leading)
        leaders = list(StagedItem.objects.filter(among(self.firsts)).values_list("item_id", "key", "redacted"))
        changes: dict[int, list[gold.GoldChange]] = defaultdict(list)
        for batch in batches(leaders):
            rows = staged(self.record.pk).filter(key__in=[key for _, key, _ in batch]).order_by("item_id")
            carried = []
            for item_id, part, value, source, original, upheld, number, choice in rows.values_list(
                "item_id", "part", *NEWS
            ):
                dimension_id = self.dimensions[part].pk
                if source:
                    changes[dimension_id].append(gold.GoldChange(item_id, value, source))
                if original or upheld or number or choice:
                    round_id = self.rounds[part][number - 1] if number else None
                    carried.append((item_id, dimension_id, original, upheld, round_id, choice))
            upsert(ItemState, STATE_KEYS, ("original_gold", "upheld", "round_id", "chosen"), carried)
        for dimension in self.project.every_dimension:
            changes[dimension.pk] += [
                gold.GoldChange(pk, "", Source.EXCLUDED) for pk, _, redacted in leaders if redacted
            ]
        gold.record_all(self.project, changes, reason=self.record.gold_reason, source_import=self.record)
        settle(self.project, [pk for pk, _, _ in leaders], begun=[pk for pk in changes if changes[pk]])
        return Q(item__in=Item.objects.filter(among(pk for pk, _, _ in leaders)))

    def _add_followers(self, of_a_leader: Q) -> None:
        if GoldEntry.objects.filter(of_a_leader).exists():
            shared = "dimension_id, version, value, source, created_at, reason, source_import_id"
            copied = ", ".join(f"g.{column}" for column in shared.split(", "))
            bulk.execute(
                f"""INSERT INTO labeller_goldentry (item_id, {shared}) SELECT s.item_id, {copied}
                    FROM {self.followers} JOIN labeller_goldentry g ON g.item_id = leader.item_id WHERE {FOLLOWING}""",
                self.values,
            )
        if Case.objects.filter(of_a_leader).exists():
            shared = "project_id, dimension_id, round_id, reason, state, revealed, created_at"
            copied = ", ".join(f"c.{column}" for column in shared.split(", "))
            bulk.execute(
                f"""INSERT INTO labeller_case (item_id, position, {shared}) SELECT s.item_id, s.position, {copied}
                    FROM {self.followers} JOIN labeller_case c ON c.item_id = leader.item_id WHERE {FOLLOWING}""",
                self.values,
            )
        if ItemState.objects.filter(of_a_leader).exists():
            shared = ", ".join(
                str(field.column) for field in ItemState._meta.fields if field.name not in ("id", "item")
            )
            copied = ", ".join(f"t.{column}" for column in shared.split(", "))
            bulk.execute(
                f"""INSERT INTO labeller_itemstate (item_id, {shared}) SELECT s.item_id, {copied}
                    FROM {self.followers} JOIN labeller_itemstate t ON t.item_id = leader.item_id WHERE {FOLLOWING}""",
                self.values,
            )
        self._add_items(
            ", ".join(f"i.{column}" for column in SETTLED),
            f"{self.followers} JOIN labeller_item i ON i.id = leader.item_id WHERE {FOLLOWING}",
        )

    def _add_items(self, settled: str, source: str) -> None:
        own_columns = [connection.ops.quote_name(column) for column in OWN]
        bulk.execute(
            f"""INSERT INTO labeller_item (id, project_id, source_import_id, experiment_id,
                    {", ".join([*own_columns, *SETTLED])})
                SELECT s.item_id, %(project)s, %(import)s, {EXPERIMENT},
                    {", ".join(f"s.{name}" for name in own_columns)}, {settled}
                FROM {source}""",
            self.values,
        )


def _by_part(pks: Sequence[int]) -> str:
    return f"CASE s.part {' '.join(f'WHEN {part} THEN {pk}' for part, pk in enumerate(pks))} END"


def settle_known(record: Import, project: Project, *, batches_at_most: int | None = None) -> bool:
    """Give items that were in the project already their imported gold, and settle them. True when none is left.

    Each has its own history, so they cannot follow a leader. A batch holds the lock briefly, and is safe to repeat.
    """
    waiting = list(staged(record.pk).filter(new=False).order_by("item_id", "part").values_list("pk", flat=True))
    for count, batch in enumerate(batches(waiting, SETTLED_AT_ONCE)):
        if count == batches_at_most:
            return False
        with locked(project):
            Import.objects.filter(pk=record.pk).update(touched_at=timezone.now())
            rows = StagedItem.objects.filter(pk__in=batch)
            staged_rows = list(rows.only("item_id", "part", *NEWS, *MODELS))
            _add_models(staged_rows)
            changes = {}
            for part, pk in enumerate(record.dimension_ids):
                dimension = project.dimension_with(pk)
                part_rows = [row for row in staged_rows if row.part == part]
                _record_reasons(dimension, part_rows)
                changes[pk] = _gold_given(dimension, part_rows)
            gold.record_all(project, changes, reason=record.gold_reason, source_import=record)
            settle(
                project, dict.fromkeys(row.item_id for row in staged_rows), begun=[pk for pk in changes if changes[pk]]
            )
            rows.delete()
    return True


def _add_models(rows: list[StagedItem]) -> None:
    """A name that an item has already is never replaced."""
    for side in MODELS:
        if with_model := [row.pk for row in rows if getattr(row, side)]:
            staged_rows = StagedItem.objects.filter(pk__in=with_model)
            unnamed = Item.objects.filter(pk__in=staged_rows.values("item_id"), redacted=False, **{side: ""})
            unnamed.update(**{side: Subquery(staged_rows.filter(item_id=OuterRef("pk")).values(side)[:1])})


def _record_reasons(dimension: Dimension, rows: list[StagedItem]) -> None:
    """What someone chose elsewhere is no sample here either. Another project's chance says nothing of this one's."""
    record_reason(dimension, [row.item_id for row in rows if row.chosen in BY_HAND], Chosen.PICKED)
    record_added(dimension, [row.item_id for row in rows])


def _gold_given(dimension: Dimension, rows: list[StagedItem]) -> list[gold.GoldChange]:
    """What their history carries is stored on the way."""
    free = set(open_to_gold(dimension, [row.item_id for row in rows]).values_list("pk", flat=True))
    rows = [row for row in rows if row.item_id in free]
    carried = [
        (row.item_id, dimension.pk, row.original_gold, row.upheld) for row in rows if row.original_gold or row.upheld
    ]
    upsert(ItemState, STATE_KEYS, ("original_gold", "upheld"), carried)
    return [gold.GoldChange(row.item_id, row.gold, row.gold_source) for row in rows if row.gold_source]
