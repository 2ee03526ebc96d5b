"""Bins, and the picks in them."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "bins",
        sa.Column("id", _SERIAL, primary_key=True),
        sa.Column("key", _KEY, nullable=False, unique=True),
        sa.Column("name", sa.Text(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "picks",
        sa.Column("id", _SERIAL, primary_key=True),
        sa.Column("bin_id", sa.BigInteger(), nullable=False, index=True),
        sa.Column("place", sa.Integer(), nullable=False),
        sa.Column("video_id", _KEY, nullable=False, index=True),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("start_s", sa.Double(), nullable=False),
        sa.Column("end_s", sa.Double(), nullable=False),
        sa.Column("concept_id", sa.BigInteger()),
        sqlite_autoincrement=True,
    )
