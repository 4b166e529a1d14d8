"""Compiled building blocks that know nothing of any policy."""
