"""Compares policies in simulated worlds."""
