"""The parts of the papers' linear policies: who shares statistics, times how to explore."""
