"""Exports that are jobs, and what a timeline needs of each video's header."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("videos", sa.Column("header", sa.JSON(none_as_null=True)))
    op.create_table(
        "exports",
        sa.Column("job_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("format", sa.Text(), nullable=False),
        sa.Column("shots", sa.Integer(), nullable=False),
        sa.Column("entries", sa.JSON(), nullable=False),
        sa.Column("notes", sa.JSON(), nullable=False),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("size", sa.BigInteger()),
    )
    op.create_table(
        "export_parts",
        sa.Column("id", _SERIAL, primary_key=True),
        sa.Column("job_id", sa.BigInteger(), nullable=False, index=True),
        sa.Column("blob", sa.Text(), nullable=False),
        sqlite_autoincrement=True,
    )
