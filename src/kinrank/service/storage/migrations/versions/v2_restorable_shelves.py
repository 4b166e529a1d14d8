"""A deleted shelf keeps its rows for a while, and gives up its name at once."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    # The first schema left its constraint unnamed. This is the name that PostgreSQL gave it.
    naming = {"uq": "%(table_name)s_%(column_0_name)s_key"}
    with op.batch_alter_table("kinrank_shelves", naming_convention=naming) as table:
        table.add_column(sa.Column("deleted_at", sa.Double))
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
