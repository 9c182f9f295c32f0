"""Items with their gold and labels, in the rows that an import reads."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from django.db.models import Exists, OuterRef, Subquery

from labeller.exporting.labels import labels_so_far
from labeller.exporting.sheet import Sheet, columns_of, hidden_fields, read_items, text_fields, texts
from labeller.files.table import Row
from labeller.files.writing import Holds
from labeller.importing.mapping.carried import CARRIED, ITEM_COLUMN, PROJECT_COLUMN, Declared, History, Vote
from labeller.importing.mapping.columns import ANNOTATOR_MARKS
from labeller.models import Item, Project, Ruling


def item_sheet(project: Project, original_gold: Mapping[int, str]) -> Sheet:
    """`original_gold` is what items had before judges prompted a change, by item."""
    fields = {"id": "key", **text_fields(project), "gold": "gold", "gold_source": "gold_source"}
    fields |= hidden_fields(project)
    annotations = labels_so_far().annotations()
    theirs = annotations.filter(annotator=OuterRef("pk"))
    everyone = project.annotators.annotate(noted=Exists(theirs.exclude(note=""))).filter(Exists(theirs))
    people = {person.pk: person for person in everyone.order_by("pk")}
    personal = [f"label:{person.name}" for person in people.values()]
    personal += [f"note:{person.name}" for person in people.values() if person.noted]
    marked = {role: {p.name for p in people.values() if vars(p)[mark]} for role, mark in ANNOTATOR_MARKS.items()}
    marked = {role: names for role, names in marked.items() if names}
    columns = columns_of(fields) | texts(*personal) | dict.fromkeys(["not_blind", *marked, *CARRIED], Holds.JSON)
    declared = Declared.of(project).cell()

    def rows(item_ids: list[int]) -> list[Row]:
        votes: dict[int, list[Vote]] = defaultdict(list)
        labels = annotations.filter(item__in=item_ids).order_by("pk")
        given = labels.values_list("item", "annotator", "value", "note", "blind", "round__number")
        for item_id, who, value, note, blind, number in given:
            votes[item_id].append(Vote(people[who].name, value, note, blind, number))
        histories = _histories(project, item_ids, original_gold)
        written = []
        for item_id, row, hidden in read_items(item_ids, fields, columns):
            newest = {vote.annotator: vote for vote in votes[item_id]}
            row |= dict.fromkeys(personal, "")
            row |= {f"label:{name}": vote.value for name, vote in newest.items()}
            row |= {f"note:{name}": vote.note for name, vote in newest.items() if vote.note}
            row["not_blind"] = sorted(name for name, vote in newest.items() if not vote.blind)
            row |= {role: sorted(names & newest.keys()) for role, names in marked.items()}
            row |= {PROJECT_COLUMN: declared, ITEM_COLUMN: _with_labels(histories[item_id], votes[item_id]).cell()}
            written.append(row | hidden)
        return written

    return Sheet("items", project.items.all(), columns, rows, hidden=True)


def _histories(project: Project, item_ids: list[int], original_gold: Mapping[int, str]) -> dict[int, History]:
    last_ruling = Ruling.objects.filter(case__item=OuterRef("pk")).order_by("-pk").values("outcome")[:1]
    found = Item.objects.filter(pk__in=item_ids).values_list(
        "pk", "round__number", "position", "upheld", Subquery(last_ruling), "redacted", "digest"
    )
    return {
        pk: History(
            round=number or 0,
            overlap_draw=position % 1000 if 0 < project.overlap_share < 1 else None,
            original_gold=original_gold.get(pk, ""),
            upheld=ruling == Ruling.Outcome.STANDS if ruling else upheld,
            redacted=digest if redacted else "",
        )
        for pk, number, position, upheld, ruling, redacted, digest in found
    }


def _with_labels(history: History, votes: list[Vote]) -> History:
    """Gold follows a person's last label of a round, and agreement their last blind one. No other label matters."""
    places = list(enumerate(votes))
    newest = {vote.annotator: place for place, vote in places}
    last = {(vote.annotator, vote.round): place for place, vote in places}
    last_blind = {(vote.annotator, vote.round): place for place, vote in places if vote.blind}
    earlier = [votes[place] for place in {*last.values(), *last_blind.values()} - set(newest.values())]
    return replace(
        history,
        round=history.round if votes and history.round > 1 else 0,
        label_rounds={name: votes[at].round for name, at in newest.items() if votes[at].round != history.round},
        earlier_labels=sorted(earlier, key=lambda vote: (vote.round, vote.annotator, not vote.blind)),
    )
