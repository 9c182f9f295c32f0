"""Users, their links and tokens, and who may open a page."""
