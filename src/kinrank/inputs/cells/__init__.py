"""Reads a column's cells as ids, truth values, numbers or dates."""
