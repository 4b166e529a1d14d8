"""What a ranker would have earned on a click log, and how sure that is."""
