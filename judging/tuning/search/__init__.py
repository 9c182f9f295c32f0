"""Searching dev for a better prompt, and testing the winner once on the hold-out."""
