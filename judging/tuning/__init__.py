"""Trying a prompt, and seeing what a change did."""
