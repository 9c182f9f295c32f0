"""Making staged rows visible, all in one transaction of set-based SQL.

New items with the same labels and gold come to the same consensus, gold and case. So one item of each pattern goes in
first and is settled by the usual rule, and the rest copy what became of it.
"""

from collections.abc import Mapping

from django.db import connection
from django.db.models import Max, Min
from django.utils import timezone

from labeller import gold
from labeller.db import bulk
from labeller.db.batches import batches
from labeller.db.locking import locked
from labeller.importing.known import open_to_gold
from labeller.importing.staging import HIDDEN, staged
from labeller.items.rounds import current_round, new_round
from labeller.items.settling import settle
from labeller.models import Annotator, Case, GoldEntry, Import, Item, Project, Round, StagedItem

SETTLED_AT_ONCE = 500
OWN = ("content_id", "position", "key", "digest", "redacted", "original_gold", "upheld", *HIDDEN)
SETTLED = ("gold", "gold_source", "state", "label_count", "offered", "holders", "round_id")
MINE = "s.import_id = %(import)s"
FOLLOWING = f"{MINE} AND s.new AND s.item_id <> leader.item_id"


class Publisher:
    """Make one before taking the project's lock, and call `publish` under it."""

    def __init__(self, record: Import, rows: int) -> None:
        self.record = record
        if bulk.is_postgresql() and rows > 5000:
            # Without statistics the planner takes the table for empty, and joins it row by row.
            bulk.execute("ANALYZE labeller_stageditem (import_id, new, pattern, item_id)")
        patterns = staged(record.pk).filter(new=True).values("pattern")
        firsts = sorted(patterns.annotate(first=Min("pk")).values_list("first", flat=True))
        self.leading = f"labeller_stageditem s WHERE s.id IN ({', '.join(map(str, firsts))})"
        leaders = f"SELECT pattern, MIN(item_id) AS item_id FROM {self.leading} GROUP BY pattern"
        self.followers = f"labeller_stageditem s JOIN ({leaders}) leader ON leader.pattern = s.pattern"
        self.any_new = bool(firsts)
        self.last_round = staged(record.pk).aggregate(last=Max("round"))["last"] or 1

    def publish(self, project: Project, annotators: Mapping[str, dict[str, bool]]) -> int:
        """`annotators` gives the fields of each, should they be new. Returns the number of labels added."""
        version = project.gold_version
        self.project = project
        # The file's first round is the project's current one, and its later rounds follow that.
        rounds = [
            current_round(project),
            *(new_round(project, Round.Kind.ANNOTATION) for _ in range(1, self.last_round)),
        ]
        self.rounds = " ".join(f"WHEN {number} THEN {one.pk}" for number, one in enumerate(rounds, 1))
        self.values = {
            "import": self.record.pk,
            "project": project.pk,
            "round": rounds[0].pk,
            "now": connection.ops.adapt_datetimefield_value(timezone.now()),
        }
        people = [Annotator(project=project, name=name, **annotators[name]) for name in sorted(annotators)]
        Annotator.objects.bulk_create(people, ignore_conflicts=True)
        labels = self._add_labels() if annotators else 0
        if self.any_new:
            leaders = self._add_leaders()
            settle(project, leaders, same_version=project.gold_version > version)
            self._add_followers()
        return labels

    def _add_labels(self) -> int:
        """Before their items, which is allowed because foreign keys are checked when the transaction ends."""
        if bulk.is_postgresql():
            each, empty = "CROSS JOIN jsonb_array_elements(s.labels) WITH ORDINALITY vote(value, place)", "'[]'::jsonb"
            name, value, note, blind, round_ = (f"(vote.value ->> {place})" for place in range(5))
            in_order = "ORDER BY s.id, vote.place"
        else:
            # SQLite runs a CROSS JOIN as it is written, so an annotator's labels go in oldest first.
            each, empty, in_order = "CROSS JOIN json_each(s.labels) vote", "'[]'", ""
            name, value, note, blind, round_ = (f"json_extract(vote.value, '$[{place}]')" for place in range(5))
        theirs = "labeller_label l WHERE l.item_id = s.item_id AND l.annotator_id + 0 = a.id AND l.case_id + 0 IS NULL"
        # The last condition is for two imports of one file at the same time, which both found the label new.
        return bulk.execute(
            f"""INSERT INTO labeller_label (item_id, annotator_id, round_id, source_import_id, value, "order", blind,
                    created_at, failed_criteria, note)
                SELECT s.item_id, a.id, CASE CAST({round_} AS INTEGER) {self.rounds}
                        ELSE CASE WHEN s.new THEN %(round)s ELSE COALESCE(
                            (SELECT round_id FROM labeller_item WHERE id = s.item_id), %(round)s) END END,
                    %(import)s, {value}, '', CAST({blind} AS INTEGER) = 1 AND (s.new OR NOT EXISTS (
                        SELECT 1 FROM labeller_exposure e WHERE e.annotator_id = a.id AND e.item_id = s.item_id)),
                    %(now)s, {empty}, {note}
                FROM labeller_stageditem s {each} CROSS JOIN labeller_annotator a
                WHERE {MINE} AND a.project_id = %(project)s AND a.name = {name} AND (s.new OR NOT COALESCE((
                    SELECT s.round > 0 OR (l.value = {value} AND l.note = {note})
                    FROM {theirs} ORDER BY l.id DESC LIMIT 1), FALSE)) {in_order}""",
            self.values,
        )

    def _add_leaders(self) -> list[int]:
        untouched = Item()
        self.values |= {name: getattr(untouched, name) for name in SETTLED}
        settled = {name: f"%({name})s" for name in SETTLED} | {"round_id": f"CASE s.round {self.rounds} END"}
        self._add_items(", ".join(settled.values()), self.leading)
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT item_id, gold, gold_source FROM {self.leading}")
            given = [gold.Change(*row) for row in cursor.fetchall()]
        gold.record(
            self.project,
            [change for change in given if change.source],
            reason=self.record.gold_reason,
            source_import=self.record,
        )
        return [change.item_id for change in given]

    def _add_followers(self) -> None:
        if GoldEntry.objects.filter(item__source_import=self.record).exists():
            shared = "project_id, version, value, source, created_at, reason, source_import_id"
            copied = ", ".join(f"g.{column}" for column in shared.split(", "))
            bulk.execute(
                f"""INSERT INTO labeller_goldentry (item_id, {shared}) SELECT s.item_id, {copied}
                    FROM {self.followers} JOIN labeller_goldentry g ON g.item_id = leader.item_id WHERE {FOLLOWING}""",
                self.values,
            )
        if Case.objects.filter(item__source_import=self.record).exists():
            shared = "project_id, round_id, reason, state, revealed, created_at"
            copied = ", ".join(f"c.{column}" for column in shared.split(", "))
            bulk.execute(
                f"""INSERT INTO labeller_case (item_id, position, {shared}) SELECT s.item_id, s.position, {copied}
                    FROM {self.followers} JOIN labeller_case c ON c.item_id = leader.item_id WHERE {FOLLOWING}""",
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


def settle_known(record: Import, project: Project, *, batches_at_most: int | None = None) -> bool:
    """Give items that were in the project already their imported gold, and settle them. True when none is left.

    Each has its own history, so they cannot follow a leader. A batch holds the lock briefly, and is safe to repeat.
    """
    waiting = list(staged(record.pk).filter(new=False).order_by("item_id").values_list("pk", flat=True))
    for count, batch in enumerate(batches(waiting, SETTLED_AT_ONCE)):
        if count == batches_at_most:
            return False
        with locked(project):
            Import.objects.filter(pk=record.pk).update(touched_at=timezone.now())
            rows = StagedItem.objects.filter(pk__in=batch)
            given = [gold.Change(*row) for row in rows.values_list("item_id", "gold", "gold_source")]
            item_ids = [change.item_id for change in given]
            free = set(open_to_gold(item_ids).values_list("pk", flat=True))
            carried = rows.filter(item_id__in=free).exclude(original_gold="", upheld=False)
            bulk.update(
                Item, ("original_gold", "upheld"), list(carried.values_list("original_gold", "upheld", "item_id"))
            )
            changes = [change for change in given if change.source and change.item_id in free]
            gold.record(project, changes, reason=record.gold_reason, source_import=record)
            settle(project, item_ids, same_version=bool(changes))
            rows.delete()
    return True
