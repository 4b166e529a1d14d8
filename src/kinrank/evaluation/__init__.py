"""Off-policy evaluation: a ranker's click rate and its uncertainty, estimated from a click log."""
