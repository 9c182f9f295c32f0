"""Probes, which test a judge on cases that they make themselves and so need no gold."""
