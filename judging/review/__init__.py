"""Choosing what people look at again."""
