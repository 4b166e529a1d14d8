"""Work in the background: ending windows, pruning, and writing snapshots and models."""
