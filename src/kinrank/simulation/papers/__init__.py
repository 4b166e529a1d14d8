"""The two papers' experiments, and verdicts on their claims."""
