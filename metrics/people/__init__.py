"""Agreement between people, and a judge against them."""
