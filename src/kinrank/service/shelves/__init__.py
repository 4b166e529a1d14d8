"""Shelves in memory, the feedback window, and the thread that changes them."""
