"""A project's findings as one HTML file, for someone with no account.

It is made of figures and names alone: never give it an item's text or id, a reply, an endpoint or a link.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC

from django.conf import settings
from django.db.models import Count
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.safestring import mark_safe

from judging.report.build import Report, build_report
from judging.report.cards.judge import byline, ceiling_card, errors_card, gate_card, headline_figures
from judging.report.cards.people import corrections_card, people_card
from judging.report.compare import Comparison, compare_judges, comparison_cards
from judging.report.dimensions import DimensionRow, dimensions_card
from judging.report.layout import FIGURE_HEADINGS, Card, CardTable, Cell, Headline, count_cell, figure_row, unlinked
from judging.results.evaluations import newest_evaluations
from labeller import gold
from labeller.agreement.report import AgreementReport, agreement_report
from labeller.gold.versions import check_shared_version, find_version, version_title
from labeller.models import Label, Ruling, Source
from labeller.models.projects import Dimension
from labeller.projects.rubrics import current_rubric
from labeller.text.wording import counted

STYLESHEETS = ("adjudica.css", "summary.css")
SOURCES = {
    Source.UNANIMOUS: "Every annotator agreed",
    Source.MAJORITY: "Most annotators agreed",
    Source.MEDIAN: "The median of the annotators' labels",
    Source.SINGLE: "One annotator's label",
    Source.IMPORTED: "Imported with the items",
    Source.ADJUDICATED: "Settled by an adjudicator",
    Source.CORRECTED: "Corrected by an adjudicator",
    Source.EXCLUDED: "No gold: excluded by an adjudicator",
}


@dataclass(frozen=True)
class Chapter:
    """One judge's part, named as the report's templates expect."""

    report: Report
    byline: str
    figures: list[Headline]
    cards: list[Card]


@dataclass(frozen=True)
class Section:
    """One dimension's part. It has a `title` where there are several."""

    title: str
    byline: str
    people: AgreementReport
    comparison: Comparison | None
    ranking: list[Card]
    grounds: list[Card]
    chapters: list[Chapter]


@dataclass(frozen=True)
class HtmlSummary:
    page: str
    sections: list[Section]

    def count_shown(self) -> None:
        for section in self.sections:
            if section.comparison:
                section.comparison.count_shown()


def html_summary(
    dimensions: Sequence[Dimension], *, gold_version: str | None = None, split: str | None = None
) -> HtmlSummary:
    """Each judge's newest evaluation on each dimension, if there is one. Call it outside any transaction."""
    check_shared_version(dimensions, gold_version)
    project = dimensions[0].project
    sections = [_section(dimension, gold_version, split) for dimension in dimensions]
    context = {
        "name": project.name,
        "style": mark_safe("\n".join(_stylesheet(name) for name in STYLESHEETS)),
        "simulated": list(project.annotators.filter(simulated=True).order_by("pk").values_list("name", flat=True)),
        "tables": _tables(dimensions, sections) if len(dimensions) > 1 else [],
        "sections": sections,
    }
    return HtmlSummary(render_to_string("judging/report/html_summary.html", context), sections)


def _section(dimension: Dimension, gold_version: str | None, split: str | None) -> Section:
    version, people = find_version(dimension, gold_version), agreement_report(dimension, most_pairs=1)
    project, runs = dimension.project, list(newest_evaluations(dimension, split))
    comparison = compare_judges(dimension, runs=runs, gold_version=gold_version, split=split) if runs else None
    split = comparison.entries[0].scores.split if comparison else split
    parts = [
        counted(project.items.regular().count(), "pair" if project.is_pair else "item"),
        f"judges scored on split {split}" if split else "",
        version_title(dimension, version),
        f"rubric {current_rubric(dimension).version}",
        f"made {timezone.now().astimezone(UTC):%Y-%m-%d %H:%M} UTC",
    ]

    # Several sections share a page, so each has a heading, and its cards have keys that no other section's have.
    title, key_suffix = (dimension.title, f"-on-{dimension.pk}") if project.has_dimensions else ("", "")

    def keyed(cards: Sequence[Card]) -> list[Card]:
        return [replace(card, key=card.key + key_suffix) for card in cards]

    chapters = [_chapter(build_report(entry.scores)) for entry in comparison.entries] if comparison else []
    return Section(
        title=title,
        byline=" · ".join(filter(None, parts)),
        people=people,
        comparison=comparison,
        ranking=keyed(comparison_cards(comparison, linked=False)[:2] if comparison else []),
        grounds=keyed([_annotators_card(dimension), _ceiling_card(people), _gold_card(dimension, version)]),
        chapters=[replace(chapter, cards=keyed(chapter.cards)) for chapter in chapters],
    )


def _tables(dimensions: Sequence[Dimension], sections: list[Section]) -> list[Card]:
    """A table for each judge, with a row for each dimension."""
    rows: dict[str, dict[Dimension, DimensionRow]] = defaultdict(dict)
    for dimension, section in zip(dimensions, sections, strict=True):
        if section.comparison:
            for entry in section.comparison.entries:
                rows[entry.scores.title][dimension] = DimensionRow(dimension, entry.scores, entry.gate)
    return [
        replace(
            dimensions_card([judge_rows.get(dimension) or DimensionRow(dimension) for dimension in dimensions], judge),
            key=f"dimensions-{place}",
            title=judge or "By dimension",
        )
        for place, (judge, judge_rows) in enumerate((rows or {"": {}}).items())
    ]


def _stylesheet(name: str) -> str:
    return str((settings.STATICFILES_DIRS[0] / name).read_text(encoding="utf-8"))


def _chapter(report: Report) -> Chapter:
    untouched = ["No gold has been corrected because a judge disagreed, and this run has not been audited."]
    cards = [
        ceiling_card(report, unlinked),
        gate_card(report.gate),
        people_card(report, unlinked),
        errors_card(report, unlinked),
        corrections_card(report, unlinked) or Card("corrections", "Before and after review", untouched),
    ]
    model = f" · model {report.record.model}" if report.record.model else ""
    keyed = [replace(card, key=f"{card.key}-{report.scores.run.pk}") for card in cards]
    return Chapter(report, byline(report) + model, headline_figures(report, unlinked), keyed)


def _annotators_card(dimension: Dimension) -> Card:
    labels = Label.objects.filter(annotator__project=dimension.project_id, dimension=dimension)
    by_purpose = labels.values_list("annotator", "purpose").annotate(Count("item", distinct=True))
    labelled = Counter({(annotator_id, purpose): items for annotator_id, purpose, items in by_purpose})
    ruled = Counter(Ruling.objects.filter(case__dimension=dimension).values_list("by", flat=True))
    purposes = (Label.Purpose.ANNOTATION, Label.Purpose.REVIEW)
    work = {
        annotator: (*(labelled[annotator.pk, purpose] for purpose in purposes), ruled[annotator.pk])
        for annotator in dimension.project.annotators.order_by("pk")
    }
    rows = []
    for annotator, counts in sorted(work.items(), key=lambda entry: -entry[1][0]):
        if any(counts):
            marks = [
                mark
                for mark, holds in (("Simulated", annotator.simulated), ("Set aside", annotator.set_aside))
                if holds
            ]
            mark = Cell(", ".join(marks), tone="blue" if marks else "")
            rows.append([Cell(annotator.name), *(count_cell(count, "") for count in counts), mark])
    if not rows:
        return Card("annotators", "Who labelled", ["Nobody has labelled here. Any gold was imported with the items."])
    table = CardTable(("Name", "Items labelled", "Items reviewed", "Rulings", ""), rows)
    return Card("annotators", "Who labelled", tables=[table])


def _ceiling_card(people: AgreementReport) -> Card:
    rows = [
        figure_row("Ceiling (kappa), on the whole project", people.ceiling, "decimal", "item"),
        figure_row("Same label", people.agreement, "percent", "item"),
        figure_row("Krippendorff's alpha", people.alpha, "decimal", "item"),
    ]
    if people.ceiling_with_set_aside:
        rows.insert(1, figure_row("Ceiling with those set aside", people.ceiling_with_set_aside, "decimal", "item"))
    not_blind = f"{counted(people.not_blind, 'label')} not given blind are left out." if people.not_blind else ""
    notes = [*filter(None, [people.explanation, *people.warnings, not_blind])]
    tables = [CardTable(FIGURE_HEADINGS, rows)] if people.agreement.defined else []
    return Card("human-ceiling", "The ceiling", [people.sentence], tables, notes)


def _gold_card(dimension: Dimension, version: int) -> Card:
    counts = dict(gold.entries_at(dimension, version).order_by().values_list("source").annotate(Count("pk")))
    rows = [[Cell(title), count_cell(counts[source], "")] for source, title in SOURCES.items() if source in counts]
    if version == dimension.gold_version and (unresolved := len(gold.unresolved_splits(dimension))):
        rows.append([Cell("No gold yet: annotators differ"), count_cell(unresolved, "")])
    title = version_title(dimension, version)
    lead = ["Gold is the label taken to be right for each item." if rows else "There is no gold yet."]
    return Card("gold", title[0].upper() + title[1:], lead, [CardTable(("Source", "Items"), rows)] if rows else [])
