"""Turns each layout of a click log into one row for each item shown."""
