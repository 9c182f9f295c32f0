"""A project's findings as one HTML file, for someone with no account.

It is made of figures and names alone: never give it an item's text or id, a reply, an endpoint or a link.
"""

from dataclasses import dataclass, replace
from datetime import UTC

from django.conf import settings
from django.db.models import Count, Q
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.safestring import mark_safe

from judging.report.build import Report, build_report
from judging.report.cards.judge import byline, ceiling_card, errors_card, gate_card, headline_figures
from judging.report.cards.people import corrections_card, people_card
from judging.report.compare import Comparison, compare_judges, comparison_cards
from judging.report.layout import FIGURE_HEADINGS, Card, CardTable, Cell, Headline, count_cell, figure_row, unlinked
from judging.results.evaluations import newest_evaluations
from labeller import gold
from labeller.agreement.report import AgreementReport, agreement_report
from labeller.gold.versions import find_version, version_title
from labeller.models import Project, Source
from labeller.projects.rubrics import current_rubric
from labeller.text.wording import counted

STYLESHEETS = ("adjudica.css", "summary.css")
SOURCES = {
    Source.UNANIMOUS: "Every annotator agreed",
    Source.MAJORITY: "Most annotators agreed",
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
class HtmlSummary:
    page: str
    comparison: Comparison | None

    def count_shown(self) -> None:
        if self.comparison:
            self.comparison.count_shown()


def html_summary(project: Project, *, gold_version: str | None = None, split: str | None = None) -> HtmlSummary:
    """Each judge's newest evaluation, if there is one. Call it outside any transaction."""
    version, people = find_version(project, gold_version), agreement_report(project, most_pairs=1)
    runs = list(newest_evaluations(project, split))
    comparison = compare_judges(project, runs=runs, gold_version=gold_version, split=split) if runs else None
    split = comparison.entries[0].scores.split if comparison else split
    made = f"{timezone.now().astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    parts = [
        counted(project.items.count(), "pair" if project.scale.is_pair else "item"),
        f"judges scored on split {split}" if split else "",
        version_title(project, version),
        f"rubric {current_rubric(project).version}",
        f"made {made}",
    ]
    ranking = comparison_cards(comparison, linked=False)[:2] if comparison else []
    context = {
        "name": project.name,
        "byline": " · ".join(filter(None, parts)),
        "style": mark_safe("\n".join(_stylesheet(name) for name in STYLESHEETS)),
        "people": people,
        "simulated": list(project.annotators.filter(simulated=True).order_by("pk").values_list("name", flat=True)),
        "comparison": comparison,
        "ranking": ranking,
        "grounds": [_annotators_card(project), _ceiling_card(people), _gold_card(project, version)],
        "chapters": [_chapter(build_report(entry.scores)) for entry in comparison.entries] if comparison else [],
    }
    return HtmlSummary(render_to_string("judging/report/html_summary.html", context), comparison)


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
    own = [replace(card, key=f"{card.key}-{report.scores.run.pk}") for card in cards]
    return Chapter(report, byline(report) + model, headline_figures(report, unlinked), own)


def _annotators_card(project: Project) -> Card:
    annotators = project.annotators.annotate(
        annotated=Count("labels__item", filter=Q(labels__case=None), distinct=True),
        reviewed=Count("labels__item", filter=Q(labels__case__isnull=False), distinct=True),
    )
    ruled = dict(project.annotators.values_list("pk").annotate(Count("rulings")))
    rows = []
    for one in annotators.order_by("-annotated", "pk"):
        if any(counts := (one.annotated, one.reviewed, ruled[one.pk])):
            marks = [mark for mark, holds in (("Simulated", one.simulated), ("Set aside", one.set_aside)) if holds]
            mark = Cell(", ".join(marks), tone="blue" if marks else "")
            rows.append([Cell(one.name), *(count_cell(count, "") for count in counts), mark])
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
    not_blind = f"{counted(people.not_blind, 'label')} not given blind are left out." if people.not_blind else ""
    notes = [*filter(None, [people.explanation, *people.warnings, not_blind])]
    tables = [CardTable(FIGURE_HEADINGS, rows)] if people.agreement.defined else []
    return Card("human-ceiling", "The ceiling", [people.sentence], tables, notes)


def _gold_card(project: Project, version: int) -> Card:
    counts = dict(gold.entries_at(project, version).order_by().values_list("source").annotate(Count("pk")))
    rows = [[Cell(title), count_cell(counts[source], "")] for source, title in SOURCES.items() if source in counts]
    if version == project.gold_version and (unresolved := gold.unresolved(project).count()):
        rows.append([Cell("No gold yet: annotators differ"), count_cell(unresolved, "")])
    title = version_title(project, version)
    lead = ["Gold is the label taken to be right for each item." if rows else "There is no gold yet."]
    return Card("gold", title[0].upper() + title[1:], lead, [CardTable(("Source", "Items"), rows)] if rows else [])
