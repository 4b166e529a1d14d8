"""The tables, as the newest migration leaves them."""

import sqlalchemy as sa

metadata = sa.MetaData()

shelves = sa.Table(
    "kinrank_shelves",
    metadata,
    # Random, so that a shelf is never mistaken for a deleted one of the same name.
    sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("name", sa.Text, nullable=False),
    # Events are numbered from this row, since sequences leave gaps and commit out of order.
    sa.Column("head", sa.BigInteger, nullable=False),
    sa.Column("snapshot", sa.BigInteger, nullable=False),  # the last event that it holds
    sa.Column("deleted_at", sa.Double),  # null while the shelf is live
    sa.Index(
        "kinrank_shelves_live_name",
        "name",
        unique=True,
        sqlite_where=sa.text("deleted_at IS NULL"),
        postgresql_where=sa.text("deleted_at IS NULL"),
    ),
)

events = sa.Table(
    "kinrank_events",
    metadata,
    sa.Column("shelf", sa.BigInteger, primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True),
    sa.Column("time", sa.Double, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("key", sa.LargeBinary),  # the start of an id, and a hash of it
    sa.Column("visitor", sa.LargeBinary),  # a hash of the user's
    sa.Column("body", sa.Text, nullable=False),  # JSON
    sa.Index("kinrank_events_key", "key"),
    sqlite_with_rowid=False,
)

snapshots = sa.Table(
    "kinrank_snapshots",
    metadata,
    sa.Column("shelf", sa.BigInteger, primary_key=True),
    sa.Column("part", sa.Integer, primary_key=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
)
