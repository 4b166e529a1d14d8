"""Alembic runs this, on the connection that `database.py` gives it."""

from alembic import context

context.configure(context.config.attributes["connection"], version_table="kinrank_version")
context.run_migrations()
