"""Bringing items, labels and gold into a project: understand the rows, stage them unseen, then publish at once."""
