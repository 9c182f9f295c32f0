"""Each part of a report as a card, which the page, the terminal and Markdown all draw."""
