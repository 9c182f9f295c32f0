"""What people and judges are shown of an item: its messages, how they are laid out, and the marks on them."""
