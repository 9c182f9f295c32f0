"""Measuring a judge again on a schedule, and saying so when it has changed."""
