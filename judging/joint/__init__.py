"""Joint judges, which are made of other judges: a panel takes their majority, and a cascade asks them in turn."""
