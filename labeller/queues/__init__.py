"""Handing out items and cases, and storing labels and rulings."""
