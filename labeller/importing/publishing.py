"""Making staged rows visible, all in one transaction of set-based SQL.

New items with the same labels and gold come to the same consensus, gold and case. So one item of each pattern goes in
first and is settled by the usual rule, and the rest copy what became of it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from django.db import connection
from django.db.models import Max, Min
from django.utils import timezone

from labeller import gold
from labeller.db import bulk
from labeller.db.batches import batches
from labeller.db.bulk import upsert
from labeller.db.locking import locked
from labeller.importing.known import open_to_gold
from labeller.importing.mapping.carried import MAX_ROUND
from labeller.importing.staged import HIDDEN, NEWS, staged
from labeller.items.rounds import current_round, new_round
from labeller.items.settling import settle
from labeller.models import Annotator, Case, GoldEntry, Import, Item, ItemState, Project, Round, Source, StagedItem
from labeller.models.items import STATE_KEYS
from labeller.models.projects import Dimension

SETTLED_AT_ONCE = 500
OWN = ("content_id", "position", "key", "digest", "redacted", *HIDDEN)
SETTLED = ("offered", "holders")
MINE = "s.import_id = %(import)s"
FOLLOWING = f"{MINE} AND s.new AND s.part = 0 AND s.item_id <> leader.item_id"


class Publisher:
    """Make one before taking the project's lock, and call `publish` under it."""

    def __init__(self, record: Import, rows: int) -> None:
        self.record = record
        if bulk.is_postgresql() and rows > 5000:
            # Without statistics the planner takes the table for empty, and joins it row by row.
            bulk.execute("ANALYZE labeller_stageditem (import_id, new, part, pattern, item_id)")
        patterns = staged(record.pk).filter(new=True, part=0).values("pattern")
        firsts = sorted(patterns.annotate(first=Min("pk")).values_list("first", flat=True))
        self.leading = f"labeller_stageditem s WHERE s.id IN ({', '.join(map(str, firsts))})"
        leaders = f"SELECT pattern, MIN(item_id) AS item_id FROM {self.leading} GROUP BY pattern"
        self.followers = f"labeller_stageditem s JOIN ({leaders}) leader ON leader.pattern = s.pattern"
        self.any_new = bool(firsts)
        self.last_rounds = dict(staged(record.pk).filter(round__gt=1).values_list("part").annotate(Max("round")))

    def publish(self, dimensions: Sequence[Dimension], annotators: Mapping[str, dict[str, bool]]) -> int:
        """Returns the number of labels added.

        `dimensions` are those of the staged parts. `annotators` gives the fields of each, should they be new.
        """
        self.dimensions, self.project = dimensions, dimensions[0].project
        # The file's first round is the dimension's current one, and its later rounds follow that.
        self.rounds = [
            [
                current_round(one).pk,
                *(new_round(one, Round.Kind.ANNOTATION).pk for _ in range(1, self.last_rounds.get(part, 1))),
            ]
            for part, one in enumerate(dimensions)
        ]
        self.values: dict[str, Any] = {
            "import": self.record.pk,
            "project": self.project.pk,
            "now": connection.ops.adapt_datetimefield_value(timezone.now()),
        }
        people = [Annotator(project=self.project, name=name, **annotators[name]) for name in sorted(annotators)]
        Annotator.objects.bulk_create(people, ignore_conflicts=True)
        labels = self._add_labels() if annotators else 0
        if self.any_new:
            self._add_leaders()
            self._add_followers()
        return labels

    def _add_labels(self) -> int:
        """Before their items, which is allowed because foreign keys are checked when the transaction ends."""
        if bulk.is_postgresql():
            each, empty = "CROSS JOIN jsonb_array_elements(s.labels) WITH ORDINALITY vote(value, place)", "'[]'::jsonb"
            name, value, note, blind, round_ = (f"(vote.value ->> {place})" for place in range(5))
            in_order, marks = "ORDER BY s.id, vote.place", "NULLIF(vote.value -> 5, 'null'::jsonb)"
        else:
            # SQLite runs a CROSS JOIN as it is written, so an annotator's labels go in oldest first.
            each, empty, in_order = "CROSS JOIN json_each(s.labels) vote", "'[]'", ""
            name, value, note, blind, round_, marks = (f"json_extract(vote.value, '$[{place}]')" for place in range(6))
        dimension, current = _by_part([one.pk for one in self.dimensions]), _by_part([own[0] for own in self.rounds])
        step = MAX_ROUND + 1
        rounds = " ".join(
            f"WHEN {part * step + number} THEN {pk}"
            for part, own in enumerate(self.rounds)
            for number, pk in enumerate(own, 1)
        )
        theirs = f"""labeller_label l WHERE l.item_id = s.item_id AND l.annotator_id + 0 = a.id
            AND l.dimension_id + 0 = {dimension} AND l.case_id + 0 IS NULL"""
        # The last condition is for two imports of one file at the same time, which both found the label new.
        return bulk.execute(
            f"""INSERT INTO labeller_label (item_id, annotator_id, dimension_id, round_id, source_import_id, value,
                    "order", blind, created_at, failed_criteria, note, marks)
                SELECT s.item_id, a.id, {dimension}, CASE s.part * {step} + CAST({round_} AS INTEGER) {rounds}
                        ELSE COALESCE(CASE WHEN NOT s.new THEN (SELECT round_id FROM labeller_itemstate
                            WHERE item_id = s.item_id AND dimension_id = {dimension}) END, {current}) END,
                    %(import)s, {value}, '', CAST({blind} AS INTEGER) = 1 AND (s.new OR NOT EXISTS (
                        SELECT 1 FROM labeller_exposure e WHERE e.annotator_id = a.id AND e.item_id = s.item_id
                            AND e.through >= {dimension})),
                    %(now)s, {empty}, {note}, {marks}
                FROM labeller_stageditem s {each} CROSS JOIN labeller_annotator a
                WHERE {MINE} AND a.project_id = %(project)s AND a.name = {name} AND (s.new OR NOT COALESCE((
                    SELECT s.round > 0 OR (l.value = {value} AND l.note = {note})
                    FROM {theirs} ORDER BY l.id DESC LIMIT 1), FALSE)) {in_order}""",
            self.values,
        )

    def _add_leaders(self) -> None:
        untouched = Item()
        self.values |= {name: getattr(untouched, name) for name in SETTLED}
        self._add_items(", ".join(f"%({name})s" for name in SETTLED), self.leading)
        leaders = list(self.record.items.values_list("pk", "key", "redacted"))
        changes: dict[int, list[gold.Change]] = defaultdict(list)
        for batch in batches(leaders):
            rows = staged(self.record.pk).filter(key__in=[key for _, key, _ in batch]).order_by("item_id")
            carried = []
            for item_id, part, value, source, original, upheld, number in rows.values_list("item_id", "part", *NEWS):
                dimension_id = self.dimensions[part].pk
                if source:
                    changes[dimension_id].append(gold.Change(item_id, value, source))
                if original or upheld or number:
                    carried.append(
                        (item_id, dimension_id, original, upheld, self.rounds[part][number - 1] if number else None)
                    )
            upsert(ItemState, STATE_KEYS, ("original_gold", "upheld", "round_id"), carried)
        for dimension in self.project.every_dimension:
            changes[dimension.pk] += [gold.Change(pk, "", Source.EXCLUDED) for pk, _, redacted in leaders if redacted]
        gold.record_all(self.project, changes, reason=self.record.gold_reason, source_import=self.record)
        settle(self.project, [pk for pk, _, _ in leaders], begun=[pk for pk in changes if changes[pk]])

    def _add_followers(self) -> None:
        if GoldEntry.objects.filter(item__source_import=self.record).exists():
            shared = "dimension_id, version, value, source, created_at, reason, source_import_id"
            copied = ", ".join(f"g.{column}" for column in shared.split(", "))
            bulk.execute(
                f"""INSERT INTO labeller_goldentry (item_id, {shared}) SELECT s.item_id, {copied}
                    FROM {self.followers} JOIN labeller_goldentry g ON g.item_id = leader.item_id WHERE {FOLLOWING}""",
                self.values,
            )
        if Case.objects.filter(item__source_import=self.record).exists():
            shared = "project_id, dimension_id, round_id, reason, state, revealed, created_at"
            copied = ", ".join(f"c.{column}" for column in shared.split(", "))
            bulk.execute(
                f"""INSERT INTO labeller_case (item_id, position, {shared}) SELECT s.item_id, s.position, {copied}
                    FROM {self.followers} JOIN labeller_case c ON c.item_id = leader.item_id WHERE {FOLLOWING}""",
                self.values,
            )
        if ItemState.objects.filter(item__source_import=self.record).exists():
            shared = ", ".join(str(one.column) for one in ItemState._meta.fields if one.name not in ("id", "item"))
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
        own = [connection.ops.quote_name(column) for column in OWN]
        bulk.execute(
            f"""INSERT INTO labeller_item (id, project_id, source_import_id, {", ".join([*own, *SETTLED])})
                SELECT s.item_id, %(project)s, %(import)s, {", ".join(f"s.{name}" for name in own)}, {settled}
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
            given = list(rows.only("item_id", "part", *NEWS))
            changes = {
                pk: _gold_given(project.dimension_with(pk), [row for row in given if row.part == part])
                for part, pk in enumerate(record.dimension_ids)
            }
            gold.record_all(project, changes, reason=record.gold_reason, source_import=record)
            settle(project, dict.fromkeys(row.item_id for row in given), begun=[pk for pk in changes if changes[pk]])
            rows.delete()
    return True


def _gold_given(dimension: Dimension, rows: list[StagedItem]) -> list[gold.Change]:
    """What their history carries is stored on the way."""
    free = set(open_to_gold(dimension, [row.item_id for row in rows]).values_list("pk", flat=True))
    rows = [row for row in rows if row.item_id in free]
    carried = [
        (row.item_id, dimension.pk, row.original_gold, row.upheld) for row in rows if row.original_gold or row.upheld
    ]
    upsert(ItemState, STATE_KEYS, ("original_gold", "upheld"), carried)
    return [gold.Change(row.item_id, row.gold, row.gold_source) for row in rows if row.gold_source]
