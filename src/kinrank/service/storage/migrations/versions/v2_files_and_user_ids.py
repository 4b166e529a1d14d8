"""Restorable shelves, snapshots that are written in parts, and users' ids apart from them."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    _upgrade_shelves()
    op.add_column("kinrank_events", _zero("follows", sa.BigInteger))
    op.create_index("kinrank_events_visitor", "kinrank_events", ["visitor"])
    op.create_table(
        "kinrank_files",
        sa.Column("shelf", sa.BigInteger, primary_key=True),
        sa.Column("file", sa.BigInteger, primary_key=True),
        sa.Column("part", sa.Integer, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.execute("INSERT INTO kinrank_files SELECT shelf, 0, part, data FROM kinrank_snapshots")
    op.drop_table("kinrank_snapshots")
    op.create_table(
        "kinrank_users",
        sa.Column("shelf", sa.BigInteger, primary_key=True),
        sa.Column("visitor", sa.LargeBinary, primary_key=True),
        sa.Column("id", sa.Text, nullable=False),
        sqlite_with_rowid=False,
    )


def _upgrade_shelves() -> None:
    # The first schema left its constraint unnamed. This is the name that PostgreSQL gave it.
    naming = {"uq": "%(table_name)s_%(column_0_name)s_key"}
    with op.batch_alter_table("kinrank_shelves", naming_convention=naming) as table:
        table.add_column(sa.Column("deleted_at", sa.Double))
        for name in ("stamp", "snapshot_file", "writer"):
            table.add_column(_zero(name, sa.BigInteger))
        for name in ("saved_at", "writer_until"):
            table.add_column(_zero(name, sa.Double))
        table.drop_constraint("kinrank_shelves_name_key", type_="unique")
    live = sa.text("deleted_at IS NULL")
    op.create_index(
        "kinrank_shelves_live_name",
        "kinrank_shelves",
        ["name"],
        unique=True,
        sqlite_where=live,
        postgresql_where=live,
    )


def _zero(name: str, kind: type[sa.BigInteger | sa.Double[float]]) -> sa.Column[float]:
    return sa.Column(name, kind, nullable=False, server_default="0")
