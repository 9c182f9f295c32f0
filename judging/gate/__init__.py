"""Holding a run's figures to the project's thresholds."""
