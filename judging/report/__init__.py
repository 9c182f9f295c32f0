"""A judge's report. Its modules load numpy, so import them inside the function that needs them.

Measuring
    measures    Measures: the figures of a run against one reading of gold
    scores      Scores: those on current and original gold, and the kappa that the gate holds
    build       Report: the scores, the gate and all the rest, from `build_report(run)`
    replies, record, preference, cautions    parts of a Report
    compare     Comparison: every judge on the same items
Showing
    summary     the opening sentences
    cards       a Report as cards, which the page and the terminal both draw (with bias_cards and fail_cards)
    layout      what a card is made of; chart, the intervals beside the ceiling
    as_json, ci_files    JSON; JUnit XML and Markdown
"""
