"""What follows from an item's labels, and who may see them: its state, cases, rounds, split and slices."""
