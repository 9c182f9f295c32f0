"""Live traffic: traces in, a corrected rate for each period, and verdicts back out."""
