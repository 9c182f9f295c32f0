"""A report as cards, in reading order. Each function gives one card, or None where it has nothing to say."""

from collections.abc import Callable
from datetime import UTC

from judging.costs import dollars
from judging.gate.result import Check, Gate, Verdict
from judging.models import Run
from judging.models.kinds import kind_named
from judging.report.build import Report, SliceScore
from judging.report.cards.bias import length_card, position_card, preference_card
from judging.report.cards.fails import criteria_card, detection_card
from judging.report.cards.members import members_card
from judging.report.cards.people import corrections_card, people_card
from judging.report.chart import interval_chart
from judging.report.kinds import kinds_card
from judging.report.layout import (
    FIGURE_HEADINGS,
    Card,
    CardTable,
    Cell,
    Headline,
    Link,
    Query,
    count_cell,
    figure_cells,
    figure_row,
    in_kappa,
    unlinked,
)
from judging.report.marks import quotes_card
from judging.report.numbers import numbers_card
from judging.report.record import RunFacts
from judging.results.scores import AUDITED, CURRENT, ORIGINAL, Scores
from labeller.hints import joined
from labeller.scale import FAIL, FAILED, INCONSISTENT, INVALID
from labeller.text.matrix import matrix
from labeller.text.wording import counted, decimal, duration, interval, percent
from metrics import codes
from metrics.figure import Figure

WEAKEST = 5
# Above this agreement and below this kappa, the two seem to contradict each other.
HIGH_AGREEMENT, LOW_KAPPA = 0.8, 0.4

PLAIN_KAPPA_MEANING = "How well it matches the agreed labels: 0 is guessing, 1 is perfect."
KAPPA_MEANINGS = {
    ORIGINAL: "How well it matches the labels as they were before judges prompted corrections.",
    CURRENT: "How well it matches the agreed labels, with the corrections that judges prompted.",
    AUDITED: "How well it matches a reviewer's blind labels: 0 is guessing, 1 is perfect.",
}
CEILING_MEANING = "How well your annotators match each other, on the same scale."
GAP_MEANING = "Its kappa with single people, not with gold, less theirs with each other."
FLIP_MEANING = "How often its verdict changes when the answers swap places."
RECALL_MEANING = "How many of the failing answers it catches."
CRITERIA_MEANING = "On how many of the criteria it gives the agreed answer, luck included."
AGREEMENT_MEANING = "How often it gives exactly the agreed label, luck included."


def opening_cards(report: Report, link: Link) -> list[Card]:
    """What follows the verdict and the four figures."""
    return [gate_card(report.gate), errors_card(report, link)]


def further_cards(report: Report, link: Link) -> list[Card]:
    """The cards that follow the opening ones, but for the slices."""
    return [card for make in CARDS if (card := make(report, link))]


def cards_of(report: Report, link: Link) -> list[Card]:
    slices = slices_card(report.scores, report.slices, link)
    return [*opening_cards(report, link), *further_cards(report, link), *filter(None, [slices])]


def figures_card(report: Report) -> Card:
    """The four figures, for where they cannot be drawn large."""
    figures = headline_figures(report, unlinked)
    rows = [
        [Cell(figure.title), *figure_cells(figure.figure, figure.style), Cell(figure.note * figure.figure.defined)]
        for figure in figures
    ]
    return Card("figures", "Figures", tables=[CardTable((*FIGURE_HEADINGS[:3], ""), rows)])


def byline(report: Report) -> str:
    """Such as "200 pairs in both orders · gold version 4 · rubric 2 · $0.04 · 38 s"."""
    scores, record = report.scores, report.record
    items = counted(len(scores.outcomes), scores.unit)
    if scores.scale.is_pair and (alone := scores.outcomes.one_order).size:
        if alone.all():
            items += " in one order"
        elif not alone.any():
            items += " in both orders"
    parts = [
        f"Run {scores.run.pk}",
        items,
        scores.split_text,
        report.gold_title,
        f"rubric {record.rubric_version}",
        record.cost is not None and dollars(record.cost),
        record.seconds is not None and kind_named(record.kind).has_prompt and duration(record.seconds),
    ]
    return " · ".join(part for part in parts if part)


def headline_figures(report: Report, link: Link) -> list[Headline]:
    """Corrections that judges prompted flatter none of these, unless it is marked as not blind."""
    scores, main, gap = report.scores, report.scores.headline, report.scores.gap
    count = counted(main.figure.n, "review" if main.key == AUDITED else scores.unit)
    count += f", {scores.holdout_use.phrase}" if scores.holdout_use else ""
    people = counted(len(scores.people.annotators), "annotator") + (", simulated" if scores.people.simulated else "")
    title, explanation = main.title, KAPPA_MEANINGS[main.key]
    if main.key == CURRENT and not scores.corrections.shaped:
        title, explanation = "Kappa against gold", PLAIN_KAPPA_MEANING
    if scores.scale.ordinal:
        explanation += " It is weighted, so a near miss costs less than a far one."
    ceiling, compared = scores.people.ceiling.figure, link({"run": "", "compared": 1})
    return [
        Headline(title, main.figure, "decimal", count, link(in_kappa(main.key)), explanation=explanation),
        Headline("Human ceiling", ceiling, "decimal", people, compared, "gold", CEILING_MEANING),
        Headline("Gap to a person", gap.figure, "signed", gap.reading, explanation=GAP_MEANING),
        _last_headline(scores, link),
    ]


def _last_headline(scores: Scores, link: Link) -> Headline:
    original = scores.original
    gold, review = (", original gold", "original") if original is not scores else ("", "")
    if scores.corrections.swayed and not original.against.agreement.n:
        # Where an evaluator scored every trace before people did, the report would otherwise open on no figure at all.
        original, gold, review = scores, ", not blind", ""

    def headline(title: str, explanation: str, figure: Figure, query: Query, lead: str = "") -> Headline:
        url = link({**query, "review": review} if review else query)
        return Headline(
            title, figure, "percent", lead + counted(figure.n, original.unit) + gold, url, explanation=explanation
        )

    if original.scale.is_pair and original.position.flip_rate.defined:
        flipped = f"{int(original.outcomes.flipped.sum()):,} of "
        return headline("Flip rate", FLIP_MEANING, original.position.flip_rate, {"flipped": 1}, flipped)
    if original.detection and (recall := original.detection.recall).defined:
        return headline("FAILs caught", RECALL_MEANING, recall, {"truth": FAIL, "scored": 1})
    meaning = CRITERIA_MEANING if original.scale.checklist else AGREEMENT_MEANING
    return headline("Same as gold", meaning, original.against.agreement, {"scored": 1})


def ceiling_card(report: Report, link: Link) -> Card:
    scores, corrections, used = report.scores, report.scores.corrections, report.scores.headline.key
    current = "On corrected gold" if corrections.shaped else f"This judge, v{scores.run.version.number}"
    rows = [(current, scores.against.kappa, used == CURRENT)]
    if corrections.audited.defined:
        rows.append(("Audited", corrections.audited, used == AUDITED))
    if corrections.shaped:
        rows.append(("On original gold", corrections.original, used == ORIGINAL))
    rows.sort(key=lambda row: not row[2])
    if all(figure.defined for figure in report.by_order.values()):
        rows += [(f"Shown {order[0]} then {order[1]}", figure, False) for order, figure in report.by_order.items()]
    if report.earlier:
        rows.append((f"Previous, v{report.earlier.judge_version}", report.earlier.kappa, False))
    ceiling = scores.people.ceiling.figure
    note = "Kappa is agreement beyond chance: 0 is guessing and 1 is perfect. Each line is a 95% interval. " + (
        "The ceiling is how well your annotators agree with each other."
        if ceiling.defined
        else "There is no ceiling yet: it appears once two people have labelled the same items."
    )
    chart = interval_chart(rows, ceiling=ceiling, threshold=report.gate.checks[0].least)
    return Card("ceiling", "Beside the ceiling", chart=chart, notes=[note])


def gate_card(gate: Gate, title: str = "Gate") -> Card:
    def row(line: Check) -> list[Cell]:
        verdict = line.verdict(confident=gate.confident)
        tone = verdict.tone if verdict else "plain"
        spread = Cell(interval(line.figure, line.style) if line.figure.defined else "", quiet=True)
        result = Cell(line.result(confident=gate.confident), tone=tone)
        return [Cell(line.title), Cell(line.value), spread, Cell(line.threshold, quiet=True), result]

    close = " Too close to call means that the interval reaches both sides of the threshold."
    uses_the_term = gate.confident and any(line.close for line in gate.checks)
    notes = [gate.kappa_note + (close if uses_the_term else "")]
    table = CardTable(("Check", "Value", "95% interval", "Threshold", "Result"), [row(line) for line in gate.checks])
    opening = "It fails, and more stands in its way." if gate.verdict == Verdict.FAILED else "It cannot pass yet."
    lead = [joined(" ", [opening, *gate.reasons])] if gate.reasons else []
    return Card("gate", title, lead, [table], notes, part="judging/report/gate.html")


def errors_card(report: Report, link: Link) -> Card:
    scores, labels = report.scores, report.scores.scale.labels
    columns = [*labels, INCONSISTENT, INVALID]
    panel = scores.run.version.backend.has_members and not scores.run.version.backend.escalates
    panel &= not scores.scale.checklist
    possible = scores.scale.is_pair or panel or scores.counts.inconsistent
    column_indexes = [index for index, name in enumerate(columns) if name != INCONSISTENT or possible]
    drawn = matrix(
        [[row[index] for index in column_indexes] for row in scores.against.table],
        rows=labels,
        columns=[columns[index] for index in column_indexes],
        sides=("Gold", "Judge"),
        link=lambda gold, outcome: "" if scores.scale.checklist else link({"truth": gold, "outcome": outcome}),
    )
    counts: list[tuple[str, int, Query]] = [
        ("In the run", len(scores.outcomes), {}),
        ("Differ from gold", int(scores.outcomes.differs.sum()), {"differs": 1}),
        ("Left out: annotators differ, and there is no gold yet", scores.unresolved, {"unresolved": 1}),
        ("Left out: the call failed", scores.counts.failed, {"outcome": FAILED}),
        ("Left out: not judged yet", scores.pending, {"pending": 1}),
    ]
    rows = [[Cell(title), count_cell(count, link(query), scores.unit)] for title, count, query in counts if count]
    notes = ["Inconsistent means that the verdict changed with the order."] if scores.scale.is_pair else []
    notes = ["Inconsistent means that no label had a majority of the members."] if panel else notes
    if (scores.outcomes.ab == codes.INCONSISTENT).any() and not panel:
        notes = ["Inconsistent is what was recorded, as for an item on which a panel had no majority."]
    if scores.scale.checklist:
        notes = ["The table counts criteria. An item differs from gold if any of its criteria does."]
    tables = [CardTable((), rows)] if rows else []
    return Card("errors", "Which way it errs", (), tables, notes, matrix=drawn, part="judging/report/errors.html")


def agreement_card(report: Report, link: Link) -> Card:
    scores, against, scored = report.scores, report.scores.against, link({"scored": 1})
    parsed = link({"scored": "parsed"})
    title, same = "Kappa", "Same as gold"
    if scores.corrections.shaped:
        title, same = "Kappa on corrected gold", "Same as corrected gold"
    rows = [
        figure_row(title, against.kappa, "decimal", scores.unit, scored),
        figure_row(same, against.agreement, "percent", scores.unit, scored),
    ]
    if scores.counts.invalid:
        rows += [
            figure_row("Kappa, invalid replies left out", against.kappa_parsed, "decimal", scores.unit, parsed),
            figure_row("Same as gold, likewise", against.agreement_parsed, "percent", scores.unit, parsed),
        ]
    notes = []
    if scores.scale.ordinal:
        notes.append("On an ordered scale a near miss costs less than a far one, and no usable verdict is a guess.")
    if scores.scale.checklist:
        notes.append("Chance is reckoned within each kind of criterion, so giving each its usual answer earns nothing.")
    elif (against.agreement.value or 0) >= HIGH_AGREEMENT and (against.kappa.value or 0) < LOW_KAPPA:
        notes.append(
            f"It matches gold {percent(against.agreement.value)} of the time, yet that shows little: most items have "
            "one label, so always giving that label would match about as often. Add items with the rarer labels."
        )
    targets = [f"±{decimal(width / 2)} takes about {count:,} more" for width, count in report.more_labels.items()]
    if targets:
        notes.append(f"More {scores.unit}s with gold would narrow kappa's interval: {', and '.join(targets)}.")
    return Card("agreement", "Agreement with gold", tables=[CardTable(FIGURE_HEADINGS, rows)], notes=notes)


def slices_card(scores: Scores, slices: list[SliceScore], link: Link) -> Card | None:
    def row(slice_score: SliceScore) -> list[Cell]:
        title = Cell(f"{slice_score.dimension}: {slice_score.value}")
        count = count_cell(slice_score.agreement.n, link({"scored": 1, **slice_score.query}))
        return [title, count, Cell(percent(slice_score.agreement.value)), *figure_cells(slice_score.kappa)]

    if not slices:
        return None
    headings = ("Slice", f"{scores.unit.capitalize()}s", "Same as gold", "Kappa", "95% interval")
    tables = [CardTable(headings, [row(slice_score) for slice_score in slices[:WEAKEST]])]
    if rest := slices[WEAKEST:]:
        tables.append(
            CardTable(headings, [row(slice_score) for slice_score in rest], folded=counted(len(rest), "more slice"))
        )
    note = "Some of many slices look weak by luck: trust those whose whole interval is low."
    return Card("slices", "Weakest slices", tables=tables, notes=[note])


def invalid_card(report: Report, link: Link) -> Card | None:
    invalid, unit = report.invalid, report.scores.unit
    if not invalid.kinds:
        return None
    urls = [link({"invalid": kind.kind or 1}) for kind in invalid.kinds]
    rows = [
        [Cell(kind.meaning), Cell(counted(kind.calls, "call"), url), count_cell(kind.items, url, unit)]
        for kind, url in zip(invalid.kinds, urls, strict=True)
    ]
    share = percent(report.scores.counts.invalid_rate.value)
    lead = [f"On {share} of {report.scores.answers} a reply could not be read as a verdict."]
    if invalid.rescued:
        lead.append(
            f"The lenient parser would read {invalid.rescued:,} of the {invalid.reread:,} that were tried with it. "
            "Switching to it re-reads the stored replies and calls nothing."
        )
    table = CardTable(("Kind", "Calls", f"{unit.capitalize()}s"), rows)
    return Card("invalid", "Invalid replies", lead, [table], part="judging/report/invalid.html")


def record_card(report: Report, link: Link) -> Card:
    record = report.record
    calls_a_model = kind_named(record.kind).has_prompt
    prompt = f", {'its own' if record.own_prompt else 'the default'} prompt, {record.parser} parser"
    cached = f", {record.cached_calls:,} from the cache" if record.cached_calls else ""
    facts = {
        "Judge": f"Version {record.judge_version}" + (prompt if calls_a_model else f", {record.kind}"),
        "Model asked for": record.model,
        "Model reported": ", ".join(record.reported_models),
        "Parameters sent" if calls_a_model else "Settings": ", ".join(
            f"{name} {value}" for name, value in record.parameters.items()
        ),
        "Sent, but ignored by the server": ", ".join(record.ignored_parameters),
        "Rubric": f"Version {record.rubric_version}",
        "Started": f"{record.started_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC",
        "Calls": f"{record.calls:,}{cached}",
        "Time for a call": f"{record.mean_latency:.2f} s on average" if calls_a_model and record.mean_latency else "",
        **(_cost_facts(record, report.scores.run) if calls_a_model else {}),
    }
    notes = ["The server reported more than one model during this run."] if len(record.reported_models) > 1 else []
    return Card("record", "Record of the run", facts={name: text for name, text in facts.items() if text}, notes=notes)


def _cost_facts(record: RunFacts, run: Run) -> dict[str, str]:
    if record.input_tokens is None:
        return {"Tokens": "Not reported, so the cost is unknown"}
    tokens = f"{record.input_tokens:,} in, {record.output_tokens or 0:,} out"
    if record.calls_without_usage:
        tokens += f"; none reported for {counted(record.calls_without_usage, 'call')}"
    if record.prices is None or record.cost_per_thousand_items is None:
        return {"Tokens": tokens, "Cost": "Unknown: the judge has no prices"}
    return {
        "Tokens": tokens,
        "Prices": record.prices.text + ("; this run's batches cost half" if run.batch else ""),
        "Cost": f"{dollars(record.cost or 0)} paid; {dollars(record.cost_per_thousand_items)} for 1,000 new items",
        "Counted as spent": _counted_as_spent(run),
    }


def _counted_as_spent(run: Run) -> str:
    """The run's own page gives this sum, which is more than was paid if some calls reported no tokens."""
    if not run.assumed:
        return ""
    return f"{run.spent_text}, with {dollars(run.assumed)} for the worst case of calls that reported no tokens"


CARDS: list[Callable[[Report, Link], Card | None]] = [
    members_card,
    lambda report, link: kinds_card(report.kinds),
    ceiling_card,
    lambda report, link: numbers_card(report.numbers),
    corrections_card,
    position_card,
    length_card,
    detection_card,
    criteria_card,
    lambda report, link: quotes_card(report.quotes),
    people_card,
    preference_card,
    invalid_card,
    agreement_card,
    record_card,
]
