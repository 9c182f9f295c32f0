"""Conversations as other tools write them, read as typed messages."""
