"""The estimators of a target's click rate, one method to a file."""
