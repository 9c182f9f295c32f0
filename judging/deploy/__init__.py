"""A measured judge at work elsewhere: its export, and grading one item that is not imported."""
