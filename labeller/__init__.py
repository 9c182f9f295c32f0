"""People's side of the loop: projects, items, labels, agreement, gold, cases and rulings."""
