"""Reads a `Source` as a catalogue, a click log, ratings or fixed lists."""
