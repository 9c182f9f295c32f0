"""Locking a project, and reading and writing many rows."""
