"""Batch mode: a run's calls are packed into files, polled at the vendor, and collected into the call store."""
