"""The parts of the papers' linear policies. Each pairs a way to share with a way to explore."""
