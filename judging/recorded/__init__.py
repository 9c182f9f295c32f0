"""Verdicts as files: importing a judge's, and exporting a run's."""
