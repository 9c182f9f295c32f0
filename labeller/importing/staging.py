"""Writing checked rows where nobody sees them, a short batch at a time, and clearing them away again."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from random import Random

from django.db import transaction
from django.db.models import Count, Exists, F, OuterRef
from django.utils import timezone

from labeller.attachments.store import delete_contents, keep
from labeller.content.marks import as_shown, as_stored
from labeller.db import bulk
from labeller.db.batches import among, batches
from labeller.errors import InvalidInput
from labeller.experiments.samples import Places
from labeller.fields import storable
from labeller.files.table import quoted
from labeller.gold.consensus import labels_wanted, rounds_up
from labeller.hints import Hinted
from labeller.importing.answers_of_experiments import ExperimentRows
from labeller.importing.known import keep_news
from labeller.importing.lease import Lease
from labeller.importing.mapping.advice import with_map
from labeller.importing.mapping.answers import RowAnswers
from labeller.importing.mapping.candidates import CandidateItem, Reader
from labeller.importing.mapping.cells.carried import Vote
from labeller.importing.mapping.cells.identity import order_of
from labeller.importing.mapping.cells.row_text import RowText
from labeller.importing.mapping.columns import HIDDEN_MARK
from labeller.importing.mapping.metadata import differing
from labeller.importing.marking import StagedMarking, with_further_span
from labeller.importing.matching import Matcher
from labeller.importing.outcome import ImportTally
from labeller.importing.pace import Pace
from labeller.importing.people import ImportedPeople
from labeller.importing.repeats import repeated_imports
from labeller.importing.scored_files import VerdictStager
from labeller.importing.staged import (
    CONTENT,
    DESCRIBING,
    HIDDEN,
    IDENTITY,
    MODELS,
    NEWS,
    NOTHING_HIDDEN,
    SAID,
    STAGED,
    TYPED,
    Sieve,
    StagedEntry,
    StagedPart,
    staged,
)
from labeller.models import Content, Item, Project, Source, StagedItem
from labeller.models.projects import Dimension
from labeller.scale import AB, BA, reorder

BATCH_ROWS = 900
BATCH_CHARACTERS = 4_000_000
_DRAWN, _EXPERIMENT = HIDDEN.index("drawn"), HIDDEN.index("experiment")


class Stager:
    """`project` is unsaved when the import is to make it."""

    def __init__(self, lease: Lease, project: Project, reader: Reader, experiment: str = "") -> None:
        self.lease, self.project, self.reader = lease, project, reader
        self._rows_read: Iterable[CandidateItem] = ExperimentRows(experiment, project, reader) if experiment else reader
        self.scale = reader.layout.scale
        self.tally = ImportTally()
        self.people = ImportedPeople(project)
        self._has_items = bool(project.pk) and project.items.exists()
        self._matcher = Matcher(project, self.tally)
        self._spool = reader.attacher.finder.spool
        if self._has_items:
            reader.reads_former = True
            self._spool.project_ids.append(project.pk)
        self._random = Random()
        self._sieve = Sieve()
        self.began = timezone.now()
        self.tags: dict[str, list[list[str]]] = {}
        # The experiments that it adds answers to, in the file's order, each with the samples that an export carries.
        self.experiments: dict[str, dict[str, Places]] = {}
        self.repeats: set[int] = set()
        self.verdicts = VerdictStager(lease)
        self.marking = StagedMarking()

    def run(self) -> None:
        rows, pace = 0, Pace(BATCH_ROWS)
        for batch in _short_batches(self._rows_read, pace):
            entries = self._entries(batch)
            rows += len(batch)
            with pace.turn():
                self._write(entries, rows)
                self.verdicts.add(batch)
        self.reader.problems.check()
        if self.reader.per_label - (self.reader.layout.per_label or set()):
            self._strip(self.reader.per_label)
        self._count()

    def _entries(self, batch: list[CandidateItem]) -> list[StagedEntry]:
        if self._has_items:
            self._matcher.match(batch)
        keys = {row.key for row in batch}
        entries = self._staged_already(self._sieve.met_before(keys))
        if self._has_items:
            entries |= self._in_project(keys - set(entries), batch)
        self._count_criteria(list(entries.values()))
        for row in batch:
            entry = entries.get(key := row.key)
            if entry is None and row.digest in self._matcher.redacted:
                self._fault(row, "id", "its text was redacted from this project. Remove the row.")
                continue
            elif entry is None and (row.digest or row.redacted):
                entry = entries[key] = self._new(key, row)
            elif entry is None:
                self._fault(row, "id", f"it has no text, and no item has the id {quoted(key)}. Import the item first.")
                continue
            elif not self._same_text(entry, row) or self._other_gold(entry, row) or not self._fits(entry, row):
                continue
            elif entry.new and self.reader.layout.per_label is not None:
                self._compare(entry, row)
            for place, answers in row.answers.items():
                self._merge(entry, row, place, answers)
                if answers.history.tags:
                    self.tags[key] = answers.history.tags
        return list(entries.values())

    def _count_criteria(self, entries: list[StagedEntry]) -> None:
        if entries and ("checklist" in self.reader.roles or any(part.scale.checklist for part in self.reader.parts)):
            contents = Content.objects.filter(among(entry.content_id for entry in entries))
            checklists = dict(contents.values_list("pk", "checklist"))
            for entry in entries:
                entry.criteria_count = len(checklists.get(entry.content_id) or ())

    def _fits(self, entry: StagedEntry, row: CandidateItem) -> bool:
        """A row with text was held against its own checklist when it was read. A redacted item has none left."""
        if row.digest or entry.redacted or entry.digest in self._matcher.redacted:
            return True
        parts = self.reader.parts
        return all(parts[place].fits(row.number, row.answers[place], entry.criteria_count) for place in row.answers)

    def _staged_already(self, keys: list[str]) -> dict[str, StagedEntry]:
        entries: dict[str, StagedEntry] = {}
        rows = staged(self.lease.pk).filter(key__in=keys).values_list("pk", "part", "labels", *IDENTITY, *SAID, *HIDDEN)
        for pk, place, labels, *row in rows:
            identity = row[: len(IDENTITY)]
            part_fields = row[len(IDENTITY) : -len(HIDDEN)]
            (*hidden, meta) = row[-len(HIDDEN) :]
            entry = entries.setdefault(identity[0], StagedEntry(*identity))
            entry.staged_ids += (pk,)
            part = entry.parts[place] = StagedPart(*part_fields)
            for vote in labels:
                part.votes.setdefault(vote[0], []).append(Vote(*vote))
            if not place:
                entry.hidden = (*(storable(v) if isinstance(v, str) else v for v in hidden), bulk.json_text(meta))
        return entries

    def _in_project(self, keys: set[str], batch: list[CandidateItem]) -> dict[str, StagedEntry]:
        identity = ("key", "experiment__name", "pk", "content", "digest", "redacted")
        stored_items = self.project.items.filter(key__in=keys).values_list(
            *identity, "content__answer_a", "content__answer_b", *DESCRIBING, "meta"
        )
        rows = {row.key: row for row in batch}
        entries = {}
        for key, experiment, item_id, content_id, digest, redacted, first, second, *described, meta in stored_items:
            row = rows[key]
            if row.choice.experiment and row.choice.experiment != experiment:
                raise InvalidInput(f"Another item has the id {quoted(key)}. Give the experiment another name.")
            order = row.order
            if not redacted:
                order = order_of(first, second) if self.scale.is_pair else AB
            entries[key] = StagedEntry(key, item_id, content_id, False, 0, digest, order, 0)
            stored = dict(zip(DESCRIBING, described, strict=True))
            if not redacted and (row.model_a or row.model_b):
                stored |= self._add_models(entries[key], row, stored)
            if row.digest and row.order == order and not redacted:
                in_file = {
                    name: getattr(row, name) for name in DESCRIBING if name != "group" or name in self.reader.roles
                }
                self.tally.described += bool(
                    differing(meta, row.meta, whole=False) or differing(stored, in_file, whole=False)
                )
        self.tally.unchanged += len(entries)
        return entries

    def _add_models(self, entry: StagedEntry, row: CandidateItem, stored: dict[str, str]) -> dict[str, str]:
        """Stage the names of models that the project's item lacks, and give them."""
        names = [row.model_a, row.model_b]
        if row.digest and row.order != entry.order:
            names.reverse()
        added = {side: name for side, name in zip(MODELS, names, strict=True) if name and not stored[side]}
        if added:
            hidden = dict(zip(HIDDEN, NOTHING_HIDDEN, strict=True)) | {side: storable(added[side]) for side in added}
            entry.hidden = tuple(hidden.values())
            self.tally.modelled += 1
        return added

    def _new(self, key: str, row: CandidateItem) -> StagedEntry:
        self.tally.add(row, self.scale)
        choice = row.choice
        if choice.experiment:
            samples = self.experiments.setdefault(choice.experiment, {})
            for other_name, *place in choice.samples:
                samples.setdefault(other_name, {})[choice.question_key] = place
        defect = "" if self.reader.roles.get("defect") in self.reader.per_label else row.defect
        hidden = (
            *(
                len(row.text.answer_a),
                len(row.text.answer_b),
                choice.stratum,
                choice.drawn,
                choice.picked,
                choice.cohort,
                choice.audience or None,
                storable(choice.experiment),
                storable(choice.question_key),
            ),
            row.split,
            *(storable(row.group), storable(row.model_a), storable(row.model_b), storable(defect)),
            bulk.json_text(row.meta) if row.meta and row.digest else "{}",
        )
        position = self._random.getrandbits(48) if choice.position is None else choice.position
        if row.overlap_draw is not None:
            position += row.overlap_draw - position % 1000
        entry = StagedEntry(key, 0, 0, True, row.number, row.digest, row.order, position, hidden=hidden, text=row)
        entry.criteria_count = len(row.text.checklist or ())
        if not row.digest:
            entry.digest, entry.redacted = row.redacted, True
        return entry

    def _compare(self, entry: StagedEntry, row: CandidateItem) -> None:
        """A column that differs between an item's rows is about their labels, however late in the file that shows."""
        reader, (*_, defect, meta) = self.reader, entry.hidden
        if meta != (bulk.json_text(row.meta) if row.meta else "{}"):
            later = json.loads(bulk.json_text(row.meta))
            for name in differing(json.loads(str(meta)), later, whole=bool(row.digest)):
                reader.per_label.add(HIDDEN_MARK + name if HIDDEN_MARK + name in reader.seen else name)
        if storable(row.defect) != defect and (row.defect or row.digest):
            reader.per_label.add(reader.roles["defect"])

    def _strip(self, columns: set[str]) -> None:
        """Take columns that turned out to be about labels off the items that were staged with them."""
        names = {column.removeprefix(HIDDEN_MARK) for column in columns}
        keeps_defect = self.reader.roles.get("defect") not in columns
        for batch in batches(list(staged(self.lease.pk).filter(part=0).values_list("pk", flat=True)), BATCH_ROWS):
            rows = [
                (
                    bulk.json_text({name: meta[name] for name in meta if name not in names}),
                    storable(defect) if keeps_defect else "",
                    pk,
                )
                for pk, meta, defect in StagedItem.objects.filter(pk__in=batch).values_list("pk", "meta", "defect")
            ]
            with self.lease.holding():
                bulk.update(StagedItem, ("meta", "defect"), rows)

    def _same_text(self, entry: StagedEntry, row: CandidateItem) -> bool:
        if row.digest and (row.digest != entry.digest or (row.id and row.order != entry.order)):
            where = f"in row {entry.number}" if entry.new else "in the project"
            difference = "its answers the other way round" if row.digest == entry.digest else "other text"
            advice = "Give this row an id of its own."
            if entry.new:
                advice = with_map("Give this row an id of its own, or import the rows without their ids.", {"id": ""})
            self._fault(row, "id", Hinted(f"the id {quoted(row.key)} has {difference} {where}. ", advice))
            return False
        if entry.new and row.model_a:
            *_, model_a, model_b, _, _ = entry.hidden
            self.tally.other_model += {storable(row.model_a), storable(row.model_b)} != {model_a, model_b}
        if entry.number and "dimension" not in self.reader.roles and not self.reader.layout.sample.shape.row_a_span:
            self.tally.doubled += not any(answers.votes for answers in row.answers.values())
        entry.number = entry.number or row.number
        return True

    def _other_gold(self, entry: StagedEntry, row: CandidateItem) -> bool:
        order = BA if row.digest and row.order != entry.order else AB
        for place, answers in row.answers.items():
            part = entry.parts.get(place)
            if part and part.gold_source and answers.gold_source and part.gold != reorder(answers.gold, order):
                conflict = f"row {entry.number} gives the same item other gold. Keep one of the two."
                self.reader.problems.add(row.number, self.reader.parts[place].column("gold"), conflict)
                return True
        return False

    def _merge(self, entry: StagedEntry, row: CandidateItem, place: int, answers: RowAnswers) -> None:
        order = BA if row.digest and row.order != entry.order else AB
        part = entry.parts.get(place) or entry.parts.setdefault(place, StagedPart())
        history = answers.history
        earlier: dict[str, list[Vote]] = {}
        for vote in history.earlier_labels:
            earlier.setdefault(vote.annotator, []).append(vote)
        for vote in answers.votes:
            name = self.people.name(vote.annotator)
            erased = entry.redacted or entry.digest in self._matcher.redacted
            note = "" if erased else vote.note
            votes = [
                Vote(name, reorder(earlier_vote.value, order), "", earlier_vote.blind, earlier_vote.round)
                for earlier_vote in earlier.get(vote.annotator, ())
            ]
            marks = as_stored(as_shown(vote.marks, AB), order) if vote.marks and not erased else None
            correction = None if erased else vote.correction
            votes.append(Vote(name, reorder(vote.value, order), note, vote.blind, vote.round, marks, correction))
            self.marking.meet(place, marks)
            if self.reader.layout.sample.shape.row_a_span and name in part.votes:
                votes = [with_further_span(part.votes[name][-1], votes[-1])]
            else:
                self.tally.changed += part.votes.get(name, votes)[-1].value != votes[-1].value
            part.votes[name] = votes
            if vote.round:
                part.round = max(part.round, history.round, *(earlier_vote.round for earlier_vote in votes))
        if not (entry.redacted or entry.digest in self._matcher.redacted):
            self.marking.keep_settled(entry.key, place, history, order)
        part.chosen = history.chosen or part.chosen
        if history.original_gold:
            part.original_gold = reorder(history.original_gold, order)
        if answers.formed_gold is not None:
            part.formed_gold = reorder(answers.formed_gold, order)
        if answers.gold_source and not entry.redacted:
            gold = reorder(answers.gold, order)
            part.gold = gold
            part.gold_source = answers.gold_source
            part.upheld = history.upheld and bool(gold)

    def _fault(self, row: CandidateItem, role: str, message: str) -> None:
        self.reader.problems.add(row.number, self.reader.roles.get(role, ""), message)

    def _write(self, entries: list[StagedEntry], rows: int) -> None:
        fresh = [(entry, entry.text) for entry in entries if entry.text]
        with self.lease.holding(rows=rows, share_read=self.reader.layout.sample.table.done):
            if fresh:
                ids = zip(bulk.reserve_ids(Content, len(fresh)), bulk.reserve_ids(Item, len(fresh)), strict=True)
                for (entry, _), pair in zip(fresh, ids, strict=True):
                    entry.content_id, entry.item_id = pair
                bulk.insert(
                    Content, (*CONTENT, *TYPED), [_content(new_entry.content_id, row.text) for new_entry, row in fresh]
                )
                held = {entry.content_id: row.text.attachments for entry, row in fresh if row.text.attachments}
                keep(held, self._spool)
            if again := [pk for entry in entries for pk in entry.staged_ids]:
                StagedItem.objects.filter(among(again)).delete()
            bulk.insert(StagedItem, STAGED, [row for entry in entries for row in self._rows(entry)])

    def _rows(self, entry: StagedEntry) -> Iterator[tuple[object, ...]]:
        identity = (
            *(self.lease.pk, storable(entry.key), entry.item_id, entry.content_id, entry.new, entry.number),
            *(entry.digest, entry.order, entry.position, entry.redacted, self._pattern(entry)),
        )
        for place, part in entry.parts.items():
            labels = bulk.json_text([vote for votes in part.votes.values() for vote in votes]) if part.votes else "[]"
            gold_fields = (part.gold, part.gold_source, part.original_gold, part.upheld, part.round, part.chosen)
            yield (
                *identity,
                place,
                *gold_fields,
                part.formed_gold,
                labels,
                *(NOTHING_HIDDEN if place else entry.hidden),
            )

    def _pattern(self, entry: StagedEntry) -> str:
        """All that settling looks at in a new item, so that one of a kind can be settled and the rest can follow it."""
        facts = [
            (
                *(place, part.gold, part.gold_source, part.original_gold, part.upheld, part.round, part.chosen),
                sorted((name, [(vote.round, vote.value) for vote in votes]) for name, votes in part.votes.items()),
            )
            for place, part in entry.parts.items()
            if part.votes or part.gold_source or part.original_gold
        ]
        drawn, of_experiment = bool(entry.hidden[_DRAWN]), bool(entry.hidden[_EXPERIMENT])
        if not (facts or entry.redacted or of_experiment or entry.criteria_count):
            return ""
        wanted = labels_wanted(self.project, entry.position)
        shared = (entry.redacted, drawn, of_experiment, wanted, rounds_up(entry.key), bool(entry.criteria_count))
        return hashlib.sha256(repr((shared, sorted(facts))).encode()).hexdigest()[:32]

    def _count(self) -> None:
        """Drop what the project has already, and count what is left."""
        tally, rows = self.tally, staged(self.lease.pk)
        for place, part in enumerate(self.reader.layout.parts if tally.unchanged else ()):
            dimension = self.project.dimension_with(part.dimension_id) if part.dimension_id else None
            for batch in batches(list(rows.filter(new=False, part=place).values_list("pk", flat=True)), BATCH_ROWS):
                staged_rows = StagedItem.objects.filter(pk__in=batch)
                self._keep_news(dimension, list(staged_rows.only("item_id", "labels", "formed_gold", *NEWS, *MODELS)))
        tally.rewritten = rows.filter(formed_gold__isnull=False, gold_source=Source.IMPORTED).count()
        tally.excluded = self.reader.gold_left
        if len(self.reader.parts) == 1:
            tally.gold.update(dict(rows.exclude(gold="").values_list("gold").annotate(Count("pk"))))
            tally.with_gold = tally.gold.total()
        else:
            tally.with_gold = rows.exclude(gold="").values("key").distinct().count()
        if self.people.met:
            tally.labels = rows.aggregate(labels=bulk.total_length("labels"))["labels"] or 0
        # Two versions of an app often give the same answer, which is no slip.
        new = rows.filter(new=True, part=0, experiment="")
        regular = new.count() if self.experiments else tally.added
        if self._has_items:
            # Adding 0 keeps SQLite off the project's index, by which it would read every item for each row.
            project_items = Item.objects.regular().alias(of=F("project") + 0).filter(of=self.project.pk)
            new = new.exclude(Exists(project_items.filter(digest=OuterRef("digest"))))
        tally.repeats = regular - new.aggregate(texts=Count("digest", distinct=True))["texts"]

    def _keep_news(self, dimension: Dimension | None, rows: list[StagedItem]) -> None:
        self.repeats |= repeated_imports(dimension, rows)
        if dimension:
            keep_news(dimension, rows, self.tally)
        spent = {row.pk for row in rows if not (row.labels or row.gold_source or row.model_a or row.model_b)}
        news = [
            (bulk.json_text(row.labels), *(getattr(row, name) for name in NEWS), row.pk)
            for row in rows
            if row.pk not in spent
        ]
        with self.lease.holding():
            StagedItem.objects.filter(pk__in=spent).delete()
            bulk.update(StagedItem, ("labels", *NEWS), news)


def _content(content_id: int, text: RowText) -> tuple[object, ...]:
    """The columns of CONTENT and TYPED."""
    flat = (text.question, text.context, text.answer_a, text.answer_b)
    typed = (text.turns, text.turns_a, text.turns_b, text.passages, text.shown, text.attachments, text.checklist)
    return (
        content_id,
        *map(storable, flat),
        storable(text.preview) or None,
        *[bulk.json_text(turns) if turns else None for turns in typed],
    )


def _size(row: CandidateItem) -> int:
    text = row.text
    size = sum(map(len, text.texts)) + sum(map(len, map(str, row.meta.values())))
    for criterion in text.checklist or ():
        size += len(criterion["text"])
    for facts in text.attachments or ():
        size += facts["size"]
    return size


def _short_batches(rows: Iterable[CandidateItem], pace: Pace) -> Iterator[list[CandidateItem]]:
    batch: list[CandidateItem] = []
    characters = 0
    for row in rows:
        batch.append(row)
        characters += _size(row)
        if len(batch) >= pace.rows or characters > BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def clear(import_id: int, *, published: bool = False, below: int | None = None) -> None:
    """Remove what an import staged, up to a staged row's id, and any text of it that no item came to use."""
    rows = staged(import_id) if below is None else staged(import_id).filter(pk__lte=below)
    pace = Pace(5000)
    while bounds := list(rows.order_by("key").values_list("key", flat=True)[: pace.rows]):
        with pace.turn(), transaction.atomic():
            batch = rows.filter(key__lte=bounds[-1])
            if not published:
                unused = Content.objects.filter(pk__in=batch.values("content_id"), item=None)
                delete_contents(unused)
            batch.delete()
