"""How figures, names, links and users' text are written and shown."""
