"""The HTTP service. A shelf is its newest snapshot plus the later events in the database."""
