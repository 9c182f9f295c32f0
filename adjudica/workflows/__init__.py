"""Rules that span labelling and judging."""
